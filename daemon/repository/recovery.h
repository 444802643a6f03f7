/* recovery.h - after a device has been lost, opens it again and reloads the models that used it, one at a
 * time. Until its reload has ended, a model runs on the engine.
 *
 * Ownership: the caller sets `repository` and `loading.devices`, which are borrowed. The rest starts as 0.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_RECOVERY_H
#define HS_DAEMON_RECOVERY_H

#include <uv.h>

#include "daemon/repository/loading.h"

typedef struct hs_recovery {
    hs_repository *repository;
    hs_loading loading;

    uv_timer_t timer;
    hs_task reopening;
    hs_task_queue queue;
    bool is_running, is_reopening, is_loading;
} hs_recovery;

void hs_recovery_start(hs_recovery *recovery, uv_loop_t *loop);
/* Call it when a model has loaded. A server that has named no delegate never looks for losses. */
void hs_recovery_notice(hs_recovery *recovery);
/* Whatever has begun still ends as the event loop runs. */
void hs_recovery_stop(hs_recovery *recovery);

#endif
