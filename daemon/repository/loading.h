/* loading.h - runs one load on the loader's thread. It makes a new model instance for a model version, warms
 * it up, and only then swaps it in.
 *
 * Ownership: the caller sets `repository`, `devices` and `on_end`, which are borrowed. The other fields start
 *            as 0.
 * Threads:   only the event loop's thread. One load runs at a time. */
#ifndef HS_DAEMON_LOADING_H
#define HS_DAEMON_LOADING_H

#include "daemon/repository/repository.h"

typedef struct hs_loading hs_loading;

struct hs_loading {
    hs_repository *repository;
    hs_devices *devices;
    /* Called when the load ends. The model version then has its new instance, or the failure. */
    void (*on_end)(hs_loading *loading, hs_model_version *model);

    bool is_stopping;
    atomic_bool cancel;
    hs_task task;
    hs_task_queue warming;
    hs_model_version *model;
    hs_model_instance *instance;
    hs_watch watch;
    hs_error err;
    uint64_t ns;
};

/* Begins to load the model version from its source. If the load cannot begin, it records the failure in the
 * version and returns false. */
bool hs_loading_begin(hs_loading *loading, hs_model_version *model);
/* Cancels the current load and every later one. */
void hs_loading_stop(hs_loading *loading);

#endif
