// Gather, GatherElements and GatherND. An index that is out of range is reported, and read as 0.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_GATHER_SIZES
#include "common.glsl"
#include "faults.glsl"

INPUT(0, int, data)
INPUT(1, int, indices)
OUTPUT(int, results)

void main()
{
    int rest = thread(), picked = 0;

    if (rest >= count)
        return;

    const ivec4 at = unravel(rest, FOUR_AT(dims, 0));
    const int first = inner_product(at, FOUR_AT(index_strides, 0));

    EIGHT(axis, if (axis < depth)
        picked = picked * sizes[axis] + position_of(indices[first + axis], sizes[axis]);)
    results[thread()] = data[inner_product(at, FOUR_AT(data_strides, 0)) + picked * slice];
}
