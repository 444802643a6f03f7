#include "daemon/server/service.h"

#include "daemon/server/metrics.h"

static hs_status check_running(const hs_exchange *exchange, hs_error *err)
{
    return exchange->during_drain ? hs_fail(err, HS_UNAVAILABLE, "the server is stopping") : HS_OK;
}

static hs_status check_serving(const hs_entry *entry, const hs_exchange *exchange, hs_error *err)
{
    HS_TRY(check_running(exchange, err));
    return hs_entry_check_ready(entry, err);
}

static hs_reply server_ready(const hs_service *service, const hs_exchange *exchange)
{
    hs_error err;
    bool ready = check_running(exchange, &err) == HS_OK &&
                 hs_repository_check_ready(&service->repository, &err) == HS_OK;

    return hs_reply_server_ready(ready ? NULL : &err);
}

static hs_reply model_list(const hs_repository *repository)
{
    json_t *names = json_array();

    for (size_t i = 0; i < repository->count; i++)
        hs_json_push(&names, json_string(repository->entries[i].id.name));
    return hs_reply_model_list(names);
}

static hs_reply about_model(const hs_service *service, const hs_route *route, const hs_exchange *exchange)
{
    hs_entry *entry;
    hs_error err;

    if (hs_repository_find(&service->repository, route->model, route->version, &entry, &err) != HS_OK)
        return hs_reply_error(&err);

    bool ready = check_serving(entry, exchange, &err) == HS_OK;

    if (route->action == HS_MODEL_STATUS)
        return hs_reply_model_status(entry->id, !ready && entry->state == HS_LOADING, ready ? NULL : &err);
    if (route->action == HS_MODEL_READY)
        return hs_reply_model_ready(entry->id, ready ? NULL : &err);
    return ready ? hs_reply_model_metadata(entry->id, hs_model_signature(entry->model))
                 : hs_reply_error(&err);
}

static void infer(hs_service *service, const hs_route *route, hs_exchange *exchange)
{
    hs_entry *entry;
    hs_error err;

    if (hs_repository_find(&service->repository, route->model, route->version, &entry, &err) != HS_OK)
        hs_answer_counted(&service->strays, exchange, hs_reply_error(&err));
    else if (exchange->fault)
        hs_answer_counted(&entry->stats, exchange, hs_reply_error(exchange->fault));
    else if (check_serving(entry, exchange, &err) != HS_OK)
        hs_answer_counted(&entry->stats, exchange, hs_reply_error(&err));
    else
        hs_scheduler_submit(&service->scheduler, entry, route->action == HS_MODEL_PREDICT ? HS_V1 : HS_V2,
                            exchange);
}

static hs_reply query(const hs_service *service, const hs_route *route, const hs_exchange *exchange)
{
    if (exchange->fault)
        return hs_reply_error(exchange->fault);
    switch (route->action) {
    case HS_SERVER_METADATA:
        return hs_reply_server_metadata();
    case HS_SERVER_LIVE:
        return hs_reply_server_live();
    case HS_SERVER_READY:
        return server_ready(service, exchange);
    case HS_MODEL_LIST:
        return model_list(&service->repository);
    case HS_METRICS:
        return hs_reply_metrics(&service->repository, &service->strays);
    default:
        return about_model(service, route, exchange);
    }
}

void hs_service_handle(void *context, hs_exchange *exchange)
{
    hs_service *service = context;
    hs_route route;
    hs_reply refusal;

    if (!hs_route_find(exchange->method, exchange->path, &route, &refusal))
        hs_http_answer(exchange, refusal);
    else if (route.action == HS_MODEL_INFER || route.action == HS_MODEL_PREDICT)
        infer(service, &route, exchange);
    else
        hs_http_answer(exchange, query(service, &route, exchange));
}
