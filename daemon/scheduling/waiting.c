#include "daemon/scheduling/waiting.h"

#include <stdlib.h>

#include "daemon/scheduling/deadline.h"

typedef struct hs_waiter {
    TAILQ_ENTRY(hs_waiter) link;
    hs_scheduler *scheduler;
    hs_wait wait;
    hs_body body;
    uv_timer_t timer;
    uint64_t began_ns, since_ns, client_limit_us;

    /* For reading the client's own time limit. */
    hs_task task;
    bool is_reading;
    uint64_t read_limit_us;

    max_align_t context[];
} waiter;

static void free_waiter(uv_handle_t *timer)
{
    free(HS_CONTAINER_OF(timer, waiter, timer));
}

/* The queue may be freed afterwards. */
static void leave_queue(waiter *w)
{
    if (!w->wait.queue)
        return;
    TAILQ_REMOVE(&w->wait.queue->waiters, w, link);
    w->wait.queue->jobs--;
    w->wait.queue = NULL;
}

/* If a decoder has the body, this is called again once that is done. */
static void end(waiter *w)
{
    leave_queue(w);
    if (w->is_reading && !hs_thread_pool_withdraw(w->scheduler->batcher.pools->decoders, &w->task))
        return;
    uv_close((uv_handle_t *)&w->timer, free_waiter);
    if (!w->wait.responder) {
        hs_body_free(&w->body);
        return;
    }
    *w->wait.body = w->body;
    w->wait.resume(w->context);
}

static void count(const hs_wait *wait, hs_outcome outcome, uint64_t began_ns)
{
    if (wait->codec && wait->queue)
        hs_stats_add_answer(&wait->queue->stats, outcome, hs_now_ns() - began_ns);
}

static void refuse(const hs_wait *wait, const hs_error *err)
{
    count(wait, hs_outcome_of(err->status), wait->responder->began_ns);
    wait->responder->send(wait->responder, err->status,
                          wait->codec ? wait->codec->encode_error(err->message)
                                      : hs_message_error(err->message));
}

static void on_responder_lost(hs_responder **holder, hs_loss loss)
{
    waiter *w = HS_CONTAINER_OF(holder, waiter, wait.responder);

    count(&w->wait, hs_outcome_of_loss(loss), w->began_ns);
    uv_timer_stop(&w->timer);
    end(w);
}

static hs_deadline deadline_of(const waiter *w)
{
    return hs_deadline_of(w->scheduler->config, w->since_ns, w->client_limit_us);
}

static void on_deadline(uv_timer_t *timer)
{
    waiter *w = HS_CONTAINER_OF(timer, waiter, timer);
    hs_error err;

    hs_refuse_late(deadline_of(w), &err);
    hs_error_append(&err, ", waiting for its model to load");
    refuse(&w->wait, &err);
    w->wait.responder = NULL;
    end(w);
}

/* Whatever is wrong with the body will be reported when it is decoded. */
static void read_limit(hs_task *task, hs_workspace *workspace)
{
    waiter *w = HS_CONTAINER_OF(task, waiter, task);
    json_t *parameters;

    (void)workspace;
    hs_read_parameters(w->scheduler->config, w->wait.codec, &w->body, NULL, &parameters, &(hs_error){0});
    w->read_limit_us = hs_timeout_us_of(parameters);
    json_decref(parameters);
}

static void on_limit_read(hs_task *task)
{
    waiter *w = HS_CONTAINER_OF(task, waiter, task);

    w->is_reading = false;
    w->client_limit_us = w->read_limit_us;
    if (w->wait.queue)
        hs_timer_start_at(&w->timer, on_deadline, deadline_of(w).due_ns);
    else
        end(w);
}

static hs_status admit(const hs_scheduler *scheduler, const hs_wait *wait, waiter **out, hs_error *err)
{
    HS_TRY(hs_scheduler_check_room(scheduler, wait->queue, err));
    *out = malloc(sizeof **out + wait->context_bytes);
    return *out ? HS_OK : hs_out_of_memory(err);
}

void hs_wait_for_load(hs_scheduler *scheduler, const hs_wait *wait)
{
    hs_responder *responder = wait->responder;
    hs_model_queue *queue = wait->queue;
    hs_error err;
    waiter *w;

    if (admit(scheduler, wait, &w, &err) != HS_OK) {
        refuse(wait, &err);
        return;
    }
    if (responder->waiting_since_ns == 0)
        responder->waiting_since_ns = hs_now_ns();
    *w = (waiter){.scheduler = scheduler,
                  .wait = *wait,
                  .body = *wait->body,
                  .began_ns = responder->began_ns,
                  .since_ns = responder->waiting_since_ns,
                  .is_reading = wait->codec && wait->codec->read_parameters};
    *wait->body = (hs_body){0};
    memcpy(w->context, wait->context, wait->context_bytes);
    if (TAILQ_EMPTY(&queue->waiters))
        TAILQ_INIT(&queue->waiters);
    TAILQ_INSERT_TAIL(&queue->waiters, w, link);
    queue->jobs++;
    hs_responder_keep(responder, &w->wait.responder, on_responder_lost);
    uv_timer_init(scheduler->loop, &w->timer);
    hs_timer_start_at(&w->timer, on_deadline, deadline_of(w).due_ns);
    w->task = (hs_task){.run = read_limit, .done = on_limit_read, .expected_ns = hs_decoding_ns(&w->body)};
    if (w->is_reading)
        hs_thread_pool_submit(scheduler->batcher.pools->decoders, &scheduler->reading_limits, &w->task);
}

/* One that is resumed may come straight back, and then waits for the next time. */
void hs_resume_waiters(hs_model_queue *queue)
{
    size_t left = 0;

    for (const waiter *w = TAILQ_FIRST(&queue->waiters); w; w = TAILQ_NEXT(w, link))
        left++;
    for (waiter *w; left > 0 && (w = TAILQ_FIRST(&queue->waiters)); left--)
        end(w);
}
