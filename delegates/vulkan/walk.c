#include "delegates/vulkan/walk.h"

hs_vk_walk hs_vk_walk_of(const hs_shape *shape, const hs_vk_strides *strides, int count)
{
    hs_vk_walk walk = {.dims = {1, 1, 1, 1, 1, 1, 1, 1}};

    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        const int last = walk.rank - 1;
        bool continues = last >= 0;

        if (shape->dims[axis] == 1)
            continue;
        for (int i = 0; continues && i < count; i++)
            continues = strides[i].at[axis] == (int64_t)walk.strides[i][last] * walk.dims[last];
        for (int i = 0; !continues && i < count; i++)
            walk.strides[i][walk.rank] = (int32_t)strides[i].at[axis];
        walk.rank += !continues;
        walk.dims[walk.rank - 1] *= (int32_t)shape->dims[axis];
    }
    return walk;
}

bool hs_vk_walks_quads(const hs_vk_walk *walk, int tensor, int64_t offset)
{
    bool is_aligned = offset % 4 == 0 && walk->dims[0] % 4 == 0 && walk->strides[tensor][0] == 1;

    for (int axis = 1; axis < walk->rank; axis++)
        is_aligned &= walk->strides[tensor][axis] % 4 == 0;
    return is_aligned;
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

hs_vk_strides hs_vk_dense(const hs_shape *shape)
{
    hs_vk_strides strides = {0};

    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1)
            strides.at[axis] = hs_vk_span(shape, axis + 1, shape->rank);
    return strides;
}
