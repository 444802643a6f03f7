#include "engine/ops/heads.h"

#include <inttypes.h>
#include <math.h>

#include "engine/ops/assemble.h"
#include "engine/ops/attention.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"
#include "engine/ops/strided.h"

enum {
    BATCH,
    HEADS,
    TOKENS,
    SIZE
};

static const hs_ints swap_heads_and_tokens = {4, {BATCH, TOKENS, HEADS, SIZE}};

static hs_value *split_heads_expand(hs_builder *b, const hs_node *node, int output)
{
    const int64_t heads = ((const hs_heads_attrs *)node->attrs)->heads;
    hs_value *x = node->inputs[0], *bias = hs_input(node, 1);
    const int64_t *dims = x->shape.dims;

    (void)output;
    if (x->shape.rank == 4 && (heads == 0 || heads == dims[HEADS]))
        return x;
    if (x->shape.rank != 3 || heads <= 0 || dims[2] % heads != 0)
        return hs_builder_fail(b, HS_INVALID, "cannot split %s into %" PRId64 " heads",
                               hs_shape_text(&x->shape).text, heads);
    if (bias && hs_expect_shape(b, "a part of the bias", bias, &(hs_shape){1, {dims[2]}}))
        x = hs_emit_binary(b, HS_ADD, x, bias);
    x = hs_emit_reshape(b, x, &(hs_shape){4, {dims[0], dims[1], heads, dims[2] / heads}});
    return hs_emit_transpose(b, x, &swap_heads_and_tokens);
}

const hs_op hs_op_split_heads = {
    .name = "SplitHeads",
    .inputs = {.min = 1, .max = 2},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_heads_attrs, HS_ATTR(INT, hs_heads_attrs, heads)),
    .expand = split_heads_expand,
};

hs_value *hs_emit_split_heads(hs_builder *b, hs_value *x, hs_value *bias, int64_t heads)
{
    return hs_emit(b, &hs_op_split_heads, &(hs_heads_attrs){heads}, x, bias);
}

static hs_value *merge_heads_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0];
    const int64_t *dims = x->shape.dims;

    (void)output;
    if (node->inputs[1]->shape.rank == 4 || !hs_expect_rank(b, "the input", x, 4))
        return x;
    return hs_emit_reshape(b, hs_emit_transpose(b, x, &swap_heads_and_tokens),
                           &(hs_shape){3, {dims[BATCH], dims[TOKENS], dims[HEADS] * dims[SIZE]}});
}

const hs_op hs_op_merge_heads = {
    .name = "MergeHeads",
    .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(1)},
    .dtypes = HS_FLOATS,
    .expand = merge_heads_expand,
};

/* Attention */

typedef struct operands {
    hs_value *q, *k, *v, *bias;
} operands;

static bool check_operands(hs_builder *b, const operands *x)
{
    const int64_t *q = x->q->shape.dims, *k = x->k->shape.dims, *v = x->v->shape.dims;

    if (x->q->shape.rank != 4 || x->k->shape.rank != 4 || x->v->shape.rank != 4 || k[BATCH] != q[BATCH] ||
        v[BATCH] != q[BATCH] || v[HEADS] != k[HEADS] || k[HEADS] == 0 || q[HEADS] % k[HEADS] != 0 ||
        v[TOKENS] != k[TOKENS] || k[SIZE] != q[SIZE])
        hs_builder_fail(
            b, HS_INVALID,
            "queries %s, keys %s and values %s do not fit together as [batch, heads, tokens, size]",
            hs_shape_text(&x->q->shape).text, hs_shape_text(&x->k->shape).text,
            hs_shape_text(&x->v->shape).text);
    else if (x->bias)
        hs_builder_check(
            b, hs_attention_check_bias(&x->bias->shape,
                                       &(hs_shape){4, {q[BATCH], q[HEADS], q[TOKENS], k[TOKENS]}}, b->err));
    return !b->failed;
}

static hs_value *with_four_axes(hs_builder *b, hs_value *x)
{
    hs_shape shape = {4, {1, 1, 1, 1}};

    for (int axis = 0; axis < x->shape.rank; axis++)
        shape.dims[4 - x->shape.rank + axis] = x->shape.dims[axis];
    return hs_emit_reshape(b, x, &shape);
}

static hs_value *broadcast_to(hs_builder *b, hs_value *x, const hs_shape *shape)
{
    return hs_emit(b, &hs_op_expand, NULL, x, hs_emit_ints(b, shape->dims, shape->rank));
}

