#include "daemon/scheduling/thread_pool.h"

#include <pthread.h>
#include <stdlib.h>

struct member {
    hs_thread_pool *pool;
    hs_workspace *workspace;
    pthread_t thread;
    bool is_reserve;

    /* Under the lock. */
    uint64_t began_ns; /* its task; 0 if it has none */
    bool is_awaited, should_shed;
};

struct hs_thread_pool {
    const char *name;
    uv_async_t wake_loop;
    size_t submitted; /* and not yet done */

    size_t teams, team_size;

    pthread_mutex_t lock; /* guards all up to the conditions, and the task queues */
    TAILQ_HEAD(, hs_task_queue) busy_queues;
    TAILQ_HEAD(, hs_task) finished;
    uint64_t clock_ns; /* the greatest `served_ns` that a task queue has had when it started a task */
    size_t tasks;      /* that wait or run */
    size_t busy_leaders, busy_cpus;
    bool stopping;
    pthread_cond_t for_leaders, for_reserves;

    size_t member_count;
    struct member members[];
};

/* Task queues */

static hs_task_queue *least_served(const hs_thread_pool *pool)
{
    hs_task_queue *least = TAILQ_FIRST(&pool->busy_queues);

    for (hs_task_queue *queue = least; queue; queue = TAILQ_NEXT(queue, link))
        if (queue->served_ns < least->served_ns)
            least = queue;
    return least;
}

static bool has_work_for_reserve(const hs_thread_pool *pool)
{
    const hs_task_queue *queue =
        pool->busy_leaders == pool->teams && pool->busy_cpus < pool->teams * pool->team_size
            ? least_served(pool)
            : NULL;

    return queue && TAILQ_FIRST(&queue->tasks)->can_run_alone;
}

static void unlock_and_call_reserve(hs_thread_pool *pool)
{
    const bool is_needed = has_work_for_reserve(pool);

    pthread_mutex_unlock(&pool->lock);
    if (is_needed)
        pthread_cond_signal(&pool->for_reserves);
}

static void call_everyone(hs_thread_pool *pool)
{
    pthread_cond_broadcast(&pool->for_leaders);
    pthread_cond_broadcast(&pool->for_reserves);
}

static void enqueue(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task)
{
    pthread_mutex_lock(&pool->lock);
    if (TAILQ_EMPTY(&queue->tasks)) {
        /* It earns no credit by having been idle. */
        queue->served_ns = HS_MAX(queue->served_ns, pool->clock_ns);
        TAILQ_INIT(&queue->tasks);
        TAILQ_INSERT_TAIL(&pool->busy_queues, queue, link);
    }
    TAILQ_INSERT_TAIL(&queue->tasks, task, link);
    task->queue = queue;
    pool->tasks++;
    unlock_and_call_reserve(pool);
    pthread_cond_signal(&pool->for_leaders);
}

static void dequeue(hs_thread_pool *pool, hs_task *task)
{
    TAILQ_REMOVE(&task->queue->tasks, task, link);
    if (TAILQ_EMPTY(&task->queue->tasks))
        TAILQ_REMOVE(&pool->busy_queues, task->queue, link);
    task->queue = NULL;
}

void hs_thread_pool_submit(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task)
{
    pool->submitted++;
    enqueue(pool, queue, task);
}

bool hs_thread_pool_withdraw(hs_thread_pool *pool, hs_task *task)
{
    pthread_mutex_lock(&pool->lock);

    const bool was_waiting = task->queue != NULL;

    if (was_waiting)
        dequeue(pool, task);
    pool->tasks -= was_waiting;
    unlock_and_call_reserve(pool);
    pool->submitted -= was_waiting;
    return was_waiting;
}

void hs_thread_pool_run(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task)
{
    sem_t finished;

    sem_init(&finished, 0, 0);
    task->finished = &finished;
    enqueue(pool, queue, task);
    while (sem_wait(&finished) != 0)
        continue;
    task->finished = NULL;
    sem_destroy(&finished);
}

/* Threads. The next two are entered and left with the lock held. */

static void run_next(struct member *member, hs_task_queue *queue)
{
    hs_thread_pool *pool = member->pool;
    hs_task *task = TAILQ_FIRST(&queue->tasks);
    sem_t *waiter = task->finished;

    task->is_alone =
        task->can_run_alone && (member->is_reserve || pool->tasks >= pool->teams * pool->team_size);

    const size_t cpus = task->is_alone ? 1 : pool->team_size;

    pool->clock_ns = HS_MAX(pool->clock_ns, queue->served_ns);
    pool->busy_leaders += !member->is_reserve;
    pool->busy_cpus += cpus;
    dequeue(pool, task);
    member->began_ns = hs_now_ns();
    member->is_awaited = waiter != NULL;
    unlock_and_call_reserve(pool);
    task->run(task, member->workspace);
    pthread_mutex_lock(&pool->lock);
    queue->served_ns += (hs_now_ns() - member->began_ns) * cpus;
    member->began_ns = 0;
    pool->busy_leaders -= !member->is_reserve;
    pool->busy_cpus -= cpus;
    pool->tasks--;
    if (!waiter)
        TAILQ_INSERT_TAIL(&pool->finished, task, link);
    pthread_mutex_unlock(&pool->lock);
    if (waiter)
        sem_post(waiter);
    else
        uv_async_send(&pool->wake_loop);
    pthread_mutex_lock(&pool->lock);
}

