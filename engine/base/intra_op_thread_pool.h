/* intra_op_thread_pool.h - the threads that share a loop, for parallel.c and for whoever keeps them between
 * runs.
 *
 * A thread that is late only finds its share taken by the others. The threads are the thread pool's own,
 * unless they have to be OpenMP's: its barriers spin for every thread, so where CPUs are scarce they cost
 * whole time slices. */
#ifndef HS_BASE_INTRA_OP_THREAD_POOL_H
#define HS_BASE_INTRA_OP_THREAD_POOL_H

#include "engine/base/parallel.h"

enum {
    HS_MOST_SHARES = 64
};

typedef struct hs_loop {
    hs_range_fn *fn;
    const void *context;
    const atomic_bool *cancel;
    size_t count, chunks, between_polls;
} hs_loop;

void hs_loop_run(const hs_loop *loop, size_t begin, size_t end, int thread);

/* Takes part as thread 0, and returns when all chunks are done. */
void hs_intra_op_thread_pool_lead(hs_intra_op_thread_pool *thread_pool, const hs_loop *loop);

/* Makes *kept a thread pool of this size with threads of its own, which sleep between runs. It starts as
 * NULL, and stays so if there is no memory. */
void hs_intra_op_thread_pool_keep(hs_intra_op_thread_pool **kept, int threads);
void hs_intra_op_thread_pool_free(hs_intra_op_thread_pool *thread_pool);

/* False without OpenMP, where a run has one thread, and if its user has asked it to pin threads. */
bool hs_intra_op_thread_pool_may_be_kept(void);

/* Calls `body` on this thread with OpenMP's others standing by, so that a series of loops calls them up only
 * once. The body must open no parallel region of its own. */
void hs_with_openmp_threads(const hs_team *team, void (*body)(const hs_team *team, void *context),
                            void *context);

#endif
