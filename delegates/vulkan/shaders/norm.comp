// Layer norm and RMS norm.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "exact.glsl"

HS_VK_FIBERS_FIELDS
#include "fold.glsl"

INPUT(1, float, scale)
INPUT(2, float, shift)

const int DEVIATION = 0, SQUARE = 1;

// The mean is the sum of these. The second is what the first lost to rounding, which matters where the mean
// dwarfs the spread.
float rough = 0, rest = 0;

float term(float x, int phase, float given)
{
    precise const float centred = x - rough - rest;

    return phase == SQUARE ? centred * centred : centred;
}

float mean_of(int phase)
{
    return divide(fold(HS_VK_ADD, phase, 0), float(fiber_length));
}

void main()
{
    if (function == HS_VK_LAYER_NORM) {
        rough = mean_of(DEVIATION);
        rest = mean_of(DEVIATION);
    }

    const float factor = 1 / sqrt(mean_of(SQUARE) + epsilon);

    for (int i = member(); i < length_here(); i += team) {
        float y = term(xs[place_of(i)], DEVIATION, 0) * factor;

        if (has(HS_VK_HAS_SCALE))
            y *= scale[i];
        if (has(HS_VK_HAS_SHIFT))
            y += shift[i];
        results[place_of(i)] = y;
    }
}
