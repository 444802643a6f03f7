#include "engine/ops/integer.h"

#include <math.h>

#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/window.h"

/* Rules */

static hs_status check_bytes(const hs_tensor *tensor, const char *what, hs_error *err)
{
    if (tensor->dtype != HS_U8 && tensor->dtype != HS_I8)
        return hs_fail(err, HS_INVALID, "the %s is %s; it must be UINT8 or INT8", what,
                       hs_dtype_name(tensor->dtype));
    return HS_OK;
}

static hs_status check_operand(const hs_call *call, int input, int zero, const char *what, hs_error *err)
{
    HS_TRY(check_bytes(&call->in[input], what, err));
    if (hs_has_input(call, zero) && call->in[zero].dtype != call->in[input].dtype)
        return hs_fail(err, HS_INVALID, "the %s is %s, but its zero point is %s", what,
                       hs_dtype_name(call->in[input].dtype), hs_dtype_name(call->in[zero].dtype));
    return HS_OK;
}

static hs_status set_result_dtype(const hs_call *call, int scale, int zero, hs_error *err)
{
    call->out[0].dtype = hs_has_input(call, scale) ? HS_F32 : HS_I32;
    if (!hs_has_input(call, zero))
        return HS_OK;
    call->out[0].dtype = call->in[zero].dtype;
    return check_bytes(&call->in[zero], "result's zero point", err);
}

static hs_status check_residual(const hs_call *call, hs_error *err)
{
    const bool has_residual = hs_has_input(call, HS_RESIDUAL_INPUT);
    const bool has_bytes = has_residual && hs_has_input(call, HS_RESULT_ZERO_INPUT);

    for (int i = HS_PRODUCT_SCALE_INPUT; i <= HS_RESIDUAL_ZERO_INPUT; i++)
        if (hs_has_input(call, i) != has_bytes)
            return hs_fail(err, HS_INVALID,
                           "a residual has scales and zero points only in a result of 8 bits");
    if (has_residual && !has_bytes && call->in[HS_RESIDUAL_INPUT].dtype != HS_F32)
        return hs_fail(err, HS_INVALID, "the residual is %s; it must be FP32",
                       hs_dtype_name(call->in[HS_RESIDUAL_INPUT].dtype));
    if (!has_bytes)
        return HS_OK;
    HS_TRY(check_bytes(&call->in[HS_PRODUCT_ZERO_INPUT], "product's zero point", err));
    return check_operand(call, HS_RESIDUAL_INPUT, HS_RESIDUAL_ZERO_INPUT, "residual", err);
}

static hs_status core_dtypes(const hs_call *call, hs_error *err)
{
    const hs_unary activation = ((const hs_activation *)call->attrs)->kind;

    if (hs_has_input(call, HS_RESULT_ZERO_INPUT) && activation != HS_NO_ACTIVATION && activation != HS_CLIP)
        return hs_fail(err, HS_INVALID, "a result of 8 bits takes no activation but a clip");
    HS_TRY(check_operand(call, 0, HS_ZERO_INPUT, "first operand", err));
    HS_TRY(check_operand(call, HS_WEIGHTS_INPUT, HS_WEIGHTS_ZERO_INPUT, "second operand", err));
    HS_TRY(check_residual(call, err));
    return set_result_dtype(call, HS_SCALE_INPUT, HS_RESULT_ZERO_INPUT, err);
}

static hs_status check_count(const hs_call *call, int input, size_t channels, const char *what, hs_error *err)
{
    const size_t count = hs_has_input(call, input) ? hs_shape_count(&call->in[input].shape) : 1;

    if (count == 1 || count == channels)
        return HS_OK;
    hs_error_set(err, HS_INVALID, "the %s has %zu elements; it must have 1", what, count);
    return channels == 1 ? HS_INVALID : hs_error_append(err, " or %zu", channels);
}

static size_t channel_count(const hs_call *call)
{
    return call->op == &hs_op_integer_conv ? (size_t)call->in[HS_WEIGHTS_INPUT].shape.dims[0]
                                           : hs_matmul_product(call).n;
}

