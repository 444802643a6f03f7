#include "engine/base/zone.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/base/budget.h"

/* Under ASan each allocation gets a chunk of its own, so that overruns are seen. */
enum {
    LEAST_CHUNK = 2 << 10,
    MOST_CHUNK = 96 << 10,
    ALIGNMENT = alignof(max_align_t)
};

struct hs_zone_chunk {
    struct hs_zone_chunk *next;
    alignas(ALIGNMENT) char data[];
};

void *hs_zone_array(hs_zone *zone, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    bytes = hs_round_up(bytes, ALIGNMENT);
    /* A large array gets a chunk of its own, so that what is left of the newest is not wasted. */
    if (zone->chunks && bytes > zone->left && bytes >= LEAST_CHUNK) {
        struct hs_zone_chunk *chunk = hs_counted_array(1, sizeof *chunk + bytes);

        if (!chunk)
            return NULL;
        chunk->next = zone->chunks->next;
        zone->chunks->next = chunk;
        zone->bytes += bytes;
        return chunk->data;
    }
    if (!zone->chunks || bytes > zone->left) {
        /* They grow, so that a large graph lies in long runs that the CPU can read ahead in. */
        size_t capacity =
            HS_MAX(bytes, HS_ASAN ? 0 : HS_MIN(LEAST_CHUNK + zone->bytes / 8, (size_t)MOST_CHUNK));
        struct hs_zone_chunk *chunk = hs_counted_array(1, sizeof *chunk + capacity);

        if (!chunk)
            return NULL;
        chunk->next = zone->chunks;
        *zone = (hs_zone){.chunks = chunk, .left = capacity, .bytes = zone->bytes + capacity};
    }
    zone->left -= bytes;
    return zone->chunks->data + zone->left;
}

void *hs_zone_copy(hs_zone *zone, const void *data, size_t size)
{
    void *copy = hs_zone_array(zone, size + 1, 1);

    if (copy && size > 0)
        memcpy(copy, data, size);
    return copy;
}

char *hs_zone_printf(hs_zone *zone, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = hs_zone_array(zone, size, 1);

    va_start(args, format);
    if (text)
        vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void hs_zone_free(hs_zone *zone)
{
    while (zone->chunks) {
        struct hs_zone_chunk *next = zone->chunks->next;

        hs_counted_free(zone->chunks);
        zone->chunks = next;
    }
    *zone = (hs_zone){0};
}
