// product.glsl - Conv and MatMul, as tiled matrix products.
//
// A workgroup computes one tile of the result, and each of its threads up to 8 by 8 elements of that, in
// registers. Where tiles are too few to fill the device, several workgroups share the terms of each. The rows
// of both operands are whole, aligned quads. A shader defines TILE_ROWS before it includes this.
#ifdef WINDOWED
#define SIZES HS_VK_PRODUCT_SIZES HS_VK_WINDOW_SIZES
#else
#define SIZES HS_VK_PRODUCT_SIZES HS_VK_BATCH_SIZES
#endif
#include "common.glsl"
#include "epilogue.glsl"
#include "left.glsl"

layout(binding = 5) coherent buffer arrivals_block { int arrivals[]; };
layout(binding = 6) coherent buffer partials_block { vec4 partials[]; };

const int DOWN = WIDTH / across, TILE_QUADS = across * quads;

// This workgroup's matrices, tile and terms, and this thread's place in the tile. Columns count quads.
int x_start, w_start, y_start, bias_start, top, bottom, edge, first_term, end_term, row, column;
vec4 sums[16]; // two for each row

shared bool is_last;

// Each shader has its own.
vec4 x_quad_at(int quad);
vec4 w_quad_at(int term, int quad);
void multiply();

// Past the last row or column the results are dropped, so any operand will do.
Row tile_row(int index)
{
    return row_at(x_start, min(top + index, pixels - 1));
}

int tile_column(int index)
{
    return min(edge + index, filters - 1 >> 2);
}

vec4 read_left(Row from, Term term)
{
    int quad;
    const bool exists = find_left(from, term, quad);

    return exists && term.index < end_term ? x_quad_at(quad) : vec4(0);
}

vec4 read_right(int term, int quad)
{
    return term < end_term ? w_quad_at(term, quad) : vec4(0);
}

vec4 add_terms(vec4 sum, vec4 x, mat4 w)
{
    FOUR(k, sum = fma(w[k], vec4(x[k]), sum);)
    return sum;
}

void find_matrices(int matrix)
{
#ifdef WINDOWED
    x_start = matrix * depth;
    w_start = matrix * w_step;
    y_start = bias_start = matrix * filters;
#else
    y_start = matrix * y_step;
    bias_start = matrix * bias_step;

    const ivec4 at = unravel(matrix, FOUR_AT(batch_dims, 0));

    x_start = inner_product(at, FOUR_AT(x_steps, 0));
    w_start = inner_product(at, FOUR_AT(w_steps, 0));
#endif
}

#define EACH_SUM(i, j) \
    [[unroll]] for (int i = 0; i < rows; i++) \
        [[unroll]] for (int j = 0; j < quads; j++)

// The last of a tile's workgroups to arrive adds their sums up, always in the same order. None waits.
bool join_splits(int tile, int split)
{
    const int each = rows * quads * WIDTH, first = tile * splits * each + local();
    const int at_once = rows * quads > 4 ? 1 : 4;

    EACH_SUM(i, j) partials[first + split * each + (i * quads + j) * WIDTH] = sums[2 * i + j];
    memoryBarrierBuffer();
    barrier();
    if (local() == 0) {
        is_last = atomicAdd(arrivals[tile], 1) == splits - 1;
        memoryBarrierBuffer();
    }
    barrier();
    if (!is_last)
        return false;
    EACH_SUM(i, j) sums[2 * i + j] = vec4(0);
    for (int some = 0; some < splits; some += at_once) {
        FOUR(k, if (k < at_once) {
            const int from = first + min(some + k, splits - 1) * each;

            EIGHT(i, TWO(j, if (i < rows && j < quads) {
                const vec4 part = partials[from + (i * quads + j) * WIDTH];

                sums[2 * i + j] += some + k < splits ? part : vec4(0);
            }))
        })
    }
    return true;
}

void store(int pixel, int first, vec4 sum)
{
    const int place = y_start + pixel * y_pitch + first;

    if (pixel >= bottom)
        return;
    for (int k = 0; k < 4; k += lanes, sum = sum.yzwx)
        if (first + k < filters)
            finish(place + k, bias_start + first + k, sum);
}

void main()
{
    const int share = quotient(quotient(terms + stride - 1, stride) + splits - 1, splits) * stride;
    int rest = workgroup();
    const int split = peel(rest, splits), tile = rest;

    edge = peel(rest, quotient(filters + 4 * TILE_QUADS - 1, 4 * TILE_QUADS)) * TILE_QUADS;
    top = peel(rest, quotient(pixels + TILE_ROWS - 1, TILE_ROWS)) * TILE_ROWS;
    bottom = min(top + TILE_ROWS, pixels);
    find_matrices(rest);
    first_term = split * share;
    end_term = min(first_term + share, terms);
    EIGHT(i, sums[2 * i] = sums[2 * i + 1] = vec4(0);)
    multiply();
    if (splits > 1 && !join_splits(tile, split))
        return;
    EACH_SUM(i, j) store(top + row + i * DOWN, 4 * (edge + column + j * across), sums[2 * i + j]);
}