static hs_status check_groups(const hs_call *call, hs_error *err)
{
    const hs_shape *x = &call->in[0].shape, *scale = &call->in[HS_SCALE_INPUT].shape;

    if (call->op == &hs_op_integer_conv || call->in[HS_WEIGHTS_INPUT].dtype != HS_I8 ||
        hs_has_input(call, HS_WEIGHTS_ZERO_INPUT))
        return hs_fail(err, HS_INVALID, "only a matrix of INT8 with no zero point can be scaled in groups");
    if (scale->dims[0] < 1 || x->dims[x->rank - 1] % scale->dims[0] != 0 ||
        (size_t)scale->dims[1] != channel_count(call))
        return hs_fail(err, HS_INVALID, "scales of shape %s do not cut weights of shape %s into equal groups",
                       hs_shape_text(scale).text, hs_shape_text(&call->in[HS_WEIGHTS_INPUT].shape).text);
    return HS_OK;
}

static hs_status check_rows(const hs_call *call, hs_error *err)
{
    const hs_shape *x = &call->in[0].shape;
    const bool convolves = call->op == &hs_op_integer_conv;
    const size_t rows = hs_span(x, 0, convolves ? 1 : x->rank - 1);

    if (call->out[0].dtype != HS_F32 || (!convolves && call->in[HS_WEIGHTS_INPUT].shape.rank != 2))
        return hs_fail(err, HS_INVALID, "a row scale needs an FP32 result, and one matrix of weights");
    HS_TRY(check_count(call, HS_ZERO_INPUT, rows, "input's zero point", err));
    return check_count(call, HS_ROW_SCALE_INPUT, rows, "row scale", err);
}

static hs_status core_infer(const hs_call *call, hs_error *err)
{
    hs_tensor in[HS_EPILOGUE_INPUTS];
    hs_call namesake = *call;

    namesake.op = call->op == &hs_op_integer_conv ? &hs_op_conv : &hs_op_matmul;
    namesake.in = in;
    namesake.input_count = HS_MIN(call->input_count, HS_EPILOGUE_INPUTS);
    for (int i = 0; i < namesake.input_count; i++)
        in[i] = (hs_tensor){
            .dtype = hs_has_input(call, i) ? HS_F32 : HS_NO_DTYPE, .shape = call->in[i].shape, .data = NULL};
    HS_TRY(namesake.op->infer(&namesake, err));
    HS_TRY(hs_has_input(call, HS_ROW_SCALE_INPUT)
               ? check_rows(call, err)
               : check_count(call, HS_ZERO_INPUT, 1, "input's zero point", err));
    HS_TRY(check_count(call, HS_WEIGHTS_ZERO_INPUT, channel_count(call), "weights' zero point", err));
    HS_TRY(hs_scales_groups(call) ? check_groups(call, err)
                                  : check_count(call, HS_SCALE_INPUT, channel_count(call), "scale", err));
    for (int i = HS_PRODUCT_SCALE_INPUT; i <= HS_RESIDUAL_ZERO_INPUT; i++)
        HS_TRY(check_count(call, i, 1, "scale or zero point of an addend", err));
    return check_count(call, HS_RESULT_ZERO_INPUT, 1, "result's zero point", err);
}

/* Reference kernels */

typedef struct run_of {
    size_t first, step;
} run_of;

/* The row or image of an element of the result, where each has its own parameters. */
static size_t row_of(const hs_call *call, size_t index)
{
    return hs_has_input(call, HS_ROW_SCALE_INPUT) ? index / hs_rows_apart(call) : 0;
}

static float row_scale(const hs_call *call, size_t index)
{
    if (!hs_has_input(call, HS_ROW_SCALE_INPUT))
        return 1;
    return (float)hs_integer_parameter(call, HS_ROW_SCALE_INPUT, row_of(call, index));
}

