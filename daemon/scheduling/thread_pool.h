/* thread_pool.h - threads that run tasks, in the order that cpu_sharing.h decides. Each thread holds an
 * hs_workspace.
 *
 * Threads are started as they are needed. Those beyond one for each CPU end again when they have been idle
 * for a while.
 *
 * Threads: only the event loop's thread, unless a function says otherwise. */
#ifndef HS_DAEMON_THREAD_POOL_H
#define HS_DAEMON_THREAD_POOL_H

#include <uv.h>

#include "daemon/scheduling/cpu_sharing.h"

typedef struct hs_thread_pool hs_thread_pool;

/* Starts a thread pool. Every thread is given the name `name`. Only the first three fields of `shape` are
 * read. */
hs_status hs_thread_pool_start(uv_loop_t *loop, const char *name, hs_cpu_sharing shape, hs_thread_pool **out,
                               hs_error *err);
void hs_thread_pool_submit(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task);
/* Takes the task back and returns true, unless it has started. A withdrawn task's `done` is not called. */
bool hs_thread_pool_withdraw(hs_thread_pool *pool, hs_task *task);
/* Runs a task and waits for it, without calling `done`. Returns false if `cancel` was set before the task
 * could start. Any thread may call this, except the event loop's and the thread pool's own. */
bool hs_thread_pool_run(hs_thread_pool *pool, hs_task_queue *queue, hs_task *task, const atomic_bool *cancel);

typedef struct hs_thread_pool_activity {
    uint64_t cpu_ns;          /* the CPU time that its busy threads have used */
    uint64_t longest_task_ns; /* the age of the oldest running task that the event loop submitted */
    uint64_t standstill_ns;   /* the longest that these calls have seen a running task use no CPU time */
    bool is_awaited;          /* it is running a task for hs_thread_pool_run */
} hs_thread_pool_activity;

hs_thread_pool_activity hs_thread_pool_measure(hs_thread_pool *pool);

/* Frees the arenas of the idle threads, and returns whether there were any. Each busy thread frees its own
 * after its task. Any thread may call this. */
bool hs_thread_pool_trim(hs_thread_pool *pool);
/* Makes each thread free its device contexts too, before its next task. */
void hs_thread_pool_shed_memory(hs_thread_pool *pool);

/* Whether every submitted task is done. `pool` may be NULL. */
bool hs_thread_pool_is_idle(const hs_thread_pool *pool);
/* Stops a thread pool, which must be idle or NULL. Its memory is freed when the event loop next runs. */
void hs_thread_pool_stop(hs_thread_pool *pool);

/* The daemon's thread pools. Only workers start parallel loops, because each thread that starts one keeps its
 * own helper threads. */
typedef struct hs_thread_pools {
    hs_thread_pool *workers, *decoders, *compilers;
    hs_thread_pool *loader;         /* for repository operations */
    hs_thread_pool *demand_loaders; /* for the loads that requests wait for */
    hs_thread_pool *unloader;
} hs_thread_pools;

#endif
