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

shared ivec4 arrived_before; // a whole quad, or Mesa would leave the tiles after it unaligned

// Each shader has its own.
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

// The place of a quad on the left. Where that is zeros, it is a place that is safe to read.
int left_quad(Row from, Term term, out bool exists)
{
    int quad;

    exists = all(bvec2(find_left(from, term, quad), term.index < end_term));
    return exists ? quad : 0;
}

int right_row(int term)
{
    return min(term, end_term - 1);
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
        arrived_before.x = atomicAdd(arrivals[tile], 1);
        memoryBarrierBuffer();
    }
    barrier();
    if (arrived_before.x != splits - 1)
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

// The first column of one of this thread's quads, and the place of its row. Past the edges they are the last.
int own_column(int j)
{
    return 4 * tile_column(column + j * across);
}

int own_row(int i)
{
    return y_start + min(top + row + i * DOWN, pixels - 1) * y_pitch;
}

#define QUAD_OF(name, start, first) \
    (lanes == 4 ? name##_at(start + first) \
                : vec4(name##_at(start + first).x, name##_at(start + min(first + 1, filters - 1)).x, \
                       name##_at(start + min(first + 2, filters - 1)).x, \
                       name##_at(start + min(first + 3, filters - 1)).x))

// Each step is done for all the sums, so that its loads are under way together.
void finish()
{
    if (HAS(HS_VK_HAS_BIAS)) {
        EACH_SUM(i, j) add_in_order(sums[2 * i + j], QUAD_OF(bias, bias_start, own_column(j)));
    }
    if (HAS(HS_VK_HAS_RESIDUAL)) {
        EACH_SUM(i, j) add_in_order(sums[2 * i + j], QUAD_OF(residual, own_row(i), own_column(j)));
    }
    EACH_SUM(i, j) {
        const int first = 4 * (edge + column + j * across);
        vec4 sum = sums[2 * i + j];

        for (int k = 0; k < 4; k += lanes, sum = sum.yzwx)
            if (top + row + i * DOWN < bottom && first + k < filters)
                write_activated(own_row(i) + first + k, sum);
    }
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
    finish();
}