static uint32_t dot(const hs_call *call, size_t index, size_t channel, size_t length, run_of x,
                    run_of weights)
{
    const hs_tensor *left = &call->in[0], *right = &call->in[HS_WEIGHTS_INPUT];
    const int64_t left_zero = (int64_t)hs_integer_parameter(call, HS_ZERO_INPUT, row_of(call, index));
    const int64_t right_zero = (int64_t)hs_integer_parameter(call, HS_WEIGHTS_ZERO_INPUT, channel);
    uint32_t sum = 0;

    for (size_t k = 0; k < length; k++)
        sum += (uint32_t)((hs_load_int(left->dtype, left->data, x.first + k * x.step) - left_zero) *
                          (hs_load_int(right->dtype, right->data, weights.first + k * weights.step) -
                           right_zero));
    return sum;
}

static float add_residual(const hs_call *call, size_t index, float product)
{
    const double zero = hs_integer_parameter(call, HS_PRODUCT_ZERO_INPUT, 0);
    const double most = (double)hs_dtype_most(call->in[HS_PRODUCT_ZERO_INPUT].dtype) - zero;
    const double steps = fmin(fmax(rintf(product), most - UINT8_MAX), most);
    const double residual = hs_integer_parameter(call, HS_RESIDUAL_INPUT, index) -
                            hs_integer_parameter(call, HS_RESIDUAL_ZERO_INPUT, 0);

    return (float)(steps * hs_integer_parameter(call, HS_PRODUCT_SCALE_INPUT, 0) +
                   residual * hs_integer_parameter(call, HS_RESIDUAL_SCALE_INPUT, 0));
}

static void store_sum(const hs_call *call, size_t index, size_t channel, uint32_t sum)
{
    const hs_tensor *y = &call->out[0];
    const float scale = (float)hs_integer_parameter(call, HS_SCALE_INPUT, channel) * row_scale(call, index);
    const float scaled = (float)(int32_t)sum * scale;

    if (y->dtype == HS_I32) {
        ((uint32_t *)y->data)[index] = sum;
    } else if (y->dtype == HS_F32) {
        hs_epilogue_store(call, index, scaled);
    } else {
        const hs_activation *clip = call->attrs;
        const float product = scaled + (float)hs_integer_parameter(call, HS_BIAS_INPUT, channel);
        const float real =
            hs_has_input(call, HS_RESIDUAL_INPUT) ? add_residual(call, index, product) : product;
        const double steps = rint(hs_unary_apply(clip->kind, &clip->attrs, real));

        hs_store_real(y->dtype, y->data, index,
                      fmax(steps + hs_integer_parameter(call, HS_RESULT_ZERO_INPUT, 0), -INFINITY));
    }
}

static void store_groups(const hs_call *call, size_t index, size_t depth, run_of x, run_of weights)
{
    const hs_tensor *scales = &call->in[HS_SCALE_INPUT];
    const size_t groups = (size_t)scales->shape.dims[0], columns = (size_t)scales->shape.dims[1];
    const size_t length = depth / groups, column = index % columns;
    double sum = 0;

    for (size_t group = 0; group < groups; group++) {
        sum += (double)(int32_t)dot(call, index, column, length, x, weights) *
               ((const float *)scales->data)[group * columns + column];
        x.first += length * x.step;
        weights.first += length * weights.step;
    }
    hs_epilogue_store(call, index, sum * row_scale(call, index));
}

static void matmul_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_product p = hs_matmul_product(call);
    const bool transpose_b = ((const hs_matmul_attrs *)call->attrs)->transpose_b;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t column = i % p.n, row = i / p.n % p.m, matrix = i / p.n / p.m;
        const size_t b_start = hs_locate(matrix, &p.batch, &p.b_matrix) * p.k * p.n;
        const run_of a = {.first = (hs_locate(matrix, &p.batch, &p.a_matrix) * p.m + row) * p.k, .step = 1};
        const run_of b = transpose_b ? (run_of){.first = b_start + column * p.k, .step = 1}
                                     : (run_of){.first = b_start + column, .step = p.n};

        if (hs_scales_groups(call))
            store_groups(call, i, p.k, a, b);
        else
            store_sum(call, i, column, dot(call, i, column, p.k, a, b));
    }
}

