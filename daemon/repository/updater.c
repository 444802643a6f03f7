#include "daemon/repository/updater.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/scheduling/waiting.h"

#define LONGEST_QUIET_SECONDS 2.0

typedef struct hs_operation {
    STAILQ_ENTRY(hs_operation) link;
    hs_operation_kind kind;
    char name[HS_MAX_NAME + 1];
    hs_responder *responder; /* or NULL */
    bool is_overruled;       /* by a later unload */
    hs_task task;            /* for an unload */
} operation;

static const operation *current(const hs_updater *updater)
{
    return STAILQ_FIRST(&updater->operations);
}

static void begin_operation(hs_updater *updater);

/* What the operation concerns */

static bool is_unloaded(const hs_updater *updater, const char *name)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(updater->repository, name, &count);

    return count > 0 && versions->model->state == HS_UNLOADED;
}

/* A model that was unloaded stays so until it is asked for by name. */
static bool concerns(const hs_updater *updater, const char *name)
{
    return *current(updater)->name ? strcmp(name, current(updater)->name) == 0 : !is_unloaded(updater, name);
}

/* The sources of one model, which end just before `end`. */
static bool has_version(const hs_sources *sources, size_t end, const hs_model_version *model)
{
    while (end-- > 0 && strcmp(sources->items[end].name, model->name) == 0)
        if (strcmp(sources->items[end].version, model->version) == 0)
            return true;
    return false;
}

static size_t end_of_versions(const hs_sources *sources, size_t at)
{
    while (at + 1 < sources->count && strcmp(sources->items[at + 1].name, sources->items[at].name) == 0)
        at++;
    return at + 1;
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

    if (updater->is_stopping)
        hs_error_set(&updater->failure, HS_UNAVAILABLE, "the server is stopping");
    else if (done->is_overruled)
        hs_error_set(&updater->failure, HS_INVALID, "model \"%s\" was unloaded before it had loaded",
                     done->name);
    else if (done->kind == HS_START_UP)
        updater->on_started(updater->context, updater->failure.status == HS_OK);
    else if (done->kind == HS_RELOAD_ALL)
        hs_log(HS_LOG_INFO, "the reload is complete");
    if (done->responder)
        answer(done->responder, &updater->failure);
    hs_update_plan_free(&updater->plan);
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
    hs_thread_pool_submit(updater->repository->pools->loader, &updater->queue, &updater->task);
}

/* Calls `done` once the models that were let go have been freed. */
static void after_unloads(hs_repository *repository, hs_task *task, void (*done)(hs_task *task))
{
    *task = (hs_task){.run = do_nothing, .done = done};
    hs_thread_pool_submit(repository->pools->unloader, &repository->unloading, task);
}

static void end_operation(hs_updater *updater)
{
    after_unloads(updater->repository, &updater->task, on_operation_done);
}

/* Dropping */

static void drop(hs_updater *updater, hs_model_version *model)
{
    if (model->state == HS_READY)
        hs_log(HS_LOG_INFO, "model \"%s\" version %s is no longer served", model->name, model->version);
    hs_repository_remove(updater->repository, model);
}

static void drop_other_versions(hs_updater *updater, size_t end)
{
    const hs_sources *sources = &updater->plan.sources;
    size_t count;
    const hs_repository_row *versions =
        hs_repository_versions(updater->repository, sources->items[end - 1].name, &count);

    for (size_t i = 0; i < count; i++)
        if (versions[i].model->failure.status != HS_OK && has_version(sources, end, versions[i].model))
            return;
    while (count-- > 0)
        if (!has_version(sources, end, versions[count].model))
            drop(updater, versions[count].model);
}

/* A poll looks twice, since a folder may be gone for a moment while it is replaced. */
static void drop_absent_models(hs_updater *updater)
{
    hs_repository *repository = updater->repository;

    for (size_t i = repository->count; i-- > 0;) {
        hs_model_version *model = repository->rows[i].model;
        const bool is_absent = !json_object_get(updater->plan.sources.names, model->name);

        if (is_absent && (model->was_absent || current(updater)->kind == HS_RELOAD_ALL))
            drop(updater, model);
        else
            model->was_absent = is_absent;
    }
}

