#include "engine/ops/reduce.h"

#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/order.h"
#include "engine/ops/reshape.h"

/* Whether element i is above element j. NaN is above nothing and below nothing. */
static bool is_above(const hs_tensor *x, size_t i, size_t j)
{
    if (hs_dtype_is_float(x->dtype))
        return hs_load_real(x->dtype, x->data, i) > hs_load_real(x->dtype, x->data, j);

    const int64_t a = hs_load_int(x->dtype, x->data, i), b = hs_load_int(x->dtype, x->data, j);

    return x->dtype == HS_U64 ? (uint64_t)a > (uint64_t)b : a > b;
}

static bool is_nan(const hs_tensor *x, size_t i)
{
    return isnan(hs_load_real(x->dtype, x->data, i));
}

/* Reductions */

static unsigned reduced_axes(const hs_reduce_attrs *attrs)
{
    unsigned mask = 0;

    for (int i = 0; i < attrs->axes.count; i++)
        mask |= HS_BIT(attrs->axes.at[i]);
    return mask;
}

static hs_status reduce_infer(const hs_call *call, hs_error *err)
{
    const hs_ints *axes = &((const hs_reduce_attrs *)call->attrs)->axes;

    call->out[0].shape = call->in[0].shape;
    for (int i = 0; i < axes->count; i++) {
        HS_TRY(hs_check_axis(axes->at[i], call->in[0].shape.rank, err));
        call->out[0].shape.dims[axes->at[i]] = 1;
    }
    return HS_OK;
}

/* The input elements that make one output element. */
typedef struct group {
    const hs_call *call;
    const hs_tensor *x;
    hs_shape shape;
    hs_strides strides;
    size_t count;
} group;

static void store_extreme(hs_reduction kind, const group *g, const hs_tensor *y, size_t to)
{
    const hs_dtype dtype = y->dtype;
    size_t best = hs_locate(0, &g->shape, &g->strides);

    for (size_t i = 1; i < g->count && hs_goes_on(g->call, i); i++) {
        const size_t at = hs_locate(i, &g->shape, &g->strides);

        if ((kind == HS_REDUCE_MAX ? is_above(g->x, at, best) : is_above(g->x, best, at)) || is_nan(g->x, at))
            best = at;
    }
    if (g->count == 0 && dtype == HS_BOOL)
        hs_store_int(dtype, y->data, to, kind == HS_REDUCE_MIN);
    else if (g->count == 0)
        hs_store_real(dtype, y->data, to, kind == HS_REDUCE_MAX ? -INFINITY : INFINITY);
    else if (hs_dtype_is_float(dtype))
        hs_store_real(dtype, y->data, to, hs_load_real(dtype, g->x->data, best));
    else
        hs_store_int(dtype, y->data, to, hs_load_int(dtype, g->x->data, best));
}

static double total_of_reals(hs_reduction kind, const group *g)
{
    double total = kind == HS_REDUCE_PROD;

    for (size_t i = 0; i < g->count && hs_goes_on(g->call, i); i++) {
        const double x = hs_load_real(g->x->dtype, g->x->data, hs_locate(i, &g->shape, &g->strides));

        total = kind == HS_REDUCE_PROD ? total * x : total + x;
    }
    return kind == HS_REDUCE_MEAN ? total / (double)g->count : total;
}

static int64_t total_of_integers(hs_reduction kind, const group *g)
{
    uint64_t total = kind == HS_REDUCE_PROD;

    for (size_t i = 0; i < g->count && hs_goes_on(g->call, i); i++) {
        const uint64_t x =
            (uint64_t)hs_load_int(g->x->dtype, g->x->data, hs_locate(i, &g->shape, &g->strides));

        total = kind == HS_REDUCE_PROD ? total * x : total + x;
    }
    if (kind != HS_REDUCE_MEAN || g->count == 0)
        return (int64_t)total;
    return g->x->dtype == HS_U64 ? (int64_t)(total / g->count) : (int64_t)total / (int64_t)g->count;
}

