/* grpc.c - the table of gRPC's methods. Most take the names out of their message, and go on to the handler of
 * the same HTTP route. */
#include "api/grpc/answers.h"
#include "api/grpc/codec.h"
#include "api/grpc/fields.h"
#include "api/oip/repository_requests.h"
#include "daemon/handlers/search.h"

enum {
    MOST_ECHOED_ID_BYTES = 4096, /* in a stream's error */
};

/* Takes what it needs from a call's message, and goes on. */
typedef hs_status message_reader(const hs_routed_request *request, const hs_grpc_outline *message,
                                 hs_error *err);

typedef struct grpc_route {
    hs_grpc_method method;
    hs_route route;
    message_reader *read; /* NULL if the message has nothing to read */
} grpc_route;

static hs_status read_names(const hs_grpc_outline *message, hs_path_names *out, hs_error *err)
{
    HS_TRY(hs_grpc_read_name(message->last[HS_GRPC_MODEL_NAME], "name", out->model, err));
    return hs_grpc_read_name(message->last[HS_GRPC_MODEL_VERSION], "version", out->version, err);
}

static void handle_named(hs_routed_request request, hs_path_names *names)
{
    request.names = names;
    hs_repository_resolve(&request.service->repository, names->model);
    hs_call_handler(request.route->handler, &request);
}

/* Inferences */

static hs_status find_model(hs_request_body body, hs_found *out, hs_error *err)
{
    hs_grpc_outline message;

    HS_TRY(hs_grpc_outline_read(&message, body, err));
    out->parsed_bytes = body.length - message.raw_bytes;
    return read_names(&message, &out->names, err);
}

static hs_status find_model_and_id(hs_request_body body, hs_found *out, hs_error *err)
{
    hs_grpc_outline message;

    HS_TRY(hs_grpc_outline_read(&message, body, err));
    /* The decoder will report an id that is not text. */
    if (message.last[HS_GRPC_ID].size <= MOST_ECHOED_ID_BYTES &&
        hs_grpc_read_text(message.last[HS_GRPC_ID], &out->id, err) == HS_NO_MEMORY)
        return HS_NO_MEMORY;
    return find_model(body, out, err);
}

static void infer(hs_routed_request request, hs_found *found, const hs_error *failure)
{
    HS_CONTAINER_OF(request.exchange, hs_grpc_request, exchange)->id = json_incref(found->id);
    request.exchange->body.json_length = found->parsed_bytes;
    if (failure)
        hs_refuse_inference(&request, &request.service->unattributed, hs_reply_error(failure));
    else
        handle_named(request, &found->names);
}

/* Stepping over a field takes no longer for a large one, and their number is limited. */
static const hs_searcher unary_searcher = {.find = find_model, .go_on = infer, .most_quick_bytes = SIZE_MAX},
                         stream_searcher = {
                             .find = find_model_and_id, .go_on = infer, .most_quick_bytes = SIZE_MAX};

/* Health. Not being ready is an answer, and no error. */

static void answer_readiness(const hs_routed_request *request, bool is_ready)
{
    hs_answer(request->exchange, hs_reply_json(HS_HTTP_OK, json_pack("{sb ss}", "ready", is_ready, "status",
                                                                     is_ready ? "SERVING" : "NOT_SERVING")));
}

static void handle_live(const hs_routed_request *request)
{
    answer_readiness(request, hs_liveness_check(&request->service->liveness, &(hs_error){0}) == HS_OK);
}

static void handle_ready(const hs_routed_request *request)
{
    answer_readiness(request, !hs_why_not_ready(request, &(hs_error){0}));
}

static void handle_model_ready(const hs_routed_request *request)
{
    answer_readiness(request, !hs_why_model_not_ready(request, &(hs_error){0}));
}

/* Triton ignores the service's name. One name is ours, for Kubernetes' other probe. */
static hs_status read_service(const hs_routed_request *request, const hs_grpc_outline *message, hs_error *err)
{
    (void)err;
    (hs_pb_is(message->last[1], "liveness") ? handle_live : handle_ready)(request);
    return HS_OK;
}

/* Models */

static hs_status read_model(const hs_routed_request *request, const hs_grpc_outline *message, hs_error *err)
{
    hs_path_names names = {0};

    HS_TRY(read_names(message, &names, err));
    handle_named(*request, &names);
    return HS_OK;
}

static hs_status read_index(const hs_routed_request *request, const hs_grpc_outline *message, hs_error *err)
{
    (void)err;
    hs_report_index(request, hs_pb_number(message->whole, 2, false));
    return HS_OK;
}

static hs_status read_operation(const hs_routed_request *request, const hs_grpc_outline *message,
                                hs_error *err)
{
    hs_path_names names = {0};
    json_t *parameters;

    HS_TRY(hs_grpc_read_name(message->last[2], "name", names.model, err));
    if (!*names.model)
        return hs_fail(err, HS_INVALID, "the request has no model_name");

    hs_status status = hs_grpc_read_parameters(message->whole, 3, &parameters, err);

    if (status == HS_OK)
        status = hs_load_parameters_check(parameters, err);
    json_decref(parameters);
    HS_TRY(status);
    /* The route's handler would read it as JSON. */
    hs_body_free(&request->exchange->body);
    handle_named(*request, &names);
    return HS_OK;
}

/* The table */

#define INFERENCE(name) "/inference.GRPCInferenceService/" name
#define HEALTH(name) "/grpc.health.v1.Health/" name
#define ROUTE(who, handle)                                                                                   \
    {                                                                                                        \
        .role = (who), .handler = (handle)                                                                   \
    }
