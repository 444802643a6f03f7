// A product of up to four rows, which is all reading of weights. Each is read once, straight into registers,
// and the rows of threads share the terms out.
#version 450
#extension GL_GOOGLE_include_directive : require
#define TILE_ROWS 4
#include "product.glsl"
#include "weights.glsl"

INPUT(0, vec4, x_quads)

shared vec4 shares[TILE_ROWS * WIDTH];

vec4 read_left(int index, int term)
{
    bool exists;
    const vec4 x = x_quads[left_quad(tile_row(index), term_at(term), exists)];

    return or_zeros(exists, x);
}

vec4 read_right(int term)
{
    return or_zeros(term < end_term, decode(fetch_weights(w_start, right_row(term), tile_column(column))));
}

void multiply()
{
    mat4 own = mat4(0);

    column = remainder(local(), across);
    row = quotient(local(), across);
    for (int base = first_term; base < end_term; base += stride) {
        const int term = base + 8 * row;
        mat4 w[2];

        TWO(j, FOUR(k, w[j][k] = read_right(term + 4 * j + k);))
        FOUR(i, TWO(j, own[i] = add_terms(own[i], read_left(i, term + 4 * j), w[j]);))
    }
    FOUR(i, shares[i * WIDTH + local()] = own[i];)
    barrier();
    [[unroll]] for (int other = 0; other < DOWN; other++)
        sums[0] += shares[min(row, TILE_ROWS - 1) * WIDTH + other * across + column];
}