static void reduce_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0], *y = &call->out[0];
    const hs_strides dense = hs_dense_strides(&x->shape);
    const hs_reduction kind = call->op->code;
    group g = {.call = call, .x = x, .shape = x->shape, .strides = dense, .count = 0};

    (void)thread;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(reduced_axes(call->attrs) & HS_BIT(axis)))
            g.shape.dims[axis] = 1;
    g.count = hs_shape_count(&g.shape);
    for (size_t i = begin; i < end; i++) {
        g.strides.offset = (ptrdiff_t)hs_locate(i, &y->shape, &dense);
        if (kind == HS_REDUCE_MAX || kind == HS_REDUCE_MIN)
            store_extreme(kind, &g, y, i);
        else if (hs_dtype_is_float(y->dtype))
            hs_store_real(y->dtype, y->data, i, total_of_reals(kind, &g));
        else
            hs_store_int(y->dtype, y->data, i, total_of_integers(kind, &g));
    }
}

static hs_status reduce_run(const hs_call *call, hs_error *err)
{
    const size_t count = hs_shape_count(&call->out[0].shape);

    (void)err;
    return hs_run_items(call, count, (double)hs_shape_count(&call->in[0].shape) / (double)count,
                        reduce_range);
}

static const hs_attr reduce_attrs[] = {HS_ATTR(INTS, hs_reduce_attrs, axes), {0}};

#define REDUCTION(kind, op_name, types)                                                                      \
    [kind] = {.name = (op_name),                                                                             \
              .code = (kind),                                                                                \
              .inputs = {.min = 1, .max = 1},                                                                \
              .dtypes = (types),                                                                             \
              .attrs_size = sizeof(hs_reduce_attrs),                                                         \
              .attrs = reduce_attrs,                                                                         \
              .infer = reduce_infer,                                                                         \
              .run = reduce_run}

const hs_op hs_reduce_ops[HS_REDUCTION_COUNT] = {
    REDUCTION(HS_REDUCE_SUM, "ReduceSum", HS_NUMBERS),   REDUCTION(HS_REDUCE_MEAN, "ReduceMean", HS_NUMBERS),
    REDUCTION(HS_REDUCE_MAX, "ReduceMax", HS_ANY_DTYPE), REDUCTION(HS_REDUCE_MIN, "ReduceMin", HS_ANY_DTYPE),
    REDUCTION(HS_REDUCE_PROD, "ReduceProd", HS_NUMBERS),
};

hs_value *hs_emit_reduce(hs_builder *b, hs_reduction kind, hs_value *x, unsigned axes)
{
    hs_reduce_attrs attrs = {0};

    for (int axis = 0; axis < HS_MAX_RANK; axis++)
        if (axes & HS_BIT(axis))
            attrs.axes.at[attrs.axes.count++] = axis;
    return axes ? hs_emit(b, &hs_reduce_ops[kind], &attrs, x) : x;
}

static hs_value *reduce_listed_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_reduce_listed_attrs *attrs = node->attrs;
    const hs_tensor listed = hs_value_tensor(hs_input(node, 1));
    hs_value *x = node->inputs[0];
    const hs_shape shape = x->shape;
    hs_ints axes;
    unsigned mask = 0;

    (void)output;
    if (!hs_builder_check(b, hs_read_ints(&listed, "axes", &axes, b->err)))
        return NULL;
    for (int i = 0; i < axes.count; i++) {
        if (!hs_builder_check(b, hs_check_axis(axes.at[i], shape.rank, b->err)))
            return NULL;
        mask |= HS_BIT(hs_axis(axes.at[i], shape.rank));
    }
    for (int64_t axis = attrs->default_from < 0 ? HS_MAX(attrs->default_from + shape.rank, 0)
                                                : attrs->default_from;
         axes.count == 0 && axis < shape.rank; axis++)
        mask |= HS_BIT(axis);
    x = hs_emit_reduce(b, (hs_reduction)attrs->kind, x, mask);

    const hs_shape rest = hs_shape_without(&shape, mask);

    return attrs->keep_dims ? x : hs_emit_reshape(b, x, &rest);
}

