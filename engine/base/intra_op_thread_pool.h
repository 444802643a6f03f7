/* intra_op_thread_pool.h - the threads that share one kernel's loop. parallel.c uses them, and a workspace
 * keeps them between runs.
 *
 * If a thread is late, the others take its share and nobody waits for it. The thread pool has threads of its
 * own, unless they have to be OpenMP's. OpenMP's barriers spin until every thread arrives, which costs whole
 * time slices when CPUs are scarce. */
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
    unsigned shares; /* how many of the threads take part */
} hs_loop;

void hs_loop_run(const hs_loop *loop, size_t begin, size_t end, int thread);

/* Shares the loop out. The caller works as thread 0, and returns when all chunks are done. */
void hs_intra_op_thread_pool_lead(hs_intra_op_thread_pool *thread_pool, const hs_loop *loop);

/* Makes *kept a thread pool of this size, whose own threads sleep between runs. *kept starts as NULL, and is
 * left NULL if there is no memory. */
void hs_intra_op_thread_pool_keep(hs_intra_op_thread_pool **kept, int threads);
void hs_intra_op_thread_pool_free(hs_intra_op_thread_pool *thread_pool);

/* Whether the engine may use threads of its own. It may not in a build without OpenMP, where a run has one
 * thread, or if the user has asked OpenMP to pin its threads. */
bool hs_intra_op_thread_pool_may_be_kept(void);

/* Calls `body` on this thread while OpenMP's other threads wait for work, so that a series of loops wakes
 * them only once. `body` must not open a parallel region of its own. */
void hs_with_openmp_threads(const hs_team *team, void (*body)(const hs_team *team, void *context),
                            void *context);

#endif
