#include "daemon/handlers/service.h"

#include "daemon/handlers/handlers.h"

static hs_role role_of(const hs_service *service, const hs_exchange *exchange)
{
    return exchange->is_for_monitoring ? HS_MONITOR
                                       : hs_credentials_role(&service->credentials, exchange->key);
}

static bool is_allowed(const hs_routed_request *request)
{
    return request->role >= request->route->role && !request->exchange->is_foreign &&
           !(request->route->is_page && request->exchange->is_for_monitoring);
}

static hs_reply refuse_access(const hs_routed_request *request)
{
    const hs_credentials *credentials = &request->service->credentials;
    const char *key = request->exchange->key;

    if (request->exchange->is_foreign)
        return hs_reply_refusal(HS_HTTP_FORBIDDEN, request->exchange->fault->message);
    if (request->exchange->is_for_monitoring)
        return hs_reply_refusal(HS_HTTP_NOT_FOUND, "this address serves only health and metrics");
    if (request->role == HS_CLIENT && !credentials->config->admin_keys_file)
        return hs_reply_refusal(HS_HTTP_FORBIDDEN,
                                "loading and unloading are off; the server's admin_keys_file turns them on");
    if (hs_keys_have(&credentials->client_keys, key))
        return hs_reply_refusal(HS_HTTP_FORBIDDEN,
                                "this route needs an admin key, and that key is a client's");
    return hs_reply_refusal(HS_HTTP_NO_CREDENTIALS,
                            key ? "the bearer key is not one that the server knows"
                                : "this route needs a key; send the header \"Authorization: Bearer KEY\"");
}

static const hs_route *find_route(const hs_service *service, const hs_exchange *exchange,
                                  hs_path_names *names, hs_reply *refusal)
{
    const hs_route *route = hs_route_find(hs_routes, exchange->method, exchange->path, names, refusal);

    if (route)
        hs_repository_resolve(&service->repository, names->model);
    return route;
}

/* The server holds no body for a stranger, and no large one for a queue that is full. */
static hs_body_verdict screen(void *context, const hs_exchange *exchange, size_t length, hs_error *fault)
{
    const size_t least_screened = 64 << 10;
    const hs_service *service = context;
    hs_reply refusal = {0};
    hs_model_version *model;
    hs_path_names names;

    if (role_of(service, exchange) < HS_CLIENT)
        return HS_REFUSE_BODY;
    if (length < least_screened || length > service->repository.config->max_body_bytes)
        return HS_READ_BODY;

    const hs_route *route = find_route(service, exchange, &names, &refusal);
    const bool is_needless =
        route && route->codec &&
        hs_repository_find(&service->repository, names.model, names.version, &model, fault) == HS_OK &&
        hs_scheduler_check_room(&service->scheduler, &model->queue, fault) != HS_OK;

    hs_message_free(&refusal.message);
    return is_needless ? HS_DISCARD_BODY : HS_READ_BODY;
}

void hs_call_handler(hs_handler *handler, const hs_routed_request *request)
{
    hs_reclaiming *reclaiming = &request->service->reclaiming;

    /* Only an inference takes a reference to its instance before it takes any memory. */
    reclaiming->is_held_off = !request->route->codec;
    handler(request);
    reclaiming->is_held_off = false;
}

bool hs_refuse_if_unfit(const hs_routed_request *request)
{
    const hs_error *fault = request->exchange->fault;
    const bool is_inference = request->route->codec != NULL;

    if (!is_allowed(request) && is_inference)
        hs_refuse_inference(request, &request->service->unattributed, refuse_access(request));
    else if (!is_allowed(request))
        hs_answer(request->exchange, refuse_access(request));
    else if (fault && !is_inference)
        hs_answer(request->exchange, hs_reply_error(fault));
    else
        return false;
    return true;
}

static void handle(void *context, hs_exchange *exchange)
{
    hs_service *service = context;
    hs_path_names names;
    hs_reply refusal;
    const hs_routed_request request = {.service = service,
                                       .exchange = exchange,
                                       .route = find_route(service, exchange, &names, &refusal),
                                       .names = &names,
                                       .role = role_of(service, exchange)};

    exchange->error_form =
        request.route ? request.route->errors : hs_route_error_form(hs_routes, exchange->path);
    if (!request.route)
        hs_answer(exchange, refusal);
    else if (!hs_refuse_if_unfit(&request))
        hs_call_handler(request.route->handler, &request);
}

hs_http_handler hs_service_handler(hs_service *service)
{
    return (hs_http_handler){.screen = screen, .handle = handle, .context = service};
}
