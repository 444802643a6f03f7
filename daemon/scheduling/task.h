/* task.h - a piece of work for a thread pool, and the queue in which it waits.
 *
 * Ownership: a task belongs to the thread pool from its submission until its `done` is called, and its queue
 *            must last that long. A queue starts as {0}, and is used with only one thread pool. */
#ifndef HS_DAEMON_TASK_H
#define HS_DAEMON_TASK_H

#include <semaphore.h>
#include <sys/queue.h>

#include "hotshape/engine.h"

typedef struct hs_task hs_task;

typedef struct hs_task_queue {
    TAILQ_HEAD(, hs_task) tasks;
    TAILQ_ENTRY(hs_task_queue) link;
    uint64_t served_ns;  /* the CPU time that its tasks have been given */
    uint64_t typical_ns; /* a moving average of their lengths */
} hs_task_queue;

struct hs_task {
    void (*run)(hs_task *task, hs_workspace *workspace); /* called on a thread of the thread pool */
    void (*done)(hs_task *task);                         /* called afterwards on the event loop's thread */

    /* These are optional. */
    uint64_t expected_ns; /* on one CPU */
    size_t bytes;         /* the memory that it will need */
    bool can_run_alone;   /* it does well on one CPU, beside a task on each of the others */
    bool is_background;   /* it gets the CPUs that other tasks leave */

    /* The thread pool sets the rest. */
    atomic_int cpus; /* for hs_run_args; it changes while the task runs */
    TAILQ_ENTRY(hs_task) link;
    hs_task_queue *queue;
    uint64_t began_ns; /* 0 while it waits */
    sem_t *finished;
};

#endif
