/* discover.h - finds the models that the user's paths stand for. Nothing is loaded.
 *
 * Ownership: a list starts as {0}, and needs hs_sources_free whatever happens.
 * Threads:   one at a time. */
#ifndef HS_DAEMON_DISCOVER_H
#define HS_DAEMON_DISCOVER_H

#include "daemon/config/config.h"
#include "daemon/models/source.h"

typedef struct hs_sources {
    hs_source *items;
    size_t count, capacity;
} hs_sources;

/* Each of `paths` is a model file, a model's folder, a repository, or NAME=PATH. If there are none, the
 * configuration's are used. A path that holds no model is an error, as are two models with one name. */
hs_status hs_discover(hs_sources *sources, const hs_config *config, char *const *paths, int path_count,
                      hs_error *err);
/* Refuses settings under "models" for a name that no model has. */
hs_status hs_check_configured_names(const hs_sources *sources, const hs_config *config, hs_error *err);
void hs_sources_free(hs_sources *sources);

#endif
