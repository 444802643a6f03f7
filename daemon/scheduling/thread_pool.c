#include "daemon/scheduling/thread_pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "daemon/scheduling/deadline.h"

enum {
    MS = 1000000,
    SPARE_IDLE_MS = 2000, /* even an idle thread's OpenMP team slows the others down */
    CANCEL_POLL_MS = 10,
};

typedef enum life {
    UNBORN,
    ALIVE,
    ENDED, /* it has yet to be joined */
} life;

/* Under the lock. The workspace is its own thread's while `task` is set or `is_shedding`. */
struct member {
    hs_thread_pool *pool;
    pthread_t thread;
    life life;
    pthread_cond_t wake;
    hs_task *task;
    hs_workspace *workspace;
    bool should_trim, should_shed, is_shedding;
    uint64_t cpu_ns, cpu_seen_ns; /* as last measured */
};

struct hs_thread_pool {
    const char *name;
    uv_async_t wake_loop;
    uv_timer_t timer;
    size_t submitted; /* and not yet done */

    pthread_mutex_t lock; /* guards the rest, and the task queues */
    hs_cpu_sharing sharing;
    TAILQ_HEAD(, hs_task) finished;
    bool stopping;
    size_t member_count;
    struct member members[];
};

static struct timespec after_ms(uint64_t ms)
{
    const uint64_t due_ns = hs_now_ns() + ms * MS;

    return (struct timespec){(time_t)(due_ns / 1000000000), (long)(due_ns % 1000000000)};
}

static bool is_spare(const struct member *member)
{
    const hs_thread_pool *pool = member->pool;

    return member >= pool->members + pool->sharing.teams * pool->sharing.team_size;
}

/* Dispatching. The lock is held. */

static void *work(void *context);

/* Signals are left to the loop's thread. On another they could interrupt a driver's call, and TSan, which
 * puts handlers off, now and then loses one there. */
static bool give_birth(struct member *member)
{
    sigset_t held, before;

    if (member->life == ENDED)
        pthread_join(member->thread, NULL);
    member->life = UNBORN;
    if (!member->workspace && hs_workspace_create(&member->workspace, &(hs_error){0}) != HS_OK)
        return false;
    sigemptyset(&held);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    if (pthread_create(&member->thread, NULL, work, member) == 0)
        member->life = ALIVE;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return member->life == ALIVE;
}

/* The first threads are used most, so that few have arenas and helpers. A task that may start OpenMP's
 * threads takes a team's first thread, or else one that will end. */
static bool suits(const hs_thread_pool *pool, const struct member *member, const hs_task *task)
{
    return task->can_run_alone || member < pool->members + pool->sharing.teams || is_spare(member);
}

/* If no thread can be had, the task waits for a busy one. */
static struct member *find_idle(hs_thread_pool *pool, const hs_task *task, struct member *awake)
{
    struct member *end = pool->members + pool->member_count;

    if (awake && !awake->task && !is_spare(awake) && suits(pool, awake, task))
        return awake;
    for (struct member *member = pool->members; member < end; member++)
        if (!member->task && suits(pool, member, task) && (member->life == ALIVE || give_birth(member)))
            return member;
    return NULL;
}

/* Starts what may start, and unlocks. `awake` is the calling thread, or NULL. Returns the time at which to
 * look again. */
static uint64_t dispatch_and_unlock(hs_thread_pool *pool, struct member *awake)
{
    const uint64_t now_ns = hs_now_ns();
    struct member *member, *last = NULL;
    uint64_t due_ns;

    for (hs_task *task; (task = hs_sharing_choose(&pool->sharing, now_ns, &due_ns)) &&
                        (member = find_idle(pool, task, awake));) {
        hs_sharing_start(&pool->sharing, task, now_ns);
        member->task = task;
        member->cpu_seen_ns = now_ns;
        if (last)
            pthread_cond_signal(&last->wake);
        last = member;
    }

    const uint64_t division_due_ns = hs_sharing_divide(&pool->sharing, now_ns);

    pthread_mutex_unlock(&pool->lock);
    /* Only now, or it would wake to find the lock taken. */
    if (last && last != awake)
        pthread_cond_signal(&last->wake);
    return HS_MIN(due_ns, division_due_ns);
}

static void on_due(uv_timer_t *timer);

static void dispatch_on_loop(hs_thread_pool *pool)
{
    const uint64_t due_ns = dispatch_and_unlock(pool, NULL);

    if (due_ns == UINT64_MAX)
        uv_timer_stop(&pool->timer);
    else
        hs_timer_start_at(&pool->timer, on_due, due_ns);
}

