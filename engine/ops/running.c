/* running.c - running totals along an axis. */
#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/order.h"
#include "engine/ops/reduce.h"

enum {
    COLUMNS = 256 /* adjacent fibers that are worked on together */
};

/* Adjacent fibers, from the element that each takes first. */
typedef struct band {
    const hs_call *call;
    size_t start, length, width;
    size_t step; /* it wraps round if the fibers are walked backwards */
    bool exclusive;
} band;

static double log_add_exp(double x, double y)
{
    /* Equal infinities have no difference. */
    return x == y ? x + M_LN2 : fmax(x, y) + log1p(exp(-fabs(x - y)));
}

static void run_any(const band *b)
{
    const hs_call *call = b->call;
    const hs_tensor *x = &call->in[0], *y = &call->out[0];
    const bool multiplies = call->op == &hs_op_cumprod, in_logs = call->op == &hs_op_log_cumsum_exp;

    for (size_t column = 0; column < b->width; column++) {
        double real = in_logs ? -INFINITY : multiplies;
        uint64_t whole = multiplies;

        for (size_t i = 0, at = b->start + column; i < b->length && hs_goes_on(call, i); i++, at += b->step) {
            if (hs_dtype_is_float(x->dtype)) {
                const double term = hs_load_real(x->dtype, x->data, at);
                const double next = in_logs      ? log_add_exp(real, term)
                                    : multiplies ? real * term
                                                 : real + term;

                hs_store_real(y->dtype, y->data, at, b->exclusive ? real : next);
                real = next;
            } else {
                const uint64_t term = (uint64_t)hs_load_int(x->dtype, x->data, at);
                const uint64_t next = multiplies ? whole * term : whole + term;

                hs_store_int(y->dtype, y->data, at, (int64_t)(b->exclusive ? whole : next));
                whole = next;
            }
        }
    }
}

/* The same for one type. An exclusive total is the inclusive one, written a step later. */
#define RUN(name, type, wide, sign, identity)                                                                \
    static void name(const band *given)                                                                      \
    {                                                                                                        \
        const band b = *given;                                                                               \
        const size_t delay = b.exclusive ? b.step : 0, length = b.length - b.exclusive;                      \
        const type *x = b.call->in[0].data;                                                                  \
        type *y = b.call->out[0].data; /* NOLINT(bugprone-macro-parentheses) */                              \
        wide totals[COLUMNS] = {0}, total = identity;                                                        \
                                                                                                             \
        for (size_t column = 0; column < b.width; column++)                                                  \
            totals[column] = y[b.start + column] = identity;                                                 \
        for (size_t i = 0, at = b.start; b.width == 1 && i < length && hs_goes_on(b.call, i);                \
             i++, at += b.step) {                                                                            \
            total = total sign x[at];                                                                        \
            y[at + delay] = (type)total;                                                                     \
        }                                                                                                    \
        for (size_t i = 0, at = b.start; b.width > 1 && i < length && hs_goes_on(b.call, i);                 \
             i++, at += b.step) {                                                                            \
            _Pragma("omp simd") for (size_t column = 0; column < b.width; column++)                          \
            {                                                                                                \
                totals[column] = totals[column] sign x[at + column];                                         \
                y[at + delay + column] = (type)totals[column];                                               \
            }                                                                                                \
        }                                                                                                    \
    }

RUN(sum_f32, float, double, +, 0)
RUN(sum_f64, double, double, +, 0)
RUN(sum_32, uint32_t, uint32_t, +, 0)
RUN(sum_64, uint64_t, uint64_t, +, 0)
RUN(multiply_f32, float, double, *, 1)
RUN(multiply_64, uint64_t, uint64_t, *, 1)

typedef void band_fn(const band *b);

static band_fn *choose_loop(const hs_call *call)
{
    static band_fn *const sums[HS_DTYPE_COUNT] = {
        [HS_F32] = sum_f32, [HS_F64] = sum_f64, [HS_I32] = sum_32, [HS_I64] = sum_64};
    static band_fn *const products[HS_DTYPE_COUNT] = {[HS_F32] = multiply_f32, [HS_I64] = multiply_64};
    band_fn *loop = call->op == &hs_op_cumsum    ? sums[call->in[0].dtype]
                    : call->op == &hs_op_cumprod ? products[call->in[0].dtype]
                                                 : NULL;

    return loop ? loop : run_any;
}

