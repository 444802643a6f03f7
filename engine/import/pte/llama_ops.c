/* llama_ops.c - the attention and cache ops of ExecuTorch's language models.
 *
 * Tensors are [batch, tokens, heads, size]. A start position only ever makes masks and indices, so no shape
 * depends on it, and one variant serves every position. */
#include <math.h>

#include "engine/import/pte/call.h"
#include "engine/ops/heads.h"
#include "engine/ops/masks.h"
#include "engine/ops/quantize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/spans.h"
#include "engine/ops/stateful.h"
#include "engine/ops/strided.h"

enum {
    BATCH,
    TOKENS,
    SPLIT_TOKENS /* once the heads come first */
};

static hs_value *tensor(hs_pte_call *c, int arg)
{
    return hs_pte_tensor_arg(c, arg).value;
}

static hs_value *start_position(hs_pte_call *c, int arg)
{
    return hs_emit_cast(c->b, hs_pte_scalar(c, arg), HS_I64);
}

/* Caches */

static hs_value *written_from(hs_builder *b, hs_value *cache, hs_value *start, hs_value *fresh)
{
    hs_value *starts = hs_emit(b, &hs_op_expand, NULL, start, hs_emit_length(b, cache, BATCH));

    return hs_emit(b, &hs_op_write_cache, &(hs_write_cache_attrs){.axis = TOKENS}, cache, starts, fresh);
}

/* `places` is [batch, tokens]. */
static hs_value *written_at(hs_builder *b, hs_value *cache, hs_value *places, hs_value *fresh)
{
    hs_value *last = hs_emit_ints(b, &(int64_t){-1}, 1);
    hs_value *entries = hs_emit_reshape(b, hs_emit_positions(b, cache, BATCH), &(hs_shape){3, {-1, 1, 1}});

    places = hs_emit(b, &hs_op_unsqueeze, NULL, hs_emit_index_into(b, places, cache, TOKENS), last);
    entries = hs_emit(b, &hs_op_expand, NULL, entries, hs_emit_shape(b, places));
    return hs_emit(b, &hs_op_scatter_nd, &(hs_scatter_attrs){0}, cache,
                   hs_emit_concat(b, -1, entries, places), fresh);
}

/* The row's code says whether there are indices. What it returns means nothing. */
static hs_value *update_cache(hs_pte_call *c)
{
    hs_value *fresh = tensor(c, 0), *cache = tensor(c, 1);

    hs_pte_write(c, 1,
                 c->code ? written_at(c->b, cache, tensor(c, 3), fresh)
                         : written_from(c->b, cache, start_position(c, 2), fresh));
    return hs_emit_zeros(c->b, c->declared->dtype, &(hs_shape){1, {1}});
}

/* Attention */

/* From the mask's argument on, the three ops are alike. */
enum {
    MASK,
    IS_CAUSAL = 2,
    SCALE
};

static hs_value *swap_heads_and_tokens(hs_builder *b, hs_value *x)
{
    return hs_emit(b, &hs_op_transpose, &((hs_transpose_attrs){{4, {0, 2, 1, 3}}}), x);
}

/* The keys past the last query are the part of the cache that is not filled yet. */
static hs_value *bias_from_start(hs_builder *b, hs_value *q, hs_value *k, hs_value *start, bool is_causal)
{
    hs_value *queries = hs_emit_length(b, q, SPLIT_TOKENS);
    hs_value *latest = hs_emit_binary(b, HS_SUB, hs_emit_length(b, k, SPLIT_TOKENS), queries);

    start = hs_emit(b, &hs_op_within, NULL, start, hs_emit_scalar(b, HS_I64, 0), latest);

    hs_value *mask = is_causal ? hs_emit_mask_window(b, NULL, k, hs_emit_query_places(b, q, start), -1, 0)
                               : hs_emit_mask_lengths(b, NULL, k, hs_emit_binary(b, HS_ADD, start, queries));

    return hs_emit_masked_bias(b, NULL, mask, -INFINITY);
}

/* `qkv` and the result have their heads first. */
static hs_value *attend(hs_pte_call *c, hs_value *const *qkv, hs_value *start, int mask_arg)
{
    hs_builder *b = c->b;
    hs_value *q = qkv[0], *bias = hs_pte_optional_tensor(c, mask_arg + MASK).value;
    const bool is_causal = hs_pte_bool(c, mask_arg + IS_CAUSAL);
    const hs_head_attention_attrs attrs = {.phase = HS_ATTENDED_VALUES,
                                           .scale = (float)hs_pte_real_or(c, mask_arg + SCALE, 0)};

    if (bias && is_causal)
        return hs_builder_fail(b, HS_INVALID, "it has both a mask and is_causal");
    if (attrs.scale == 0 && !hs_pte_is_none(c, mask_arg + SCALE))
        q = hs_emit_with_number(b, HS_MUL, q, 0);
    /* Older exports cut the mask off at the last query. */
    bias = bias ? hs_emit(b, &hs_op_pad_bias, NULL, bias, qkv[1])
                : bias_from_start(b, q, qkv[1], start, is_causal);
    return hs_emit(b, &hs_op_head_attention, &attrs, q, qkv[1], qkv[2], bias);
}

