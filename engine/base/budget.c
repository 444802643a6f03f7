#include "engine/base/budget.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_size_t limit = SIZE_MAX, used;
static bool (*_Atomic evictor)(void);
static hs_reclaimer *_Atomic reclaimer;
static void *_Atomic reclaimer_context;
static _Thread_local size_t headroom;
static _Thread_local bool is_reclaiming;

void hs_memory_set_limit(size_t bytes)
{
    limit = bytes;
}

size_t hs_memory_limit(void)
{
    return limit;
}

void hs_memory_leave_headroom(size_t bytes)
{
    headroom = bytes;
}

void hs_memory_set_evictor(bool (*evict)(void))
{
    evictor = evict;
}

void hs_memory_set_reclaimer(hs_reclaimer *reclaim, void *context)
{
    if (reclaim)
        reclaimer_context = context;
    reclaimer = reclaim;
}

/* Takes the bytes and returns 0, or returns how many are lacking. */
static size_t try_to_take(size_t bytes, size_t most)
{
    size_t before = used;

    do {
        if (before > most - bytes)
            return before - (most - bytes);
    } while (!atomic_compare_exchange_weak(&used, &before, before + bytes));
    return 0;
}

static bool make_room(size_t lacking, hs_reclaimer *reclaim)
{
    bool (*const evict)(void) = evictor;

    if (is_reclaiming)
        return false;
    is_reclaiming = true;

    const bool has_freed = (evict && evict()) || (reclaim && reclaim(reclaimer_context, lacking));

    is_reclaiming = false;
    return has_freed;
}

static bool take(size_t bytes, hs_reclaimer *reclaim)
{
    const size_t whole = limit, most = whole - HS_MIN(headroom, whole);

    /* Nothing is given up for what could never fit. */
    while (bytes <= most) {
        const size_t lacking = try_to_take(bytes, most);

        if (lacking == 0)
            return true;
        if (!make_room(lacking, reclaim))
            break;
    }
    return false;
}

bool hs_memory_take(size_t bytes)
{
    return take(bytes, reclaimer);
}

bool hs_memory_take_spare(size_t bytes)
{
    return take(bytes, NULL);
}

void hs_memory_give(size_t bytes)
{
    used -= bytes;
}

size_t hs_memory_used(void)
{
    return used;
}

/* Counted arrays */

typedef struct counted {
    size_t charged;
    alignas(max_align_t) char data[];
} counted;

static void *resize(counted *old, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    /* A leak checker does not count a pointer to the very end of a block. */
    bytes = sizeof *old + HS_MAX(bytes, 1);

    const size_t before = old ? old->charged : 0, charged = bytes + HS_MALLOC_OVERHEAD;

    if (!hs_memory_take(charged))
        return NULL;

    counted *made = old ? reallocarray(old, 1, bytes) : calloc(1, bytes);

    hs_memory_give(made ? before : charged);
    if (!made)
        return NULL;
    made->charged = charged;
    return made->data;
}

void *hs_counted_array(size_t count, size_t size)
{
    return resize(NULL, count, size);
}

void *hs_counted_grow(void *array, size_t count, size_t size)
{
    return resize(array ? HS_CONTAINER_OF(array, counted, data) : NULL, count, size);
}

void hs_counted_free(void *array)
{
    if (!array)
        return;

    counted *block = HS_CONTAINER_OF(array, counted, data);

    hs_memory_give(block->charged);
    free(block);
}
