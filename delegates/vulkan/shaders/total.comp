// ReduceSum, ReduceMean and ReduceProd of floats.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "exact.glsl"

HS_VK_FIBERS_FIELDS
#include "fold.glsl"

float term(float x, int phase, float given)
{
    return x - given;
}

void main()
{
    float total = fold(function, 0, 0);

    // A second round finds what the first lost to rounding, so that equal numbers have that mean.
    if (function == HS_VK_MEAN) {
        const float rough = divide(total, float(fiber_length));
        const float rest = divide(fold(function, 0, rough), float(fiber_length));

        // A large rest is the second round's own rounding, of terms that cancel.
        total = !is_special(rest) && abs(rest) < 1e-4 * abs(rough) ? rough + rest : rough;
    }
    if (member() == 0 && fiber() < fibers)
        results[fiber()] = total;
}
