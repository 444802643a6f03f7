#include "daemon/server/repository.h"

#include <stdlib.h>
#include <string.h>

#include "api/names.h"
#include "daemon/system/process.h"

/* Looking up */

void hs_repository_resolve(const hs_repository *repository, char name[HS_MAX_NAME + 1])
{
    if (*repository->alias && strcmp(name, repository->alias) == 0 &&
        !hs_names_have(HS_NAMES("model", repository->rows, repository->count), name, &(int){0}))
        memcpy(name, "model", sizeof "model");
}

hs_repository_row *hs_repository_versions(const hs_repository *repository, const char *name,
                                          size_t *out_count)
{
    int first;

    *out_count = 0;
    if (!hs_names_have(HS_NAMES("model", repository->rows, repository->count), name, &first))
        return NULL;
    for (size_t i = (size_t)first; i < repository->count && strcmp(repository->rows[i].name, name) == 0; i++)
        ++*out_count;
    return &repository->rows[first];
}

hs_entry *hs_repository_entry(const hs_repository *repository, const char *name, const char *version)
{
    size_t count;
    const hs_repository_row *rows = hs_repository_versions(repository, name, &count);

    for (size_t i = 0; i < count; i++)
        if (strcmp(rows[i].entry->version, version) == 0)
            return rows[i].entry;
    return NULL;
}

static hs_status refuse_version(const hs_repository_row *rows, size_t count, const char *version,
                                hs_error *err)
{
    hs_error_set(err, HS_NOT_FOUND, "model \"%s\" is served at version", rows->name);
    for (size_t i = 0; i < count; i++)
        hs_error_append(err, " %s,", rows[i].entry->version);
    hs_error_append(err, " not \"%s\"", version);
    return HS_NOT_FOUND;
}

hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_entry **out, hs_error *err)
{
    size_t count;
    const hs_repository_row *rows = hs_repository_versions(repository, name, &count);
    hs_entry *found = NULL;

    if (count == 0) {
        hs_names_find(HS_NAMES("model", repository->rows, repository->count), name, &(int){0}, err);
        return err->status = HS_NOT_FOUND;
    }
    for (size_t i = 0; i < count && !found; i++)
        if (*version ? strcmp(rows[i].entry->version, version) == 0 : rows[i].entry->state == HS_READY)
            found = rows[i].entry;
    if (!found && *version)
        return refuse_version(rows, count, version, err);
    *out = found ? found : rows->entry;
    if ((*out)->state == HS_UNLOADED)
        return hs_fail(err, HS_NOT_FOUND, "model \"%s\" has been unloaded", name);
    return HS_OK;
}

hs_status hs_entry_check_ready(const hs_entry *entry, hs_error *err)
{
    if (entry->state == HS_READY)
        return HS_OK;
    if (entry->state == HS_FAILED)
        return hs_fail(err, HS_UNAVAILABLE, "model \"%s\" failed to load: %s", entry->name,
                       entry->failure.message);
    return hs_fail(err, HS_UNAVAILABLE, "model \"%s\" %s", entry->name,
                   entry->state == HS_LOADING ? "is still loading" : "has been unloaded");
}

hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err)
{
    for (size_t i = 0; i < repository->count; i++) {
        const hs_entry *entry = repository->rows[i].entry;
        const bool is_excused = entry->failure.status != HS_OK && entry->source.in_repository &&
                                !repository->config->strict_readiness;

        if (entry->is_from_start_up && !is_excused)
            HS_TRY(hs_entry_check_ready(entry, err));
    }
    return HS_OK;
}

void hs_repository_summarise(const hs_repository *repository, hs_error *out)
{
    enum {
        MOST_NAMED = 3,
    };
    size_t ready = 0, failed = 0;

    for (size_t i = 0; i < repository->count; i++)
        ready += repository->rows[i].entry->state == HS_READY;
    hs_error_set(out, HS_OK, "%zu of %zu models ready", ready, repository->count);
    for (size_t i = 0; i < repository->count; i++)
        if (repository->rows[i].entry->failure.status != HS_OK && ++failed <= MOST_NAMED)
            hs_error_append(out, "%s \"%s\"", failed == 1 ? "; failed to load:" : ",",
                            repository->rows[i].name);
    if (failed > MOST_NAMED)
        hs_error_append(out, " and %zu more", failed - MOST_NAMED);
}

