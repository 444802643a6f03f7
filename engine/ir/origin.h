/* origin.h - where a constant came from: some bytes of a file, or an op on other constants.
 *
 * Models that share a store look up a constant's origin before they make it, so the store holds it only once.
 * An origin outlives its constant. The result of a chain of folds can therefore be found again after the
 * intermediate constants have been freed.
 *
 * Threads: any that is compiling. */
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

/* The origin with this key. Returns NULL if the compilation is not tracing or there is no memory, and the
 * constant is then not shared. */
hs_origin *hs_origin_named(hs_store *store, const void *key, size_t size);
/* The origin of one output of a node of constants. Returns NULL if the compilation is not tracing, there is
 * no memory, or a large input has no origin. */
hs_origin *hs_origin_of_fold(hs_store *store, const hs_node *node, int output);

/* Frees all origins. The store must have no constants left. */
void hs_origins_free(hs_store *store);

#endif
