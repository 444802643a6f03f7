// Softmax, with or without a guard, and LogSoftmax.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_FIBERS_SIZES
#include "common.glsl"
#include "functions.glsl"
#include "fold.glsl"

const int ITSELF = 0, BELOW_TOP = 1, AT_TOP = 2;

// The greatest elements are counted apart, so that a logarithm keeps a rest that is tiny.
vec4 term(vec4 x, int phase, float most)
{
    FOUR(k, {
        const bool is_apart = function == HS_VK_LOG_SOFTMAX && x[k] == most;

        if (phase != ITSELF)
            x[k] = phase == AT_TOP ? float(is_apart) : is_apart ? 0 : exponential(x[k] - most);
    })
    return x;
}

void main()
{
    join_team();

    const float most = fold(HS_VK_MAX, ITSELF, 0), sum = fold(HS_VK_ADD, BELOW_TOP, most);
    const float ties = function == HS_VK_LOG_SOFTMAX ? fold(HS_VK_ADD, AT_TOP, most) - 1 : 0;
    const float log_sum = log_one_plus(sum + ties);
    const bool is_undefined = is_nan(most) || is_infinite(most);
    const bool is_masked = is_infinite(most) && has_sign(most);

    for (int i = member; i < length_here; i += team) {
        vec4 y = x_at(place_of(i)) - most;

        FOUR(k, y[k] = function == HS_VK_LOG_SOFTMAX ? y[k] - log_sum : exponential(y[k]) / sum;)
        if (is_undefined)
            y = vec4(HAS(HS_VK_ZERO_IF_NAN) || HAS(HS_VK_ZERO_IF_MASKED) && is_masked ? 0 : NAN);
        write(place_of(i), y);
    }
}