#define INFERRING(with)                                                                                      \
    {                                                                                                        \
        .role = HS_CLIENT, .handler = hs_handle_inference, .codec = &(with)                                  \
    }

/* clang-format off */
static const grpc_route routes[] = {
    {{INFERENCE("ModelInfer")},                             INFERRING(hs_grpc_codec)},
    {{INFERENCE("ModelStreamInfer"), NULL, HS_GRPC_STREAM}, INFERRING(hs_grpc_stream_codec)},
    {{HEALTH("Check"),               hs_grpc_health},       ROUTE(HS_ANYONE, NULL), read_service},
    {{HEALTH("Watch"), hs_grpc_health, HS_GRPC_WATCH},      ROUTE(HS_ANYONE, NULL), read_service},
    {{INFERENCE("ServerLive"),       hs_grpc_readiness},    ROUTE(HS_ANYONE, handle_live)},
    {{INFERENCE("ServerReady"),      hs_grpc_readiness},    ROUTE(HS_ANYONE, handle_ready)},
    {{INFERENCE("ModelReady"),       hs_grpc_readiness},    ROUTE(HS_ANYONE, handle_model_ready), read_model},
    {{INFERENCE("ServerMetadata"), hs_grpc_server_metadata}, ROUTE(HS_CLIENT, hs_handle_server_metadata)},
    {{INFERENCE("ModelMetadata"), hs_grpc_model_metadata},  ROUTE(HS_CLIENT, hs_handle_model_metadata), read_model},
    {{INFERENCE("ModelConfig"),      hs_grpc_model_config}, ROUTE(HS_CLIENT, hs_handle_model_config), read_model},
    {{INFERENCE("ModelStatistics"),  hs_grpc_statistics},   ROUTE(HS_CLIENT, hs_handle_statistics), read_model},
    {{INFERENCE("RepositoryIndex"),  hs_grpc_index},        ROUTE(HS_CLIENT, NULL), read_index},
    {{INFERENCE("RepositoryModelLoad"),   hs_grpc_nothing}, ROUTE(HS_ADMIN, hs_handle_load), read_operation},
    {{INFERENCE("RepositoryModelUnload"), hs_grpc_nothing}, ROUTE(HS_ADMIN, hs_handle_unload), read_operation},
    {{INFERENCE("SystemSharedMemoryStatus"),     hs_grpc_nothing}, ROUTE(HS_CLIENT, hs_handle_regions)},
    {{INFERENCE("CudaSharedMemoryStatus"),       hs_grpc_nothing}, ROUTE(HS_CLIENT, hs_handle_regions)},
    {{INFERENCE("SystemSharedMemoryUnregister"), hs_grpc_nothing}, ROUTE(HS_CLIENT, hs_handle_unregister)},
    {{INFERENCE("CudaSharedMemoryUnregister"),   hs_grpc_nothing}, ROUTE(HS_CLIENT, hs_handle_unregister)},
    {{INFERENCE("SystemSharedMemoryRegister"), .refusal = HS_NO_SHARED_MEMORY}},
    {{INFERENCE("CudaSharedMemoryRegister"),   .refusal = HS_NO_SHARED_MEMORY}},
    {{INFERENCE("TraceSetting"), .refusal = "the server makes no traces; its access log has each trace's id"}},
    {{INFERENCE("LogSettings"),  .refusal = "the log is set by the server's log_level and log_format"}},
};
/* clang-format on */

static const hs_grpc_method *find(const char *path)
{
    for (size_t i = 0; i < HS_COUNT_OF(routes); i++)
        if (strcmp(routes[i].method.path, path) == 0)
            return &routes[i].method;
    return NULL;
}

static const grpc_route *route_of(const hs_grpc_method *method)
{
    return (const grpc_route *)method;
}

static bool admits(void *context, const hs_grpc_method *method, const char *key)
{
    const hs_service *service = context;

    return hs_credentials_role(&service->credentials, key) >= route_of(method)->route.role;
}

static hs_status read_message(const hs_routed_request *request, message_reader *read, hs_buffer *inflated,
                              hs_error *err)
{
    hs_request_body body = hs_body_contents(&request->exchange->body);
    hs_grpc_outline message;

    if (body.coding != HS_IDENTITY && body.length > 0) {
        HS_TRY(
            hs_inflate(body.bytes, body.length, body.coding, 0, HS_GRPC_SMALL_MESSAGE_BYTES, inflated, err));
        body = (hs_request_body){.bytes = inflated->data, .length = inflated->length};
    }
    HS_TRY(hs_grpc_outline_read(&message, body, err));
    return read(request, &message, err);
}

static void handle(void *context, hs_grpc_request *call)
{
    static const hs_path_names no_names;
    const grpc_route *row = route_of(call->method);
    hs_service *service = context;
    const hs_routed_request request = {.service = service,
                                       .exchange = &call->exchange,
                                       .route = &row->route,
                                       .names = &no_names,
                                       .role =
                                           hs_credentials_role(&service->credentials, call->exchange.key)};
    hs_buffer inflated = {0};
    hs_error err;

    if (hs_refuse_if_unfit(&request))
        return;
    if (row->route.codec)
        hs_search_body(&request, call->method->kind == HS_GRPC_STREAM ? &stream_searcher : &unary_searcher);
    else if (!row->read)
        hs_call_handler(row->route.handler, &request);
    else if (read_message(&request, row->read, &inflated, &err) != HS_OK)
        hs_answer(request.exchange, hs_reply_error(&err));
    hs_buffer_free(&inflated);
}

hs_grpc_handler hs_service_grpc_handler(hs_service *service)
{
    return (hs_grpc_handler){.find = find, .admits = admits, .handle = handle, .context = service};
}
