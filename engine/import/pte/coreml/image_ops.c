/* image_ops.c - an ML Program's ops that resize, warp and shuffle images, and that choose among boxes. */
#include <math.h>

#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/reduce.h"
#include "engine/ops/resize.h"
#include "engine/ops/scatter.h"
#include "engine/ops/sort.h"
#include "engine/ops/suppress.h"
#include "engine/ops/warp.h"

/* Resizing. `sizes` has one entry for each of the last `count` axes. */

/* In integers, so that no rounding picks another pixel. */
static hs_value *nearest(hs_builder *b, hs_value *x, hs_value *sizes, int count, bool is_centred)
{
    for (int i = count - 1; i >= 0; i--) {
        hs_value *out = hs_emit_span(b, sizes, 0, i, i + 1);
        hs_value *halves = hs_emit_with_number(b, HS_MUL, hs_aten_count_to(b, out), 2);

        halves = hs_emit_with_number(b, HS_ADD, halves, is_centred);
        halves = hs_emit_binary(b, HS_MUL, halves, hs_emit_length(b, x, i - count));
        x = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){i - count}, x,
                    hs_emit_binary(b, HS_DIV, halves, hs_emit_with_number(b, HS_MUL, out, 2)));
    }
    return x;
}

static hs_value *bilinear(hs_builder *b, hs_value *x, hs_value *sizes, int count, hs_resize_mapping mapping)
{
    hs_resize_attrs attrs = {.filter = HS_LINEAR, .mapping = mapping, .axes.count = count};

    for (int i = 0; i < count; i++)
        attrs.axes.at[i] = i - count;
    return hs_emit(b, &hs_op_resize, &attrs, x, NULL, NULL, sizes);
}

static hs_value *pair_of(hs_mil_operation *o, const char *height, const char *width)
{
    const hs_ints sizes = {2, {hs_mil_int(o, height, 1), hs_mil_int(o, width, 1)}};

    return hs_aten_list(o->b, &sizes);
}

/* A factor that stands for a size may have been rounded down, so the declared size comes first. */
static hs_value *scaled_sizes(hs_mil_operation *o, hs_value *x)
{
    static const char *const names[] = {"scale_factor_height", "scale_factor_width"};
    const hs_shape *declared = &o->outputs[0].type.shape;
    hs_builder *b = o->b;
    hs_value *sizes = NULL;

    for (int i = 0; i < 2; i++) {
        const int64_t known = declared->rank >= 2 ? declared->dims[declared->rank - 2 + i] : HS_UNKNOWN;
        hs_value *in = hs_emit_cast(b, hs_emit_length(b, x, i - 2), HS_F32);
        hs_value *out =
            hs_emit_cast(b, hs_emit_with_number(b, HS_MUL, in, hs_mil_real(o, names[i], 1)), HS_I64);

        sizes = hs_emit_concat(b, 0, sizes, known == HS_UNKNOWN ? out : hs_aten_int(b, known));
    }
    return sizes;
}

static hs_value *upsample_nearest(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return nearest(o->b, x, scaled_sizes(o, x), 2, false);
}

static hs_value *resize_nearest(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return nearest(o->b, x, pair_of(o, "target_size_height", "target_size_width"), 2, true);
}

static hs_value *upsample_bilinear(hs_mil_operation *o)
{
    const bool aligns = hs_mil_int(o, "align_corners", true),
               is_centred = hs_mil_int(o, "half_pixel_centers", !aligns);
    hs_value *x = hs_mil_tensor(o, "x");

    return bilinear(o->b, x, scaled_sizes(o, x), 2,
                    aligns       ? HS_ALIGN_CORNERS
                    : is_centred ? HS_HALF_PIXEL
                                 : HS_ASYMMETRIC);
}

static hs_resize_mapping read_mapping(hs_mil_operation *o)
{
    static const char *const modes[] = {"DEFAULT", "STRICT_ALIGN_CORNERS", "ALIGN_CORNERS", "UNALIGN_CORNERS",
                                        NULL};
    static const hs_resize_mapping mappings[] = {HS_ASYMMETRIC, HS_ALIGN_CORNERS, HS_CROP, HS_HALF_PIXEL};

    return mappings[hs_mil_choice(o, "sampling_mode", modes)];
}

static hs_value *resize_bilinear(hs_mil_operation *o)
{
    const hs_resize_mapping mapping = read_mapping(o);
    hs_value *x = hs_mil_tensor(o, "x");

    return bilinear(o->b, x, pair_of(o, "target_size_height", "target_size_width"), 2, mapping);
}

