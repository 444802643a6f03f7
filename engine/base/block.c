#include "engine/base/block.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/budget.h"

enum {
    MAPPED_FROM = 128 << 10,
    HUGE_PAGE = 2 << 20,
    SERIES_BYTES = 64 << 20,
};

/* The addresses for the next lasting blocks. A block is unmapped by itself, like any other. */
static struct {
    pthread_mutex_t lock;
    char *next;
    size_t left;
} series = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_mapped(size_t bytes)
{
    return !HS_ASAN && bytes >= MAPPED_FROM;
}

static char *map(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return start == MAP_FAILED ? NULL : start;
}

static char *map_huge(size_t bytes)
{
    char *start = map(bytes + HUGE_PAGE);

    if (!start)
        return NULL;

    size_t skipped = -(uintptr_t)start % HUGE_PAGE;

    if (skipped > 0)
        munmap(start, skipped);
    munmap(start + skipped + bytes, HUGE_PAGE - skipped);
    madvise(start + skipped, bytes, MADV_HUGEPAGE);
    return start + skipped;
}

static void *allocate(size_t bytes)
{
    void *block;

    if (!is_mapped(bytes))
        return posix_memalign(&block, HS_CACHE_LINE, HS_MAX(bytes, 1)) == 0 ? block : NULL;
    bytes = hs_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
    return bytes >= HUGE_PAGE ? map_huge(bytes) : map(bytes);
}

/* What the block costs the process. */
static size_t footprint(size_t bytes)
{
    return is_mapped(bytes) ? hs_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE))
                            : hs_round_up(bytes + HS_MALLOC_OVERHEAD, HS_CACHE_LINE);
}

static void *allocate_counted(size_t bytes, void *(*allocator)(size_t bytes))
{
    if (bytes > SIZE_MAX / 2 || !hs_memory_take(footprint(bytes)))
        return NULL;

    void *block = allocator(bytes);

    if (!block)
        hs_memory_give(footprint(bytes));
    return block;
}

void *hs_block_alloc(size_t bytes)
{
    return allocate_counted(bytes, allocate);
}

void *hs_block_alloc_zeroed(size_t bytes)
{
    void *block = hs_block_alloc(bytes);

    return block && !is_mapped(bytes) ? memset(block, 0, bytes) : block;
}

/* With the lock held. `next` may be NULL. */
static void replace_series(char *next)
{
    if (series.left > 0)
        munmap(series.next, series.left);
    series.next = next;
    series.left = next ? SERIES_BYTES : 0;
}

static void *allocate_in_series(size_t bytes)
{
    char *block = NULL;

    bytes = footprint(bytes);
    pthread_mutex_lock(&series.lock);
    if (bytes > series.left)
        replace_series(map_huge(SERIES_BYTES));
    if (bytes <= series.left) {
        block = series.next;
        series.next += bytes;
        series.left -= bytes;
    }
    pthread_mutex_unlock(&series.lock);
    return block ? block : allocate(bytes);
}

void *hs_block_alloc_lasting(size_t bytes)
{
    return allocate_counted(bytes,
                            is_mapped(bytes) && bytes <= SERIES_BYTES / 4 ? allocate_in_series : allocate);
}

void hs_block_end_series(void)
{
    pthread_mutex_lock(&series.lock);
    replace_series(NULL);
    pthread_mutex_unlock(&series.lock);
}

/* Whole huge pages fault seldom anyway, and could take long in one call. An older kernel refuses, harmlessly.
 */
void hs_block_prefault(void *block, size_t bytes)
{
#ifdef MADV_POPULATE_WRITE
    const size_t tail = bytes % HUGE_PAGE;

    if (is_mapped(bytes))
        madvise((char *)block + (bytes - tail), tail, MADV_POPULATE_WRITE);
#else
    (void)block, (void)bytes;
#endif
}

void hs_block_free(void *block, size_t bytes)
{
    if (!block)
        return;
    if (is_mapped(bytes))
        munmap(block, bytes);
    else
        free(block);
    hs_memory_give(footprint(bytes));
}

/* The kernel clears a page before it maps it again. */
void hs_block_wipe(void *block, size_t bytes)
{
    if (block && !is_mapped(bytes))
        explicit_bzero(block, bytes);
    hs_block_free(block, bytes);
}
