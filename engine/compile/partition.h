/* partition.h - orders nodes so that each delegate's form few and large regions, none of them in a cycle.
 *
 * The host and the delegates take turns, and a node takes the first turn of its side that its inputs allow.
 * All that a delegate does in one turn is one region. With one such delegate, no order has fewer regions. */
#ifndef HS_COMPILE_PARTITION_H
#define HS_COMPILE_PARTITION_H

#include "engine/compile/variant.h"

/* A node on its way to a back end. */
typedef struct hs_candidate {
    hs_node *node;
    hs_node_info info;
    int backend; /* that has taken it so far; the target's backend_count means the engine */
    int turn;    /* even for the host: the engine, and delegates with single-node regions */
    int position;
    const hs_node *fused_node; /* what the engine runs for it and its neighbours together, or NULL */
    int runs_at;               /* the position of the last of those */
} hs_candidate;

static inline bool hs_share_region(const hs_candidate *a, const hs_candidate *b)
{
    return a->turn == b->turn && a->turn % 2 == 1;
}

/* The candidates are in running order before and after. What they read from other nodes must be ready before
 * the first of them. `marks` has an entry for each value of the graph, and is all zero before and after. */
void hs_partition(const hs_target *target, hs_candidate *candidates, int count, int *marks);

/* Zeroes the marks of the candidates' inputs and outputs. */
void hs_clear_marks(const hs_candidate *candidates, int count, int *marks);

#endif
