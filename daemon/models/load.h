/* load.h - from a source to a model with its settings applied and its listed variants compiled.
 *
 * Ownership: the caller frees the model, before the devices.
 * Threads:   one at a time for each set of devices. Nothing is run, so no parallel region opens. */
#ifndef HS_DAEMON_LOAD_H
#define HS_DAEMON_LOAD_H

#include "daemon/config/config.h"
#include "daemon/models/devices.h"
#include "daemon/models/source.h"

typedef struct hs_loader {
    const hs_config *config;
    hs_devices *devices;
    const atomic_bool *cancel; /* optional */
} hs_loader;

/* Messages name the file at fault but not its folder, since clients see them. */
hs_status hs_load(const hs_loader *loader, const hs_source *source, hs_model **out, hs_error *err);
/* Adds the model's name and its place on disk, for the operator. Returns the error's status. */
hs_status hs_blame_source(const hs_source *source, hs_error *err);

#endif
