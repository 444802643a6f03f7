/* cpu_sharing.h - decides which waiting task starts next, and how many CPUs each running task may use. It has
 * no threads and reads no clock.
 *
 * The tasks of one queue start in order, and the queue that has had the least CPU time goes first.
 *
 * The CPUs are in teams. A whole team finishes one task soonest, but one CPU for each task gives more
 * throughput. So once there is a task for every CPU, those that can run alone do so.
 *
 * A task does not wait for long ones to end. It overtakes them: it starts as one more task, and they give up
 * some of their CPUs until it is done. Tasks of one queue and of like length still take turns, since running
 * them all at once would finish none sooner.
 *
 * Threads: one at a time. */
#ifndef HS_DAEMON_CPU_SHARING_H
#define HS_DAEMON_CPU_SHARING_H

#include "daemon/scheduling/task.h"

enum {
    HS_MOST_OVERTAKERS = 12,
};

/* The caller sets the first three fields, and then calls hs_sharing_init. */
typedef struct hs_cpu_sharing {
    size_t teams, team_size;
    bool is_strict; /* only background tasks may be overtaken */

    TAILQ_HEAD(, hs_task_queue) busy_queues;
    TAILQ_HEAD(, hs_task) running;
    size_t waiting_count, running_count;
    uint64_t clock_ns; /* the greatest `served_ns` that a queue has had when it started a task */
} hs_cpu_sharing;

void hs_sharing_init(hs_cpu_sharing *sharing);
/* The most tasks that will ever run at once. */
size_t hs_sharing_most_running(const hs_cpu_sharing *sharing);

void hs_sharing_add(hs_cpu_sharing *sharing, hs_task_queue *queue, hs_task *task);
/* Removes a task that is waiting. */
void hs_sharing_remove(hs_cpu_sharing *sharing, hs_task *task);
/* Returns the task that should start now, or NULL. In that case *out_due_ns is the time at which one may, if
 * nothing else happens first, or UINT64_MAX. */
hs_task *hs_sharing_choose(const hs_cpu_sharing *sharing, uint64_t now_ns, uint64_t *out_due_ns);
void hs_sharing_start(hs_cpu_sharing *sharing, hs_task *task, uint64_t now_ns);
void hs_sharing_end(hs_cpu_sharing *sharing, hs_task *task, uint64_t now_ns);
/* Sets the `cpus` of the running tasks. Returns the time at which to call it again, or UINT64_MAX. */
uint64_t hs_sharing_divide(hs_cpu_sharing *sharing, uint64_t now_ns);

#endif
