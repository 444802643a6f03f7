/* fused_ops.c - takes apart the layers that ONNX Runtime's optimisers fuse. The engine fuses them its own
 * way. */
#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/products.h"
#include "engine/ops/quantize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"

static hs_value *plus(hs_builder *b, hs_value *x, hs_value *optional)
{
    return optional ? hs_emit_binary(b, HS_ADD, x, optional) : x;
}

/* Activations */

static hs_value *gelu(hs_onnx_node *n)
{
    hs_onnx_only_attrs(n, HS_ONNX_NAMES(NULL));
    return hs_emit_unary(n->b, n->code, plus(n->b, n->in[0], n->in[1]));
}

static hs_value *quick_gelu(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const float alpha = hs_onnx_float(n, "alpha", 1.702f);
    hs_value *x = n->in[0];

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("alpha"));
    if (alpha == 1)
        return hs_emit_unary(b, HS_SILU, x);
    return hs_emit_binary(b, HS_MUL, x,
                          hs_emit_unary(b, HS_SIGMOID, hs_emit_with_number(b, HS_MUL, x, alpha)));
}

static hs_unary activation_kind(hs_onnx_node *n)
{
    static const hs_unary kinds[] = {HS_NO_ACTIVATION, HS_RELU,       HS_TANH, HS_SIGMOID,      HS_SOFTPLUS,
                                     HS_HARD_SWISH,    HS_LEAKY_RELU, HS_ELU,  HS_HARD_SIGMOID, HS_CLIP};

    return kinds[hs_onnx_choice(n, "activation",
                                HS_ONNX_NAMES("", "Relu", "Tanh", "Sigmoid", "Softplus", "HardSwish",
                                              "LeakyRelu", "Elu", "HardSigmoid", "Clip"))];
}

/* `given` says how many of the parameters the node has. */
static hs_value *activate(hs_onnx_node *n, hs_value *x, const float parameters[2], int given)
{
    static const int needed[HS_UNARY_COUNT] = {
        [HS_LEAKY_RELU] = 1, [HS_ELU] = 1, [HS_HARD_SIGMOID] = 2, [HS_CLIP] = 2};
    const hs_unary kind = activation_kind(n);
    const hs_unary_attrs attrs = {.alpha = needed[kind] > 0 ? parameters[0] : 0,
                                  .beta = needed[kind] > 1 ? parameters[1] : 0};

    if (given < needed[kind])
        return hs_builder_fail(n->b, HS_INVALID, "the activation needs %d parameters, but has %d",
                               needed[kind], given);
    return kind == HS_NO_ACTIVATION ? x : hs_emit(n->b, &hs_unary_ops[kind], &attrs, x);
}

/* Products */

static hs_value *fused_conv(hs_onnx_node *n)
{
    hs_pb_numbers listed = {.message = hs_onnx_attr(n, "activation_params"),
                            .number = ONNX_ATTRIBUTE_FLOATS,
                            .wire = HS_PB_FIXED32};
    float parameters[2] = {0};
    int given = 0;

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("activation", "activation_params", "auto_pad", "dilations", "group",
                                        "kernel_shape", "pads", "strides"));
    for (uint64_t bits; given < 2 && hs_pb_next_number(&listed, &bits); given++)
        memcpy(&parameters[given], &(uint32_t){(uint32_t)bits}, sizeof *parameters);
    return activate(n, plus(n->b, hs_onnx_translate_as(n, "Conv"), n->in[3]), parameters, given);
}

static hs_value *fused_gemm(hs_onnx_node *n)
{
    const float parameters[] = {hs_onnx_float(n, "activation_alpha", 0),
                                hs_onnx_float(n, "activation_beta", 0)};
    const int given = !hs_onnx_attr(n, "activation_alpha").data ? 0
                      : hs_onnx_attr(n, "activation_beta").data ? 2
                                                                : 1;

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("activation", "activation_alpha", "activation_beta",
                                        "activation_gamma", "alpha", "beta", "transA", "transB"));
    return activate(n, hs_onnx_translate_as(n, "Gemm"), parameters, given);
}

static hs_value *fused_matmul(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_matrix_axes_attrs left = {.rows_lead = hs_onnx_int(n, "transBatchA", 0),
                                       .transposed = hs_onnx_int(n, "transA", 0)},
                               right = {.rows_lead = hs_onnx_int(n, "transBatchB", 0)};
    const float alpha = hs_onnx_float(n, "alpha", 1);
    hs_value *y = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = hs_onnx_int(n, "transB", 0)},
                          hs_emit(b, &hs_op_matrix_axes, &left, n->in[0]),
                          hs_emit(b, &hs_op_matrix_axes, &right, n->in[1]));

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("alpha", "transA", "transB", "transBatchA", "transBatchB"));
    return alpha == 1 ? y : hs_emit_with_number(b, HS_MUL, y, alpha);
}

/* Normalisation */

static hs_norm_attrs norm_attrs(const hs_onnx_node *n)
{
    return (hs_norm_attrs){.axis = -1, .epsilon = hs_onnx_float(n, "epsilon", 1e-12f)};
}

