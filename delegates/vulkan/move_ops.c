/* move_ops.c - ops that pick elements and compute nothing, and Blend. */
#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/copies.h"

/* Binds the node's first inputs as dense tensors, and gives each element of its output a thread. */
static hs_status emit_for_each(hs_vk_lowering *l, int input_count, hs_vk_job *job)
{
    for (int i = 0; i < input_count; i++)
        HS_TRY(hs_vk_dense_input(l, i, &job->inputs[i]));
    HS_TRY(hs_vk_add_output(l, &job->output));
    job->workgroups = hs_vk_workgroups_for(hs_vk_count(l->y));
    return hs_vk_emit(l, job);
}

/* Views, and strided copies */

static hs_status lower_view(hs_vk_lowering *l, int unused)
{
    (void)unused;
    return hs_vk_emit_view(l);
}

static hs_status lower_strided(hs_vk_lowering *l, int unused)
{
    int64_t offset, strides[HS_MAX_RANK];
    hs_vk_view view;

    (void)unused;
    l->host->source_strides(l->node, &offset, strides);
    HS_TRY(hs_vk_view_of(l, hs_vk_input(l, 0), &view));
    view = hs_vk_pick(&view, l->y, offset, strides);
    hs_vk_define(l, hs_vk_output(l), &view);
    return HS_OK;
}

static hs_status lower_depth_to_space(hs_vk_lowering *l, int unused)
{
    const int64_t block = hs_vk_attr(l, "block"), channels = l->y->dims[1];
    const int64_t height = l->x->dims[2], width = l->x->dims[3], plane = height * width;
    const bool channels_first = hs_vk_attr(l, "channels_first");
    const int64_t across = channels_first ? plane : channels * plane;
    const hs_shape spread = {6, {l->y->dims[0], channels, height, block, width, block}};
    const int64_t strides[] = {l->x->dims[1] * plane,
                               channels_first ? block * block * plane : plane,
                               width,
                               block * across,
                               1,
                               across};
    hs_vk_view view;

    (void)unused;
    HS_TRY(hs_vk_view_of(l, hs_vk_input(l, 0), &view));
    view = hs_vk_pick(&view, &spread, 0, strides);
    HS_TRY(hs_vk_reshape(l, &view, l->y));
    hs_vk_define(l, hs_vk_output(l), &view);
    return HS_OK;
}

static hs_status lower_concat(hs_vk_lowering *l, int unused)
{
    const int axis = hs_vk_axis(l, hs_vk_attr(l, "axis"));
    hs_vk_view piece, place;

    (void)unused;
    HS_TRY(hs_vk_add_tensor(l, l->y, &place));
    hs_vk_define(l, hs_vk_output(l), &place);
    for (int i = 0; hs_vk_input(l, i); i++) {
        place.shape = *l->host->shape(hs_vk_input(l, i));
        if (hs_vk_count(&place.shape) == 0)
            continue;
        HS_TRY(hs_vk_view_of(l, hs_vk_input(l, i), &piece));
        HS_TRY(hs_vk_emit_copy(l, &piece, &place));
        place.offset += hs_vk_span(&place.shape, axis, place.shape.rank);
    }
    return HS_OK;
}

/* Pad */

static hs_status read_pads(hs_vk_lowering *l, int32_t *before, int32_t *after)
{
    const int32_t farthest = 1 << 29; /* so that no coordinate overflows */
    const size_t count = (size_t)hs_vk_count(l->host->shape(hs_vk_input(l, 1))) / 2;

    for (size_t i = 0; i < count; i++) {
        int32_t listed = (int32_t)i;

        if (hs_vk_input(l, 3))
            HS_TRY(hs_vk_read_integer(l, 3, i, &listed));

        const int axis = hs_vk_axis(l, listed);

        HS_TRY(hs_vk_read_integer(l, 1, i, &before[axis]));
        HS_TRY(hs_vk_read_integer(l, 1, count + i, &after[axis]));
        if (llabs(before[axis]) > farthest || llabs(after[axis]) > farthest)
            return hs_vk_decline(l, "a pad is too large");
    }
    return HS_OK;
}

