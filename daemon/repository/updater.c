#include "daemon/repository/updater.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_QUIET_SECONDS 2.0

typedef struct hs_operation {
    STAILQ_ENTRY(hs_operation) link;
    hs_operation_kind kind;
    char name[HS_MAX_NAME + 1];
    hs_responder *responder; /* or NULL */
} operation;

static hs_repository *repository_of(const hs_updater *updater)
{
    return updater->loading.repository;
}

static const operation *current(const hs_updater *updater)
{
    return STAILQ_FIRST(&updater->operations);
}

static void begin_operation(hs_updater *updater);

/* What the operation concerns */

static bool is_unloaded(const hs_updater *updater, const char *name)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(repository_of(updater), name, &count);

    return count > 0 && versions->model->state == HS_UNLOADED;
}

/* A model that was unloaded stays so until it is asked for by name. */
static bool concerns(const hs_updater *updater, const char *name)
{
    return *current(updater)->name ? strcmp(name, current(updater)->name) == 0 : !is_unloaded(updater, name);
}

static bool is_due(const hs_updater *updater, const hs_source *source)
{
    const hs_operation_kind kind = current(updater)->kind;
    const hs_model_version *model =
        hs_repository_version(repository_of(updater), source->name, source->version);

    if (!model || kind == HS_LOAD_ONE || (kind == HS_RELOAD_ALL && model->failure.status != HS_OK))
        return true;

    const hs_source *known = &model->source;
    /* A poll may come upon a file that is still being written. A signal says that it is whole. */
    const double quiet_seconds =
        kind == HS_POLL ? fmin(repository_of(updater)->config->poll_seconds, LONGEST_QUIET_SECONDS) : 0;

    return strcmp(known->location.text, source->location.text) != 0 ||
           known->has_version_folder != source->has_version_folder ||
           ((known->configured || source->configured) &&
            !json_equal(known->configured, source->configured)) ||
           hs_watch_has_changed(&model->watch, quiet_seconds);
}

static const hs_source *find_source(const hs_sources *sources, const char *name, const char *version)
{
    for (const hs_source *source = sources->items; source < sources->items + sources->count; source++)
        if (strcmp(source->name, name) == 0 && (!version || strcmp(source->version, version) == 0))
            return source;
    return NULL;
}

/* Ending an operation */

static void answer(hs_responder *responder, const hs_error *failure)
{
    const hs_status status = failure->status;
    /* To the client, a model that cannot be loaded is a bad request, whatever stopped it. */
    const bool is_models_fault = status == HS_IO || status == HS_CANCELLED || status == HS_TOO_LARGE;

    responder->send(responder, is_models_fault ? HS_INVALID : status,
                    status == HS_OK ? (hs_message){0} : hs_message_error(failure->message));
}

static void on_operation_done(hs_task *task)
{
    hs_updater *updater = HS_CONTAINER_OF(task, hs_updater, task);
    operation *done = STAILQ_FIRST(&updater->operations);

    if (updater->loading.is_stopping)
        hs_error_set(&updater->failure, HS_UNAVAILABLE, "the server is stopping");
    else if (done->kind == HS_START_UP)
        updater->on_started(updater->context, updater->failure.status == HS_OK);
    else if (done->kind == HS_RELOAD_ALL)
        hs_log(HS_LOG_INFO, "the reload is complete");
    if (done->responder)
        answer(done->responder, &updater->failure);
    hs_sources_free(&updater->sources);
    free(updater->is_due);
    updater->is_due = NULL;
    STAILQ_REMOVE_HEAD(&updater->operations, link);
    free(done);
    updater->on_progress(updater->context);
    if (current(updater))
        begin_operation(updater);
}

static void do_nothing(hs_task *task, hs_workspace *workspace)
{
    (void)task, (void)workspace;
}

static void submit(hs_updater *updater, hs_task task)
{
    updater->task = task;
    hs_thread_pool_submit(repository_of(updater)->pools->loader, &repository_of(updater)->loading,
                          &updater->task);
}

/* By way of the loader, so that the models that were let go have been freed. */
static void end_operation(hs_updater *updater)
{
    submit(updater, (hs_task){.run = do_nothing, .done = on_operation_done});
}

/* Dropping */

static void drop(hs_updater *updater, hs_model_version *model)
{
    if (model->instance)
        hs_log(HS_LOG_INFO, "model \"%s\" version %s is no longer served", model->name, model->version);
    hs_repository_remove(repository_of(updater), model);
}

static void drop_other_versions(hs_updater *updater, const char *name)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(repository_of(updater), name, &count);

    for (size_t i = 0; i < count; i++)
        if (versions[i].model->failure.status != HS_OK &&
            find_source(&updater->sources, name, versions[i].model->version))
            return;
    while (count-- > 0)
        if (!find_source(&updater->sources, name, versions[count].model->version))
            drop(updater, versions[count].model);
}

