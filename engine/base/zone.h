/* zone.h - a zone allocator: many small allocations that are all freed together. A zeroed hs_zone is empty
 * and ready. Its memory counts against the budget.
 *
 * Threads: one at a time. */
#ifndef HS_BASE_ZONE_H
#define HS_BASE_ZONE_H

#include "hotshape/base.h"

typedef struct hs_zone {
    struct hs_zone_chunk *chunks;
    size_t left;  /* in the newest chunk */
    size_t bytes; /* in all */
} hs_zone;

/* Allocates a zeroed array. Returns NULL only if there is no memory; a count of 0 is allowed. */
void *hs_zone_array(hs_zone *zone, size_t count, size_t size);
#define hs_zone_new(zone, type, count) ((type *)hs_zone_array(zone, count, sizeof(type)))
/* The copy is followed by a zero byte, so it serves for text too. */
void *hs_zone_copy(hs_zone *zone, const void *data, size_t size);
char *hs_zone_printf(hs_zone *zone, const char *format, ...) HS_PRINTF(2, 3);
void hs_zone_free(hs_zone *zone);

#endif