/* Neighbouring axes that have no pads count as one. */
static hs_status describe_pad(hs_vk_lowering *l, const int32_t *before, const int32_t *after, hs_vk_pad *pad)
{
    int at = -1;

    for (int i = 0; i < HS_VK_PAD_AXES; i++)
        pad->dims[i] = pad->kept[i] = 1;
    for (int axis = l->x->rank - 1; axis >= 0; axis--) {
        const int64_t stride = hs_vk_span(l->x, axis + 1, l->x->rank), cropped = MAX(-before[axis], 0);
        const int64_t kept = l->x->dims[axis] - cropped + MIN(after[axis], 0);

        if (at < 0 || before[axis] || after[axis] || before[axis + 1] || after[axis + 1]) {
            if (++at == HS_VK_PAD_AXES)
                return hs_vk_decline(l, "it pads too many axes");
            pad->strides[at] = (int32_t)stride;
            pad->before[at] = MAX(before[axis], 0);
        }
        pad->dims[at] *= (int32_t)l->y->dims[axis];
        pad->kept[at] *= (int32_t)kept;
        pad->offset += kept > 0 ? (int32_t)(cropped * stride) : 0;
    }
    return HS_OK;
}

static hs_status lower_pad(hs_vk_lowering *l, int unused)
{
    static const char *const modes[] = {
        [HS_VK_FILL] = "constant", [HS_VK_EDGE] = "edge", [HS_VK_REFLECT] = "reflect", [HS_VK_WRAP] = "wrap"};
    hs_vk_job job = {
        .shader = &hs_vk_pad_shader,
        .sizes.pad = {.count = (int32_t)hs_vk_count(l->y), .has_filler = hs_vk_input(l, 2) != NULL},
        .trips = HS_VK_PAD_AXES};
    hs_vk_pad *pad = &job.sizes.pad;
    int32_t before[HS_MAX_RANK] = {0}, after[HS_MAX_RANK] = {0};

    (void)unused;
    while (pad->mode < HS_VK_WRAP && strcmp(modes[pad->mode], l->host->text_attr(l->node, "mode")) != 0)
        pad->mode++;
    HS_TRY(read_pads(l, before, after));
    HS_TRY(describe_pad(l, before, after, pad));
    HS_TRY(hs_vk_dense_input(l, 2, &job.inputs[1]));
    return emit_for_each(l, 1, &job);
}

/* Gathers */

/* `strides` are the data's and the indices', over `shape`. An index is `depth` coordinates, from `first_axis`
 * on. */
static hs_status emit_gather(hs_vk_lowering *l, const hs_shape *shape, const hs_vk_strides strides[2],
                             int first_axis, int depth)
{
    const hs_vk_walk walk = hs_vk_walk_of(shape, strides, 2);
    hs_vk_job job = {.shader = &hs_vk_gather_shader,
                     .sizes.gather = {.count = (int32_t)hs_vk_count(shape),
                                      .depth = depth,
                                      .slice = (int32_t)hs_vk_span(l->x, first_axis + depth, l->x->rank)}};
    hs_vk_gather *gather = &job.sizes.gather;

    if (walk.rank > (int)HS_COUNT_OF(gather->dims))
        return hs_vk_decline(l, "its indices and its data differ along too many axes");
    HS_VK_FILL_LIST(gather->dims, walk.dims);
    HS_VK_FILL_LIST(gather->data_strides, walk.strides[0]);
    HS_VK_FILL_LIST(gather->index_strides, walk.strides[1]);
    for (int i = 0; i < depth; i++)
        gather->sizes[i] = (int32_t)l->x->dims[first_axis + i];
    return emit_for_each(l, 2, &job);
}

