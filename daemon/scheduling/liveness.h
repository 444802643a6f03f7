/* liveness.h - finds out whether a thread that requests need is stuck.
 *
 * The loaders are not watched, since the models that are serving do not need them.
 *
 * Ownership: the caller sets `config` and `pools`, which are borrowed. The other field starts as 0.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_LIVENESS_H
#define HS_DAEMON_LIVENESS_H

#include "daemon/config/config.h"
#include "daemon/scheduling/thread_pool.h"

typedef struct hs_liveness {
    const hs_config *config;
    const hs_thread_pools *pools;
    bool is_alarmed;
} hs_liveness;

/* Fails with HS_UNAVAILABLE, and says which kind of thread is stuck. It logs each change. */
hs_status hs_liveness_check(hs_liveness *liveness, hs_error *err);

#endif
