#include "engine/ops/bytewise.h"

#include <math.h>

#include "engine/ops/axes.h"

enum {
    BYTES = HS_BIT(HS_U8) | HS_BIT(HS_I8)
};

/* Tables */

static hs_status lookup_dtypes(const hs_call *call, hs_error *err)
{
    call->out[0].dtype = call->in[1].dtype;
    return hs_is_byte(call->in[1].dtype) ? HS_OK : hs_fail(err, HS_INVALID, "the table must have 8 bits");
}

static hs_status lookup_infer(const hs_call *call, hs_error *err)
{
    if (hs_shape_count(&call->in[1].shape) != HS_BYTE_VALUES)
        return hs_fail(err, HS_INVALID, "the table must have an entry for each byte");
    return hs_infer_like_input(call, err);
}

static void lookup_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const uint8_t *x = call->in[0].data, *table = call->in[1].data;

    (void)thread;
    for (size_t i = begin; i < end; i++)
        ((uint8_t *)call->out[0].data)[i] = table[x[i]];
}

static hs_status lookup_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 1, lookup_range);
}

const hs_op hs_op_table_lookup = {
    .name = "TableLookup",
    .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(1)},
    .dtypes = BYTES,
    .result_dtypes = lookup_dtypes,
    .infer = lookup_infer,
    .run = lookup_run,
};

/* Sums and products */

static hs_status binary_dtypes(const hs_call *call, hs_error *err)
{
    call->out[0].dtype = ((const hs_quantized_binary_attrs *)call->attrs)->to;
    if (!hs_is_byte(call->out[0].dtype) || !(hs_is_byte(call->in[1].dtype) || call->in[1].dtype == HS_F32))
        return hs_fail(err, HS_INVALID, "it takes 8 bits or FP32 as its second operand, and gives 8 bits");
    return HS_OK;
}

static hs_status binary_infer(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_infer_broadcast(call, err));
    if (hs_shape_count(&call->out[0].shape) != hs_shape_count(&call->in[0].shape))
        return hs_fail(err, HS_INVALID, "its first operand cannot be broadcast");
    return HS_OK;
}

static void binary_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_quantized_binary_attrs *attrs = call->attrs;
    const hs_tensor *a = &call->in[0], *b = &call->in[1], *y = &call->out[0];
    const hs_strides strides = hs_broadcast_strides(&b->shape, &y->shape);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t at = hs_locate(i, &y->shape, &strides);
        const double left = (hs_load_real(a->dtype, a->data, i) - (double)attrs->a_zero) * attrs->a_scale;
        const double right = (hs_load_real(b->dtype, b->data, at) - (double)attrs->b_zero) * attrs->b_scale;
        const double steps = call->op == &hs_op_quantized_add ? left + right : left * right;

        hs_store_real(y->dtype, y->data, i,
                      rint(fmin(fmax(steps, attrs->low), attrs->high)) + (double)attrs->zero);
    }
}

static hs_status binary_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 3, binary_range);
}

static const hs_attr binary_attrs[] = {
    HS_ATTR(FLOAT, hs_quantized_binary_attrs, a_scale),
    HS_ATTR(INT, hs_quantized_binary_attrs, a_zero),
    HS_ATTR(FLOAT, hs_quantized_binary_attrs, b_scale),
    HS_ATTR(INT, hs_quantized_binary_attrs, b_zero),
    HS_ATTR(FLOAT, hs_quantized_binary_attrs, low),
    HS_ATTR(FLOAT, hs_quantized_binary_attrs, high),
    HS_ATTR(INT, hs_quantized_binary_attrs, zero),
    {"to", HS_ATTR_CHOICE, offsetof(hs_quantized_binary_attrs, to), hs_dtype_choice_name},
    {0},
};

#define BINARY                                                                                               \
    .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(1)}, .dtypes = BYTES, .result_dtypes = binary_dtypes,   \
    .attrs_size = sizeof(hs_quantized_binary_attrs), .attrs = binary_attrs, .infer = binary_infer,           \
    .run = binary_run

const hs_op hs_op_quantized_add = {.name = "QuantizedAdd", BINARY};
const hs_op hs_op_quantized_mul = {.name = "QuantizedMul", BINARY};

/* Averages */

static hs_status pool_dtypes(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = HS_F32;
    return HS_OK;
}

static hs_status pool_infer(const hs_call *call, hs_error *err)
{
    return hs_op_average_pool.infer(call, err);
}

/* The bytes' own average counts a pad as a byte of 0, where it stands for the zero point. */
static void dequantize_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_quantized_pool_attrs *attrs = call->attrs;
    const hs_window window = hs_call_window(call);

    (void)thread;
    for (size_t pixel = begin; pixel < end; pixel++) {
        float *y = (float *)call->out[0].data + pixel * window.in_channels;
        double inside = 1, padded = 1;
        size_t rest = pixel;

        for (int i = HS_SPATIAL_AXES - 1; i >= 0; rest /= (size_t)window.axes[i--].out) {
            const hs_window_span span =
                hs_window_span_at(&window.axes[i], (int64_t)rest % window.axes[i].out);

            inside *= (double)(span.end - span.first);
            padded *= (double)span.padded;
        }

        const double zero =
            (double)attrs->zero * inside / fmax(attrs->window.count_pads ? padded : inside, 1);

        for (size_t i = 0; i < window.in_channels; i++)
            y[i] = (float)((y[i] - zero) * attrs->scale);
    }
}

static hs_status pool_run(const hs_call *call, hs_error *err)
{
    const hs_window window = hs_call_window(call);
    hs_call of_bytes = *call;

    of_bytes.op = &hs_op_average_pool;
    HS_TRY(of_bytes.op->run(&of_bytes, err));
    return hs_run_items(call, window.batch * window.out_pixels, (double)window.in_channels, dequantize_range);
}

static double pool_terms(const hs_call *call)
{
    return (double)hs_call_window(call).taps;
}

const hs_op hs_op_quantized_average_pool = {
    .name = "QuantizedAveragePool",
    .inputs = {.min = 1, .max = 1},
    .dtypes = BYTES,
    .result_dtypes = pool_dtypes,
    HS_ATTRS(hs_quantized_pool_attrs, HS_WINDOW_ATTRS, HS_ATTR(FLAG, hs_window_attrs, ceil_mode),
             HS_ATTR(FLAG, hs_window_attrs, count_pads), HS_ATTR(FLOAT, hs_quantized_pool_attrs, scale),
             HS_ATTR(INT, hs_quantized_pool_attrs, zero)),
    .infer = pool_infer,
    .run = pool_run,
    .terms_per_element = pool_terms,
};
