// A product whose workgroups bring their operands into shared memory, `stride` terms at a time. The next
// terms are fetched into registers while those are multiplied.
#version 450
#extension GL_GOOGLE_include_directive : require
#define TILE_ROWS (DOWN * rows)
#include "product.glsl"
#include "weights.glsl"

INPUT(0, vec4, x_quads)

// A row on the left has one quad to spare, so that neighbours lie in different banks.
const int QUADS = stride / 4, PITCH = QUADS + 1;
// Each thread fetches a quad from every so many rows of an operand: at most four.
const int LEFT_GAP = WIDTH / QUADS, RIGHT_GAP = WIDTH / TILE_QUADS;

shared vec4 left[TILE_ROWS * PITCH], right[stride * TILE_QUADS];

void multiply_shared()
{
    [[unroll]] for (int quad = 0; quad < QUADS; quad++) {
        mat4 w[2];

        TWO(j, FOUR(k, if (j < quads) w[j][k] = right[(4 * quad + k) * TILE_QUADS + column + j * across];))
        EIGHT(i, if (i < rows) {
            const vec4 x = left[(row + i * DOWN) * PITCH + quad];

            TWO(j, if (j < quads) sums[2 * i + j] = add_terms(sums[2 * i + j], x, w[j]);)
        })
    }
}

#define EACH_LEFT(i, body) FOUR(i, if (i * LEFT_GAP < TILE_ROWS) body)
#define EACH_RIGHT(i, body) FOUR(i, if (i * RIGHT_GAP < stride) body)
#define FETCH(base) \
    EACH_LEFT(i, next_left[i] = x_quads[left_quad(sources[i], term, exists[i])];) \
    EACH_RIGHT(i, next_right[i] = \
        fetch_weights(w_start, right_row(base + own_term + i * RIGHT_GAP), right_column);)

void multiply()
{
    const int left_row = quotient(local(), QUADS), own_quad = remainder(local(), QUADS);
    const int own_term = quotient(local(), TILE_QUADS);
    const int right_column = tile_column(remainder(local(), TILE_QUADS));
    Term term = term_at(first_term + 4 * own_quad);
    Row sources[4];
    bool exists[4];
    vec4 next_left[4];
    Weights next_right[4];

    column = place_in_workgroup().x;
    row = place_in_workgroup().y;
    EACH_LEFT(i, sources[i] = tile_row(left_row + i * LEFT_GAP);)
    FETCH(first_term)
    for (int base = first_term; base < end_term; base += stride) {
        EACH_LEFT(i, left[(left_row + i * LEFT_GAP) * PITCH + own_quad] = or_zeros(exists[i], next_left[i]);)
        EACH_RIGHT(i, right[local() + i * WIDTH] =
            or_zeros(base + own_term + i * RIGHT_GAP < end_term, decode(next_right[i]));)
        barrier();
        advance(term, stride);
        FETCH(base + stride)
        multiply_shared();
        barrier();
    }
}
