// ReduceSum, ReduceMean and ReduceProd of floats.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_FIBERS_SIZES
#include "common.glsl"
#include "exact.glsl"
#include "fold.glsl"

vec4 term(vec4 x, int phase, float given)
{
    return x - given;
}

void main()
{
    join_team();

    float total = fold(function, 0, 0);

    // A second round finds what the first lost to rounding, so that equal numbers have that mean.
    if (function == HS_VK_MEAN) {
        const float rough = divide(total, float(fiber_length * lanes));
        const float rest = divide(fold(function, 0, rough), float(fiber_length * lanes));

        // A large rest is the second round's own rounding, of terms that cancel.
        total = !is_special(rest) && abs(rest) < 1e-4 * abs(rough) ? rough + rest : rough;
    }
    if (member == 0 && fiber < fibers)
        results[fiber] = total;
}
