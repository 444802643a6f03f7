/* image_ops.c - TOSA's resizing, and its Fourier transforms of images. */
#include "engine/import/pte/tosa/node.h"
#include "engine/ops/blend.h"
#include "engine/ops/fourier.h"
#include "engine/ops/gather.h"

/* Resizing. Along each axis, output i lies at (i * denominator + offset) / numerator. */

enum {
    SCALES = 1,
    OFFSETS,
    BORDERS
};

/* Where the outputs lie along one axis: INT64, with a row for each. */
typedef struct samples {
    hs_value *before;    /* the input at it or before it, which may be outside the image */
    hs_value *remainder; /* how far past that it lies, out of the numerator */
    hs_value *numerator, *last;
} samples;

static hs_value *item(hs_tosa_node *n, int input, int index, int64_t least)
{
    hs_value *one =
        hs_emit_reshape(n->b, hs_emit_span(n->b, n->in[input], 0, index, index + 1), &(hs_shape){1, {1}});

    return hs_tosa_within(n->b, one, least, INT32_MAX);
}

static samples place_samples(hs_tosa_node *n, int axis)
{
    hs_builder *b = n->b;
    hs_value *denominator = item(n, SCALES, 2 * axis - 1, 1), *offset = item(n, OFFSETS, axis - 1, INT32_MIN);
    samples found = {.numerator = item(n, SCALES, 2 * axis - 2, 1)};

    found.last = hs_emit_with_number(b, HS_SUB, hs_emit_length(b, n->in[0], axis), 1);

    hs_value *reach =
        hs_emit_binary(b, HS_SUB, hs_emit_binary(b, HS_MUL, found.last, found.numerator), offset);

    reach = hs_emit_binary(b, HS_ADD, reach, item(n, BORDERS, axis - 1, INT32_MIN));

    hs_value *count = hs_emit_with_number(b, HS_ADD, hs_emit_binary(b, HS_DIV, reach, denominator), 1);
    hs_value *places =
        hs_emit_binary(b, HS_MUL, hs_aten_add_axes(b, hs_aten_count_to(b, count), 1, 1), denominator);

    places = hs_emit_binary(b, HS_ADD, places, offset);
    found.remainder = hs_emit_binary(b, HS_MOD, places, found.numerator);
    found.before =
        hs_emit_binary(b, HS_DIV, hs_emit_binary(b, HS_SUB, places, found.remainder), found.numerator);
    return found;
}

static hs_value *inside(hs_builder *b, hs_value *indices, const samples *at)
{
    return hs_emit_binary(b, HS_MINIMUM, hs_emit_with_number(b, HS_MAXIMUM, indices, 0), at->last);
}

/* A half rounds up. */
static hs_value *pick_nearest(hs_builder *b, hs_value *x, int axis, const samples *at)
{
    hs_value *is_past_half = hs_emit_binary(b, HS_GREATER_OR_EQUAL,
                                            hs_emit_with_number(b, HS_MUL, at->remainder, 2), at->numerator);
    hs_value *nearest = hs_emit_binary(b, HS_ADD, at->before, hs_emit_cast(b, is_past_half, HS_I64));

    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, x, hs_emit_flat(b, inside(b, nearest, at)));
}

/* For integers the weights add up to the numerator, not to 1. */
static hs_value *blend(hs_builder *b, hs_value *x, int axis, const samples *at, bool is_integer)
{
    hs_value *indices = hs_emit_concat(b, 1, at->before, hs_emit_with_number(b, HS_ADD, at->before, 1));
    hs_value *weights =
        hs_emit_concat(b, 1, hs_emit_binary(b, HS_SUB, at->numerator, at->remainder), at->remainder);

    weights = hs_emit_cast(b, weights, x->dtype);
    if (!is_integer)
        weights = hs_emit_binary(b, HS_DIV, weights, hs_emit_cast(b, at->numerator, x->dtype));
    return hs_emit(b, &hs_op_blend, &(hs_axis_attrs){axis}, x, inside(b, indices, at), weights);
}

/* FP32 is faster, and holds sums exactly up to 24 bits. */
static hs_dtype exact_dtype(const hs_tosa_node *n)
{
    const hs_tensor scales = hs_value_tensor(n->in[SCALES]);

    if (!scales.data || hs_shape_count(&scales.shape) != 4 || n->in[0]->dtype != HS_I8)
        return HS_F64;
    return hs_load_real(scales.dtype, scales.data, 0) * hs_load_real(scales.dtype, scales.data, 2) <= 1 << 17
               ? HS_F32
               : HS_F64;
}

static hs_value *resize(hs_tosa_node *n)
{
    enum {
        NEAREST = 1,
        BILINEAR
    };
    const int64_t mode = hs_tosa_int(n, 0);
    const bool is_integer = !hs_dtype_is_float(n->in[0]->dtype);
    hs_value *x = mode == BILINEAR && is_integer ? hs_emit_cast(n->b, n->in[0], exact_dtype(n)) : n->in[0];

    if (!hs_tosa_has_rank(n, 0, 4) || (mode != NEAREST && mode != BILINEAR))
        return hs_builder_fail(n->b, HS_UNSUPPORTED, "its mode is neither NEAREST nor BILINEAR");
    for (int axis = 2; axis >= 1; axis--) {
        const samples at = place_samples(n, axis);

        x = mode == NEAREST ? pick_nearest(n->b, x, axis, &at) : blend(n->b, x, axis, &at, is_integer);
    }
    return x;
}

/* Fourier transforms of [batch, height, width]. The real and imaginary parts are tensors of their own. */

/* With the parts exchanged before and after, it is the inverse, which TOSA does not divide by the size. */
static hs_value *transform(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const bool is_real = n->input_count == 1, is_inverse = !is_real && hs_tosa_flag(n, 0);
    hs_value *x = NULL, *parts[2];

    if (!hs_tosa_has_rank(n, 0, 3) || n->output_count != 2)
        return hs_builder_fail(b, HS_INVALID, "it must have two outputs");
    for (int i = 0; i < n->input_count; i++)
        x = hs_emit_concat(b, 3, x, hs_aten_add_axes(b, n->in[i ^ is_inverse], 3, 1));
    x = hs_emit(b, &hs_op_dft, &(hs_dft_attrs){.one_sided = is_real}, x, hs_emit_scalar(b, HS_I64, 2));
    x = hs_emit(b, &hs_op_dft, &(hs_dft_attrs){0}, x, hs_emit_scalar(b, HS_I64, 1));
    for (int i = 0; i < 2; i++)
        parts[i ^ is_inverse] =
            hs_emit(b, &hs_op_gather, &(hs_axis_attrs){3}, x, hs_emit_scalar(b, HS_I64, i));
    n->out[1] = parts[1];
    return parts[0];
}

static const hs_tosa_op ops[] = {
    {"FFT2D", transform, 2},
    {"RESIZE", resize, 4},
    {"RFFT2D", transform, 1},
    {0},
};

const hs_tosa_family hs_tosa_image_ops = {.title = "Images", .ops = ops};
