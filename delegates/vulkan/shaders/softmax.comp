// Softmax, with or without a guard, and LogSoftmax.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "functions.glsl"

HS_VK_FIBERS_FIELDS
#include "fold.glsl"

const int ITSELF = 0, BELOW_TOP = 1, AT_TOP = 2;

// The greatest elements are counted apart, so that a logarithm keeps a rest that is tiny.
float term(float x, int phase, float most)
{
    const bool is_apart = function == HS_VK_LOG_SOFTMAX && x == most;

    return phase == ITSELF ? x : phase == AT_TOP ? float(is_apart) : is_apart ? 0 : exponential(x - most);
}

void main()
{
    const float most = fold(HS_VK_MAX, ITSELF, 0), sum = fold(HS_VK_ADD, BELOW_TOP, most);
    const float ties = function == HS_VK_LOG_SOFTMAX ? fold(HS_VK_ADD, AT_TOP, most) - 1 : 0;
    const float log_sum = log_one_plus(sum + ties);
    const bool is_undefined = is_nan(most) || is_infinite(most);
    const bool is_masked = is_infinite(most) && has_sign(most);

    for (int i = member(); i < length_here(); i += team) {
        const float below = xs[place_of(i)] - most;

        if (is_undefined)
            results[place_of(i)] = has(HS_VK_ZERO_IF_NAN) || has(HS_VK_ZERO_IF_MASKED) && is_masked ? 0 : NAN;
        else
            results[place_of(i)] = function == HS_VK_LOG_SOFTMAX ? below - log_sum : exponential(below) / sum;
    }
}
