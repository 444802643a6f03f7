// product.glsl - Conv and MatMul, as tiled matrix products. A MatMul is a window of one tap.
//
// The left matrix has a row for each output pixel and a term for each tap and input channel. It is never
// written out, but gathered as it is needed. The right matrix is [term, filter]. A workgroup computes one
// tile of the result, and each of its threads up to 8 by 4 elements of that, in registers.

HS_VK_PRODUCT_FIELDS
#include "window.glsl"

const int WIDTH = int(gl_WorkGroupSize.x), DOWN = WIDTH / across, TILE_ROWS = DOWN * rows;

// This workgroup's tile, and this thread's place in it.
int x_start, w_start, top, edge, row, column;
vec4 sums[8];

// Each shader has its own. Quads are read where the depth, or the filters, are a multiple of four.
float x_at(int place);
float w_at(int place);
vec4 x_quad_at(int place);
vec4 w_quad_at(int place);
void multiply();

int term_count()
{
    return volume(SPATIAL(taps)) * depth;
}

// Where a term of a row is in the input, or -1 for a zero.
int find_term(int pixel, int term)
{
    const ivec3 at = origin_of(pixel) + reach_of(quotient(term, depth));
    const bool exists = pixel < pixels && term < term_count() && is_inside(at);

    return exists ? x_start + place_of(pixel, at) + remainder(term, depth) : -1;
}

// Four terms of one of the tile's rows.
vec4 read_left(int tile_row, int term)
{
    const int first = find_term(top + tile_row, term);
    vec4 quad = vec4(0);

    if (remainder(depth, 4) == 0)
        return first < 0 ? quad : x_quad_at(first);
    for (int i = 0; i < 4; i++) {
        const int place = find_term(top + tile_row, term + i);

        quad = vec4(quad.yzw, place < 0 ? 0 : x_at(place));
    }
    return quad;
}

// One term of four of the tile's columns.
vec4 read_right(int term, int tile_column)
{
    const int first = edge + 4 * tile_column, place = w_start + term * filters + first;
    vec4 quad = vec4(0);

    if (term >= term_count() || first >= filters)
        return quad;
    if (remainder(filters, 4) == 0)
        return w_quad_at(place);
    FOUR(i, if (first + i < filters) quad[i] = w_at(place + i);)
    return quad;
}

vec4 add_terms(vec4 sum, vec4 x, mat4 w)
{
    FOUR(k, sum = fma(w[k], vec4(x[k]), sum);)
    return sum;
}

void main()
{
    const int tiles_across = quotient(filters + 4 * across - 1, 4 * across);
    const int tiles = tiles_across * quotient(pixels + TILE_ROWS - 1, TILE_ROWS);
    const int matrix = quotient(workgroup(), tiles), tile = remainder(workgroup(), tiles);

    if (matrix >= batch)
        return;
    x_start = locate(matrix, batch_dims, x_steps);
    w_start = locate(matrix, batch_dims, w_steps);
    top = quotient(tile, tiles_across) * TILE_ROWS;
    edge = remainder(tile, tiles_across) * 4 * across;
    row = quotient(int(gl_LocalInvocationID.x), across);
    column = remainder(int(gl_LocalInvocationID.x), across);
    EIGHT(i, sums[i] = vec4(0);)
    multiply();
    // One copy of the epilogue, which may be long, serves every result.
    for (int i = 0; i < rows; i++) {
        const int pixel = top + row + i * DOWN, first = edge + 4 * column;
        vec4 sum;

        EIGHT(each, if (each == i) sum = sums[each];)
        for (int k = first; k < first + 4; k++, sum = sum.yzwx)
            if (pixel < pixels && k < filters)
                finish(matrix * y_step + pixel * out_channels + k, sum.x);
    }
}