/* Unloading */

static void on_unloaded(hs_task *task)
{
    operation *done = HS_CONTAINER_OF(task, operation, task);

    if (done->responder)
        answer(done->responder, &(hs_error){.status = HS_OK});
    free(done);
}

static hs_status unload(hs_updater *updater, const char *name, hs_error *err)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(updater->repository, name, &count);
    bool is_known = count > 0;

    if (updater->is_stopping)
        return hs_fail(err, HS_UNAVAILABLE, "the server is stopping");
    for (operation *each = STAILQ_FIRST(&updater->operations); each; each = STAILQ_NEXT(each, link))
        if (strcmp(each->name, name) == 0)
            is_known = each->is_overruled = true;
    if (!is_known)
        return hs_repository_find(updater->repository, name, "", &(hs_model_version *){NULL}, err);
    hs_log(HS_LOG_INFO, "model \"%s\" is unloaded", name);
    for (size_t i = 0; i < count; i++)
        hs_version_unload(versions[i].model);
    updater->on_progress(updater->context);
    return HS_OK;
}

static void begin_unload(hs_updater *updater, operation *asked)
{
    hs_error err;

    if (unload(updater, asked->name, &err) == HS_OK) {
        after_unloads(updater->repository, &asked->task, on_unloaded);
        return;
    }
    if (asked->responder)
        answer(asked->responder, &err);
    free(asked);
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
    return !updater->is_stopping && !current(updater)->is_overruled &&
           !(current(updater)->kind == HS_START_UP && updater->failure.status != HS_OK);
}

/* What is in memory is replaced with no gap, and no version goes for one that has not been seen to load. */
static bool may_stand_by(const hs_updater *updater, size_t at)
{
    const hs_sources *sources = &updater->plan.sources;
    size_t count;
    const hs_repository_row *versions =
        hs_repository_versions(updater->repository, sources->items[at].name, &count);

    if (!updater->plan.items[at].policy.is_on_demand || current(updater)->kind == HS_LOAD_ONE)
        return false;
    for (size_t i = 0; i < count; i++)
        if (versions[i].model->instance ||
            !has_version(sources, end_of_versions(sources, at), versions[i].model))
            return false;
    return true;
}

static void stand_by(hs_model_version *model, const hs_source *source, hs_update_plan_item *item)
{
    item->is_due = false;
    hs_loading_abandon(model);
    hs_version_set_source(model, source);
    hs_watch_free(&model->watch);
    model->watch = item->watch;
    item->watch = (hs_watch){0};
    model->policy = item->policy;
    model->failure.status = HS_OK;
    model->retry_delay_ns = 0;
    hs_version_set_instance(model, NULL);
    hs_resume_waiters(&model->queue);
}

/* Goes on through the sources until a load has begun, or the operation ends. */
static void advance(hs_updater *updater)
{
    const hs_sources *sources = &updater->plan.sources;

    for (; updater->next < sources->count && should_go_on(updater); updater->next++) {
        const hs_source *source = &sources->items[updater->next];
        hs_update_plan_item *item = &updater->plan.items[updater->next];

        if (!concerns(updater, source->name))
            continue;
        if (item->is_due) {
            hs_model_version *model =
                hs_repository_version(updater->repository, source->name, source->version);

            item->is_due = false;
            hs_version_set_source(model, source);
            if (!model->instance)
                model->policy = item->policy;
            if (hs_loading_begin(&updater->loading, model)) {
                updater->being_loaded = model;
                updater->on_progress(updater->context);
                return;
            }
            note_outcome(updater, model);
        }
        if (updater->next + 1 == end_of_versions(sources, updater->next))
            drop_other_versions(updater, updater->next + 1);
    }
    /* After a scan that failed in part, what is absent may only have been missed. */
    if (should_go_on(updater) && current(updater)->kind != HS_LOAD_ONE &&
        updater->scan_failure.status == HS_OK)
        drop_absent_models(updater);
    end_operation(updater);
}