static hs_value *resize(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int count = (int)hs_mil_int(o, "resized_dims", 0);
    const hs_resize_mapping mapping = read_mapping(o);
    hs_value *x = hs_mil_tensor(o, "x");

    if (count < 1 || count > hs_mil_rank(o, "x"))
        return hs_builder_fail(b, HS_INVALID, "it cannot resize %d axes", count);

    hs_value *sizes = hs_emit_span(b, hs_mil_as(o, "shape", HS_I64), 0, -count, INT64_MAX);

    sizes = hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, sizes, 0),
                          hs_aten_sizes(b, x, -count, HS_MAX_RANK), sizes);
    if (!hs_mil_choice(o, "interpolation_mode", (const char *[]){"LINEAR", "NEAREST_NEIGHBOR", NULL}))
        return bilinear(b, x, sizes, count, mapping);
    if (mapping != HS_ASYMMETRIC && mapping != HS_HALF_PIXEL)
        return hs_builder_fail(b, HS_UNSUPPORTED,
                               "nearest neighbours with aligned corners are not supported");
    return nearest(b, x, sizes, count, mapping == HS_HALF_PIXEL);
}

/* `pairs` has what to add before and after the height, and then the width. */
static hs_value *pad_image(hs_builder *b, hs_value *x, const hs_ints *pairs, int sign)
{
    const hs_ints pads = {
        4, {sign * pairs->at[0], sign * pairs->at[2], sign * pairs->at[1], sign * pairs->at[3]}};

    return hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, x, hs_aten_list(b, &pads), NULL,
                   hs_aten_list(b, &(hs_ints){2, {-2, -1}}));
}

static hs_value *crop(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    for (int axis = -2; axis < 0; axis++) {
        const hs_ints cut = hs_mil_ints(o, axis == -2 ? "crop_height" : "crop_width");

        x = hs_emit_span(o->b, x, axis, cut.at[0], cut.at[1] > 0 ? -cut.at[1] : INT64_MAX);
    }
    return x;
}

/* Warping */

enum {
    PIXELS,
    FROM_MINUS_ONE,
    FROM_ZERO
};

/* Gives a grid from -1 to 1, whose ends are the outermost pixels' centres if `aligns`, or else their edges.
 */
static hs_value *normalise_grid(hs_mil_operation *o, hs_value *x, hs_value *grid, bool aligns)
{
    static const char *const modes[] = {"unnormalized", "normalized_minus_one_to_one",
                                        "normalized_zero_to_one", NULL};
    hs_builder *b = o->b;
    const int mode = hs_mil_choice(o, "coordinates_mode", modes);
    const bool is_aligned = hs_mil_int(o, "align_corners", false);
    hs_value *sizes =
        hs_emit_cast(b, hs_emit_concat(b, 0, hs_emit_length(b, x, 3), hs_emit_length(b, x, 2)), HS_F32);
    hs_value *gaps = hs_emit_with_number(b, HS_SUB, sizes, 1);

    if (mode != FROM_MINUS_ONE) {
        grid = hs_emit_with_number(b, HS_MUL, grid, 2);
        grid =
            mode == PIXELS ? hs_emit_binary(b, HS_SUB, grid, gaps) : hs_emit_with_number(b, HS_SUB, grid, 1);
    }
    if (mode != PIXELS && is_aligned == aligns)
        return grid;
    /* In half pixels from the middle. */
    grid = mode == PIXELS ? grid : hs_emit_binary(b, HS_MUL, grid, is_aligned ? gaps : sizes);
    return hs_emit_binary(b, HS_DIV, grid, aligns ? hs_emit_with_number(b, HS_MAXIMUM, gaps, 1) : sizes);
}

static hs_value *sample(hs_mil_operation *o, hs_value *x, hs_value *grid)
{
    enum {
        SYMMETRIC = HS_MIRROR_BEYOND + 1
    };
    hs_builder *b = o->b;
    const int beyond = hs_mil_choice(o, "padding_mode",
                                     (const char *[]){"constant", "border", "reflection", "symmetric", NULL});
    const double filler = hs_mil_real(o, "padding_value", 0);
    const bool is_nearest = hs_mil_choice(o, "sampling_mode", (const char *[]){"bilinear", "nearest", NULL});
    /* GridSample's mirror stands where the grid ends. */
    const hs_grid_attrs attrs = {.align_corners = beyond >= HS_MIRROR_BEYOND
                                                      ? beyond != SYMMETRIC
                                                      : hs_mil_int(o, "align_corners", false),
                                 .filter = is_nearest ? HS_NEAREST : HS_LINEAR,
                                 .beyond = HS_MIN(beyond, HS_MIRROR_BEYOND)};

    grid = normalise_grid(o, x, grid, attrs.align_corners);
    if (beyond != HS_ZEROS_BEYOND || filler == 0)
        return hs_emit(b, &hs_op_grid_sample, &attrs, x, grid);
    x = hs_emit(b, &hs_op_grid_sample, &attrs, hs_emit_with_number(b, HS_SUB, x, filler), grid);
    return hs_emit_with_number(b, HS_ADD, x, filler);
}

