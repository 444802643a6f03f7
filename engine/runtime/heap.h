/* heap.h - a workspace's memory for tensors whose size is known only during a run. It grows as runs need, up
 * to a limit, and keeps its blocks, so that a run like an earlier one allocates nothing. A zeroed hs_heap is
 * empty and ready.
 *
 * Threads: one at a time. */
#ifndef HS_RUNTIME_HEAP_H
#define HS_RUNTIME_HEAP_H

#include "hotshape/base.h"

typedef struct hs_lease hs_lease;

enum {
    HS_SIZE_CLASSES = 64
};

typedef struct hs_heap {
    hs_lease *all, *idle[HS_SIZE_CLASSES];
    size_t used, held; /* bytes that are leased, and bytes in all blocks */
} hs_heap;

/* Leases a block, with one reference. Fails as HS_TOO_LARGE if the heap, together with the `others` bytes
 * that the run holds elsewhere, would pass `limit`. */
hs_status hs_heap_take(hs_heap *heap, size_t bytes, size_t others, size_t limit, hs_lease **out,
                       hs_error *err);
/* Aligned to a cache line. */
void *hs_lease_data(hs_lease *lease);
/* Adds a reference. `lease` may be NULL. */
void hs_lease_retain(hs_lease *lease);
/* Drops a reference. `lease` may be NULL. */
void hs_lease_release(hs_heap *heap, hs_lease *lease);
/* Ends every lease, so a run that fails has nothing to undo. */
void hs_heap_reset(hs_heap *heap);
void hs_heap_free(hs_heap *heap);

#endif
