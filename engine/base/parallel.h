/* parallel.h - the one way for a kernel to use several threads. */
#ifndef HS_BASE_PARALLEL_H
#define HS_BASE_PARALLEL_H

#include <stdatomic.h>

#include "hotshape/base.h"

typedef struct hs_intra_op_thread_pool hs_intra_op_thread_pool;

/* The threads that one run may use. */
typedef struct hs_team {
    int threads;
    const atomic_bool *cancel; /* may be NULL */
    /* Where the engine's own threads are kept between runs; NULL to use OpenMP's. */
    hs_intra_op_thread_pool **kept;
    hs_intra_op_thread_pool *thread_pool; /* OpenMP's threads, if they are already waiting for work */
    bool *forked;                         /* may be NULL; set when a loop is shared */
    /* May be NULL. Only this many threads work, but scratch memory is still laid out for `threads`. */
    const atomic_int *cpus;
} hs_team;

static inline bool hs_team_cancelled(const hs_team *team)
{
    return team->cancel && atomic_load_explicit(team->cancel, memory_order_relaxed);
}

/* How many of the team's threads may work now. */
static inline int hs_team_width(const hs_team *team)
{
    const int cpus = team->cpus ? atomic_load_explicit(team->cpus, memory_order_relaxed) : team->threads;

    return HS_MAX(HS_MIN(cpus, team->threads), 1);
}

/* Does items [begin, end). `thread` is below the team's size, and picks a share of the scratch memory. */
typedef void hs_range_fn(const void *context, size_t begin, size_t end, int thread);

/* Calls `fn` on all `count` items. Each thread starts on its own run of consecutive items, so that data tends
 * to stay in its cache from one loop to the next. `item_ns` is the rough cost of an item. A short loop stays
 * on the calling thread. A long one is cut into pieces, so that a cancelled team stops early and leaves the
 * rest undone. */
void hs_parallel_for(const hs_team *team, size_t count, double item_ns, hs_range_fn *fn, const void *context);

#endif
