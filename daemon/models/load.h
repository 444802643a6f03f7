/* load.h - from a source to a model with its settings applied, its listed variants compiled, and its padding
 * and batching proved.
 *
 * Threads: one at a time for each set of devices. */
#ifndef HS_DAEMON_LOAD_H
#define HS_DAEMON_LOAD_H

#include "daemon/config/config.h"
#include "daemon/models/devices.h"
#include "daemon/models/runner.h"
#include "daemon/models/served.h"
#include "daemon/models/source.h"
#include "daemon/system/watch.h"

typedef struct hs_loader {
    const hs_config *config;
    hs_devices *devices;
    hs_runner runner;
    bool warms_up;
    atomic_bool *cancel; /* optional; it ends the load, and is also set at load_timeout_seconds */
} hs_loader;

/* `out` needs hs_served_free even if this fails. `watch`, unless it is NULL, is given the files that were
 * read, or were missed. Messages name the file at fault but not its folder, since clients see them. */
hs_status hs_load(const hs_loader *loader, const hs_source *source, hs_served *out, hs_watch *watch,
                  hs_error *err);
void hs_served_free(hs_served *served);
/* Adds the model's name and its place on disk, for the operator. Returns the error's status. */
hs_status hs_blame_source(const hs_source *source, hs_error *err);

#endif
