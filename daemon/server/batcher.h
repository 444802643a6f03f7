/* batcher.h - takes matched jobs to the workers, and joins those of a model with batching on the way.
 *
 * A batch goes into the queue at once, and others join it until a worker takes it. So batching delays
 * nothing, unless the model's settings ask for a batch to be held back. Without batching, each job is a batch
 * of its own.
 *
 * Ownership: a job that is added is finished by the batcher.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_BATCHER_H
#define HS_DAEMON_BATCHER_H

#include "daemon/server/job.h"

typedef struct hs_batcher {
    const hs_pools *pools;
    void (*resume)(hs_job *job); /* takes back a job that must be matched again */
    LIST_HEAD(, hs_batch) held;
    int timer; /* libuv's own timers count whole milliseconds */
    uv_poll_t poll;
    bool has_started;
} hs_batcher;

hs_status hs_batcher_start(hs_batcher *batcher, uv_loop_t *loop, const hs_pools *pools,
                           void (*resume)(hs_job *job), hs_error *err);
/* Once no job is left. It accepts a batcher that is {0}. */
void hs_batcher_stop(hs_batcher *batcher);

void hs_batcher_add(hs_batcher *batcher, hs_job *job);
/* For a job that has been answered. It is finished at once if its batch has not started. */
void hs_batcher_drop(hs_job *job);

#endif
