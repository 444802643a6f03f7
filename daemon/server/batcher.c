#include "daemon/server/batcher.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    MOST_COMPARED_BYTES = 64 << 10, /* of an input that a batch would share */
};

typedef struct hs_batch {
    hs_task task;
    hs_batcher *batcher;
    hs_edition *edition;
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
    hs_part *parts[];
} batch;

static hs_job *job_of(hs_part *part)
{
    return HS_CONTAINER_OF(part, hs_job, inference.part);
}

/* On other threads */

/* If that fails, the jobs run alone. */
static void match_all(batch *b, bool may_compile)
{
    hs_error no_matter;

    b->needs_compile = !b->cancel &&
                       hs_match_parts(&b->edition->served.fitting, b->parts, b->count, may_compile, &b->match,
                                      &no_matter) == HS_NOT_FOUND &&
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
        hs_inferences_run(
            b->parts, b->count, b->match.variant,
            (hs_runner){.workspace = workspace, .cancel = &b->cancel, .is_alone = task->is_alone});
}

/* On the loop */

static void stop_joining(batch *b)
{
    if (b->is_open)
        TAILQ_REMOVE(&b->edition->open_batches, b, open_link);
    b->is_open = false;
}

static void stop_holding(batch *b)
{
    if (b->is_held)
        LIST_REMOVE(b, held_link);
    b->is_held = false;
}

static void finish(batch *b)
{
    stop_joining(b);
    stop_holding(b);
    for (size_t i = 0; i < b->count; i++) {
        hs_job *job = job_of(b->parts[i]);

        job->batch = NULL;
        (job->inference.stage == HS_UNCOMPILED ? b->batcher->resume : hs_job_finish)(job);
    }
    hs_match_free(&b->match);
    hs_edition_release(b->edition);
    pthread_mutex_destroy(&b->lock);
    free(b);
}

static void on_run(hs_task *task);

/* A delegate's threads cannot be cut down, and joined jobs may run on any variant. Each thread that runs
 * alone keeps an arena, so together they get half of what their worker may have. */
static bool can_run_alone(const batch *b)
{
    const hs_inference *first = &job_of(b->parts[0])->inference;
    const hs_variant_info *variant = hs_variant_describe(first->match.variant);

    return first->config->splits_teams && b->most_rows == 0 && variant->engine_only &&
           hs_inference_output_bytes(first) + variant->arena_bytes <=
               first->config->max_run_bytes / 2 / first->config->threads;
}

static void submit(batch *b)
{
    hs_backlog *backlog = &b->edition->entry->backlog;

    stop_holding(b);
    b->task = (hs_task){.run = run, .done = on_run, .can_run_alone = can_run_alone(b)};
    hs_thread_pool_submit(b->batcher->pools->workers,
                          job_of(b->parts[0])->is_new ? &backlog->running_new : &backlog->running_known,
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
    hs_thread_pool_submit(b->batcher->pools->compilers, &b->edition->entry->backlog.compiling_batches,
                          &b->task);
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

hs_status hs_batcher_start(hs_batcher *batcher, uv_loop_t *loop, const hs_pools *pools,
                           void (*resume)(hs_job *job), hs_error *err)
{
    *batcher = (hs_batcher){.pools = pools,
                            .resume = resume,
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

/* An input that is left to its default has no data yet. */
static bool are_same(const hs_tensor *a, const hs_tensor *b)
{
    return hs_shape_equal(&a->shape, &b->shape) &&
           (a->data == b->data || (a->data && b->data && hs_tensor_bytes(a) <= MOST_COMPARED_BYTES &&
                                   memcmp(a->data, b->data, hs_tensor_bytes(a)) == 0));
}

static bool agree(const hs_fitting *fitting, const hs_part *a, const hs_part *b)
{
    for (int i = 0; i < fitting->signature->input_count; i++)
        if (fitting->inputs[i].batch_axis < 0 && !are_same(&a->inputs->tensors[i], &b->inputs->tensors[i]))
            return false;
    return hs_batch_agrees(fitting, a->match->variant, b->match->variant);
}

static void add_part(batch *b, hs_job *job)
{
    b->parts[b->count++] = &job->inference.part;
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
                       agree(&b->edition->served.fitting, b->parts[0], &job->inference.part);

    if (joins)
        add_part(b, job);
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
    const hs_config *config = job->inference.config;
    const size_t most_count = HS_MAX(HS_MIN(most_rows, config->workers + config->max_queue), 1);
    const uint64_t delay_ns = 1000 * (uint64_t)job->edition->served.settings.batching.max_delay_us;
    batch *b = malloc(sizeof *b + most_count * sizeof *b->parts);
    hs_error err;

    if (!b) {
        hs_error_set(&err, HS_NO_MEMORY, "out of memory");
        hs_inference_fail(&job->inference, &err);
        hs_job_finish(job);
        return;
    }
    *b = (batch){.batcher = batcher,
                 .edition = job->edition,
                 .due_ns = job->arrived_ns + delay_ns,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .most_count = most_count,
                 .most_rows = most_rows};
    b->edition->references++;
    add_part(b, job);
    b->is_open = !is_full(b);
    b->is_held = b->is_open && delay_ns > 0;
    if (b->is_open)
        TAILQ_INSERT_TAIL(&b->edition->open_batches, b, open_link);
    if (!b->is_held) {
        submit(b);
        return;
    }
    LIST_INSERT_HEAD(&batcher->held, b, held_link);
    submit_those_due(batcher);
}

void hs_batcher_add(hs_batcher *batcher, hs_job *job)
{
    const hs_fitting *fitting = &job->edition->served.fitting;
    const bool may_join =
        fitting->max_rows > 0 && job->inference.rows > 0 && !job->inference.needs_exact_shapes;

    for (batch *b = TAILQ_FIRST(&job->edition->open_batches); may_join && b; b = TAILQ_NEXT(b, open_link))
        if (try_to_join(b, job))
            return;
    begin_batch(batcher, job, may_join ? hs_batch_capacity(fitting, job->inference.match.variant) : 0);
}

void hs_batcher_drop(hs_job *job)
{
    batch *b = job->batch;
    size_t at = 0;

    pthread_mutex_lock(&b->lock);

    const bool leaves = !b->is_taken;

    if (leaves) {
        while (b->parts[at] != &job->inference.part)
            at++;
        memmove(b->parts + at, b->parts + at + 1, (--b->count - at) * sizeof *b->parts);
        b->rows -= job->inference.rows;
    }
    pthread_mutex_unlock(&b->lock);
    if (leaves)
        hs_job_finish(job);
    if (--b->wanted > 0)
        return;
    b->cancel = true;
    stop_joining(b);
    if (leaves && (b->is_held || hs_thread_pool_withdraw(b->batcher->pools->workers, &b->task)))
        finish(b);
}
