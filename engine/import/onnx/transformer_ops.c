/* transformer_ops.c - ONNX's attention, and the other layers of language models. */
#include <math.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/heads.h"
#include "engine/ops/masks.h"
#include "engine/ops/products.h"
#include "engine/ops/rotary.h"
#include "engine/ops/spans.h"
#include "engine/ops/stateful.h"

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_LENGTHS
};

static int64_t int_at_least(hs_onnx_node *n, const char *name, int64_t least)
{
    const int64_t value = hs_onnx_int(n, name, least);

    if (value < least)
        hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" must be at least %d", name, (int)least);
    return value;
}

static hs_value *given_bias(hs_onnx_node *n, hs_value *k)
{
    hs_value *bias = n->in[MASK];

    if (!bias)
        return NULL;
    if (bias->dtype == HS_BOOL)
        bias = hs_emit_masked_bias(n->b, NULL, bias, -INFINITY);
    if (!hs_dtype_is_float(bias->dtype))
        bias = hs_emit_cast(n->b, bias, HS_F32);
    return n->opset < 24 ? bias : hs_emit(n->b, &hs_op_pad_bias, NULL, bias, k);
}

/* How many keys come before the first query. */
static hs_value *first_place(hs_onnx_node *n, hs_value *q)
{
    if (n->in[KEY_LENGTHS])
        return hs_emit_binary(n->b, HS_SUB, n->in[KEY_LENGTHS], hs_emit_length(n->b, q, 2));
    return n->in[PAST_KEY] ? hs_emit_length(n->b, n->in[PAST_KEY], 2) : hs_emit_scalar(n->b, HS_I64, 0);
}

static hs_value *attention_bias(hs_onnx_node *n, hs_value *q, hs_value *k, bool *out_may_see_nothing)
{
    hs_builder *b = n->b;
    const int64_t before = int_at_least(n, "left_window_size", -1),
                  after = int_at_least(n, "right_window_size", -1);
    hs_value *mask = hs_emit_mask_window(b, NULL, k, hs_emit_query_places(b, q, first_place(n, q)), before,
                                         hs_onnx_flag(n, "is_causal", false) ? 0 : after);

    if (n->in[KEY_LENGTHS])
        mask = hs_emit_mask_lengths(b, mask, k, n->in[KEY_LENGTHS]);
    *out_may_see_nothing = n->in[MASK] || n->in[KEY_LENGTHS] || before >= 0;
    return hs_emit_masked_bias(b, given_bias(n, k), mask, -INFINITY);
}

static hs_value *attention(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const int64_t key_heads = hs_onnx_int(n, "kv_num_heads", 0),
                  phase = hs_onnx_int(n, "qk_matmul_output_mode", 0);
    hs_head_attention_attrs attrs = {.phase = HS_ATTENDED_VALUES,
                                     .scale = hs_onnx_float(n, "scale", 0),
                                     .softcap = hs_onnx_float(n, "softcap", 0)};

    if (!n->in[PAST_KEY] != !n->in[PAST_VALUE] || (n->in[PAST_KEY] && n->in[KEY_LENGTHS]))
        return hs_builder_fail(b, HS_INVALID,
                               "past_key and past_value go together, and not with nonpad_kv_seqlen");
    if (phase < HS_SCALED_SCORES || phase > HS_PROBABILITIES)
        return hs_builder_fail(b, HS_INVALID, "attribute \"qk_matmul_output_mode\" must be from 0 to 3");

    hs_value *q = hs_emit_split_heads(b, n->in[QUERY], NULL, hs_onnx_int(n, "q_num_heads", 0));
    hs_value *k = hs_emit_concat(b, 2, n->in[PAST_KEY], hs_emit_split_heads(b, n->in[KEY], NULL, key_heads));
    hs_value *v =
        hs_emit_concat(b, 2, n->in[PAST_VALUE], hs_emit_split_heads(b, n->in[VALUE], NULL, key_heads));
    hs_value *bias = attention_bias(n, q, k, &attrs.may_see_nothing);

    /* Here a scale of 0 means what it says. */
    if (hs_onnx_float(n, "scale", 1) == 0)
        q = hs_emit_with_number(b, HS_MUL, q, 0);

    hs_value *y = hs_emit(b, &hs_op_head_attention, &attrs, q, k, hs_emit_cast(b, v, q->dtype), bias);

    attrs.phase = phase;
    hs_onnx_set_output(n, 1, k);
    hs_onnx_set_output(n, 2, v);
    hs_onnx_set_output(n, 3,
                       hs_emit(b, &hs_op_head_attention, &attrs, q, k, hs_emit_cast(b, v, q->dtype), bias));
    return hs_emit(b, &hs_op_merge_heads, NULL, y, n->in[QUERY]);
}

