/* norm_ops.c - ONNX's normalisations. */
#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"

static hs_value *batch_norm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_dtype dtype = n->in[0]->dtype, wide = dtype == HS_F64 ? HS_F64 : HS_F32;
    hs_value *scale = hs_emit_cast(b, n->in[1], wide), *bias = hs_emit_cast(b, n->in[2], wide);
    hs_value *mean = hs_emit_cast(b, n->in[3], wide), *variance = hs_emit_cast(b, n->in[4], wide);

    if (hs_onnx_int(n, "training_mode", 0) || (n->opset < 14 && n->output_count > 1))
        return hs_builder_fail(b, HS_UNSUPPORTED,
                               "training mode is not supported: export the model in eval mode");
    variance = hs_emit_with_number(b, HS_ADD, variance, hs_onnx_float(n, "epsilon", 1e-5f));
    scale = hs_emit_binary(b, HS_DIV, scale, hs_emit_unary(b, HS_SQRT, variance));
    bias = hs_emit_binary(b, HS_SUB, bias, hs_emit_binary(b, HS_MUL, mean, scale));
    return hs_emit(b, &hs_op_channel_affine, NULL, n->in[0], hs_emit_cast(b, scale, dtype),
                   hs_emit_cast(b, bias, dtype));
}

static void emit_statistics(hs_onnx_node *n, const hs_norm_attrs *attrs)
{
    const hs_reduce_listed_attrs mean = {HS_REDUCE_MEAN, attrs->axis, .keep_dims = true};
    hs_builder *b = n->b;
    hs_value *x = hs_emit_cast(b, n->in[0], HS_F32);

    n->out[1] = hs_emit(b, &hs_op_reduce_listed, &mean, x);
    x = hs_emit_binary(b, HS_SUB, x, n->out[1]);
    x = hs_emit(b, &hs_op_reduce_listed, &mean, hs_emit_binary(b, HS_MUL, x, x));
    x = hs_emit_unary(b, HS_SQRT, hs_emit_with_number(b, HS_ADD, x, attrs->epsilon));
    if (n->output_count > 2)
        n->out[2] = hs_emit_binary(b, HS_DIV, hs_emit_scalar(b, HS_F32, 1), x);
}

static hs_value *layer_norm(hs_onnx_node *n)
{
    const hs_norm_attrs attrs = {hs_onnx_int(n, "axis", -1), hs_onnx_float(n, "epsilon", 1e-5f)};
    /* The scale and bias may broadcast in any way. In the usual case, fusion puts them back. */
    hs_value *y = hs_emit_binary(n->b, HS_MUL, hs_emit(n->b, &hs_op_layer_norm, &attrs, n->in[0]), n->in[1]);

    if (n->output_count > 1)
        emit_statistics(n, &attrs);
    return n->in[2] ? hs_emit_binary(n->b, HS_ADD, y, n->in[2]) : y;
}

static const hs_onnx_op ops[] = {
    {"BatchNormalization", batch_norm, 5, 5, 0},
    {"LayerNormalization", layer_norm, 2, 3, 0},
    {0},
};

const hs_onnx_family hs_onnx_norm_ops = {"Normalisation", "", ops};
