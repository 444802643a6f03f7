/* repository.h - the models being served: each version of each model, and the model instance that its last
 * load made.
 *
 * A reload swaps a version's instance. The old instance is freed when its last job ends.
 *
 * A version that loads on demand is ready even while it has no instance. residency.h loads and evicts those.
 *
 * Ownership: the repository holds a reference to each version, a version to its instance, and an instance to
 *            its version.
 * Threads:   only the event loop's thread, unless a function says otherwise. */
#ifndef HS_DAEMON_REPOSITORY_H
#define HS_DAEMON_REPOSITORY_H

#include "daemon/repository/load.h"
#include "daemon/repository/load_policy.h"
#include "daemon/scheduling/instance.h"

typedef struct hs_repository hs_repository;
typedef struct hs_model_version hs_model_version;

struct hs_model_version {
    char name[HS_MAX_NAME + 1], version[HS_VERSION_BYTES];
    hs_repository *repository;
    size_t references, row;

    hs_model_state state;
    hs_model_instance *instance; /* set if the version is in memory, and it is then ready */
    struct hs_loading *loading;  /* the load that is to give it its next instance, or NULL */
    hs_error failure;            /* why the last load failed, or HS_OK; a ready version stays ready */
    bool is_from_start_up;       /* it was found at start-up, and has not served yet */

    hs_source source; /* the source of the last load, which holds a reference to its settings */
    hs_watch watch;
    bool was_absent; /* the last scan did not find it */

    hs_load_policy policy;
    /* For a version that loads on demand. */
    LIST_ENTRY(hs_model_version) evictable_link;
    TAILQ_ENTRY(hs_model_version) wanted_link;
    bool is_evictable, is_wanted;
    uint64_t loaded_ns;
    uint64_t retry_ns, retry_delay_ns; /* after a failed load */

    hs_model_queue queue;
};

typedef struct hs_repository_row {
    const char *name;
    hs_model_version *model;
} hs_repository_row;

/* The caller sets `config`, `pools` and `on_change`. The other fields start as 0. */
struct hs_repository {
    const hs_config *config;
    const hs_thread_pools *pools;
    /* Called when an instance that can be evicted comes, goes or becomes idle. It must change nothing at
     * once. */
    void (*on_change)(hs_repository *repository);

    hs_repository_row *rows;    /* a model's versions are adjacent, highest first */
    hs_model_version **by_name; /* the same versions, sorted */
    size_t count;
    char alias[HS_MAX_NAME + 1]; /* another name for the model "model", or empty */

    LIST_HEAD(, hs_model_version) evictable; /* the versions that load on demand and are in memory */
    hs_task_queue unloading;
    atomic_size_t unloading_count;
};

static inline hs_model_id hs_version_id(const hs_model_version *model)
{
    return (hs_model_id){.name = model->name, .version = model->version};
}

/* A version's state as an operator sees it. A stale version's last reload failed, so it goes on serving its
 * old instance. One on standby loads on demand, and is not in memory. */
typedef enum hs_condition {
    HS_IS_LOADING,
    HS_IS_READY,
    HS_IS_STALE,
    HS_IS_FAILED,
    HS_IS_UNLOADED,
    HS_IS_STANDBY,
    HS_CONDITION_COUNT,
} hs_condition;

extern const char *const hs_condition_names[HS_CONDITION_COUNT];

hs_condition hs_condition_of(const hs_model_version *model);
/* The memory that the version's instance takes, or 0. */
size_t hs_version_bytes(const hs_model_version *model);
/* Whether its requests come in sequences, or some that began before a reload still do. */
bool hs_version_has_sequences(const hs_model_version *model);
/* The first of its instance's devices that has been lost, or NULL. */
const hs_device *hs_version_lost_device(const hs_model_version *model);
/* When a request last used the version, in seconds since 1970, or 0. */
double hs_version_last_used(const hs_model_version *model);

/* Looking up */

/* Replaces an alias with the model's real name, which the other functions expect. */
void hs_repository_resolve(const hs_repository *repository, char name[HS_MAX_NAME + 1]);
/* Returns the rows of one model. *out_count is 0 if there is no such model. */
hs_repository_row *hs_repository_versions(const hs_repository *repository, const char *name,
                                          size_t *out_count);
/* Returns the version whatever its state, or NULL if there is none. */
hs_model_version *hs_repository_version(const hs_repository *repository, const char *name,
                                        const char *version);
/* Finds a version for a client, so an unloaded model is HS_NOT_FOUND. An empty `version` means the highest
 * version that is ready, or else the highest. */
hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_model_version **out, hs_error *err);
/* Fails with HS_UNAVAILABLE and the reason, unless the version is ready. */
hs_status hs_version_check_ready(const hs_model_version *model, hs_error *err);
/* Fails with HS_UNAVAILABLE and the reason, if the version has strict placement and its device is lost. It
 * still answers, but should be sent no more requests. */
hs_status hs_version_check_placed(const hs_model_version *model, hs_error *err);
/* Fails with HS_UNAVAILABLE and the reason, unless the server is ready. Of the models that have yet to load,
 * only those found at start-up count. */
hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err);
/* Writes a summary for an operator, such as: 2 of 3 models ready; failed to load: "bert". The status of `out`
 * is HS_OK. */
void hs_repository_summarise(const hs_repository *repository, hs_error *out);

/* Changing */

/* Adds a model version in the state HS_LOADING. Returns NULL if there is no memory. */
hs_model_version *hs_repository_add(hs_repository *repository, const hs_source *source);
void hs_repository_remove(hs_repository *repository, hs_model_version *model);
/* Removes every version. The unloader's thread frees their models later. */
void hs_repository_clear(hs_repository *repository);
/* Drops a reference. */
void hs_version_release(hs_model_version *model);
void hs_version_set_source(hs_model_version *model, const hs_source *source);
/* Replaces the version's instance, and takes the reference to `instance`. If that is NULL, a version that
 * loads on demand stays ready, and any other becomes unloaded. Set the policy first. */
void hs_version_set_instance(hs_model_version *model, hs_model_instance *instance);
/* Takes the version out of service, and cancels its load. */
void hs_version_unload(hs_model_version *model);

/* Makes an instance that has one reference and no model yet. Returns NULL if there is no memory. *out_source
 * is the instance's own copy of the version's source. */
hs_model_instance *hs_version_new_instance(hs_model_version *model, const hs_source **out_source);
/* Waits, for a second at most, until the instances that have been let go are freed. Returns whether there
 * were any. Any thread may call this. */
bool hs_repository_await_unloads(const hs_repository *repository);

#endif
