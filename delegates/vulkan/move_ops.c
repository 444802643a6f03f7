/* move_ops.c - ops that pick elements and compute nothing, and Blend. */
#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/lower.h"

/* Strided copies */

/* `strides` are the source's and the destination's, over `shape`. */
static hs_status emit_copy(hs_vk_lowering *l, const hs_value *from, const hs_shape *shape,
                           const hs_vk_strides strides[2], int64_t from_offset, int64_t to_offset)
{
    const hs_vk_walk walk = hs_vk_walk_of(shape, strides, 2);
    const hs_vk_copy copy = {.width = 0,
                             .count = (int32_t)hs_vk_count(shape),
                             .from_offset = (int32_t)from_offset,
                             .to_offset = (int32_t)to_offset,
                             .dims = walk.dims,
                             .from_strides = walk.strides[0],
                             .to_strides = walk.strides[1]};

    return hs_vk_emit(
        l, &(hs_vk_job){
               .shader = &hs_vk_copy_shader, .constants = &copy, .threads = copy.count, .inputs = {from}});
}

static hs_status lower_view(hs_vk_lowering *l, int unused)
{
    (void)unused;
    return hs_vk_emit_view(l);
}

static hs_status lower_strided(hs_vk_lowering *l, int unused)
{
    hs_vk_strides strides[2] = {[1] = hs_vk_dense(l->y)};
    int64_t offset;

    (void)unused;
    l->host->source_strides(l->node, &offset, strides[0].at);
    return emit_copy(l, hs_vk_input(l, 0), l->y, strides, offset, 0);
}

static hs_status lower_depth_to_space(hs_vk_lowering *l, int unused)
{
    const int64_t block = hs_vk_attr(l, "block"), channels = l->y->dims[1];
    const int64_t height = l->x->dims[2], width = l->x->dims[3], plane = height * width;
    const bool channels_first = hs_vk_attr(l, "channels_first");
    const int64_t across = channels_first ? plane : channels * plane;
    const hs_shape spread = {6, {l->y->dims[0], channels, height, block, width, block}};
    const hs_vk_strides strides[2] = {{{l->x->dims[1] * plane, channels_first ? block * block * plane : plane,
                                        width, block * across, 1, across}},
                                      hs_vk_dense(&spread)};

    (void)unused;
    return emit_copy(l, hs_vk_input(l, 0), &spread, strides, 0, 0);
}

static hs_status lower_concat(hs_vk_lowering *l, int unused)
{
    const int axis = hs_vk_axis(l, hs_vk_attr(l, "axis"));
    int64_t offset = 0;

    (void)unused;
    for (int i = 0; hs_vk_input(l, i); i++) {
        const hs_shape *piece = l->host->shape(hs_vk_input(l, i));

        if (hs_vk_count(piece) > 0)
            HS_TRY(emit_copy(l, hs_vk_input(l, i), piece,
                             (hs_vk_strides[]){hs_vk_dense(piece), hs_vk_dense(l->y)}, 0, offset));
        offset += hs_vk_span(piece, axis, piece->rank);
    }
    return HS_OK;
}

/* Pad */

static hs_status read_pads(hs_vk_lowering *l, hs_vk_list *before, hs_vk_list *after)
{
    const int32_t farthest = 1 << 29; /* so that no coordinate overflows */
    const size_t count = (size_t)hs_vk_count(l->host->shape(hs_vk_input(l, 1))) / 2;

    for (size_t i = 0; i < count; i++) {
        int32_t listed = (int32_t)i;

        if (hs_vk_input(l, 3))
            HS_TRY(hs_vk_read_integer(l, 3, i, &listed));

        const int axis = hs_vk_axis(l, listed);

        HS_TRY(hs_vk_read_integer(l, 1, i, &before->at[axis]));
        HS_TRY(hs_vk_read_integer(l, 1, count + i, &after->at[axis]));
        if (llabs(before->at[axis]) > farthest || llabs(after->at[axis]) > farthest)
            return hs_vk_decline(l, "a pad is too large");
    }
    return HS_OK;
}