/* Entries */

static void release_entry(hs_entry *entry)
{
    if (--entry->references > 0)
        return;
    json_decref(entry->source.configured);
    hs_watch_free(&entry->watch);
    hs_stats_free(&entry->stats);
    free(entry);
}

void hs_entry_set_source(hs_entry *entry, const hs_source *source)
{
    json_incref(source->configured);
    json_decref(entry->source.configured);
    entry->source = *source;
}

hs_entry *hs_repository_add(hs_repository *repository, const hs_source *source)
{
    hs_repository_row *rows = reallocarray(repository->rows, repository->count + 1, sizeof *rows);
    hs_entry *entry = rows ? calloc(1, sizeof *entry) : NULL;
    size_t count;

    repository->rows = rows ? rows : repository->rows;
    if (!entry)
        return NULL;
    memcpy(entry->name, source->name, sizeof entry->name);
    memcpy(entry->version, source->version, sizeof entry->version);
    entry->repository = repository;
    entry->references = 1;
    hs_entry_set_source(entry, source);
    hs_stats_init(&entry->stats);

    const hs_repository_row *versions = hs_repository_versions(repository, entry->name, &count);
    size_t at = count > 0 ? (size_t)(versions - rows) : repository->count;

    for (; count > 0 && strverscmp(rows[at].entry->version, entry->version) > 0; count--)
        at++;
    memmove(rows + at + 1, rows + at, (repository->count++ - at) * sizeof *rows);
    rows[at] = (hs_repository_row){.name = entry->name, .entry = entry};
    return entry;
}

void hs_repository_remove(hs_repository *repository, hs_entry *entry)
{
    size_t at = 0;

    while (repository->rows[at].entry != entry)
        at++;
    memmove(repository->rows + at, repository->rows + at + 1,
            (--repository->count - at) * sizeof *repository->rows);
    hs_entry_set_edition(entry, NULL);
    release_entry(entry);
}

void hs_repository_clear(hs_repository *repository)
{
    while (repository->count > 0)
        hs_repository_remove(repository, repository->rows[repository->count - 1].entry);
    free(repository->rows);
    repository->rows = NULL;
}

/* Editions */

void hs_entry_set_edition(hs_entry *entry, hs_edition *edition)
{
    hs_edition *old = entry->edition;

    entry->edition = edition;
    entry->state = edition ? HS_READY : HS_UNLOADED;
    entry->is_from_start_up = false;
    if (old) {
        hs_stats_add_replaced(&entry->stats, old->served.model);
        hs_edition_release(old);
    }
}

static void free_model(hs_task *disposal, hs_workspace *workspace)
{
    (void)workspace;
    hs_served_free(&HS_CONTAINER_OF(disposal, hs_edition, disposal)->served);
    hs_process_trim();
}

static void free_edition(hs_task *disposal)
{
    hs_edition *edition = HS_CONTAINER_OF(disposal, hs_edition, disposal);
    hs_entry *entry = edition->entry;
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(entry->repository, entry->name, &count);

    /* The arenas may be as large as they are for this model alone. A successor will need them as they are. */
    if (count == 0 || versions->entry->state == HS_UNLOADED)
        hs_thread_pool_shed_memory(entry->repository->pools->workers);
    release_entry(entry);
    free(edition);
}

hs_edition *hs_edition_create(hs_entry *entry)
{
    hs_edition *edition = malloc(sizeof *edition);

    if (edition) {
        *edition = (hs_edition){
            .entry = entry, .references = 1, .disposal = {.run = free_model, .done = free_edition}};
        TAILQ_INIT(&edition->open_batches);
        entry->references++;
    }
    return edition;
}

void hs_edition_release(hs_edition *edition)
{
    hs_repository *repository = edition->entry->repository;

    if (--edition->references == 0)
        hs_thread_pool_submit(repository->pools->loader, &repository->loading, &edition->disposal);
}