static void on_load_ended(hs_loading *loading)
{
    hs_updater *updater = HS_CONTAINER_OF(loading, hs_updater, loading);

    updater->being_loaded = NULL;
    hs_loading_conclude(loading);
    if (!loading->is_abandoned)
        note_outcome(updater, loading->model);
    advance(updater);
}

/* All at once, so that the index and readiness know what is to come, and no model that loads on demand waits
 * for one that does not. */
static hs_status add_versions(hs_updater *updater, hs_error *err)
{
    for (size_t i = 0; i < updater->plan.sources.count && should_go_on(updater); i++) {
        const hs_source *source = &updater->plan.sources.items[i];
        hs_update_plan_item *item = &updater->plan.items[i];

        if (!item->is_due || !concerns(updater, source->name))
            continue;

        hs_model_version *model = hs_repository_version(updater->repository, source->name, source->version);

        if (!model && !(model = hs_repository_add(updater->repository, source)))
            return hs_out_of_memory(err);
        if (model->state == HS_UNLOADED)
            model->state = HS_LOADING;
        model->is_from_start_up |= current(updater)->kind == HS_START_UP;
        if (may_stand_by(updater, i))
            stand_by(model, source, item);
    }
    return HS_OK;
}

/* Scanning */

static void discover(hs_updater *updater, const char *only_name)
{
    hs_search search = *updater->search;

    search.only_name = only_name;
    hs_sources_free(&updater->plan.sources);
    if (hs_rediscover(&updater->plan.sources, &search, current(updater)->kind != HS_RELOAD_ALL,
                      &updater->scan_failure) == HS_OK)
        updater->scan_failure.status = HS_OK;
}

static void scan(hs_task *task, hs_workspace *workspace)
{
    hs_updater *updater = HS_CONTAINER_OF(task, hs_updater, task);
    const operation *asked = current(updater);

    (void)workspace;
    discover(updater, asked->kind == HS_LOAD_ONE ? asked->name : NULL);
    /* The other names are needed only to suggest one. */
    if (asked->kind == HS_LOAD_ONE && !json_object_get(updater->plan.sources.names, asked->name))
        discover(updater, NULL);
    if (asked->kind == HS_LOAD_ONE &&
        hs_sources_find(&updater->plan.sources, asked->name, &updater->failure) != HS_OK) {
        if (updater->scan_failure.status != HS_OK)
            hs_error_set(&updater->failure,
                         updater->scan_failure.status == HS_NO_MEMORY ? HS_NO_MEMORY : HS_INVALID,
                         "the repository could not be read: %s", updater->scan_failure.message);
        else if (updater->failure.status != HS_NO_MEMORY)
            updater->failure.status = HS_NOT_FOUND;
    }
}

static void look_at_files(hs_task *task, hs_workspace *workspace)
{
    hs_updater *updater = HS_CONTAINER_OF(task, hs_updater, task);
    const hs_config *config = updater->repository->config;

    (void)workspace;
    /* A poll may come upon a file that is still being written. A signal says that it is whole. */
    hs_update_plan_complete(
        &updater->plan, config,
        current(updater)->kind == HS_POLL ? fmin(config->poll_seconds, LONGEST_QUIET_SECONDS) : 0);
}

static void remember_scan(hs_updater *updater)
{
    if (updater->is_stopping || current(updater)->kind == HS_LOAD_ONE)
        return;
    json_decref(updater->warnings);
    updater->warnings = json_incref(updater->plan.sources.warnings);
    /* After a scan that failed in part, the models stay as they are, and so do their names. */
    if (updater->scan_failure.status == HS_OK)
        memcpy(updater->repository->alias, updater->plan.sources.alias, sizeof updater->plan.sources.alias);
}

