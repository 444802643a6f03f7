#include "daemon/server/scheduler.h"

/* What the loop may do itself without keeping other clients waiting. */
enum {
    SMALL_TEXT_BYTES = 16 << 10,
    SMALL_BINARY_BYTES = 1 << 20, /* at worst they are copied */
    SMALL_OUTPUT_BYTES = 16 << 10,
    SMALL_COMPRESSED_BYTES = 256,
    SHORT_RUN_NS = 50 * 1000,
};

static void advance(hs_job *job);

hs_status hs_scheduler_start(hs_scheduler *scheduler, const hs_config *config, uv_loop_t *loop,
                             const hs_pools *pools, hs_error *err)
{
    *scheduler = (hs_scheduler){.config = config, .loop = loop};
    HS_TRY(hs_workspace_create(&scheduler->workspace, err));
    return hs_batcher_start(&scheduler->batcher, loop, pools, advance, err);
}

void hs_scheduler_stop(hs_scheduler *scheduler)
{
    hs_batcher_stop(&scheduler->batcher);
    hs_workspace_free(scheduler->workspace);
    hs_memo_free(&scheduler->memo);
}

/* Giving up */

/* For a job that has been answered. If a thread has it, that hands it back as soon as it sees the flag. */
static void abandon(hs_job *job)
{
    uv_timer_stop(&job->deadline);
    job->inference.cancel = true;
    if (job->batch)
        hs_batcher_drop(job);
    else if (hs_thread_pool_withdraw(job->pool, &job->task))
        hs_job_finish(job);
}

static void on_exchange_lost(hs_exchange **holder, hs_http_status status)
{
    hs_job *job = HS_CONTAINER_OF(holder, hs_job, exchange);

    hs_stats_add_answer(&job->edition->entry->stats, status, hs_now_ns() - job->began_ns);
    abandon(job);
}

static uint64_t time_limit_ns(const hs_job *job)
{
    const uint64_t servers = (uint64_t)(job->scheduler->config->request_timeout_seconds * 1e9);

    return job->client_limit_ns > 0 ? HS_MIN(job->client_limit_ns, servers) : servers;
}

static hs_status refuse_late(const hs_job *job, hs_error *err)
{
    return hs_fail(err, HS_CANCELLED, "the request took more than %g s (%s)",
                   (double)time_limit_ns(job) / 1e9,
                   time_limit_ns(job) == job->client_limit_ns ? "its \"timeout\" parameter"
                                                              : "the server's request_timeout_seconds");
}

static void on_deadline(uv_timer_t *deadline)
{
    hs_job *job = HS_CONTAINER_OF(deadline, hs_job, deadline);
    hs_error err;

    refuse_late(job, &err);
    hs_job_answer_early(job, &err);
    abandon(job);
}

/* libuv's clock drops the part of a millisecond, so one more keeps the timer from being early. */
static void watch_deadline(hs_job *job)
{
    const uint64_t due_ms = (job->arrived_ns + time_limit_ns(job)) / 1000000 + 1,
                   now_ms = uv_now(job->scheduler->loop);

    if (!job->has_timer)
        uv_timer_init(job->scheduler->loop, &job->deadline);
    job->has_timer = true;
    uv_timer_start(&job->deadline, on_deadline, due_ms - HS_MIN(now_ms, due_ms), 0);
}

/* Limits */

hs_status hs_scheduler_check_room(const hs_scheduler *scheduler, const hs_entry *entry, hs_error *err)
{
    const hs_config *config = scheduler->config;

    if (entry->backlog.jobs >= config->workers + config->max_queue)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the model's queue is full (the server's max_queue is %zu); try again shortly",
                       config->max_queue);
    return HS_OK;
}

/* The job is already counted in its backlog. */
static hs_status check_limits(const hs_job *job, bool has_grown, hs_error *err)
{
    const hs_config *config = job->scheduler->config;
    const hs_backlog *backlog = &job->edition->entry->backlog;

    if (hs_now_ns() - job->arrived_ns > time_limit_ns(job))
        return refuse_late(job, err);
    if (has_grown && backlog->jobs > 1 && backlog->bytes > config->max_bytes_in_flight / 2)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the model's queue is full: it holds half of the server's max_bytes_in_flight, which "
                       "is %zu; try again shortly",
                       config->max_bytes_in_flight);
    if (job->inference.stage == HS_UNCOMPILED &&
        backlog->new_jobs > config->workers + (config->max_queue + 1) / 2)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the model's queue is full for shapes that need compiling, which may take half of the "
                       "server's max_queue of %zu; try again shortly",
                       config->max_queue);
    return HS_OK;
}

