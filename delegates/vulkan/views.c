#include "delegates/vulkan/views.h"

hs_vk_view hs_vk_dense_view(int tensor, const hs_shape *shape)
{
    return (hs_vk_view){.tensor = tensor, .shape = *shape, .strides = hs_vk_dense(shape)};
}

bool hs_vk_is_dense(const hs_vk_view *view)
{
    const hs_vk_strides dense = hs_vk_dense(&view->shape);

    return memcmp(dense.at, view->strides.at, (size_t)view->shape.rank * sizeof *dense.at) == 0;
}

hs_vk_view hs_vk_broadcast(const hs_vk_view *view, const hs_shape *shape)
{
    hs_vk_view result = {
        .tensor = view->tensor, .offset = view->offset, .shape = *shape, .factor = view->factor};

    for (int axis = 0; axis < view->shape.rank; axis++)
        result.strides.at[shape->rank - view->shape.rank + axis] = view->strides.at[axis];
    return result;
}

hs_vk_strides hs_vk_matrix_steps(const hs_vk_view *view, const hs_shape *batch)
{
    hs_vk_view leading = *view;

    leading.shape.rank -= 2;
    return hs_vk_broadcast(&leading, batch).strides;
}

int32_t hs_vk_pitch(const hs_vk_view *view)
{
    return (int32_t)view->strides.at[view->shape.rank - 2];
}

/* Each new axis must lie within one axis of the walk through the view. */
bool hs_vk_try_reshape(hs_vk_view *view, const hs_shape *shape)
{
    const hs_vk_walk walk = hs_vk_walk_of(&view->shape, &view->strides, 1);
    hs_vk_strides strides = {0};
    int64_t used = 1;

    for (int axis = shape->rank - 1, within = 0; axis >= 0; axis--) {
        if (shape->dims[axis] == 1)
            continue;
        strides.at[axis] = walk.strides[0][within] * used;
        used *= shape->dims[axis];
        if (walk.dims[within] % used != 0)
            return false;
        if (walk.dims[within] == used) {
            within++;
            used = 1;
        }
    }
    view->shape = *shape;
    view->strides = strides;
    return true;
}

/* Where the element that is so far into a dense tensor of the view's shape really lies. */
static int64_t locate(const hs_vk_view *view, int64_t index)
{
    int64_t place = 0;

    for (int axis = view->shape.rank - 1; axis >= 0; index /= view->shape.dims[axis--])
        place += index % view->shape.dims[axis] * view->strides.at[axis];
    return place;
}

/* Each axis of the result runs along one axis of the input. */
hs_vk_view hs_vk_pick(const hs_vk_view *view, const hs_shape *shape, int64_t offset, const int64_t *strides)
{
    hs_vk_view result = {.tensor = view->tensor,
                         .offset = view->offset + locate(view, offset),
                         .shape = *shape,
                         .factor = view->factor};

    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > 1)
            result.strides.at[axis] = locate(view, offset + strides[axis]) - locate(view, offset);
    return result;
}
