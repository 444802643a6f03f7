#include "daemon/scheduling/batcher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "daemon/model/batching.h"

typedef struct hs_batch {
    hs_task task;
    hs_batcher *batcher;
    hs_model_instance *instance;
    TAILQ_ENTRY(hs_batch) open_link;
    LIST_ENTRY(hs_batch) held_link;
    bool is_open, is_held;
    uint64_t due_ns;
    size_t wanted; /* jobs that have not been answered */
    atomic_bool cancel;

    hs_match match; /* of them all, once a worker has taken it */
    bool needs_compile, is_matched;

    pthread_mutex_t lock; /* guards the rest, until a worker has taken it */
    bool is_taken;
    size_t count, rows, most_count, most_rows;
    hs_inference *inferences[];
} batch;

/* On other threads */

/* If that fails, the jobs run alone. */
static void match_all(batch *b, bool may_compile)
{
    hs_error no_matter;

    b->needs_compile = !b->cancel &&
                       hs_match_batch(&b->instance->loaded.selector, b->inferences, b->count, may_compile,
                                      &b->cancel, &b->match, &no_matter) == HS_NOT_FOUND &&
                       !may_compile;
    b->is_matched = !b->needs_compile;
}

static void compile(hs_task *task, hs_workspace *workspace)
{
    (void)workspace;
    match_all(HS_CONTAINER_OF(task, batch, task), true);
}

static void run(hs_task *task, hs_workspace *workspace)
{
    batch *b = HS_CONTAINER_OF(task, batch, task);

    pthread_mutex_lock(&b->lock);
    b->is_taken = true;
    pthread_mutex_unlock(&b->lock);
    if (b->count > 1 && !b->is_matched)
        match_all(b, false);
    if (!b->needs_compile)
        hs_jobs_run(b->inferences, b->count, b->match.variant,
                    (hs_runner){.workspace = workspace, .cancel = &b->cancel, .cpus = &task->cpus});
}

/* On the loop */

static void stop_joining(batch *b)
{
    if (b->is_open)
        TAILQ_REMOVE(&b->instance->open_batches, b, open_link);
    b->is_open = false;
}

static void stop_holding(batch *b)
{
    if (b->is_held)
        LIST_REMOVE(b, held_link);
    b->is_held = false;
}

static void release_job(const batch *b, hs_job *job)
{
    job->batch = NULL;
    b->batcher->hand_back(job);
}

static void finish(batch *b)
{
    stop_joining(b);
    stop_holding(b);
    for (size_t i = 0; i < b->count; i++)
        release_job(b, hs_job_of(b->inferences[i]));
    hs_match_free(&b->match);
    hs_instance_release(b->instance);
    pthread_mutex_destroy(&b->lock);
    free(b);
}

static void on_run(hs_task *task);

/* A delegate's threads cannot be cut down, and joined jobs may run on any variant. Each thread that runs
 * alone keeps an arena, so together they get half of what their worker may have. */
static hs_task task_for(const batch *b)
{
    const hs_inference *first = b->inferences[0];
    const hs_config *config = hs_job_of(b->inferences[0])->config;
    const hs_variant *variant = b->match.variant ? b->match.variant : first->match.variant;
    const hs_variant_info *info = hs_variant_describe(variant);
    const uint64_t best_ns = hs_variant_best_ns(variant);
    const size_t bytes =
        info->arena_bytes +
        (info->engine_only ? hs_inference_output_bytes(first, &b->instance->loaded.selector) : 0);

    return (hs_task){.run = run,
                     .done = on_run,
                     .expected_ns = best_ns == UINT64_MAX ? 0 : best_ns,
                     .bytes = bytes,
                     .can_run_alone = config->splits_teams && b->most_rows == 0 && info->engine_only &&
                                      bytes <= config->max_run_bytes / 2 / config->threads};
}

static void submit(batch *b)
{
    hs_model_queue *queue = b->instance->queue;

    stop_holding(b);
    b->task = task_for(b);
    hs_thread_pool_submit(b->batcher->pools->workers,
                          hs_job_of(b->inferences[0])->is_new ? &queue->running_new : &queue->running_known,
                          &b->task);
}

static void on_compiled(hs_task *task)
{
    submit(HS_CONTAINER_OF(task, batch, task));
}

static void on_run(hs_task *task)
{
    batch *b = HS_CONTAINER_OF(task, batch, task);

    if (!b->needs_compile) {
        finish(b);
        return;
    }
    b->task = (hs_task){.run = compile, .done = on_compiled};
    hs_thread_pool_submit(b->batcher->pools->compilers, &b->instance->queue->compiling_batches, &b->task);
}

/* Holding */

