#include "daemon/server/repository.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "api/names.h"
#include "daemon/models/trial.h"

struct warm_up {
    hs_task task;
    hs_model *model;
    const atomic_bool *cancel;
    hs_status status;
    hs_error *err;
    sem_t finished;
};

static void run_warm_up(hs_task *task, hs_worker *worker)
{
    struct warm_up *warm_up = (struct warm_up *)task;

    warm_up->status = hs_warm_up(worker, warm_up->model, warm_up->cancel, warm_up->err);
    sem_post(&warm_up->finished);
}

/* Running here would give this thread an OpenMP team, and even an idle team slows the workers' down. */
static hs_status warm_up_on_worker(hs_repository *repository, hs_model *model, hs_error *err)
{
    struct warm_up warm_up = {
        .task.run = run_warm_up, .model = model, .cancel = &repository->cancel, .err = err};

    sem_init(&warm_up.finished, 0, 0);
    hs_worker_pool_submit(repository->pool, &warm_up.task);
    while (sem_wait(&warm_up.finished) != 0)
        continue;
    sem_destroy(&warm_up.finished);
    return warm_up.status;
}

static void log_ready(const hs_entry *entry, uint64_t ns)
{
    size_t listed = hs_model_listed_count(entry->model);

    hs_log(HS_LOG_INFO, "model \"%s\" version %s is ready after %.0f ms, with %zu listed variant%s",
           entry->id.name, entry->id.version, (double)ns / 1e6, listed, listed == 1 ? "" : "s");
}

static void log_failure(const hs_entry *entry)
{
    hs_error err = entry->failure;

    hs_blame_source(entry->source, &err);
    hs_log(HS_LOG_ERROR, "%s", err.message);
}

static void load_entry(hs_repository *repository, hs_entry *entry)
{
    uint64_t began_ns = hs_now_ns();
    hs_status status = hs_load(&repository->loader, entry->source, &entry->model, &entry->failure);

    if (status == HS_OK)
        status = warm_up_on_worker(repository, entry->model, &entry->failure);
#ifdef __GLIBC__
    /* A load frees about as much as it keeps, and glibc would hold on to it. */
    malloc_trim(0);
#endif
    entry->state = status == HS_OK ? HS_READY : HS_FAILED;
    if (status == HS_OK)
        log_ready(entry, hs_now_ns() - began_ns);
    else if (status != HS_CANCELLED)
        log_failure(entry);
}

static bool is_fatal(const hs_entry *entry)
{
    return entry->state == HS_FAILED && !entry->source->in_repository;
}

static void *load_all(void *context)
{
    hs_repository *repository = context;

    pthread_setname_np(pthread_self(), "hs-loader");
    for (size_t i = 0; i < repository->count && !repository->cancel; i++) {
        load_entry(repository, &repository->entries[i]);
        if (is_fatal(&repository->entries[i]))
            break;
    }
    uv_async_send(&repository->loads_ended);
    return NULL;
}

static void on_loads_ended(uv_async_t *loads_ended)
{
    hs_repository *repository = loads_ended->data;
    bool viable = true;

    if (repository->cancel)
        return;
    for (size_t i = 0; i < repository->count; i++)
        viable = viable && !is_fatal(&repository->entries[i]);
    repository->on_loaded(repository->context, viable);
}

hs_status hs_repository_start(hs_repository *repository, uv_loop_t *loop, const hs_sources *sources,
                              hs_error *err)
{
    repository->entries = calloc(sources->count, sizeof *repository->entries);
    if (!repository->entries || uv_async_init(loop, &repository->loads_ended, on_loads_ended) != 0)
        return hs_out_of_memory(err);
    repository->loads_ended.data = repository;
    repository->loader.cancel = &repository->cancel;
    repository->count = sources->count;
    for (size_t i = 0; i < sources->count; i++) {
        const hs_source *source = &sources->items[i];

        repository->entries[i].id = (hs_model_id){source->name, source->version};
        repository->entries[i].source = source;
    }

    int fault = pthread_create(&repository->thread, NULL, load_all, repository);

    if (fault != 0) {
        uv_close((uv_handle_t *)&repository->loads_ended, NULL);
        return hs_fail(err, HS_NO_MEMORY, "cannot start the loading thread: %s", uv_strerror(-fault));
    }
    repository->has_thread = true;
    return HS_OK;
}

void hs_repository_cancel(hs_repository *repository)
{
    repository->cancel = true;
}

void hs_repository_stop(hs_repository *repository)
{
    if (!repository->has_thread)
        return;
    hs_repository_cancel(repository);
    pthread_join(repository->thread, NULL);
    uv_close((uv_handle_t *)&repository->loads_ended, NULL);
}

void hs_repository_free(hs_repository *repository)
{
    for (size_t i = 0; i < repository->count; i++)
        hs_model_free(repository->entries[i].model);
    free(repository->entries);
}

hs_status hs_repository_find(const hs_repository *repository, const char *name, const char *version,
                             hs_entry **out, hs_error *err)
{
    int index;

    if (hs_names_find(HS_NAMES("model", repository->entries, repository->count), name, &index, err) !=
        HS_OK) {
        err->status = HS_NOT_FOUND;
        return HS_NOT_FOUND;
    }

    hs_entry *entry = &repository->entries[index];

    if (*version && strcmp(version, entry->id.version) != 0)
        return hs_fail(err, HS_NOT_FOUND, "model \"%s\" is served at version %s, not \"%s\"", name,
                       entry->id.version, version);
    *out = entry;
    return HS_OK;
}

hs_status hs_entry_check_ready(const hs_entry *entry, hs_error *err)
{
    hs_entry_state state = entry->state;

    if (state == HS_LOADING)
        return hs_fail(err, HS_UNAVAILABLE, "model \"%s\" is still loading", entry->id.name);
    if (state == HS_FAILED)
        return hs_fail(err, HS_UNAVAILABLE, "model \"%s\" failed to load: %s", entry->id.name,
                       entry->failure.message);
    return HS_OK;
}

hs_status hs_repository_check_ready(const hs_repository *repository, hs_error *err)
{
    for (size_t i = 0; i < repository->count; i++) {
        const hs_entry *entry = &repository->entries[i];

        if (entry->state != HS_FAILED || is_fatal(entry) || repository->loader.config->strict_readiness)
            HS_TRY(hs_entry_check_ready(entry, err));
    }
    return HS_OK;
}
