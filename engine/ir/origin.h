/* origin.h - where a constant came from: some bytes of a file, or an op on other constants.
 *
 * Models that share a store look here before they make a constant, and so hold it once. An origin outlasts
 * its constant, so the end of a chain of folds is found again after the steps between have been freed.
 *
 * Threads: as for the store; these are for the thread that is compiling. */
#ifndef HS_IR_ORIGIN_H
#define HS_IR_ORIGIN_H

#include "engine/ir/graph.h"

struct hs_origin {
    hs_origin *next;       /* in its bucket */
    hs_constant *constant; /* not a reference; only weights.c touches it */
    uint64_t hash;
    size_t size;
    char key[];
};

/* Each returns NULL unless the store is tracing, or if there is no memory. The constant then goes unshared.
 */
hs_origin *hs_origin_named(hs_store *store, const void *key, size_t size);
/* Of one output of a node of constants. Also NULL if a large input has no origin. */
hs_origin *hs_origin_of_fold(hs_store *store, const hs_node *node, int output);

/* Once the store has no constants left. */
void hs_origins_free(hs_store *store);

#endif
