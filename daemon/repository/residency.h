/* residency.h - loads the models that load on demand when requests wait for them, and evicts them when they
 * have been idle for too long or their memory is needed.
 *
 * Several loads run at once, if the budget holds what they are expected to take beside the models that are
 * busy. Idle models make room, the least recently used first. A load for which there is no room waits.
 *
 * Ownership: the caller sets `repository` and `devices`, which are borrowed. The other fields start as 0. The
 *            struct must stay in memory until the event loop has run after hs_residency_stop.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_RESIDENCY_H
#define HS_DAEMON_RESIDENCY_H

#include "daemon/repository/loading.h"

enum {
    HS_MOST_DEMANDED_LOADS = 8,
};

typedef struct hs_residency {
    hs_repository *repository;
    hs_devices *devices;

    TAILQ_HEAD(, hs_model_version) wanted; /* oldest first; it holds a reference to each */
    LIST_HEAD(, hs_demand) loads;
    hs_task_queue loading;
    /* What the budget holds apart from the models that can be evicted, as of the last time that no load ran.
     */
    size_t other_bytes;
    uv_timer_t review;
    uint64_t review_ns; /* when that is due, or 0 */
    bool is_running;
} hs_residency;

void hs_residency_start(hs_residency *residency, uv_loop_t *loop);
/* Cancels the loads, and begins no more. */
void hs_residency_stop(hs_residency *residency);

/* Has a version loaded that is ready but not in memory. Call it once a request waits in the version's queue.
 */
void hs_residency_want(hs_residency *residency, hs_model_version *model);
/* Makes a version that loads on demand ready again, if its last load failed long enough ago. */
void hs_residency_forgive(hs_model_version *model);
/* For the repository's `on_change`. */
void hs_residency_notice(hs_residency *residency);
size_t hs_residency_idle_bytes(const hs_residency *residency);
/* Evicts idle models until the budget will have this many more bytes, and returns true. If all the idle ones
 * would not be enough, it evicts none and returns false. */
bool hs_residency_evict(hs_residency *residency, size_t bytes);

#endif
