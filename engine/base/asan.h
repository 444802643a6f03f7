/* asan.h - tells AddressSanitizer the bounds of tensors that share one block. Without ASan it does
 * nothing. */
#ifndef HS_BASE_ASAN_H
#define HS_BASE_ASAN_H

#include <stdbool.h>
#include <string.h>

#include "engine/base/block.h"

#if HS_ASAN
#include <sanitizer/asan_interface.h>
#endif

static inline void hs_asan_set_accessible(void *data, size_t bytes, bool is_open)
{
#if HS_ASAN
    if (is_open)
        __asan_unpoison_memory_region(data, bytes);
    else
        __asan_poison_memory_region(data, bytes);
#else
    (void)data, (void)bytes, (void)is_open;
#endif
}

/* Poisons memory that a later run will use, and fills it with bytes that read as NaN or -1. An answer that
 * depends on an earlier run's bytes is then wrong in every test. */
static inline void hs_asan_spoil(void *data, size_t bytes)
{
    if (!HS_ASAN)
        return;
    hs_asan_set_accessible(data, bytes, true);
    memset(data, 0xff, bytes);
    hs_asan_set_accessible(data, bytes, false);
}

#endif
