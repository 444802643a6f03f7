#include "daemon/server/queries.h"

#include <string.h>

const char *const hs_condition_names[HS_CONDITION_COUNT] = {"loading", "ready", "stale", "failed",
                                                            "unloaded"};

hs_condition hs_condition_of(const hs_entry *entry)
{
    if (entry->state == HS_READY)
        return entry->failure.status == HS_OK ? HS_IS_READY : HS_IS_STALE;
    return entry->state == HS_LOADING  ? HS_IS_LOADING
           : entry->state == HS_FAILED ? HS_IS_FAILED
                                       : HS_IS_UNLOADED;
}

static bool is_named(const hs_entry *entry, const hs_route *route)
{
    return (!*route->model || strcmp(entry->name, route->model) == 0) &&
           (!*route->version || strcmp(entry->version, route->version) == 0);
}

hs_reply hs_query_model_list(const hs_repository *repository)
{
    json_t *names = json_array();
    const char *last = "";

    for (const hs_repository_row *row = repository->rows; row < repository->rows + repository->count; row++)
        if (row->entry->state != HS_UNLOADED && strcmp(row->name, last) != 0)
            hs_json_push(&names, json_string(last = row->name));
    return hs_reply_model_list(names);
}

hs_reply hs_query_statistics(const hs_repository *repository, const hs_route *route)
{
    hs_reply reply = {.status = HS_HTTP_OK, .content_type = HS_JSON_TYPE};
    const char *separator = "";

    hs_buffer_append_text(&reply.body, "{\"model_stats\":[");
    for (size_t i = 0; i < repository->count; i++) {
        const hs_entry *entry = repository->rows[i].entry;

        if (!entry->edition || !is_named(entry, route))
            continue;
        hs_buffer_append_text(&reply.body, separator);
        hs_statistics_write(&reply.body, hs_entry_id(entry), &entry->stats.statistics,
                            hs_model_weight_bytes(entry->edition->served.model));
        separator = ",";
    }
    hs_buffer_append_text(&reply.body, "]}");
    return reply;
}

hs_reply hs_query_status(const hs_repository *repository, const hs_route *route, const hs_error *why_not)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(repository, route->model, &count);
    json_t *statuses = json_array();

    for (size_t i = 0; i < count; i++) {
        const hs_entry *entry = versions[i].entry;
        hs_error own;
        const hs_error *reason = hs_entry_check_ready(entry, &own) != HS_OK ? &own : why_not;

        if (is_named(entry, route))
            hs_json_push(&statuses,
                         hs_json_version_status(hs_entry_id(entry),
                                                reason && entry->edition ? HS_UNLOADED : entry->state,
                                                reason ? reason->message : NULL));
    }
    return hs_reply_model_status(route->model, statuses, why_not);
}

hs_reply hs_query_metadata(const hs_entry *entry, const hs_route *route)
{
    size_t count;
    const hs_repository_row *versions = hs_repository_versions(entry->repository, entry->name, &count);
    json_t *ready = json_array();

    while (count-- > 0)
        if (versions[count].entry->edition && is_named(versions[count].entry, route))
            hs_json_push(&ready, json_string(versions[count].entry->version));
    return hs_reply_model_metadata(&entry->edition->served.face, ready);
}
