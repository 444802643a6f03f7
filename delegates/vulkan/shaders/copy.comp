// A strided copy: a view that must become dense, an operand that must be padded, or a piece of a Concat.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_COPY_SIZES
#include "common.glsl"

INPUT(0, int, from)
INPUT(0, ivec4, from_quads)
OUTPUT(int, to)
OUTPUT(ivec4, to_quads)

void main()
{
    int rest = thread();

    if (rest >= count)
        return;

    const ivec4 inner = unravel(rest, FOUR_AT(dims, 0)), outer = unravel(rest, FOUR_AT(dims, 4));
    const int source = from_offset + inner_product(inner, FOUR_AT(from_strides, 0)) +
                       inner_product(outer, FOUR_AT(from_strides, 4));
    const int target = to_offset + inner_product(inner, FOUR_AT(to_strides, 0)) +
                       inner_product(outer, FOUR_AT(to_strides, 4));

    if (is_quads != 0)
        to_quads[target >> 2] = from_quads[source >> 2];
    else
        to[target] = inner.x < kept[0] && inner.y < kept[1] ? from[source] : 0;
}
