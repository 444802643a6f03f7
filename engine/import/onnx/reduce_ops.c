/* reduce_ops.c - ONNX's reductions and running totals. */
#include <math.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reduce.h"

static hs_value *emit_reduction(hs_onnx_node *n, hs_reduction kind, hs_value *x)
{
    const hs_reduce_listed_attrs attrs = {kind, hs_onnx_int(n, "noop_with_empty_axes", 0) ? HS_MAX_RANK : 0,
                                          hs_onnx_int(n, "keepdims", 1)};

    return hs_emit(n->b, &hs_op_reduce_listed, &attrs, x, hs_onnx_ints_operand(n, "axes", 1));
}

static hs_value *reduce(hs_onnx_node *n)
{
    return emit_reduction(n, n->variant, n->in[0]);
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

static hs_value *arg_extreme(hs_onnx_node *n)
{
    const hs_arg_attrs attrs = {hs_onnx_int(n, "axis", 0), hs_onnx_int(n, "keepdims", 1),
                                hs_onnx_int(n, "select_last_index", 0)};

    return hs_emit(n->b, n->variant == HS_REDUCE_MAX ? &hs_op_arg_max : &hs_op_arg_min, &attrs, n->in[0]);
}

static hs_value *cumsum(hs_onnx_node *n)
{
    const hs_cumsum_attrs attrs = {hs_onnx_int(n, "exclusive", 0), hs_onnx_int(n, "reverse", 0)};

    return hs_emit_list(n->b, &hs_op_cumsum, &attrs, n->in, 2);
}

static const hs_onnx_op ops[] = {
    {"ArgMax", arg_extreme, 1, 1, HS_REDUCE_MAX},
    {"ArgMin", arg_extreme, 1, 1, HS_REDUCE_MIN},
    {"CumSum", cumsum, 2, 2, 0},
    {"ReduceL1", reduce_l1, 1, 2, 0},
    {"ReduceL2", reduce_l2, 1, 2, 0},
    {"ReduceMax", reduce, 1, 2, HS_REDUCE_MAX},
    {"ReduceMean", reduce, 1, 2, HS_REDUCE_MEAN},
    {"ReduceMin", reduce, 1, 2, HS_REDUCE_MIN},
    {"ReduceProd", reduce, 1, 2, HS_REDUCE_PROD},
    {"ReduceSum", reduce, 1, 2, HS_REDUCE_SUM},
    {"ReduceSumSquare", reduce_sum_square, 1, 2, 0},
    {0},
};

const hs_onnx_family hs_onnx_reduce_ops = {"Reductions", "", ops};
