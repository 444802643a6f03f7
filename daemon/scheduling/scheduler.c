#include "daemon/scheduling/scheduler.h"

#include <stdlib.h>

#include "daemon/scheduling/deadline.h"
#include "daemon/scheduling/packer.h"

/* What the loop may do itself without keeping other clients waiting. */
enum {
    SMALL_TEXT_BYTES = 16 << 10,
    SMALL_BINARY_BYTES = 1 << 20, /* at worst they are copied */
    SMALL_OUTPUT_BYTES = 16 << 10,
    SMALL_COMPRESSED_BYTES = 256,
    SHORT_RUN_NS = 50 * 1000,
};

enum {
    PHOTO_NS_PER_BYTE = 20,
};

static void advance(hs_job *job);

hs_status hs_scheduler_start(hs_scheduler *scheduler, const hs_config *config, uv_loop_t *loop,
                             const hs_thread_pools *pools, hs_error *err)
{
    *scheduler = (hs_scheduler){.config = config, .loop = loop};
    hs_sequences_start(&scheduler->sequences, config, loop, advance);
    HS_TRY(hs_workspace_create(&scheduler->workspace, err));
    return hs_batcher_start(&scheduler->batcher, loop, pools, advance, err);
}

void hs_scheduler_stop(hs_scheduler *scheduler)
{
    hs_sequences_stop(&scheduler->sequences);
    hs_batcher_stop(&scheduler->batcher);
    hs_workspace_free(scheduler->workspace);
    hs_memo_free(&scheduler->memo);
}

/* Ending */

static void answer(hs_model_queue *queue, hs_responder *responder, hs_status outcome, hs_message message)
{
    hs_stats_add_answer(&queue->stats, hs_outcome_of(message.body.failed ? HS_NO_MEMORY : outcome),
                        hs_now_ns() - responder->began_ns);
    responder->send(responder, outcome, message);
}

static void free_job(uv_handle_t *deadline)
{
    free(HS_CONTAINER_OF(deadline, hs_job, deadline));
}

/* Every job ends here. */
static void end(hs_job *job)
{
    hs_model_instance *instance = job->instance;
    hs_model_queue *queue = instance->queue;

    /* The workers' device contexts may hold memory for variants that no request needs now. */
    if (job->outcome == HS_NO_MEMORY && job->responder)
        hs_thread_pool_shed_memory(job->scheduler->batcher.pools->workers);
    hs_stats_add_job(
        &queue->stats, &job->record, &job->inference, job->phase == HS_DONE && job->outcome == HS_OK,
        instance->is_replaced || job->inference.sequence ? NULL : instance->loaded.metadata.signature);
    if (job->texts)
        hs_stats_add_text_job(&queue->stats, &job->record, &job->texts->work,
                              job->phase == HS_DONE && job->outcome == HS_OK);
    if (job->turn)
        hs_sequences_leave(&job->scheduler->sequences, job);
    if (job->responder)
        answer(queue, job->responder, job->outcome, job->answer);
    else
        hs_message_free(&job->answer);
    queue->last_used_ns = hs_now_ns();
    queue->jobs--;
    queue->new_jobs -= job->is_new;
    queue->bytes -= job->bytes;
    hs_job_clear(job);
    hs_instance_release(instance);
    if (job->has_timer)
        uv_close((uv_handle_t *)&job->deadline, free_job);
    else
        free(job);
}

/* Giving up */

/* For a job that has lost its responder. If a thread has it, that hands it back as soon as it sees the flag.
 */
static void abandon(hs_job *job)
{
    uv_timer_stop(&job->deadline);
    job->cancel = true;
    if (job->batch)
        hs_batcher_drop(job);
    else if (job->packer)
        hs_text_packer_drop(job);
    else if (hs_awaits_turn(job) || hs_thread_pool_withdraw(job->pool, &job->task))
        end(job);
}

static void on_responder_lost(hs_responder **holder, hs_loss loss)
{
    hs_job *job = HS_CONTAINER_OF(holder, hs_job, responder);

    hs_stats_add_answer(&job->instance->queue->stats, hs_outcome_of_loss(loss), hs_now_ns() - job->began_ns);
    abandon(job);
}

