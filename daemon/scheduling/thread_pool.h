/* thread_pool.h - threads that take tasks from task queues. Each thread holds an hs_workspace.
 *
 * The tasks of one queue start in order. The next task comes from the queue that has had the least run time,
 * so a busy queue cannot starve another.
 *
 * A thread pool may consist of teams. Each team has one leader thread, whose task may use all the team's
 * CPUs, and a reserve thread for each other CPU. A whole team finishes one task soonest, but one CPU for each
 * task gives more throughput. So once there is a task for every CPU, tasks that can run on one CPU do so, and
 * the reserve threads take tasks too.
 *
 * Ownership: a task belongs to the thread pool from its submission until its `done` is called, and its queue
 *            must last that long. A queue starts as {0}, and is used with only one thread pool.
 * Threads:   only the event loop's thread, except for hs_thread_pool_run. */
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
    void (*run)(hs_task *task, hs_workspace *workspace); /* called on a thread of the thread pool */
    void (*done)(hs_task *task);                         /* called afterwards on the event loop's thread */
    bool can_run_alone;                                  /* the task can run on one CPU */
    bool is_alone;                                       /* set before `run` if it must use one CPU */

    TAILQ_ENTRY(hs_task) link;
    hs_task_queue *queue; /* set while the task waits */
    sem_t *finished;
};

/* Starts a thread pool. Every thread is given the name `name`. */
hs_status hs_thread_pool_start(uv_loop_t *loop, const char *name, size_t threads, hs_thread_pool **out,
                               hs_error *err);
hs_status hs_thread_pool_start_teams(uv_loop_t *loop, const char *name, size_t teams, size_t team_size,
                                     hs_thread_pool **out, hs_error *err);
void hs_thread_pool_submit(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task);
/* Takes the task back and returns true, unless it has started. A withdrawn task's `done` is not called. */
bool hs_thread_pool_withdraw(hs_thread_pool *pool, hs_task *task);
/* Runs a task and waits for it, without calling `done`. Any thread may call this, except the event loop's and
 * the thread pool's own. */
void hs_thread_pool_run(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task);

typedef struct hs_thread_pool_activity {
    uint64_t cpu_ns;          /* the CPU time that its threads have used */
    uint64_t longest_task_ns; /* the age of the oldest running task that the event loop submitted */
    bool is_busy;
    bool is_awaited; /* it is running a task for hs_thread_pool_run */
} hs_thread_pool_activity;

hs_thread_pool_activity hs_thread_pool_measure(hs_thread_pool *pool);

/* Makes each thread free its arena and its device contexts before its next task. */
void hs_thread_pool_shed_memory(hs_thread_pool *pool);

/* Whether every submitted task is done. `pool` may be NULL. */
bool hs_thread_pool_is_idle(const hs_thread_pool *pool);
/* Stops a thread pool, which must be idle or NULL. Its memory is freed when the event loop next runs. */
void hs_thread_pool_stop(hs_thread_pool *pool);

/* The daemon's thread pools. Only workers start parallel loops, because each thread that starts one keeps its
 * own helper threads. */
typedef struct hs_thread_pools {
    hs_thread_pool *workers, *decoders, *compilers, *loader;
} hs_thread_pools;

#endif
