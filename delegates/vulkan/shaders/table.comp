// Gather of rows from a table that is held in a small format.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_TABLE_SIZES
#include "common.glsl"
#include "faults.glsl"
#include "weights.glsl"

INPUT(0, int, indices)
OUTPUT(float, results)

void main()
{
    int pick = thread();

    if (pick >= count)
        return;

    const int term = peel(pick, terms), row = position_of(indices[pick], filters);

    results[thread()] = decode(fetch_weights(0, term, row >> 2))[row & 3];
}
