#include "api/triton/schema.h"

#define LIST .is_repeated = true
#define CHOICE .is_choice = true
#define OF(...) HS_PB_MESSAGE, HS_PB_TYPE(__VA_ARGS__)
#define ENUM(...)                                                                                            \
    HS_PB_ENUM, .values = (const char *const[])                                                              \
    {                                                                                                        \
        __VA_ARGS__, NULL                                                                                    \
    }
#define MAP(key_kind, ...) HS_PB_MAP, HS_PB_TYPE({"key", 1, key_kind}, {"value", 2, __VA_ARGS__})
#define TEXT_MAP MAP(HS_PB_STRING, HS_PB_STRING)
#define DATA_TYPE HS_PB_ENUM, .values = data_types

/* clang-format off */
static const char *const data_types[] = {
    "TYPE_INVALID", "TYPE_BOOL", "TYPE_UINT8", "TYPE_UINT16", "TYPE_UINT32", "TYPE_UINT64", "TYPE_INT8",
    "TYPE_INT16", "TYPE_INT32", "TYPE_INT64", "TYPE_FP16", "TYPE_FP32", "TYPE_FP64", "TYPE_STRING",
    "TYPE_BF16", NULL,
};

/* Ports */

static const hs_pb_member reshape[] = {{"shape", 1, HS_PB_INT64, LIST}, {0}};

static const hs_pb_member input[] = {
    {"name", 1, HS_PB_STRING},
    {"data_type", 2, DATA_TYPE},
    {"format", 3, ENUM("FORMAT_NONE", "FORMAT_NHWC", "FORMAT_NCHW")},
    {"dims", 4, HS_PB_INT64, LIST},
    {"reshape", 5, HS_PB_MESSAGE, reshape},
    {"is_shape_tensor", 6, HS_PB_BOOL},
    {"allow_ragged_batch", 7, HS_PB_BOOL},
    {"optional", 8, HS_PB_BOOL},
    {"is_non_linear_format_io", 9, HS_PB_BOOL},
    {0},
};

static const hs_pb_member output[] = {
    {"name", 1, HS_PB_STRING},
    {"data_type", 2, DATA_TYPE},
    {"dims", 3, HS_PB_INT64, LIST},
    {"label_filename", 4, HS_PB_STRING},
    {"reshape", 5, HS_PB_MESSAGE, reshape},
    {"is_shape_tensor", 6, HS_PB_BOOL},
    {"is_non_linear_format_io", 7, HS_PB_BOOL},
    {0},
};

static const hs_pb_member batch_input[] = {
    {"kind", 1, ENUM("BATCH_ELEMENT_COUNT", "BATCH_ACCUMULATED_ELEMENT_COUNT",
                     "BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO", "BATCH_MAX_ELEMENT_COUNT_AS_SHAPE",
                     "BATCH_ITEM_SHAPE", "BATCH_ITEM_SHAPE_FLATTEN")},
    {"target_name", 2, HS_PB_STRING, LIST},
    {"data_type", 3, DATA_TYPE},
    {"source_input", 4, HS_PB_STRING, LIST},
    {0},
};

static const hs_pb_member batch_output[] = {
    {"target_name", 1, HS_PB_STRING, LIST},
    {"kind", 2, ENUM("BATCH_SCATTER_WITH_INPUT_SHAPE")},
    {"source_input", 3, HS_PB_STRING, LIST},
    {0},
};

/* Scheduling */

static const hs_pb_member queue_policy[] = {
    {"timeout_action", 1, ENUM("REJECT", "DELAY")},
    {"default_timeout_microseconds", 2, HS_PB_UINT64},
    {"allow_timeout_override", 3, HS_PB_BOOL},
    {"max_queue_size", 4, HS_PB_UINT32},
    {0},
};

static const hs_pb_member dynamic_batching[] = {
    {"preferred_batch_size", 1, HS_PB_INT32, LIST},
    {"max_queue_delay_microseconds", 2, HS_PB_UINT64},
    {"preserve_ordering", 3, HS_PB_BOOL},
    {"priority_levels", 4, HS_PB_UINT64},
    {"default_priority_level", 5, HS_PB_UINT64},
    {"default_queue_policy", 6, HS_PB_MESSAGE, queue_policy},
    {"priority_queue_policy", 7, MAP(HS_PB_UINT64, HS_PB_MESSAGE, queue_policy)},
    {0},
};

