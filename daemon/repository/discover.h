/* discover.h - finds the models that the user's paths stand for. Nothing is loaded.
 *
 * Ownership: a list starts as {0}, and needs hs_sources_free whatever happens.
 * Threads:   one thread at a time for each list. */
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
    bool may_be_empty;     /* a repository with no model is no error */
    bool wants_one_model;  /* a folder that could be one model's folder is taken as that */
    const char *only_name; /* if not NULL, a repository's other entries are not looked into */
    hs_folder_verdicts *verdicts;
} hs_search;

/* The model versions that were found. A model's versions are adjacent, highest first. */
typedef struct hs_sources {
    hs_source *items;
    size_t count, capacity;
    json_t *settings;            /* the server's settings, from which the items borrow */
    json_t *names;               /* an object whose keys are the names that have been met */
    json_t *warnings;            /* an object whose keys say what was skipped, and why */
    char alias[HS_MAX_NAME + 1]; /* another name for the model "model", or empty */
} hs_sources;

/* Finds the models, and logs the warnings. Two models with one name are an error. */
hs_status hs_discover(hs_sources *sources, const hs_search *search, hs_error *err);
/* Finds the models for a running server, and rereads "paths" and "models" from its settings. If one path
 * fails, `sources` still holds what the others gave. The caller logs the warnings. */
hs_status hs_rediscover(hs_sources *sources, const hs_search *search, bool is_quiet, hs_error *err);
/* Logs the warnings that are not in `earlier`, which may be NULL. */
void hs_sources_warn(const hs_sources *sources, const json_t *earlier);
void hs_sources_free(hs_sources *sources);

/* Fails with HS_INVALID, and suggests the nearest name, unless a source has this name. */
hs_status hs_sources_find(const hs_sources *sources, const char *name, hs_error *err);
/* Refuses settings under "models" for a name that no model has. */
hs_status hs_check_configured_names(const hs_sources *sources, const hs_config *config, hs_error *err);

#endif
