#include "engine/ops/quantize.h"

#include <inttypes.h>
#include <math.h>

#include "engine/base/block.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

enum {
    SCALE = 1,
    ZERO,
    NARROW_INTEGERS = HS_BIT(HS_U8) | HS_BIT(HS_I8) | HS_BIT(HS_U16) | HS_BIT(HS_I16),
};

/* Rules */

static hs_status quantize_dtypes(const hs_call *call, hs_error *err)
{
    const hs_dtype to = call->in[ZERO].dtype;

    if (!(HS_BIT(to) & NARROW_INTEGERS))
        return hs_fail(err, HS_INVALID, "it cannot quantise to %s, only to integers of 8 or 16 bits",
                       hs_dtype_name(to));
    call->out[0].dtype = to;
    return HS_OK;
}

static hs_status dequantize_dtypes(const hs_call *call, hs_error *err)
{
    const hs_dtype from = call->in[0].dtype, zero = call->in[ZERO].dtype;

    if (!(HS_BIT(from) & (NARROW_INTEGERS | HS_BIT(HS_I32))))
        return hs_fail(err, HS_INVALID, "it cannot dequantise %s, only INT32 and integers of 8 or 16 bits",
                       hs_dtype_name(from));
    if (zero != from && zero != HS_F32)
        return hs_fail(err, HS_INVALID, "the zero point is %s, but the tensor is %s", hs_dtype_name(zero),
                       hs_dtype_name(from));
    return HS_OK;
}

static hs_status scalar_infer(const hs_call *call, hs_error *err)
{
    if (call->in[SCALE].shape.rank > 0 || call->in[ZERO].shape.rank > 0)
        return hs_fail(err, HS_INVALID, "the scale and the zero point must be scalars");
    return hs_infer_like_input(call, err);
}

static hs_status along_infer(const hs_call *call, hs_error *err)
{
    const int64_t block = ((const hs_quantize_attrs *)call->attrs)->block;
    hs_shape wanted = call->in[0].shape;

    if (hs_shape_count(&call->in[SCALE].shape) == 1 && hs_shape_count(&call->in[ZERO].shape) == 1)
        return hs_infer_like_input(call, err);
    if (block < 0)
        return hs_fail(err, HS_INVALID, "the block size is %" PRId64 "; it cannot be negative", block);
    HS_TRY(hs_infer_along_axis(call, err));

    const int axis = hs_call_axis(call);

    if (block == 0)
        wanted = (hs_shape){1, {wanted.dims[axis]}};
    else
        wanted.dims[axis] = (int64_t)hs_divide_up((size_t)wanted.dims[axis], (size_t)block);
    for (int i = SCALE; i <= ZERO; i++)
        if (!hs_shape_equal(&call->in[i].shape, &wanted))
            return hs_fail(err, HS_INVALID, "the %s has shape %s; for axis %d of %s it must be %s",
                           i == SCALE ? "scale" : "zero point", hs_shape_text(&call->in[i].shape).text, axis,
                           hs_shape_text(&call->in[0].shape).text, hs_shape_text(&wanted).text);
    return HS_OK;
}

hs_scaling hs_call_scaling(const hs_call *call)
{
    const size_t block = (size_t)((const hs_quantize_attrs *)call->attrs)->block;

    if (hs_shape_count(&call->in[SCALE].shape) == 1)
        return (hs_scaling){.fibers = {.outer = 1, .length = 1, .inner = hs_shape_count(&call->in[0].shape)},
                            .block = 1};

    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    if (block == 0)
        return (hs_scaling){.fibers = fibers, .block = 1, .block_stride = 1};
    return (hs_scaling){.fibers = fibers,
                        .block = block,
                        .outer_stride = hs_divide_up(fibers.length, block) * fibers.inner,
                        .block_stride = fibers.inner,
                        .inner_stride = 1};
}

/* Reference kernels */

static double rounded_to(hs_dtype dtype, double value)
{
    char storage[sizeof(double)] __attribute__((aligned));

    hs_store_real(dtype, storage, 0, value);
    return hs_load_real(dtype, storage, 0);
}

static double divide(hs_dtype precision, double x, double scale)
{
    if (!precision)
        return (float)(x / scale);
    return rounded_to(precision, rounded_to(precision, x) / rounded_to(precision, scale));
}

