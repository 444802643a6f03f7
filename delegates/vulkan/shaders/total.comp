// ReduceSum, ReduceMean and ReduceProd of floats.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

HS_VK_LANES_FIELDS
#include "fold.glsl"

float term(float x, int stage, float given)
{
    return x;
}

void main()
{
    const float total = fold(function, 0, 0);

    if (member() == 0 && lane() < lanes)
        results[lane()] = function == HS_VK_MEAN ? total / float(lane_length) : total;
}