static hs_value *with_zero_token(hs_builder *b, hs_value *x)
{
    hs_shape token = x->shape;

    token.dims[TOKENS] = 1;
    return hs_emit_concat(b, TOKENS, x, hs_emit_zeros(b, x->dtype, &token));
}

/* A sink is one more key and value, both zero, whose score is all bias. */
static void add_sinks(hs_builder *b, operands *x, hs_value *sinks)
{
    hs_value *bias = x->bias ? x->bias : hs_emit_zeros(b, sinks->dtype, &(hs_shape){4, {1, 1, 1, 1}});
    const int64_t heads = x->q->shape.dims[HEADS];
    hs_shape shape = {4, {bias->shape.dims[BATCH], heads, bias->shape.dims[TOKENS], 1}};

    if (sinks->shape.rank > 0 && hs_expect_shape(b, "the list of sinks", sinks, &(hs_shape){1, {heads}}))
        sinks = hs_emit_reshape(b, sinks, &(hs_shape){3, {heads, 1, 1}});
    sinks = broadcast_to(b, sinks, &shape);
    shape.dims[SIZE] = x->k->shape.dims[TOKENS];
    x->bias = hs_emit_concat(b, SIZE, broadcast_to(b, bias, &shape), sinks);
    x->k = with_zero_token(b, x->k);
    x->v = with_zero_token(b, x->v);
}

/* [batch, groups, heads / groups, ...], so that a shared head broadcasts and is never copied. */
static hs_value *in_groups(hs_builder *b, hs_value *x, int64_t groups)
{
    const int64_t *dims = x->shape.dims, count = dims[HEADS] == 1 ? 1 : groups;

    return hs_emit_reshape(
        b, x, &(hs_shape){5, {dims[BATCH], count, dims[HEADS] / count, dims[TOKENS], dims[SIZE]}});
}

static hs_value *attend(hs_builder *b, const operands *x, const hs_head_attention_attrs *attrs, float scale)
{
    if (attrs->phase == HS_ATTENDED_VALUES && !(attrs->softcap > 0))
        return hs_emit(b, &hs_op_attention, &(hs_attention_attrs){scale}, x->q, x->k, x->v, x->bias);

    hs_value *y = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, x->q, x->k);

    y = hs_emit_with_number(b, HS_MUL, y, scale);
    if (attrs->phase >= HS_CAPPED_SCORES && attrs->softcap > 0) {
        y = hs_emit_unary(b, HS_TANH, hs_emit_with_number(b, HS_DIV, y, attrs->softcap));
        y = hs_emit_with_number(b, HS_MUL, y, attrs->softcap);
    }
    if (attrs->phase >= HS_BIASED_SCORES && x->bias)
        y = hs_emit_binary(b, HS_ADD, y, x->bias);
    if (attrs->phase >= HS_PROBABILITIES)
        y = hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){-1}, y);
    return attrs->phase == HS_ATTENDED_VALUES ? hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, y, x->v) : y;
}

static hs_value *attend_in_groups(hs_builder *b, const operands *x, const hs_head_attention_attrs *attrs)
{
    const int64_t *q = x->q->shape.dims, groups = x->k->shape.dims[HEADS];
    const float scale = attrs->scale != 0 ? attrs->scale : 1 / sqrtf((float)HS_MAX(q[SIZE], 1));

    if (groups == 1 || groups == q[HEADS])
        return attend(b, x, attrs, scale);

    const operands grouped = {.q = in_groups(b, x->q, groups),
                              .k = in_groups(b, x->k, groups),
                              .v = in_groups(b, x->v, groups),
                              .bias = x->bias ? in_groups(b, x->bias, groups) : NULL};
    hs_value *y = attend(b, &grouped, attrs, scale);

    return hs_emit_reshape(b, y, &(hs_shape){4, {q[BATCH], q[HEADS], q[TOKENS], y->shape.dims[4]}});
}

