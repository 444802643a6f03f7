/* bytewise.c - drives table lookups, sums, products and pools of 8-bit tensors. */
#include "engine/kernels/bytewise_isa.h"
#include "engine/kernels/kernel.h"
#include "engine/kernels/walk.h"
#include "engine/ops/axes.h"

/* Tables */

static void lookup_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;

    (void)thread;
    call->isa->bytewise->look_up(end - begin, (const uint8_t *)call->in[0].data + begin, call->in[1].data,
                                 (uint8_t *)call->out[0].data + begin);
}

static hs_status lookup_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape), 0.08, lookup_range, call);
    return HS_OK;
}

static bool lookup_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    plan->may_overwrite = HS_BIT(0);
    return call->op == &hs_op_table_lookup;
}

const hs_kernel hs_kernel_table_lookup = {
    .name = "bytewise", .params_size = 0, .prepare = lookup_prepare, .run = lookup_run};

/* Sums and products */

typedef struct arithmetic_params {
    hs_byte_arithmetic how;
    hs_walk walk; /* over b alone */
} arithmetic_params;
HS_CHECK_PARAMS(arithmetic_params);

static void arithmetic_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const arithmetic_params *params = call->params;
    const size_t size = hs_dtype_size(call->in[1].dtype);
    hs_walk_cursor cursor = hs_walk_cursor_at(&params->walk, begin);

    (void)thread;
    for (size_t count; begin < end; begin += count) {
        count = HS_MIN(end - begin, hs_walk_cursor_run(&params->walk, &cursor));
        call->isa->bytewise->combine(&params->how, count, (const uint8_t *)call->in[0].data + begin,
                                     (const char *)call->in[1].data + (size_t)cursor.offsets[0] * size,
                                     (uint8_t *)call->out[0].data + begin);
        hs_walk_cursor_advance(&params->walk, &cursor, count);
    }
}

static hs_status arithmetic_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape), 0.1, arithmetic_range, call);
    return HS_OK;
}

static bool arithmetic_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_quantized_add && call->op != &hs_op_quantized_mul)
        return false;

    arithmetic_params *params = (arithmetic_params *)plan->params;
    const hs_quantized_binary_attrs *attrs = call->attrs;
    const hs_tensor *b = &call->in[1], *y = &call->out[0];
    const hs_strides strides = hs_broadcast_strides(&b->shape, &y->shape);
    const uint8_t a_flip = hs_flip_of(call->in[0].dtype), b_flip = hs_flip_of(b->dtype);

    params->walk = hs_walk_plan(&y->shape, &strides, 1);
    params->how = (hs_byte_arithmetic){
        .a_scale = attrs->a_scale,
        .a_zero = (float)(attrs->a_zero + a_flip),
        .b_scale = attrs->b_scale,
        .b_zero = (float)(attrs->b_zero + b_flip),
        .low = attrs->low,
        .high = attrs->high,
        .a_flip = a_flip,
        .b_flip = b_flip,
        .y_flip = hs_flip_of(y->dtype),
        .y_zero = (uint8_t)(attrs->zero + hs_flip_of(y->dtype)),
        .multiplies = call->op == &hs_op_quantized_mul,
        .b_is_float = b->dtype == HS_F32,
        .b_repeats = params->walk.strides[0].at[params->walk.shape.rank - 1] == 0,
    };
    plan->may_overwrite = HS_BIT(0);
    if (hs_is_byte(b->dtype) && hs_tensor_bytes(b) == hs_tensor_bytes(y))
        plan->may_overwrite |= HS_BIT(1);
    return true;
}

const hs_kernel hs_kernel_byte_arithmetic = {.name = "bytewise",
                                             .params_size = sizeof(arithmetic_params),
                                             .prepare = arithmetic_prepare,
                                             .run = arithmetic_run};

/* Pools. The parameter is the window. */

/* Sets all that depends on where the windows are, for those from `pixel` on that are alike. */
static void place_windows(const hs_call *call, size_t pixel, size_t most, hs_byte_windows *run)
{
    const hs_window *window = call->params;
    size_t at = 0, stride = window->in_channels, inside = 1, padded = 1;

    run->pixels = 1;
    for (int i = HS_SPATIAL_AXES - 1; i >= 0; pixel /= (size_t)window->axes[i--].out) {
        const hs_window_axis *axis = &window->axes[i];
        const int64_t out = (int64_t)(pixel % (size_t)axis->out);
        const hs_window_span span = hs_window_span_at(axis, out);
        const int64_t slack = axis->in - span.origin - ((axis->size - 1) * axis->dilation + 1);

        if (i == HS_SPATIAL_AXES - 1 && span.origin >= 0 && slack >= 0)
            run->pixels = HS_MIN((size_t)HS_MIN(slack / axis->stride + 1, axis->out - out), most);
        run->counts[i] = (size_t)(span.end - span.first);
        run->steps[i] = (size_t)axis->dilation * stride;
        at += run->counts[i] ? (size_t)(span.origin + span.first * axis->dilation) * stride : 0;
        stride *= (size_t)axis->in;
        inside *= run->counts[i];
        padded *= (size_t)span.padded;
    }
    run->x = (const uint8_t *)call->in[0].data + pixel * stride + at;
    if (call->op == &hs_op_quantized_average_pool) {
        const hs_quantized_pool_attrs *attrs = call->attrs;

        run->zero_sum = (int32_t)(attrs->zero + run->flip) * (int32_t)inside;
        run->factor = attrs->scale / (float)HS_MAX(attrs->window.count_pads ? padded : inside, 1);
    }
}

static void pool_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_window *window = call->params;
    const hs_bytewise_loops *loops = call->isa->bytewise;
    hs_byte_windows run = {.channels = window->in_channels,
                           .x_step = (size_t)window->axes[HS_SPATIAL_AXES - 1].stride * window->in_channels,
                           .flip = hs_flip_of(call->in[0].dtype)};

    (void)thread;
    for (; begin < end; begin += run.pixels) {
        place_windows(call, begin, end - begin, &run);
        run.y = (char *)call->out[0].data + begin * run.channels * hs_dtype_size(call->out[0].dtype);
        (call->op == &hs_op_max_pool ? loops->maximum : loops->average)(&run);
    }
}

static hs_status pool_run(const hs_call *call, hs_error *err)
{
    const hs_window *window = call->params;

    (void)err;
    hs_parallel_for(&call->team, window->batch * window->out_pixels,
                    (double)window->taps * (0.5 + 0.015 * (double)window->in_channels), pool_range, call);
    return HS_OK;
}

static bool pool_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if ((call->op != &hs_op_max_pool && call->op != &hs_op_quantized_average_pool) ||
        !hs_is_byte(call->in[0].dtype))
        return false;

    hs_window *window = (hs_window *)plan->params;

    *window = hs_call_window(call);
    return HS_MIN(window->taps, window->in_pixels) <= INT32_MAX / UINT8_MAX;
}

const hs_kernel hs_kernel_byte_pool = {
    .name = "bytewise", .params_size = sizeof(hs_window), .prepare = pool_prepare, .run = pool_run};
