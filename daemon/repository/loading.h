/* loading.h - one load, off the loop: it makes a new edition for an entry, warms it, and only then swaps it
 * in.
 *
 * Ownership: the first three fields are the caller's to set, and are borrowed. The rest starts as {0}.
 * Threads:   the loop's. One load runs at a time. */
#ifndef HS_DAEMON_LOADING_H
#define HS_DAEMON_LOADING_H

#include "daemon/repository/repository.h"

typedef struct hs_loading hs_loading;

struct hs_loading {
    hs_repository *repository;
    hs_devices *devices;
    /* The entry then has the new edition, or the failure. */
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

/* From the entry's source. If it cannot begin it returns false, and the entry has the failure. */
bool hs_loading_begin(hs_loading *loading, hs_model_version *model);
/* Ends this load, and every later one. */
void hs_loading_stop(hs_loading *loading);

#endif