static hs_deadline deadline_of(const hs_job *job)
{
    return hs_deadline_of(job->config, job->record.arrived_ns, job->client_limit_us);
}

static void on_deadline(uv_timer_t *deadline)
{
    hs_job *job = HS_CONTAINER_OF(deadline, hs_job, deadline);
    hs_error err;

    hs_refuse_late(deadline_of(job), &err);
    answer(job->instance->queue, job->responder, err.status, job->codec->encode_error(err.message));
    job->responder = NULL;
    abandon(job);
}

static void watch_deadline(hs_job *job)
{
    if (!job->has_timer)
        uv_timer_init(job->scheduler->loop, &job->deadline);
    job->has_timer = true;
    hs_timer_start_at(&job->deadline, on_deadline, deadline_of(job).due_ns);
}

/* Limits */

hs_status hs_scheduler_check_room(const hs_scheduler *scheduler, const hs_model_queue *queue, hs_error *err)
{
    const hs_config *config = scheduler->config;

    if (queue->jobs >= config->workers + config->max_queue)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the model's queue is full (the server's max_queue is %zu); try again shortly",
                       config->max_queue);
    return HS_OK;
}

/* The job is already counted in its queue. */
static hs_status check_limits(const hs_job *job, bool has_grown, hs_error *err)
{
    const hs_config *config = job->config;
    const hs_model_queue *queue = job->instance->queue;

    if (hs_now_ns() > deadline_of(job).due_ns)
        return hs_refuse_late(deadline_of(job), err);
    if (has_grown && queue->jobs > 1 && queue->bytes > config->max_bytes_in_flight / 2)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the model's queue is full: it holds half of the server's max_bytes_in_flight, which "
                       "is %zu; try again shortly",
                       config->max_bytes_in_flight);
    /* All that waited for a load need a compile, and were let in already. */
    if (job->phase == HS_UNCOMPILED && !job->responder->waiting_since_ns &&
        queue->new_jobs > config->workers + (config->max_queue + 1) / 2)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the model's queue is full for shapes that need compiling, which may take half of the "
                       "server's max_queue of %zu; try again shortly",
                       config->max_queue);
    return HS_OK;
}

/* Brings the queue's counts up to date, and fails the job if it is past a limit. */
static void account_for(hs_job *job)
{
    hs_model_queue *queue = job->instance->queue;
    const size_t bytes_before = job->bytes;
    hs_error err;

    if (job->phase == HS_UNCOMPILED && !job->is_new) {
        job->is_new = true;
        queue->new_jobs++;
    }
    job->client_limit_us = job->request.timeout_us;
    job->bytes = hs_job_trim(job);
    queue->bytes += job->bytes - bytes_before;
    if (check_limits(job, job->bytes > bytes_before, &err) != HS_OK)
        hs_job_fail(job, &err);
}

/* Steps */

static bool is_quick_to_decode(const hs_body *body)
{
    return body->coding == HS_IDENTITY && HS_MIN(body->length, body->json_length) <= SMALL_TEXT_BYTES &&
           body->length <= SMALL_BINARY_BYTES;
}

static bool is_quick_to_run(const hs_job *job)
{
    const hs_variant_selector *selector = &job->instance->loaded.selector;
    const hs_variant *variant = job->inference.match.variant;

    return selector->max_rows == 0 && job->request.image.count == 0 &&
           hs_variant_describe(variant)->has_steady_time && hs_variant_best_ns(variant) <= SHORT_RUN_NS &&
           hs_inference_output_bytes(&job->inference, selector) <=
               (job->answer_coding == HS_IDENTITY ? SMALL_OUTPUT_BYTES : SMALL_COMPRESSED_BYTES);
}

static void take_step(hs_task *task, hs_workspace *workspace)
{
    hs_job *job = HS_CONTAINER_OF(task, hs_job, task);

    (void)workspace;
    if (job->cancel)
        return;
    if (job->phase == HS_UNMARKED)
        hs_job_mark(job, hs_mark_of(job), NULL);
    else if (job->phase == HS_UNDECODED)
        hs_job_decode(job, NULL);
    else if (job->phase == HS_UNPREPARED)
        hs_job_prepare(job);
    else if (job->phase == HS_UNTOKENIZED)
        hs_job_tokenize(job);
    else
        hs_job_compile(job);
}

