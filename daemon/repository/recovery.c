#include "daemon/repository/recovery.h"

enum {
    PERIOD_MS = 500
};

static bool is_due(const hs_model_version *model)
{
    const hs_device *lost = hs_version_lost_device(model);

    return lost && hs_device_is_replaced(lost) && !model->loading &&
           (model->failure.status == HS_OK || hs_now_ns() >= model->retry_ns);
}

static void reload_next(hs_recovery *recovery)
{
    const hs_repository *repository = recovery->repository;

    for (size_t i = 0; i < repository->count && recovery->is_running && !recovery->is_loading; i++)
        if (is_due(repository->rows[i].model))
            recovery->is_loading = hs_loading_begin(&recovery->loading, repository->rows[i].model);
}

static void on_reloaded(hs_loading *loading)
{
    hs_recovery *recovery = HS_CONTAINER_OF(loading, hs_recovery, loading);

    hs_loading_conclude(loading);
    recovery->is_loading = false;
    /* An idle worker still has its context on the lost device, and that keeps the device open. */
    hs_thread_pool_shed_memory(recovery->repository->pools->workers);
    reload_next(recovery);
}

static void reopen(hs_task *task, hs_workspace *workspace)
{
    const hs_recovery *recovery = HS_CONTAINER_OF(task, hs_recovery, reopening);

    (void)workspace;
    hs_devices_reopen(recovery->loading.devices, recovery->repository->config);
}

static void on_reopened(hs_task *task)
{
    hs_recovery *recovery = HS_CONTAINER_OF(task, hs_recovery, reopening);

    recovery->is_reopening = false;
    reload_next(recovery);
}

static void on_tick(uv_timer_t *timer)
{
    hs_recovery *recovery = HS_CONTAINER_OF(timer, hs_recovery, timer);
    bool is_any_down = false, was_any_lost = false;

    for (const hs_started *each = recovery->loading.devices->first; each; each = each->next) {
        is_any_down |= !each->health.is_up;
        was_any_lost |= each->health.losses > 0;
    }
    if (was_any_lost)
        reload_next(recovery);
    if (!is_any_down || recovery->is_reopening)
        return;
    recovery->is_reopening = true;
    recovery->reopening = (hs_task){.run = reopen, .done = on_reopened};
    hs_thread_pool_submit(recovery->repository->pools->loader, &recovery->queue, &recovery->reopening);
}

void hs_recovery_start(hs_recovery *recovery, uv_loop_t *loop)
{
    uv_timer_init(loop, &recovery->timer);
    recovery->loading.queue = &recovery->queue;
    recovery->loading.on_end = on_reloaded;
    recovery->is_running = true;
}

void hs_recovery_notice(hs_recovery *recovery)
{
    if (recovery->is_running && recovery->loading.devices->has_named &&
        !uv_is_active((uv_handle_t *)&recovery->timer))
        uv_timer_start(&recovery->timer, on_tick, PERIOD_MS, PERIOD_MS);
}

void hs_recovery_stop(hs_recovery *recovery)
{
    if (!recovery->is_running)
        return;
    recovery->is_running = false;
    if (recovery->is_loading && !recovery->loading.is_abandoned)
        hs_loading_abandon(recovery->loading.model);
    uv_close((uv_handle_t *)&recovery->timer, NULL);
}
