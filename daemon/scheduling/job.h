/* job.h - one inference request, from when its body is complete until its memory is freed.
 *
 *     decode -> prepare -> match -> run -> finish -> encode
 *
 * The codec decodes and encodes, and the pipeline prepares and finishes. A request that turns out to be about
 * texts goes through the text pipeline, and runs in packs (packer.h). The functions here take those steps,
 * and the scheduler decides when and on which thread. A step that fails leaves the job done, with the error
 * as its answer.
 *
 * Ownership: a job owns its body and all that its steps make. It holds a reference to its model instance. It
 *            can outlive its responder, because at the deadline the client is answered and the work is
 *            cancelled.
 * Threads:   one thread at a time, except that any thread may set `cancel`. */
#ifndef HS_DAEMON_JOB_H
#define HS_DAEMON_JOB_H

#include "daemon/model/runner.h"
#include "daemon/net/body.h"
#include "daemon/net/responder.h"
#include "daemon/pipelines/pipeline.h"
#include "daemon/scheduling/instance.h"

typedef enum hs_job_phase {
    HS_UNMARKED, /* only a request to a model that has sequences has these two; see sequences.h */
    HS_MARKED,
    HS_UNDECODED,
    HS_UNPREPARED, /* only a request about photos waits here, before each of its rounds */
    HS_UNCOMPILED,
    HS_MATCHED,
    HS_UNTOKENIZED, /* a request about texts has these two phases in place of the two above */
    HS_TOKENIZED,
    HS_DONE,
} hs_job_phase;

typedef struct hs_job {
    /* What is asked. */
    const hs_config *config;
    hs_model_instance *instance;
    const hs_codec *codec;
    hs_body body;
    hs_coding answer_coding;

    /* What the steps make. */
    atomic_bool cancel;
    hs_job_phase phase;
    hs_buffer inflated;
    hs_request request;
    hs_inference inference;
    struct hs_text_job *texts; /* takes the place of `inference` in a request about texts; otherwise NULL */
    hs_status outcome;
    hs_message answer;
    hs_job_record record;

    /* The scheduler's state. At any time the job is in a batch, with a packer, waiting for its turn, in a
     * thread pool as a task of its own, or on the event loop. */
    struct hs_scheduler *scheduler;
    hs_responder *responder; /* NULL once the client has its answer, or has gone */
    struct hs_batch *batch;
    struct hs_text_packer *packer;
    struct hs_sequence_turn *turn; /* NULL unless it is, or may be, in a sequence */
    hs_thread_pool *pool;
    hs_task task;
    uv_timer_t deadline;
    bool has_timer;           /* set only once the job has left the event loop */
    bool is_new;              /* its shapes needed a compile */
    uint64_t began_ns;        /* copied from its responder */
    uint64_t client_limit_us; /* 0 until it is decoded, or if the client set none */
    size_t bytes;             /* the memory that its queue counts for it */
} hs_job;

static inline hs_job *hs_job_of(hs_inference *inference)
{
    return HS_CONTAINER_OF(inference, hs_job, inference);
}

/* A rough guess at the time that a body takes to decode. */
uint64_t hs_decoding_ns(const hs_body *body);
/* Gives a body as a codec takes it. A compressed one is inflated into `inflated`, which needs hs_buffer_free
 * even if this fails. */
hs_status hs_open_body(const hs_config *config, const hs_body *body, hs_buffer *inflated,
                       hs_request_body *out, hs_error *err);
/* Gives a new reference to a request's parameters, or NULL. The codec must have `read_parameters`. */
hs_status hs_read_parameters(const hs_config *config, const hs_codec *codec, const hs_body *body,
                             hs_memo *memo, json_t **out, hs_error *err);
/* Finds the sequence and the time limit of a job that is HS_UNMARKED. */
void hs_job_mark(hs_job *job, hs_sequence_mark *out, hs_memo *memo);
/* Decodes the job. One that brings tensors is also prepared, and matched if that needs no compile. `memo` is
 * the calling thread's own, or NULL. */
void hs_job_decode(hs_job *job, hs_memo *memo);
/* Prepares a job that is HS_UNPREPARED, and also matches it if that needs no compile. */
void hs_job_prepare(hs_job *job);
/* Prepares a job that is HS_UNTOKENIZED. hs_job_decode does this itself if it is quick. */
void hs_job_tokenize(hs_job *job);
/* Matches a job that is HS_UNCOMPILED. */
void hs_job_compile(hs_job *job);
/* Runs the jobs that own these inferences together on `variant`, and encodes their answers. If that run
 * fails, or `variant` is NULL, each job runs alone, so that a bad request spoils no other. The runner's
 * `cancel` applies to the shared run. A job that must run again on its exact shapes goes back to
 * HS_UNCOMPILED. */
void hs_jobs_run(hs_inference *const *inferences, size_t count, hs_variant *variant, hs_runner runner);
/* Encodes the answer of a job that has run, unless it has more photos and so goes back to HS_UNPREPARED. */
void hs_job_finish(hs_job *job);
void hs_job_fail(hs_job *job, hs_error *err);

/* Frees the body if it is decoded and no tensor or photo points into it. Returns the bytes that the job still
 * holds. */
size_t hs_job_trim(hs_job *job);
/* Frees everything that the job owns, except its answer and the job itself. */
void hs_job_clear(hs_job *job);

#endif
