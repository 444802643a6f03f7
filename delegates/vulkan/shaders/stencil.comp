// One thread for each result: pools, OverlapAdd, and convolutions whose groups are too thin for tiles.
// Their weights are [tap, depth, out channel].
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "exact.glsl"

HS_VK_WINDOW_FIELDS
#include "window.glsl"

float convolve(int pixel, int channel)
{
    const ivec3 origin = origin_of(pixel);
    float sum = 0;

    for (int term = 0; term < volume(SPATIAL(taps)) * depth; term++) {
        const ivec3 at = origin + reach_of(quotient(term, depth));

        if (is_inside(at))
            sum += xs[place_of(pixel, at) + quotient(channel, filters) * depth + remainder(term, depth)] *
                   ws[term * out_channels + channel];
    }
    return sum;
}

// The input holds a block for each of its pixels, as [group, tap, filter].
float overlap(int pixel, int channel)
{
    const ivec3 position = coordinates(pixel, SPATIAL(out_sizes)) + SPATIAL(before);
    const int tap_count = volume(SPATIAL(taps));
    const int first = quotient(channel, filters) * tap_count * filters + remainder(channel, filters);
    float sum = 0;

    for (int tap = 0; tap < tap_count; tap++) {
        const ivec3 start = position - reach_of(tap), block = ivec3(uvec3(start) / uvec3(SPATIAL(strides)));

        if (all(greaterThanEqual(start, ivec3(0))) && block * SPATIAL(strides) == start && is_inside(block))
            sum += xs[place_of(pixel, block) + first + tap * filters];
    }
    return sum;
}

float pool(int pixel, int channel)
{
    const ivec3 origin = origin_of(pixel), padded_end = SPATIAL(in_sizes) + SPATIAL(after);
    float total = function == HS_VK_MAX ? -INFINITY : 0;
    int counted = 0;

    for (int tap = 0; tap < volume(SPATIAL(taps)); tap++) {
        const ivec3 at = origin + reach_of(tap);

        if (function == HS_VK_PADDED_MEAN ? all(lessThan(at, padded_end)) : is_inside(at))
            counted++;
        if (is_inside(at)) {
            const float x = xs[place_of(pixel, at) + channel];

            total = function != HS_VK_MAX ? total + x : !is_nan(x) && ordinal(x) > ordinal(total) ? x : total;
        }
    }
    return function == HS_VK_MAX || function == HS_VK_ADD ? total : divide(total, float(max(counted, 1)));
}

void main()
{
    const int i = thread(), pixel = quotient(i, out_channels), channel = remainder(i, out_channels);

    if (pixel >= pixels)
        return;
    switch (function) {
    case HS_VK_CONVOLVE: finish(i, convolve(pixel, channel)); break;
    case HS_VK_OVERLAP: finish(i, overlap(pixel, channel)); break;
    default: results[i] = pool(pixel, channel);
    }
}
