/* partition.h - orders the nodes so that each delegate gets few, large regions, with no cycle between them.
 *
 * The host and the delegates take turns. Each node goes in the earliest turn of its own side in which its
 * inputs are ready. Everything that a delegate does in one turn is one region. With a single such delegate,
 * no other order has fewer regions. */
#ifndef HS_COMPILE_PARTITION_H
#define HS_COMPILE_PARTITION_H

#include "engine/compile/variant.h"

/* A node that is being placed on a back end. */
typedef struct hs_candidate {
    hs_node *node;
    hs_node_info info;
    int backend; /* the back end that has it so far; the target's backend_count means the engine */
    int turn;    /* even for the host: the engine, and delegates with single-node regions */
    int position;
    const hs_node *fused_node; /* what the engine runs for its whole fusion group, or NULL */
    int runs_at;               /* the position of that group's last member */
} hs_candidate;

static inline bool hs_share_region(const hs_candidate *a, const hs_candidate *b)
{
    return a->turn == b->turn && a->turn % 2 == 1;
}

/* Sorts the candidates into turns. They are in a valid running order both before and after. Whatever they
 * read from other nodes must be ready before the first of them. `marks` is scratch space with an entry for
 * each value of the graph, and is all zero before and after. */
void hs_partition(const hs_target *target, hs_candidate *candidates, int count, int *marks);

/* Zeroes the marks of the candidates' inputs and outputs. */
void hs_clear_marks(const hs_candidate *candidates, int count, int *marks);

#endif
