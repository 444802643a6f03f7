#include <stdlib.h>
#include <string.h>

#include "daemon/commands/command.h"
#include "daemon/net/credentials.h"
#include "daemon/repository/load_policy.h"

/* The log has said why a setting is withheld, or texts or photos are refused. */
static bool check_model(const hs_loader *loader, const hs_source *source, bool shows_version,
                        hs_loaded_model *loaded)
{
    hs_error err;
    bool is_ok = hs_load(loader, source, loaded, NULL, &err) == HS_OK;

    if (is_ok) {
        const hs_task_metadata *task = &loaded->metadata.task;
        const size_t listed = hs_model_listed_count(loaded->model);

        printf("%s%s%s: ", source->name, shows_version ? " version " : "",
               shows_version ? source->version : "");
        for (int growth = 0; growth < HS_GROWTH_KINDS; growth++) {
            if (loaded->selector.withheld[growth])
                printf("\"%s\" is withheld; ", hs_growth_keys[growth]);
            is_ok &= !loaded->selector.withheld[growth];
        }
        if (loaded->triton.has_misfit)
            printf(HS_TRITON_CONFIG " does not fit the model; ");
        is_ok &= !loaded->triton.has_misfit;
        fputs(is_ok ? "ok; " : "", stdout);
        if (task->refusal)
            printf("%s are refused; ", task->takes_photos ? "photos" : "texts");
        if (task->kind)
            printf("%s for %s; ", task->takes_photos ? "it takes photos" : "a text was run",
                   hs_model_task_names[task->kind]);
        if (listed == 0)
            puts("no shapes are listed, so variants will be compiled on demand");
        else
            printf("%zu variant%s compiled and run\n", listed, listed == 1 ? "" : "s");
    } else {
        hs_blame_source(source, &err);
        hs_log(HS_LOG_ERROR, "%s", err.message);
        hs_loaded_model_free(loaded);
    }
    hs_workspace_trim(loader->runner.workspace);
    fflush(stdout);
    return is_ok;
}

static bool has_other_versions(const hs_sources *sources, size_t index)
{
    const hs_source *source = &sources->items[index];

    return (index > 0 && strcmp(source[-1].name, source->name) == 0) ||
           (index + 1 < sources->count && strcmp(source[1].name, source->name) == 0);
}

static hs_status check_credentials(const hs_config *config, hs_error *err)
{
    hs_credentials credentials = {.config = config};
    const hs_status status = hs_credentials_read(&credentials, err);

    hs_credentials_free(&credentials);
    return status;
}

/* As in the server, the models of the start-up must fit together, and each of the others beside them. Returns
 * how many failed. */
static size_t check_models(const hs_loader *loader, const hs_sources *sources, hs_loaded_model *models)
{
    size_t failures = 0;

    hs_memory_leave_headroom(hs_load_headroom(loader->config));
    for (int on_demand = 0; on_demand <= 1; on_demand++) {
        for (size_t i = 0; i < sources->count; i++) {
            if (hs_load_policy_read(loader->config, &sources->items[i], NULL).is_on_demand != on_demand)
                continue;
            failures += !check_model(loader, &sources->items[i], has_other_versions(sources, i), &models[i]);
            if (on_demand)
                hs_loaded_model_free(&models[i]);
        }
    }
    for (size_t i = 0; i < sources->count; i++)
        hs_loaded_model_free(&models[i]);
    return failures;
}

static hs_status check(const hs_invocation *invocation, hs_error *err)
{
    const hs_sources *sources = invocation->sources;
    hs_loader loader = {.config = invocation->config, .devices = invocation->devices, .warms_up = true};

    HS_TRY(check_credentials(invocation->config, err));
    HS_TRY(hs_workspace_create(&loader.runner.workspace, err));

    hs_loaded_model *models = calloc(sources->count + 1, sizeof *models);
    const size_t failures = models ? check_models(&loader, sources, models) : 0;

    hs_workspace_free(loader.runner.workspace);
    if (!models)
        return hs_out_of_memory(err);
    free(models);
    if (failures > 0)
        return hs_fail(err, HS_INVALID, "%zu of %zu models failed", failures, sources->count);
    return HS_OK;
}

const hs_command hs_command_check = {
    .name = "check",
    .summary = "load and compile everything, then exit 0 or 1",
    .usage.description =
        "Does all that serve does at start-up, except listen: reads the settings, loads each model,\n"
        "and compiles and runs its listed variants. It reports every model, then exits 0 or 1.\n"
        "It also exits 1 if a model's padding or batching cannot be shown to be safe, or if a\n"
        "part of its config.pbtxt does not fit it.\n",
    .usage.examples = "  hotshape check /var/lib/hotshape/models\n"
                      "  hotshape check --config /etc/hotshape/hotshape.json\n",
    .run = check,
};
