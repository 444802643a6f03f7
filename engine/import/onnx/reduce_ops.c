/* reduce_ops.c - ONNX's reductions and running totals. */
#include <math.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"

static int64_t default_from(const hs_onnx_node *n)
{
    return hs_onnx_int(n, "noop_with_empty_axes", 0) ? HS_MAX_RANK : 0;
}

static hs_value *emit_reduction(hs_onnx_node *n, hs_reduction kind, hs_value *x)
{
    const hs_reduce_listed_attrs attrs = {
        .kind = kind, .default_from = default_from(n), .keep_dims = hs_onnx_int(n, "keepdims", 1)};

    return hs_emit(n->b, &hs_op_reduce_listed, &attrs, x, hs_onnx_ints_operand(n, "axes", 1));
}

static hs_value *reduce(hs_onnx_node *n)
{
    return emit_reduction(n, n->code, n->in[0]);
}

static hs_value *reduce_l1(hs_onnx_node *n)
{
    return emit_reduction(n, HS_REDUCE_SUM, hs_emit_unary(n->b, HS_ABS, n->in[0]));
}

static hs_value *reduce_sum_square(hs_onnx_node *n)
{
    return emit_reduction(n, HS_REDUCE_SUM, hs_emit_binary(n->b, HS_MUL, n->in[0], n->in[0]));
}

static hs_value *reduce_l2(hs_onnx_node *n)
{
    /* Squares overflow a narrow type long before their root does. */
    const hs_dtype dtype = n->in[0]->dtype;

    n->in[0] = hs_emit_cast(n->b, n->in[0], dtype == HS_F32 ? HS_F32 : HS_F64);
    return hs_emit_cast(n->b, hs_emit_unary(n->b, HS_SQRT, reduce_sum_square(n)), dtype);
}

/* Older opsets allow integers. */
static hs_value *emit_real(hs_builder *b, hs_value *x)
{
    return hs_dtype_is_float(x->dtype) ? hs_emit_widened(b, x) : hs_emit_cast(b, x, HS_F64);
}

static hs_value *reduce_log_sum(hs_onnx_node *n)
{
    hs_value *sum = emit_reduction(n, HS_REDUCE_SUM, emit_real(n->b, n->in[0]));

    return hs_emit_cast(n->b, hs_emit_unary(n->b, HS_LOG, sum), n->in[0]->dtype);
}

static hs_value *reduce_log_sum_exp(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_reduce_listed_attrs maximum = {
        .kind = HS_REDUCE_MAX, .default_from = default_from(n), .keep_dims = true};
    hs_value *x = emit_real(b, n->in[0]);
    hs_value *most = hs_emit(b, &hs_op_reduce_listed, &maximum, x, hs_onnx_ints_operand(n, "axes", 1));
    /* Taking off the maximum keeps the exponentials in range, unless it is itself infinite. */
    hs_value *shift =
        hs_emit_masked(b, hs_emit_with_number(b, HS_LESS, hs_emit_unary(b, HS_ABS, most), INFINITY), most);
    hs_value *sum =
        emit_reduction(n, HS_REDUCE_SUM, hs_emit_unary(b, HS_EXP, hs_emit_binary(b, HS_SUB, x, shift)));

    shift = hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, shift, hs_emit_shape(b, sum));
    return hs_emit_cast(b, hs_emit_binary(b, HS_ADD, hs_emit_unary(b, HS_LOG, sum), shift), n->in[0]->dtype);
}

static hs_value *arg_extreme(hs_onnx_node *n)
{
    const hs_arg_attrs attrs = {.axis = hs_onnx_int(n, "axis", 0),
                                .keep_dims = hs_onnx_int(n, "keepdims", 1),
                                .last_of_ties = hs_onnx_int(n, "select_last_index", 0)};

    return hs_emit(n->b, n->code == HS_REDUCE_MAX ? &hs_op_arg_max : &hs_op_arg_min, &attrs, n->in[0]);
}

static hs_value *running_total(hs_onnx_node *n)
{
    const hs_cumsum_attrs attrs = {.exclusive = hs_onnx_int(n, "exclusive", 0),
                                   .reverse = hs_onnx_int(n, "reverse", 0)};

    return hs_emit_list(n->b, n->code == HS_REDUCE_PROD ? &hs_op_cumprod : &hs_op_cumsum, &attrs, n->in, 2);
}

static hs_value *log_cumsum_exp(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_log_cumsum_exp, &(hs_cumsum_attrs){0}, n->in[0],
                   hs_emit_ints(n->b, &(int64_t){hs_onnx_int(n, "axis", 0)}, 1));
}

static const hs_onnx_op ops[] = {
    {"ArgMax", arg_extreme, 1, 1, HS_REDUCE_MAX},
    {"ArgMin", arg_extreme, 1, 1, HS_REDUCE_MIN},
    {"CumProd", running_total, 2, 2, HS_REDUCE_PROD},
    {"CumSum", running_total, 2, 2, HS_REDUCE_SUM},
    {"LogCumSumExp", log_cumsum_exp, 1, 1, 0},
    {"ReduceL1", reduce_l1, 1, 2, 0},
    {"ReduceL2", reduce_l2, 1, 2, 0},
    {"ReduceLogSum", reduce_log_sum, 1, 2, 0},
    {"ReduceLogSumExp", reduce_log_sum_exp, 1, 2, 0},
    {"ReduceMax", reduce, 1, 2, HS_REDUCE_MAX},
    {"ReduceMean", reduce, 1, 2, HS_REDUCE_MEAN},
    {"ReduceMin", reduce, 1, 2, HS_REDUCE_MIN},
    {"ReduceProd", reduce, 1, 2, HS_REDUCE_PROD},
    {"ReduceSum", reduce, 1, 2, HS_REDUCE_SUM},
    {"ReduceSumSquare", reduce_sum_square, 1, 2, 0},
    {0},
};

const hs_onnx_family hs_onnx_reduce_ops = {.title = "Reductions", .domain = "", .ops = ops};
