#include "engine/import/huggingface/encoder.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "engine/ops/attention.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/heads.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"
#include "engine/ops/strided.h"

enum {
    TOKEN_AXIS = 1 /* of padded tensors */
};

static const char *checked_name(const hs_hf_encoder *encoder, const char *name)
{
    if (!name)
        hs_builder_out_of_memory(encoder->b);
    return name ? name : "";
}

const char *hs_hf_module(const hs_hf_encoder *encoder, const char *name)
{
    return checked_name(encoder, hs_zone_printf(encoder->names, "%s%s", encoder->prefix, name));
}

static const char *layer_module(const hs_hf_encoder *encoder, int64_t layer, const char *name)
{
    return checked_name(encoder, hs_zone_printf(encoder->names, "%s%s.%" PRId64 ".%s", encoder->prefix,
                                                encoder->config->family->layer->list, layer, name));
}

static hs_value *matrix(const hs_hf_encoder *encoder, const char *module, int64_t rows, int64_t columns)
{
    return hs_hf_emit_parameter(encoder->b, encoder->checkpoint, module, "weight",
                                &(hs_shape){2, {rows, columns}});
}

static hs_value *vector(const hs_hf_encoder *encoder, const char *module, const char *parameter, int64_t size)
{
    return hs_hf_emit_parameter(encoder->b, encoder->checkpoint, module, parameter, &(hs_shape){1, {size}});
}

static bool skips_filler(const hs_hf_encoder *encoder)
{
    return encoder->is_packed && !encoder->computes_filler;
}

hs_value *hs_hf_emit_dense(const hs_hf_encoder *encoder, hs_value *x, const hs_hf_dense *dense)
{
    const hs_matmul_attrs attrs = {.activation.kind = dense->activation, .transpose_b = true};
    hs_value *weight =
        matrix(encoder, dense->weight_module ? dense->weight_module : dense->module, dense->out, dense->in);
    hs_value *bias =
        vector(encoder, dense->bias_module ? dense->bias_module : dense->module, "bias", dense->out);

    encoder->b->name = dense->module;
    if (skips_filler(encoder))
        return hs_emit(encoder->b, &hs_op_ragged_matmul, &attrs, x, weight, bias, dense->residual,
                       encoder->rows_used);
    return hs_emit(encoder->b, &hs_op_matmul, &attrs, x, weight, bias, dense->residual);
}

hs_value *hs_hf_emit_norm(const hs_hf_encoder *encoder, hs_value *x, const char *module)
{
    const hs_norm_attrs attrs = {.axis = -1, .epsilon = encoder->config->epsilon};
    hs_value *scale = vector(encoder, module, "weight", encoder->config->hidden);
    hs_value *bias = vector(encoder, module, "bias", encoder->config->hidden);

    encoder->b->name = module;
    if (skips_filler(encoder))
        return hs_emit(encoder->b, &hs_op_ragged_layer_norm, &attrs, x, scale, bias, NULL,
                       encoder->rows_used);
    return hs_emit(encoder->b, &hs_op_layer_norm, &attrs, x, scale, bias);
}

hs_value *hs_hf_emit_cleared(const hs_hf_encoder *encoder, hs_value *x)
{
    return encoder->is_packed
               ? hs_emit(encoder->b, &hs_op_ragged_clear, NULL, x, NULL, NULL, NULL, encoder->rows_used)
               : x;
}

/* Embeddings */

static void lay_out_texts(hs_hf_encoder *encoder)
{
    const hs_hf_config *config = encoder->config;
    const hs_ragged_layout_attrs attrs = {.longest = config->max_tokens,
                                          .pad_id = config->family->counts_from_pad ? config->pad_id : -1};

    encoder->b->name = "lengths";
    hs_emit_node(encoder->b,
                 &(hs_node){.op = &hs_op_ragged_layout,
                            .attrs = &attrs,
                            .inputs = (hs_value *[]){encoder->ids, encoder->lengths},
                            .input_count = 2,
                            .output_count = HS_RAGGED_OUTPUTS},
                 encoder->layout);
    encoder->rows_used = encoder->layout[HS_RAGGED_ROWS_USED];
}

static hs_value *padded_positions(const hs_hf_encoder *encoder)
{
    hs_builder *b = encoder->b;
    const double pad_id = (double)encoder->config->pad_id;

    if (!encoder->config->family->counts_from_pad)
        return hs_emit_positions(b, encoder->ids, TOKEN_AXIS);

    hs_value *is_token =
        hs_emit_cast(b, hs_emit_not(b, hs_emit_with_number(b, HS_EQUAL, encoder->ids, pad_id)), HS_I64);
    hs_value *count =
        hs_emit(b, &hs_op_cumsum, &(hs_cumsum_attrs){0}, is_token, hs_emit_scalar(b, HS_I64, TOKEN_AXIS));

    return hs_emit_with_number(b, HS_ADD, hs_emit_binary(b, HS_MUL, count, is_token), pad_id);
}

