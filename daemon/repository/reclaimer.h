/* reclaimer.h - finds memory for any thread that the budget would otherwise refuse.
 *
 * It frees the arenas of idle workers, and then evicts idle models that load on demand. Only the event loop
 * may evict, so another thread asks it to, and waits.
 *
 * Ownership: the caller sets `residency`, which is borrowed. The other fields start as 0. The struct must
 * stay in memory until the event loop has run after hs_reclaiming_stop. Threads:   only the event loop's
 * thread. */
#ifndef HS_DAEMON_RECLAIMER_H
#define HS_DAEMON_RECLAIMER_H

#include <pthread.h>

#include "daemon/repository/residency.h"

typedef struct hs_reclaiming {
    hs_residency *residency;
    bool is_held_off; /* set while the event loop uses instances to which it holds no reference */

    pthread_t loop_thread;
    uv_async_t asked;
    bool is_running;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t answered;
    size_t lacking_bytes;
    uint64_t answers;
    bool has_evicted;
} hs_reclaiming;

hs_status hs_reclaiming_start(hs_reclaiming *reclaiming, uv_loop_t *loop, hs_error *err);
/* Call this once the thread pools are idle. */
void hs_reclaiming_stop(hs_reclaiming *reclaiming);

#endif