/* The input pixel under one tap of an output pixel's window, if it is not in a pad. */
static bool find_pixel(const hs_window *window, size_t pixel, size_t tap, size_t *out)
{
    size_t stride = 1;

    *out = pixel / window->out_pixels * window->in_pixels;
    for (int i = HS_SPATIAL_AXES - 1; i >= 0; i--) {
        const hs_window_axis *axis = &window->axes[i];
        const int64_t at = hs_window_span_at(axis, (int64_t)pixel % axis->out).origin +
                           (int64_t)tap % axis->size * axis->dilation;

        if (at < 0 || at >= axis->in)
            return false;
        *out += (size_t)at * stride;
        stride *= (size_t)axis->in;
        pixel /= (size_t)axis->out;
        tap /= (size_t)axis->size;
    }
    return true;
}

static void conv_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_window window = hs_call_window(call);
    const size_t groups = (size_t)((const hs_window_attrs *)call->attrs)->groups;
    const size_t depth = window.in_channels / groups;

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t filter = i % window.out_channels, group = filter / (window.out_channels / groups);
        uint32_t sum = 0;

        for (size_t tap = 0, pixel; tap < window.taps && depth > 0 && hs_goes_on(call, tap); tap++)
            if (find_pixel(&window, i / window.out_channels, tap, &pixel))
                sum += dot(call, i, filter, depth,
                           (run_of){.first = pixel * window.in_channels + group * depth, .step = 1},
                           (run_of){.first = filter * depth * window.taps + tap, .step = window.taps});
        store_sum(call, i, filter, sum);
    }
}

static double core_terms(const hs_call *call)
{
    const hs_shape *weights = &call->in[HS_WEIGHTS_INPUT].shape;

    return (double)(call->op == &hs_op_integer_conv ? hs_span(weights, 1, weights->rank)
                                                    : hs_matmul_product(call).k);
}

static hs_status core_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1 + core_terms(call),
                        call->op == &hs_op_integer_conv ? conv_range : matmul_range);
}

#define MATMUL_ATTRS                                                                                         \
    HS_ATTRS(hs_matmul_attrs, HS_ACTIVATION_ATTRS, HS_ATTR(FLAG, hs_matmul_attrs, transpose_b))
#define CONV_ATTRS                                                                                           \
    HS_ATTRS(hs_window_attrs, HS_WINDOW_ATTRS, HS_ATTR(INT, hs_window_attrs, groups), HS_ACTIVATION_ATTRS)
#define CORE                                                                                                 \
    .traits = HS_OP_EPILOGUE,                                                                                \
    .inputs = {.min = 2,                                                                                     \
               .max = HS_INTEGER_INPUTS,                                                                     \
               .untyped = ~(HS_BIT(HS_BIAS_INPUT) | HS_BIT(HS_PRODUCT_SCALE_INPUT) |                         \
                            HS_BIT(HS_RESIDUAL_SCALE_INPUT) | HS_BIT(HS_SCALE_INPUT) |                       \
                            HS_BIT(HS_ROW_SCALE_INPUT))},                                                    \
    .dtypes = HS_BIT(HS_F32), .result_dtypes = core_dtypes, .infer = core_infer, .run = core_run,            \
    .terms_per_element = core_terms

const hs_op hs_op_integer_matmul = {.name = "IntegerMatMul", CORE, MATMUL_ATTRS};
const hs_op hs_op_integer_conv = {.name = "IntegerConv", CORE, CONV_ATTRS};

/* Decompositions */

enum {
    X,
    WEIGHTS,
    X_ZERO,
    WEIGHTS_ZERO,
    X_SCALE,
    WEIGHTS_SCALE,
    BIAS,
    RESULT_SCALE,
    RESULT_ZERO,
    DECOMPOSED_INPUTS
};

