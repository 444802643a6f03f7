/* fused_attention_ops.c - the forms of attention that ONNX Runtime's tools leave in a model. */
#include <float.h>
#include <math.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/heads.h"
#include "engine/ops/integer.h"
#include "engine/ops/masks.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/rotary.h"
#include "engine/ops/spans.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PARTS
};

enum {
    TOKENS_AXIS = 2
};

/* What Attention, QAttention and MultiHeadAttention come down to. */
typedef struct operands {
    hs_value *packed[PARTS], *biases[PARTS], *past[PARTS];
    hs_value *key_mask, *score_bias;
} operands;

/* The last query sees every key, even if there are more new keys than queries. */
static hs_value *causal_mask(hs_builder *b, hs_value *q, hs_value *k, hs_value *past)
{
    hs_value *start = past ? hs_emit_length(b, past, TOKENS_AXIS) : hs_emit_scalar(b, HS_I64, 0);
    hs_value *places = hs_emit_query_places(b, q, start);
    hs_value *last = hs_emit_span(b, places, TOKENS_AXIS, -1, INT64_MAX);

    places = hs_emit_where(b, hs_emit_binary(b, HS_EQUAL, places, last), hs_emit_length(b, k, TOKENS_AXIS),
                           places);
    return hs_emit_mask_window(b, NULL, k, places, -1, 0);
}

/* Padding is only made unlikely, so a query that is padding itself still attends to something. */
static hs_value *score_bias(hs_onnx_node *n, const operands *x, hs_value *q, hs_value *k)
{
    hs_builder *b = n->b;
    hs_value *mask = x->key_mask ? hs_emit(b, &hs_op_key_mask, NULL, x->key_mask, k) : NULL;
    hs_value *bias =
        hs_emit_masked_bias(b, x->score_bias, mask, hs_onnx_float(n, "mask_filter_value", -10000));

    mask = hs_onnx_flag(n, "unidirectional", false) ? causal_mask(b, q, k, x->past[KEY]) : NULL;
    return hs_emit_masked_bias(b, bias, mask, -FLT_MAX);
}

/* Also gives the keys and values with their past, and the scores in the query's place. */
static hs_value *attend(hs_onnx_node *n, const operands *x, hs_value *out[PARTS])
{
    hs_builder *b = n->b;
    const int64_t heads = hs_onnx_required_int(n, "num_heads");
    hs_head_attention_attrs attrs = {.phase = HS_ATTENDED_VALUES, .scale = hs_onnx_float(n, "scale", 0)};

    for (int i = 0; i < PARTS; i++)
        out[i] = hs_emit_concat(b, TOKENS_AXIS, x->past[i],
                                hs_emit_split_heads(b, x->packed[i], x->biases[i], heads));

    hs_value *inputs[] = {out[QUERY], out[KEY], out[VALUE], score_bias(n, x, out[QUERY], out[KEY])};
    hs_value *y = hs_emit_list(b, &hs_op_head_attention, &attrs, inputs, HS_COUNT_OF(inputs));

    attrs.phase = HS_BIASED_SCORES;
    out[QUERY] = hs_emit_list(b, &hs_op_head_attention, &attrs, inputs, HS_COUNT_OF(inputs));
    return hs_emit(b, &hs_op_merge_heads, NULL, y, x->packed[QUERY]);
}

/* For `projected` queries, keys and values side by side, and a `past` that stacks keys on values. */
static hs_value *attend_to_self(hs_onnx_node *n, operands *x, hs_value *projected, hs_value *past)
{
    hs_builder *b = n->b;
    const hs_ints sizes = hs_onnx_ints(n, "qkv_hidden_sizes");
    hs_value *first_axis = hs_emit_ints(b, (int64_t[]){0}, 1), *present[PARTS];

    hs_onnx_refuse_attr(n, "do_rotary");
    hs_onnx_refuse_attr(n, "past_present_share_buffer");
    if (n->in[2])
        projected = hs_emit_binary(b, HS_ADD, projected, n->in[2]);
    hs_emit_parts(b, projected, 2, sizes.count ? hs_emit_ints(b, sizes.at, sizes.count) : NULL, PARTS,
                  x->packed);
    if (past)
        hs_emit_parts(b, past, 0, NULL, 2, &x->past[KEY]);
    for (int i = KEY; i <= VALUE && past; i++)
        x->past[i] = hs_emit(b, &hs_op_squeeze, NULL, x->past[i], first_axis);

    hs_value *y = attend(n, x, present);

    if (n->output_count > 1)
        n->out[1] = hs_emit_concat(b, 0, hs_emit(b, &hs_op_unsqueeze, NULL, present[KEY], first_axis),
                                   hs_emit(b, &hs_op_unsqueeze, NULL, present[VALUE], first_axis));
    return y;
}

