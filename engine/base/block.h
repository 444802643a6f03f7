/* block.h - cache-aligned memory for tensors. Large blocks are mapped directly, so that they can use huge
 * pages and go back to the system when freed, whatever malloc would have kept. */
#ifndef HS_BASE_BLOCK_H
#define HS_BASE_BLOCK_H

#include <assert.h>
#include <stddef.h>

#if defined(__SANITIZE_ADDRESS__)
#define HS_ASAN 1
#elif defined(__has_feature)
#define HS_ASAN __has_feature(address_sanitizer)
#else
#define HS_ASAN 0
#endif

enum {
    HS_CACHE_LINE = 64
};

static inline size_t hs_divide_up(size_t value, size_t divisor)
{
    assert(divisor > 0);
    return (value + divisor - 1) / divisor;
}

static inline size_t hs_round_up(size_t value, size_t multiple)
{
    return hs_divide_up(value, multiple) * multiple;
}

/* Allocates memory that is not cleared. Returns NULL only if the system or the memory budget has none left; 0
 * bytes is allowed. */
void *hs_block_alloc(size_t bytes);
/* The same, with all bytes zero. A large block takes no pages until they are written. */
void *hs_block_alloc_zeroed(size_t bytes);
/* As hs_block_alloc, for a block that will be kept for long. Such blocks lie end to end, so that even those
 * smaller than a huge page get one, and are read a tenth faster. */
void *hs_block_alloc_lasting(size_t bytes);
/* Call this after a series of lasting blocks. It gives back the rest of the last one's huge page. */
void hs_block_end_series(void);
/* Call this for a new block that is about to be written whole. It spares a page fault for each small page. */
void hs_block_prefault(void *block, size_t bytes);
/* `bytes` must be the size that the block was allocated with. */
void hs_block_free(void *block, size_t bytes);
/* The same, but no later allocation finds its contents. */
void hs_block_wipe(void *block, size_t bytes);

#endif
