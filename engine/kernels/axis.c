/* axis.c - drives the loops that work along one axis: softmax and layer norm. Each kernel's
 * parameters are an hs_fibers. */
#include <math.h>
#include <string.h>

#include "engine/kernels/kernel.h"
#include "engine/ops/axes.h"
#include "engine/ops/normalize.h"

enum {
    SHORT_ROW = 32,
    BLOCK_ROWS = 64,
};

static hs_status run_fibers(const hs_call *call, double element_ns, hs_range_fn *fn)
{
    const hs_fibers *fibers = call->params;

    hs_parallel_for(&call->team, fibers->outer * fibers->inner,
                    (fibers->inner == 1 ? 10 : 0) + element_ns * (double)fibers->length, fn, call);
    return HS_OK;
}

static bool is_masked(size_t length, const float *x)
{
    while (length > 0 && x[length - 1] == -INFINITY)
        length--;
    return length == 0;
}

/* `y` may be `x`. One NaN makes the whole row NaN. */
static void softmax_row(const hs_call *call, size_t length, const float *x, float *y)
{
    const hs_softmax_guard guard = hs_softmax_guard_of(call->op, call->attrs);
    const bool is_skipped = guard != HS_UNGUARDED && x[0] == -INFINITY && is_masked(length, x);

    if (!is_skipped)
        call->isa->axis->softmax_row[call->op == &hs_op_log_softmax](length, x, y);
    if (is_skipped || (guard == HS_ZERO_IF_NAN && isnan(y[0])))
        memset(y, 0, length * sizeof *y);
}

/* A short row would wait for its own maximum and sum, so blocks of them are turned into columns. */
static void short_rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_axis_loops *loops = call->isa->axis;
    const size_t length = ((const hs_fibers *)call->params)->length;
    alignas(64) float columns[SHORT_ROW * BLOCK_ROWS];

    (void)thread;
    for (size_t rows; begin < end; begin += rows) {
        rows = HS_MIN(end - begin, BLOCK_ROWS);
        loops->transpose(rows, length, (const float *)call->in[0].data + begin * length, (ptrdiff_t)length,
                         columns, BLOCK_ROWS);
        loops->softmax_columns[call->op == &hs_op_log_softmax](length, rows, BLOCK_ROWS, columns, columns);
        loops->transpose(length, rows, columns, BLOCK_ROWS, (float *)call->out[0].data + begin * length,
                         length);
    }
}

static void softmax_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const bool is_log = call->op == &hs_op_log_softmax;
    const hs_fibers *fibers = call->params;
    const float *x = call->in[0].data;
    float *y = call->out[0].data;

    (void)thread;
    for (size_t fiber = begin; fibers->inner == 1 && fiber < end; fiber++)
        softmax_row(call, fibers->length, x + fiber * fibers->length, y + fiber * fibers->length);
    for (size_t fiber = begin; fibers->inner > 1 && fiber < end;
         fiber += hs_adjacent_fibers(fibers, fiber, end))
        call->isa->axis->softmax_columns[is_log](fibers->length, hs_adjacent_fibers(fibers, fiber, end),
                                                 fibers->inner, x + hs_fiber_start(fibers, fiber),
                                                 y + hs_fiber_start(fibers, fiber));
}

static hs_status softmax_run(const hs_call *call, hs_error *err)
{
    const hs_fibers *fibers = call->params;
    const bool has_short_rows =
        fibers->inner == 1 && fibers->length <= SHORT_ROW && call->op != &hs_op_safe_softmax;

    (void)err;
    return run_fibers(call, 0.4, has_short_rows ? short_rows_range : softmax_range);
}

static bool softmax_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if ((call->op != &hs_op_softmax && call->op != &hs_op_log_softmax && call->op != &hs_op_safe_softmax) ||
        call->in[0].dtype != HS_F32)
        return false;
    *(hs_fibers *)plan->params = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    plan->may_overwrite = HS_BIT(0);
    return true;
}

const hs_kernel hs_kernel_softmax = {
    .name = "softmax", .params_size = sizeof(hs_fibers), .prepare = softmax_prepare, .run = softmax_run};

static void layer_norm_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const size_t length = ((const hs_fibers *)call->params)->length;

    (void)thread;
    for (size_t at = begin * length; at < end * length; at += length)
        call->isa->axis->layer_norm_row(
            call->op == &hs_op_layer_norm, length, (const float *)call->in[0].data + at,
            hs_optional_data(call, 1), hs_optional_data(call, 2),
            ((const hs_norm_attrs *)call->attrs)->epsilon, (float *)call->out[0].data + at);
}

static hs_status layer_norm_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return run_fibers(call, 0.25, layer_norm_range);
}

static bool layer_norm_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    const hs_shape *shape = &call->in[0].shape;

    (void)constants;
    if ((call->op != &hs_op_layer_norm && call->op != &hs_op_rms_norm) || call->in[0].dtype != HS_F32)
        return false;
    *(hs_fibers *)plan->params = (hs_fibers){.outer = hs_span(shape, 0, hs_call_axis(call)),
                                             .length = hs_span(shape, hs_call_axis(call), shape->rank),
                                             .inner = 1};
    plan->may_overwrite = HS_BIT(0);
    return true;
}

const hs_kernel hs_kernel_layer_norm = {.name = "layer_norm",
                                        .params_size = sizeof(hs_fibers),
                                        .prepare = layer_norm_prepare,
                                        .run = layer_norm_run};
