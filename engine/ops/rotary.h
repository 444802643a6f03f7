/* rotary.h - rotary position embedding: turns pairs of each head's elements by angles that its token picks.
 */
#ifndef HS_OPS_ROTARY_H
#define HS_OPS_ROTARY_H

#include "engine/ir/builder.h"

typedef struct hs_rotary_attrs {
    int64_t heads; /* of a packed input; 0 makes each as wide as the tables turn */
    int64_t width; /* how many of a head's first elements turn; 0 is all, HS_UNKNOWN what the tables turn */
    bool interleaved; /* a pair is two neighbours, not one element from each half */
} hs_rotary_attrs;

/* Decomposition: x, packed or split as in heads.h; cosines; sines; optional positions. The tables are
 * [batch, tokens, width / 2], or [positions, width / 2] if there are positions: [batch, tokens], or just the
 * first token's. A batch of 1 serves every entry. */
extern const hs_op hs_op_rotary;

#endif
