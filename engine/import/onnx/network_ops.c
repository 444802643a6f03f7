/* network_ops.c - ONNX's layers: products and normalisation. */
#include "engine/import/onnx/node.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

static hs_value *matmul(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_matmul, &(hs_matmul_attrs){0}, n->in, 2);
}

static hs_value *scaled(hs_builder *b, hs_value *x, float factor)
{
    return factor == 1 ? x : hs_emit_with_number(b, HS_MUL, x, factor);
}

static hs_value *gemm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    hs_value *left = hs_emit(b, &hs_op_matrix, NULL, n->in[0]),
             *right = hs_emit(b, &hs_op_matrix, NULL, n->in[1]);
    const float beta = hs_onnx_float(n, "beta", 1);

    if (hs_onnx_int(n, "transA", 0))
        left = hs_emit(b, &hs_op_matrix, NULL, hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, left));

    hs_value *y = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = hs_onnx_int(n, "transB", 0)},
                          left, right);

    y = scaled(b, y, hs_onnx_float(n, "alpha", 1));
    return n->in[2] && beta != 0 ? hs_emit_binary(b, HS_ADD, y, scaled(b, n->in[2], beta)) : y;
}

static hs_value *softmax(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    hs_axis_attrs along = {hs_onnx_int(n, "axis", n->opset < 13 ? 1 : -1)};
    /* Before opset 13 it spans the axis and all after it. */
    const bool flattens = n->opset < 13 && along.axis != -1;
    hs_value *x = flattens ? hs_emit(b, &hs_op_flatten, &along, n->in[0]) : n->in[0];

    along.axis = flattens ? 1 : along.axis;
    x = hs_emit(b, n->variant == HS_LOG ? &hs_op_log_softmax : &hs_op_softmax, &along, x);
    if (!flattens)
        return x;
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x,
                   hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = HS_MAX_RANK}, n->in[0]));
}

static const hs_onnx_op ops[] = {
    {"Gemm", gemm, 2, 3, 0},
    {"LogSoftmax", softmax, 1, 1, HS_LOG},
    {"MatMul", matmul, 2, 2, 0},
    {"Softmax", softmax, 1, 1, 0},
    {0},
};

const hs_onnx_family hs_onnx_network_ops = {"Layers", "", ops};
