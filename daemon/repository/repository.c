#include "daemon/repository/repository.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "api/base/names.h"
#include "daemon/model/state.h"
#include "daemon/repository/loading.h"
#include "daemon/scheduling/waiting.h"
#include "daemon/system/process.h"

const char *const hs_condition_names[HS_CONDITION_COUNT] = {"loading", "ready",    "stale",
                                                            "failed",  "unloaded", "standby"};

hs_condition hs_condition_of(const hs_model_version *model)
{
    if (model->state == HS_READY && !model->instance)
        return model->loading || model->is_wanted ? HS_IS_LOADING : HS_IS_STANDBY;
    if (model->state == HS_READY)
        return model->failure.status == HS_OK ? HS_IS_READY : HS_IS_STALE;
    return model->state == HS_LOADING  ? HS_IS_LOADING
           : model->state == HS_FAILED ? HS_IS_FAILED
                                       : HS_IS_UNLOADED;
}

size_t hs_version_bytes(const hs_model_version *model)
{
    return model->instance ? hs_loaded_model_bytes(&model->instance->loaded) : 0;
}

bool hs_version_has_sequences(const hs_model_version *model)
{
    return model->queue.stats.sequences > 0 ||
           (model->instance && hs_has_sequences(&model->instance->loaded));
}

const hs_device *hs_version_lost_device(const hs_model_version *model)
{
    return model->instance ? hs_model_lost_device(model->instance->loaded.model) : NULL;
}

double hs_version_last_used(const hs_model_version *model)
{
    struct timespec now;

    if (model->queue.last_used_ns == 0)
        return 0;
    clock_gettime(CLOCK_REALTIME, &now);

    const double ago = (double)(hs_now_ns() - model->queue.last_used_ns) / 1e9;

    return floor(((double)now.tv_sec + (double)now.tv_nsec / 1e9 - ago) * 1000) / 1000;
}

/* Looking up */

