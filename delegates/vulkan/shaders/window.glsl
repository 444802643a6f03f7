// window.glsl - the geometry and the epilogue of a shader with HS_VK_WINDOW_FIELDS.
#include "functions.glsl"

INPUT(0, float, xs)
INPUT(1, float, ws)
INPUT(2, float, bias)
INPUT(3, float, residual)
OUTPUT(float, results)

#define SPATIAL(list) ivec3(list[0], list[1], list[2])

int volume(ivec3 sizes)
{
    return sizes.x * sizes.y * sizes.z;
}

ivec3 coordinates(int index, ivec3 sizes)
{
    const int row = quotient(index, sizes.z), plane = quotient(row, sizes.y);

    return ivec3(remainder(plane, sizes.x), remainder(row, sizes.y), remainder(index, sizes.z));
}

// Where the first tap of an output pixel's window falls.
ivec3 origin_of(int pixel)
{
    return coordinates(pixel, SPATIAL(out_sizes)) * SPATIAL(strides) - SPATIAL(before);
}

ivec3 reach_of(int tap)
{
    return coordinates(tap, SPATIAL(taps)) * SPATIAL(dilations);
}

bool is_inside(ivec3 at)
{
    return all(lessThan(uvec3(at), uvec3(SPATIAL(in_sizes))));
}

// The first channel at `at`, in the image that an output pixel belongs to.
int place_of(int pixel, ivec3 at)
{
    const int image = quotient(pixel, volume(SPATIAL(out_sizes)));

    return (((image * in_sizes[0] + at.x) * in_sizes[1] + at.y) * in_sizes[2] + at.z) * in_channels;
}

void finish(int place, float total)
{
    precise float sum = total; // so that the driver keeps the order

    if (has_bias != 0)
        sum += bias[remainder(place, out_channels)];
    if (has_residual != 0)
        sum += residual[place];
    results[place] = activate(activation, sum, alpha, beta);
}
