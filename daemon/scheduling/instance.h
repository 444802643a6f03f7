/* instance.h - a model instance, which is a loaded model as the scheduler sees it, and the queue of the model
 * version that it serves.
 *
 * A reload gives a version a new instance. The queue stays, and the old instance is freed after its last job.
 *
 * Ownership: whoever makes an instance owns its queue, which must outlive it.
 * Threads:   only the event loop's thread. Another thread may use an instance's model while the event loop
 *            holds a reference on its behalf. */
#ifndef HS_DAEMON_INSTANCE_H
#define HS_DAEMON_INSTANCE_H

#include "daemon/model/loaded_model.h"
#include "daemon/scheduling/stats.h"
#include "daemon/scheduling/thread_pool.h"

/* Texts wait in two queues, so that a large request holds up no small one. */
typedef enum hs_request_size {
    HS_SMALL_REQUESTS,
    HS_LARGE_REQUESTS,
    HS_REQUEST_SIZES,
} hs_request_size;

/* The jobs of one model version that have not ended, and the counts of those that have. */
typedef struct hs_model_queue {
    size_t jobs, bytes;
    size_t new_jobs;                 /* jobs whose shapes needed a compile */
    TAILQ_HEAD(, hs_waiter) waiters; /* requests that wait for a load; they count as jobs */
    uint64_t last_used_ns;           /* 0 if it never was */
    hs_task_queue describing, decoding, compiling, compiling_batches, running_known, running_new;
    hs_task_queue running_packs[HS_REQUEST_SIZES];
    hs_stats stats;
} hs_model_queue;

typedef struct hs_model_instance hs_model_instance;

struct hs_model_instance {
    hs_loaded_model loaded;
    hs_model_queue *queue;
    bool is_replaced;
    size_t references;
    void (*dispose)(hs_model_instance *instance);     /* called once the last reference has gone */
    void (*on_idle)(hs_model_instance *instance);     /* optional; called when only one reference is left */
    TAILQ_HEAD(, hs_batch) open_batches;              /* oldest first */
    struct hs_text_packer *packers[HS_REQUEST_SIZES]; /* each is NULL unless texts wait or run */
    hs_pack_record packs_so_far;                      /* tells what the next pack may need */
};

/* The instance starts with one reference and no model. It must not move afterwards. */
static inline void hs_instance_init(hs_model_instance *instance, hs_model_queue *queue,
                                    void (*dispose)(hs_model_instance *instance))
{
    *instance = (hs_model_instance){.queue = queue, .references = 1, .dispose = dispose};
    TAILQ_INIT(&instance->open_batches);
}

static inline hs_model_instance *hs_instance_retain(hs_model_instance *instance)
{
    instance->references++;
    return instance;
}

static inline void hs_instance_release(hs_model_instance *instance)
{
    if (--instance->references == 0)
        instance->dispose(instance);
    else if (instance->references == 1 && instance->on_idle)
        instance->on_idle(instance);
}

#endif
