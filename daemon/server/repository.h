/* repository.h - the models being served: an entry for each version, and in it the edition that a load made.
 *
 * A reload swaps the entry's edition. The old one goes when its last job does.
 *
 * Ownership: the repository holds a reference to each entry, an entry to its edition, and an edition to its
 * entry. Threads:   the loop's. Any thread may use the model of an edition that the loop holds for it. */
#ifndef HS_DAEMON_REPOSITORY_H
#define HS_DAEMON_REPOSITORY_H

#include "api/metadata.h"
#include "daemon/models/load.h"
#include "daemon/server/pool.h"
#include "daemon/server/stats.h"

typedef struct hs_repository hs_repository;
typedef struct hs_entry hs_entry;

typedef struct hs_edition {
    hs_served served;
    hs_entry *entry;
    size_t references;
    TAILQ_HEAD(, hs_batch) open_batches; /* oldest first */
    hs_task disposal;
} hs_edition;

/* A version's requests that are not yet finished. */
typedef struct hs_backlog {
    size_t jobs, bytes;
    size_t new_jobs; /* whose shapes took a compile */
    hs_lane decoding, compiling, compiling_batches, running_known, running_new;
} hs_backlog;

struct hs_entry {
    char name[HS_MAX_NAME + 1], version[HS_VERSION_BYTES];
    hs_repository *repository;
    size_t references;

    hs_model_state state;
    hs_edition *edition;   /* if it is ready */
    hs_error failure;      /* of the last load, which leaves a ready entry as it was; or HS_OK */
    bool is_from_start_up; /* and has not served yet */

    hs_source source; /* of the last load, with a reference to its settings */
    hs_watch watch;
    bool was_absent; /* from the last scan */

    hs_backlog backlog;
    hs_stats stats;
};

typedef struct hs_repository_row {
    const char *name;
    hs_entry *entry;
} hs_repository_row;

/* Starts as {0}, but for the first two fields. */
struct hs_repository {
    const hs_config *config;
    const hs_pools *pools;

    hs_repository_row *rows; /* a model's versions come together, highest first */
    size_t count;
    char alias[HS_MAX_NAME + 1]; /* another name for the model "model", or empty */
    hs_lane loading; /* all the loader's tasks, so that memory is freed before the next load needs it */
};

static inline hs_model_id hs_entry_id(const hs_entry *entry)
{
    return (hs_model_id){.name = entry->name, .version = entry->version};
}

/* Looking up */

/* Turns an alias into the name that the rest of these take. */
void hs_repository_resolve(const hs_repository *repository, char name[HS_MAX_NAME + 1]);
/* The rows of one model: *out_count is 0 if there is none. */
hs_repository_row *hs_repository_versions(const hs_repository *repository, const char *name,
                                          size_t *out_count);
/* NULL if there is none, in any state. */
hs_entry *hs_repository_entry(const hs_repository *repository, const char *name, const char *version);
/* For a client, to whom an unloaded model is HS_NOT_FOUND. An empty `version` means the highest that is
 * ready, or failing that the highest. */
hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_entry **out, hs_error *err);
/* These give HS_UNAVAILABLE, with the reason. Only the models of the start-up count towards the second. */
hs_status hs_entry_check_ready(const hs_entry *entry, hs_error *err);
hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err);
/* For an operator, as in: 2 of 3 models ready; failed to load: "bert". The status is HS_OK. */
void hs_repository_summarise(const hs_repository *repository, hs_error *out);

/* Changing */

/* The new entry is loading. NULL if there is no memory. */
hs_entry *hs_repository_add(hs_repository *repository, const hs_source *source);
void hs_repository_remove(hs_repository *repository, hs_entry *entry);
/* The models go as the loader gets to them. */
void hs_repository_clear(hs_repository *repository);
void hs_entry_set_source(hs_entry *entry, const hs_source *source);
/* Takes the reference to `edition`, which may be NULL. */
void hs_entry_set_edition(hs_entry *entry, hs_edition *edition);

/* It has one reference, and no model yet. NULL if there is no memory. */
hs_edition *hs_edition_create(hs_entry *entry);
void hs_edition_release(hs_edition *edition);

#endif
