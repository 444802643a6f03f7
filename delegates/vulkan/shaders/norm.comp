// Layer norm and RMS norm.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_FIBERS_SIZES
#include "common.glsl"
#include "exact.glsl"
#include "fold.glsl"

LANES_INPUT(1, scale)
LANES_INPUT(2, shift)

const int DEVIATION = 0, SQUARE = 1;

// The mean is the sum of these. The second is what the first lost to rounding, which matters where the mean
// dwarfs the spread.
float rough = 0, rest = 0;

vec4 term(vec4 x, int phase, float given)
{
    precise const vec4 centred = x - rough - rest;

    return phase == SQUARE ? centred * centred : centred;
}

float mean_of(int phase)
{
    return divide(fold(HS_VK_ADD, phase, 0), float(fiber_length * lanes));
}

void main()
{
    join_team();
    if (function == HS_VK_LAYER_NORM) {
        rough = mean_of(DEVIATION);
        rest = mean_of(DEVIATION);
    }

    const float factor = 1 / sqrt(mean_of(SQUARE) + epsilon);

    for (int i = member; i < length_here; i += team) {
        // Where there is no scale or shift, the input is bound in its place.
        const vec4 scales = mix(vec4(1), scale_at(i * lanes), bvec4(HAS(HS_VK_HAS_SCALE)));
        const vec4 shifts = or_zeros(HAS(HS_VK_HAS_SHIFT), shift_at(i * lanes));

        write(place_of(i), term(x_at(place_of(i)), DEVIATION, 0) * factor * scales + shifts);
    }
}