static void on_due(uv_timer_t *timer)
{
    hs_thread_pool *pool = timer->data;

    pthread_mutex_lock(&pool->lock);
    dispatch_on_loop(pool);
}

/* Wake-ups coalesce, so one of them may stand for many tasks. */
static void collect(uv_async_t *wake_loop)
{
    hs_thread_pool *pool = wake_loop->data;

    pthread_mutex_lock(&pool->lock);

    hs_task *task = TAILQ_FIRST(&pool->finished);

    TAILQ_INIT(&pool->finished);
    dispatch_on_loop(pool);
    for (hs_task *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        pool->submitted--;
        task->done(task);
    }
}

/* Submitting */

void hs_thread_pool_submit(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task)
{
    pool->submitted++;
    pthread_mutex_lock(&pool->lock);
    hs_sharing_add(&pool->sharing, queue, task);
    dispatch_on_loop(pool);
}

/* It leaves the lock held. */
static bool lock_and_remove(hs_thread_pool *pool, hs_task *task)
{
    pthread_mutex_lock(&pool->lock);

    const bool was_waiting = task->queue && task->began_ns == 0;

    if (was_waiting) {
        hs_sharing_remove(&pool->sharing, task);
        task->queue = NULL;
    }
    return was_waiting;
}

bool hs_thread_pool_withdraw(hs_thread_pool *pool, hs_task *task)
{
    const bool was_waiting = lock_and_remove(pool, task);

    dispatch_on_loop(pool);
    pool->submitted -= was_waiting;
    return was_waiting;
}

/* The event loop has the timer. */
static void dispatch_off_loop(hs_thread_pool *pool, struct member *awake)
{
    dispatch_and_unlock(pool, awake);
    uv_async_send(&pool->wake_loop);
}

bool hs_thread_pool_run(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task, const atomic_bool *cancel)
{
    bool is_withdrawn = false;
    sem_t finished;

    sem_init(&finished, 0, 0);
    task->finished = &finished;
    pthread_mutex_lock(&pool->lock);
    hs_sharing_add(&pool->sharing, queue, task);
    dispatch_off_loop(pool, NULL);
    for (struct timespec due; !is_withdrawn;) {
        due = after_ms(CANCEL_POLL_MS);
        if (sem_clockwait(&finished, CLOCK_MONOTONIC, &due) == 0)
            break;
        if (cancel && *cancel) {
            is_withdrawn = lock_and_remove(pool, task);
            dispatch_off_loop(pool, NULL);
        }
    }
    /* TSan does not know sem_clockwait, but does know the lock. */
    pthread_mutex_lock(&pool->lock);
    task->finished = NULL;
    sem_destroy(&finished);
    pthread_mutex_unlock(&pool->lock);
    return !is_withdrawn;
}

/* Threads. The next three are entered and left with the lock held. */

static void run_task(struct member *member)
{
    hs_thread_pool *pool = member->pool;
    hs_task *task = member->task;

    pthread_mutex_unlock(&pool->lock);
    task->run(task, member->workspace);
    pthread_mutex_lock(&pool->lock);
    if (member->should_trim)
        hs_workspace_trim(member->workspace);
    member->should_trim = false;
    member->task = NULL;
    hs_sharing_end(&pool->sharing, task, hs_now_ns());
    if (task->finished)
        sem_post(task->finished);
    else
        TAILQ_INSERT_TAIL(&pool->finished, task, link);
    dispatch_off_loop(pool, member);
    pthread_mutex_lock(&pool->lock);
}

static void shed_memory(struct member *member)
{
    hs_workspace *fresh;

    member->should_shed = false;
    member->is_shedding = true;
    pthread_mutex_unlock(&member->pool->lock);
    if (hs_workspace_create(&fresh, &(hs_error){0}) == HS_OK) {
        hs_workspace_free(member->workspace);
        member->workspace = fresh;
    }
    pthread_mutex_lock(&member->pool->lock);
    member->is_shedding = false;
}

/* Returns false if the thread is no longer needed. */
static bool wait_for_task(struct member *member)
{
    hs_thread_pool *pool = member->pool;
    const struct timespec due = after_ms(SPARE_IDLE_MS);

    if (!is_spare(member))
        return pthread_cond_wait(&member->wake, &pool->lock) == 0;
    if (pthread_cond_timedwait(&member->wake, &pool->lock, &due) == 0 || member->task)
        return true;
    shed_memory(member);
    return member->task != NULL;
}

