#include "daemon/server/service.h"

#include <string.h>

#include "api/control.h"
#include "daemon/server/metrics.h"
#include "daemon/server/queries.h"
#include "daemon/server/status.h"
#include "daemon/ui/page.h"

/* One request, once it is routed. */
struct call {
    hs_service *service;
    hs_exchange *exchange;
    hs_route route;
    hs_role role;
};

/* Access */

static hs_role role_of(const hs_service *service, const hs_exchange *exchange)
{
    return exchange->is_for_monitoring ? HS_MONITOR
                                       : hs_credentials_role(&service->credentials, exchange->key);
}

static hs_reply refuse_role(const struct call *call)
{
    const hs_credentials *credentials = &call->service->credentials;
    const char *key = call->exchange->key;

    if (call->exchange->is_foreign)
        return hs_reply_refusal(HS_HTTP_FORBIDDEN, call->exchange->fault->message);
    if (call->exchange->is_for_monitoring)
        return hs_reply_refusal(HS_HTTP_NOT_FOUND, "this address serves only health and metrics");
    if (call->role == HS_CLIENT && !credentials->config->admin_keys_file)
        return hs_reply_refusal(HS_HTTP_FORBIDDEN,
                                "loading and unloading are off; the server's admin_keys_file turns them on");
    if (hs_keys_have(&credentials->client_keys, key))
        return hs_reply_refusal(HS_HTTP_FORBIDDEN,
                                "this route needs an admin key, and that key is a client's");
    return hs_reply_refusal(HS_HTTP_NO_CREDENTIALS,
                            key ? "the bearer key is not one that the server knows"
                                : "this route needs a key; send the header \"Authorization: Bearer KEY\"");
}

/* The page needs no key, but where only health and metrics are served it could show nothing. */
static bool is_allowed(const struct call *call)
{
    const bool is_page = call->route.action == HS_PAGE || call->route.action == HS_PAGE_FILE;

    return call->role >= call->route.role && !call->exchange->is_foreign &&
           !(is_page && call->exchange->is_for_monitoring);
}

static bool is_inference(const hs_route *route)
{
    return route->action == HS_MODEL_INFER || route->action == HS_MODEL_PREDICT;
}

static bool find_route(const hs_service *service, const hs_exchange *exchange, hs_route *out,
                       hs_reply *refusal)
{
    if (!hs_route_find(exchange->method, exchange->path, out, refusal))
        return false;
    hs_repository_resolve(&service->repository, out->model);
    return true;
}

/* The server holds no body for a stranger, and no large one for a queue that is full. */
static hs_body_verdict screen(void *context, const hs_exchange *exchange, size_t length, hs_error *fault)
{
    const size_t least_screened = 64 << 10;
    const hs_service *service = context;
    hs_reply refusal = {0};
    hs_route route;
    hs_entry *entry;

    if (role_of(service, exchange) < HS_CLIENT)
        return HS_REFUSE_BODY;

    const bool is_needless =
        length >= least_screened && length <= service->repository.config->max_body_bytes &&
        find_route(service, exchange, &route, &refusal) && is_inference(&route) &&
        hs_repository_find(&service->repository, route.model, route.version, &entry, fault) == HS_OK &&
        hs_scheduler_check_room(&service->scheduler, entry, fault) != HS_OK;

    hs_buffer_free(&refusal.body);
    return is_needless ? HS_DISCARD_BODY : HS_READ_BODY;
}

/* Health */

static hs_status check_running(const struct call *call, hs_error *err)
{
    return call->exchange->during_drain ? hs_fail(err, HS_UNAVAILABLE, "the server is stopping") : HS_OK;
}

/* A server that is leaving still answers, but wants no more. */
static hs_status check_staying(const struct call *call, hs_error *err)
{
    return hs_http_is_leaving(call->service->http) ? hs_fail(err, HS_UNAVAILABLE, "the server is stopping")
                                                   : HS_OK;
}

/* Gives the entry even if it is not ready. */
static hs_status find_ready(const struct call *call, hs_entry **out, hs_error *err)
{
    hs_entry *entry;

    *out = NULL;
    HS_TRY(
        hs_repository_find(&call->service->repository, call->route.model, call->route.version, &entry, err));
    *out = entry;
    HS_TRY(check_running(call, err));
    return hs_entry_check_ready(entry, err);
}

/* The reason names models and files. */
static const hs_error *fit_to_show(const struct call *call, hs_error *why_not)
{
    if (call->role == HS_ANYONE)
        hs_error_set(why_not, why_not->status, "not ready; the reason is shown to a client that has a key");
    return why_not;
}

/* NULL if the server is ready; else `err`, with the reason. */
static const hs_error *why_not_ready(const struct call *call, hs_error *err)
{
    const bool is_ready = check_staying(call, err) == HS_OK &&
                          hs_repository_check_ready(&call->service->repository, err) == HS_OK;

    return is_ready ? NULL : fit_to_show(call, err);
}

static hs_reply model_ready(const struct call *call)
{
    hs_entry *entry;
    hs_error err;
    const bool is_ready = find_ready(call, &entry, &err) == HS_OK && check_staying(call, &err) == HS_OK;

    return hs_reply_model_ready(call->route.model, is_ready ? NULL : fit_to_show(call, &err));
}

/* Routes that are answered at once */

