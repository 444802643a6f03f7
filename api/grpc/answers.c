#include "api/grpc/answers.h"

#include "api/json/json_load.h"
#include "api/triton/schema.h"

#define LIST .is_repeated = true
#define DURATION HS_PB_MESSAGE, duration

/* clang-format off */
const hs_pb_member hs_grpc_nothing[] = {{0}};
const hs_pb_member hs_grpc_readiness[] = {{"ready", 1, HS_PB_BOOL}, {0}};
const hs_pb_member hs_grpc_model_config[] = {{"", 1, HS_PB_MESSAGE, hs_triton_config_type}, {0}};

const hs_pb_member hs_grpc_health[] = {
    {"status", 1, HS_PB_ENUM, .values = (const char *const[]){"UNKNOWN", "SERVING", "NOT_SERVING", NULL}},
    {0},
};

const hs_pb_member hs_grpc_server_metadata[] = {
    {"name", 1, HS_PB_STRING},
    {"version", 2, HS_PB_STRING},
    {"extensions", 3, HS_PB_STRING, LIST},
    {0},
};

static const hs_pb_member port[] = {
    {"name", 1, HS_PB_STRING},
    {"datatype", 2, HS_PB_STRING},
    {"shape", 3, HS_PB_INT64, LIST},
    {0},
};

const hs_pb_member hs_grpc_model_metadata[] = {
    {"name", 1, HS_PB_STRING},
    {"versions", 2, HS_PB_STRING, LIST},
    {"platform", 3, HS_PB_STRING},
    {"inputs", 4, HS_PB_MESSAGE, port, LIST},
    {"outputs", 5, HS_PB_MESSAGE, port, LIST},
    {0},
};

const hs_pb_member hs_grpc_index[] = {
    {"", 1, HS_PB_MESSAGE, HS_PB_TYPE({"name", 1, HS_PB_STRING}, {"version", 2, HS_PB_STRING},
                                      {"state", 3, HS_PB_STRING}, {"reason", 4, HS_PB_STRING}), LIST},
    {0},
};

static const hs_pb_member duration[] = {{"count", 1, HS_PB_UINT64}, {"ns", 2, HS_PB_UINT64}, {0}};

static const hs_pb_member model_statistics[] = {
    {"name", 1, HS_PB_STRING},
    {"version", 2, HS_PB_STRING},
    {"last_inference", 3, HS_PB_UINT64},
    {"inference_count", 4, HS_PB_UINT64},
    {"execution_count", 5, HS_PB_UINT64},
    {"inference_stats", 6, HS_PB_MESSAGE,
     HS_PB_TYPE({"success", 1, DURATION}, {"fail", 2, DURATION}, {"queue", 3, DURATION},
                {"compute_input", 4, DURATION}, {"compute_infer", 5, DURATION}, {"compute_output", 6, DURATION},
                {"cache_hit", 7, DURATION}, {"cache_miss", 8, DURATION})},
    {"batch_stats", 7, HS_PB_MESSAGE,
     HS_PB_TYPE({"batch_size", 1, HS_PB_UINT64}, {"compute_input", 2, DURATION}, {"compute_infer", 3, DURATION},
                {"compute_output", 4, DURATION}), LIST},
    {"memory_usage", 8, HS_PB_MESSAGE,
     HS_PB_TYPE({"type", 1, HS_PB_STRING}, {"id", 2, HS_PB_INT64}, {"byte_size", 3, HS_PB_UINT64}), LIST},
    {0},
};

const hs_pb_member hs_grpc_statistics[] = {{"model_stats", 1, HS_PB_MESSAGE, model_statistics, LIST}, {0}};
/* clang-format on */

void hs_grpc_restate(hs_message *message, const hs_pb_member *type)
{
    hs_buffer wire = {0};
    json_t *document = NULL;
    json_error_t fault;
    hs_error err;

    if (message->body.failed || message->body.length == 0)
        return;
    hs_json_load(message->body.data, message->body.length, 0, &document, &fault, &err);
    if (type->name && !*type->name)
        document = json_pack("{so}", "", document);
    wire.failed = !document;
    hs_pb_write_json(&wire, type, document);
    json_decref(document);
    hs_buffer_free(&message->body);
    message->body = wire;
}