static hs_status decomposed_dtypes(const hs_call *call, hs_error *err)
{
    const bool has_scale = hs_has_input(call, X_SCALE);

    HS_TRY(check_operand(call, X, X_ZERO, "first operand", err));
    HS_TRY(check_operand(call, WEIGHTS, WEIGHTS_ZERO, "second operand", err));
    if (hs_has_input(call, BIAS) && call->in[BIAS].dtype != HS_I32)
        return hs_fail(err, HS_INVALID, "the bias is %s; it must be INT32",
                       hs_dtype_name(call->in[BIAS].dtype));
    if (has_scale != hs_has_input(call, WEIGHTS_SCALE) || (!has_scale && call->input_count > BIAS) ||
        hs_has_input(call, RESULT_SCALE) != hs_has_input(call, RESULT_ZERO))
        return hs_fail(err, HS_INVALID, "a scale or a zero point is missing");
    return set_result_dtype(call, X_SCALE, RESULT_ZERO, err);
}

/* Whether it is absent, one element, or a vector of `count` along its last axis. */
static bool fits(const hs_value *parameter, int64_t count)
{
    const int64_t elements = parameter ? (int64_t)hs_shape_count(&parameter->shape) : 1;

    return elements == 1 || (elements == count && parameter->shape.dims[parameter->shape.rank - 1] == count);
}

static hs_value *flattened(hs_builder *b, hs_value *value)
{
    return hs_emit_reshape(b, value, &(hs_shape){1, {(int64_t)hs_shape_count(&value->shape)}});
}

static hs_value *emit_core(hs_builder *b, const hs_op *op, const void *attrs, hs_value *x,
                           const hs_node *node)
{
    hs_value *scale = hs_input(node, X_SCALE), *bias = hs_input(node, BIAS);

    if (scale)
        scale = hs_emit_binary(b, HS_MUL, flattened(b, scale), flattened(b, node->inputs[WEIGHTS_SCALE]));
    if (scale && hs_input(node, RESULT_SCALE))
        scale = hs_emit_binary(b, HS_DIV, scale, flattened(b, node->inputs[RESULT_SCALE]));
    if (scale && bias)
        bias = hs_emit_binary(b, HS_MUL, hs_emit_cast(b, flattened(b, bias), HS_F32), scale);
    return hs_emit(b, op, attrs, x, node->inputs[WEIGHTS], bias, NULL, hs_input(node, X_ZERO),
                   hs_input(node, WEIGHTS_ZERO), scale, hs_input(node, RESULT_ZERO));
}

static hs_value *conv_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_shape *weights = &node->inputs[WEIGHTS]->shape;
    hs_window_attrs attrs = *(const hs_window_attrs *)node->attrs;
    hs_value *x = node->inputs[X];

    (void)output;
    if (!hs_builder_check(b, hs_window_complete(&attrs, &x->shape, weights, b->err)))
        return NULL;
    if (!fits(hs_input(node, X_SCALE), 1) || !fits(hs_input(node, RESULT_SCALE), 1))
        return hs_builder_fail(b, HS_INVALID, "the input's and the result's scales must have one element");
    x = emit_core(b, &hs_op_integer_conv, &attrs, hs_emit_channels_last(b, x), node);
    return b->failed ? NULL : hs_emit_channels_first(b, x);
}

/* `parameter` may be NULL. A vector runs down the rows if `by_row`, and otherwise broadcasts as usual. */
static hs_value *apply(hs_builder *b, hs_binary kind, hs_value *x, hs_value *parameter, bool by_row)
{
    if (!parameter)
        return x;

    const hs_shape given = parameter->shape;

    if (hs_shape_count(&given) == 1)
        parameter = hs_emit_reshape(b, parameter, &(hs_shape){0});
    else if (by_row && given.rank == 1)
        parameter = hs_emit_reshape(b, parameter, &(hs_shape){2, {given.dims[0], 1}});

    hs_value *result = hs_emit_binary(b, kind, x, hs_emit_cast(b, parameter, x->dtype));

    if (!hs_shape_equal(&result->shape, &x->shape))
        return hs_builder_fail(b, HS_INVALID, "a scale, zero point or bias of shape %s does not fit %s",
                               hs_shape_text(&given).text, hs_shape_text(&x->shape).text);
    return result;
}

