#include "daemon/server/pool.h"

#include <pthread.h>
#include <stdlib.h>

STAILQ_HEAD(task_list, hs_task);

struct member {
    hs_worker_pool *pool;
    hs_worker *worker;
    pthread_t thread;
};

struct hs_worker_pool {
    uv_async_t wake_loop;

    pthread_mutex_t lock; /* guards the next three */
    struct task_list waiting, finished;
    bool stopping;
    pthread_cond_t changed;

    size_t member_count;
    struct member members[];
};

/* NULL once the pool is stopping and nothing is left. */
static hs_task *take(hs_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (STAILQ_EMPTY(&pool->waiting) && !pool->stopping)
        pthread_cond_wait(&pool->changed, &pool->lock);

    hs_task *task = STAILQ_FIRST(&pool->waiting);

    if (task)
        STAILQ_REMOVE_HEAD(&pool->waiting, link);
    pthread_mutex_unlock(&pool->lock);
    return task;
}

static void hand_back(hs_worker_pool *pool, hs_task *task)
{
    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(&pool->finished, task, link);
    pthread_mutex_unlock(&pool->lock);
    uv_async_send(&pool->wake_loop);
}

static void *work(void *context)
{
    struct member *member = context;

    pthread_setname_np(pthread_self(), "hs-worker");
    for (hs_task *task; (task = take(member->pool));) {
        bool returns_to_loop = task->done != NULL;

        task->run(task, member->worker);
        if (returns_to_loop)
            hand_back(member->pool, task);
    }
    return NULL;
}

/* Wake-ups coalesce, so one of them may stand for many tasks. */
static void collect(uv_async_t *wake_loop)
{
    hs_worker_pool *pool = wake_loop->data;

    pthread_mutex_lock(&pool->lock);

    hs_task *task = STAILQ_FIRST(&pool->finished);

    STAILQ_INIT(&pool->finished);
    pthread_mutex_unlock(&pool->lock);
    for (hs_task *next; task; task = next) {
        next = STAILQ_NEXT(task, link);
        task->done(task);
    }
}

void hs_worker_pool_submit(hs_worker_pool *pool, hs_task *task)
{
    pthread_mutex_lock(&pool->lock);
    STAILQ_INSERT_TAIL(&pool->waiting, task, link);
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->changed);
}

static hs_status add_member(hs_worker_pool *pool, hs_error *err)
{
    struct member *member = &pool->members[pool->member_count];

    member->pool = pool;
    HS_TRY(hs_worker_create(&member->worker, err));

    int fault = pthread_create(&member->thread, NULL, work, member);

    if (fault != 0) {
        hs_worker_free(member->worker);
        return hs_fail(err, HS_NO_MEMORY, "cannot start a worker's thread: %s", uv_strerror(-fault));
    }
    pool->member_count++;
    return HS_OK;
}

hs_status hs_worker_pool_start(uv_loop_t *loop, size_t workers, hs_worker_pool **out, hs_error *err)
{
    hs_worker_pool *pool = calloc(1, sizeof *pool + workers * sizeof *pool->members);

    if (!pool || uv_async_init(loop, &pool->wake_loop, collect) != 0) {
        free(pool);
        return hs_out_of_memory(err);
    }
    pool->wake_loop.data = pool;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    STAILQ_INIT(&pool->waiting);
    STAILQ_INIT(&pool->finished);
    while (pool->member_count < workers) {
        if (add_member(pool, err) != HS_OK) {
            hs_worker_pool_stop(pool);
            return err->status;
        }
    }
    *out = pool;
    return HS_OK;
}

static void on_closed(uv_handle_t *wake_loop)
{
    hs_worker_pool *pool = wake_loop->data;

    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void hs_worker_pool_stop(hs_worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    for (size_t i = 0; i < pool->member_count; i++) {
        pthread_join(pool->members[i].thread, NULL);
        hs_worker_free(pool->members[i].worker);
    }
    collect(&pool->wake_loop);
    uv_close((uv_handle_t *)&pool->wake_loop, on_closed);
}
