// Layer norm and RMS norm.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

HS_VK_LANES_FIELDS
#include "fold.glsl"

INPUT(1, float, scale)
INPUT(2, float, shift)

const int DEVIATION = 0, SQUARE = 1;

float term(float x, int stage, float centre)
{
    return stage == SQUARE ? (x - centre) * (x - centre) : x - centre;
}

float mean_of(int stage, float centre)
{
    return fold(HS_VK_ADD, stage, centre) / float(lane_length);
}

void main()
{
    // A second round finds what the first lost to rounding, which matters where the mean dwarfs the spread.
    const float rough = function == HS_VK_LAYER_NORM ? mean_of(DEVIATION, 0) : 0;
    const float rest = function == HS_VK_LAYER_NORM ? mean_of(DEVIATION, rough) : 0;
    const float factor = 1 / sqrt(mean_of(SQUARE, rough + rest) + epsilon);

    for (int i = member(); i < length_here(); i += team) {
        precise const float centred = xs[place_of(i)] - rough - rest;
        float y = centred * factor;

        if (has(HS_VK_HAS_SCALE))
            y *= scale[i];
        if (has(HS_VK_HAS_SHIFT))
            y += shift[i];
        results[place_of(i)] = y;
    }
}
