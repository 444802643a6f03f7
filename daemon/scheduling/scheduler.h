/* scheduler.h - admits a job, takes it from one step to the next, enforces its deadline, and ends it.
 *
 * The event loop does the quick steps itself. Decoder threads take large bodies, compiler threads take new
 * shapes, and workers run the model. Each model version has its own task queues in those thread pools, and
 * its own limits. Only the scheduler ends a job; the thread pools and the batcher just hand it back.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_SCHEDULER_H
#define HS_DAEMON_SCHEDULER_H

#include "daemon/scheduling/batcher.h"
#include "daemon/scheduling/sequences.h"

typedef struct hs_scheduler {
    const hs_config *config;
    uv_loop_t *loop;
    hs_batcher batcher;
    hs_sequences sequences;
    hs_workspace *workspace; /* for runs too short to be worth another thread */
    hs_memo memo;
    hs_task_queue reading_limits; /* for waiting.h */
} hs_scheduler;

/* A request, as a transport hands it over. */
typedef struct hs_submission {
    hs_model_instance *instance;
    const hs_codec *codec;
    hs_responder *responder;
    hs_body *body;             /* the job takes it, and leaves {0} */
    hs_coding accepted_coding; /* for the answer */
    hs_sequence_scope scope;
} hs_submission;

static inline hs_outcome hs_outcome_of_loss(hs_loss loss)
{
    return loss == HS_CLIENT_LEFT       ? HS_OUTCOME_CLIENT_LEFT
           : loss == HS_DEADLINE_PASSED ? HS_OUTCOME_DEADLINE
                                        : HS_OUTCOME_UNAVAILABLE;
}

/* The scheduler needs hs_scheduler_stop even if this fails. */
hs_status hs_scheduler_start(hs_scheduler *scheduler, const hs_config *config, uv_loop_t *loop,
                             const hs_thread_pools *pools, hs_error *err);
/* Fails with HS_UNAVAILABLE if the queue is full. */
hs_status hs_scheduler_check_room(const hs_scheduler *scheduler, const hs_model_queue *queue, hs_error *err);
/* The responder is sent exactly one message, now or later, unless it is lost first. */
void hs_scheduler_submit(hs_scheduler *scheduler, const hs_submission *submission);
/* Call this once no job is left. The scheduler may still be {0}. */
void hs_scheduler_stop(hs_scheduler *scheduler);

#endif