static int64_t running_axis(const hs_call *call)
{
    return hs_load_int(call->in[1].dtype, call->in[1].data, 0);
}

static hs_fibers running_fibers(const hs_call *call)
{
    return hs_fibers_along(&call->in[0].shape, hs_axis(running_axis(call), call->in[0].shape.rank));
}

static hs_status running_infer(const hs_call *call, hs_error *err)
{
    if (hs_shape_count(&call->in[1].shape) != 1)
        return hs_fail(err, HS_INVALID, "the axis must be one number");
    return hs_infer_like_input(call, err);
}

static void running_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_cumsum_attrs *attrs = call->attrs;
    const hs_fibers fibers = running_fibers(call);
    band_fn *loop = choose_loop(call);
    band b = {.call = call,
              .length = fibers.length,
              .step = attrs->reverse ? 0 - fibers.inner : fibers.inner,
              .exclusive = attrs->exclusive};

    (void)thread;
    for (; begin < end; begin += b.width) {
        b.width = HS_MIN(hs_adjacent_fibers(&fibers, begin, end), COLUMNS);
        b.start = hs_fiber_start(&fibers, begin) + (attrs->reverse ? (fibers.length - 1) * fibers.inner : 0);
        loop(&b);
    }
}

static hs_status running_run(const hs_call *call, hs_error *err)
{
    HS_TRY(hs_check_axis(running_axis(call), call->in[0].shape.rank, err));

    const hs_fibers fibers = running_fibers(call);

    return hs_run_items(call, fibers.outer * fibers.inner,
                        (double)fibers.length / (choose_loop(call) == run_any ? 1 : 16), running_range);
}

static const hs_attr running_attrs[] = {
    HS_ATTR(FLAG, hs_cumsum_attrs, exclusive),
    HS_ATTR(FLAG, hs_cumsum_attrs, reverse),
    {0},
};

#define RUNNING                                                                                              \
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1)}, .attrs_size = sizeof(hs_cumsum_attrs),             \
    .attrs = running_attrs, .infer = running_infer, .run = running_run

const hs_op hs_op_cumsum = {.name = "CumSum", .dtypes = HS_NUMBERS, RUNNING};
const hs_op hs_op_cumprod = {.name = "CumProd", .dtypes = HS_NUMBERS, RUNNING};
const hs_op hs_op_log_cumsum_exp = {.name = "LogCumSumExp", .dtypes = HS_FLOATS, RUNNING};

static void running_arg_min_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const hs_fibers fibers = hs_fibers_along(&x->shape, hs_call_axis(call));

    (void)thread;
    for (size_t fiber = begin; fiber < end; fiber++) {
        const size_t start = hs_fiber_start(&fibers, fiber);
        hs_entry best = {.key = UINT64_MAX}, each;

        for (size_t i = 0; i < fibers.length && hs_goes_on(call, i); i++) {
            hs_make_entries(x, start, fibers.inner, i, 1, 0, &each);
            each.key += hs_dtype_is_float(x->dtype); /* NaN wraps round to be the least */
            best = each.key <= best.key ? each : best;
            ((int64_t *)call->out[0].data)[start + i * fibers.inner] = (int64_t)best.index;
        }
    }
}

static hs_status running_arg_min_run(const hs_call *call, hs_error *err)
{
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    (void)err;
    return hs_run_items(call, fibers.outer * fibers.inner, (double)fibers.length, running_arg_min_range);
}

const hs_op hs_op_running_arg_min = {
    .name = "RunningArgMin",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_ANY_DTYPE,
    .result_dtypes = hs_gives_int64,
    HS_ATTRS(hs_axis_attrs, HS_ATTR(INT, hs_axis_attrs, axis)),
    .infer = hs_infer_along_axis,
    .run = running_arg_min_run,
};
