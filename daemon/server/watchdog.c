#include "daemon/server/watchdog.h"

#include "daemon/system/notify.h"

/* A warm-up or a compile may take far longer than a request, but must not stand still. */
static uint64_t standstill_ns(hs_thread_pool_activity pulse, hs_pool_progress *progress)
{
    const uint64_t now_ns = hs_now_ns();

    if (!pulse.is_busy || pulse.cpu_ns != progress->cpu_ns)
        *progress = (hs_pool_progress){.cpu_ns = pulse.cpu_ns, .seen_ns = now_ns};
    return now_ns - progress->seen_ns;
}

/* NULL if none is. A request is cancelled at its deadline, so a run that goes on well past it is stuck. */
static const char *find_stuck(hs_watchdog *watchdog, uint64_t limit_ns)
{
    const hs_thread_pools *pools = watchdog->pools;
    const hs_thread_pool_activity workers = hs_thread_pool_measure(pools->workers);

    if (standstill_ns(workers, &watchdog->workers) > limit_ns || workers.longest_task_ns > limit_ns)
        return "worker";
    if (standstill_ns(hs_thread_pool_measure(pools->decoders), &watchdog->decoders) > limit_ns)
        return "decoder";
    if (standstill_ns(hs_thread_pool_measure(pools->compilers), &watchdog->compilers) > limit_ns)
        return "compiler";
    return NULL;
}

void hs_watchdog_check(hs_watchdog *watchdog)
{
    if (watchdog->beat_ns == 0)
        return;

    const uint64_t limit_ns = (uint64_t)(watchdog->config->request_timeout_seconds * 1e9) + watchdog->beat_ns;
    const char *stuck = find_stuck(watchdog, limit_ns);

    /* Silence, rather than WATCHDOG=trigger, leaves the thread a whole period in which to come back. */
    if (stuck && !watchdog->is_alarmed)
        hs_log(HS_LOG_ERROR,
               "a %s has been stuck for longer than request_timeout_seconds; unless it recovers, systemd's "
               "watchdog will end the server",
               stuck);
    if (!stuck && watchdog->is_alarmed)
        hs_log(HS_LOG_WARNING, "the thread that was stuck has recovered");
    watchdog->is_alarmed = stuck != NULL;
    if (!stuck && hs_now_ns() - watchdog->last_beat_ns >= watchdog->beat_ns) {
        watchdog->last_beat_ns = hs_now_ns();
        hs_notify("WATCHDOG=1");
    }
}