static hs_value *look_up(const hs_hf_encoder *encoder, const char *table, int64_t rows, hs_value *indices)
{
    encoder->b->name = hs_hf_module(encoder, table);
    return hs_emit_lookup(encoder->b, matrix(encoder, encoder->b->name, rows, encoder->config->hidden),
                          indices);
}

static hs_value *embed(const hs_hf_encoder *encoder)
{
    hs_builder *b = encoder->b;
    const hs_hf_config *config = encoder->config;
    hs_value *x = look_up(encoder, "embeddings.word_embeddings", config->vocabulary, encoder->ids);

    if (config->types > 0) {
        hs_value *types = encoder->types ? encoder->types : hs_emit_scalar(b, HS_I64, 0);

        x = hs_emit_binary(b, HS_ADD, x,
                           look_up(encoder, "embeddings.token_type_embeddings", config->types, types));
    }

    hs_value *positions =
        encoder->is_packed ? encoder->layout[HS_RAGGED_POSITIONS] : padded_positions(encoder);

    x = hs_emit_binary(b, HS_ADD, x,
                       look_up(encoder, "embeddings.position_embeddings", config->positions, positions));
    return hs_hf_emit_norm(encoder, x, hs_hf_module(encoder, "embeddings.LayerNorm"));
}

/* Attention */

/* Half of the 32 buckets are for keys after the query. In each half, eight are for the distances below 8, and
 * the rest widen by a factor of the square root of 2. */
static int32_t bucket_of(int64_t key_less_query)
{
    static const int64_t starts[] = {1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91};
    int32_t bucket = key_less_query > 0 ? 16 : 0;

    for (size_t i = 0; i < HS_COUNT_OF(starts); i++)
        bucket += llabs(key_less_query) >= starts[i];
    return bucket;
}

/* MPNet's bias, as RaggedAttention takes it. */
static hs_value *bias_by_distance(const hs_hf_encoder *encoder)
{
    hs_builder *b = encoder->b;
    const hs_hf_config *config = encoder->config;
    const int64_t count = 2 * config->max_tokens - 1;
    int32_t *buckets = malloc((size_t)count * sizeof *buckets);

    if (!buckets)
        return hs_builder_out_of_memory(b);
    for (int64_t i = 0; i < count; i++)
        buckets[i] = bucket_of(i - (config->max_tokens - 1));
    b->name = hs_hf_module(encoder, "encoder.relative_attention_bias");

    hs_value *indices =
        hs_emit_tensor(b, &(hs_tensor){.dtype = HS_I32, .shape = {1, {count}}, .data = buckets});
    hs_value *table = matrix(encoder, b->name, config->buckets, config->heads);

    free(buckets);
    table = hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, table);
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, table, indices);
}

/* What is added to the scores of padded texts. It broadcasts to [batch, heads, queries, keys]. */
static hs_value *padded_bias(const hs_hf_encoder *encoder, hs_value *by_distance, bool first_only)
{
    hs_builder *b = encoder->b;
    hs_value *mask = hs_emit(b, &hs_op_unsqueeze, NULL, encoder->mask, hs_emit_ints(b, (int64_t[]){1, 2}, 2));
    hs_value *bias = hs_emit_where(b, hs_emit_cast(b, mask, HS_BOOL), hs_emit_scalar(b, HS_F32, 0),
                                   hs_emit_scalar(b, HS_F32, -FLT_MAX));

    if (!by_distance)
        return bias;

    const int64_t reach = encoder->config->max_tokens - 1;
    hs_value *keys = hs_emit_positions(b, encoder->ids, TOKEN_AXIS);
    hs_value *queries = hs_emit(b, &hs_op_unsqueeze, NULL, first_only ? hs_emit_span(b, keys, 0, 0, 1) : keys,
                                hs_emit_ints(b, &(int64_t){1}, 1));
    hs_value *distances =
        hs_emit_binary(b, HS_SUB, hs_emit_with_number(b, HS_ADD, keys, (double)reach), queries);

    return hs_emit_binary(b, HS_ADD, bias,
                          hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, by_distance, distances));
}

typedef struct attention {
    hs_value *q, *k, *v;
    hs_value *by_distance; /* or NULL */
    bool first_only;
} attention;

