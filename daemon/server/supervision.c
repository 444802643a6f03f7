#include "daemon/server/supervision.h"

#include <inttypes.h>
#include <string.h>

#include "api/base/text.h"
#include "daemon/system/notify.h"

enum {
    TICK_MS = 1000,
    STALL_SECONDS = 60,   /* that a load may go without progress */
    CLOSING_SECONDS = 30, /* for freeing the models, once the requests are over */
};

static const hs_repository *repository_of(const hs_supervision *supervision)
{
    return supervision->updater->repository;
}

static void ask_for_time(double seconds)
{
    hs_notify("EXTEND_TIMEOUT_USEC=%.0f", seconds * 1e6);
}

/* The status line */

static void describe(const hs_supervision *supervision, hs_error *line)
{
    const hs_repository *repository = repository_of(supervision);
    const hs_model_version *loading = supervision->updater->being_loaded;

    if (supervision->phase == HS_STOPPING) {
        hs_error_set(line, HS_OK, "Finishing requests");
        return;
    }
    hs_repository_summarise(repository, line);
    if (loading)
        hs_error_append(line, "; loading \"%s\" version %s", loading->name, loading->version);
}

void hs_supervision_update(hs_supervision *supervision)
{
    char status[sizeof supervision->status];
    hs_error line;

    if (!supervision->is_ticking)
        return;
    describe(supervision, &line);
    snprintf(status, sizeof status, "%.*s", (int)sizeof status - 1, line.message);
    /* A line break would begin another assignment, and systemd drops a line that is not UTF-8. */
    for (char *at = status; *at; at += HS_MAX(hs_printable_length(at), 1))
        if (hs_printable_length(at) == 0)
            *at = '?';
    if (strcmp(status, supervision->status) == 0)
        return;
    memcpy(supervision->status, status, sizeof status);
    hs_notify("STATUS=%s", status);
}

void hs_supervision_enter(hs_supervision *supervision, hs_phase phase)
{
    const hs_config *config = repository_of(supervision)->config;

    if (supervision->phase == HS_STOPPING)
        return;
    supervision->phase = phase;
    hs_supervision_update(supervision);
    if (phase == HS_RUNNING) {
        hs_notify("READY=1");
    } else if (phase == HS_RELOADING) {
        /* The time is for Type=notify-reload. */
        hs_notify("RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
    } else if (phase == HS_STOPPING) {
        hs_notify("STOPPING=1");
        ask_for_time(config->drain_delay_seconds + config->stop_timeout_seconds + CLOSING_SECONDS);
    }
}

/* Ticking */

/* A load that hangs, as on a dead mount, uses no CPU and so earns no more time. */
static bool has_load_progressed(hs_supervision *supervision)
{
    const hs_thread_pools *pools = repository_of(supervision)->pools;
    const hs_thread_pool_activity loader = hs_thread_pool_measure(pools->loader),
                                  workers = hs_thread_pool_measure(pools->workers);
    const bool has_progressed = workers.is_awaited ? workers.cpu_ns != supervision->workers_cpu_ns
                                                   : loader.cpu_ns != supervision->loader_cpu_ns;

    supervision->loader_cpu_ns = loader.cpu_ns;
    supervision->workers_cpu_ns = workers.cpu_ns;
    return has_progressed;
}

/* Silence, rather than WATCHDOG=trigger, leaves a stuck thread a whole period in which to come back. A stuck
 * event loop is silent too. */
static void feed_watchdog(hs_supervision *supervision)
{
    if (supervision->beat_ns > 0 && hs_liveness_check(supervision->liveness, &(hs_error){0}) == HS_OK &&
        hs_now_ns() - supervision->last_beat_ns >= supervision->beat_ns) {
        supervision->last_beat_ns = hs_now_ns();
        hs_notify("WATCHDOG=1");
    }
}

static void on_tick(uv_timer_t *tick)
{
    hs_supervision *supervision = HS_CONTAINER_OF(tick, hs_supervision, tick);

    if ((supervision->phase == HS_STARTING || supervision->phase == HS_RELOADING) &&
        has_load_progressed(supervision))
        ask_for_time(STALL_SECONDS);
    feed_watchdog(supervision);
}

void hs_supervision_start(hs_supervision *supervision, uv_loop_t *loop)
{
    const uint64_t beat_ns = hs_notify_watchdog_ns() / 4;
    const uint64_t tick_ms = beat_ns ? HS_MIN(beat_ns / 1000000 + 1, TICK_MS) : TICK_MS;

    if (!hs_notify_is_heard())
        return;
    supervision->beat_ns = beat_ns;
    supervision->is_ticking = true;
    uv_timer_init(loop, &supervision->tick);
    uv_timer_start(&supervision->tick, on_tick, tick_ms, tick_ms);
    ask_for_time(STALL_SECONDS);
}

void hs_supervision_stop(hs_supervision *supervision)
{
    if (supervision->is_ticking)
        uv_close((uv_handle_t *)&supervision->tick, NULL);
    supervision->is_ticking = false;
}
