// A product whose workgroups bring their operands into shared memory, a few terms at a time.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "product.glsl"

INPUT(0, vec4, x_quads)
INPUT(1, vec4, w_quads)

const int QUADS = HS_VK_TILE_DEPTH / 4;

// A row on the left has one quad to spare, so that neighbours lie in different banks.
shared vec4 left[TILE_ROWS * (QUADS + 1)], right[HS_VK_TILE_DEPTH * across];

float x_at(int place)
{
    return xs[place];
}

float w_at(int place)
{
    return ws[place];
}

vec4 x_quad_at(int place)
{
    return x_quads[place >> 2];
}

vec4 w_quad_at(int place)
{
    return w_quads[place >> 2];
}

void multiply()
{
    for (int term = 0; term < term_count(); term += HS_VK_TILE_DEPTH) {
        for (int i = int(gl_LocalInvocationID.x); i < TILE_ROWS * QUADS; i += WIDTH)
            left[i + quotient(i, QUADS)] = read_left(quotient(i, QUADS), term + 4 * remainder(i, QUADS));
        for (int i = int(gl_LocalInvocationID.x); i < HS_VK_TILE_DEPTH * across; i += WIDTH)
            right[i] = read_right(term + quotient(i, across), remainder(i, across));
        barrier();
        for (int quad = 0; quad < QUADS; quad++) {
            const int first = row * (QUADS + 1) + quad;
            mat4 w;

            FOUR(k, w[k] = right[(4 * quad + k) * across + column];)
            EIGHT(i, if (i < rows) sums[i] = add_terms(sums[i], left[first + i * DOWN * (QUADS + 1)], w);)
        }
        barrier();
    }
}
