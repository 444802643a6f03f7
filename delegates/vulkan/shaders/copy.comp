// A strided copy: Transpose, Slice, Expand, DepthToSpace, and each piece of a Concat.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

HS_VK_COPY_FIELDS
INPUT(0, int, from)
OUTPUT(int, to)

void main()
{
    const int i = thread();

    if (i < count)
        to[to_offset + locate(i, dims, to_strides)] = from[from_offset + locate(i, dims, from_strides)];
}
