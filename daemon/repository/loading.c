#include "daemon/repository/loading.h"

#include "daemon/scheduling/waiting.h"
#include "daemon/system/process.h"

/* On a loader's thread */

struct handed_run {
    hs_task task;
    hs_variant *variant;
    hs_run_args args;
    hs_error *err;
    uint64_t handed_ns;
    hs_status status;
};

static void run_on_worker(hs_task *task, hs_workspace *workspace)
{
    struct handed_run *run = HS_CONTAINER_OF(task, struct handed_run, task);

    /* The wait for a worker is no fault of the model's. */
    if (run->args.deadline_ns)
        run->args.deadline_ns += hs_now_ns() - run->handed_ns;
    run->args.cpus = &task->cpus;
    run->status = hs_run(workspace, run->variant, &run->args, run->err);
}

/* Running here would give this thread an OpenMP team, and even an idle team slows the workers' down. */
static hs_status hand_over(void *context, hs_variant *variant, const hs_run_args *args, hs_error *err)
{
    hs_loading *loading = context;
    struct handed_run run = {.task = {.run = run_on_worker,
                                      .bytes = hs_variant_describe(variant)->arena_bytes,
                                      .is_background = !loading->is_demanded},
                             .variant = variant,
                             .args = *args,
                             .err = err,
                             .handed_ns = hs_now_ns()};

    if (!hs_thread_pool_run(loading->model->repository->pools->workers, &loading->warming, &run.task,
                            &loading->cancel))
        return hs_fail(err, HS_CANCELLED, "the run was cancelled");
    return run.status;
}

static void load(hs_task *task, hs_workspace *workspace)
{
    hs_loading *loading = HS_CONTAINER_OF(task, hs_loading, task);
    const hs_config *config = loading->model->repository->config;
    const hs_source *source = loading->source;
    const hs_loader loader = {.config = config,
                              .devices = loading->devices,
                              .runner = {.workspace = NULL, .hand_over = hand_over, .context = loading},
                              .warms_up = !loading->is_demanded,
                              .cancel = &loading->cancel};
    const uint64_t began_ns = hs_now_ns();
    hs_error *err = &loading->err;

    (void)workspace;
    hs_memory_leave_headroom(hs_load_headroom(config));
    if (hs_load(&loader, source, &loading->instance->loaded, &loading->watch, err) == HS_OK)
        err->status = HS_OK;
    if (err->status == HS_OK && loading->watch.records.failed)
        hs_error_set(err, HS_NO_MEMORY, "out of memory");
    loading->met_change =
        (err->status == HS_OK || err->status == HS_CANCELLED) && hs_watch_has_changed(&loading->watch, 0);
    if (loading->met_change)
        hs_error_set(err, HS_INVALID, "its files changed while they were being read");
    /* What it lacks may be a file that has yet to come. */
    if (err->status != HS_OK)
        hs_watch_add(&loading->watch, hs_source_folder(source).text);
    /* A load frees about as much as it keeps. */
    hs_process_trim();
    loading->ns = hs_now_ns() - began_ns;
}

/* On the loop */

static void take_over(const hs_loading *loading, hs_model_version *model)
{
    hs_loaded_model *loaded = &loading->instance->loaded;
    const size_t listed = hs_model_listed_count(loaded->model);

    /* The new model may have other inputs, and what was unmatched may now be listed. */
    hs_tally_free(&model->queue.stats.unmatched);
    model->policy =
        hs_load_policy_of(model->repository->config, &loaded->settings, hs_loaded_model_bytes(loaded));
    model->loaded_ns = hs_now_ns();
    hs_version_set_instance(model, loading->instance);
    model->failure.status = HS_OK;
    model->retry_delay_ns = 0;
    model->queue.stats.loads++;
    model->queue.stats.last_load_ns = loading->ns;
    hs_log(HS_LOG_INFO, "model \"%s\" version %s is ready after %.0f ms, with %zu listed variant%s",
           model->name, model->version, (double)loading->ns / 1e6, listed, listed == 1 ? "" : "s");
}

static void record_failure(hs_model_version *model, hs_error *err)
{
    const uint64_t first_delay_ns = UINT64_C(10000000000), longest_delay_ns = 60 * first_delay_ns;
    hs_model_version *serving;

    model->failure = *err;
    model->state = model->instance ? HS_READY : HS_FAILED;
    model->retry_delay_ns = HS_MIN(HS_MAX(2 * model->retry_delay_ns, first_delay_ns), longest_delay_ns);
    model->retry_ns = hs_now_ns() + model->retry_delay_ns;
    model->queue.stats.failed_loads++;
    hs_blame_source(&model->source, err);
    if (hs_repository_find(model->repository, model->name, "", &serving, &(hs_error){0}) == HS_OK &&
        serving->state == HS_READY)
        hs_error_append(err, "; version %s goes on serving as it was",
                        (model->instance ? model : serving)->version);
    hs_log(HS_LOG_ERROR, "%s", err->message);
}

void hs_loading_discard(hs_loading *loading)
{
    if (!loading->is_abandoned)
        loading->model->loading = NULL;
    hs_watch_free(&loading->watch);
    hs_instance_release(loading->instance);
}

void hs_loading_conclude(hs_loading *loading)
{
    hs_model_version *model = loading->model;

    if (loading->is_abandoned) {
        hs_loading_discard(loading);
        return;
    }
    model->loading = NULL;
    hs_watch_free(&model->watch);
    model->watch = loading->watch;
    if (loading->err.status == HS_OK) {
        take_over(loading, model);
    } else {
        record_failure(model, &loading->err);
        hs_instance_release(loading->instance);
    }
    hs_resume_waiters(&model->queue);
}

static void end(hs_task *task)
{
    hs_loading *loading = HS_CONTAINER_OF(task, hs_loading, task);

    if (loading->err.status == HS_NO_MEMORY)
        hs_thread_pool_shed_memory(loading->model->repository->pools->workers);
    loading->on_end(loading);
}

bool hs_loading_begin(hs_loading *loading, hs_model_version *model)
{
    const hs_thread_pools *pools = model->repository->pools;

    hs_loading_abandon(model);
    loading->model = model;
    loading->instance = hs_version_new_instance(model, &loading->source);
    if (!loading->instance) {
        hs_error_set(&loading->err, HS_NO_MEMORY, "out of memory");
        record_failure(model, &loading->err);
        hs_resume_waiters(&model->queue);
        return false;
    }
    if (model->state != HS_READY)
        model->state = HS_LOADING;
    model->loading = loading;
    loading->task = (hs_task){.run = load, .done = end};
    loading->watch = (hs_watch){0};
    loading->cancel = loading->is_abandoned = false;
    hs_thread_pool_submit(loading->is_demanded ? pools->demand_loaders : pools->loader, loading->queue,
                          &loading->task);
    return true;
}

void hs_loading_abandon(hs_model_version *model)
{
    if (model->loading)
        model->loading->cancel = model->loading->is_abandoned = true;
    model->loading = NULL;
}
