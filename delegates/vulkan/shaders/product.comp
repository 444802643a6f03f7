// Conv and MatMul, as tiled matrix products. A MatMul is a window of one tap.
//
// The left matrix has a row for each output pixel and a term for each tap and input channel. It is never written
// out: a workgroup gathers one tile of it at a time into shared memory. The right matrix is [term, filter].
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

HS_VK_PRODUCT_FIELDS
#include "window.glsl"

INPUT(0, vec4, x_quads)
INPUT(1, vec4, w_quads)

const int WIDTH = int(gl_WorkGroupSize.x), DOWN = WIDTH / across, QUADS = HS_VK_TILE_DEPTH / 4;
const int TILE_ROWS = DOWN * rows;

// A row of the left tile has one quad to spare, so that neighbours lie in different banks.
shared vec4 left[TILE_ROWS * (QUADS + 1)], right[HS_VK_TILE_DEPTH * across];

int term_count()
{
    return volume(SPATIAL(taps)) * depth;
}

// Where a term of a row is in the input, or -1 for a zero.
int find_term(int start, int pixel, int term)
{
    const ivec3 at = origin_of(pixel) + reach_of(quotient(term, depth));

    return pixel < pixels && term < term_count() && is_inside(at) ? start + place_of(pixel, at) + remainder(term, depth) : -1;
}

vec4 read_left(int start, int pixel, int term)
{
    vec4 quad = vec4(0);

    if (remainder(depth, 4) == 0) {
        const int place = find_term(start, pixel, term);

        return place < 0 ? quad : x_quads[place >> 2];
    }
    FOUR(i, {
        const int place = find_term(start, pixel, term + i);

        if (place >= 0)
            quad[i] = xs[place];
    })
    return quad;
}

vec4 read_right(int start, int term, int column)
{
    const int place = start + term * filters + column;
    vec4 quad = vec4(0);

    if (term >= term_count() || column >= filters)
        return quad;
    if (remainder(filters, 4) == 0)
        return w_quads[place >> 2];
    FOUR(i, if (column + i < filters) quad[i] = ws[place + i];)
    return quad;
}

vec4 add_terms(vec4 sums, vec4 x, mat4 w)
{
    FOUR(k, sums = fma(w[k], vec4(x[k]), sums);)
    return sums;
}

void main()
{
    const int tiles_across = quotient(filters + 4 * across - 1, 4 * across);
    const int tiles = tiles_across * quotient(pixels + TILE_ROWS - 1, TILE_ROWS);
    const int matrix = quotient(workgroup(), tiles), tile = remainder(workgroup(), tiles);
    const int top = quotient(tile, tiles_across) * TILE_ROWS, edge = remainder(tile, tiles_across) * 4 * across;
    const int x_start = locate(matrix, batch_dims, x_steps), w_start = locate(matrix, batch_dims, w_steps);
    const int member = int(gl_LocalInvocationID.x), row = quotient(member, across), column = remainder(member, across);
    vec4 sums[8];

    if (matrix >= batch)
        return;
    EIGHT(i, sums[i] = vec4(0);)
    for (int term = 0; term < term_count(); term += HS_VK_TILE_DEPTH) {
        for (int i = member; i < TILE_ROWS * QUADS; i += WIDTH)
            left[i + quotient(i, QUADS)] = read_left(x_start, top + quotient(i, QUADS), term + 4 * remainder(i, QUADS));
        for (int i = member; i < HS_VK_TILE_DEPTH * across; i += WIDTH)
            right[i] = read_right(w_start, term + quotient(i, across), edge + 4 * remainder(i, across));
        barrier();
        for (int quad = 0; quad < QUADS; quad++) {
            const int first = 4 * quad * across + column;
            const mat4 block = mat4(right[first], right[first + across], right[first + 2 * across], right[first + 3 * across]);

            EIGHT(i, if (i < rows) sums[i] = add_terms(sums[i], left[(row + i * DOWN) * (QUADS + 1) + quad], block);)
        }
        barrier();
    }
    // One copy of the epilogue, which may be long, serves every row.
    for (int i = 0; i < rows; i++) {
        const int pixel = top + row + i * DOWN, first = edge + 4 * column;
        vec4 sum;

        EIGHT(each, if (each == i) sum = sums[each];)
        FOUR(k, if (pixel < pixels && first + k < filters) finish(matrix * y_step + pixel * out_channels + first + k, sum[k]);)
    }
}
