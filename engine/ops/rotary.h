/* rotary.h - rotary position embedding: rotates pairs of each head's elements by angles that depend on the
 * token's position. */
#ifndef HS_OPS_ROTARY_H
#define HS_OPS_ROTARY_H

#include "engine/ir/builder.h"

typedef struct hs_rotary_attrs {
    int64_t heads; /* of a packed input; 0 makes each head as wide as the tables cover */
    /* How many of a head's first elements rotate; 0 for all, or HS_UNKNOWN for as many as the tables
     * cover. */
    int64_t width;
    bool interleaved; /* a pair is two neighbours, not one element from each half */
} hs_rotary_attrs;

/* Decomposition: x, packed or split as in heads.h; cosines; sines; optional positions. The tables are
 * [batch, tokens, width / 2], or [positions, width / 2] if there are positions: [batch, tokens], or just the
 * first token's. A batch of 1 serves every entry. */
extern const hs_op hs_op_rotary;

#endif
