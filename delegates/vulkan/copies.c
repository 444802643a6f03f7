#include "delegates/vulkan/copies.h"

static hs_status emit_walk(hs_vk_lowering *l, const hs_vk_view *from, const hs_vk_view *to,
                           const hs_vk_walk *walk, hs_vk_copy copy)
{
    hs_vk_job job = {.shader = &hs_vk_copy_shader, .inputs = {{from->tensor}}, .output = {to->tensor}};

    copy.count = (int32_t)(hs_vk_count(&to->shape) / (copy.is_quads ? 4 : 1));
    copy.from_offset = (int32_t)from->offset;
    copy.to_offset = (int32_t)to->offset;
    HS_VK_FILL_LIST(copy.dims, walk->dims);
    HS_VK_FILL_LIST(copy.from_strides, walk->strides[0]);
    HS_VK_FILL_LIST(copy.to_strides, walk->strides[1]);
    if (copy.is_quads) {
        copy.dims[0] /= 4;
        copy.from_strides[0] = copy.to_strides[0] = 4;
    }
    job.sizes.copy = copy;
    job.workgroups = hs_vk_workgroups_for(copy.count);
    return hs_vk_emit(l, &job);
}

hs_status hs_vk_emit_copy(hs_vk_lowering *l, const hs_vk_view *from, const hs_vk_view *to)
{
    const hs_vk_walk walk = hs_vk_walk_of(&to->shape, (hs_vk_strides[]){from->strides, to->strides}, 2);

    return emit_walk(l, from, to, &walk,
                     (hs_vk_copy){.is_quads = hs_vk_walks_quads(&walk, 0, from->offset) &&
                                              hs_vk_walks_quads(&walk, 1, to->offset),
                                  .kept = {walk.dims[0], walk.dims[1]}});
}

hs_status hs_vk_detach(hs_vk_lowering *l, hs_vk_view *view)
{
    const hs_vk_view from = *view;

    HS_TRY(hs_vk_add_tensor(l, &from.shape, view));
    view->factor = from.factor;
    return hs_vk_emit_copy(l, &from, view);
}

static bool can_bind(const hs_vk_lowering *l, const hs_vk_view *view)
{
    return (size_t)view->offset * HS_VK_WORD % l->device->alignment == 0;
}

hs_status hs_vk_make_dense(hs_vk_lowering *l, hs_vk_view *view)
{
    return hs_vk_is_dense(view) && can_bind(l, view) ? HS_OK : hs_vk_detach(l, view);
}

hs_status hs_vk_pad_matrices(hs_vk_lowering *l, hs_vk_view *view, int64_t rows, int64_t columns)
{
    const hs_vk_view from = *view;
    const int last = from.shape.rank - 1;
    hs_shape padded = from.shape;
    hs_vk_walk walk = {0};

    padded.dims[last - 1] = rows;
    padded.dims[last] = columns;
    HS_TRY(hs_vk_add_tensor(l, &padded, view));
    view->factor = from.factor;
    for (int i = 0; i < HS_MAX_RANK; i++) {
        walk.dims[i] = i <= last ? (int32_t)padded.dims[last - i] : 1;
        walk.strides[0][i] = i <= last ? (int32_t)from.strides.at[last - i] : 0;
        walk.strides[1][i] = i <= last ? (int32_t)view->strides.at[last - i] : 0;
    }
    return emit_walk(
        l, &from, view, &walk,
        (hs_vk_copy){.kept = {(int32_t)from.shape.dims[last], (int32_t)from.shape.dims[last - 1]}});
}

hs_status hs_vk_make_quads(hs_vk_lowering *l, hs_vk_view *view)
{
    const int last = view->shape.rank - 1;
    bool is_ready = can_bind(l, view) && view->strides.at[last] == 1;

    if (view->shape.dims[last] % 4 != 0)
        return hs_vk_pad_matrices(l, view, view->shape.dims[last - 1],
                                  hs_vk_round_up(view->shape.dims[last], 4));
    for (int axis = 0; axis < last; axis++)
        is_ready &= view->strides.at[axis] >= 0 && view->strides.at[axis] % 4 == 0;
    return is_ready ? HS_OK : hs_vk_detach(l, view);
}

hs_status hs_vk_reshape(hs_vk_lowering *l, hs_vk_view *view, const hs_shape *shape)
{
    if (hs_vk_try_reshape(view, shape))
        return HS_OK;
    HS_TRY(hs_vk_detach(l, view));
    hs_vk_try_reshape(view, shape);
    return HS_OK;
}

hs_status hs_vk_dense_input(hs_vk_lowering *l, int input, hs_vk_binding *out)
{
    const hs_value *value = hs_vk_input(l, input);
    hs_vk_view view;

    *out = (hs_vk_binding){0};
    if (!value)
        return HS_OK;
    HS_TRY(hs_vk_view_of(l, value, &view));
    HS_TRY(hs_vk_make_dense(l, &view));
    /* Its other readers need not copy it again. */
    hs_vk_define(l, value, &view);
    *out = hs_vk_bind(&view);
    return HS_OK;
}