static hs_reply about_model(const struct call *call)
{
    const hs_repository *repository = &call->service->repository;
    hs_entry *entry;
    hs_error err;
    const bool is_ready = find_ready(call, &entry, &err) == HS_OK;

    if (!entry)
        return hs_reply_error(&err);
    if (call->route.action == HS_MODEL_STATUS)
        return hs_query_status(repository, &call->route, is_ready ? NULL : &err);
    if (!is_ready)
        return hs_reply_error(&err);
    switch (call->route.action) {
    case HS_MODEL_CONFIG:
        return hs_reply_model_config(&entry->edition->served.face);
    case HS_MODEL_SIGNATURE:
        return hs_reply_model_signature(&entry->edition->served.face);
    case HS_MODEL_STATISTICS:
        return hs_query_statistics(repository, &call->route);
    default:
        return hs_query_metadata(entry, &call->route);
    }
}

/* A model that is named "stats" keeps its route. */
static hs_reply server_statistics(struct call *call)
{
    size_t versions;

    hs_repository_versions(&call->service->repository, "stats", &versions);
    if (versions == 0)
        return hs_query_statistics(&call->service->repository, &call->route);
    call->route = (hs_route){.action = HS_MODEL_METADATA, .model = "stats"};
    return about_model(call);
}

/* Routes that may be answered later */

static void infer(const struct call *call)
{
    hs_service *service = call->service;
    hs_exchange *exchange = call->exchange;
    hs_entry *entry;
    hs_error err;
    const bool is_ready = find_ready(call, &entry, &err) == HS_OK;

    if (!is_allowed(call))
        hs_answer_counted(&service->strays, exchange, refuse_role(call));
    else if (!entry)
        hs_answer_counted(&service->strays, exchange, hs_reply_error(&err));
    else if (exchange->fault || !is_ready)
        hs_answer_counted(&entry->stats, exchange, hs_reply_error(exchange->fault ? exchange->fault : &err));
    else
        hs_scheduler_submit(&service->scheduler, entry,
                            call->route.action == HS_MODEL_PREDICT ? HS_V1 : HS_V2, exchange);
}

static void report_variants(const struct call *call)
{
    hs_entry *entry;
    hs_error err;

    if (find_ready(call, &entry, &err) == HS_OK)
        hs_report_variants(&call->service->reporter, entry, &call->route, call->exchange);
    else
        hs_http_answer(call->exchange, hs_reply_error(&err));
}

static void order(const struct call *call, hs_order_kind kind)
{
    hs_error err;

    if (hs_load_request_check(hs_body_view(&call->exchange->body), &err) == HS_OK)
        hs_updater_order(&call->service->updater, kind, call->route.model, call->exchange);
    else
        hs_http_answer(call->exchange, hs_reply_error(&err));
}

/* Every route has its case here, or the compiler objects. */
static void serve(struct call *call)
{
    hs_service *service = call->service;
    hs_reply reply;
    hs_error err;

    switch (call->route.action) {
    case HS_SERVER_METADATA:
        reply = hs_reply_server_metadata();
        break;
    case HS_SERVER_LIVE:
        reply = hs_reply_server_live();
        break;
    case HS_SERVER_ALIVE:
        reply = hs_reply_server_alive();
        break;
    case HS_SERVER_READY:
        reply = hs_reply_server_ready(why_not_ready(call, &err));
        break;
    case HS_SERVER_STATISTICS:
        reply = server_statistics(call);
        break;
    case HS_OPENAPI:
        reply = hs_reply_openapi();
        break;
    case HS_METRICS:
        reply = hs_reply_metrics(&service->repository, &service->strays, hs_http_measure(service->http),
                                 service->start_seconds);
        break;
    case HS_MODEL_LIST:
        reply = hs_query_model_list(&service->repository);
        break;
    case HS_MODEL_READY:
        reply = model_ready(call);
        break;
    case HS_MODEL_METADATA:
    case HS_MODEL_SIGNATURE:
    case HS_MODEL_CONFIG:
    case HS_MODEL_STATUS:
    case HS_MODEL_STATISTICS:
        reply = about_model(call);
        break;
    case HS_PAGE:
        reply = hs_reply_page(call->exchange->path);
        break;
    case HS_PAGE_FILE:
        reply = hs_reply_page_file(call->route.item);
        break;
    case HS_PAGE_STATUS:
        reply = hs_reply_status(service, why_not_ready(call, &err));
        break;
    case HS_MODEL_INFER:
    case HS_MODEL_PREDICT:
        infer(call);
        return;
    case HS_MODEL_VARIANTS:
    case HS_PAGE_MODEL:
    case HS_PAGE_VARIANT:
        report_variants(call);
        return;
    case HS_REPOSITORY_INDEX:
        hs_report_index(&service->reporter, call->exchange);
        return;
    case HS_REPOSITORY_LOAD:
        order(call, HS_LOAD_ONE);
        return;
    case HS_REPOSITORY_UNLOAD:
        order(call, HS_UNLOAD_ONE);
        return;
    }
    hs_http_answer(call->exchange, reply);
}

static void handle(void *service, hs_exchange *exchange)
{
    struct call call = {.service = service, .exchange = exchange, .role = role_of(service, exchange)};
    hs_reply refusal;

    if (!find_route(service, exchange, &call.route, &refusal))
        hs_http_answer(exchange, refusal);
    else if (is_inference(&call.route) || (is_allowed(&call) && !exchange->fault))
        serve(&call); /* an inference makes its own refusals, since they are counted */
    else
        hs_http_answer(exchange, is_allowed(&call) ? hs_reply_error(exchange->fault) : refuse_role(&call));
}

hs_http_handler hs_service_handler(hs_service *service)
{
    return (hs_http_handler){.screen = screen, .handle = handle, .context = service};
}
