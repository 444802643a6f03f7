/* updater.h - brings the repository into line with the disk: at start-up, on SIGHUP, by polling, or for one
 * model on request.
 *
 * Orders are carried out one at a time: scan, load what is new or changed, and then drop what is no longer
 * wanted. A model keeps its old versions until all those that are wanted have loaded.
 *
 * Ownership: the updater borrows all that it is given, but for the sources of the start-up.
 * Threads:   the loop's. A scan reads the entries from the loader's thread, while no order changes them. */
#ifndef HS_DAEMON_UPDATER_H
#define HS_DAEMON_UPDATER_H

#include "daemon/net/responder.h"
#include "daemon/repository/discover.h"
#include "daemon/repository/loading.h"

typedef enum hs_operation_kind {
    HS_START_UP,
    HS_RELOAD_ALL,
    HS_POLL,
    HS_LOAD_ONE,
    HS_UNLOAD_ONE,
} hs_operation_kind;

typedef struct hs_updater hs_updater;

/* Starts as {0}, but for the first five fields. Of `loading`, the caller sets the repository and the devices.
 */
struct hs_updater {
    hs_loading loading;
    const hs_search *search;
    /* `viable` is false if a model that the user named has failed. */
    void (*on_started)(void *context, bool viable);
    /* A load has begun, or an order has ended and the next has yet to begin. */
    void (*on_progress)(void *context);
    void *context;

    STAILQ_HEAD(, hs_operation) operations; /* the first is being carried out */
    uv_timer_t poll;
    bool has_started;
    json_t *warnings; /* of the last scan, so that a poll does not repeat them */

    /* Of the first order. */
    hs_task task;
    hs_sources sources;
    bool *is_due; /* for each source: it must be loaded */
    size_t next;
    const hs_model_version *being_loaded;
    hs_error scan_failure, failure, last_logged;
};

/* Takes the sources, and leaves an empty list. */
hs_status hs_updater_start(hs_updater *updater, uv_loop_t *loop, hs_sources *sources, hs_error *err);
/* `name` and `exchange` are for a load or an unload, which is answered when it is complete.
 * False if there was no memory for the order. */
bool hs_updater_submit(hs_updater *updater, hs_operation_kind kind, const char *name,
                       hs_responder *responder);
/* Whether an order of this kind is being carried out, or waiting. */
bool hs_updater_has_operation(const hs_updater *updater, hs_operation_kind kind);
/* Every order ends soon, as the loop runs. Any models that are ready go on serving. */
void hs_updater_stop(hs_updater *updater);

#endif
