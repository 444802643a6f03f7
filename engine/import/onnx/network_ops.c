/* network_ops.c - ONNX's layers: products and softmax. */
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"
#include "engine/ops/axes.h"
#include "engine/ops/determinant.h"
#include "engine/ops/einsum.h"
#include "engine/ops/indicator.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/products.h"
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
    hs_value *left = n->in[0], *right = hs_emit(b, &hs_op_matrix, NULL, n->in[1]);
    const float beta = hs_onnx_float(n, "beta", 1);

    if (hs_onnx_int(n, "transA", 0))
        left = hs_emit(b, &hs_op_matrix_axes, &(hs_matrix_axes_attrs){.transposed = true}, left);
    if (n->opset < 29)
        left = hs_emit(b, &hs_op_matrix, NULL, left);

    hs_value *y = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = hs_onnx_int(n, "transB", 0)},
                          left, right);

    y = scaled(b, y, hs_onnx_float(n, "alpha", 1));
    return n->in[2] && beta != 0 ? hs_emit_binary(b, HS_ADD, y, scaled(b, n->in[2], beta)) : y;
}

static hs_value *einsum(hs_onnx_node *n)
{
    const hs_pb equation = hs_pb_bytes(hs_onnx_attr(n, "equation"), ONNX_ATTRIBUTE_STRING);

    if (!equation.data)
        return hs_builder_fail(n->b, HS_INVALID, "attribute \"equation\" is missing");
    return hs_emit_einsum(n->b, (const char *)equation.data, equation.size, n->in, n->input_count);
}

static hs_value *determinant(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_determinant, NULL, n->in[0]);
}

enum {
    SOFTMAX,
    LOG_SOFTMAX,
    HARDMAX
};

static hs_value *softmax(hs_onnx_node *n)
{
    static const hs_op *const kinds[] = {&hs_op_softmax, &hs_op_log_softmax, &hs_op_hardmax};
    hs_builder *b = n->b;
    hs_axis_attrs along = {hs_onnx_int(n, "axis", n->opset < 13 ? 1 : -1)};
    /* Before opset 13 it spans the axis and all after it. */
    const bool flattens = n->opset < 13 && along.axis != -1;
    hs_value *x = flattens ? hs_emit(b, &hs_op_flatten, &along, n->in[0]) : n->in[0];

    along.axis = flattens ? 1 : along.axis;
    x = hs_emit_cast(b, hs_emit(b, kinds[n->code], &along, x), x->dtype);
    if (!flattens)
        return x;
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, hs_emit_shape(b, n->in[0]));
}

static const hs_onnx_op ops[] = {
    {"Det", determinant, 1, 1, 0},
    {"Einsum", einsum, 1, HS_VARIADIC, 0, "Up to 32 operands, and 8 axes in each partial product"},
    {"Gemm", gemm, 2, 3, 0},
    {"Hardmax", softmax, 1, 1, HARDMAX},
    {"LogSoftmax", softmax, 1, 1, LOG_SOFTMAX},
    {"MatMul", matmul, 2, 2, 0},
    {"Softmax", softmax, 1, 1, SOFTMAX},
    {0},
};

const hs_onnx_family hs_onnx_network_ops = {.title = "Layers", .domain = "", .ops = ops};