static void on_planned(hs_task *task)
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
    hs_sources_warn(&updater->plan.sources,
                    current(updater)->kind == HS_RELOAD_ALL ? NULL : updater->warnings);
    remember_scan(updater);
    if (may_go_on)
        advance(updater);
    else
        end_operation(updater);
}

static void on_scanned(hs_task *task)
{
    hs_updater *updater = HS_CONTAINER_OF(task, hs_updater, task);
    const hs_operation_kind kind = current(updater)->kind;
    const hs_thoroughness thoroughness = kind == HS_LOAD_ONE     ? HS_IN_ANY_CASE
                                         : kind == HS_RELOAD_ALL ? HS_IF_CHANGED_OR_FAILED
                                                                 : HS_IF_CHANGED;

    updater->next = 0;
    if (updater->failure.status == HS_OK &&
        hs_update_plan_draft(&updater->plan, updater->repository, thoroughness, &updater->failure) == HS_OK)
        submit(updater, (hs_task){.run = look_at_files, .done = on_planned});
    else
        on_planned(task);
}

static void begin_operation(hs_updater *updater)
{
    updater->failure.status = HS_OK;
    if (should_go_on(updater))
        submit(updater, (hs_task){.run = scan, .done = on_scanned});
    else
        end_operation(updater);
}

/* Operations */

static operation *new_operation(hs_operation_kind kind, const char *name)
{
    operation *made = malloc(sizeof *made);

    if (made) {
        *made = (operation){.kind = kind};
        snprintf(made->name, sizeof made->name, "%s", name);
    }
    return made;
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

    operation *asked = new_operation(kind, name);

    if (!asked) {
        if (responder)
            responder->send(responder, HS_NO_MEMORY, (hs_message){.body.failed = true});
        return false;
    }
    if (responder)
        hs_responder_keep(responder, &asked->responder, NULL);
    if (kind == HS_UNLOAD_ONE) {
        begin_unload(updater, asked);
        return true;
    }
    STAILQ_INSERT_TAIL(&updater->operations, asked, link);
    if (asked == current(updater))
        begin_operation(updater);
    return true;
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
    const uint64_t poll_ms = (uint64_t)ceil(updater->repository->config->poll_seconds * 1000);
    operation *start_up = new_operation(HS_START_UP, "");

    STAILQ_INIT(&updater->operations);
    if (!start_up)
        return hs_out_of_memory(err);
    STAILQ_INSERT_TAIL(&updater->operations, start_up, link);
    updater->loading.queue = &updater->queue;
    updater->loading.on_end = on_load_ended;
    updater->plan.sources = *sources;
    *sources = (hs_sources){0};
    updater->has_started = true;
    remember_scan(updater);
    uv_timer_init(loop, &updater->poll);
    if (poll_ms > 0)
        uv_timer_start(&updater->poll, on_poll, poll_ms, poll_ms);

    const bool is_drafted =
        hs_update_plan_draft(&updater->plan, updater->repository, HS_IN_ANY_CASE, err) == HS_OK;

    if (is_drafted)
        hs_update_plan_complete(&updater->plan, updater->repository->config, 0);
    if (!is_drafted || add_versions(updater, err) != HS_OK) {
        hs_updater_stop(updater);
        end_operation(updater);
        return err->status;
    }
    advance(updater);
    return HS_OK;
}

void hs_updater_stop(hs_updater *updater)
{
    if (!updater->has_started || updater->is_stopping)
        return;
    updater->is_stopping = true;
    if (updater->being_loaded && !updater->loading.is_abandoned) {
        hs_loading_abandon(updater->loading.model);
        hs_resume_waiters(&updater->loading.model->queue);
    }
    json_decref(updater->warnings);
    updater->warnings = NULL;
    uv_close((uv_handle_t *)&updater->poll, NULL);
}
