/* discover.h - finds the models that the user's paths stand for. Nothing is loaded.
 *
 * Ownership: a list starts as {0}, and needs hs_sources_free whatever happens.
 * Threads:   one at a time for each list. */
#ifndef HS_DAEMON_DISCOVER_H
#define HS_DAEMON_DISCOVER_H

#include "daemon/repository/folders.h"
#include "daemon/repository/source.h"

/* Each path is a model file, a model's folder, a repository, or NAME=PATH. If there are none, the
 * configuration's are used. */
typedef struct hs_search {
    const hs_config *config;
    char *const *paths;
    int path_count;
    bool may_be_empty;    /* a repository with no model is no error */
    bool wants_one_model; /* so a folder that can be one model's is */
    hs_folder_verdicts *verdicts;
} hs_search;

/* A model's versions come together, highest first. */
typedef struct hs_sources {
    hs_source *items;
    size_t count, capacity;
    json_t *settings;            /* the server's, from which the items borrow */
    json_t *warnings;            /* as its keys: what was passed over, and why */
    char alias[HS_MAX_NAME + 1]; /* another name for the model "model", or empty */
} hs_sources;

/* Two models with one name are an error. It logs the warnings. */
hs_status hs_discover(hs_sources *sources, const hs_search *search, hs_error *err);
/* The same for a server that is running, with "paths" and "models" read again from its settings. A failure
 * leaves what the other paths gave. The warnings are left to the caller. */
hs_status hs_rediscover(hs_sources *sources, const hs_search *search, bool is_quiet, hs_error *err);
/* Logs those that are not among the `earlier` warnings, which may be NULL. */
void hs_sources_warn(const hs_sources *sources, const json_t *earlier);
void hs_sources_free(hs_sources *sources);

/* HS_INVALID suggests the nearest name. */
hs_status hs_sources_find(const hs_sources *sources, const char *name, hs_error *err);
/* Refuses settings under "models" for a name that no model has. */
hs_status hs_check_configured_names(const hs_sources *sources, const hs_config *config, hs_error *err);

#endif
