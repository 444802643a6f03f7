/* thread_pool.h - threads that take tasks from lanes. Each thread holds an hs_workspace.
 *
 * A lane's tasks start in order. The next task comes from the lane that has had the least time, so a busy
 * lane cannot starve another.
 *
 * In a pool of teams, each leader's task may use a whole team of CPUs. That is quickest for one task, but
 * more get done with one CPU each. So once there is a task for every CPU they run alone, and reserves help.
 *
 * Ownership: a task belongs to the pool from its submission until its `done` is called, and its lane must
 * last that long. A lane starts as {0}, and is used with one pool.
 *
 * Threads:   the loop's, but for hs_thread_pool_run. */
#ifndef HS_DAEMON_THREAD_POOL_H
#define HS_DAEMON_THREAD_POOL_H

#include <semaphore.h>
#include <sys/queue.h>
#include <uv.h>

#include "hotshape/engine.h"

typedef struct hs_thread_pool hs_thread_pool;
typedef struct hs_task hs_task;

typedef struct hs_task_queue {
    TAILQ_HEAD(, hs_task) tasks;
    TAILQ_ENTRY(hs_task_queue) link;
    uint64_t served_ns;
} hs_task_queue;

struct hs_task {
    void (*run)(hs_task *task, hs_workspace *workspace); /* on one of the pool's threads */
    void (*done)(hs_task *task);                         /* then on the loop's */
    bool can_run_alone;                                  /* on one CPU */
    bool is_alone;                                       /* the pool tells `run` that it must */

    TAILQ_ENTRY(hs_task) link;
    hs_task_queue *queue; /* while it waits */
    sem_t *finished;
};

/* `name` is what each thread is called. */
hs_status hs_thread_pool_start(uv_loop_t *loop, const char *name, size_t threads, hs_thread_pool **out,
                               hs_error *err);
hs_status hs_thread_pool_start_teams(uv_loop_t *loop, const char *name, size_t teams, size_t team_size,
                                     hs_thread_pool **out, hs_error *err);
void hs_thread_pool_submit(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task);
/* Takes the task back, unless it has started. Its `done` is then not called. */
bool hs_thread_pool_withdraw(hs_thread_pool *pool, hs_task *task);
/* For any thread but the loop's and the pool's own. It waits, and `done` is not used. */
void hs_thread_pool_run(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task);

typedef struct hs_thread_pool_activity {
    uint64_t cpu_ns;          /* that its threads have used */
    uint64_t longest_task_ns; /* so far, of the running tasks that the loop submitted */
    bool is_busy;
    bool is_awaited; /* it is running a task for hs_thread_pool_run */
} hs_thread_pool_activity;

hs_thread_pool_activity hs_thread_pool_measure(hs_thread_pool *pool);

/* Each thread gives up its arena, and its contexts on devices, before its next task. */
void hs_thread_pool_shed_memory(hs_thread_pool *pool);

/* These two accept NULL. A pool must be idle to be stopped, and its memory goes when the loop next runs. */
bool hs_thread_pool_is_idle(const hs_thread_pool *pool);
void hs_thread_pool_stop(hs_thread_pool *pool);

/* The daemon's pools. Only workers open parallel regions. */
typedef struct hs_thread_pools {
    hs_thread_pool *workers, *decoders, *compilers, *loader;
} hs_thread_pools;

#endif
