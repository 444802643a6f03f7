/* updater.h - brings the repository into line with the disk: at start-up, on SIGHUP, by polling, or for one
 * model on request.
 *
 * Repository operations run one at a time. Each scans, loads what is new or changed, and then drops what is
 * no longer wanted. A model keeps its old versions until all the wanted versions have loaded. An unload
 * takes effect at once, so that it can end a load.
 *
 * Ownership: the updater borrows everything that it is given, except the sources of the start-up.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_UPDATER_H
#define HS_DAEMON_UPDATER_H

#include "daemon/net/responder.h"
#include "daemon/repository/loading.h"
#include "daemon/repository/plan.h"

typedef enum hs_operation_kind {
    HS_START_UP,
    HS_RELOAD_ALL,
    HS_POLL,
    HS_LOAD_ONE,
    HS_UNLOAD_ONE,
} hs_operation_kind;

typedef struct hs_updater hs_updater;

/* The caller sets `repository`, `loading.devices`, `search`, `on_started`, `on_progress` and
 * `context`. Everything else starts as 0. */
struct hs_updater {
    hs_repository *repository;
    hs_loading loading;
    const hs_search *search;
    /* Called when the start-up ends. `viable` is false if a model that the user named has failed. */
    void (*on_started)(void *context, bool viable);
    /* Called when a load has begun, and when an operation has ended and the next has yet to begin. */
    void (*on_progress)(void *context);
    void *context;

    STAILQ_HEAD(, hs_operation) operations; /* the head of the queue is the current operation */
    uv_timer_t poll;
    bool has_started, is_stopping;
    hs_task_queue queue;
    json_t *warnings; /* the last scan's warnings, so that a poll does not repeat them */

    /* The state of the current operation. */
    hs_task task;
    hs_update_plan plan;
    size_t next;
    const hs_model_version *being_loaded;
    hs_error scan_failure, failure, last_logged;
};

/* Begins the start-up. It takes ownership of the sources, and leaves an empty list. */
hs_status hs_updater_start(hs_updater *updater, uv_loop_t *loop, hs_sources *sources, hs_error *err);
/* Queues an operation. `name` and `responder` are for a load or an unload, which is answered when it is
 * complete. Returns false if there was no memory for the operation. */
bool hs_updater_submit(hs_updater *updater, hs_operation_kind kind, const char *name,
                       hs_responder *responder);
/* Whether an operation of this kind is running or waiting. */
bool hs_updater_has_operation(const hs_updater *updater, hs_operation_kind kind);
/* Makes every operation end soon, as the event loop runs. Models that are ready go on serving. */
void hs_updater_stop(hs_updater *updater);

#endif
