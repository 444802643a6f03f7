/* repository.h - the models being served, and the thread that loads them.
 *
 * Ownership: the repository owns its entries and their models. It borrows the sources, and the loader's
 *            configuration and devices.
 * Threads:   the loop's. The loading thread fills an entry in and then publishes it by setting its state;
 *            after that any thread may use the model. */
#ifndef HS_DAEMON_REPOSITORY_H
#define HS_DAEMON_REPOSITORY_H

#include <pthread.h>

#include "api/metadata.h"
#include "daemon/models/discover.h"
#include "daemon/models/load.h"
#include "daemon/server/pool.h"
#include "daemon/server/stats.h"

typedef enum hs_entry_state {
    HS_LOADING,
    HS_READY,
    HS_FAILED,
} hs_entry_state;

typedef struct hs_entry {
    hs_model_id id; /* first, so that the entries are a table of names */
    const hs_source *source;
    _Atomic hs_entry_state state;
    hs_model *model;  /* once ready */
    hs_error failure; /* once failed */
    hs_stats stats;
} hs_entry;

typedef struct hs_repository hs_repository;

/* `viable` is false if a model that the user named has failed. */
typedef void hs_loaded_callback(void *context, bool viable);

struct hs_repository {
    hs_entry *entries;
    size_t count;

    hs_loader loader;
    hs_worker_pool *pool;
    hs_loaded_callback *on_loaded;
    void *context;

    pthread_t thread;
    uv_async_t loads_ended;
    atomic_bool cancel;
    bool has_thread;
};

/* Starts to load every source; the pool warms them up. `loader`, `pool` and the callback must be set. */
hs_status hs_repository_start(hs_repository *repository, uv_loop_t *loop, const hs_sources *sources,
                              hs_error *err);
/* Asks the loading thread to give up. Any models that are ready go on serving. */
void hs_repository_cancel(hs_repository *repository);
/* Waits for the loading thread, for which the pool must still be running. */
void hs_repository_stop(hs_repository *repository);
/* Once no worker is left, and the loop has run since the stop. */
void hs_repository_free(hs_repository *repository);

/* An empty `version` means whichever is served. */
hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_entry **out, hs_error *err);
/* These give HS_UNAVAILABLE, with the reason. */
hs_status hs_entry_check_ready(const hs_entry *entry, hs_error *err);
hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err);

#endif
