#include "engine/ops/order.h"

#define SIGNED_KEY(element) ((uint64_t)(int64_t)(element) ^ UINT64_C(1) << 63)

#define KEYS(dtype, type, formula)                                                                           \
    case dtype:                                                                                              \
        for (size_t i = first; i < first + count; i++) {                                                     \
            type element;                                                                                    \
                                                                                                             \
            memcpy(&element, data + (start + i * stride) * sizeof element, sizeof element);                  \
            *out++ = (hs_entry){.key = (formula) ^ flip, .index = i};                                        \
        }                                                                                                    \
        break

void hs_make_entries(const hs_tensor *x, size_t start, size_t stride, size_t first, size_t count,
                     uint64_t flip, hs_entry *out)
{
    const char *data = x->data;

    switch (x->dtype == HS_BOOL ? HS_U8 : x->dtype) {
        KEYS(HS_U8, uint8_t, element);
        KEYS(HS_U16, uint16_t, element);
        KEYS(HS_U32, uint32_t, element);
        KEYS(HS_U64, uint64_t, element);
        KEYS(HS_I8, int8_t, SIGNED_KEY(element));
        KEYS(HS_I16, int16_t, SIGNED_KEY(element));
        KEYS(HS_I32, int32_t, SIGNED_KEY(element));
        KEYS(HS_I64, int64_t, SIGNED_KEY(element));
        KEYS(HS_F16, uint16_t, hs_real_key(element, 0x8000, 0x7c00));
        KEYS(HS_BF16, uint16_t, hs_real_key(element, 0x8000, 0x7f80));
        KEYS(HS_F32, float, hs_float_key(element));
        KEYS(HS_F64, uint64_t, hs_real_key(element, UINT64_C(1) << 63, UINT64_C(0x7ff) << 52));
    default:
        break;
    }
}

/* A radix sort from the top digit down, so that buckets past the wanted entries are left alone. Each level
 * spreads the range of its own keys over the buckets, and so takes at least 5 bits off that range. */

enum {
    FEW = 16, /* entries that are sorted by insertion */
    MOST_BUCKET_BITS = 9,
    POLLED_ENTRIES = 1 << 16
};

static void insertion_sort(hs_entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const hs_entry moved = entries[i];
        size_t at = i;

        for (; at > 0 && entries[at - 1].key > moved.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

static int bit_length(uint64_t value)
{
    return 64 - __builtin_clzll(value);
}

static bool goes_on(const hs_team *team, size_t round)
{
    return (round + 1) % POLLED_ENTRIES != 0 || !hs_team_cancelled(team);
}

size_t hs_sort_least(const hs_team *team, hs_entry *entries, hs_entry *spare, size_t count, size_t wanted)
{
    uint64_t least = UINT64_MAX, most = 0;

    if (count <= FEW) {
        insertion_sort(entries, count);
        return count;
    }
    for (size_t i = 0; i < count; i++) {
        least = HS_MIN(least, entries[i].key);
        most = HS_MAX(most, entries[i].key);
    }
    if (least == most || hs_team_cancelled(team))
        return count;

    const int shift = HS_MAX(bit_length(most - least) - HS_MIN(bit_length(count), MOST_BUCKET_BITS), 0);
    const size_t buckets = (size_t)((most - least) >> shift) + 1;
    size_t ends[(1 << MOST_BUCKET_BITS) + 1], done = 0, settled = 0;

    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[((entries[i].key - least) >> shift) + 1]++;
    for (size_t bucket = 1; bucket < buckets; bucket++)
        ends[bucket] += ends[bucket - 1];
    for (size_t i = 0; i < count && goes_on(team, i); i++)
        spare[ends[(entries[i].key - least) >> shift]++] = entries[i];
    if (hs_team_cancelled(team))
        return count;
    memcpy(entries, spare, count * sizeof *entries);
    if (shift == 0)
        return count;
    /* A run of small buckets is sorted in one go. */
    for (size_t bucket = 0; bucket < buckets && done < wanted; bucket++) {
        const size_t size = ends[bucket] - done;

        if (size > FEW) {
            insertion_sort(entries + settled, done - settled);
            settled = done + hs_sort_least(team, entries + done, spare, size, wanted - done);
        }
        done = size > FEW ? settled : ends[bucket];
    }
    insertion_sort(entries + settled, done - settled);
    return done;
}
