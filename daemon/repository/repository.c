#include "daemon/repository/repository.h"

#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "daemon/system/process.h"

const char *const hs_condition_names[HS_CONDITION_COUNT] = {"loading", "ready", "stale", "failed",
                                                            "unloaded"};

hs_condition hs_condition_of(const hs_model_version *model)
{
    if (model->state == HS_READY)
        return model->failure.status == HS_OK ? HS_IS_READY : HS_IS_STALE;
    return model->state == HS_LOADING  ? HS_IS_LOADING
           : model->state == HS_FAILED ? HS_IS_FAILED
                                       : HS_IS_UNLOADED;
}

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

hs_model_version *hs_repository_version(const hs_repository *repository, const char *name,
                                        const char *version)
{
    size_t count;
    const hs_repository_row *rows = hs_repository_versions(repository, name, &count);

    for (size_t i = 0; i < count; i++)
        if (strcmp(rows[i].model->version, version) == 0)
            return rows[i].model;
    return NULL;
}

static hs_status refuse_version(const hs_repository_row *rows, size_t count, const char *version,
                                hs_error *err)
{
    hs_error_set(err, HS_NOT_FOUND, "model \"%s\" is served at version", rows->name);
    for (size_t i = 0; i < count; i++)
        hs_error_append(err, " %s,", rows[i].model->version);
    hs_error_append(err, " not \"%s\"", version);
    return HS_NOT_FOUND;
}

hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_model_version **out, hs_error *err)
{
    size_t count;
    const hs_repository_row *rows = hs_repository_versions(repository, name, &count);
    hs_model_version *found = NULL;

    if (count == 0) {
        hs_names_find(HS_NAMES("model", repository->rows, repository->count), name, &(int){0}, err);
        return err->status = HS_NOT_FOUND;
    }
    for (size_t i = 0; i < count && !found; i++)
        if (*version ? strcmp(rows[i].model->version, version) == 0 : rows[i].model->state == HS_READY)
            found = rows[i].model;
    if (!found && *version)
        return refuse_version(rows, count, version, err);
    *out = found ? found : rows->model;
    if ((*out)->state == HS_UNLOADED)
        return hs_fail(err, HS_NOT_FOUND, "model \"%s\" has been unloaded", name);
    return HS_OK;
}

hs_status hs_version_check_ready(const hs_model_version *model, hs_error *err)
{
    if (model->state == HS_READY)
        return HS_OK;
    if (model->state == HS_FAILED)
        return hs_fail(err, HS_UNAVAILABLE, "model \"%s\" failed to load: %s", model->name,
                       model->failure.message);
    return hs_fail(err, HS_UNAVAILABLE, "model \"%s\" %s", model->name,
                   model->state == HS_LOADING ? "is still loading" : "has been unloaded");
}

hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err)
{
    for (size_t i = 0; i < repository->count; i++) {
        const hs_model_version *model = repository->rows[i].model;
        const bool is_excused = model->failure.status != HS_OK && model->source.in_repository &&
                                !repository->config->strict_readiness;

        if (model->is_from_start_up && !is_excused)
            HS_TRY(hs_version_check_ready(model, err));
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
        ready += repository->rows[i].model->state == HS_READY;
    hs_error_set(out, HS_OK, "%zu of %zu models ready", ready, repository->count);
    for (size_t i = 0; i < repository->count; i++)
        if (repository->rows[i].model->failure.status != HS_OK && ++failed <= MOST_NAMED)
            hs_error_append(out, "%s \"%s\"", failed == 1 ? "; failed to load:" : ",",
                            repository->rows[i].name);
    if (failed > MOST_NAMED)
        hs_error_append(out, " and %zu more", failed - MOST_NAMED);
}

/* Versions */

static void release_version(hs_model_version *model)
{
    if (--model->references > 0)
        return;
    json_decref(model->source.configured);
    hs_watch_free(&model->watch);
    hs_stats_free(&model->queue.stats);
    free(model);
}

void hs_version_set_source(hs_model_version *model, const hs_source *source)
{
    json_incref(source->configured);
    json_decref(model->source.configured);
    model->source = *source;
}

hs_model_version *hs_repository_add(hs_repository *repository, const hs_source *source)
{
    hs_repository_row *rows = reallocarray(repository->rows, repository->count + 1, sizeof *rows);
    hs_model_version *model = rows ? calloc(1, sizeof *model) : NULL;
    size_t count;

    repository->rows = rows ? rows : repository->rows;
    if (!model)
        return NULL;
    memcpy(model->name, source->name, sizeof model->name);
    memcpy(model->version, source->version, sizeof model->version);
    model->repository = repository;
    model->references = 1;
    hs_version_set_source(model, source);
    hs_stats_init(&model->queue.stats);

    const hs_repository_row *versions = hs_repository_versions(repository, model->name, &count);
    size_t at = count > 0 ? (size_t)(versions - rows) : repository->count;

    for (; count > 0 && strverscmp(rows[at].model->version, model->version) > 0; count--)
        at++;
    memmove(rows + at + 1, rows + at, (repository->count++ - at) * sizeof *rows);
    rows[at] = (hs_repository_row){.name = model->name, .model = model};
    return model;
}

void hs_repository_remove(hs_repository *repository, hs_model_version *model)
{
    size_t at = 0;

    while (repository->rows[at].model != model)
        at++;
    memmove(repository->rows + at, repository->rows + at + 1,
            (--repository->count - at) * sizeof *repository->rows);
    hs_version_set_instance(model, NULL);
    release_version(model);
}

void hs_repository_clear(hs_repository *repository)
{
    while (repository->count > 0)
        hs_repository_remove(repository, repository->rows[repository->count - 1].model);
    free(repository->rows);
    repository->rows = NULL;
}

/* Instances */

/* An instance is freed on the loader's thread, since that may take long. */
struct owned_instance {
    hs_model_instance instance;
    hs_model_version *model;
    hs_task disposal;
};

void hs_version_set_instance(hs_model_version *model, hs_model_instance *instance)
{
    hs_model_instance *old = model->instance;

    model->instance = instance;
    model->state = instance ? HS_READY : HS_UNLOADED;
    model->is_from_start_up = false;
    if (old) {
        hs_stats_add_replaced(&model->queue.stats, old->loaded.model);
        old->is_replaced = true;
        hs_instance_release(old);
    }
}

static void free_loaded_model(hs_task *disposal, hs_workspace *workspace)
{
    (void)workspace;
    hs_loaded_model_free(&HS_CONTAINER_OF(disposal, struct owned_instance, disposal)->instance.loaded);
    hs_process_trim();
}

static void free_instance(hs_task *disposal)
{
    struct owned_instance *owned = HS_CONTAINER_OF(disposal, struct owned_instance, disposal);
    hs_model_version *model = owned->model;
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(model->repository, model->name, &count);

    /* The arenas may be as large as they are for this model alone. A successor will need them as they are. */
    if (count == 0 || versions->model->state == HS_UNLOADED)
        hs_thread_pool_shed_memory(model->repository->pools->workers);
    release_version(model);
    free(owned);
}

static void dispose(hs_model_instance *instance)
{
    struct owned_instance *owned = HS_CONTAINER_OF(instance, struct owned_instance, instance);
    hs_repository *repository = owned->model->repository;

    owned->disposal = (hs_task){.run = free_loaded_model, .done = free_instance};
    hs_thread_pool_submit(repository->pools->loader, &repository->loading, &owned->disposal);
}

hs_model_instance *hs_version_new_instance(hs_model_version *model)
{
    struct owned_instance *owned = malloc(sizeof *owned);

    if (!owned)
        return NULL;
    hs_instance_init(&owned->instance, &model->queue, dispose);
    owned->model = model;
    model->references++;
    return &owned->instance;
}