static hs_value *head_attention_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_head_attention_attrs *attrs = node->attrs;
    operands x = {
        .q = node->inputs[0], .k = node->inputs[1], .v = node->inputs[2], .bias = hs_input(node, 3)};

    (void)output;
    if (!check_operands(b, &x))
        return NULL;
    if (x.bias)
        x.bias = with_four_axes(b, hs_emit_cast(b, x.bias, x.q->dtype));
    if (hs_input(node, 4))
        add_sinks(b, &x, node->inputs[4]);
    if (b->failed)
        return NULL;

    hs_value *y = attend_in_groups(b, &x, attrs);

    if (!attrs->may_see_nothing || !x.bias || attrs->phase < HS_PROBABILITIES)
        return y;

    hs_value *best = hs_emit_reduce(b, HS_REDUCE_MAX, x.bias, HS_BIT(SIZE));

    return hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, best, -INFINITY), hs_emit_scalar(b, y->dtype, 0),
                         y);
}

const hs_op hs_op_head_attention = {
    .name = "HeadAttention",
    .inputs = {.min = 3, .max = 5, .untyped = HS_BIT(3)},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_head_attention_attrs,
             {.name = "stage", .kind = HS_ATTR_INT, .offset = offsetof(hs_head_attention_attrs, phase)},
             HS_ATTR(FLOAT, hs_head_attention_attrs, scale), HS_ATTR(FLOAT, hs_head_attention_attrs, softcap),
             HS_ATTR(FLAG, hs_head_attention_attrs, may_see_nothing)),
    .expand = head_attention_expand,
};

/* Caches */

/* For each place in the new cache, its token among the past ones, the fresh ones and a last one of zeros. */
static hs_value *cache_sources(hs_builder *b, hs_value *starts, int64_t past, int64_t fresh, int64_t capacity)
{
    hs_value *zero = hs_emit_scalar(b, HS_I64, 0);
    hs_value *places =
        hs_emit(b, &hs_op_range, NULL, zero, hs_emit_ints(b, &capacity, 1), hs_emit_scalar(b, HS_I64, 1));

    starts = hs_emit(b, &hs_op_within, NULL, starts, zero,
                     hs_emit_ints(b, (int64_t[]){HS_MIN(past, capacity - fresh)}, 1));
    starts = hs_emit_reshape(b, starts, &(hs_shape){3, {starts->shape.dims[0], 1, 1}});

    hs_value *later = hs_emit_binary(b, HS_SUB, places, starts);

    later = hs_emit_binary(b, HS_MINIMUM, later, hs_emit_ints(b, &fresh, 1));
    later = hs_emit_binary(b, HS_ADD, later, hs_emit_ints(b, &past, 1));
    return hs_emit_where(b, hs_emit_binary(b, HS_LESS, places, starts), places, later);
}

static hs_value *update_cache_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *past = node->inputs[0], *fresh = node->inputs[1], *starts = node->inputs[2];
    const int64_t *dims = fresh->shape.dims;
    const hs_tensor asked = hs_value_tensor(node->inputs[3]);

    (void)output;
    if (!hs_expect_rank(b, "the past", past, 4) || !hs_expect_rank(b, "the new part", fresh, 4) ||
        !hs_expect_shape(b, "the list of lengths", starts, &(hs_shape){1, {dims[BATCH]}}))
        return NULL;
    if (hs_shape_count(&asked.shape) != 1 || hs_load_int(asked.dtype, asked.data, 0) < dims[TOKENS])
        return hs_builder_fail(b, HS_INVALID, "the total length must be one number, and at least %" PRId64,
                               dims[TOKENS]);

    const int64_t capacity = hs_load_int(asked.dtype, asked.data, 0);
    hs_value *zeros =
        hs_emit_zeros(b, fresh->dtype, &(hs_shape){4, {dims[BATCH], dims[HEADS], 1, dims[SIZE]}});
    hs_value *tokens = hs_emit(b, &hs_op_concat, &(hs_axis_attrs){TOKENS}, past, fresh, zeros);
    hs_value *sources = cache_sources(b, starts, past->shape.dims[TOKENS], dims[TOKENS], capacity);

    sources = hs_emit_reshape(b, sources, &(hs_shape){4, {dims[BATCH], 1, capacity, 1}});
    sources = broadcast_to(b, sources, &(hs_shape){4, {dims[BATCH], dims[HEADS], capacity, 1}});
    return hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){TOKENS}, tokens, sources);
}

const hs_op hs_op_update_cache = {
    .name = "UpdateCache",
    .inputs = {.min = 4, .max = 4, .indexes = HS_BIT(2) | HS_BIT(3), .shape_tensors = HS_BIT(3)},
    .dtypes = HS_ANY_DTYPE,
    .expand = update_cache_expand,
};
