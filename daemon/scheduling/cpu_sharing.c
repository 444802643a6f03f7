#include "daemon/scheduling/cpu_sharing.h"

enum {
    SHORT_WAIT_NS = 2000000, /* not worth another thread */
    LONG_NS = 10000000,      /* the longest that a task keeps another queue waiting */
    FAR_LONGER = 4,          /* times */
};

#define NEVER UINT64_MAX

void hs_sharing_init(hs_cpu_sharing *sharing)
{
    TAILQ_INIT(&sharing->busy_queues);
    TAILQ_INIT(&sharing->running);
}

static size_t all_cpus(const hs_cpu_sharing *sharing)
{
    return sharing->teams * sharing->team_size;
}

size_t hs_sharing_most_running(const hs_cpu_sharing *sharing)
{
    return all_cpus(sharing) + HS_MOST_OVERTAKERS;
}

/* Queues */

void hs_sharing_add(hs_cpu_sharing *sharing, hs_task_queue *queue, hs_task *task)
{
    if (TAILQ_EMPTY(&queue->tasks)) {
        /* It earns no credit by having been idle. */
        queue->served_ns = HS_MAX(queue->served_ns, sharing->clock_ns);
        TAILQ_INIT(&queue->tasks);
        TAILQ_INSERT_TAIL(&sharing->busy_queues, queue, link);
    }
    TAILQ_INSERT_TAIL(&queue->tasks, task, link);
    task->queue = queue;
    task->began_ns = 0;
    sharing->waiting_count++;
}

void hs_sharing_remove(hs_cpu_sharing *sharing, hs_task *task)
{
    TAILQ_REMOVE(&task->queue->tasks, task, link);
    if (TAILQ_EMPTY(&task->queue->tasks))
        TAILQ_REMOVE(&sharing->busy_queues, task->queue, link);
    sharing->waiting_count--;
}

/* Choosing */

/* What the running tasks take, apart from those in the background. */
typedef struct load {
    size_t tasks, cpus;
} load;

static load measure(const hs_cpu_sharing *sharing)
{
    load sum = {0};

    for (const hs_task *task = TAILQ_FIRST(&sharing->running); task; task = TAILQ_NEXT(task, link)) {
        sum.tasks += !task->is_background;
        sum.cpus += task->is_background ? 0 : (size_t)task->cpus;
    }
    return sum;
}

/* The most that a task may need, if it is to run beside the usual number. */
static size_t spare_bytes(void)
{
    const size_t limit = hs_memory_limit(), used = hs_memory_used();

    return (limit - HS_MIN(used, limit)) / 2;
}

/* When a running task will be known to take more than `ns`. */
static uint64_t outlasts_at(const hs_task *running, uint64_t ns)
{
    return running->expected_ns > ns ? 0 : running->began_ns + ns;
}

static uint64_t far_longer_than(uint64_t ns)
{
    return FAR_LONGER * ns + SHORT_WAIT_NS;
}

/* The time from which `task` may overtake `running`. With `is_crowded` it must be far shorter, so that each
 * further overtaker is shorter than the last, and a quick task always finds room. */
static uint64_t may_pass_at(const hs_task *task, const hs_task *running, bool has_cpu, bool is_crowded)
{
    const uint64_t longer_ns = far_longer_than(HS_MAX(task->expected_ns, task->queue->typical_ns));

    if (running->is_background)
        return 0;
    if (running->queue != task->queue)
        return outlasts_at(running, is_crowded ? longer_ns : HS_MIN(longer_ns, LONG_NS));
    /* Within a queue, a task that runs late says only that the others will too. */
    if (task->expected_ns > 0 && running->expected_ns > far_longer_than(task->expected_ns))
        return 0;
    if (has_cpu)
        return running->began_ns + LONG_NS;
    return task->expected_ns > 0 && running->expected_ns == 0 ? outlasts_at(running, longer_ns) : NEVER;
}