static hs_status lower_pad(hs_vk_lowering *l, int unused)
{
    static const char *const modes[] = {
        [HS_VK_FILL] = "constant", [HS_VK_EDGE] = "edge", [HS_VK_REFLECT] = "reflect", [HS_VK_WRAP] = "wrap"};
    const hs_vk_strides dense = hs_vk_dense(l->x);
    const hs_vk_list ones = {{1, 1, 1, 1, 1, 1, 1, 1}};
    hs_vk_pad pad = {.count = (int32_t)hs_vk_count(l->y),
                     .has_filler = hs_vk_input(l, 2) != NULL,
                     .dims = ones,
                     .kept = ones};
    hs_vk_list before = {0}, after = {0};

    (void)unused;
    while (pad.mode < HS_VK_WRAP && strcmp(modes[pad.mode], l->host->text_attr(l->node, "mode")) != 0)
        pad.mode++;
    HS_TRY(read_pads(l, &before, &after));
    for (int axis = 0; axis < l->x->rank; axis++) {
        const int64_t cropped = MAX(-before.at[axis], 0),
                      kept = l->x->dims[axis] - cropped + MIN(after.at[axis], 0);

        pad.dims.at[axis] = (int32_t)l->y->dims[axis];
        pad.strides.at[axis] = (int32_t)dense.at[axis];
        pad.before.at[axis] = MAX(before.at[axis], 0);
        pad.kept.at[axis] = (int32_t)kept;
        pad.offset += kept > 0 ? (int32_t)(cropped * dense.at[axis]) : 0;
    }
    return hs_vk_emit(l, &(hs_vk_job){.shader = &hs_vk_pad_shader,
                                      .constants = &pad,
                                      .threads = pad.count,
                                      .inputs = {hs_vk_input(l, 0), hs_vk_input(l, 2)}});
}

/* Gathers */

/* `strides` are the data's and the indices', over `shape`. An index is `depth` coordinates, from `first_axis`
 * on. */
static hs_status emit_gather(hs_vk_lowering *l, const hs_shape *shape, const hs_vk_strides strides[2],
                             int first_axis, int depth)
{
    const hs_vk_walk walk = hs_vk_walk_of(shape, strides, 2);
    hs_vk_gather gather = {.width = 0,
                           .count = (int32_t)hs_vk_count(shape),
                           .depth = depth,
                           .dims = walk.dims,
                           .data_strides = walk.strides[0],
                           .index_strides = walk.strides[1]};

    for (int i = 0; i < depth; i++) {
        gather.sizes.at[i] = (int32_t)l->x->dims[first_axis + i];
        gather.steps.at[i] = (int32_t)hs_vk_span(l->x, first_axis + i + 1, l->x->rank);
    }
    return hs_vk_emit(l, &(hs_vk_job){.shader = &hs_vk_gather_shader,
                                      .constants = &gather,
                                      .threads = gather.count,
                                      .inputs = {hs_vk_input(l, 0), hs_vk_input(l, 1)}});
}

static hs_status lower_gather(hs_vk_lowering *l, int unused)
{
    const int axis = hs_vk_axis(l, hs_vk_attr(l, "axis"));
    const int64_t slice = hs_vk_span(l->x, axis + 1, l->x->rank);
    const hs_shape picks = {
        3, {hs_vk_span(l->x, 0, axis), hs_vk_count(l->host->shape(hs_vk_input(l, 1))), slice}};

    (void)unused;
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
    return hs_vk_emit(l, &(hs_vk_job){.shader = &hs_vk_blend_shader,
                                      .constants = &blend,
                                      .threads = blend.count,
                                      .trips = blend.taps + 1,
                                      .inputs = {hs_vk_input(l, 0), hs_vk_input(l, 1), hs_vk_input(l, 2)}});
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
