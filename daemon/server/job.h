/* job.h - an inference request, from when its body is whole until its memory is freed. It is answered once.
 *
 * The loop owns a job except while a pool has it. A job owns its body and holds its edition, so it can
 * outlive its exchange: at the deadline the client gets 504 and the work is cancelled.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_JOB_H
#define HS_DAEMON_JOB_H

#include "daemon/http/http.h"
#include "daemon/server/repository.h"

typedef struct hs_job {
    struct hs_scheduler *scheduler;
    hs_edition *edition;
    hs_exchange *exchange; /* NULL once it is answered */
    hs_body body;
    hs_inference inference;

    /* Where it is: in a batch, else in a pool as its own task, else with the loop. */
    struct hs_batch *batch;
    hs_thread_pool *pool;
    hs_task task;

    uv_timer_t deadline;
    bool has_timer;                /* only once it has left the loop */
    uint64_t began_ns, arrived_ns; /* its headers, and the end of its body */
    uint64_t client_limit_ns;      /* 0 until it is decoded, or if the client set none */
    size_t bytes;                  /* as the backlog counts it */
    bool is_new;                   /* its shapes took a compile */
} hs_job;

/* Takes the exchange's body. NULL if there is no memory. */
hs_job *hs_job_create(hs_edition *edition, hs_protocol protocol, hs_exchange *exchange);
/* Frees what decoding has made needless, and has the backlog count what is left. */
void hs_job_weigh(hs_job *job);
/* Before the inference has a reply of its own. */
void hs_job_answer_early(hs_job *job, const hs_error *reason);
/* Every job ends here, with its inference's reply unless it has been answered. */
void hs_job_finish(hs_job *job);

/* Answers an inference request, and counts it. */
void hs_answer_counted(hs_stats *stats, hs_exchange *exchange, hs_reply reply);

#endif