static void on_step_taken(hs_task *task)
{
    advance(HS_CONTAINER_OF(task, hs_job, task));
}

static void hand_on(hs_job *job)
{
    const hs_thread_pools *pools = job->scheduler->batcher.pools;
    hs_model_queue *queue = job->instance->queue;
    const bool decodes = job->phase <= HS_UNPREPARED || job->phase == HS_UNTOKENIZED;
    const uint64_t decoding_ns =
        hs_decoding_ns(&job->body) * (job->phase == HS_UNPREPARED ? PHOTO_NS_PER_BYTE : 1);

    hs_responder_keep(job->responder, &job->responder, on_responder_lost);
    watch_deadline(job);
    if (job->phase == HS_MARKED) {
        hs_sequences_await_turn(&job->scheduler->sequences, job);
        return;
    }
    if (job->phase == HS_MATCHED) {
        hs_batcher_add(&job->scheduler->batcher, job);
        return;
    }
    if (job->phase == HS_TOKENIZED) {
        hs_text_packer_add(pools->workers, advance, job);
        return;
    }
    job->pool = decodes ? pools->decoders : pools->compilers;
    job->task = (hs_task){.run = take_step, .done = on_step_taken, .expected_ns = decodes ? decoding_ns : 0};
    hs_thread_pool_submit(job->pool, decodes ? &queue->decoding : &queue->compiling, &job->task);
}

static bool goes_on(const hs_job *job)
{
    return job->responder && job->phase != HS_DONE;
}

/* Called whenever the loop has the job. */
static void advance(hs_job *job)
{
    static const atomic_int one_cpu = 1;

    if (goes_on(job) && job->phase == HS_UNMARKED && is_quick_to_decode(&job->body))
        hs_job_mark(job, hs_mark_of(job), &job->scheduler->memo);
    if (goes_on(job) && job->phase == HS_UNDECODED && is_quick_to_decode(&job->body))
        hs_job_decode(job, &job->scheduler->memo);
    if (goes_on(job))
        account_for(job);
    /* On this thread alone, since only workers may keep helper threads. */
    if (goes_on(job) && job->phase == HS_MATCHED && is_quick_to_run(job))
        hs_jobs_run(&(hs_inference *){&job->inference}, 1, NULL,
                    (hs_runner){.workspace = job->scheduler->workspace, .cpus = &one_cpu});
    if (goes_on(job))
        hand_on(job);
    else
        end(job);
}

void hs_scheduler_submit(hs_scheduler *scheduler, const hs_submission *submission)
{
    const hs_config *config = scheduler->config;
    const uint64_t waiting_since_ns = submission->responder->waiting_since_ns;
    hs_model_queue *queue = submission->instance->queue;
    hs_error err;

    if (submission->responder->on_submitted)
        submission->responder->on_submitted(submission->responder);
    if (hs_scheduler_check_room(scheduler, queue, &err) != HS_OK) {
        answer(queue, submission->responder, err.status, submission->codec->encode_error(err.message));
        return;
    }

    hs_job *job = malloc(sizeof *job);

    if (!job) {
        answer(queue, submission->responder, HS_NO_MEMORY, (hs_message){.body.failed = true});
        return;
    }
    *job = (hs_job){
        .config = config,
        .instance = hs_instance_retain(submission->instance),
        .codec = submission->codec,
        .body = *submission->body,
        .answer_coding = config->compress_answers ? submission->accepted_coding : HS_IDENTITY,
        .phase = HS_UNDECODED,
        .record.arrived_ns = waiting_since_ns ? waiting_since_ns : hs_now_ns(),
        .scheduler = scheduler,
        .responder = submission->responder,
        .began_ns = submission->responder->began_ns,
    };
    *submission->body = (hs_body){0};
    queue->jobs++;
    if (hs_sequences_enter(&scheduler->sequences, job, &submission->scope, &err) != HS_OK)
        hs_job_fail(job, &err);
    advance(job);
}
