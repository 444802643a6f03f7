/* scheduler.h - admits a job, takes it from one step to the next, holds it to its deadline, and ends it.
 *
 * The loop does what is quick. Decoders take large bodies, compilers take new shapes, and workers run the
 * model. Each model version has its own task queues in those pools, and its own limits. Nothing else ends a
 * job: the pools and the batcher only hand it back.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_SCHEDULER_H
#define HS_DAEMON_SCHEDULER_H

#include "daemon/scheduling/batcher.h"

typedef struct hs_scheduler {
    const hs_config *config;
    uv_loop_t *loop;
    hs_batcher batcher;
    hs_workspace *workspace; /* for runs too short to be worth another thread */
    hs_memo memo;
} hs_scheduler;

/* A request, as a transport hands it over. */
typedef struct hs_submission {
    hs_model_instance *instance;
    const hs_codec *codec;
    const hs_pipeline *pipeline;
    hs_responder *responder;
    hs_body *body;             /* the job takes it, and leaves {0} */
    hs_coding accepted_coding; /* for the answer */
} hs_submission;

/* It needs hs_scheduler_stop even if this fails. */
hs_status hs_scheduler_start(hs_scheduler *scheduler, const hs_config *config, uv_loop_t *loop,
                             const hs_thread_pools *pools, hs_error *err);
/* HS_UNAVAILABLE if the queue is full. */
hs_status hs_scheduler_check_room(const hs_scheduler *scheduler, const hs_model_queue *queue, hs_error *err);
/* The responder is sent exactly one message, now or later, unless it is lost first. */
void hs_scheduler_submit(hs_scheduler *scheduler, const hs_submission *submission);
/* Once no job is left. It accepts a scheduler that is {0}. */
void hs_scheduler_stop(hs_scheduler *scheduler);

#endif
