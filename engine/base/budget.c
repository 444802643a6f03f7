#include <stdatomic.h>

#include "hotshape/base.h"

static atomic_size_t limit = SIZE_MAX, used;
static _Thread_local size_t headroom;

void hs_memory_set_limit(size_t bytes)
{
    limit = bytes;
}

void hs_memory_leave_headroom(size_t bytes)
{
    headroom = bytes;
}

bool hs_memory_take(size_t bytes)
{
    const size_t whole = limit, most = whole - HS_MIN(headroom, whole);
    size_t before = used;

    do {
        if (before > most || bytes > most - before)
            return false;
    } while (!atomic_compare_exchange_weak(&used, &before, before + bytes));
    return true;
}

void hs_memory_give(size_t bytes)
{
    used -= bytes;
}

size_t hs_memory_used(void)
{
    return used;
}