/* For the rare parameters that the core op does not take. */
static hs_value *spell_out_matmul(hs_builder *b, const hs_node *node)
{
    const bool transpose_b = ((const hs_matmul_attrs *)node->attrs)->transpose_b;
    hs_value *x = hs_emit_cast(b, node->inputs[X], HS_I32);
    hs_value *weights = hs_emit_cast(b, node->inputs[WEIGHTS], HS_I32);

    x = apply(b, HS_SUB, x, hs_input(node, X_ZERO), true);
    weights = apply(b, HS_SUB, weights, hs_input(node, WEIGHTS_ZERO), transpose_b);
    x = hs_emit(b, &hs_op_matmul, node->attrs, x, weights);
    if (!hs_input(node, X_SCALE))
        return x;
    x = hs_emit_cast(b, apply(b, HS_ADD, x, hs_input(node, BIAS), false), HS_F32);
    x = apply(b, HS_MUL, apply(b, HS_MUL, x, node->inputs[X_SCALE], true), node->inputs[WEIGHTS_SCALE],
              false);
    if (!hs_input(node, RESULT_SCALE))
        return x;
    return hs_emit_quantize(b, NULL, x, node->inputs[RESULT_SCALE], node->inputs[RESULT_ZERO]);
}

static hs_value *matmul_expand(hs_builder *b, const hs_node *node, int output)
{
    const bool transpose_b = ((const hs_matmul_attrs *)node->attrs)->transpose_b;
    const hs_shape *weights = &node->inputs[WEIGHTS]->shape;
    const int64_t columns = weights->rank > 1 ? weights->dims[weights->rank - 1 - transpose_b] : 1;
    const hs_value *bias = hs_input(node, BIAS);
    bool is_usual = !bias || (weights->rank > 1 && (int64_t)hs_shape_count(&bias->shape) == columns);

    (void)output;
    for (int i = X_ZERO; i < node->input_count; i++)
        is_usual &= fits(node->inputs[i], i == WEIGHTS_ZERO || i == WEIGHTS_SCALE || i == BIAS ? columns : 1);
    return is_usual ? emit_core(b, &hs_op_integer_matmul, node->attrs, node->inputs[X], node)
                    : spell_out_matmul(b, node);
}

#define DECOMPOSED                                                                                           \
    .inputs = {.min = 2,                                                                                     \
               .max = DECOMPOSED_INPUTS,                                                                     \
               .untyped = ~(HS_BIT(X_SCALE) | HS_BIT(WEIGHTS_SCALE) | HS_BIT(RESULT_SCALE))},                \
    .dtypes = HS_BIT(HS_F32), .result_dtypes = decomposed_dtypes

const hs_op hs_op_quantized_matmul = {
    .name = "QuantizedMatMul", DECOMPOSED, MATMUL_ATTRS, .expand = matmul_expand};
const hs_op hs_op_quantized_conv = {.name = "QuantizedConv", DECOMPOSED, CONV_ATTRS, .expand = conv_expand};

static hs_value *as_scale(hs_builder *b, hs_value *scale)
{
    return scale ? hs_emit_cast(b, scale, HS_F32) : NULL;
}

hs_value *hs_emit_quantized_product(hs_builder *b, const hs_op *op, const void *attrs,
                                    const hs_quantized_product *product)
{
    const hs_quantized *x = &product->x, *weights = &product->weights;

    return hs_emit(b, op, attrs, x->values, weights->values, x->zero, weights->zero, as_scale(b, x->scale),
                   as_scale(b, weights->scale), product->bias, as_scale(b, product->result_scale),
                   product->result_zero);
}

hs_value *hs_emit_quantized_matmul(hs_builder *b, hs_quantized x, hs_quantized weights)
{
    return hs_emit_quantized_product(b, &hs_op_quantized_matmul, &(hs_matmul_attrs){0},
                                     &(hs_quantized_product){.x = x, .weights = weights});
}