#define SELF_ATTENTION_ATTRS                                                                                 \
    "num_heads", "scale", "unidirectional", "mask_filter_value", "do_rotary", "past_present_share_buffer"

static hs_value *attention(hs_onnx_node *n)
{
    operands x = {.key_mask = n->in[3], .score_bias = n->in[5]};

    hs_onnx_only_attrs(n, HS_ONNX_NAMES(SELF_ATTENTION_ATTRS, "qkv_hidden_sizes", "rotary_embedding_dim"));
    hs_onnx_refuse_inputs(n, 6, HS_ONNX_NAMES("past_sequence_length"));
    return attend_to_self(n, &x, hs_emit_list(n->b, &hs_op_matmul, &(hs_matmul_attrs){0}, n->in, 2),
                          n->in[4]);
}

static hs_value *quantized_attention(hs_onnx_node *n)
{
    const hs_quantized input = {.values = n->in[0], .scale = n->in[3], .zero = n->in[6]},
                       weights = {.values = n->in[1], .scale = n->in[4], .zero = n->in[7]};
    hs_value *projected = hs_emit_cast(n->b, hs_emit_quantized_matmul(n->b, input, weights), n->in[2]->dtype);

    hs_onnx_only_attrs(n, HS_ONNX_NAMES(SELF_ATTENTION_ATTRS));
    return attend_to_self(n, &(operands){.key_mask = n->in[5]}, projected, n->in[8]);
}

/* The keys' part is as wide as the queries', and the values' is the rest. */
static void cut_bias(hs_builder *b, hs_value *bias, operands *x)
{
    hs_value *width = hs_emit_length(b, x->packed[QUERY], -1),
             *both = hs_emit_binary(b, HS_ADD, width, width);
    hs_value *rest = hs_emit_binary(b, HS_SUB, hs_emit_length(b, bias, 0), both);

    hs_emit_parts(b, bias, 0, hs_emit_concat(b, 0, hs_emit_concat(b, 0, width, width), rest), PARTS,
                  x->biases);
}

static hs_value *multi_head_attention(hs_onnx_node *n)
{
    operands x = {.packed = {n->in[0], n->in[1], n->in[2]},
                  .past = {NULL, n->in[6], n->in[7]},
                  .key_mask = n->in[4],
                  .score_bias = n->in[5]};
    hs_value *results[PARTS];

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("num_heads", "scale", "unidirectional", "mask_filter_value"));
    hs_onnx_refuse_inputs(n, 8, HS_ONNX_NAMES("past_sequence_length", "cache_indirection"));
    if (!x.packed[KEY] || !x.packed[VALUE])
        return hs_builder_fail(n->b, HS_UNSUPPORTED, "inputs \"key\" and \"value\" must each be given apart");
    if (n->in[3])
        cut_bias(n->b, n->in[3], &x);

    hs_value *y = attend(n, &x, results);

    hs_onnx_set_output(n, 1, results[KEY]);
    hs_onnx_set_output(n, 2, results[VALUE]);
    hs_onnx_set_output(n, 3, results[QUERY]);
    return y;
}

static hs_value *rotary_embedding(hs_onnx_node *n)
{
    hs_onnx_only_attrs(
        n, HS_ONNX_NAMES("num_heads", "rotary_embedding_dim", "interleaved", "scale", "is_packed_batching"));
    hs_onnx_refuse_attr(n, "is_packed_batching");
    if (hs_onnx_float(n, "scale", 1) != 1)
        return hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"scale\" is not supported");

    hs_value *positions = n->in[1];

    n->in[1] = n->in[2];
    n->in[2] = n->in[3];
    n->in[3] = positions;
    return hs_onnx_translate_as(n, "RotaryEmbedding");
}

/* GroupQueryAttention. Its caches may be longer than what they hold, and each entry has its own length. */

enum {
    PAST_KEY = PARTS,
    PAST_VALUE,
    LAST_PLACES,
    TOTAL_LENGTH,
    COSINES,
    SINES,
    POSITIONS,
    SCORE_BIAS,
    SINKS,
    FIRST_REFUSED
};

