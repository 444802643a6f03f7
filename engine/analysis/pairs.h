/* pairs.h - sets of pairs of elements. Each pair has one element of a tensor in the small graph, and one of
 * the corresponding tensor in the large graph.
 *
 * Positions are paired along each axis, and the set is every combination of those pairs. It therefore takes
 * about as little memory as a shape. A set that cannot be held exactly is enlarged to one that can.
 *
 * Ownership: everything lives in a zone and does not change once it is built. The zone keeps its first
 *            failure, and later calls give empty sets. */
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
    hs_status status; /* HS_NO_MEMORY, or HS_TOO_LARGE once the sets are too large to be useful */
} hs_pair_zone;

/* Allocates a zeroed array, or returns NULL. */
void *hs_pair_zone_take(hs_pair_zone *zone, size_t count, size_t size);

/* Adds one segment. A count that is not positive adds nothing. */
void hs_track_add(hs_pair_zone *zone, hs_track *track, int64_t small, int64_t large, int64_t count);
/* Sorts the segments that were added, and merges those that touch. */
void hs_track_finish(hs_track *track);
hs_track hs_track_of(hs_pair_zone *zone, int64_t small, int64_t large, int64_t count);
/* Whether each position is paired with itself. */
bool hs_track_is_in_place(const hs_track *track);
/* One past the last position on that side. */
int64_t hs_track_end(const hs_track *track, hs_side side);

/* Pairs each element of that shape with itself. */
hs_pairs hs_pairs_whole(hs_pair_zone *zone, const hs_shape *shape);
bool hs_pairs_are_empty(const hs_pairs *pairs);
double hs_pairs_count(const hs_pairs *pairs);
void hs_pairs_merge(hs_pair_zone *zone, hs_pairs *into, const hs_pairs *more);
/* The elements of one side, each paired with itself. */
hs_pairs hs_pairs_of_side(hs_pair_zone *zone, const hs_pairs *pairs, hs_side side);
/* Gives `pairs` as they are after both tensors are reshaped. `from` and `to` each have one shape for each
 * side, and those two shapes have the same rank. */
hs_pairs hs_pairs_reshape(hs_pair_zone *zone, const hs_pairs *pairs, const hs_shape *from,
                          const hs_shape *to);
/* Gives `pairs` as flat offsets into the two tensors. */
hs_track hs_pairs_flatten(hs_pair_zone *zone, const hs_pairs *pairs, const hs_shape *shapes);

#endif
