// Gather, GatherElements and GatherND. An index that is out of range is reported, and read as 0.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "faults.glsl"

HS_VK_GATHER_FIELDS
INPUT(0, int, data)
INPUT(1, int, indices)
OUTPUT(int, results)

void main()
{
    const int i = thread(), first = locate(i, dims, index_strides);
    int place = locate(i, dims, data_strides);

    if (i >= count)
        return;
    [[unroll]] for (int axis = 0; axis < 8; axis++) {
        if (axis < depth) {
            const int index = indices[first + axis];

            if (index < -sizes[axis] || index >= sizes[axis])
                report(HS_VK_BAD_INDEX, index, sizes[axis]);
            else
                place += (index < 0 ? index + sizes[axis] : index) * steps[axis];
        }
    }
    results[i] = data[place];
}
