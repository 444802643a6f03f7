/* order.h - what the ops that order elements share: keys that stand for elements of any type, and a sort. */
#ifndef HS_OPS_ORDER_H
#define HS_OPS_ORDER_H

#include <string.h>

#include "engine/base/parallel.h"

typedef struct hs_entry {
    uint64_t key;
    size_t index;
} hs_entry;

/* The key of a float whose top bit is `sign`, and whose infinity has the bits `infinity`. */
static inline uint64_t hs_real_key(uint64_t bits, uint64_t sign, uint64_t infinity)
{
    const uint64_t size = bits & (sign - 1), negates = 0 - (uint64_t)(bits >= sign);

    return size > infinity ? UINT64_MAX : sign + ((size ^ negates) - negates);
}

static inline uint64_t hs_float_key(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return hs_real_key(bits, 0x80000000, 0x7f800000);
}

/* Makes entries of `count` elements of a fiber, from its element `first`. The fiber starts at element `start`
 * of x, and its elements are `stride` apart. Each key is an integer that sorts as its element does, XORed
 * with `flip`. The zeros have one key. Before the flip, the key of NaN is UINT64_MAX, and no other float's
 * is. */
void hs_make_entries(const hs_tensor *x, size_t start, size_t stride, size_t first, size_t count,
                     uint64_t flip, hs_entry *out);

/* Moves the `wanted` entries of least key to the front, in order. Equals keep their order, also among the
 * rest. Returns how many are in their final places, which may be more. `spare` has room for `count`. A
 * cancelled team leaves the same entries in some other order. */
size_t hs_sort_least(const hs_team *team, hs_entry *entries, hs_entry *spare, size_t count, size_t wanted);

#endif