/* A poll looks twice, since a folder may be gone for a moment while it is replaced. */
static void drop_absent_models(hs_updater *updater)
{
    hs_repository *repository = repository_of(updater);

    for (size_t i = repository->count; i-- > 0;) {
        hs_model_version *model = repository->rows[i].model;
        const bool is_absent = !find_source(&updater->sources, model->name, NULL);

        if (is_absent && (model->was_absent || current(updater)->kind == HS_RELOAD_ALL))
            drop(updater, model);
        else
            model->was_absent = is_absent;
    }
}

static void unload(hs_updater *updater, const char *name)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(repository_of(updater), name, &count);

    if (count == 0)
        hs_repository_find(repository_of(updater), name, "", &(hs_model_version *){NULL}, &updater->failure);
    else
        hs_log(HS_LOG_INFO, "model \"%s\" is unloaded", name);
    for (size_t i = 0; i < count; i++) {
        hs_version_set_instance(versions[i].model, NULL);
        versions[i].model->failure.status = HS_OK;
    }
}

/* Loading */

static void note_outcome(hs_updater *updater, const hs_model_version *model)
{
    const bool is_fatal = current(updater)->kind == HS_START_UP && !model->source.in_repository;

    if (model->failure.status == HS_OK || updater->failure.status != HS_OK ||
        !(is_fatal || current(updater)->kind == HS_LOAD_ONE))
        return;
    updater->failure = model->failure;
    if (updater->failure.status == HS_NOT_FOUND)
        updater->failure.status = HS_INVALID;
    hs_error_prefix(&updater->failure, "model \"%s\" version %s failed to load", model->name, model->version);
}

static bool should_go_on(const hs_updater *updater)
{
    return !updater->loading.is_stopping &&
           !(current(updater)->kind == HS_START_UP && updater->failure.status != HS_OK);
}

/* Goes on through the sources until a load has begun, or the operation ends. */
static void advance(hs_updater *updater)
{
    const hs_sources *sources = &updater->sources;

    for (; updater->next < sources->count && should_go_on(updater); updater->next++) {
        const hs_source *source = &sources->items[updater->next];
        const bool is_last_version =
            updater->next + 1 == sources->count || strcmp(source[1].name, source->name) != 0;

        if (updater->is_due[updater->next]) {
            hs_model_version *model =
                hs_repository_version(repository_of(updater), source->name, source->version);

            updater->is_due[updater->next] = false;
            hs_version_set_source(model, source);
            if (hs_loading_begin(&updater->loading, model)) {
                updater->being_loaded = model;
                updater->on_progress(updater->context);
                return;
            }
            note_outcome(updater, model);
        }
        if (is_last_version && concerns(updater, source->name))
            drop_other_versions(updater, source->name);
    }
    /* After a scan that failed in part, what is absent may only have been missed. */
    if (should_go_on(updater) && current(updater)->kind != HS_LOAD_ONE &&
        updater->scan_failure.status == HS_OK)
        drop_absent_models(updater);
    end_operation(updater);
}

static void on_load_ended(hs_loading *loading, hs_model_version *model)
{
    hs_updater *updater = HS_CONTAINER_OF(loading, hs_updater, loading);

    updater->being_loaded = NULL;
    note_outcome(updater, model);
    advance(updater);
}

/* All at once, so that the index and readiness know what is to come. */
static hs_status add_versions(hs_updater *updater, hs_error *err)
{
    hs_repository *repository = repository_of(updater);

    for (size_t i = 0; i < updater->sources.count; i++) {
        const hs_source *source = &updater->sources.items[i];
        hs_model_version *model =
            updater->is_due[i] ? hs_repository_version(repository, source->name, source->version) : NULL;

        if (model && model->state == HS_UNLOADED)
            model->state = HS_LOADING;
        if (model || !updater->is_due[i])
            continue;
        model = hs_repository_add(repository, source);
        if (!model)
            return hs_out_of_memory(err);
        model->is_from_start_up = current(updater)->kind == HS_START_UP;
    }
    return HS_OK;
}

/* Scanning */

static hs_status mark_due(hs_updater *updater, hs_error *err)
{
    const hs_sources *sources = &updater->sources;

    updater->next = 0;
    updater->is_due = calloc(sources->count + 1, sizeof *updater->is_due);
    if (!updater->is_due)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < sources->count; i++)
        updater->is_due[i] = concerns(updater, sources->items[i].name) && is_due(updater, &sources->items[i]);
    return HS_OK;
}

static void scan(hs_task *task, hs_workspace *workspace)
{
    hs_updater *updater = HS_CONTAINER_OF(task, hs_updater, task);
    const operation *asked = current(updater);

    (void)workspace;
    if (hs_rediscover(&updater->sources, updater->search, asked->kind != HS_RELOAD_ALL,
                      &updater->scan_failure) == HS_OK)
        updater->scan_failure.status = HS_OK;
    if (asked->kind == HS_LOAD_ONE &&
        hs_sources_find(&updater->sources, asked->name, &updater->failure) != HS_OK) {
        if (updater->scan_failure.status != HS_OK)
            hs_error_set(&updater->failure,
                         updater->scan_failure.status == HS_NO_MEMORY ? HS_NO_MEMORY : HS_INVALID,
                         "the repository could not be read: %s", updater->scan_failure.message);
        else if (updater->failure.status != HS_NO_MEMORY)
            updater->failure.status = HS_NOT_FOUND;
        return;
    }
    mark_due(updater, &updater->failure);
}

