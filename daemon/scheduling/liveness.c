#include "daemon/scheduling/liveness.h"

/* NULL if none is. A request is cancelled at its deadline, so a run that goes on well past it is stuck. A
 * warm-up or a compile may take far longer than a request, but must not stand still. */
static const char *find_stuck(const hs_thread_pools *pools, uint64_t limit_ns)
{
    const hs_thread_pool_activity workers = hs_thread_pool_measure(pools->workers);

    if (workers.standstill_ns > limit_ns || workers.longest_task_ns > limit_ns)
        return "worker";
    if (hs_thread_pool_measure(pools->decoders).standstill_ns > limit_ns)
        return "decoder";
    if (hs_thread_pool_measure(pools->compilers).standstill_ns > limit_ns)
        return "compiler";
    return NULL;
}

hs_status hs_liveness_check(hs_liveness *liveness, hs_error *err)
{
    const double grace_seconds = 1;
    const char *stuck = find_stuck(
        liveness->pools, (uint64_t)((liveness->config->request_timeout_seconds + grace_seconds) * 1e9));

    if (stuck)
        hs_error_set(err, HS_UNAVAILABLE, "a %s has been stuck for longer than request_timeout_seconds",
                     stuck);
    if (stuck && !liveness->is_alarmed)
        hs_log(HS_LOG_ERROR, "%s; until it recovers the server is not live, so its supervisor may end it",
               err->message);
    if (!stuck && liveness->is_alarmed)
        hs_log(HS_LOG_WARNING, "the thread that was stuck has recovered");
    liveness->is_alarmed = stuck != NULL;
    return stuck ? HS_UNAVAILABLE : HS_OK;
}
