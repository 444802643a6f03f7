/* text_ops.c - ONNX's ops on text that has already been turned into integers. */
#include <inttypes.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/tensor.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/ngram.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"

static hs_value *vector_attr(hs_onnx_node *n, const char *name)
{
    return hs_onnx_vector(n->b, HS_I64, hs_onnx_attr(n, name), ONNX_ATTRIBUTE_INTS);
}

static hs_value *part_of(hs_builder *b, hs_value *vector, int64_t start, int64_t end)
{
    return hs_emit(b, &hs_op_slice, NULL, vector, hs_emit_ints(b, &start, 1), hs_emit_ints(b, &end, 1));
}

/* The output's length: one more than the greatest index. */
static int64_t output_width(hs_onnx_node *n)
{
    hs_pb_numbers indexes = {hs_onnx_attr(n, "ngram_indexes"), ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    uint64_t most = 0;

    for (uint64_t index; hs_pb_next_number(&indexes, &index);)
        most = HS_MAX(most, index);
    if (most < INT32_MAX)
        return (int64_t)most + 1;
    hs_builder_fail(n->b, HS_INVALID, "n-gram index %" PRId64 " is out of range", (int64_t)most);
    return 0;
}

/* Adds the counts of a vocabulary to their places in the last axis of `totals`. */
static hs_value *add_counts(hs_onnx_node *n, hs_value *totals, hs_value *vocabulary, hs_value *places)
{
    hs_builder *b = n->b;
    const hs_ngram_attrs attrs = {hs_onnx_required_int(n, "max_skip_count")};
    const hs_scatter_attrs adding = {.axis = -1, .combines = true, .by = HS_ADD};
    hs_value *counts = hs_emit(b, &hs_op_count_ngrams, &attrs, hs_emit_cast(b, n->in[0], HS_I64), vocabulary);

    if (attrs.most_skipped < 0)
        return hs_builder_fail(b, HS_INVALID, "max_skip_count is negative");
    places = hs_emit(b, &hs_op_expand, NULL, places, hs_emit_shape(b, counts));
    return hs_emit(b, &hs_op_scatter_elements, &adding, totals, places, counts);
}

/* The pool holds all the 1-grams, then the 2-grams, and so on. */
static hs_value *count_pool(hs_onnx_node *n, hs_value *totals)
{
    hs_builder *b = n->b;
    const int64_t shortest = hs_onnx_required_int(n, "min_gram_length"),
                  longest = hs_onnx_required_int(n, "max_gram_length");
    hs_value *pool = vector_attr(n, "pool_int64s"), *places = vector_attr(n, "ngram_indexes");
    hs_pb_numbers starts = {hs_onnx_attr(n, "ngram_counts"), ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    const uint64_t pool_size = hs_shape_count(&pool->shape);
    uint64_t start, end;
    bool more = hs_pb_next_number(&starts, &start);

    for (int64_t length = 1, first = 0; more && !b->failed; length++, start = end) {
        more = hs_pb_next_number(&starts, &end);
        end = more ? end : pool_size;
        if (start > end || end > pool_size || (end - start) % (uint64_t)length != 0)
            return hs_builder_fail(b, HS_INVALID,
                                   "ngram_counts does not cut the pool into whole %" PRId64 "-grams", length);

        const hs_shape grams = {2, {(int64_t)(end - start) / length, length}};

        if (grams.dims[0] > 0 && length >= shortest && length <= longest)
            totals = add_counts(n, totals,
                                hs_emit_reshape(b, part_of(b, pool, (int64_t)start, (int64_t)end), &grams),
                                part_of(b, places, first, first + grams.dims[0]));
        first += grams.dims[0];
        if (first > (int64_t)hs_shape_count(&places->shape))
            return hs_builder_fail(b, HS_INVALID, "the pool has more n-grams than ngram_indexes");
    }
    return totals;
}

static hs_value *tf_idf(hs_onnx_node *n)
{
    enum {
        TF,
        IDF
    };
    hs_builder *b = n->b;
    const int mode = hs_onnx_choice(n, "mode", (const char *[]){"TF", "IDF", "TFIDF", NULL});
    const hs_pb weights = hs_onnx_attr(n, "weights");

    if (!hs_onnx_attr(n, "pool_int64s").data)
        return hs_builder_fail(b, HS_UNSUPPORTED,
                               "attribute \"pool_int64s\" is missing, and strings are not supported");

    hs_value *rows = hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = -1}, n->in[0]);
    hs_value *dims =
        hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, rows, hs_emit_ints(b, &(int64_t){output_width(n)}, 1));
    hs_value *y = count_pool(n, hs_emit_filled(b, HS_F32, 0, dims));

    if (mode == IDF)
        y = hs_emit_with_number(b, HS_MINIMUM, y, 1);
    if (mode == TF || !weights.data)
        return y;
    /* As in ONNX Runtime, a weight goes with a place in the output, not in the pool. */
    return hs_emit_binary(
        b, HS_MUL, y,
        part_of(b, hs_onnx_vector(b, HS_F32, weights, ONNX_ATTRIBUTE_FLOATS), 0, output_width(n)));
}

static const hs_onnx_op ops[] = {
    {"TfIdfVectorizer", tf_idf, 1, 1, 0, "Integers only"},
    {0},
};

const hs_onnx_family hs_onnx_text_ops = {"Text", "", ops};
