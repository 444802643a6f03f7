/* pairs.h - pairs of elements, one from a tensor of the small graph and one from its like in the large graph.
 *
 * Positions are paired along each axis, and the pairs of elements are all combinations of those. So a set
 * takes about as little room as a shape does. A set that cannot be held exactly is rounded up.
 *
 * Ownership: everything is in a pool, and does not change once it is built. A failure sticks, and later calls
 *            give empty sets. */
#ifndef HS_ANALYSIS_PAIRS_H
#define HS_ANALYSIS_PAIRS_H

#include "engine/base/zone.h"

typedef enum hs_side {
    HS_SMALL,
    HS_LARGE,
    HS_SIDES
} hs_side;

/* Pairs start[HS_SMALL] + i with start[HS_LARGE] + i, for each i below `count`. */
typedef struct hs_segment {
    int64_t start[HS_SIDES], count;
} hs_segment;

/* The pairs along one axis. Starts as {0}. */
typedef struct hs_track {
    hs_segment *at;
    size_t count, capacity;
} hs_track;

typedef struct hs_pairs {
    int rank;
    hs_track axes[HS_MAX_RANK];
} hs_pairs;

typedef struct hs_pair_zone {
    hs_zone zone;
    hs_status status; /* HS_NO_MEMORY, or HS_TOO_LARGE once the sets have grown past all use */
} hs_pair_zone;

/* Zeroed, or NULL. */
void *hs_pair_zone_take(hs_pair_zone *zone, size_t count, size_t size);

/* A count that is not positive adds nothing. */
void hs_track_add(hs_pair_zone *zone, hs_track *track, int64_t small, int64_t large, int64_t count);
/* Sorts the segments that were added, and merges those that touch. */
void hs_track_finish(hs_track *track);
hs_track hs_track_of(hs_pair_zone *zone, int64_t small, int64_t large, int64_t count);
/* Whether each position is paired with itself. */
bool hs_track_is_in_place(const hs_track *track);
/* One past the last position on that side. */
int64_t hs_track_end(const hs_track *track, hs_side side);

/* Each element of that shape with itself. */
hs_pairs hs_pairs_whole(hs_pair_zone *zone, const hs_shape *shape);
bool hs_pairs_are_empty(const hs_pairs *pairs);
double hs_pairs_count(const hs_pairs *pairs);
void hs_pairs_merge(hs_pair_zone *zone, hs_pairs *into, const hs_pairs *more);
/* The elements of one side, each paired with itself. */
hs_pairs hs_pairs_of_side(hs_pair_zone *zone, const hs_pairs *pairs, hs_side side);
/* The same pairs once both tensors are reshaped. Each array has a shape for each side, of one rank. */
hs_pairs hs_pairs_reshape(hs_pair_zone *zone, const hs_pairs *pairs, const hs_shape *from,
                          const hs_shape *to);
/* The same pairs, as offsets into the two tensors. */
hs_track hs_pairs_flatten(hs_pair_zone *zone, const hs_pairs *pairs, const hs_shape *shapes);

#endif
