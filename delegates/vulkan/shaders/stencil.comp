// One thread for each result, or each quad of channels: pools, OverlapAdd, and convolutions whose groups
// are too thin for tiles. Their weights are [tap, depth, out channel].
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_STENCIL_SIZES HS_VK_WINDOW_SIZES
#include "common.glsl"
#include "epilogue.glsl"
#include "exact.glsl"
#include "window.glsl"

LANES_INPUT(0, x)
LANES_INPUT(1, w)

int image, channel, counted = 0;
ivec3 position;
vec4 total;

void convolve(int number, ivec3 at)
{
    if (lanes == 4) {
        const bool exists = is_inside(at);
        const vec4 x = x_at(int(exists) * (place_of(image, at) + channel));
        const vec4 w = w_at(number * w_pitch + channel);

        total = mix(total, fma(x, w, total), bvec4(exists));
    } else if (is_inside(at)) {
        const int first = place_of(image, at) + quotient(channel, filters) * depth;

        for (int i = 0; i < depth; i++)
            total += x_at(first + i) * w_at((number * depth + i) * w_pitch + channel);
    }
}

// The input holds a block for each of its pixels, as [group, tap, filter].
void overlap(int number, ivec3 start)
{
    const ivec3 block = ivec3(uvec3(start) / uvec3(SPATIAL(strides)));
    const int group = quotient(channel, filters), tap_count = taps[0] * taps[1] * taps[2];

    if (all(greaterThanEqual(start, ivec3(0))) && block * SPATIAL(strides) == start && is_inside(block))
        total += x_at(place_of(image, block) + (group * (tap_count - 1) + number) * filters + channel);
}

void pool(ivec3 at)
{
    const bool exists = is_inside(at);
    const vec4 x = x_at(int(exists) * (place_of(image, at) + channel));

    if (function == HS_VK_PADDED_MEAN ? all(lessThan(at, SPATIAL(in_sizes) + SPATIAL(after))) : exists)
        counted++;
    if (function == HS_VK_MAX) {
        FOUR(k, if (exists && !is_nan(x[k]) && ordinal(x[k]) > ordinal(total[k])) total[k] = x[k];)
    } else {
        total += or_zeros(exists, x);
    }
}

void visit(int number, ivec3 tap)
{
    const ivec3 reach = tap * SPATIAL(dilations), at = position * SPATIAL(strides) - SPATIAL(before) + reach;

    if (function == HS_VK_CONVOLVE)
        convolve(number, at);
    else if (function == HS_VK_OVERLAP)
        overlap(number, position + SPATIAL(before) - reach);
    else
        pool(at);
}

void main()
{
    const int place = thread() * lanes;
    ivec3 tap = ivec3(0);

    if (place >= count)
        return;
    image = place;
    channel = peel(image, y_pitch);
    position = peel_spatial(image, SPATIAL(out_sizes));
    total = vec4(function == HS_VK_MAX ? -INFINITY : 0);
    if (side == 3) {
        [[unroll]] for (int number = 0; number < 9; number++)
            visit(number, ivec3(0, number / 3, number % 3));
    } else {
        for (int number = 0; tap.x < taps[0]; number++, tap = next_tap(tap))
            visit(number, tap);
    }
    if (function == HS_VK_MEAN || function == HS_VK_PADDED_MEAN) {
        [[unroll]] for (int k = 0; k < lanes; k++)
            total[k] = divide(total[k], float(max(counted, 1)));
    }
    if (function != HS_VK_CONVOLVE && function != HS_VK_OVERLAP) {
        write(place, total);
        return;
    }
    if (HAS(HS_VK_HAS_BIAS))
        add_in_order(total, bias_at(channel));
    if (HAS(HS_VK_HAS_RESIDUAL))
        add_in_order(total, residual_at(place));
    write_activated(place, total);
}
