#include "daemon/repository/reclaimer.h"

#include <time.h>

static void on_asked(uv_async_t *asked)
{
    hs_reclaiming *reclaiming = HS_CONTAINER_OF(asked, hs_reclaiming, asked);

    pthread_mutex_lock(&reclaiming->lock);
    reclaiming->has_evicted = hs_residency_evict(reclaiming->residency, reclaiming->lacking_bytes);
    reclaiming->lacking_bytes = 0;
    reclaiming->answers++;
    pthread_mutex_unlock(&reclaiming->lock);
    pthread_cond_broadcast(&reclaiming->answered);
}

/* Threads that ask together are answered together. Those that then still lack memory ask again. */
static bool ask_to_evict(hs_reclaiming *reclaiming, size_t lacking)
{
    struct timespec due;

    /* The limit is for an event loop that waits for a lock of this thread's. */
    clock_gettime(CLOCK_REALTIME, &due);
    due.tv_sec += 5;
    pthread_mutex_lock(&reclaiming->lock);

    const uint64_t before = reclaiming->answers;

    if (reclaiming->lacking_bytes == 0 || lacking < reclaiming->lacking_bytes)
        reclaiming->lacking_bytes = lacking;
    uv_async_send(&reclaiming->asked);
    while (reclaiming->answers == before &&
           pthread_cond_timedwait(&reclaiming->answered, &reclaiming->lock, &due) == 0)
        continue;

    const bool has_evicted = reclaiming->answers != before && reclaiming->has_evicted;

    pthread_mutex_unlock(&reclaiming->lock);
    return has_evicted;
}

static bool reclaim(void *context, size_t lacking)
{
    hs_reclaiming *reclaiming = context;
    const hs_repository *repository = reclaiming->residency->repository;

    if (hs_thread_pool_trim(repository->pools->workers) || hs_repository_await_unloads(repository))
        return true;
    if (pthread_equal(pthread_self(), reclaiming->loop_thread)
            ? reclaiming->is_held_off || !hs_residency_evict(reclaiming->residency, lacking)
            : !ask_to_evict(reclaiming, lacking))
        return false;
    hs_repository_await_unloads(repository);
    return true;
}

hs_status hs_reclaiming_start(hs_reclaiming *reclaiming, uv_loop_t *loop, hs_error *err)
{
    if (uv_async_init(loop, &reclaiming->asked, on_asked) != 0)
        return hs_out_of_memory(err);
    reclaiming->loop_thread = pthread_self();
    reclaiming->is_running = true;
    pthread_mutex_init(&reclaiming->lock, NULL);
    pthread_cond_init(&reclaiming->answered, NULL);
    hs_memory_set_reclaimer(reclaim, reclaiming);
    return HS_OK;
}

void hs_reclaiming_stop(hs_reclaiming *reclaiming)
{
    if (!reclaiming->is_running)
        return;
    hs_memory_set_reclaimer(NULL, NULL);
    reclaiming->is_running = false;
    pthread_cond_destroy(&reclaiming->answered);
    pthread_mutex_destroy(&reclaiming->lock);
    uv_close((uv_handle_t *)&reclaiming->asked, NULL);
}