static hs_value *rotary_embedding(hs_onnx_node *n)
{
    const hs_rotary_attrs attrs = {.heads = int_at_least(n, "num_heads", 0),
                                   .width = int_at_least(n, "rotary_embedding_dim", 0),
                                   .interleaved = hs_onnx_flag(n, "interleaved", false)};

    return hs_emit_list(n->b, &hs_op_rotary, &attrs, n->in, 4);
}

static hs_value *linear_attention(hs_onnx_node *n)
{
    enum {
        STATE = 3,
        DECAY,
        BETA,
        INPUTS
    };
    hs_builder *b = n->b;
    const int rule =
        hs_onnx_choice(n, "update_rule", HS_ONNX_NAMES("gated_delta", "gated", "delta", "linear"));
    const bool decays = rule < 2, corrects = rule % 2 == 0;
    const hs_dtype state_dtype = n->in[n->in[STATE] ? STATE : QUERY]->dtype;
    hs_linear_attention_attrs attrs = {.query_heads = hs_onnx_required_int(n, "q_num_heads"),
                                       .key_heads = hs_onnx_required_int(n, "kv_num_heads"),
                                       .value_heads = hs_onnx_int(n, "v_num_heads", 0),
                                       .scale = hs_onnx_float(n, "scale", 0)};
    hs_value *inputs[INPUTS], *outputs[3];
    const hs_node node = {.op = &hs_op_linear_attention,
                          .attrs = &attrs,
                          .inputs = inputs,
                          .input_count = INPUTS,
                          .output_count = n->output_count > 2 ? 3 : 2};

    if (decays != (n->in[DECAY] != NULL) || corrects != (n->in[BETA] != NULL))
        return hs_builder_fail(b, HS_INVALID, "this update_rule takes %s decay and %s beta",
                               decays ? "a" : "no", corrects ? "a" : "no");
    if (attrs.value_heads == 0)
        attrs.value_heads = attrs.key_heads;
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = n->in[i] ? hs_emit_cast(b, n->in[i], HS_F32) : NULL;
    hs_emit_node(b, &node, outputs);
    for (int i = 1; i < node.output_count; i++)
        hs_onnx_set_output(n, i, hs_emit_cast(b, outputs[i], state_dtype));
    return hs_emit_cast(b, outputs[0], n->in[QUERY]->dtype);
}

static hs_value *causal_conv(hs_onnx_node *n)
{
    const bool activates = hs_onnx_choice(n, "activation", HS_ONNX_NAMES("none", "silu", "swish"));
    const hs_causal_conv_attrs attrs = {int_at_least(n, "dilation", 1)};
    hs_value *outputs[2];

    hs_emit_node(
        n->b,
        &(hs_node){
            .op = &hs_op_causal_conv, .attrs = &attrs, .inputs = n->in, .input_count = 4, .output_count = 2},
        outputs);
    hs_onnx_set_output(n, 1, outputs[1]);
    return activates ? hs_emit_unary(n->b, HS_SILU, outputs[0]) : outputs[0];
}

static hs_value *grouped_matmul(hs_onnx_node *n)
{
    const hs_grouped_matmul_attrs attrs = {hs_onnx_int(n, "transB", 0)};
    hs_value *y = hs_emit_list(n->b, &hs_op_grouped_matmul, &attrs, n->in, 3);

    return n->in[3] ? hs_emit_binary(n->b, HS_ADD, y, hs_emit_lookup(n->b, n->in[3], n->in[2])) : y;
}

/* ONNX Runtime's own, though it is in the default domain. */
static hs_value *simplified_layer_norm(hs_onnx_node *n)
{
    hs_onnx_only_attrs(n, HS_ONNX_NAMES("axis", "epsilon", "stash_type"));
    return hs_onnx_translate_as(n, "RMSNormalization");
}

static const hs_onnx_op ops[] = {
    {"Attention", attention, 3, 7,
     .limits = "The softmax is in FP32, or FP64 for FP64, whatever `softmax_precision` says"},
    {"CausalConvWithState", causal_conv, 2, 4, 0},
    {"GroupedMatMul", grouped_matmul, 3, 4,
     .limits = "With more choices than groups, it multiplies by every group"},
    {"LinearAttention", linear_attention, 3, 6, 0},
    {"RotaryEmbedding", rotary_embedding, 3, 4, 0},
    {"SimplifiedLayerNormalization", simplified_layer_norm, 2, 2, 0},
    {0},
};

const hs_onnx_family hs_onnx_transformer_ops = {
    .title = "Attention and language models", .domain = "", .ops = ops};
