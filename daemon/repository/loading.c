#include "daemon/repository/loading.h"

#include "daemon/system/process.h"

/* On the loader's thread */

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
    run->status = hs_run(workspace, run->variant, &run->args, run->err);
}

/* Running here would give this thread an OpenMP team, and even an idle team slows the workers' down. Each run
 * takes its turn among the requests. */
static hs_status hand_over(void *context, hs_variant *variant, const hs_run_args *args, hs_error *err)
{
    hs_loading *loading = context;
    struct handed_run run = {.task = {.run = run_on_worker},
                             .variant = variant,
                             .args = *args,
                             .err = err,
                             .handed_ns = hs_now_ns()};

    hs_thread_pool_run(loading->repository->pools->workers, &loading->warming, &run.task);
    return run.status;
}

static void load(hs_task *task, hs_workspace *workspace)
{
    hs_loading *loading = HS_CONTAINER_OF(task, hs_loading, task);
    const hs_config *config = loading->repository->config;
    const hs_source *source = &loading->model->source;
    const hs_loader loader = {.config = config,
                              .devices = loading->devices,
                              .runner = {.workspace = NULL, .hand_over = hand_over, .context = loading},
                              .warms_up = true,
                              .cancel = &loading->cancel};
    const uint64_t began_ns = hs_now_ns();
    hs_error *err = &loading->err;

    (void)workspace;
    /* So that a load that will not fit runs out before the requests beside it do. */
    hs_memory_leave_headroom(config->max_memory_bytes / 16);
    if (hs_load(&loader, source, &loading->instance->loaded, &loading->watch, err) == HS_OK)
        err->status = HS_OK;
    if (err->status == HS_OK && loading->watch.records.failed)
        hs_error_set(err, HS_NO_MEMORY, "out of memory");
    if (err->status == HS_OK && hs_watch_has_changed(&loading->watch, 0))
        hs_error_set(err, HS_INVALID, "its files changed while they were being read");
    /* What it lacks may be a file that has yet to come. */
    if (err->status != HS_OK)
        hs_watch_add(&loading->watch, hs_source_folder(source).text);
    /* A load frees about as much as it keeps. */
    hs_process_trim();
    loading->ns = hs_now_ns() - began_ns;
}

/* On the loop */

static void take_over(hs_model_version *model, hs_model_instance *instance, uint64_t ns)
{
    const size_t listed = hs_model_listed_count(instance->loaded.model);

    instance->loaded.metadata.id = hs_version_id(model);
    /* The new model may have other inputs, and what was unmatched may now be listed. */
    hs_tally_free(&model->queue.stats.unmatched);
    hs_version_set_instance(model, instance);
    model->failure.status = HS_OK;
    model->queue.stats.loads++;
    model->queue.stats.last_load_ns = ns;
    hs_log(HS_LOG_INFO, "model \"%s\" version %s is ready after %.0f ms, with %zu listed variant%s",
           model->name, model->version, (double)ns / 1e6, listed, listed == 1 ? "" : "s");
}

static void record_failure(const hs_loading *loading, hs_model_version *model, hs_error *err)
{
    hs_model_version *serving;

    model->failure = *err;
    model->state = model->instance ? HS_READY : HS_FAILED;
    model->queue.stats.failed_loads++;
    if (loading->is_stopping)
        return;
    hs_blame_source(&model->source, err);
    if (hs_repository_find(loading->repository, model->name, "", &serving, &(hs_error){0}) == HS_OK &&
        serving->instance)
        hs_error_append(err, "; version %s goes on serving as it was",
                        (model->instance ? model : serving)->version);
    hs_log(HS_LOG_ERROR, "%s", err->message);
}

static void end(hs_task *task)
{
    hs_loading *loading = HS_CONTAINER_OF(task, hs_loading, task);
    hs_model_version *model = loading->model;

    hs_watch_free(&model->watch);
    model->watch = loading->watch;
    if (loading->err.status == HS_OK) {
        take_over(model, loading->instance, loading->ns);
    } else {
        if (loading->err.status == HS_NO_MEMORY)
            hs_thread_pool_shed_memory(loading->repository->pools->workers);
        record_failure(loading, model, &loading->err);
        hs_instance_release(loading->instance);
    }
    loading->on_end(loading, model);
}

bool hs_loading_begin(hs_loading *loading, hs_model_version *model)
{
    loading->model = model;
    loading->instance = hs_version_new_instance(model);
    if (!loading->instance) {
        hs_error_set(&loading->err, HS_NO_MEMORY, "out of memory");
        record_failure(loading, model, &loading->err);
        return false;
    }
    model->state = model->instance ? HS_READY : HS_LOADING;
    loading->task = (hs_task){.run = load, .done = end};
    loading->watch = (hs_watch){0};
    loading->cancel = loading->is_stopping;
    hs_thread_pool_submit(loading->repository->pools->loader, &loading->repository->loading, &loading->task);
    return true;
}

void hs_loading_stop(hs_loading *loading)
{
    loading->is_stopping = true;
    loading->cancel = true;
}
