#include "delegates/vulkan/walk.h"

hs_vk_walk hs_vk_walk_of(const hs_shape *shape, const hs_vk_strides *strides, int count)
{
    hs_vk_walk walk = {.dims = {{1, 1, 1, 1, 1, 1, 1, 1}}};
    int last = -1;

    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->dims[axis];
        bool continues = last >= 0;

        if (size == 1)
            continue;
        for (int i = 0; continues && i < count; i++)
            continues = walk.strides[i].at[last] == strides[i].at[axis] * size;
        last += !continues;
        walk.dims.at[last] *= (int32_t)size;
        for (int i = 0; i < count; i++)
            walk.strides[i].at[last] = (int32_t)strides[i].at[axis];
    }
    return walk;
}

int64_t hs_vk_span(const hs_shape *shape, int first, int end)
{
    int64_t product = 1;

    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

int64_t hs_vk_count(const hs_shape *shape)
{
    return hs_vk_span(shape, 0, shape->rank);
}

hs_vk_strides hs_vk_broadcast(const hs_shape *shape, int rank)
{
    hs_vk_strides strides = {0};

    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1)
            strides.at[rank - shape->rank + axis] = hs_vk_span(shape, axis + 1, shape->rank);
    return strides;
}

hs_vk_strides hs_vk_dense(const hs_shape *shape)
{
    return hs_vk_broadcast(shape, shape->rank);
}