static hs_value *attend(const hs_hf_encoder *encoder, const attention *in)
{
    hs_builder *b = encoder->b;
    const int64_t heads = encoder->config->heads, size = encoder->config->hidden / heads;
    const float scale = (float)(1 / sqrt((double)size));

    if (encoder->is_packed) {
        const hs_ragged_attention_attrs attrs = {.heads = heads,
                                                 .longest = encoder->config->max_tokens,
                                                 .scale = scale,
                                                 .has_first_queries_only = in->first_only};
        hs_value *y = hs_emit(b, &hs_op_ragged_attention, &attrs, in->q, in->k, in->v,
                              encoder->layout[HS_RAGGED_OFFSETS], in->by_distance);

        return encoder->computes_filler ? hs_hf_emit_cleared(encoder, y) : y;
    }

    hs_value *q = hs_emit_split_heads(b, in->q, NULL, heads), *k = hs_emit_split_heads(b, in->k, NULL, heads);
    hs_value *v = hs_emit_split_heads(b, in->v, NULL, heads);
    hs_value *bias = padded_bias(encoder, in->by_distance, in->first_only);
    hs_value *y = hs_emit(b, &hs_op_attention, &(hs_attention_attrs){.scale = scale}, q, k, v, bias);

    return hs_emit(b, &hs_op_merge_heads, NULL, y, in->q);
}

/* Layers */

static hs_value *project(const hs_hf_encoder *encoder, hs_value *x, int64_t layer, const char *name,
                         hs_value *residual)
{
    const int64_t hidden = encoder->config->hidden;

    return hs_hf_emit_dense(
        encoder, x,
        &(hs_hf_dense){
            .module = layer_module(encoder, layer, name), .in = hidden, .out = hidden, .residual = residual});
}

/* A padded result keeps its axis of tokens. */
static hs_value *keep_first_tokens(hs_hf_encoder *encoder, hs_value *x)
{
    if (!encoder->is_packed)
        return hs_emit_span(encoder->b, x, TOKEN_AXIS, 0, 1);
    encoder->rows_used = encoder->layout[HS_RAGGED_SEQUENCES_USED];
    return hs_emit(encoder->b, &hs_op_gather, &(hs_axis_attrs){0}, x, encoder->layout[HS_RAGGED_FIRSTS]);
}

/* Where only the first tokens are wanted, the others are needed just for their keys and values. */
static hs_value *emit_layer(hs_hf_encoder *encoder, hs_value *x, int64_t layer, attention *in)
{
    const hs_hf_config *config = encoder->config;
    const hs_hf_layer_names *names = config->family->layer;

    in->k = project(encoder, x, layer, names->key, NULL);
    in->v = project(encoder, x, layer, names->value, NULL);
    x = in->first_only ? keep_first_tokens(encoder, x) : x;
    in->q = project(encoder, x, layer, names->query, NULL);
    encoder->b->name = layer_module(encoder, layer, "attention");
    x = project(encoder, attend(encoder, in), layer, names->attention_output, x);
    x = hs_hf_emit_norm(encoder, x, layer_module(encoder, layer, names->attention_norm));

    hs_value *wide =
        hs_hf_emit_dense(encoder, x,
                         &(hs_hf_dense){.module = layer_module(encoder, layer, names->intermediate),
                                        .in = config->hidden,
                                        .out = config->intermediate,
                                        .activation = config->activation});

    x = hs_hf_emit_dense(encoder, wide,
                         &(hs_hf_dense){.module = layer_module(encoder, layer, names->output),
                                        .in = config->intermediate,
                                        .out = config->hidden,
                                        .residual = x});
    return hs_hf_emit_norm(encoder, x, layer_module(encoder, layer, names->output_norm));
}

hs_value *hs_hf_encode(hs_hf_encoder *encoder, bool first_only)
{
    hs_builder *b = encoder->b;
    const hs_hf_config *config = encoder->config;

    if (encoder->is_packed)
        lay_out_texts(encoder);

    hs_value *x = embed(encoder);
    attention in = {.by_distance = config->family->has_relative_bias ? bias_by_distance(encoder) : NULL};

    for (int64_t layer = 0; layer < config->layers && !b->failed; layer++) {
        in.first_only = first_only && layer == config->layers - 1;
        x = emit_layer(encoder, x, layer, &in);
    }
    if (first_only && !encoder->is_packed)
        x = hs_emit(b, &hs_op_squeeze, NULL, x, hs_emit_ints(b, &(int64_t){TOKEN_AXIS}, 1));
    return x;
}
