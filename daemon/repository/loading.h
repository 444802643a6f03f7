/* loading.h - runs one load on another thread. It makes a new model instance for a model version, and only
 * then swaps it in.
 *
 * Ownership: the caller sets the first four fields, which are borrowed. The other fields start as 0.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_LOADING_H
#define HS_DAEMON_LOADING_H

#include "daemon/repository/repository.h"

typedef struct hs_loading hs_loading;

struct hs_loading {
    hs_devices *devices;
    hs_task_queue *queue;
    /* A request is waiting. The load then gives way to nothing, and leaves the warm-up to that request. */
    bool is_demanded;
    /* Called when the load ends, and must call hs_loading_conclude or hs_loading_discard. */
    void (*on_end)(hs_loading *loading);

    hs_model_version *model;
    bool is_abandoned; /* the version no longer wants it */
    bool met_change;   /* it failed because its files changed meanwhile */
    hs_error err;

    atomic_bool cancel;
    hs_task task;
    hs_task_queue warming;
    hs_model_instance *instance;
    const hs_source *source;
    hs_watch watch;
    uint64_t ns;
};

/* Begins to load the model version from its source, in place of any load that it has. If the load cannot
 * begin, this records the failure in the version and returns false. */
bool hs_loading_begin(hs_loading *loading, hs_model_version *model);
/* Cancels the version's load, if it has one. That still ends as usual, but changes nothing. */
void hs_loading_abandon(hs_model_version *model);
/* Gives the version its new instance or the failure, and resumes the requests that wait for it. The version
 * stays valid until the event loop next runs. */
void hs_loading_conclude(hs_loading *loading);
/* Leaves the version as it was. */
void hs_loading_discard(hs_loading *loading);

#endif