static void *work(void *context)
{
    struct member *member = context;
    hs_thread_pool *pool = member->pool;

    pthread_setname_np(pthread_self(), pool->name);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        if (member->should_shed)
            shed_memory(member);
        else if (member->task)
            run_task(member);
        else if (!wait_for_task(member))
            break;
    }
    member->life = ENDED;
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Measuring, and giving memory back */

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
    hs_thread_pool_activity pulse = {0};

    pthread_mutex_lock(&pool->lock);

    const uint64_t now_ns = hs_now_ns();

    for (struct member *member = pool->members; member < pool->members + pool->member_count; member++) {
        if (!member->task)
            continue;

        const uint64_t cpu_ns = cpu_ns_of(member->thread);

        if (cpu_ns != member->cpu_ns)
            member->cpu_seen_ns = now_ns;
        member->cpu_ns = cpu_ns;
        pulse.cpu_ns += cpu_ns;
        pulse.standstill_ns = HS_MAX(pulse.standstill_ns, now_ns - member->cpu_seen_ns);
        if (member->task->finished)
            pulse.is_awaited = true;
        else
            pulse.longest_task_ns = HS_MAX(pulse.longest_task_ns, now_ns - member->task->began_ns);
    }
    pthread_mutex_unlock(&pool->lock);
    return pulse;
}

bool hs_thread_pool_trim(hs_thread_pool *pool)
{
    bool has_freed = false;

    pthread_mutex_lock(&pool->lock);
    for (struct member *member = pool->members; member < pool->members + pool->member_count; member++) {
        if (member->task)
            member->should_trim = true;
        else if (!member->is_shedding && member->workspace)
            has_freed |= hs_workspace_trim(member->workspace);
    }
    pthread_mutex_unlock(&pool->lock);
    return has_freed;
}

void hs_thread_pool_shed_memory(hs_thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    for (struct member *member = pool->members; member < pool->members + pool->member_count; member++) {
        member->should_shed = member->life == ALIVE;
        pthread_cond_signal(&member->wake);
    }
    pthread_mutex_unlock(&pool->lock);
}

/* Starting and stopping */

hs_status hs_thread_pool_start(uv_loop_t *loop, const char *name, hs_cpu_sharing shape, hs_thread_pool **out,
                               hs_error *err)
{
    const size_t threads = hs_sharing_most_running(&shape);
    hs_thread_pool *pool = calloc(1, sizeof *pool + threads * sizeof *pool->members);
    pthread_condattr_t monotonic;

    if (!pool || uv_async_init(loop, &pool->wake_loop, collect) != 0) {
        free(pool);
        return hs_out_of_memory(err);
    }
    pool->name = name;
    pool->sharing = shape;
    hs_sharing_init(&pool->sharing);
    uv_timer_init(loop, &pool->timer);
    pool->wake_loop.data = pool->timer.data = pool;
    pthread_mutex_init(&pool->lock, NULL);
    TAILQ_INIT(&pool->finished);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    for (; pool->member_count < threads; pool->member_count++) {
        pool->members[pool->member_count].pool = pool;
        pthread_cond_init(&pool->members[pool->member_count].wake, &monotonic);
    }
    pthread_condattr_destroy(&monotonic);

    /* With one thread, every task will run at last. */
    pthread_mutex_lock(&pool->lock);

    const bool has_thread = give_birth(&pool->members[0]);

    pthread_mutex_unlock(&pool->lock);
    if (!has_thread) {
        hs_thread_pool_stop(pool);
        return hs_fail(err, HS_NO_MEMORY, "cannot start a thread: out of memory or threads");
    }
    *out = pool;
    return HS_OK;
}

bool hs_thread_pool_is_idle(const hs_thread_pool *pool)
{
    return !pool || pool->submitted == 0;
}

static void on_closed(uv_handle_t *timer)
{
    hs_thread_pool *pool = timer->data;

    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static void close_timer(uv_handle_t *wake_loop)
{
    uv_close((uv_handle_t *)&((hs_thread_pool *)wake_loop->data)->timer, on_closed);
}

void hs_thread_pool_stop(hs_thread_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    for (struct member *member = pool->members; member < pool->members + pool->member_count; member++) {
        const bool has_thread = member->life != UNBORN;

        pthread_mutex_unlock(&pool->lock);
        pthread_cond_signal(&member->wake);
        if (has_thread)
            pthread_join(member->thread, NULL);
        hs_workspace_free(member->workspace);
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->member_count; i++)
        pthread_cond_destroy(&pool->members[i].wake);
    uv_timer_stop(&pool->timer);
    uv_close((uv_handle_t *)&pool->wake_loop, close_timer);
}