static void shed_memory(struct member *member)
{
    hs_workspace *fresh;
    hs_error no_matter;

    member->should_shed = false;
    pthread_mutex_unlock(&member->pool->lock);
    if (hs_workspace_create(&fresh, &no_matter) == HS_OK) {
        hs_workspace_free(member->workspace);
        member->workspace = fresh;
    }
    pthread_mutex_lock(&member->pool->lock);
}

static void *work(void *context)
{
    struct member *member = context;
    hs_thread_pool *pool = member->pool;

    pthread_setname_np(pthread_self(), pool->name);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        hs_task_queue *queue = !member->is_reserve || has_work_for_reserve(pool) ? least_served(pool) : NULL;

        if (member->should_shed)
            shed_memory(member);
        else if (queue)
            run_next(member, queue);
        else
            pthread_cond_wait(member->is_reserve ? &pool->for_reserves : &pool->for_leaders, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Wake-ups coalesce, so one of them may stand for many tasks. */
static void collect(uv_async_t *wake_loop)
{
    hs_thread_pool *pool = wake_loop->data;

    pthread_mutex_lock(&pool->lock);

    hs_task *task = TAILQ_FIRST(&pool->finished);

    TAILQ_INIT(&pool->finished);
    pthread_mutex_unlock(&pool->lock);
    for (hs_task *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        pool->submitted--;
        task->done(task);
    }
}

static uint64_t cpu_ns_of(pthread_t thread)
{
    struct timespec used = {0};
    clockid_t clock;

    if (pthread_getcpuclockid(thread, &clock) == 0)
        clock_gettime(clock, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

hs_thread_pool_activity hs_thread_pool_measure(hs_thread_pool *pool)
{
    const struct member *end = pool->members + pool->member_count;
    hs_thread_pool_activity pulse = {0};

    for (const struct member *member = pool->members; member < end; member++)
        pulse.cpu_ns += cpu_ns_of(member->thread);
    pthread_mutex_lock(&pool->lock);
    for (const struct member *member = pool->members; member < end; member++) {
        if (member->began_ns == 0)
            continue;
        pulse.is_busy = true;
        pulse.is_awaited |= member->is_awaited;
        if (!member->is_awaited)
            pulse.longest_task_ns = HS_MAX(pulse.longest_task_ns, hs_now_ns() - member->began_ns);
    }
    pthread_mutex_unlock(&pool->lock);
    return pulse;
}

void hs_thread_pool_shed_memory(hs_thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < pool->member_count; i++)
        pool->members[i].should_shed = true;
    pthread_mutex_unlock(&pool->lock);
    call_everyone(pool);
}

/* Starting and stopping */

static hs_status add_member(hs_thread_pool *pool, hs_error *err)
{
    struct member *member = &pool->members[pool->member_count];

    member->pool = pool;
    member->is_reserve = pool->member_count >= pool->teams;
    HS_TRY(hs_workspace_create(&member->workspace, err));

    int fault = pthread_create(&member->thread, NULL, work, member);

    if (fault != 0) {
        hs_workspace_free(member->workspace);
        return hs_fail(err, HS_NO_MEMORY, "cannot start a thread: %s", uv_strerror(-fault));
    }
    pool->member_count++;
    return HS_OK;
}

hs_status hs_thread_pool_start(uv_loop_t *loop, const char *name, size_t threads, hs_thread_pool **out,
                               hs_error *err)
{
    return hs_thread_pool_start_teams(loop, name, threads, 1, out, err);
}

hs_status hs_thread_pool_start_teams(uv_loop_t *loop, const char *name, size_t teams, size_t team_size,
                                     hs_thread_pool **out, hs_error *err)
{
    const size_t threads = teams * team_size;
    hs_thread_pool *pool = calloc(1, sizeof *pool + threads * sizeof *pool->members);

    if (!pool || uv_async_init(loop, &pool->wake_loop, collect) != 0) {
        free(pool);
        return hs_out_of_memory(err);
    }
    pool->name = name;
    pool->teams = teams;
    pool->team_size = team_size;
    pool->wake_loop.data = pool;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->for_leaders, NULL);
    pthread_cond_init(&pool->for_reserves, NULL);
    TAILQ_INIT(&pool->busy_queues);
    TAILQ_INIT(&pool->finished);
    while (pool->member_count < threads) {
        if (add_member(pool, err) != HS_OK) {
            hs_thread_pool_stop(pool);
            return err->status;
        }
    }
    *out = pool;
    return HS_OK;
}

bool hs_thread_pool_is_idle(const hs_thread_pool *pool)
{
    return !pool || pool->submitted == 0;
}

static void on_closed(uv_handle_t *wake_loop)
{
    hs_thread_pool *pool = wake_loop->data;

    pthread_cond_destroy(&pool->for_leaders);
    pthread_cond_destroy(&pool->for_reserves);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void hs_thread_pool_stop(hs_thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    call_everyone(pool);
    for (size_t i = 0; i < pool->member_count; i++) {
        pthread_join(pool->members[i].thread, NULL);
        hs_workspace_free(pool->members[i].workspace);
    }
    uv_close((uv_handle_t *)&pool->wake_loop, on_closed);
}