static void remember_scan(hs_updater *updater)
{
    if (updater->loading.is_stopping)
        return;
    json_decref(updater->warnings);
    updater->warnings = json_incref(updater->sources.warnings);
    /* After a scan that failed in part, the models stay as they are, and so do their names. */
    if (updater->scan_failure.status == HS_OK)
        memcpy(repository_of(updater)->alias, updater->sources.alias, sizeof updater->sources.alias);
}

static void on_scanned(hs_task *task)
{
    hs_updater *updater = HS_CONTAINER_OF(task, hs_updater, task);
    const bool may_go_on =
        updater->failure.status == HS_OK && add_versions(updater, &updater->failure) == HS_OK;

    if (updater->failure.status == HS_NO_MEMORY)
        updater->scan_failure = updater->failure;

    const hs_error *fault = &updater->scan_failure;
    const bool is_old_news = current(updater)->kind == HS_POLL && updater->last_logged.status != HS_OK &&
                             strcmp(fault->message, updater->last_logged.message) == 0;

    if (fault->status != HS_OK && !is_old_news)
        hs_log(HS_LOG_ERROR, "the models that this concerns stay as they are: %s", fault->message);
    updater->last_logged = *fault;
    hs_sources_warn(&updater->sources, current(updater)->kind == HS_RELOAD_ALL ? NULL : updater->warnings);
    remember_scan(updater);
    if (may_go_on)
        advance(updater);
    else
        end_operation(updater);
}

static void begin_operation(hs_updater *updater)
{
    updater->failure.status = HS_OK;
    if (!updater->loading.is_stopping && current(updater)->kind != HS_UNLOAD_ONE) {
        submit(updater, (hs_task){.run = scan, .done = on_scanned});
        return;
    }
    if (!updater->loading.is_stopping)
        unload(updater, current(updater)->name);
    end_operation(updater);
}

/* Operations */

static operation *add_operation(hs_updater *updater, hs_operation_kind kind, const char *name)
{
    operation *added = malloc(sizeof *added);

    if (added) {
        *added = (operation){.kind = kind};
        snprintf(added->name, sizeof added->name, "%s", name);
        STAILQ_INSERT_TAIL(&updater->operations, added, link);
    }
    return added;
}

/* A poll is redundant behind any operation, and a reload behind another reload that has not begun. */
static bool is_redundant(const hs_updater *updater, hs_operation_kind kind)
{
    for (const operation *each = current(updater); each; each = STAILQ_NEXT(each, link))
        if (kind == HS_POLL || (kind == HS_RELOAD_ALL && each->kind == kind && each != current(updater)))
            return true;
    return false;
}

bool hs_updater_submit(hs_updater *updater, hs_operation_kind kind, const char *name, hs_responder *responder)
{
    if (is_redundant(updater, kind))
        return true;

    operation *added = add_operation(updater, kind, name);

    if (responder && added)
        hs_responder_keep(responder, &added->responder, NULL);
    else if (responder)
        responder->send(responder, HS_NO_MEMORY, (hs_message){.body.failed = true});
    if (added && added == current(updater))
        begin_operation(updater);
    return added != NULL;
}

bool hs_updater_has_operation(const hs_updater *updater, hs_operation_kind kind)
{
    for (const operation *each = current(updater); each; each = STAILQ_NEXT(each, link))
        if (each->kind == kind)
            return true;
    return false;
}

static void on_poll(uv_timer_t *poll)
{
    hs_updater_submit(HS_CONTAINER_OF(poll, hs_updater, poll), HS_POLL, "", NULL);
}

hs_status hs_updater_start(hs_updater *updater, uv_loop_t *loop, hs_sources *sources, hs_error *err)
{
    const uint64_t poll_ms = (uint64_t)ceil(repository_of(updater)->config->poll_seconds * 1000);

    STAILQ_INIT(&updater->operations);
    if (!add_operation(updater, HS_START_UP, ""))
        return hs_out_of_memory(err);
    updater->loading.on_end = on_load_ended;
    updater->sources = *sources;
    *sources = (hs_sources){0};
    updater->has_started = true;
    remember_scan(updater);
    uv_timer_init(loop, &updater->poll);
    if (poll_ms > 0)
        uv_timer_start(&updater->poll, on_poll, poll_ms, poll_ms);
    if (mark_due(updater, err) != HS_OK || add_versions(updater, err) != HS_OK) {
        hs_updater_stop(updater);
        end_operation(updater);
        return err->status;
    }
    advance(updater);
    return HS_OK;
}

void hs_updater_stop(hs_updater *updater)
{
    if (!updater->has_started || updater->loading.is_stopping)
        return;
    hs_loading_stop(&updater->loading);
    json_decref(updater->warnings);
    updater->warnings = NULL;
    uv_close((uv_handle_t *)&updater->poll, NULL);
}