static void split_group_heads(hs_onnx_node *n, hs_value *out[PARTS])
{
    const int64_t queries = hs_onnx_required_int(n, "num_heads"),
                  keys = hs_onnx_required_int(n, "kv_num_heads");
    const int64_t heads[PARTS] = {queries, keys, keys};

    if (queries < 1 || keys < 1 || queries > INT32_MAX || keys > queries || !n->in[KEY] != !n->in[VALUE])
        hs_builder_fail(n->b, HS_INVALID,
                        "the numbers of heads are out of range, or only one of key and value is given");
    for (int i = 0; i < PARTS; i++)
        out[i] = n->in[i] ? hs_emit_split_heads(n->b, n->in[i], NULL, heads[i]) : &n->b->placeholder;
    if (!n->in[KEY] && !n->b->failed)
        hs_emit_parts(n->b, hs_emit_split_heads(n->b, n->in[QUERY], NULL, queries + 2 * keys), 1,
                      hs_emit_ints(n->b, heads, PARTS), PARTS, out);
}

static hs_value *rotary_positions(hs_onnx_node *n, hs_value *q, hs_value *places)
{
    hs_builder *b = n->b;
    hs_value *given = n->in[POSITIONS];

    if (!given)
        return hs_emit(b, &hs_op_squeeze, NULL, places, hs_emit_ints(b, (int64_t[]){1, 3}, 2));

    /* For a prompt with nothing before it, only the first position counts. */
    hs_value *first = hs_emit_span(b, hs_emit_span(b, given, 0, 0, 1), -1, 0, 1);
    hs_value *is_prompt = hs_emit_binary(b, HS_EQUAL, hs_emit_cast(b, n->in[TOTAL_LENGTH], HS_I64),
                                         hs_emit_length(b, q, TOKENS_AXIS));

    return hs_emit_where(b, is_prompt, hs_emit_binary(b, HS_ADD, first, hs_emit_positions(b, q, TOKENS_AXIS)),
                         given);
}

static void rotate(hs_onnx_node *n, hs_value *x[PARTS], hs_value *places)
{
    const hs_rotary_attrs attrs = {.width = HS_UNKNOWN,
                                   .interleaved = hs_onnx_flag(n, "rotary_interleaved", false)};
    hs_value *positions = rotary_positions(n, x[QUERY], places);

    for (int i = QUERY; i <= KEY; i++)
        x[i] = hs_emit(n->b, &hs_op_rotary, &attrs, x[i], n->in[COSINES], n->in[SINES], positions);
}

/* How many tokens are new: the keys and values must have as many as the queries. */
static hs_value *new_tokens(hs_builder *b, hs_value *const x[PARTS])
{
    hs_value *count = hs_emit_length(b, x[QUERY], TOKENS_AXIS);

    for (int i = KEY; i <= VALUE; i++)
        count = hs_emit(b, &hs_op_within, NULL, hs_emit_length(b, x[i], TOKENS_AXIS), count, count);
    return count;
}

static hs_value *updated_cache(hs_onnx_node *n, hs_value *past, hs_value *fresh, hs_value *starts)
{
    hs_builder *b = n->b;

    past = past ? past : hs_emit_span(b, fresh, TOKENS_AXIS, 0, 0);

    hs_value *capacity = hs_emit_binary(b, HS_MAXIMUM, hs_emit_cast(b, n->in[TOTAL_LENGTH], HS_I64),
                                        hs_emit_length(b, past, TOKENS_AXIS));

    return hs_emit(b, &hs_op_update_cache, NULL, past, fresh, starts, capacity);
}

static hs_value *group_bias(hs_onnx_node *n, hs_value *k, hs_value *lengths, hs_value *places)
{
    hs_builder *b = n->b;
    const int64_t window = hs_onnx_int(n, "local_window_size", -1);
    hs_value *mask = hs_emit_mask_lengths(b, NULL, k, lengths);
    hs_value *bias = n->in[SCORE_BIAS] ? hs_emit(b, &hs_op_pad_bias, NULL, n->in[SCORE_BIAS], k) : NULL;

    if (window == 0)
        return hs_builder_fail(b, HS_INVALID, "attribute \"local_window_size\" leaves no key to attend to");
    if (hs_onnx_flag(n, "causal", true))
        mask = hs_emit_mask_window(b, mask, k, places, window > 0 ? window - 1 : -1, 0);
    else if (window > 0)
        return hs_builder_fail(b, HS_INVALID, "attribute \"local_window_size\" needs causal attention");
    return hs_emit_masked_bias(b, bias, mask, -INFINITY);
}