/* Stages */

static bool is_quick_to_decode(hs_request_body body)
{
    return body.coding == HS_IDENTITY && HS_MIN(body.length, body.json_length) <= SMALL_TEXT_BYTES &&
           body.length <= SMALL_BINARY_BYTES;
}

static bool is_quick_to_run(const hs_job *job)
{
    const hs_inference *inference = &job->inference;
    const hs_variant *variant = inference->match.variant;

    return inference->served->fitting.max_rows == 0 && hs_variant_describe(variant)->engine_only &&
           hs_variant_best_ns(variant) <= SHORT_RUN_NS &&
           hs_inference_output_bytes(inference) <=
               (inference->answer_coding == HS_IDENTITY ? SMALL_OUTPUT_BYTES : SMALL_COMPRESSED_BYTES);
}

static void take_step(hs_task *task, hs_workspace *workspace)
{
    hs_inference *inference = &HS_CONTAINER_OF(task, hs_job, task)->inference;

    (void)workspace;
    if (inference->cancel)
        return;
    if (inference->stage == HS_UNDECODED)
        hs_inference_decode(inference, NULL);
    else
        hs_inference_compile(inference);
}

static void on_step_taken(hs_task *task)
{
    advance(HS_CONTAINER_OF(task, hs_job, task));
}

static void hand_on(hs_job *job)
{
    const hs_pools *pools = job->scheduler->batcher.pools;
    hs_backlog *backlog = &job->edition->entry->backlog;
    const bool decodes = job->inference.stage == HS_UNDECODED;

    hs_http_keep(job->exchange, &job->exchange, on_exchange_lost);
    watch_deadline(job);
    if (job->inference.stage == HS_MATCHED) {
        hs_batcher_add(&job->scheduler->batcher, job);
        return;
    }
    job->pool = decodes ? pools->decoders : pools->compilers;
    job->task = (hs_task){.run = take_step, .done = on_step_taken};
    hs_thread_pool_submit(job->pool, decodes ? &backlog->decoding : &backlog->compiling, &job->task);
}

/* Whenever the loop has the job. */
static void advance(hs_job *job)
{
    hs_inference *inference = &job->inference;
    const size_t bytes_before = job->bytes;
    hs_error err;

    if (inference->stage == HS_UNDECODED && job->exchange && is_quick_to_decode(inference->body))
        hs_inference_decode(inference, &job->scheduler->memo);
    if (inference->stage == HS_UNCOMPILED && !job->is_new) {
        job->is_new = true;
        job->edition->entry->backlog.new_jobs++;
    }
    job->client_limit_ns = 1000 * HS_MIN(inference->request.timeout_us, UINT64_MAX / 1000);
    hs_job_weigh(job);
    if (inference->stage != HS_REPLIED && check_limits(job, job->bytes > bytes_before, &err) != HS_OK)
        hs_inference_fail(inference, &err);
    /* Alone, since only workers may keep a team of threads. */
    if (inference->stage == HS_MATCHED && job->exchange && is_quick_to_run(job))
        hs_inferences_run(&(hs_part *){&inference->part}, 1, NULL,
                          (hs_runner){.workspace = job->scheduler->workspace, .is_alone = true});
    if (inference->stage == HS_REPLIED || !job->exchange)
        hs_job_finish(job);
    else
        hand_on(job);
}

void hs_scheduler_submit(hs_scheduler *scheduler, hs_entry *entry, hs_protocol protocol,
                         hs_exchange *exchange)
{
    hs_error err;

    if (hs_scheduler_check_room(scheduler, entry, &err) != HS_OK) {
        hs_answer_counted(&entry->stats, exchange, hs_reply_error(&err));
        return;
    }

    hs_job *job = hs_job_create(entry->edition, protocol, exchange);

    if (!job) {
        hs_answer_counted(&entry->stats, exchange, (hs_reply){.body.failed = true});
        return;
    }
    job->scheduler = scheduler;
    advance(job);
}
