/* batcher.h - takes matched jobs to the workers, and gathers those of a model with batching on the way.
 *
 * A batch goes into the queue at once, and other jobs join it until a worker takes it. So batching delays
 * nothing, unless the model's settings ask for a batch to be held back. Without batching, each job is a batch
 * of its own. model/batching.h says which jobs may share a batch, and runs it.
 *
 * Ownership: a job that is added belongs to the batcher until that hands it back.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_BATCHER_H
#define HS_DAEMON_BATCHER_H

#include "daemon/scheduling/job.h"

typedef struct hs_batcher {
    const hs_thread_pools *pools;
    void (*hand_back)(hs_job *job);
    LIST_HEAD(, hs_batch) held;
    int timer; /* libuv's own timers count whole milliseconds */
    uv_poll_t poll;
    bool has_started;
} hs_batcher;

/* `hand_back` is given each job once it has run, has failed or has been dropped. */
hs_status hs_batcher_start(hs_batcher *batcher, uv_loop_t *loop, const hs_thread_pools *pools,
                           void (*hand_back)(hs_job *job), hs_error *err);
/* Once no job is left. It accepts a batcher that is {0}. */
void hs_batcher_stop(hs_batcher *batcher);

void hs_batcher_add(hs_batcher *batcher, hs_job *job);
/* For a job whose answer is no longer wanted. It is handed back at once if its batch has not started. */
void hs_batcher_drop(hs_job *job);

#endif
