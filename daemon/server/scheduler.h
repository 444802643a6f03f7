/* scheduler.h - admits an inference request, takes it from one stage to the next, and holds it to its
 * deadline.
 *
 * The loop does what is quick. Decoders take large bodies, compilers take new shapes, and workers run. Each
 * version of a model has its own lanes in those pools, and its own limits.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_SCHEDULER_H
#define HS_DAEMON_SCHEDULER_H

#include "daemon/server/batcher.h"

typedef struct hs_scheduler {
    const hs_config *config;
    uv_loop_t *loop;
    hs_batcher batcher;
    hs_workspace *workspace; /* for runs too short to be worth another thread */
    hs_memo memo;
} hs_scheduler;

/* It needs hs_scheduler_stop even if this fails. */
hs_status hs_scheduler_start(hs_scheduler *scheduler, const hs_config *config, uv_loop_t *loop,
                             const hs_pools *pools, hs_error *err);
/* HS_UNAVAILABLE if the entry's queue is full. */
hs_status hs_scheduler_check_room(const hs_scheduler *scheduler, const hs_entry *entry, hs_error *err);
/* The entry must be ready. */
void hs_scheduler_submit(hs_scheduler *scheduler, hs_entry *entry, hs_protocol protocol,
                         hs_exchange *exchange);
/* Once no job is left. It accepts a scheduler that is {0}. */
void hs_scheduler_stop(hs_scheduler *scheduler);

#endif
