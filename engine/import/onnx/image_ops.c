/* image_ops.c - ONNX's ops that resize and warp images, and those for detectors' boxes. */
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/tensor.h"
#include "engine/import/onnx/window_ops.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/regions.h"
#include "engine/ops/reshape.h"
#include "engine/ops/resize.h"
#include "engine/ops/strided.h"
#include "engine/ops/suppress.h"
#include "engine/ops/warp.h"

/* Also Resize before opset 11. */
static hs_value *upsample(hs_onnx_node *n)
{
    const hs_pb listed = hs_onnx_attr(n, "scales");
    const int mode = hs_onnx_choice(n, "mode", (const char *[]){"nearest", "linear", "bilinear", NULL});
    const hs_resize_attrs attrs = {.filter = mode == 0 ? HS_NEAREST : HS_LINEAR,
                                   .mapping = HS_ASYMMETRIC,
                                   .rounding = HS_UP_IF_SHRINKING};

    return hs_emit(n->b, &hs_op_resize, &attrs, n->in[0], NULL,
                   listed.data ? hs_onnx_vector(n->b, HS_F32, listed, ONNX_ATTRIBUTE_FLOATS) : n->in[1]);
}

static hs_value *resize(hs_onnx_node *n)
{
    static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
    static const char *const mappings[] = {
        "half_pixel",    "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
        "align_corners", "asymmetric",           "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
    static const char *const fits[] = {"stretch", "not_larger", "not_smaller", NULL};

    if (n->opset < 11)
        return upsample(n);

    const hs_resize_attrs attrs = {.filter = hs_onnx_choice(n, "mode", filters),
                                   .mapping = hs_onnx_choice(n, "coordinate_transformation_mode", mappings),
                                   .rounding = hs_onnx_choice(n, "nearest_mode", roundings),
                                   .fit = hs_onnx_choice(n, "keep_aspect_ratio_policy", fits),
                                   .axes = hs_onnx_ints(n, "axes"),
                                   .cubic_a = hs_onnx_float(n, "cubic_coeff_a", -0.75f),
                                   .filler = hs_onnx_float(n, "extrapolation_value", 0),
                                   .antialias = hs_onnx_int(n, "antialias", 0),
                                   .exclude_outside = hs_onnx_int(n, "exclude_outside", 0)};
    hs_value *region = attrs.mapping == HS_CROP && n->in[1] ? hs_emit_cast(n->b, n->in[1], HS_F32) : NULL;

    return hs_emit(n->b, &hs_op_resize, &attrs, n->in[0], region, n->in[2], n->in[3]);
}

static hs_value *grid_sample(hs_onnx_node *n)
{
    /* Opset 20 renamed the modes. */
    static const char *const modes[] = {"linear", "nearest", "cubic", "bilinear", "bicubic", NULL};
    static const hs_interpolation filters[] = {HS_LINEAR, HS_NEAREST, HS_CUBIC, HS_LINEAR, HS_CUBIC};
    const hs_grid_attrs attrs = {
        .align_corners = hs_onnx_int(n, "align_corners", 0),
        .filter = filters[hs_onnx_choice(n, "mode", modes)],
        .beyond = hs_onnx_choice(n, "padding_mode", (const char *[]){"zeros", "border", "reflection", NULL})};

    return hs_emit_list(n->b, &hs_op_grid_sample, &attrs, n->in, 2);
}

static hs_value *affine_grid(hs_onnx_node *n)
{
    const hs_grid_attrs attrs = {.align_corners = hs_onnx_int(n, "align_corners", 0)};

    return hs_emit_list(n->b, &hs_op_affine_grid, &attrs, n->in, 2);
}

static hs_value *deform_conv(hs_onnx_node *n)
{
    const hs_deform_attrs attrs = {.window = hs_onnx_window_attrs(n),
                                   .offset_groups = hs_onnx_int(n, "offset_group", 1)};

    return hs_emit_list(n->b, &hs_op_deform_conv, &attrs, n->in, 5);
}

static hs_value *roi_align(hs_onnx_node *n)
{
    const bool half_pixel = hs_onnx_attr(n, "coordinate_transformation_mode").data
                                ? hs_onnx_choice(n, "coordinate_transformation_mode",
                                                 (const char *[]){"output_half_pixel", "half_pixel", NULL})
                                : n->opset >= 16;
    const hs_region_attrs attrs = {.pooling = hs_onnx_choice(n, "mode", (const char *[]){"avg", "max", NULL}),
                                   .height = hs_onnx_int(n, "output_height", 1),
                                   .width = hs_onnx_int(n, "output_width", 1),
                                   .samples = hs_onnx_int(n, "sampling_ratio", 0),
                                   .scale = hs_onnx_float(n, "spatial_scale", 1),
                                   .half_pixel = half_pixel};

    return hs_emit_list(n->b, &hs_op_region_pool_channels_first, &attrs, n->in, 3);
}

static hs_value *max_roi_pool(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_ints size = hs_onnx_ints(n, "pooled_shape");
    const hs_region_attrs attrs = {.pooling = HS_MAX_OF_PIXELS,
                                   .height = size.at[0],
                                   .width = size.at[1],
                                   .scale = hs_onnx_float(n, "spatial_scale", 1)};
    /* Each row is an image's index and then a box. */
    hs_value *rows = hs_emit(b, &hs_op_matrix, NULL, n->in[1]), *one = hs_emit_ints(b, &(int64_t){1}, 1);
    hs_value *images = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, rows, hs_emit_scalar(b, HS_I64, 0));
    hs_value *boxes =
        hs_emit(b, &hs_op_slice, NULL, rows, one, hs_emit_ints(b, &(int64_t){INT64_MAX}, 1), one);

    if (size.count != 2)
        return hs_builder_fail(b, HS_INVALID, "attribute \"pooled_shape\" must have 2 entries");
    return hs_emit(b, &hs_op_region_pool_channels_first, &attrs, n->in[0], boxes,
                   hs_emit_cast(b, images, HS_I64));
}

static hs_value *non_max_suppression(hs_onnx_node *n)
{
    return hs_emit_suppress(n->b, &(hs_suppress_attrs){hs_onnx_int(n, "center_point_box", 0)}, n->in);
}

static const char rounds_integers[] =
    "interpolated integers are rounded, where ONNX Runtime may truncate them";

static const hs_onnx_op ops[] = {
    {"AffineGrid", affine_grid, 2, 2, 0},
    {"DeformConv", deform_conv, 3, 5, 0, "1 to 3 spatial axes"},
    {"GridSample", grid_sample, 2, 2, 0, "1 to 3 spatial axes"},
    {"MaxRoiPool", max_roi_pool, 2, 2, 0},
    {"NonMaxSuppression", non_max_suppression, 2, 5, 0},
    {"Resize", resize, 1, 4, 0, rounds_integers},
    {"RoiAlign", roi_align, 3, 3, 0, "`sampling_ratio` up to 1024"},
    {"Upsample", upsample, 1, 2, 0, rounds_integers},
    {0},
};

const hs_onnx_family hs_onnx_image_ops = {.title = "Images and boxes", .domain = "", .ops = ops};
