#include "daemon/commands/command.h"
#include "daemon/models/trial.h"

static hs_status check_model(const hs_loader *loader, const hs_source *source, hs_worker *worker,
                             hs_error *err)
{
    hs_model *model;

    HS_TRY(hs_load(loader, source, &model, err));

    hs_status status = hs_warm_up(worker, model, NULL, err);
    size_t listed = hs_model_listed_count(model);

    if (status == HS_OK && listed == 0)
        printf("%s: ok; no shapes are listed, so variants will be compiled on demand\n", source->name);
    else if (status == HS_OK)
        printf("%s: ok; %zu variant%s compiled and run\n", source->name, listed, listed == 1 ? "" : "s");
    hs_model_free(model);
    return status;
}

static hs_status check(const hs_invocation *invocation, hs_error *err)
{
    const hs_sources *sources = invocation->sources;
    size_t failures = 0;
    hs_worker *worker;

    HS_TRY(hs_worker_create(&worker, err));
    for (const hs_source *source = sources->items; source < sources->items + sources->count; source++) {
        if (check_model(&invocation->loader, source, worker, err) != HS_OK) {
            hs_blame_source(source, err);
            hs_log(HS_LOG_ERROR, "%s", err->message);
            failures++;
        }
        fflush(stdout);
    }
    hs_worker_free(worker);
    if (failures > 0)
        return hs_fail(err, HS_INVALID, "%zu of %zu models failed", failures, sources->count);
    return HS_OK;
}

const hs_command hs_command_check = {
    .name = "check",
    .summary = "load and compile everything, then exit 0 or 1",
    .usage.description =
        "Does all that serve does at start-up, except listen: reads the settings, loads each model,\n"
        "and compiles and runs its listed variants. It reports every model, then exits 0 or 1.\n",
    .usage.examples = "  hotshape check /var/lib/hotshape/models\n"
                      "  hotshape check --config /etc/hotshape/hotshape.json\n",
    .run = check,
};
