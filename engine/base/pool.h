/* pool.h - many small allocations that are freed together. A zeroed hs_pool is empty and ready.
 *
 * Threads: one at a time. */
#ifndef HS_BASE_POOL_H
#define HS_BASE_POOL_H

#include "hotshape/base.h"

typedef struct hs_pool {
    struct hs_pool_chunk *chunks;
    size_t left;  /* in the newest chunk */
    size_t bytes; /* in all */
} hs_pool;

/* Zeroed. NULL only if there is no memory: a count of 0 is fine. */
void *hs_pool_array(hs_pool *pool, size_t count, size_t size);
#define hs_pool_new(pool, type, count) ((type *)hs_pool_array(pool, count, sizeof(type)))
/* The copy is followed by a zero byte, so it serves for text too. */
void *hs_pool_copy(hs_pool *pool, const void *data, size_t size);
char *hs_pool_printf(hs_pool *pool, const char *format, ...) HS_PRINTF(2, 3);
void hs_pool_free(hs_pool *pool);

#endif
