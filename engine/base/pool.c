#include "engine/base/pool.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"

/* Under ASan each allocation gets a chunk of its own, so that overruns are seen. */
enum {
    CHUNK_BYTES = HS_ASAN ? 0 : 8192,
    GROWTH_STEP = 128 << 10,
    ALIGNMENT = alignof(max_align_t)
};

struct hs_pool_chunk {
    struct hs_pool_chunk *next;
    alignas(ALIGNMENT) char data[];
};

void *hs_pool_array(hs_pool *pool, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    bytes = hs_round_up(bytes, ALIGNMENT);
    if (!pool->chunks || bytes > pool->left) {
        /* They grow, so that a large graph lies in long runs that the CPU can read ahead in. */
        size_t capacity = HS_MAX(bytes, CHUNK_BYTES * HS_MIN(1 + pool->bytes / GROWTH_STEP, (size_t)12));
        struct hs_pool_chunk *chunk = calloc(1, sizeof *chunk + capacity);

        if (!chunk)
            return NULL;
        chunk->next = pool->chunks;
        *pool = (hs_pool){.chunks = chunk, .left = capacity, .bytes = pool->bytes + capacity};
    }
    pool->left -= bytes;
    return pool->chunks->data + pool->left;
}

void *hs_pool_copy(hs_pool *pool, const void *data, size_t size)
{
    void *copy = hs_pool_array(pool, size + 1, 1);

    if (copy && size > 0)
        memcpy(copy, data, size);
    return copy;
}

char *hs_pool_printf(hs_pool *pool, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);

    char *text = hs_pool_array(pool, size, 1);

    va_start(args, format);
    if (text)
        vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void hs_pool_free(hs_pool *pool)
{
    while (pool->chunks) {
        struct hs_pool_chunk *next = pool->chunks->next;

        free(pool->chunks);
        pool->chunks = next;
    }
    pool->left = 0;
}