static hs_value *skip_norm(hs_onnx_node *n)
{
    const bool simplified = n->code;
    const hs_op *op = simplified ? &hs_op_rms_norm : &hs_op_layer_norm;
    const hs_norm_attrs attrs = norm_attrs(n);
    /* The bias goes first, to be fused into the product that made the input. */
    hs_value *sum = plus(n->b, plus(n->b, n->in[0], n->in[simplified ? 3 : 4]), n->in[1]);

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("epsilon"));
    if (n->output_count > 1) {
        const hs_norm_statistics statistics = hs_emit_norm_statistics(n->b, op, &attrs, sum);

        hs_onnx_set_output(n, 1, statistics.mean);
        hs_onnx_set_output(n, 2, statistics.inverse_deviation);
        hs_onnx_set_output(n, 3, sum);
    }
    return hs_emit(n->b, op, &attrs, sum, n->in[2], simplified ? NULL : n->in[3]);
}

enum {
    TOKENS,
    SEGMENTS,
    TOKEN_TABLE,
    POSITION_TABLE,
    SEGMENT_TABLE,
    GAMMA,
    BETA,
    MASK,
    POSITIONS,
    /* The quantised op has no positions, but a scale for each input from TOKEN_TABLE to BETA, then zero
     * points. */
    TO_SCALE = MASK + 1 - TOKEN_TABLE,
    TO_ZERO = TO_SCALE + MASK - TOKEN_TABLE,
    QUANTIZED_INPUTS = MASK + TO_ZERO
};

/* An input as real numbers: its rows at `indices`, or all of it. */
static hs_value *embedding_part(hs_onnx_node *n, int input, hs_value *indices)
{
    const bool quantized = n->code;
    hs_value *x = indices ? hs_emit_lookup(n->b, n->in[input], indices) : n->in[input];

    if (!quantized)
        return x;
    if (n->input_count < QUANTIZED_INPUTS || !n->in[input + TO_SCALE])
        return hs_builder_fail(n->b, HS_INVALID, "a scale or a zero point is missing");
    return hs_emit_dequantize(
        n->b, NULL,
        (hs_quantized){.values = x, .scale = n->in[input + TO_SCALE], .zero = n->in[input + TO_ZERO]});
}

/* How many tokens of each entry are not padding, or zeros if there is no mask. */
static hs_value *mask_index(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_reduce_listed_attrs rows = {.kind = HS_REDUCE_SUM, .default_from = 1};

    if (!n->in[MASK])
        return hs_emit_filled(b, HS_I32, 0, hs_emit_length(b, n->in[TOKENS], 0));
    return hs_emit(b, &hs_op_reduce_listed, &rows,
                   hs_emit_cast(b, hs_emit_with_number(b, HS_EQUAL, n->in[MASK], 1), HS_I32));
}

static hs_value *embed_norm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_norm_attrs attrs = norm_attrs(n);
    hs_value *positions =
        !n->code && n->in[POSITIONS] ? n->in[POSITIONS] : hs_emit_positions(b, n->in[TOKENS], 1);

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("epsilon", "mask_index_type"));
    if (!n->in[TOKEN_TABLE] || !n->in[POSITION_TABLE] || !n->in[GAMMA] || !n->in[BETA] ||
        !n->in[SEGMENTS] != !n->in[SEGMENT_TABLE])
        return hs_builder_fail(b, HS_INVALID, "an embedding table, segment_ids, gamma or beta is missing");

    hs_value *sum = embedding_part(n, TOKEN_TABLE, n->in[TOKENS]);

    sum = plus(b, sum, embedding_part(n, POSITION_TABLE, positions));
    sum = plus(b, sum, n->in[SEGMENTS] ? embedding_part(n, SEGMENT_TABLE, n->in[SEGMENTS]) : NULL);
    hs_onnx_set_output(n, 1, mask_index(n));
    hs_onnx_set_output(n, 2, sum);
    return hs_emit(b, &hs_op_layer_norm, &attrs, sum, embedding_part(n, GAMMA, NULL),
                   embedding_part(n, BETA, NULL));
}

static const hs_onnx_op ops[] = {
    {"BiasGelu", gelu, 2, 2, HS_GELU},
    {"EmbedLayerNormalization", embed_norm, 1, POSITIONS + 1, false},
    {"FastGelu", gelu, 1, 2, HS_GELU_TANH},
    {"FusedConv", fused_conv, 2, 4, 0},
    {"FusedGemm", fused_gemm, 2, 3,
     .limits = "No Selu, Softsign, ThresholdedRelu, ScaledTanh or ParametricSoftplus"},
    {"FusedMatMul", fused_matmul, 2, 2, 0},
    {"Gelu", gelu, 1, 1, HS_GELU},
    {"QEmbedLayerNormalization", embed_norm, 1, QUANTIZED_INPUTS, true},
    {"QuickGelu", quick_gelu, 1, 1, 0},
    {"SkipLayerNormalization", skip_norm, 3, 5, false},
    {"SkipSimplifiedLayerNormalization", skip_norm, 3, 4, true},
    {0},
};

const hs_onnx_family hs_onnx_fused_ops = {
    .title = "ONNX Runtime's fused layers", .domain = "com.microsoft", .ops = ops};
