/* heads.h - decompositions for attention with several heads.
 *
 * A tensor is packed, [batch, tokens, heads * size], or split, [batch, heads, tokens, size]. */
#ifndef HS_OPS_HEADS_H
#define HS_OPS_HEADS_H

#include "engine/ir/builder.h"

typedef struct hs_heads_attrs {
    int64_t heads; /* may be 0 for a tensor that is split already */
} hs_heads_attrs;

/* x, optional bias. Adds the bias to a packed x and splits it; a split one is left as it is. */
extern const hs_op hs_op_split_heads;
/* Takes x and `like`. Packs x, unless `like` is split too. */
extern const hs_op hs_op_merge_heads;

/* The phases of attention, in order. */
typedef enum hs_attention_phase {
    HS_SCALED_SCORES,
    HS_CAPPED_SCORES,
    HS_BIASED_SCORES,
    HS_PROBABILITIES,
    HS_ATTENDED_VALUES,
} hs_attention_phase;

typedef struct hs_head_attention_attrs {
    int64_t phase;        /* the hs_attention_phase to give */
    float scale;          /* 0 is 1 / sqrt(size) */
    float softcap;        /* if positive, scores become softcap * tanh(scores / softcap) */
    bool may_see_nothing; /* a query whose bias is all minus infinity gives zeros, not NaN */
} hs_head_attention_attrs;

/* q, k, v, all split; an optional bias of any float type that broadcasts to [batch, heads, queries, keys];
 * and optional sinks, one score for each head or for all, which take a share of the softmax and add no
 * value. Consecutive heads of q share one of k and v, if those have fewer. */
extern const hs_op hs_op_head_attention;

/* Takes the past (which may be empty), the new tokens, starts [batch], and a capacity. Gives [batch, heads,
 * capacity, size]. Each batch entry holds its first `start` tokens of the past, then the new tokens, then
 * zeros. */
extern const hs_op hs_op_update_cache;

hs_value *hs_emit_split_heads(hs_builder *b, hs_value *x, hs_value *bias, int64_t heads);

#endif
