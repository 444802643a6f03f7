#include "daemon/server/scheduler.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/server/inference.h"

/* What the loop may do itself without keeping other clients waiting. */
enum {
    SMALL_BYTES = 16 << 10,
    SHORT_RUN_NS = 50 * 1000,
};

struct hs_job {
    hs_task task;
    LIST_ENTRY(hs_job) link;
    hs_scheduler *scheduler;
    hs_entry *entry;
    hs_exchange *exchange; /* NULL once it is answered */
    uv_timer_t deadline;

    hs_body body;
    hs_inference inference;
    hs_reply reply;
    uint64_t submitted_ns, queue_ns;
};

void hs_answer_counted(hs_stats *stats, hs_exchange *exchange, hs_reply reply)
{
    hs_stats_add_request(stats, reply.body.failed ? HS_HTTP_UNAVAILABLE : reply.status,
                         hs_now_ns() - exchange->began_ns);
    hs_http_answer(exchange, reply);
}

static void answer(struct hs_job *job, hs_reply reply)
{
    if (job->exchange)
        hs_answer_counted(&job->entry->stats, job->exchange, reply);
    else
        hs_buffer_free(&reply.body);
    job->exchange = NULL;
}

static void free_job(uv_handle_t *deadline)
{
    free(deadline->data);
}

/* Every job ends here. */
static void finish(struct hs_job *job, hs_reply reply)
{
    if (job->inference.ran) {
        hs_histogram_add(&job->entry->stats.queue_time, job->queue_ns);
        hs_histogram_add(&job->entry->stats.compute_time, job->inference.compute_ns);
    }
    answer(job, reply);
    hs_inference_free(&job->inference);
    hs_body_free(&job->body);
    LIST_REMOVE(job, link);
    uv_close((uv_handle_t *)&job->deadline, free_job);
}

/* The pool still has the job, and will hand it back as soon as it sees the flag. */
static void abandon(struct hs_job *job, const hs_error *reason)
{
    job->inference.cancel = true;
    answer(job, hs_reply_error(reason));
}

static void on_deadline(uv_timer_t *deadline)
{
    struct hs_job *job = deadline->data;
    hs_error err;

    hs_error_set(&err, HS_CANCELLED, "the request took more than %g s (the server's request_timeout_seconds)",
                 job->scheduler->config->request_timeout_seconds);
    abandon(job, &err);
}

static void run_on_worker(hs_task *task, hs_worker *worker)
{
    struct hs_job *job = (struct hs_job *)task;

    job->queue_ns = hs_now_ns() - job->submitted_ns;
    job->reply = hs_inference_finish(&job->inference, worker);
}

static void back_on_loop(hs_task *task)
{
    struct hs_job *job = (struct hs_job *)task;

    job->scheduler->pooled_count--;
    finish(job, job->reply);
}

static hs_status enqueue(struct hs_job *job, hs_error *err)
{
    hs_scheduler *scheduler = job->scheduler;
    const hs_config *config = scheduler->config;

    if (scheduler->pooled_count >= config->workers + config->max_queue)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the queue is full (the server's max_queue is %zu); try again shortly",
                       config->max_queue);
    scheduler->pooled_count++;
    job->submitted_ns = hs_now_ns();
    uv_timer_start(&job->deadline, on_deadline, (uint64_t)ceil(config->request_timeout_seconds * 1000), 0);
    hs_worker_pool_submit(scheduler->pool, &job->task);
    return HS_OK;
}

static bool is_trivial(const struct hs_job *job)
{
    const hs_variant *variant = job->inference.variant;
    size_t output_bytes = 0;

    /* With more threads a run may open a parallel region, which only workers may do. */
    if (!variant || job->scheduler->config->threads > 1 || hs_variant_best_ns(variant) > SHORT_RUN_NS)
        return false;

    const hs_variant_info *info = hs_variant_describe(variant);

    if (!info->engine_only)
        return false;
    for (int i = 0; i < hs_model_signature(job->entry->model)->output_count; i++)
        output_bytes += hs_tensor_bytes(&info->outputs[i]);
    return output_bytes <= SMALL_BYTES;
}

static hs_status start(struct hs_job *job, hs_error *err)
{
    hs_scheduler *scheduler = job->scheduler;

    if (job->body.length <= SMALL_BYTES)
        HS_TRY(hs_inference_prepare(&job->inference, err));
    if (!is_trivial(job))
        return enqueue(job, err);
    if (!scheduler->own_worker)
        HS_TRY(hs_worker_create(&scheduler->own_worker, err));
    finish(job, hs_inference_finish(&job->inference, scheduler->own_worker));
    return HS_OK;
}

void hs_scheduler_submit(hs_scheduler *scheduler, hs_entry *entry, hs_protocol protocol,
                         hs_exchange *exchange)
{
    struct hs_job *job = malloc(sizeof *job);
    hs_error err;

    if (!job) {
        hs_answer_counted(&entry->stats, exchange, (hs_reply){.body.failed = true});
        return;
    }
    *job = (struct hs_job){
        .task = {.run = run_on_worker, .done = back_on_loop},
        .scheduler = scheduler,
        .entry = entry,
        .exchange = exchange,
        .body = exchange->body,
        .inference = {.entry = entry,
                      .protocol = protocol,
                      .body = hs_body_view(&exchange->body),
                      .strict_json = scheduler->config->strict_json},
    };
    exchange->body = (hs_body){0};
    uv_timer_init(scheduler->loop, &job->deadline);
    job->deadline.data = job;
    LIST_INSERT_HEAD(&scheduler->jobs, job, link);
    if (start(job, &err) != HS_OK)
        finish(job, hs_reply_error(&err));
}

void hs_scheduler_stop(hs_scheduler *scheduler)
{
    hs_error err;

    hs_error_set(&err, HS_UNAVAILABLE, "the server stopped before the request had finished");
    for (struct hs_job *job = LIST_FIRST(&scheduler->jobs); job; job = LIST_NEXT(job, link))
        abandon(job, &err);
    hs_worker_free(scheduler->own_worker);
    scheduler->own_worker = NULL;
}
