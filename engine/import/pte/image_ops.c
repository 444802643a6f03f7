/* image_ops.c - ATen's ops that resize, warp and shuffle images. */
#include <math.h>

#include "engine/import/pte/aten.h"
#include "engine/ops/gather.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/resize.h"
#include "engine/ops/warp.h"

/* For the height and the width. */
typedef struct resizing {
    hs_value *in, *out; /* INT64 */
    double factors[2];  /* 0 where the sizes decide */
} resizing;

/* Either the sizes, or the list of factors at `factors_arg`, is None. */
static resizing read_either(hs_pte_call *c, hs_value *x, int factors_arg)
{
    hs_builder *b = c->b;
    resizing r = {.in = hs_aten_sizes(b, x, 2, HS_MAX_RANK)};

    if (!hs_pte_is_none(c, 1)) {
        r.out = hs_pte_int_vector(c, 1);
        return r;
    }
    for (int i = 0; i < 2; i++)
        r.factors[i] = hs_pte_real_item(c, factors_arg, i);
    r.out = hs_emit_binary(
        b, HS_MUL, hs_emit_cast(b, r.in, HS_F64),
        hs_emit_tensor(b, &(hs_tensor){.dtype = HS_F64, .shape = {1, {2}}, .data = r.factors}));
    r.out = hs_emit_cast(b, r.out, HS_I64);
    return r;
}

static hs_value *ratio(hs_builder *b, hs_value *above, hs_value *below)
{
    return hs_emit_binary(b, HS_DIV, hs_emit_cast(b, above, HS_F32), hs_emit_cast(b, below, HS_F32));
}

/* PyTorch multiplies by the inverse of the scale, in FP32. Dividing, as Resize does, picks other pixels. */
static hs_value *nearest(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_pte_tensor_arg(c, 0).value;
    const resizing r = read_either(c, x, 2);

    for (int i = 1; i >= 0; i--) {
        hs_value *in = hs_emit_span(b, r.in, 0, i, i + 1), *out = hs_emit_span(b, r.out, 0, i, i + 1);
        hs_value *step = r.factors[i] > 0 ? hs_emit_scalar(b, HS_F32, 1 / r.factors[i]) : ratio(b, in, out);
        hs_value *sources =
            hs_emit_binary(b, HS_MUL, hs_emit_cast(b, hs_aten_count_to(b, out), HS_F32), step);

        sources = hs_emit_binary(b, HS_MINIMUM, hs_emit_cast(b, sources, HS_I64),
                                 hs_emit_with_number(b, HS_SUB, in, 1));
        x = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){2 + i}, x, sources);
    }
    return x;
}

static hs_value *scales_of(hs_builder *b, resizing r)
{
    hs_value *given = hs_emit_cast(
        b, hs_emit_tensor(b, &(hs_tensor){.dtype = HS_F64, .shape = {1, {2}}, .data = r.factors}), HS_F32);

    return hs_emit_where(b, hs_emit_with_number(b, HS_GREATER, given, 0), given, ratio(b, r.out, r.in));
}

static hs_value *bilinear(hs_pte_call *c)
{
    hs_value *x = hs_pte_tensor_arg(c, 0).value;
    const resizing r = read_either(c, x, 3);
    const hs_resize_attrs attrs = {.filter = HS_LINEAR,
                                   .mapping = hs_pte_bool(c, 2) ? HS_ALIGN_CORNERS : HS_HALF_PIXEL,
                                   .fit = HS_AS_SCALED,
                                   .axes = {2, {2, 3}}};

    return hs_emit(c->b, &hs_op_resize, &attrs, x, NULL, scales_of(c->b, r), r.out);
}

/* Here aligning the corners changes the scale, but samples still lie at the pixels' centres. */
static hs_value *antialiased(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_pte_tensor_arg(c, 0).value;
    const resizing r = {.in = hs_aten_sizes(b, x, 2, HS_MAX_RANK),
                        .out = hs_pte_int_vector(c, 1),
                        .factors = {hs_pte_real_or(c, 3, 0), hs_pte_real_or(c, 4, 0)}};
    const hs_resize_attrs attrs = {.filter = c->code,
                                   .mapping = HS_HALF_PIXEL,
                                   .fit = HS_AS_SCALED,
                                   .axes = {2, {2, 3}},
                                   .cubic_a = -0.5f,
                                   .antialias = true,
                                   .exclude_outside = true};
    hs_value *scales = scales_of(b, r);

    if (hs_pte_bool(c, 2)) {
        scales = ratio(b, hs_emit_with_number(b, HS_SUB, r.out, 1), hs_emit_with_number(b, HS_SUB, r.in, 1));
        scales = hs_emit_where(b, hs_emit_with_number(b, HS_GREATER, r.out, 1), scales,
                               hs_emit_scalar(b, HS_F32, INFINITY));
    }
    return hs_emit(b, &hs_op_resize, &attrs, x, NULL, scales, r.out);
}

static hs_value *grid_sample(hs_pte_call *c)
{
    static const hs_interpolation filters[] = {HS_LINEAR, HS_NEAREST, HS_CUBIC};
    const int64_t mode = hs_pte_int(c, 2), beyond = hs_pte_int(c, 3);
    hs_value *x = hs_aten_as_result(c, 0), *grid = hs_aten_as_result(c, 1);

    if (mode < 0 || mode > 2 || beyond < HS_ZEROS_BEYOND || beyond > HS_MIRROR_BEYOND)
        return hs_builder_fail(c->b, HS_INVALID,
                               "the modes of interpolation and padding must be from 0 to 2");
    return hs_emit(c->b, &hs_op_grid_sample, &((hs_grid_attrs){hs_pte_bool(c, 4), filters[mode], beyond}), x,
                   grid);
}

/* The row's code says whether depth goes to space. Any number of axes may make the batch. */
static hs_value *shuffle(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_op *op = c->code ? &hs_op_depth_to_space : &hs_op_space_to_depth;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_depth_to_space_attrs attrs = {.block = hs_pte_int(c, 1), .channels_first = true};

    if (x.rank == 4)
        return hs_emit(b, op, &attrs, x.value);

    hs_value *batch = hs_aten_sizes(b, x.value, 0, -3);
    hs_value *sizes =
        hs_emit_concat(b, 0, hs_aten_product(b, batch), hs_aten_sizes(b, x.value, -3, HS_MAX_RANK));
    hs_value *y = hs_emit(b, op, &attrs, hs_aten_reshape(b, x.value, sizes));

    return hs_aten_reshape(b, y, hs_emit_concat(b, 0, batch, hs_aten_sizes(b, y, 1, HS_MAX_RANK)));
}

static const char bytes_in_floats[] = "UINT8 is interpolated in floats and rounded once";

static const hs_pte_op ops[] = {
    {"aten::_upsample_bicubic2d_aa.out", antialiased, HS_CUBIC, bytes_in_floats},
    {"aten::_upsample_bilinear2d_aa.out", antialiased, HS_LINEAR, bytes_in_floats},
    {"aten::grid_sampler_2d.out", grid_sample, 0},
    {"aten::pixel_shuffle.out", shuffle, true},
    {"aten::pixel_unshuffle.out", shuffle, false},
    {"aten::upsample_bilinear2d.vec_out", bilinear, 0, bytes_in_floats},
    {"aten::upsample_nearest2d.vec_out", nearest, 0,
     "A scale factor is always used, though PyTorch may ignore one on a small image"},
    {0},
};

const hs_pte_family hs_pte_image_ops = {.title = "Images", .ops = ops};
