/* masks.h - which keys a query may see.
 *
 * A mask is BOOL, true where a key is seen; a bias is what that adds to the scores. Both broadcast to
 * [batch, heads, queries, keys]. `q` and `k` have their heads split, and only their shapes are read. */
#ifndef HS_OPS_MASKS_H
#define HS_OPS_MASKS_H

#include "engine/ir/builder.h"

/* Decomposition: bias, k. Makes the last axis as long as the keys, with minus infinity. */
extern const hs_op hs_op_pad_bias;

/* Decomposition: integers, k. Gives a mask from one of the usual ways to write it:
 *
 *     [batch]                    how many keys come before the padding
 *     [2 * batch]                those, then where each entry's keys start
 *     [3 * batch + 2]            those lengths, then offsets that are not needed here
 *     [batch, keys]              positive where a key is seen
 *     [batch, queries, keys]     positive where a key is seen */
extern const hs_op hs_op_key_mask;

/* Each query's place among the keys, [batch, 1, queries, 1], given the first one's. */
hs_value *hs_emit_query_places(hs_builder *b, hs_value *q, hs_value *starts);

/* Narrows `mask` to the first `lengths` keys of each batch entry. A NULL `mask` hides nothing. */
hs_value *hs_emit_mask_lengths(hs_builder *b, hs_value *mask, hs_value *k, hs_value *lengths);
/* Narrows `mask` to `before` keys before a query's place and `after` keys after it. A negative count sets no
 * limit, and a NULL `mask` hides nothing. */
hs_value *hs_emit_mask_window(hs_builder *b, hs_value *mask, hs_value *k, hs_value *places, int64_t before,
                              int64_t after);

/* Adds `hidden` to a bias where the mask is false. Either may be NULL, and so is the result if both are. */
hs_value *hs_emit_masked_bias(hs_builder *b, hs_value *bias, hs_value *mask, float hidden);

#endif
