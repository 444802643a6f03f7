/* batcher.h - the dynamic batcher. It passes matched jobs to the workers, and gathers the jobs of a model
 * with batching into batches.
 *
 * A batch goes into the queue at once, and other jobs join it until a worker takes it. So batching delays
 * nothing, unless the model's settings ask for a batch to be held back. Without batching, each job is a batch
 * of its own. model/batching.h says which jobs may share a batch, and runs it.
 *
 * Ownership: a job that is added belongs to the batcher until the batcher hands it back.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_BATCHER_H
#define HS_DAEMON_BATCHER_H

#include "daemon/scheduling/job.h"

typedef struct hs_batcher {
    const hs_thread_pools *pools;
    void (*hand_back)(hs_job *job);
    LIST_HEAD(, hs_batch) held;
    int timer; /* a timerfd, because libuv's own timers count whole milliseconds */
    uv_poll_t poll;
    bool has_started;
} hs_batcher;

/* `hand_back` is called with each job once it has run, has failed or has been dropped. */
hs_status hs_batcher_start(hs_batcher *batcher, uv_loop_t *loop, const hs_thread_pools *pools,
                           void (*hand_back)(hs_job *job), hs_error *err);
/* Call this once no job is left. The batcher may still be {0}. */
void hs_batcher_stop(hs_batcher *batcher);

void hs_batcher_add(hs_batcher *batcher, hs_job *job);
/* Drops a job whose answer is no longer wanted. The job is handed back at once if its batch has not
 * started. */
void hs_batcher_drop(hs_job *job);

#endif