static const hs_pb_member control[] = {
    {"kind", 1, ENUM("CONTROL_SEQUENCE_START", "CONTROL_SEQUENCE_READY", "CONTROL_SEQUENCE_END",
                     "CONTROL_SEQUENCE_CORRID")},
    {"int32_false_true", 2, HS_PB_INT32, LIST},
    {"fp32_false_true", 3, HS_PB_FLOAT, LIST},
    {"data_type", 4, DATA_TYPE},
    {"bool_false_true", 5, HS_PB_BOOL, LIST},
    {0},
};

static const hs_pb_member initial_state[] = {
    {"data_type", 1, DATA_TYPE},
    {"dims", 2, HS_PB_INT64, LIST},
    {"zero_data", 3, HS_PB_BOOL, CHOICE},
    {"data_file", 4, HS_PB_STRING, CHOICE},
    {"name", 5, HS_PB_STRING},
    {0},
};

static const hs_pb_member state[] = {
    {"input_name", 1, HS_PB_STRING},
    {"output_name", 2, HS_PB_STRING},
    {"data_type", 3, DATA_TYPE},
    {"dims", 4, HS_PB_INT64, LIST},
    {"initial_state", 5, HS_PB_MESSAGE, initial_state, LIST},
    {"use_same_buffer_for_input_output", 6, HS_PB_BOOL},
    {"use_growable_memory", 7, HS_PB_BOOL},
    {0},
};

static const hs_pb_member sequence_batching[] = {
    {"max_sequence_idle_microseconds", 1, HS_PB_UINT64},
    {"control_input", 2, OF({"name", 1, HS_PB_STRING}, {"control", 2, HS_PB_MESSAGE, control, LIST}), LIST},
    {"direct", 3, OF({"max_queue_delay_microseconds", 1, HS_PB_UINT64},
                     {"minimum_slot_utilization", 2, HS_PB_FLOAT}), CHOICE},
    {"oldest", 4, OF({"max_candidate_sequences", 1, HS_PB_INT32},
                     {"preferred_batch_size", 2, HS_PB_INT32, LIST},
                     {"max_queue_delay_microseconds", 3, HS_PB_UINT64},
                     {"preserve_ordering", 4, HS_PB_BOOL}), CHOICE},
    {"state", 5, HS_PB_MESSAGE, state, LIST},
    {"iterative_sequence", 6, HS_PB_BOOL},
    {0},
};

static const hs_pb_member ensemble_step[] = {
    {"model_name", 1, HS_PB_STRING},
    {"model_version", 2, HS_PB_INT64},
    {"input_map", 3, TEXT_MAP},
    {"output_map", 4, TEXT_MAP},
    {"model_namespace", 5, HS_PB_STRING},
    {0},
};

/* Devices */

static const hs_pb_member rate_limiter[] = {
    {"resources", 1, OF({"name", 1, HS_PB_STRING}, {"global", 2, HS_PB_BOOL}, {"count", 3, HS_PB_UINT32}),
     LIST},
    {"priority", 2, HS_PB_UINT32},
    {0},
};

static const hs_pb_member instance_group[] = {
    {"name", 1, HS_PB_STRING},
    {"count", 2, HS_PB_INT32},
    {"gpus", 3, HS_PB_INT32, LIST},
    {"kind", 4, ENUM("KIND_AUTO", "KIND_GPU", "KIND_CPU", "KIND_MODEL")},
    {"profile", 5, HS_PB_STRING, LIST},
    {"rate_limiter", 6, HS_PB_MESSAGE, rate_limiter},
    {"passive", 7, HS_PB_BOOL},
    {"secondary_devices", 8, OF({"kind", 1, ENUM("KIND_NVDLA")}, {"device_id", 2, HS_PB_INT64}), LIST},
    {"host_policy", 9, HS_PB_STRING},
    {0},
};

static const hs_pb_member graph_shape[] = {{"dim", 1, HS_PB_INT64, LIST}, {0}};

static const hs_pb_member graph_spec[] = {
    {"batch_size", 1, HS_PB_INT32},
    {"input", 2, MAP(HS_PB_STRING, HS_PB_MESSAGE, graph_shape)},
    {"graph_lower_bound", 3, OF({"batch_size", 1, HS_PB_INT32},
                                {"input", 2, MAP(HS_PB_STRING, HS_PB_MESSAGE, graph_shape)})},
    {0},
};

static const hs_pb_member plug_in[] = {{"name", 1, HS_PB_STRING}, {"parameters", 2, TEXT_MAP}, {0}};
static const hs_pb_member enabling[] = {{"enable", 1, HS_PB_BOOL}, {0}};