/* The first place in `by_name` whose name is not less. */
static size_t place_of(const hs_repository *repository, const char *name)
{
    size_t low = 0;

    for (size_t high = repository->count; low < high;) {
        const size_t middle = (low + high) / 2;

        if (strcmp(repository->by_name[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

hs_repository_row *hs_repository_versions(const hs_repository *repository, const char *name,
                                          size_t *out_count)
{
    size_t first = SIZE_MAX;

    *out_count = 0;
    for (size_t at = place_of(repository, name);
         at < repository->count && strcmp(repository->by_name[at]->name, name) == 0; at++) {
        first = HS_MIN(first, repository->by_name[at]->row);
        ++*out_count;
    }
    return *out_count > 0 ? &repository->rows[first] : NULL;
}

void hs_repository_resolve(const hs_repository *repository, char name[HS_MAX_NAME + 1])
{
    if (*repository->alias && strcmp(name, repository->alias) == 0 &&
        !hs_repository_versions(repository, name, &(size_t){0}))
        memcpy(name, "model", sizeof "model");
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

hs_status hs_version_check_placed(const hs_model_version *model, hs_error *err)
{
    const hs_device *lost = hs_version_lost_device(model);

    if (lost && hs_model_forbids_fallback(model->instance->loaded.model))
        return hs_fail(
            err, HS_UNAVAILABLE,
            "model \"%s\" has strict_placement, but runs on the engine since delegate \"%s\" was lost",
            model->name, hs_device_name(lost));
    return HS_OK;
}

hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err)
{
    for (size_t i = 0; i < repository->count; i++) {
        const hs_model_version *model = repository->rows[i].model;
        const bool is_excused = model->failure.status != HS_OK && model->source.in_repository &&
                                !repository->config->strict_readiness;

        if (model->is_from_start_up && !is_excused)
            HS_TRY(hs_version_check_ready(model, err));
        HS_TRY(hs_version_check_placed(model, err));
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

void hs_version_release(hs_model_version *model)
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

static void renumber(const hs_repository *repository, size_t from)
{
    for (size_t row = from; row < repository->count; row++)
        repository->rows[row].model->row = row;
}

hs_model_version *hs_repository_add(hs_repository *repository, const hs_source *source)
{
    hs_repository_row *rows = reallocarray(repository->rows, repository->count + 1, sizeof *rows);
    hs_model_version **by_name = reallocarray(repository->by_name, repository->count + 1, sizeof(void *));
    hs_model_version *model = rows && by_name ? calloc(1, sizeof *model) : NULL;
    size_t count;

    repository->rows = rows ? rows : repository->rows;
    repository->by_name = by_name ? by_name : repository->by_name;
    if (!model)
        return NULL;
    memcpy(model->name, source->name, sizeof model->name);
    memcpy(model->version, source->version, sizeof model->version);
    model->repository = repository;
    model->references = 1;
    hs_version_set_source(model, source);
    hs_stats_init(&model->queue.stats);

    const hs_repository_row *versions = hs_repository_versions(repository, model->name, &count);
    const size_t place = place_of(repository, model->name);
    size_t at = count > 0 ? (size_t)(versions - rows) : repository->count;

    for (; count > 0 && strverscmp(rows[at].model->version, model->version) > 0; count--)
        at++;
    memmove(by_name + place + 1, by_name + place, (repository->count - place) * sizeof(void *));
    by_name[place] = model;
    memmove(rows + at + 1, rows + at, (repository->count++ - at) * sizeof *rows);
    rows[at] = (hs_repository_row){.name = model->name, .model = model};
    renumber(repository, at);
    return model;
}

void hs_repository_remove(hs_repository *repository, hs_model_version *model)
{
    const size_t at = model->row;
    size_t place = place_of(repository, model->name);

    while (repository->by_name[place] != model)
        place++;
    repository->count--;
    memmove(repository->by_name + place, repository->by_name + place + 1,
            (repository->count - place) * sizeof(void *));
    memmove(repository->rows + at, repository->rows + at + 1,
            (repository->count - at) * sizeof *repository->rows);
    renumber(repository, at);
    hs_version_unload(model);
    hs_version_release(model);
}

void hs_repository_clear(hs_repository *repository)
{
    while (repository->count > 0)
        hs_repository_remove(repository, repository->rows[repository->count - 1].model);
    free(repository->rows);
    free(repository->by_name);
    repository->rows = NULL;
    repository->by_name = NULL;
}

/* Instances */

/* An instance is freed on the unloader's thread, since that may take long. */
struct owned_instance {
    hs_model_instance instance;
    hs_model_version *model;
    hs_source source;
    hs_task disposal;
};

static void on_idle(hs_model_instance *instance)
{
    hs_repository *repository = HS_CONTAINER_OF(instance, struct owned_instance, instance)->model->repository;

    repository->on_change(repository);
}

void hs_version_set_instance(hs_model_version *model, hs_model_instance *instance)
{
    hs_repository *repository = model->repository;
    hs_model_instance *old = model->instance;

    model->instance = instance;
    model->state = instance || model->policy.is_on_demand ? HS_READY : HS_UNLOADED;
    model->is_from_start_up = false;
    if (model->is_evictable)
        LIST_REMOVE(model, evictable_link);
    model->is_evictable = instance && model->policy.is_on_demand;
    if (model->is_evictable) {
        LIST_INSERT_HEAD(&repository->evictable, model, evictable_link);
        instance->on_idle = on_idle;
    }
    if (old) {
        hs_stats_add_replaced(&model->queue.stats, old->loaded.model);
        old->is_replaced = true;
        hs_instance_release(old);
    }
    repository->on_change(repository);
}

void hs_version_unload(hs_model_version *model)
{
    hs_loading_abandon(model);
    hs_version_set_instance(model, NULL);
    model->state = HS_UNLOADED;
    model->failure.status = HS_OK;
    hs_resume_waiters(&model->queue);
}

static void free_loaded_model(hs_task *disposal, hs_workspace *workspace)
{
    struct owned_instance *owned = HS_CONTAINER_OF(disposal, struct owned_instance, disposal);

    (void)workspace;
    hs_loaded_model_free(&owned->instance.loaded);
    owned->model->repository->unloading_count--;
    hs_process_trim();
}

static void free_instance(hs_task *disposal)
{
    struct owned_instance *owned = HS_CONTAINER_OF(disposal, struct owned_instance, disposal);
    hs_model_version *model = owned->model;
    hs_repository *repository = model->repository;
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(repository, model->name, &count);

    /* The arenas may be as large as they are for this model alone. A successor will need them as they are. */
    if (count == 0 || versions->model->state == HS_UNLOADED)
        hs_thread_pool_shed_memory(repository->pools->workers);
    json_decref(owned->source.configured);
    hs_version_release(model);
    free(owned);
    repository->on_change(repository);
}

static void dispose(hs_model_instance *instance)
{
    struct owned_instance *owned = HS_CONTAINER_OF(instance, struct owned_instance, instance);
    hs_repository *repository = owned->model->repository;

    repository->unloading_count++;
    owned->disposal = (hs_task){.run = free_loaded_model, .done = free_instance};
    hs_thread_pool_submit(repository->pools->unloader, &repository->unloading, &owned->disposal);
}

hs_model_instance *hs_version_new_instance(hs_model_version *model, const hs_source **out_source)
{
    struct owned_instance *owned = malloc(sizeof *owned);

    if (!owned)
        return NULL;
    hs_instance_init(&owned->instance, &model->queue, dispose);
    owned->model = model;
    owned->source = model->source;
    json_incref(owned->source.configured);
    model->references++;
    *out_source = &owned->source;
    return &owned->instance;
}

/* The limit is for a caller that holds a lock that the unloader needs. */
bool hs_repository_await_unloads(const hs_repository *repository)
{
    const uint64_t due_ns = hs_now_ns() + 1000000000;

    if (repository->unloading_count == 0)
        return false;
    while (repository->unloading_count > 0 && hs_now_ns() < due_ns)
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    return repository->unloading_count == 0;
}
