/* arena.c - gives each buffer, largest first, the lowest gap that is free throughout its live range. A tree
 * over the steps saves the search from visiting every buffer that has been placed. */
#include "engine/compile/arena.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/base/zone.h"

enum {
    MOST_RIVALS = 4 * 64, /* a life meets at most four periods on each level of the tree */
    MOST_HOPS = 1000,     /* among so many gaps that are too small, a buffer goes on top */
};

typedef struct range {
    size_t start, end;
} range;

/* In order, and with a gap between any two. */
typedef struct ranges {
    range *at;
    size_t count, capacity;
} ranges;

/* The bytes taken by buffers that were filed here for living through all of it, and by those filed here or
 * below. */
typedef struct period {
    ranges throughout, at_some_time;
} period;

typedef struct planner {
    hs_zone zone;
    int *births; /* in order. Time is counted in these, since two lives overlap only if one holds a birth */
    size_t count;
    period *tree;
} planner;

/* The periods that a life meets, and which of them make it up. */
typedef struct visit {
    period *periods[MOST_RIVALS];
    bool is_whole[MOST_RIVALS];
    size_t count;
} visit;

static int largest_first(const void *left, const void *right)
{
    const hs_extent *a = *(hs_extent *const *)left, *b = *(hs_extent *const *)right;

    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

static int ascending(const void *left, const void *right)
{
    const int a = *(const int *)left, b = *(const int *)right;

    return (a > b) - (a < b);
}

/* The period at `index` has the births from `low` up to `high`. Its halves follow it in the array. */
static void find_periods(const planner *p, const hs_extent *buffer, size_t index, size_t low, size_t high,
                         visit *out)
{
    if (p->births[high - 1] < buffer->first || p->births[low] > buffer->last)
        return;

    const bool is_whole = buffer->first <= p->births[low] && p->births[high - 1] <= buffer->last;
    const size_t middle = low + (high - low) / 2;

    out->periods[out->count] = &p->tree[index];
    out->is_whole[out->count++] = is_whole;
    if (is_whole)
        return;
    find_periods(p, buffer, index + 1, low, middle, out);
    find_periods(p, buffer, index + 2 * (middle - low), middle, high, out);
}

static size_t first_ending_after(const ranges *taken, size_t offset)
{
    size_t low = 0;

    for (size_t high = taken->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (taken->at[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static size_t find_gap(const visit *life, size_t bytes)
{
    size_t offset = 0, hops = 0;

    for (size_t i = 0, clear = 0; clear < life->count; i = (i + 1) % life->count) {
        const ranges *taken =
            life->is_whole[i] ? &life->periods[i]->at_some_time : &life->periods[i]->throughout;
        const size_t next = first_ending_after(taken, offset);

        if (next == taken->count || taken->at[next].start >= offset + bytes) {
            clear++;
            continue;
        }
        offset = taken->at[hops++ < MOST_HOPS ? next : taken->count - 1].end;
        clear = 0;
    }
    return offset;
}

static bool add_range(hs_zone *zone, ranges *taken, range added)
{
    const size_t first = added.start > 0 ? first_ending_after(taken, added.start - 1) : 0;
    size_t end = first;

    for (; end < taken->count && taken->at[end].start <= added.end; end++)
        added = (range){.start = HS_MIN(added.start, taken->at[end].start),
                        .end = HS_MAX(added.end, taken->at[end].end)};
    if (end == first && taken->count == taken->capacity) {
        range *larger = hs_zone_new(zone, range, 2 * taken->capacity + 1);

        if (!larger)
            return false;
        if (taken->count > 0)
            memcpy(larger, taken->at, taken->count * sizeof *larger);
        *taken = (ranges){.at = larger, .count = taken->count, .capacity = 2 * taken->capacity + 1};
    }
    if (end != first + 1)
        memmove(taken->at + first + 1, taken->at + end, (taken->count - end) * sizeof *taken->at);
    taken->at[first] = added;
    taken->count += 1 - (end - first);
    return true;
}

static bool place(planner *p, hs_extent *buffer)
{
    visit life;

    life.count = 0;
    find_periods(p, buffer, 0, 0, p->count, &life);
    buffer->offset = find_gap(&life, buffer->bytes);

    const range taken = {.start = buffer->offset,
                         .end = hs_round_up(buffer->offset + buffer->bytes, HS_CACHE_LINE)};

    for (size_t i = 0; i < life.count && buffer->bytes > 0; i++)
        if (!add_range(&p->zone, &life.periods[i]->at_some_time, taken) ||
            (life.is_whole[i] && !add_range(&p->zone, &life.periods[i]->throughout, taken)))
            return false;
    return true;
}

static bool place_all(planner *p, hs_extent *buffers, size_t *out_bytes)
{
    hs_extent **order = hs_zone_new(&p->zone, hs_extent *, p->count);

    p->births = hs_zone_new(&p->zone, int, p->count);
    p->tree = hs_zone_new(&p->zone, period, 2 * p->count);
    if (!order || !p->births || !p->tree)
        return false;
    for (size_t i = 0; i < p->count; i++) {
        order[i] = &buffers[i];
        p->births[i] = buffers[i].first;
    }
    qsort(p->births, p->count, sizeof *p->births, ascending);
    /* Small buffers can fill the gaps between large ones; the reverse is not true. */
    qsort(order, p->count, sizeof *order, largest_first);
    *out_bytes = 0;
    for (size_t i = 0; i < p->count; i++) {
        if (!place(p, order[i]))
            return false;
        *out_bytes = HS_MAX(*out_bytes, order[i]->offset + order[i]->bytes);
    }
    return true;
}

hs_status hs_plan_arena(hs_extent *buffers, size_t count, size_t *out_bytes, hs_error *err)
{
    planner p = {.count = count};
    size_t unshared = 0;

    for (size_t i = 0; i < count; i++)
        if (__builtin_add_overflow(unshared + HS_CACHE_LINE, buffers[i].bytes, &unshared) ||
            unshared > SIZE_MAX / 2)
            return hs_fail(err, HS_TOO_LARGE, "its tensors are too large to address");

    const bool is_placed = place_all(&p, buffers, out_bytes);

    hs_zone_free(&p.zone);
    return is_placed ? HS_OK : hs_out_of_memory(err);
}
