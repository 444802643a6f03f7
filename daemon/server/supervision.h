/* supervision.h - keeps systemd informed: the phase, a status line, more time for loads, and the watchdog.
 *
 * Ownership: the caller sets `updater` and `liveness`, which are borrowed, and the other fields start as 0.
 * The struct must stay in memory until the event loop has run once after hs_supervision_stop. Threads:   only
 * the event loop's thread. */
#ifndef HS_DAEMON_SUPERVISION_H
#define HS_DAEMON_SUPERVISION_H

#include "daemon/repository/updater.h"
#include "daemon/scheduling/liveness.h"

typedef enum hs_phase {
    HS_STARTING,
    HS_RUNNING,
    HS_RELOADING,
    HS_STOPPING,
} hs_phase;

typedef struct hs_supervision {
    const hs_updater *updater;
    hs_liveness *liveness;

    hs_phase phase;
    char status[512]; /* as it was last sent */
    uv_timer_t tick;
    bool is_ticking;
    uint64_t loader_cpu_ns, workers_cpu_ns; /* at the last tick */
    uint64_t beat_ns, last_beat_ns;         /* for the watchdog; `beat_ns` is 0 if systemd has none */
} hs_supervision;

/* Call this after the thread pools have started. */
void hs_supervision_start(hs_supervision *supervision, uv_loop_t *loop);
/* Tells systemd of a new phase, and sends the status line. No phase follows HS_STOPPING. */
void hs_supervision_enter(hs_supervision *supervision, hs_phase phase);
/* Sends the status line, if it has changed. */
void hs_supervision_update(hs_supervision *supervision);
/* Call this before the thread pools stop. */
void hs_supervision_stop(hs_supervision *supervision);

#endif