static hs_value *resample(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return sample(o, x, hs_mil_as(o, "coordinates", HS_F32));
}

/* One matrix may serve the whole batch. */
static hs_value *affine(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_grid_attrs attrs = {.align_corners = hs_mil_int(o, "align_corners", false)};
    hs_value *x = hs_mil_tensor(o, "x");
    hs_value *sizes =
        hs_emit_concat(b, 0, hs_aten_sizes(b, x, 0, 2), pair_of(o, "output_height", "output_width"));
    hs_value *matrices =
        hs_aten_reshape(b, hs_mil_tensor(o, "transform_matrix"), hs_aten_list(b, &(hs_ints){3, {-1, 2, 3}}));

    matrices = hs_emit(b, &hs_op_expand, NULL, matrices,
                       hs_emit_concat(b, 0, hs_emit_length(b, x, 0), hs_aten_list(b, &(hs_ints){2, {2, 3}})));
    return sample(o, x, hs_emit(b, &hs_op_affine_grid, &attrs, matrices, sizes));
}

/* Shuffling */

enum {
    DEPTH_TO_SPACE,
    SPACE_TO_DEPTH,
    PIXEL_SHUFFLE,
    PIXEL_UNSHUFFLE
};

static hs_value *shuffle(hs_mil_operation *o)
{
    static const char *const factors[] = {"block_size", "block_size", "upscale_factor", "downscale_factor"};
    const hs_depth_to_space_attrs attrs = {.block = hs_mil_int(o, factors[o->code], 0),
                                           .channels_first = o->code >= PIXEL_SHUFFLE};
    const bool to_space = o->code == DEPTH_TO_SPACE || o->code == PIXEL_SHUFFLE;

    return hs_emit(o->b, to_space ? &hs_op_depth_to_space : &hs_op_space_to_depth, &attrs,
                   hs_mil_tensor(o, "x"));
}

static hs_value *joined(hs_builder *b, hs_value *first, hs_value *second, hs_value *third)
{
    return hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, first, second, third);
}

static hs_value *space_to_batch(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_ints pads = hs_mil_ints(o, "paddings");
    hs_value *x = pad_image(b, hs_mil_tensor(o, "x"), &pads, 1), *block = hs_mil_as(o, "block_shape", HS_I64);
    hs_value *blocks = hs_emit_binary(b, HS_DIV, hs_aten_sizes(b, x, 2, HS_MAX_RANK), block);
    hs_value *paired = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, hs_emit_concat(b, 0, blocks, block),
                               hs_aten_list(b, &(hs_ints){4, {0, 2, 1, 3}}));
    hs_value *y = hs_aten_reshape(b, x, hs_emit_concat(b, 0, hs_aten_sizes(b, x, 0, 2), paired));

    y = hs_aten_permute(b, y, &(hs_ints){6, {3, 5, 0, 1, 2, 4}});
    return hs_aten_reshape(b, y, joined(b, hs_aten_int(b, -1), hs_emit_length(b, x, 1), blocks));
}

static hs_value *batch_to_space(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_ints crops = hs_mil_ints(o, "crops");
    hs_value *x = hs_mil_tensor(o, "x"), *block = hs_mil_as(o, "block_shape", HS_I64),
             *any = hs_aten_int(b, -1);
    hs_value *sizes = hs_emit_binary(b, HS_MUL, hs_aten_sizes(b, x, 2, HS_MAX_RANK), block);
    hs_value *y = hs_aten_reshape(b, x, joined(b, block, any, hs_aten_sizes(b, x, 1, HS_MAX_RANK)));

    y = hs_aten_permute(b, y, &(hs_ints){6, {2, 3, 4, 0, 5, 1}});
    return pad_image(b, hs_aten_reshape(b, y, joined(b, any, hs_emit_length(b, x, 1), sizes)), &crops, -1);
}

/* Boxes */

