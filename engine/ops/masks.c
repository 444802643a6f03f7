#include "engine/ops/masks.h"

#include <math.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"

static hs_value *reshaped(hs_builder *b, hs_value *x, const int64_t *dims, int rank)
{
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, hs_emit_ints(b, dims, rank));
}

static hs_value *both(hs_builder *b, hs_value *mask, hs_value *other)
{
    return mask ? hs_emit_binary(b, HS_AND, mask, other) : other;
}

/* Integers, one for each entry of the batch or one for all, as INT64 [batch, 1, 1, 1]. */
static hs_value *per_entry(hs_builder *b, hs_value *x)
{
    return reshaped(b, hs_emit_cast(b, x, HS_I64), (int64_t[]){-1, 1, 1, 1}, 4);
}

hs_value *hs_emit_query_places(hs_builder *b, hs_value *q, hs_value *starts)
{
    return hs_emit_binary(b, HS_ADD, per_entry(b, starts),
                          reshaped(b, hs_emit_positions(b, q, 2), (int64_t[]){-1, 1}, 2));
}

hs_value *hs_emit_mask_lengths(hs_builder *b, hs_value *mask, hs_value *k, hs_value *lengths)
{
    return both(b, mask, hs_emit_binary(b, HS_LESS, hs_emit_positions(b, k, 2), per_entry(b, lengths)));
}

hs_value *hs_emit_mask_window(hs_builder *b, hs_value *mask, hs_value *k, hs_value *places, int64_t before,
                              int64_t after)
{
    /* No key is further off than this, and the sums below cannot wrap. */
    const int64_t far = INT64_MAX / 2;
    hs_value *keys = hs_emit_positions(b, k, 2);

    if (before >= 0 && before < far) {
        hs_value *first = hs_emit_binary(b, HS_SUB, places, hs_emit_ints(b, &before, 1));

        mask = both(b, mask, hs_emit_binary(b, HS_GREATER_OR_EQUAL, keys, first));
    }
    if (after >= 0 && after < far) {
        hs_value *last = hs_emit_binary(b, HS_ADD, places, hs_emit_ints(b, &after, 1));

        mask = both(b, mask, hs_emit_binary(b, HS_LESS_OR_EQUAL, keys, last));
    }
    return mask;
}

hs_value *hs_emit_masked_bias(hs_builder *b, hs_value *bias, hs_value *mask, float hidden)
{
    if (!mask)
        return bias;

    /* FP16 would turn a large `hidden` into infinity. */
    const hs_dtype dtype = bias && bias->dtype == HS_F64 ? HS_F64 : HS_F32;
    hs_value *more = hs_emit_where(b, mask, hs_emit_scalar(b, dtype, 0), hs_emit_scalar(b, dtype, hidden));

    return bias ? hs_emit_binary(b, HS_ADD, hs_emit_cast(b, bias, dtype), more) : more;
}

static hs_value *pad_bias_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *bias = node->inputs[0], *k = node->inputs[1];
    const int last = bias->shape.rank - 1;

    (void)output;
    if (!hs_expect_rank(b, "the key", k, 4) || last < 0 || bias->shape.dims[last] >= k->shape.dims[2])
        return bias;
    return hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, bias,
                   hs_emit_ints(b, (int64_t[]){0, k->shape.dims[2] - bias->shape.dims[last]}, 2),
                   hs_emit_scalar(b, bias->dtype, -INFINITY), hs_emit_ints(b, (int64_t[]){last}, 1));
}

const hs_op hs_op_pad_bias = {
    .name = "PadBias",
    .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(1)},
    .dtypes = HS_FLOATS,
    .expand = pad_bias_expand,
};

static hs_value *mask_from_bounds(hs_builder *b, hs_value *bounds, hs_value *k)
{
    const int64_t batch = k->shape.dims[0], count = bounds->shape.dims[0];
    hs_value *mask = hs_emit_mask_lengths(b, NULL, k, hs_emit_span(b, bounds, 0, 0, batch));

    if (count == batch || count == 3 * batch + 2)
        return mask;
    if (count != 2 * batch)
        return NULL;
    return hs_emit_mask_window(b, mask, k, per_entry(b, hs_emit_span(b, bounds, 0, batch, count)), 0, -1);
}

static hs_value *key_mask_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0], *k = node->inputs[1], *mask = NULL;
    const int64_t *dims = x->shape.dims;
    const int rank = x->shape.rank;

    (void)output;
    if (!hs_expect_rank(b, "the key", k, 4))
        return NULL;
    if (rank == 1)
        mask = mask_from_bounds(b, x, k);
    if (rank == 2 || rank == 3)
        mask = hs_emit_reshape(b, hs_emit_with_number(b, HS_GREATER, x, 0),
                               &(hs_shape){4, {dims[0], 1, rank == 3 ? dims[1] : 1, dims[rank - 1]}});
    return mask ? mask
                : hs_builder_fail(b, HS_INVALID, "a mask of shape %s means nothing for keys of shape %s",
                                  hs_shape_text(&x->shape).text, hs_shape_text(&k->shape).text);
}

const hs_op hs_op_key_mask = {
    .name = "KeyMask",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(0)},
    .dtypes = HS_FLOATS,
    .result_dtypes = hs_gives_bool,
    .expand = key_mask_expand,
};
