/* activation_ops.c - ONNX's activation functions. */
#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"

static hs_value *activation(hs_onnx_node *n)
{
    static const hs_unary_attrs defaults[HS_UNARY_COUNT] = {
        [HS_LEAKY_RELU] = {0.01f, 0},
        [HS_ELU] = {1, 0},
        [HS_HARD_SIGMOID] = {0.2f, 0.5f},
    };
    const hs_unary_attrs attrs = {.alpha = hs_onnx_float(n, "alpha", defaults[n->code].alpha),
                                  .beta = hs_onnx_float(n, "beta", defaults[n->code].beta)};

    return hs_emit(n->b, &hs_unary_ops[n->code], &attrs, n->in[0]);
}

static hs_value *gelu(hs_onnx_node *n)
{
    const bool by_tanh = hs_onnx_choice(n, "approximate", (const char *[]){"none", "tanh", NULL});

    return hs_emit_unary(n->b, by_tanh ? HS_GELU_TANH : HS_GELU, n->in[0]);
}

static hs_value *swish(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const float alpha = hs_onnx_float(n, "alpha", 1);

    if (alpha == 1)
        return hs_emit_unary(b, HS_SILU, n->in[0]);

    hs_value *x = hs_emit_widened(b, n->in[0]);
    hs_value *gate = hs_emit_unary(b, HS_SIGMOID, hs_emit_with_number(b, HS_MUL, x, alpha));

    return hs_emit_cast(b, hs_emit_binary(b, HS_MUL, x, gate), n->in[0]->dtype);
}

static hs_value *gated(hs_onnx_node *n)
{
    return hs_emit_binary(n->b, HS_MUL, n->code == HS_GELU ? gelu(n) : swish(n), n->in[1]);
}

static hs_value *prelu(hs_onnx_node *n)
{
    hs_value *x = n->in[0], *is_negative = hs_emit_with_number(n->b, HS_LESS, x, 0);

    return hs_emit_where(n->b, is_negative, hs_emit_binary(n->b, HS_MUL, x, n->in[1]), x);
}

static hs_value *selu(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_unary_attrs attrs = {.alpha = hs_onnx_float(n, "alpha", 1.67326324f)};
    hs_value *y = hs_emit(b, &hs_unary_ops[HS_ELU], &attrs, hs_emit_widened(b, n->in[0]));

    y = hs_emit_with_number(b, HS_MUL, y, hs_onnx_float(n, "gamma", 1.05070099f));
    return hs_emit_cast(b, y, n->in[0]->dtype);
}

static hs_value *celu(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const float alpha = hs_onnx_float(n, "alpha", 1);
    hs_value *x = hs_emit_widened(b, n->in[0]);
    hs_value *below = hs_emit_unary(b, HS_EXPM1, hs_emit_with_number(b, HS_DIV, x, alpha));
    hs_value *is_negative = hs_emit_with_number(b, HS_LESS, x, 0);

    below = hs_emit_with_number(b, HS_MUL, below, alpha);
    return hs_emit_cast(b, hs_emit_where(b, is_negative, below, x), n->in[0]->dtype);
}

static hs_value *softsign(hs_onnx_node *n)
{
    hs_value *x = n->in[0];

    return hs_emit_binary(n->b, HS_DIV, x,
                          hs_emit_with_number(n->b, HS_ADD, hs_emit_unary(n->b, HS_ABS, x), 1));
}

static hs_value *thresholded_relu(hs_onnx_node *n)
{
    hs_value *x = hs_emit_widened(n->b, n->in[0]);

    return hs_emit_masked(n->b, hs_emit_with_number(n->b, HS_GREATER, x, hs_onnx_float(n, "alpha", 1)),
                          n->in[0]);
}

static hs_value *shrink(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const float bound = hs_onnx_float(n, "lambd", 0.5f), bias = hs_onnx_float(n, "bias", 0);
    const hs_dtype dtype = n->in[0]->dtype;
    hs_value *x = hs_dtype_is_float(dtype) ? hs_emit_widened(b, n->in[0]) : hs_emit_cast(b, n->in[0], HS_F64);
    hs_value *is_below = hs_emit_with_number(b, HS_LESS, x, -bound);
    hs_value *is_above = hs_emit_with_number(b, HS_GREATER, x, bound);
    hs_value *y = hs_emit_masked(b, is_above, hs_emit_with_number(b, HS_SUB, x, bias));

    return hs_emit_cast(b, hs_emit_where(b, is_below, hs_emit_with_number(b, HS_ADD, x, bias), y), dtype);
}

static const hs_onnx_op ops[] = {
    {"Celu", celu, 1, 1, 0},
    {"Elu", activation, 1, 1, HS_ELU},
    {"GeGLU", gated, 2, 2, HS_GELU},
    {"Gelu", gelu, 1, 1, 0},
    {"HardSigmoid", activation, 1, 1, HS_HARD_SIGMOID},
    {"HardSwish", activation, 1, 1, HS_HARD_SWISH},
    {"LeakyRelu", activation, 1, 1, HS_LEAKY_RELU},
    {"Mish", activation, 1, 1, HS_MISH},
    {"PRelu", prelu, 2, 2, 0},
    {"Relu", activation, 1, 1, HS_RELU},
    {"Selu", selu, 1, 1, 0},
    {"Shrink", shrink, 1, 1, 0},
    {"Sigmoid", activation, 1, 1, HS_SIGMOID},
    {"Softplus", activation, 1, 1, HS_SOFTPLUS},
    {"Softsign", softsign, 1, 1, 0},
    {"SwiGLU", gated, 2, 2, HS_SILU},
    {"Swish", swish, 1, 1, 0},
    {"ThresholdedRelu", thresholded_relu, 1, 1, 0},
    {0},
};

const hs_onnx_family hs_onnx_activation_ops = {.title = "Activations", .domain = "", .ops = ops};
