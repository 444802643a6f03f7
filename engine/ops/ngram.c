#include "engine/ops/ngram.h"

#include <string.h>

#include "engine/base/hash.h"
#include "engine/ops/axes.h"

static hs_status gives_counts(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = HS_F32;
    return HS_OK;
}

static hs_status ngram_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *tokens = &call->in[0].shape, *vocabulary = &call->in[1].shape;

    if (tokens->rank == 0 || vocabulary->rank != 2 || vocabulary->dims[1] == 0)
        return hs_fail(err, HS_INVALID, "tokens of shape %s do not fit a vocabulary of shape %s",
                       hs_shape_text(tokens).text, hs_shape_text(vocabulary).text);
    call->out[0].shape = *tokens;
    call->out[0].shape.dims[tokens->rank - 1] = vocabulary->dims[0];
    return HS_OK;
}

/* The scratch is a hash table of the vocabulary. A slot holds an n-gram's number plus one, or zero. */
static size_t slot_count(const hs_call *call)
{
    return 2 * (size_t)call->in[1].shape.dims[0];
}

static size_t ngram_scratch(const hs_call *call)
{
    return slot_count(call) * sizeof(size_t);
}

/* The slot that holds the n-gram whose tokens are `step` apart, or the free one where it belongs. */
static size_t *find_slot(const hs_call *call, const int64_t *tokens, size_t step)
{
    const size_t n = (size_t)call->in[1].shape.dims[1];
    const int64_t *vocabulary = call->in[1].data;
    uint64_t hash = 0;

    for (size_t i = 0; i < n; i++)
        hash = hs_hash_word(hash, (uint64_t)tokens[i * step]);
    for (;; hash++) {
        size_t *slot = (size_t *)call->scratch + hash % slot_count(call), same = 0;

        while (*slot && same < n && vocabulary[(*slot - 1) * n + same] == tokens[same * step])
            same++;
        if (!*slot || same == n)
            return slot;
    }
}

static size_t row_length(const hs_call *call)
{
    return (size_t)call->in[0].shape.dims[call->in[0].shape.rank - 1];
}

/* The greatest distance between tokens at which an n-gram still fits in a row. */
static size_t longest_step(const hs_call *call)
{
    const size_t n = (size_t)call->in[1].shape.dims[1], length = row_length(call);
    const size_t asked = (size_t)((const hs_ngram_attrs *)call->attrs)->most_skipped + 1;

    return length < n ? 0 : n == 1 ? 1 : HS_MIN(asked, (length - 1) / (n - 1));
}

static void ngram_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const size_t size = (size_t)call->in[1].shape.dims[0], n = (size_t)call->in[1].shape.dims[1];
    const size_t length = row_length(call);

    (void)thread;
    for (size_t row = begin; row < end; row++) {
        float *counts = memset((float *)call->out[0].data + row * size, 0, size * sizeof *counts);

        for (size_t step = longest_step(call); step > 0 && !hs_team_cancelled(&call->team); step--) {
            for (size_t at = 0; at + (n - 1) * step < length && !hs_team_cancelled(&call->team); at++) {
                const size_t found =
                    *find_slot(call, (const int64_t *)call->in[0].data + row * length + at, step);

                if (found)
                    counts[found - 1]++;
            }
        }
    }
}

static double ngram_terms(const hs_call *call)
{
    const int64_t *vocabulary = call->in[1].shape.dims;

    return 1 + (double)longest_step(call) * (double)row_length(call) * (double)vocabulary[1] /
                   (double)HS_MAX(vocabulary[0], 1);
}

static hs_status ngram_run(const hs_call *call, hs_error *err)
{
    const size_t size = (size_t)call->in[1].shape.dims[0], n = (size_t)call->in[1].shape.dims[1];

    (void)err;
    memset(call->scratch, 0, ngram_scratch(call));
    for (size_t i = size; i > 0 && !hs_team_cancelled(&call->team); i--)
        *find_slot(call, (const int64_t *)call->in[1].data + (i - 1) * n, 1) = i;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape) / size, ngram_terms(call) * (double)size,
                        ngram_range);
}

const hs_op hs_op_count_ngrams = {
    .name = "CountNgrams",
    .inputs = {.min = 2, .max = 2},
    .dtypes = HS_BIT(HS_I64),
    .result_dtypes = gives_counts,
    HS_ATTRS(hs_ngram_attrs, HS_ATTR(INT, hs_ngram_attrs, most_skipped)),
    .infer = ngram_infer,
    .run = ngram_run,
    .scratch_bytes = ngram_scratch,
    .terms_per_element = ngram_terms,
};
