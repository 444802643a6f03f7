// Gather, GatherElements and GatherND. An index that is out of range is reported, and read as 0.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "faults.glsl"

HS_VK_GATHER_FIELDS
INPUT(0, int, data)
INPUT(1, int, indices)
OUTPUT(int, results)

int step_along(int index, int size, int stride)
{
    index = checked_index(index, -size, size - 1);
    return (index < 0 ? index + size : index) * stride;
}

void main()
{
    const int i = thread(), first = locate(i, dims, index_strides);
    int place = locate(i, dims, data_strides);

    if (i >= count)
        return;
    EIGHT(axis, if (axis < depth) place += step_along(indices[first + axis], sizes[axis], steps[axis]);)
    results[i] = data[place];
}
