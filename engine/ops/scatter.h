/* scatter.h - the inverses of the gathers. Each takes data, indices and updates, and gives a copy of the data
 * with the updates applied in order. Indices are as in gather.h. */
#ifndef HS_OPS_SCATTER_H
#define HS_OPS_SCATTER_H

#include "engine/ops/elementwise.h"

typedef struct hs_scatter_attrs {
    int64_t axis;  /* ScatterElements */
    bool combines; /* an update is combined with what is there, and does not replace it */
    hs_binary by;  /* HS_ADD, HS_MUL, HS_MAXIMUM or HS_MINIMUM */
} hs_scatter_attrs;

extern const hs_op hs_op_scatter_elements, hs_op_scatter_nd;

typedef struct hs_write_cache_attrs {
    int64_t axis;
    bool wraps; /* what would pass the end goes on at the start; otherwise that is HS_INVALID */
} hs_write_cache_attrs;

/* Has one index for each batch, on axis 0: where its updates start along `axis`. */
extern const hs_op hs_op_write_cache;

#endif