static void submit_those_due(hs_batcher *batcher)
{
    const uint64_t now_ns = hs_now_ns(), second_ns = 1000000000;
    uint64_t next_ns = 0;

    for (batch *b = LIST_FIRST(&batcher->held), *next; b; b = next) {
        next = LIST_NEXT(b, held_link);
        if (b->due_ns <= now_ns)
            submit(b);
        else if (next_ns == 0 || b->due_ns - now_ns < next_ns)
            next_ns = b->due_ns - now_ns;
    }
    /* Setting the timer also clears its last expiry, and 0 stops it. */
    timerfd_settime(
        batcher->timer, 0,
        &(struct itimerspec){.it_value = {(time_t)(next_ns / second_ns), (long)(next_ns % second_ns)}}, NULL);
}

static void on_timer(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    submit_those_due(HS_CONTAINER_OF(poll, hs_batcher, poll));
}

hs_status hs_batcher_start(hs_batcher *batcher, uv_loop_t *loop, const hs_thread_pools *pools,
                           void (*hand_back)(hs_job *job), hs_error *err)
{
    *batcher = (hs_batcher){.pools = pools,
                            .hand_back = hand_back,
                            .timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
    if (batcher->timer < 0)
        return hs_fail(err, HS_IO, "cannot make a timer: %m");
    if (uv_poll_init(loop, &batcher->poll, batcher->timer) != 0) {
        close(batcher->timer);
        return hs_fail(err, HS_IO, "cannot watch a timer");
    }
    batcher->has_started = true;
    uv_poll_start(&batcher->poll, UV_READABLE, on_timer);
    return HS_OK;
}

void hs_batcher_stop(hs_batcher *batcher)
{
    if (!batcher->has_started)
        return;
    uv_close((uv_handle_t *)&batcher->poll, NULL);
    close(batcher->timer);
}

/* Joining */

static void add_job(batch *b, hs_job *job)
{
    b->inferences[b->count++] = &job->inference;
    b->rows += job->inference.rows;
    b->wanted++;
    job->batch = b;
}

static bool is_full(const batch *b)
{
    return b->rows >= b->most_rows || b->count == b->most_count;
}

static bool try_to_join(batch *b, hs_job *job)
{
    pthread_mutex_lock(&b->lock);

    const bool joins = !b->is_taken && b->rows + job->inference.rows <= b->most_rows &&
                       hs_may_share_batch(&b->instance->loaded.selector, b->inferences[0], &job->inference);

    if (joins)
        add_job(b, job);
    pthread_mutex_unlock(&b->lock);
    if (joins && is_full(b)) {
        stop_joining(b);
        if (b->is_held)
            submit(b);
    }
    return joins;
}

static void begin_batch(hs_batcher *batcher, hs_job *job, size_t most_rows)
{
    const hs_config *config = job->config;
    const size_t most_count = HS_MAX(HS_MIN(most_rows, config->workers + config->max_queue), 1);
    const uint64_t delay_ns = 1000 * (uint64_t)job->instance->loaded.settings.batching.max_delay_us;
    batch *b = malloc(sizeof *b + most_count * sizeof *b->inferences);
    hs_error err;

    if (!b) {
        hs_error_set(&err, HS_NO_MEMORY, "out of memory");
        hs_job_fail(job, &err);
        batcher->hand_back(job);
        return;
    }
    *b = (batch){.batcher = batcher,
                 .instance = hs_instance_retain(job->instance),
                 .due_ns = job->record.arrived_ns + delay_ns,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .most_count = most_count,
                 .most_rows = most_rows};
    add_job(b, job);
    b->is_open = !is_full(b);
    b->is_held = b->is_open && delay_ns > 0;
    if (b->is_open)
        TAILQ_INSERT_TAIL(&b->instance->open_batches, b, open_link);
    if (!b->is_held) {
        submit(b);
        return;
    }
    LIST_INSERT_HEAD(&batcher->held, b, held_link);
    submit_those_due(batcher);
}

void hs_batcher_add(hs_batcher *batcher, hs_job *job)
{
    const hs_variant_selector *selector = &job->instance->loaded.selector;
    const bool may_join =
        selector->max_rows > 0 && job->inference.rows > 0 && !job->inference.needs_exact_shapes;

    for (batch *b = TAILQ_FIRST(&job->instance->open_batches); may_join && b; b = TAILQ_NEXT(b, open_link))
        if (try_to_join(b, job))
            return;
    begin_batch(batcher, job, may_join ? hs_batch_capacity(selector, &job->inference) : 0);
}

void hs_batcher_drop(hs_job *job)
{
    batch *b = job->batch;
    size_t at = 0;

    pthread_mutex_lock(&b->lock);

    const bool leaves = !b->is_taken;

    if (leaves) {
        while (b->inferences[at] != &job->inference)
            at++;
        memmove(b->inferences + at, b->inferences + at + 1, (--b->count - at) * sizeof *b->inferences);
        b->rows -= job->inference.rows;
    }
    pthread_mutex_unlock(&b->lock);
    if (leaves)
        release_job(b, job);
    if (--b->wanted > 0)
        return;
    b->cancel = true;
    stop_joining(b);
    if (leaves && (b->is_held || hs_thread_pool_withdraw(b->batcher->pools->workers, &b->task)))
        finish(b);
}
