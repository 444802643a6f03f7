/* repository.h - the models being served: each version of each model, and the instance that its last load
 * made.
 *
 * A reload swaps a version's instance. The old one goes when its last job does.
 *
 * Ownership: the repository holds a reference to each version, a version to its instance, and an instance to
 * its version. Threads:   the loop's. */
#ifndef HS_DAEMON_REPOSITORY_H
#define HS_DAEMON_REPOSITORY_H

#include "daemon/repository/load.h"
#include "daemon/scheduling/instance.h"

typedef struct hs_repository hs_repository;
typedef struct hs_model_version hs_model_version;

struct hs_model_version {
    char name[HS_MAX_NAME + 1], version[HS_VERSION_BYTES];
    hs_repository *repository;
    size_t references;

    hs_model_state state;
    hs_model_instance *instance; /* if it is ready */
    hs_error failure;            /* of the last load, which leaves a ready entry as it was; or HS_OK */
    bool is_from_start_up;       /* and has not served yet */

    hs_source source; /* of the last load, with a reference to its settings */
    hs_watch watch;
    bool was_absent; /* from the last scan */

    hs_model_queue queue;
};

typedef struct hs_repository_row {
    const char *name;
    hs_model_version *model;
} hs_repository_row;

/* Starts as {0}, but for the first two fields. */
struct hs_repository {
    const hs_config *config;
    const hs_thread_pools *pools;

    hs_repository_row *rows; /* a model's versions come together, highest first */
    size_t count;
    char alias[HS_MAX_NAME + 1]; /* another name for the model "model", or empty */
    hs_task_queue loading; /* all the loader's tasks, so that memory is freed before the next load needs it */
};

static inline hs_model_id hs_version_id(const hs_model_version *model)
{
    return (hs_model_id){.name = model->name, .version = model->version};
}

/* A version's state as an operator sees it. A stale one serves as it was, since its last reload failed. */
typedef enum hs_condition {
    HS_IS_LOADING,
    HS_IS_READY,
    HS_IS_STALE,
    HS_IS_FAILED,
    HS_IS_UNLOADED,
    HS_CONDITION_COUNT,
} hs_condition;

extern const char *const hs_condition_names[HS_CONDITION_COUNT];

hs_condition hs_condition_of(const hs_model_version *model);

/* Looking up */

/* Turns an alias into the name that the rest of these take. */
void hs_repository_resolve(const hs_repository *repository, char name[HS_MAX_NAME + 1]);
/* The rows of one model: *out_count is 0 if there is none. */
hs_repository_row *hs_repository_versions(const hs_repository *repository, const char *name,
                                          size_t *out_count);
/* NULL if there is none, in any state. */
hs_model_version *hs_repository_version(const hs_repository *repository, const char *name,
                                        const char *version);
/* For a client, to whom an unloaded model is HS_NOT_FOUND. An empty `version` means the highest that is
 * ready, or failing that the highest. */
hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_model_version **out, hs_error *err);
/* These give HS_UNAVAILABLE, with the reason. Only the models of the start-up count towards the second. */
hs_status hs_version_check_ready(const hs_model_version *model, hs_error *err);
hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err);
/* For an operator, as in: 2 of 3 models ready; failed to load: "bert". The status is HS_OK. */
void hs_repository_summarise(const hs_repository *repository, hs_error *out);

/* Changing */

/* The new entry is loading. NULL if there is no memory. */
hs_model_version *hs_repository_add(hs_repository *repository, const hs_source *source);
void hs_repository_remove(hs_repository *repository, hs_model_version *model);
/* The models go as the loader gets to them. */
void hs_repository_clear(hs_repository *repository);
void hs_version_set_source(hs_model_version *model, const hs_source *source);
/* Takes the reference to `edition`, which may be NULL. */
void hs_version_set_instance(hs_model_version *model, hs_model_instance *instance);

/* It has one reference, and no model yet. NULL if there is no memory. */
hs_model_instance *hs_version_new_instance(hs_model_version *model);

#endif