static void convert_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_dtype precision = ((const hs_quantize_attrs *)call->attrs)->precision;
    const hs_scaling scaling = hs_call_scaling(call);
    const hs_tensor *in = call->in, *y = &call->out[0];

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t at = hs_scale_index(&scaling, i);
        const float x = (float)hs_load_real(in[0].dtype, in[0].data, i);
        const float zero = (float)hs_load_real(in[ZERO].dtype, in[ZERO].data, at);
        const float scale = ((const float *)in[SCALE].data)[at];

        if (hs_quantizes(call->op))
            hs_store_real(y->dtype, y->data, i, fmax(rint(divide(precision, x, scale)) + zero, -INFINITY));
        else
            ((float *)y->data)[i] = (x - zero) * scale;
    }
}

static hs_status convert_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 2, convert_range);
}

static const hs_attr quantize_attrs[] = {
    HS_ATTR(INT, hs_quantize_attrs, axis),
    HS_ATTR(INT, hs_quantize_attrs, block),
    {"precision", HS_ATTR_CHOICE, offsetof(hs_quantize_attrs, precision), hs_dtype_choice_name},
    {0},
};

#define CONVERSION(op_name, integers, dtypes_rule)                                                           \
    .name = (op_name), .inputs = {.min = 3, .max = 3, .untyped = (integers)}, .dtypes = HS_BIT(HS_F32),      \
    .result_dtypes = (dtypes_rule), .attrs_size = sizeof(hs_quantize_attrs), .attrs = quantize_attrs,        \
    .run = convert_run
#define QUANTIZE(op_name) CONVERSION(op_name, HS_BIT(ZERO), quantize_dtypes)
#define DEQUANTIZE(op_name) CONVERSION(op_name, HS_BIT(0) | HS_BIT(ZERO), dequantize_dtypes)

const hs_op hs_op_quantize = {QUANTIZE("Quantize"), .traits = HS_OP_ELEMENTWISE, .infer = scalar_infer};
const hs_op hs_op_dequantize = {DEQUANTIZE("Dequantize"), .traits = HS_OP_ELEMENTWISE | HS_OP_DECODES,
                                .infer = scalar_infer};
const hs_op hs_op_quantize_along = {QUANTIZE("QuantizeAlong"), .infer = along_infer};
const hs_op hs_op_dequantize_along = {DEQUANTIZE("DequantizeAlong"), .traits = HS_OP_DECODES,
                                      .infer = along_infer};

/* Rows */

/* The arithmetic is XNNPACK's, so that the two round alike. */
float hs_fit_int8(float least, float greatest, int8_t *out_zero)
{
    const float low = least > 0 ? 0 : least, high = greatest < 0 ? 0 : greatest;
    const float steps_per_unit = low == high ? 1 : UINT8_MAX / (high - low);
    const float below = low * steps_per_unit, above = high * steps_per_unit;
    const float zero = (INT8_MIN + below) + (INT8_MAX + above) > 0 ? INT8_MIN - below : INT8_MAX - above;

    *out_zero = (int8_t)rintf(fminf(fmaxf(zero, INT8_MIN), INT8_MAX));
    return 1 / steps_per_unit;
}

static hs_status rows_dtypes(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = call->out[ZERO].dtype = HS_I8;
    return HS_OK;
}

static hs_status rows_infer(const hs_call *call, hs_error *err)
{
    hs_shape each = call->in[0].shape;

    HS_TRY(hs_infer_along_axis(call, err));
    for (int axis = hs_call_axis(call); axis < each.rank; axis++)
        each.dims[axis] = 1;
    call->out[SCALE].shape = call->out[ZERO].shape = each;
    return HS_OK;
}

static size_t row_length(const hs_call *call)
{
    return hs_span(&call->in[0].shape, hs_call_axis(call), call->in[0].shape.rank);
}

static void rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const size_t length = row_length(call);
    const float *x = call->in[0].data;
    float *scales = call->out[SCALE].data;
    int8_t *zeros = call->out[ZERO].data;

    (void)thread;
    for (size_t row = begin; row < end; row++) {
        float least = 0, greatest = 0;

        for (size_t i = row * length; i < (row + 1) * length && hs_goes_on(call, i); i++) {
            least = x[i] < least || isnan(x[i]) ? x[i] : least;
            greatest = x[i] > greatest || isnan(x[i]) ? x[i] : greatest;
        }
        scales[row] = hs_fit_int8(least, greatest, &zeros[row]);
        for (size_t i = row * length; i < (row + 1) * length && hs_goes_on(call, i); i++)
            hs_store_real(HS_I8, call->out[0].data, i,
                          fmaxf(rintf(x[i] / scales[row]) + (float)zeros[row], -INFINITY));
    }
}

static hs_status rows_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[SCALE].shape), 1 + 2 * (double)row_length(call),
                        rows_range);
}