static void refuse_group_extras(hs_onnx_node *n)
{
    hs_onnx_only_attrs(n, HS_ONNX_NAMES("num_heads", "kv_num_heads", "scale", "softcap", "causal",
                                        "local_window_size", "do_rotary", "rotary_interleaved",
                                        "smooth_softmax", "qk_output", "sliding_window_cache", "k_quant_type",
                                        "v_quant_type", "kv_cache_bit_width", "qk_norm_epsilon"));
    hs_onnx_refuse_attr(n, "qk_output");
    hs_onnx_refuse_attr(n, "sliding_window_cache");
    hs_onnx_choice(n, "k_quant_type", HS_ONNX_NAMES("NONE"));
    hs_onnx_choice(n, "v_quant_type", HS_ONNX_NAMES("NONE"));
    hs_onnx_refuse_inputs(
        n, FIRST_REFUSED,
        HS_ONNX_NAMES("k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"));
}

static hs_value *group_query_attention(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_head_attention_attrs attrs = {.phase = HS_ATTENDED_VALUES,
                                           .scale = hs_onnx_float(n, "scale", 0),
                                           .softcap = hs_onnx_float(n, "softcap", 0),
                                           .may_see_nothing = true};
    hs_value *x[PARTS], *sinks = n->in[SINKS];

    refuse_group_extras(n);
    if (!n->in[LAST_PLACES] || !n->in[TOTAL_LENGTH])
        return hs_builder_fail(b, HS_INVALID,
                               "inputs \"seqlens_k\" and \"total_sequence_length\" are needed");
    split_group_heads(n, x);

    hs_value *last = hs_emit_flat(b, hs_emit_cast(b, n->in[LAST_PLACES], HS_I64));
    hs_value *lengths = hs_emit_with_number(b, HS_ADD, last, 1);
    /* A prompt that is padded at its end is shorter than the queries. */
    hs_value *starts =
        hs_emit_with_number(b, HS_MAXIMUM, hs_emit_binary(b, HS_SUB, lengths, new_tokens(b, x)), 0);
    hs_value *places = hs_emit_query_places(b, x[QUERY], starts);

    if (hs_onnx_flag(n, "do_rotary", false))
        rotate(n, x, places);
    for (int i = KEY; i <= VALUE; i++) {
        x[i] = updated_cache(n, n->in[PAST_KEY + i - KEY], x[i], starts);
        hs_onnx_set_output(n, i, x[i]);
    }
    if (!sinks && hs_onnx_int(n, "smooth_softmax", 0) == 1)
        sinks = hs_emit_scalar(b, x[QUERY]->dtype, 0);
    lengths = hs_emit_with_number(b, HS_ADD, hs_emit_index_into(b, last, x[KEY], TOKENS_AXIS), 1);

    hs_value *y = hs_emit(b, &hs_op_head_attention, &attrs, x[QUERY], x[KEY], x[VALUE],
                          group_bias(n, x[KEY], lengths, places), sinks);

    return hs_emit(b, &hs_op_merge_heads, NULL, y, n->in[QUERY]);
}

static const hs_onnx_op ops[] = {
    {"Attention", attention, 2, 7, .limits = "No `do_rotary`, `past_present_share_buffer` or 4-D mask"},
    {"GroupQueryAttention", group_query_attention, 1, 17,
     .limits = "No quantised, windowed or shared cache, `qk_output`, `query_seqlens` or norm weights"},
    {"MultiHeadAttention", multi_head_attention, 1, 10,
     .limits = "No packed inputs, `past_sequence_length` or `cache_indirection`"},
    {"QAttention", quantized_attention, 5, 9,
     .limits = "No `do_rotary`, `past_present_share_buffer` or 4-D mask"},
    {"RotaryEmbedding", rotary_embedding, 4, 4, .limits = "No `scale` or `is_packed_batching`"},
    {0},
};

const hs_onnx_family hs_onnx_fused_attention_ops = {
    .title = "ONNX Runtime's attention", .domain = "com.microsoft", .ops = ops};
