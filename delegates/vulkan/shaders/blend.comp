// Blend: weighted sums of slices, which is what linear and cubic resizing come to.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_BLEND_SIZES
#include "common.glsl"

INPUT(0, float, xs)
INPUT(1, int, indices)
INPUT(2, float, weights)
OUTPUT(float, results)

void main()
{
    const int i = thread(), slice = quotient(i, inner), first = remainder(slice, slices_out) * taps;
    const int start = quotient(slice, slices_out) * slices_in * inner + remainder(i, inner);
    float sum = 0;

    if (i >= count)
        return;
    for (int tap = 0; tap < taps; tap++) {
        const int index = indices[first + tap];

        if (index >= 0 && index < slices_in)
            sum += weights[first + tap] * xs[start + index * inner];
    }
    results[i] = sum;
}