const hs_op hs_op_reduce_listed = {
    .name = "Reduce",
    .inputs = {.min = 1, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_reduce_listed_attrs, HS_ATTR(INT, hs_reduce_listed_attrs, kind),
             HS_ATTR(INT, hs_reduce_listed_attrs, default_from),
             HS_ATTR(FLAG, hs_reduce_listed_attrs, keep_dims)),
    .expand = reduce_listed_expand,
};

/* ArgMax and ArgMin */

static hs_status arg_infer(const hs_call *call, hs_error *err)
{
    hs_shape *shape = &call->out[0].shape;

    HS_TRY(hs_infer_along_axis(call, err));

    const int axis = hs_call_axis(call);

    if (shape->dims[axis] == 0)
        return hs_fail(err, HS_INVALID, "axis %d is empty", axis);
    shape->dims[axis] = 1;
    if (!((const hs_arg_attrs *)call->attrs)->keep_dims)
        *shape = hs_shape_without(shape, HS_BIT(axis));
    return HS_OK;
}

/* The best element has the greatest key. A NaN gets the least or the greatest that there can be. */
static size_t find_best(const hs_call *call, const hs_fibers *fibers, size_t start)
{
    enum {
        BLOCK = 256
    };
    const hs_arg_attrs *attrs = call->attrs;
    const uint64_t flip = call->op == &hs_op_arg_min ? UINT64_MAX : 0, nan = ~flip;
    const uint64_t nan_becomes = !hs_dtype_is_float(call->in[0].dtype) ? nan
                                 : attrs->nan_wins                     ? UINT64_MAX
                                                                       : 0;
    const size_t met_first = attrs->last_of_ties ? fibers->length - 1 : 0;
    hs_entry entries[BLOCK], best = {.key = 0, .index = 0};

    if (hs_dtype_is_float(call->in[0].dtype) && is_nan(&call->in[0], start + met_first * fibers->inner))
        return met_first;
    for (size_t at = 0; at < fibers->length && !hs_team_cancelled(&call->team); at += BLOCK) {
        const size_t count = HS_MIN(fibers->length - at, BLOCK);

        hs_make_entries(&call->in[0], start, fibers->inner, at, count, flip, entries);
        for (size_t i = 0; i < count && nan_becomes != nan; i++)
            entries[i].key = entries[i].key == nan ? nan_becomes : entries[i].key;
        for (size_t i = 0; i < count && attrs->last_of_ties; i++) {
            best.index = entries[i].key >= best.key ? at + i : best.index;
            best.key = HS_MAX(entries[i].key, best.key);
        }
        for (size_t i = 0; i < count && !attrs->last_of_ties; i++) {
            best.index = entries[i].key > best.key ? at + i : best.index;
            best.key = HS_MAX(entries[i].key, best.key);
        }
    }
    return best.index;
}

void hs_arg_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));

    (void)thread;
    for (size_t fiber = begin; fiber < end; fiber++)
        ((int64_t *)call->out[0].data)[fiber] =
            (int64_t)find_best(call, &fibers, hs_fiber_start(&fibers, fiber));
}

static hs_status arg_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape),
                        1 + (double)call->in[0].shape.dims[hs_call_axis(call)] / 8, hs_arg_range);
}

static const hs_attr arg_attrs[] = {
    HS_ATTR(INT, hs_arg_attrs, axis),
    HS_ATTR(FLAG, hs_arg_attrs, keep_dims),
    HS_ATTR(FLAG, hs_arg_attrs, last_of_ties),
    HS_ATTR(FLAG, hs_arg_attrs, nan_wins),
    {0},
};

#define ARG                                                                                                  \
    .inputs = {.min = 1, .max = 1}, .dtypes = HS_NUMBERS, .result_dtypes = hs_gives_int64,                   \
    .attrs_size = sizeof(hs_arg_attrs), .attrs = arg_attrs, .infer = arg_infer, .run = arg_run

const hs_op hs_op_arg_max = {.name = "ArgMax", ARG};
const hs_op hs_op_arg_min = {.name = "ArgMin", ARG};
