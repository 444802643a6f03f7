/* ngram.h - counts the n-grams of a vocabulary in rows of tokens. */
#ifndef HS_OPS_NGRAM_H
#define HS_OPS_NGRAM_H

#include "engine/ir/op.h"

typedef struct hs_ngram_attrs {
    /* The most tokens skipped between an n-gram's tokens; one n-gram skips equally throughout. */
    int64_t most_skipped;
} hs_ngram_attrs;

/* INT64 tokens [..., count] and a vocabulary [size, n], to FP32 counts [..., size]. Of an n-gram that is
 * listed twice, only the first is counted. */
extern const hs_op hs_op_count_ngrams;

#endif
