/* watchdog.h - tells systemd that the server is alive, for as long as no thread that requests need is stuck.
 *
 * A stuck loop never gets here. The loader is not watched, since the models that serve do not need it.
 *
 * Ownership: it starts as {0}, but for the first three fields, which it borrows.
 * Threads:   the loop's. */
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
    uint64_t beat_ns; /* between signs of life; 0 if systemd wants none */

    uint64_t last_beat_ns;
    hs_pool_progress workers, decoders, compilers;
    bool is_alarmed;
} hs_watchdog;

/* At least once a beat. */
void hs_watchdog_check(hs_watchdog *watchdog);

#endif