static hs_value *attend_by_token(hs_pte_call *c, hs_value **qkv, hs_value *start, int mask_arg)
{
    for (int i = 0; i < 3; i++)
        qkv[i] = swap_heads_and_tokens(c->b, qkv[i]);
    return swap_heads_and_tokens(c->b, attend(c, qkv, start, mask_arg));
}

static hs_value *sdpa(hs_pte_call *c)
{
    hs_value *qkv[] = {tensor(c, 0), tensor(c, 1), tensor(c, 2)};

    return attend_by_token(c, qkv, start_position(c, 3), 4);
}

static hs_value *sdpa_with_cache(hs_pte_call *c)
{
    hs_value *qkv[3] = {tensor(c, 0)}, *start = start_position(c, 5);

    for (int fresh = 1; fresh <= 2; fresh++) {
        hs_value *cache = tensor(c, fresh + 2);

        qkv[fresh] = written_from(c->b, cache, start, tensor(c, fresh));
        hs_pte_write(c, fresh + 2, qkv[fresh]);
    }
    return attend_by_token(c, qkv, start, 7);
}

/* Each head of each token has a zero point and a scale. */
static hs_value *quantized_sdpa(hs_pte_call *c)
{
    enum {
        FIRST_ZERO = 8,
        HEADS_COME_FIRST = 14
    };
    hs_value *qkv[3], *start = start_position(c, 3);

    for (int i = 0; i < 3; i++) {
        const hs_quantized x = {.values = tensor(c, i),
                                .scale = tensor(c, FIRST_ZERO + 2 * i + 1),
                                .zero = tensor(c, FIRST_ZERO + 2 * i)};

        qkv[i] = hs_emit_dequantize(c->b, &(hs_quantize_attrs){.axis = -1, .block = INT32_MAX}, x);
    }
    return hs_pte_bool(c, HEADS_COME_FIRST) ? attend(c, qkv, start, 4) : attend_by_token(c, qkv, start, 4);
}

/* Linear attention */

/* From [batch, heads, tokens] and perhaps a size, to [batch, tokens, the rest]. */
static hs_value *packed(hs_builder *b, const hs_pte_tensor *x)
{
    const hs_transpose_attrs swap = {{x->rank == 3 ? 3 : 4, {0, 2, 1, 3}}};

    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){.zero_copies = true},
                   hs_emit(b, &hs_op_transpose, &swap, x->value), hs_emit_ints(b, (int64_t[]){0, 0, -1}, 3));
}

/* Its heads come before its tokens, and its decay is the factor itself. */
static hs_value *gated_delta_rule(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor q = hs_pte_tensor_arg(c, 0), k = hs_pte_tensor_arg(c, 1), v = hs_pte_tensor_arg(c, 2);
    const hs_pte_tensor decay = hs_pte_tensor_arg(c, 3), rate = hs_pte_tensor_arg(c, 4);
    const hs_linear_attention_attrs attrs = {.query_heads = q.sizes.dims[1],
                                             .key_heads = k.sizes.dims[1],
                                             .value_heads = v.sizes.dims[1],
                                             .scale = 1};
    hs_value *in[6] = {packed(b, &q)}, *out[2];

    in[1] = packed(b, &k);
    in[2] = packed(b, &v);
    in[3] = tensor(c, 5);
    in[4] = hs_emit_unary(b, HS_LOG, packed(b, &decay));
    in[5] = packed(b, &rate);
    hs_emit_node(b,
                 &(hs_node){.op = &hs_op_linear_attention,
                            .attrs = &attrs,
                            .input_count = 6,
                            .output_count = 2,
                            .inputs = in},
                 out);
    hs_pte_set_output(c, 1, out[1]);
    return hs_emit_split_heads(b, out[0], NULL, attrs.query_heads);
}

static const hs_pte_op ops[] = {
    {"llama::channelwise_gated_delta_rule.out", gated_delta_rule, .code = 0},
    {"llama::custom_quantized_sdpa.out", quantized_sdpa, .limits = "computed in FP32"},
    {"llama::custom_sdpa.out", sdpa, .code = 0},
    {"llama::gated_delta_rule.out", gated_delta_rule, .code = 0},
    {"llama::sdpa_with_kv_cache.out", sdpa_with_cache, .code = 0},
    {"llama::update_cache.out", update_cache, .code = false},
    {"llama::update_cache_with_indices.out", update_cache, .code = true},
    {0},
};

const hs_pte_family hs_pte_llama_ops = {.title = "Language models", .ops = ops};
