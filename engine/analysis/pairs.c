#include "engine/analysis/pairs.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 256 << 20
};

void *hs_pair_zone_take(hs_pair_zone *zone, size_t count, size_t size)
{
    if (zone->status == HS_OK && (count > MOST_BYTES / size || zone->zone.bytes + count * size > MOST_BYTES))
        zone->status = HS_TOO_LARGE;

    void *memory = zone->status == HS_OK ? hs_zone_array(&zone->zone, count, size) : NULL;

    if (!memory && zone->status == HS_OK)
        zone->status = HS_NO_MEMORY;
    return memory;
}

/* Tracks */

static int64_t shift_of(const hs_segment *segment)
{
    return segment->start[HS_LARGE] - segment->start[HS_SMALL];
}

/* Extends `into` if `next` starts within it or just after it. */
static bool merge_segment(hs_segment *into, const hs_segment *next)
{
    const int64_t offset = next->start[HS_SMALL] - into->start[HS_SMALL];

    if (shift_of(into) != shift_of(next) || offset < 0 || offset > into->count)
        return false;
    into->count = HS_MAX(into->count, offset + next->count);
    return true;
}

void hs_track_add(hs_pair_zone *zone, hs_track *track, int64_t small, int64_t large, int64_t count)
{
    const hs_segment segment = {.start = {small, large}, .count = count};

    if (count <= 0 || (track->count > 0 && merge_segment(&track->at[track->count - 1], &segment)))
        return;
    if (track->count == track->capacity) {
        const size_t capacity = HS_MAX(2 * track->capacity, 1);
        hs_segment *at = hs_pair_zone_take(zone, capacity, sizeof *at);

        if (!at)
            return;
        if (track->count > 0)
            memcpy(at, track->at, track->count * sizeof *at);
        track->at = at;
        track->capacity = capacity;
    }
    track->at[track->count++] = segment;
}

static int compare_segments(const void *left, const void *right)
{
    const hs_segment *a = left, *b = right;
    const int64_t order =
        shift_of(a) != shift_of(b) ? shift_of(a) - shift_of(b) : a->start[HS_SMALL] - b->start[HS_SMALL];

    return (order > 0) - (order < 0);
}

void hs_track_finish(hs_track *track)
{
    size_t last = 0;

    if (track->count < 2)
        return;
    qsort(track->at, track->count, sizeof *track->at, compare_segments);
    for (size_t i = 1; i < track->count; i++)
        if (!merge_segment(&track->at[last], &track->at[i]))
            track->at[++last] = track->at[i];
    track->count = last + 1;
}

hs_track hs_track_of(hs_pair_zone *zone, int64_t small, int64_t large, int64_t count)
{
    hs_track track = {0};

    hs_track_add(zone, &track, small, large, count);
    return track;
}

bool hs_track_is_in_place(const hs_track *track)
{
    for (size_t i = 0; i < track->count; i++)
        if (shift_of(&track->at[i]) != 0)
            return false;
    return true;
}

int64_t hs_track_end(const hs_track *track, hs_side side)
{
    int64_t end = 0;

    for (size_t i = 0; i < track->count; i++)
        end = HS_MAX(end, track->at[i].start[side] + track->at[i].count);
    return end;
}

/* Adds the segments of `from`, with their two starts taken from these sides. */
static void add_all(hs_pair_zone *zone, hs_track *to, const hs_track *from, hs_side small, hs_side large)
{
    for (size_t i = 0; i < from->count; i++)
        hs_track_add(zone, to, from->at[i].start[small], from->at[i].start[large], from->at[i].count);
}

/* Sets */

hs_pairs hs_pairs_whole(hs_pair_zone *zone, const hs_shape *shape)
{
    hs_pairs pairs = {.rank = shape->rank};

    for (int axis = 0; axis < shape->rank; axis++)
        pairs.axes[axis] = hs_track_of(zone, 0, 0, shape->dims[axis]);
    return pairs;
}

bool hs_pairs_are_empty(const hs_pairs *pairs)
{
    for (int axis = 0; axis < pairs->rank; axis++)
        if (pairs->axes[axis].count == 0)
            return true;
    return false;
}

double hs_pairs_count(const hs_pairs *pairs)
{
    double count = 1;

    for (int axis = 0; axis < pairs->rank; axis++) {
        double along = 0;

        for (size_t i = 0; i < pairs->axes[axis].count; i++)
            along += (double)pairs->axes[axis].at[i].count;
        count *= along;
    }
    return count;
}

void hs_pairs_merge(hs_pair_zone *zone, hs_pairs *into, const hs_pairs *more)
{
    for (int axis = 0; axis < into->rank; axis++) {
        hs_track both = {0};

        if (into->axes[axis].at == more->axes[axis].at)
            continue;
        add_all(zone, &both, &into->axes[axis], HS_SMALL, HS_LARGE);
        add_all(zone, &both, &more->axes[axis], HS_SMALL, HS_LARGE);
        hs_track_finish(&both);
        into->axes[axis] = both;
    }
}

