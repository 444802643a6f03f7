#include "daemon/repository/plan.h"

#include <stdlib.h>
#include <string.h>

static bool is_same_source(const hs_source *known, const hs_source *found)
{
    return strcmp(known->location.text, found->location.text) == 0 &&
           known->has_version_folder == found->has_version_folder &&
           ((!known->configured && !found->configured) || json_equal(known->configured, found->configured));
}

hs_status hs_update_plan_draft(hs_update_plan *plan, const hs_repository *repository,
                               hs_thoroughness thoroughness, hs_error *err)
{
    plan->items = calloc(plan->sources.count + 1, sizeof *plan->items);
    if (!plan->items)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < plan->sources.count; i++) {
        const hs_source *source = &plan->sources.items[i];
        const hs_model_version *model = hs_repository_version(repository, source->name, source->version);
        hs_update_plan_item *item = &plan->items[i];

        item->is_due = !model || thoroughness == HS_IN_ANY_CASE ||
                       (thoroughness == HS_IF_CHANGED_OR_FAILED && model->failure.status != HS_OK) ||
                       !is_same_source(&model->source, source);
        if (!item->is_due)
            item->watch = hs_watch_copy(&model->watch);
    }
    return HS_OK;
}

void hs_update_plan_complete(hs_update_plan *plan, const hs_config *config, double quiet_seconds)
{
    for (size_t i = 0; i < plan->sources.count; i++) {
        hs_update_plan_item *item = &plan->items[i];

        item->is_due = item->is_due || hs_watch_has_changed(&item->watch, quiet_seconds);
        hs_watch_free(&item->watch);
        if (item->is_due)
            item->policy = hs_load_policy_read(config, &plan->sources.items[i], &item->watch);
    }
}

void hs_update_plan_free(hs_update_plan *plan)
{
    for (size_t i = 0; plan->items && i < plan->sources.count; i++)
        hs_watch_free(&plan->items[i].watch);
    free(plan->items);
    plan->items = NULL;
    hs_sources_free(&plan->sources);
}