/* A table of weights stays as small as the file has it. It lies as a product that is tied to it wants it. */
static hs_status try_small_table(hs_vk_lowering *l, bool *out_is_done)
{
    const hs_vk_stack stack = {
        {hs_vk_input(l, 0)}, 1, hs_vk_matrix_layout(1, l->x->dims[1], l->x->dims[0], true), true};
    hs_vk_job job = {.shader = &hs_vk_table_shader};
    hs_vk_encoding encoding;

    HS_TRY(hs_vk_add_weights(l, &stack, &job.inputs[1], &encoding));
    *out_is_done = job.inputs[1].tensor != HS_VK_NO_TENSOR;
    if (!*out_is_done)
        return HS_OK;
    job.constants.format = encoding.format;
    job.sizes.table = (hs_vk_table){.count = (int32_t)hs_vk_count(l->y),
                                    .filters = (int32_t)l->x->dims[0],
                                    .terms = (int32_t)l->x->dims[1],
                                    .w_pitch = encoding.pitch,
                                    .group = encoding.group,
                                    .flags = encoding.flags | (l->dtype == HS_F32  ? HS_VK_ON_REALS
                                                               : l->dtype == HS_I8 ? HS_VK_IS_SIGNED
                                                                                   : 0)};
    HS_TRY(hs_vk_dense_input(l, 1, &job.inputs[0]));
    return emit_for_each(l, 0, &job);
}

static hs_status lower_gather(hs_vk_lowering *l, int unused)
{
    const int axis = hs_vk_axis(l, hs_vk_attr(l, "axis"));
    const int64_t slice = hs_vk_span(l->x, axis + 1, l->x->rank);
    const hs_shape picks = {
        3, {hs_vk_span(l->x, 0, axis), hs_vk_count(l->host->shape(hs_vk_input(l, 1))), slice}};
    bool is_done = false;

    (void)unused;
    if (axis == 0 && l->x->rank == 2 && (l->dtype == HS_F32 || l->dtype == HS_I8 || l->dtype == HS_U8) &&
        l->host->is_constant(hs_vk_input(l, 0)))
        HS_TRY(try_small_table(l, &is_done));
    if (is_done)
        return HS_OK;
    return emit_gather(l, &picks, (hs_vk_strides[]){{{l->x->dims[axis] * slice, 0, 1}}, {{0, 1, 0}}}, axis,
                       1);
}

static hs_status lower_gather_elements(hs_vk_lowering *l, int unused)
{
    const int axis = hs_vk_axis(l, hs_vk_attr(l, "axis"));
    hs_vk_strides strides[2] = {hs_vk_dense(l->x), hs_vk_dense(l->y)};

    (void)unused;
    strides[0].at[axis] = 0;
    return emit_gather(l, l->y, strides, axis, 1);
}

static hs_status lower_gather_nd(hs_vk_lowering *l, int unused)
{
    const hs_shape *indices = l->host->shape(hs_vk_input(l, 1));
    const int first = (int)hs_vk_attr(l, "batch_dims"), depth = (int)indices->dims[indices->rank - 1];
    const int64_t each = hs_vk_span(indices, first, indices->rank - 1);
    const hs_shape picks = {
        3, {hs_vk_span(indices, 0, first), each, hs_vk_span(l->x, first + depth, l->x->rank)}};
    const hs_vk_strides strides[2] = {{{hs_vk_span(l->x, first, l->x->rank), 0, 1}},
                                      {{each * depth, depth, 0}}};

    (void)unused;
    return emit_gather(l, &picks, strides, first, depth);
}

static hs_status lower_blend(hs_vk_lowering *l, int unused)
{
    const int axis = hs_vk_axis(l, hs_vk_attr(l, "axis"));
    const hs_vk_blend blend = {.count = (int32_t)hs_vk_count(l->y),
                               .slices_in = (int32_t)l->x->dims[axis],
                               .slices_out = (int32_t)l->y->dims[axis],
                               .inner = (int32_t)hs_vk_span(l->x, axis + 1, l->x->rank),
                               .taps = (int32_t)l->host->shape(hs_vk_input(l, 1))->dims[1]};

    (void)unused;
    return emit_for_each(
        l, 3, &(hs_vk_job){.shader = &hs_vk_blend_shader, .sizes.blend = blend, .trips = blend.taps + 1});
}

const hs_vk_op hs_vk_move_ops[] = {
    {"Reshape", lower_view},
    {"Copy", lower_view},
    {"Expand", lower_strided},
    {"Slice", lower_strided},
    {"Transpose", lower_strided},
    {"DepthToSpace", lower_depth_to_space},
    {"Concat", lower_concat},
    {"Pad", lower_pad},
    {"Gather", lower_gather},
    {"GatherElements", lower_gather_elements},
    {"GatherND", lower_gather_nd},
    {"Blend", lower_blend, .types = HS_VK_ONLY_FP32},
    {0},
};
