/* budget.h - what the engine adds to the memory budget of hotshape/base.h. */
#ifndef HS_BASE_BUDGET_H
#define HS_BASE_BUDGET_H

#include "hotshape/base.h"

enum {
    HS_MALLOC_OVERHEAD = 16 /* what malloc adds to a block, about */
};

/* `evict` frees one cached thing, or returns false. It is called before the reclaimer, and on any thread. */
void hs_memory_set_evictor(bool (*evict)(void));

/* Allocates a zeroed array that counts against the budget. Returns NULL if there is no memory. */
void *hs_counted_array(size_t count, size_t size);
/* Grows such an array, and does not clear the new part. `array` may be NULL, and stays valid on failure. */
void *hs_counted_grow(void *array, size_t count, size_t size);
void hs_counted_free(void *array);

#endif
