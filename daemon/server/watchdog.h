/* watchdog.h - tells systemd that the server is alive, for as long as no thread that requests need is stuck.
 *
 * A stuck event loop never runs the check, so systemd notices that too. The loader is not watched, since the
 * models that are serving do not need it.
 *
 * Ownership: the caller sets `config` and `pools`, which are borrowed, and `beat_ns`. The other fields start
 *            as 0.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_WATCHDOG_H
#define HS_DAEMON_WATCHDOG_H

#include "daemon/config/config.h"
#include "daemon/scheduling/thread_pool.h"

typedef struct hs_pool_progress {
    uint64_t cpu_ns, seen_ns;
} hs_pool_progress;

typedef struct hs_watchdog {
    const hs_config *config;
    const hs_thread_pools *pools;
    uint64_t beat_ns; /* the time between notifications; 0 if systemd wants none */

    uint64_t last_beat_ns;
    hs_pool_progress workers, decoders, compilers;
    bool is_alarmed;
} hs_watchdog;

/* Call this at least once every `beat_ns`. */
void hs_watchdog_check(hs_watchdog *watchdog);

#endif