hs_pairs hs_pairs_of_side(hs_pair_zone *zone, const hs_pairs *pairs, hs_side side)
{
    hs_pairs own = {.rank = pairs->rank};

    for (int axis = 0; axis < pairs->rank; axis++) {
        add_all(zone, &own.axes[axis], &pairs->axes[axis], side, side);
        hs_track_finish(&own.axes[axis]);
    }
    return own;
}

/* Reshaping */

/* Two neighbouring axes as one. */
static hs_track merge_axes(hs_pair_zone *zone, const hs_track *outer, const hs_track *inner,
                           const hs_shape *shapes, int inner_axis)
{
    const int64_t small = shapes[HS_SMALL].dims[inner_axis], large = shapes[HS_LARGE].dims[inner_axis];
    const bool is_whole = small == large && inner->count == 1 && inner->at[0].count == small;
    hs_track merged = {0};

    for (size_t i = 0; i < outer->count; i++) {
        const hs_segment *rows = &outer->at[i];

        if (is_whole)
            hs_track_add(zone, &merged, rows->start[HS_SMALL] * small, rows->start[HS_LARGE] * large,
                         rows->count * small);
        for (int64_t row = 0; !is_whole && row < rows->count && zone->status == HS_OK; row++)
            for (size_t j = 0; j < inner->count; j++)
                hs_track_add(
                    zone, &merged, (rows->start[HS_SMALL] + row) * small + inner->at[j].start[HS_SMALL],
                    (rows->start[HS_LARGE] + row) * large + inner->at[j].start[HS_LARGE], inner->at[j].count);
    }
    return merged;
}

/* One axis as two. Gives the outer one. */
static hs_track split_axis(hs_pair_zone *zone, const hs_track *merged, const hs_shape *shapes, int inner_axis,
                           hs_track *inner)
{
    const int64_t small = shapes[HS_SMALL].dims[inner_axis], large = shapes[HS_LARGE].dims[inner_axis];
    hs_track outer = {0};

    for (size_t i = 0; i < merged->count; i++) {
        for (int64_t done = 0; done < merged->at[i].count && zone->status == HS_OK;) {
            const int64_t a = merged->at[i].start[HS_SMALL] + done, b = merged->at[i].start[HS_LARGE] + done;
            const int64_t left = merged->at[i].count - done;
            const int64_t length = HS_MIN(left, HS_MIN(small - a % small, large - b % large));
            const int64_t rows = length == small && length == large ? left / length : 1;

            hs_track_add(zone, inner, a % small, b % large, length);
            hs_track_add(zone, &outer, a / small, b / large, rows);
            done += rows * length;
        }
    }
    hs_track_finish(inner);
    hs_track_finish(&outer);
    return outer;
}

/* Positive if the axes taken from the old shapes hold more than those from the new ones. */
static int64_t excess(const int64_t *old_sizes, const int64_t *new_sizes)
{
    const hs_side side = old_sizes[HS_LARGE] != new_sizes[HS_LARGE] ? HS_LARGE : HS_SMALL;

    return old_sizes[side] - new_sizes[side];
}

static void take_axis(int64_t *sizes, const hs_shape *shapes, int axis)
{
    for (int side = 0; side < HS_SIDES; side++)
        sizes[side] *= shapes[side].dims[axis];
}

hs_pairs hs_pairs_reshape(hs_pair_zone *zone, const hs_pairs *pairs, const hs_shape *from, const hs_shape *to)
{
    hs_pairs result = {.rank = to->rank};

    /* Each round takes the fewest axes from both that hold the same elements. */
    for (int old_axis = 0, new_axis = 0; old_axis < from->rank || new_axis < to->rank;) {
        int64_t old_sizes[HS_SIDES] = {1, 1}, new_sizes[HS_SIDES] = {1, 1};
        hs_track flat = hs_track_of(zone, 0, 0, 1);
        const int first = new_axis;

        do {
            if (old_axis < from->rank && (new_axis == to->rank || excess(old_sizes, new_sizes) <= 0)) {
                flat = merge_axes(zone, &flat, &pairs->axes[old_axis], from, old_axis);
                take_axis(old_sizes, from, old_axis++);
            } else {
                take_axis(new_sizes, to, new_axis++);
            }
        } while (excess(old_sizes, new_sizes) != 0);
        for (int axis = new_axis - 1; axis >= first; axis--)
            flat = split_axis(zone, &flat, to, axis, &result.axes[axis]);
    }
    return result;
}

hs_track hs_pairs_flatten(hs_pair_zone *zone, const hs_pairs *pairs, const hs_shape *shapes)
{
    hs_track flat = hs_track_of(zone, 0, 0, 1);

    for (int axis = 0; axis < pairs->rank; axis++)
        flat = merge_axes(zone, &flat, &pairs->axes[axis], shapes, axis);
    return flat;
}
