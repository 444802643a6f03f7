/* pool.h - the inference workers: threads that each hold an hs_worker, fed from one queue in arrival order.
 *
 * Ownership: a task belongs to the pool from its submission until its `done` is called.
 * Threads:   hs_worker_pool_submit is for any thread, and the rest for the loop's. */
#ifndef HS_DAEMON_POOL_H
#define HS_DAEMON_POOL_H

#include <sys/queue.h>
#include <uv.h>

#include "hotshape/engine.h"

typedef struct hs_worker_pool hs_worker_pool;
typedef struct hs_task hs_task;

struct hs_task {
    void (*run)(hs_task *task, hs_worker *worker); /* on a worker's thread */
    void (*done)(hs_task *task);                   /* then on the loop's; if NULL, `run` ends the task */
    STAILQ_ENTRY(hs_task) link;
};

hs_status hs_worker_pool_start(uv_loop_t *loop, size_t workers, hs_worker_pool **out, hs_error *err);
void hs_worker_pool_submit(hs_worker_pool *pool, hs_task *task);
/* Waits for every task, and calls their `done`. The memory goes when the loop next runs. */
void hs_worker_pool_stop(hs_worker_pool *pool);

#endif
