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

static hs_value *part_of(hs_builder *b, hs_value *vector, int64_t start, int64_t count)
{
    return hs_emit(b, &hs_op_slice, NULL, vector, hs_emit_ints(b, &start, 1),
                   hs_emit_ints(b, &(int64_t){start + count}, 1));
}

/* The output's length: one more than the greatest index. */
static int64_t output_width(hs_onnx_node *n)
{
    hs_pb_numbers indexes = {
        .message = hs_onnx_attr(n, "ngram_indexes"), .number = ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    uint64_t most = 0;

    for (uint64_t index; hs_pb_next_number(&indexes, &index);)
        most = HS_MAX(most, index);
    if (most < INT32_MAX)
        return (int64_t)most + 1;
    hs_builder_fail(n->b, HS_INVALID, "n-gram index %" PRId64 " is out of range", (int64_t)most);
    return 0;
}

/* Adds the counts of a vocabulary to their places in the last axis of `totals`. */
/* ONNX's n-gram pool holds all the 1-grams, then the 2-grams, and so on. */
enum {
    TF,
    IDF,
    TFIDF
};

typedef struct vectorizer {
    hs_builder *b;
    int mode;
    hs_ngram_attrs attrs;
    hs_value *tokens, *totals;
    hs_value *places, *weights; /* one for each n-gram; `weights` may be NULL */
    int64_t passed;             /* n-grams before the present ones */
} vectorizer;

static void add_counts(vectorizer *v, hs_value *vocabulary, int64_t size)
{
    hs_builder *b = v->b;
    const hs_scatter_attrs adding = {.axis = -1, .combines = true, .by = HS_ADD};
    hs_value *counts = hs_emit(b, &hs_op_count_ngrams, &v->attrs, v->tokens, vocabulary);
    hs_value *places =
        hs_emit(b, &hs_op_expand, NULL, part_of(b, v->places, v->passed, size), hs_emit_shape(b, counts));

    if (v->mode == IDF)
        counts = hs_emit_with_number(b, HS_MINIMUM, counts, 1);
    if (v->weights)
        counts = hs_emit_binary(b, HS_MUL, counts, part_of(b, v->weights, v->passed, size));
    v->totals = hs_emit(b, &hs_op_scatter_elements, &adding, v->totals, places, counts);
}

/* ONNX's n-gram pool holds all the 1-grams, then the 2-grams, and so on. */
static hs_value *count_pool(hs_onnx_node *n, vectorizer *v)
{
    hs_builder *b = n->b;
    const int64_t shortest = hs_onnx_required_int(n, "min_gram_length"),
                  longest = hs_onnx_required_int(n, "max_gram_length");
    hs_value *ngram_pool = vector_attr(n, "pool_int64s");
    hs_pb_numbers starts = {
        .message = hs_onnx_attr(n, "ngram_counts"), .number = ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    const uint64_t ngram_pool_size = hs_shape_count(&ngram_pool->shape);
    uint64_t start, end;
    bool more = hs_pb_next_number(&starts, &start);

    for (int64_t length = 1; more && !b->failed; length++, start = end) {
        more = hs_pb_next_number(&starts, &end);
        end = more ? end : ngram_pool_size;
        if (start > end || end > ngram_pool_size || (end - start) % (uint64_t)length != 0)
            return hs_builder_fail(b, HS_INVALID,
                                   "ngram_counts does not cut the pool into whole %" PRId64 "-grams", length);

        const int64_t size = (int64_t)(end - start) / length;

        if (v->passed + size > (int64_t)hs_shape_count(&v->places->shape))
            return hs_builder_fail(b, HS_INVALID, "the pool has more n-grams than ngram_indexes");
        if (size > 0 && length >= shortest && length <= longest)
            add_counts(v,
                       hs_emit_reshape(b, part_of(b, ngram_pool, (int64_t)start, size * length),
                                       &(hs_shape){2, {size, length}}),
                       size);
        v->passed += size;
    }
    return v->totals;
}

static hs_value *tf_idf(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_pb weights = hs_onnx_attr(n, "weights");
    vectorizer v = {.b = b, .mode = hs_onnx_choice(n, "mode", (const char *[]){"TF", "IDF", "TFIDF", NULL})};

    if (!hs_onnx_attr(n, "pool_int64s").data)
        return hs_builder_fail(
            b, HS_UNSUPPORTED,
            "attribute \"pool_int64s\" is missing, and text vectorisers are not supported");
    v.attrs.most_skipped = hs_onnx_required_int(n, "max_skip_count");
    if (v.attrs.most_skipped < 0)
        return hs_builder_fail(b, HS_INVALID, "max_skip_count is negative");
    v.tokens = hs_emit_cast(b, n->in[0], HS_I64);
    v.places = vector_attr(n, "ngram_indexes");
    if (v.mode != TF && weights.data)
        v.weights = hs_onnx_vector(b, HS_F32, weights, ONNX_ATTRIBUTE_FLOATS);
    if (v.weights && !hs_shape_equal(&v.weights->shape, &v.places->shape))
        return hs_builder_fail(b, HS_INVALID, "weights and ngram_indexes differ in length");

    hs_value *rows = hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = -1}, v.tokens);
    hs_value *width = hs_emit_ints(b, &(int64_t){output_width(n)}, 1);

    v.totals = hs_emit_filled(b, HS_F32, 0, hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, rows, width));
    return count_pool(n, &v);
}

static const hs_onnx_op ops[] = {
    {"TfIdfVectorizer", tf_idf, 1, 1, 0, "Integers only"},
    {0},
};

const hs_onnx_family hs_onnx_text_ops = {.title = "Text", .domain = "", .ops = ops};
