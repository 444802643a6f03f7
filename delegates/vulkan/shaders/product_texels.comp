// A product whose threads read their operands as texels, for a device whose shared memory is no faster.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "product.glsl"

// Inputs 0 and 1 again. A texel is a quad wherever quads are read, and otherwise one float.
layout(binding = 6) uniform textureBuffer x_texels;
layout(binding = 7) uniform textureBuffer w_texels;

float x_at(int place)
{
    return texelFetch(x_texels, place).x;
}

float w_at(int place)
{
    return texelFetch(w_texels, place).x;
}

vec4 x_quad_at(int place)
{
    return texelFetch(x_texels, place >> 2);
}

vec4 w_quad_at(int place)
{
    return texelFetch(w_texels, place >> 2);
}

void multiply()
{
    for (int term = 0; term < term_count(); term += 4) {
        mat4 w;

        FOUR(k, w[k] = read_right(term + k, column);)
        EIGHT(i, if (i < rows) sums[i] = add_terms(sums[i], read_left(row + i * DOWN, term), w);)
    }
}