const hs_op hs_op_quantize_rows = {
    .name = "QuantizeRows",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_BIT(HS_F32),
    .result_dtypes = rows_dtypes,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = rows_infer,
    .run = rows_run,
};

/* Building */

static bool is_one_number(const hs_value *value)
{
    return value->constant && hs_shape_count(&value->shape) == 1;
}

static hs_value *as_scalar(hs_builder *b, hs_value *value)
{
    return hs_emit_reshape(b, value, &(hs_shape){0});
}

static hs_value *emit_conversion(hs_builder *b, bool quantizes, const hs_quantize_attrs *attrs, hs_value *x,
                                 hs_value *scale, hs_value *zero)
{
    const hs_quantize_attrs scalar = {.precision = attrs ? attrs->precision : HS_NO_DTYPE};

    scale = hs_emit_cast(b, scale, HS_F32);
    if (attrs && !(is_one_number(scale) && is_one_number(zero)))
        return hs_emit(b, quantizes ? &hs_op_quantize_along : &hs_op_dequantize_along, attrs, x, scale, zero);
    return hs_emit(b, quantizes ? &hs_op_quantize : &hs_op_dequantize, &scalar, x, as_scalar(b, scale),
                   as_scalar(b, zero));
}

hs_value *hs_emit_zero_point(hs_builder *b, hs_dtype dtype, double value, hs_value *scale)
{
    return hs_emit(b, &hs_op_expand, NULL, hs_emit_scalar(b, dtype, value),
                   hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = HS_MAX_RANK}, scale));
}

hs_value *hs_emit_quantize(hs_builder *b, const hs_quantize_attrs *attrs, hs_value *x, hs_value *scale,
                           hs_value *zero)
{
    return emit_conversion(b, true, attrs, hs_emit_cast(b, x, HS_F32), scale, zero);
}

hs_value *hs_emit_dequantize(hs_builder *b, const hs_quantize_attrs *attrs, hs_quantized x)
{
    return emit_conversion(b, false, attrs, x.values, x.scale,
                           x.zero ? x.zero : hs_emit_zero_point(b, x.values->dtype, 0, x.scale));
}

hs_quantized hs_emit_quantize_rows(hs_builder *b, hs_value *x, int64_t axis)
{
    const hs_node draft = {.op = &hs_op_quantize_rows,
                           .attrs = &(hs_axis_attrs){axis},
                           .input_count = 1,
                           .output_count = 3,
                           .inputs = (hs_value *[]){hs_emit_cast(b, x, HS_F32)}};
    hs_value *results[3];

    hs_emit_node(b, &draft, results);
    return (hs_quantized){.values = results[0], .scale = results[SCALE], .zero = results[ZERO]};
}

hs_value *hs_emit_dequantize_broadcast(hs_builder *b, hs_quantized x)
{
    hs_value *steps = hs_emit_cast(b, x.values, HS_F32);

    if (x.zero)
        steps = hs_emit_binary(b, HS_SUB, steps, hs_emit_cast(b, x.zero, HS_F32));
    return hs_emit_binary(b, HS_MUL, steps, hs_emit_cast(b, x.scale, HS_F32));
}

/* The least or the greatest of 0 and the elements of `x`. */
static hs_value *emit_bound(hs_builder *b, hs_reduction kind, hs_value *x)
{
    const hs_reduce_listed_attrs all = {.kind = kind};

    return hs_emit_with_number(b, kind == HS_REDUCE_MIN ? HS_MINIMUM : HS_MAXIMUM,
                               hs_emit(b, &hs_op_reduce_listed, &all, x), 0);
}

hs_quantized hs_emit_dynamic_quantize(hs_builder *b, hs_value *x)
{
    hs_value *real = hs_emit_cast(b, x, HS_F32), *low = emit_bound(b, HS_REDUCE_MIN, real);
    hs_value *range = hs_emit_binary(b, HS_SUB, emit_bound(b, HS_REDUCE_MAX, real), low);
    hs_value *is_flat = hs_emit_with_number(b, HS_EQUAL, range, 0);
    hs_value *step = hs_emit_with_number(b, HS_DIV, range, UINT8_MAX);
    hs_value *scale = hs_emit(b, &hs_op_where, NULL, is_flat, hs_emit_scalar(b, HS_F32, 1), step);
    hs_value *depth = hs_emit_unary(b, HS_NEG, low);
    hs_value *zero = hs_emit_quantize(b, NULL, depth, scale, hs_emit_scalar(b, HS_U8, 0));

    return (hs_quantized){
        .values = hs_emit_quantize(b, NULL, real, scale, zero), .scale = scale, .zero = zero};
}
