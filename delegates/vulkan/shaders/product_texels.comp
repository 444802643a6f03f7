// A product whose threads read their operands as texels, for a device whose shared memory is no faster.
#version 450
#extension GL_GOOGLE_include_directive : require
#define TILE_ROWS (DOWN * rows)
#include "product.glsl"

// Inputs 0 and 1 again.
layout(binding = 7) uniform textureBuffer x_texels;
layout(binding = 8) uniform textureBuffer w_texels;

vec4 read_left(Row from, Term term)
{
    bool exists;
    const vec4 x = texelFetch(x_texels, left_quad(from, term, exists));

    return or_zeros(exists, x);
}

vec4 read_right(int term, int quad)
{
    return or_zeros(term < end_term, texelFetch(w_texels, (w_start + right_row(term) * w_pitch >> 2) + quad));
}

void multiply()
{
    Row sources[8];

    column = remainder(local(), across);
    row = quotient(local(), across);
    EIGHT(i, if (i < rows) sources[i] = tile_row(row + i * DOWN);)
    for (Term term = term_at(first_term); term.index < end_term; advance(term, 4)) {
        mat4 w[2];

        TWO(j, FOUR(k, if (j < quads)
            w[j][k] = read_right(term.index + k, tile_column(column + j * across));))
        EIGHT(i, if (i < rows) {
            const vec4 x = read_left(sources[i], term);

            TWO(j, if (j < quads) sums[2 * i + j] = add_terms(sums[2 * i + j], x, w[j]);)
        })
    }
}