static uint64_t may_start_at(const hs_cpu_sharing *sharing, load busy, const hs_task *task)
{
    const size_t cpus = all_cpus(sharing);
    const bool has_cpu = task->can_run_alone && busy.tasks < cpus;
    const bool is_crowded = sharing->running_count >= cpus + HS_MOST_OVERTAKERS / 2;
    uint64_t at_ns = 0;

    if (sharing->running_count < sharing->teams)
        return 0;
    if (busy.tasks < sharing->teams && sharing->running_count < hs_sharing_most_running(sharing) &&
        task->bytes <= spare_bytes())
        return 0;
    if (task->can_run_alone && busy.cpus < cpus && sharing->running_count < cpus)
        return 0;
    /* Waiting is better than running out of memory. */
    if (sharing->is_strict || sharing->running_count == hs_sharing_most_running(sharing) ||
        task->bytes > spare_bytes())
        return NEVER;
    for (const hs_task *running = TAILQ_FIRST(&sharing->running); running;
         running = TAILQ_NEXT(running, link))
        at_ns = HS_MAX(at_ns, may_pass_at(task, running, has_cpu, is_crowded));
    return at_ns;
}

static const hs_task_queue *least_served(const hs_cpu_sharing *sharing)
{
    const hs_task_queue *least = TAILQ_FIRST(&sharing->busy_queues);

    for (const hs_task_queue *queue = least; queue; queue = TAILQ_NEXT(queue, link))
        if (queue->served_ns < least->served_ns)
            least = queue;
    return least;
}

hs_task *hs_sharing_choose(const hs_cpu_sharing *sharing, uint64_t now_ns, uint64_t *out_due_ns)
{
    const hs_task_queue *least = least_served(sharing);
    load busy = measure(sharing);
    hs_task *chosen = NULL;

    *out_due_ns = NEVER;
    if (least && may_start_at(sharing, busy, TAILQ_FIRST(&least->tasks)) <= now_ns)
        return TAILQ_FIRST(&least->tasks);
    /* Free CPUs are kept for that task, or it might never have a whole team. Others can only overtake. */
    busy.cpus = all_cpus(sharing);
    for (const hs_task_queue *queue = TAILQ_FIRST(&sharing->busy_queues); queue;
         queue = TAILQ_NEXT(queue, link)) {
        hs_task *task = TAILQ_FIRST(&queue->tasks);
        const uint64_t at_ns = may_start_at(sharing, busy, task);

        if (at_ns > now_ns)
            *out_due_ns = HS_MIN(*out_due_ns, at_ns);
        else if (!chosen || queue->served_ns < chosen->queue->served_ns)
            chosen = task;
    }
    return chosen;
}

/* Running */

void hs_sharing_start(hs_cpu_sharing *sharing, hs_task *task, uint64_t now_ns)
{
    const load busy = measure(sharing);
    const size_t cpus = all_cpus(sharing);
    const bool is_alone = task->can_run_alone && (busy.tasks + sharing->waiting_count >= cpus ||
                                                  (busy.tasks >= sharing->teams && busy.cpus < cpus));

    hs_sharing_remove(sharing, task);
    TAILQ_INSERT_TAIL(&sharing->running, task, link);
    sharing->running_count++;
    sharing->clock_ns = HS_MAX(sharing->clock_ns, task->queue->served_ns);
    task->began_ns = now_ns;
    task->cpus = is_alone ? 1 : (int)sharing->team_size;
}

void hs_sharing_end(hs_cpu_sharing *sharing, hs_task *task, uint64_t now_ns)
{
    hs_task_queue *queue = task->queue;
    const uint64_t took_ns = now_ns - task->began_ns;

    TAILQ_REMOVE(&sharing->running, task, link);
    sharing->running_count--;
    queue->served_ns += took_ns * (uint64_t)HS_MAX(task->cpus, 1);
    queue->typical_ns = queue->typical_ns ? (3 * queue->typical_ns + took_ns) / 4 : took_ns;
}

/* A short task is never given more CPUs than it began with, since waking them would take as long. */
uint64_t hs_sharing_divide(hs_cpu_sharing *sharing, uint64_t now_ns)
{
    const size_t cpus = all_cpus(sharing), tasks = measure(sharing).tasks;
    const int fair = (int)HS_MIN(HS_MAX(cpus / HS_MAX(tasks, 1), 1), sharing->team_size);
    const size_t left = cpus - HS_MIN(tasks * (size_t)fair, cpus);
    uint64_t due_ns = NEVER;

    for (hs_task *task = TAILQ_FIRST(&sharing->running); task; task = TAILQ_NEXT(task, link)) {
        const uint64_t long_at_ns = task->began_ns + LONG_NS;

        if (task->is_background)
            task->cpus = (int)HS_MIN(left, sharing->team_size);
        else if (task->cpus > fair || long_at_ns <= now_ns)
            task->cpus = fair;
        else if (task->cpus < fair)
            due_ns = HS_MIN(due_ns, long_at_ns);
    }
    return due_ns;
}