/* Turns Suppress's list into [batch, most], filled up with -1. */
static hs_value *list_by_image(hs_builder *b, hs_value *kept, hs_value *batch, hs_value *most)
{
    const hs_axis_attrs columns = {1};
    hs_value *images = hs_emit(b, &hs_op_gather, &columns, kept, hs_emit_scalar(b, HS_I64, 0));
    hs_value *boxes = hs_emit(b, &hs_op_gather, &columns, kept, hs_emit_scalar(b, HS_I64, 2));
    hs_value *earlier = hs_emit(b, &hs_op_search, &(hs_search_attrs){0}, images, images);
    hs_value *places = hs_emit_binary(b, HS_SUB, hs_emit_positions(b, images, 0), earlier);
    hs_value *sizes = hs_emit_concat(b, 0, batch, most);
    hs_value *none = hs_emit_filled(b, HS_I64, -1, hs_aten_product(b, sizes));

    places = hs_emit_binary(b, HS_ADD, places, hs_emit_binary(b, HS_MUL, images, most));
    return hs_aten_reshape(
        b, hs_emit(b, &hs_op_scatter_elements, &(hs_scatter_attrs){0}, none, places, boxes), sizes);
}

/* Rows of x, which is [batch, boxes, any], with zeros for -1. */
static hs_value *pick_boxes(hs_builder *b, hs_value *x, hs_value *indices)
{
    x = hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, x, hs_aten_list(b, &(hs_ints){2, {0, 1}}),
                NULL, hs_aten_int(b, 1));
    return hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){1}, x, hs_aten_add_axes(b, indices, -1, 1));
}

/* From iOS 17 the boxes lie along the last axis. */
static hs_value *boxes_in_rows(hs_mil_operation *o, hs_value *x)
{
    return o->scope->model->opset >= 7 ? hs_aten_permute(o->b, x, &(hs_ints){3, {0, 2, 1}}) : x;
}

static hs_value *suppress(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *boxes = boxes_in_rows(o, hs_mil_tensor(o, "boxes")),
             *scores = boxes_in_rows(o, hs_mil_tensor(o, "scores"));
    hs_value *most = hs_aten_int(b, hs_mil_int(o, "max_boxes", 0)), *last_axis = hs_aten_int(b, -1);
    hs_value *best =
        hs_emit(b, &hs_op_reduce_listed, &(hs_reduce_listed_attrs){.kind = HS_REDUCE_MAX}, scores, last_axis);
    hs_value *inputs[HS_SUPPRESS_INPUTS] = {boxes, hs_aten_add_axes(b, best, 1, 1), most};

    if (hs_mil_int(o, "per_class_suppression", false))
        return hs_builder_fail(b, HS_UNSUPPORTED, "suppression within each class is not supported");
    inputs[3] = hs_mil_tensor(o, "iou_threshold");
    if (hs_mil_has(o, "score_threshold"))
        inputs[4] =
            hs_emit_scalar(b, HS_F32, nextafterf((float)hs_mil_real(o, "score_threshold", 0), -INFINITY));

    hs_value *kept = hs_emit_suppress(b, &(hs_suppress_attrs){.centred = true}, inputs);
    hs_value *indices = list_by_image(b, kept, hs_emit_length(b, boxes, 0), most);
    hs_value *is_used = hs_emit_cast(b, hs_emit_with_number(b, HS_GREATER_OR_EQUAL, indices, 0), HS_I64);

    hs_mil_set_output(o, 1, boxes_in_rows(o, pick_boxes(b, scores, indices)));
    hs_mil_set_output(o, 2, indices);
    hs_mil_set_output(o, 3,
                      hs_emit(b, &hs_op_reduce_listed, &(hs_reduce_listed_attrs){.kind = HS_REDUCE_SUM},
                              is_used, last_axis));
    return boxes_in_rows(o, pick_boxes(b, boxes, indices));
}

static const char by_sizes[] = "The scale is recomputed from the sizes";
static const char no_offset[] = "Not `OFFSET_CORNERS`";

static const hs_mil_op ops[] = {
    {"affine", affine, 0},
    {"batch_to_space", batch_to_space, 0},
    {"crop", crop, 0},
    {"depth_to_space", shuffle, DEPTH_TO_SPACE},
    {"non_maximum_suppression", suppress, 0, "No `per_class_suppression`"},
    {"pixel_shuffle", shuffle, PIXEL_SHUFFLE},
    {"pixel_unshuffle", shuffle, PIXEL_UNSHUFFLE},
    {"resample", resample, 0},
    {"resize", resize, 0, "Not `OFFSET_CORNERS`, nor nearest neighbours with aligned corners"},
    {"resize_bilinear", resize_bilinear, 0, no_offset},
    {"resize_nearest_neighbor", resize_nearest, 0},
    {"space_to_batch", space_to_batch, 0},
    {"space_to_depth", shuffle, SPACE_TO_DEPTH},
    {"upsample_bilinear", upsample_bilinear, 0, by_sizes},
    {"upsample_nearest_neighbor", upsample_nearest, 0, by_sizes},
    {0},
};

const hs_mil_family hs_mil_image_ops = {.title = "Images and boxes", .ops = ops};
