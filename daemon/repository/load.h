/* load.h - loads a model from its source. It applies the settings, compiles the listed variants, and proves
 * the padding and batching.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_LOAD_H
#define HS_DAEMON_LOAD_H

#include "daemon/config/config.h"
#include "daemon/model/loaded_model.h"
#include "daemon/model/runner.h"
#include "daemon/repository/devices.h"
#include "daemon/repository/source.h"
#include "daemon/system/watch.h"

typedef struct hs_loader {
    const hs_config *config;
    hs_devices *devices;
    hs_runner runner;
    bool warms_up;
    bool keeps_graphs;   /* as in hs_model_options */
    atomic_bool *cancel; /* optional; setting it ends the load, as a timeout or a changed file does */
} hs_loader;

/* Loads the model. `out` needs hs_loaded_model_free even if this fails. Unless `watch` is NULL, the files
 * that were read or found missing are added to it. Messages name the file at fault but not its folder, since
 * clients see them. */
hs_status hs_load(const hs_loader *loader, const hs_source *source, hs_loaded_model *out, hs_watch *watch,
                  hs_error *err);
/* The memory that the model takes now. It never waits. */
size_t hs_loaded_model_bytes(const hs_loaded_model *loaded);
void hs_loaded_model_free(hs_loaded_model *loaded);
/* Adds the model's name and its place on disk, for the operator. Returns the error's status. */
hs_status hs_blame_source(const hs_source *source, hs_error *err);

#endif