static const hs_pb_member optimization[] = {
    {"graph", 1, OF({"level", 1, HS_PB_INT32})},
    {"priority", 2, ENUM("PRIORITY_DEFAULT", "PRIORITY_MAX", "PRIORITY_MIN")},
    {"cuda", 3, OF({"graphs", 1, HS_PB_BOOL}, {"busy_wait_events", 2, HS_PB_BOOL},
                   {"graph_spec", 3, HS_PB_MESSAGE, graph_spec, LIST}, {"output_copy_stream", 4, HS_PB_BOOL})},
    {"execution_accelerators", 4, OF({"gpu_execution_accelerator", 1, HS_PB_MESSAGE, plug_in, LIST},
                                     {"cpu_execution_accelerator", 2, HS_PB_MESSAGE, plug_in, LIST})},
    {"input_pinned_memory", 5, HS_PB_MESSAGE, enabling},
    {"output_pinned_memory", 6, HS_PB_MESSAGE, enabling},
    {"gather_kernel_buffer_threshold", 7, HS_PB_UINT32},
    {"eager_batching", 8, HS_PB_BOOL},
    {0},
};

/* The rest */

static const hs_pb_member version_policy[] = {
    {"latest", 1, OF({"num_versions", 1, HS_PB_UINT32}), CHOICE},
    {"all", 2, HS_PB_MESSAGE, (const hs_pb_member[]){{0}}, CHOICE},
    {"specific", 3, OF({"versions", 1, HS_PB_INT64, LIST}), CHOICE},
    {0},
};

static const hs_pb_member warmup_input[] = {
    {"data_type", 1, DATA_TYPE},
    {"dims", 2, HS_PB_INT64, LIST},
    {"zero_data", 3, HS_PB_BOOL, CHOICE},
    {"random_data", 4, HS_PB_BOOL, CHOICE},
    {"input_data_file", 5, HS_PB_STRING, CHOICE},
    {0},
};

static const hs_pb_member warmup[] = {
    {"name", 1, HS_PB_STRING},
    {"batch_size", 2, HS_PB_UINT32},
    {"inputs", 3, MAP(HS_PB_STRING, HS_PB_MESSAGE, warmup_input)},
    {"count", 4, HS_PB_UINT32},
    {0},
};

static const hs_pb_member metric_control[] = {
    {"metric_identifier", 1, OF({"family", 1, HS_PB_STRING})},
    {"histogram_options", 2, OF({"buckets", 1, HS_PB_DOUBLE, LIST})},
    {0},
};

const hs_pb_member hs_triton_config_type[] = {
    {"name", 1, HS_PB_STRING},
    {"platform", 2, HS_PB_STRING},
    {"version_policy", 3, HS_PB_MESSAGE, version_policy},
    {"max_batch_size", 4, HS_PB_INT32},
    {"input", 5, HS_PB_MESSAGE, input, LIST},
    {"output", 6, HS_PB_MESSAGE, output, LIST},
    {"instance_group", 7, HS_PB_MESSAGE, instance_group, LIST},
    {"default_model_filename", 8, HS_PB_STRING},
    {"cc_model_filenames", 9, TEXT_MAP},
    {"metric_tags", 10, TEXT_MAP},
    {"dynamic_batching", 11, HS_PB_MESSAGE, dynamic_batching, CHOICE},
    {"optimization", 12, HS_PB_MESSAGE, optimization},
    {"sequence_batching", 13, HS_PB_MESSAGE, sequence_batching, CHOICE},
    {"parameters", 14, MAP(HS_PB_STRING, OF({"string_value", 1, HS_PB_STRING}))},
    {"ensemble_scheduling", 15, OF({"step", 1, HS_PB_MESSAGE, ensemble_step, LIST},
                                   {"max_inflight_requests", 2, HS_PB_UINT32}), CHOICE},
    {"model_warmup", 16, HS_PB_MESSAGE, warmup, LIST},
    {"backend", 17, HS_PB_STRING},
    {"model_operations", 18, OF({"op_library_filename", 1, HS_PB_STRING, LIST})},
    {"model_transaction_policy", 19, OF({"decoupled", 1, HS_PB_BOOL})},
    {"batch_input", 20, HS_PB_MESSAGE, batch_input, LIST},
    {"batch_output", 21, HS_PB_MESSAGE, batch_output, LIST},
    {"model_repository_agents", 23, OF({"agents", 1, HS_PB_MESSAGE, plug_in, LIST})},
    {"response_cache", 24, HS_PB_MESSAGE, enabling},
    {"runtime", 25, HS_PB_STRING},
    {"model_metrics", 26, OF({"metric_control", 1, HS_PB_MESSAGE, metric_control, LIST})},
    {0},
};
/* clang-format on */
