/* scheduler.h - decides where an inference request runs, and sees that it is answered exactly once.
 *
 * Each request becomes a job. The loop owns a job except while the pool has it. A job owns its body, so it
 * can outlive its exchange: at the deadline the client gets 504 and the run is cancelled.
 *
 * Ownership: the scheduler borrows the configuration and the pool; entries must outlive their jobs.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_SCHEDULER_H
#define HS_DAEMON_SCHEDULER_H

#include "daemon/http/http.h"
#include "daemon/server/repository.h"

/* Starts as {0}, but for the first three fields. */
typedef struct hs_scheduler {
    const hs_config *config;
    uv_loop_t *loop;
    hs_worker_pool *pool;

    hs_worker *own_worker; /* for runs too short to be worth another thread */
    LIST_HEAD(, hs_job) jobs;
    size_t pooled_count;
} hs_scheduler;

/* The entry must be ready. */
void hs_scheduler_submit(hs_scheduler *scheduler, hs_entry *entry, hs_protocol protocol,
                         hs_exchange *exchange);
/* Answers every waiting client with 503 and cancels the runs. The jobs end as the pool hands them back. */
void hs_scheduler_stop(hs_scheduler *scheduler);

/* Answers an inference request, and counts it. */
void hs_answer_counted(hs_stats *stats, hs_exchange *exchange, hs_reply reply);

#endif
