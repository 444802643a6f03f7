#include "api/metadata.h"

/* make writes it from openapi.json. */
extern const unsigned char hs_openapi_text[];

static const struct {
    const char *triton, *tensorflow;
} state_names[] = {
    [HS_LOADING] = {"LOADING", "LOADING"},
    [HS_READY] = {"READY", "AVAILABLE"},
    [HS_FAILED] = {"UNAVAILABLE", "END"},
    [HS_UNLOADED] = {"UNAVAILABLE", "END"},
};

/* The server */

hs_reply hs_reply_server_metadata(void)
{
    return hs_reply_json(HS_HTTP_OK,
                         json_pack("{ss ss s[sssss]}", "name", PACKAGE_NAME, "version", PACKAGE_VERSION,
                                   "extensions", "binary_tensor_data", "classification",
                                   "model_configuration", "model_repository", "statistics"));
}

hs_reply hs_reply_server_live(void)
{
    return hs_reply_json(HS_HTTP_OK, json_pack("{sb}", "live", true));
}

hs_reply hs_reply_server_alive(void)
{
    return hs_reply_json(HS_HTTP_OK, json_pack("{ss}", "status", "alive"));
}

hs_reply hs_reply_openapi(void)
{
    hs_reply reply = {.status = HS_HTTP_OK, .content_type = HS_JSON_TYPE};

    hs_buffer_append_text(&reply.body, (const char *)hs_openapi_text);
    return reply;
}

hs_reply hs_reply_model_list(json_t *names)
{
    return hs_reply_json(HS_HTTP_OK, json_pack("{so}", "models", names));
}

/* States */

static hs_reply readiness(json_t *document, const hs_error *why_not)
{
    hs_json_put(&document, "ready", json_boolean(!why_not));
    if (why_not)
        hs_json_put(&document, "error", hs_json_text(why_not->message));
    return hs_reply_json(why_not ? hs_http_status_of(why_not->status) : HS_HTTP_OK, document);
}

hs_reply hs_reply_server_ready(const hs_error *why_not)
{
    /* The protocol's text shows "live" here, and KServe reads "ready". */
    return readiness(json_pack("{sb}", "live", true), why_not);
}

hs_reply hs_reply_model_ready(const char *name, const hs_error *why_not)
{
    return readiness(json_pack("{so}", "name", hs_json_text(name)), why_not);
}

json_t *hs_json_version_status(hs_model_id id, hs_model_state state, const char *reason)
{
    return json_pack("{ss ss s{ss so}}", "version", id.version, "state", state_names[state].tensorflow,
                     "status", "error_code", state == HS_READY ? "OK" : "UNAVAILABLE", "error_message",
                     hs_json_text(reason && state != HS_READY ? reason : ""));
}

hs_reply hs_reply_model_status(const char *name, json_t *version_statuses, const hs_error *why_not)
{
    return readiness(json_pack("{ss so}", "name", name, "model_version_status", version_statuses), why_not);
}

json_t *hs_json_index_row(hs_model_id id, hs_model_state state, const char *reason)
{
    json_t *row =
        json_pack("{ss ss ss}", "name", id.name, "version", id.version, "state", state_names[state].triton);

    if (reason)
        hs_json_put(&row, "reason", hs_json_text(reason));
    return row;
}

/* A model's signature, in three dialects */

hs_reply hs_reply_model_metadata(const hs_face *model, json_t *versions)
{
    const hs_served_signature *signature = model->signature;

    return hs_reply_json(HS_HTTP_OK,
                         json_pack("{ss so ss so so}", "name", model->id.name, "versions", versions,
                                   "platform", signature->file->platform, "inputs",
                                   hs_json_ports(signature->inputs, signature->input_count), "outputs",
                                   hs_json_ports(signature->outputs, signature->output_count)));
}

static json_t *config_port(const hs_face *model, const hs_served_port *port)
{
    json_t *dims = hs_json_shape(&port->shape);

    if (model->max_batch_size > 0)
        json_array_remove(dims, 0);

    /* Triton has no scalars, and declares one as a reshaped [1]. */
    const bool is_scalar = json_array_size(dims) == 0;

    if (is_scalar)
        hs_json_push(&dims, json_integer(1));

    json_t *object = json_pack("{so ss+ so sb}", "name", hs_json_text(port->name), "data_type", "TYPE_",
                               hs_dtype_name(port->dtype), "dims", dims, "is_shape_tensor", false);

    if (is_scalar)
        hs_json_put(&object, "reshape", json_pack("{s[]}", "shape"));
    return object;
}

static json_t *config_inputs(const hs_face *model)
{
    json_t *list = json_array();

    for (int i = 0; i < model->signature->input_count; i++) {
        const hs_served_port *port = &model->signature->inputs[i];
        json_t *input = config_port(model, port);

        hs_json_put(&input, "format", json_string("FORMAT_NONE"));
        hs_json_put(&input, "allow_ragged_batch", json_false());
        hs_json_put(&input, "optional", json_boolean(hs_is_optional(port)));
        hs_json_push(&list, input);
    }
    return list;
}

static json_t *config_outputs(const hs_face *model)
{
    json_t *list = json_array();

    for (int i = 0; i < model->signature->output_count; i++) {
        json_t *output = config_port(model, &model->signature->outputs[i]);
        const char *file = model->labels ? model->labels[i].file : NULL;

        hs_json_put(&output, "label_filename", json_string(file ? file : ""));
        hs_json_push(&list, output);
    }
    return list;
}

static json_t *config_parameters(const hs_served_signature *signature)
{
    json_t *parameters = json_object();

    for (int i = 0; i < signature->file->property_count; i++)
        hs_json_put_text(
            &parameters, signature->file->properties[i].key,
            json_pack("{so}", "string_value", hs_json_text(signature->file->properties[i].value)));
    return parameters;
}

hs_reply hs_reply_model_config(const hs_face *model)
{
    json_t *config = json_pack("{ss ss ss sI so so so}", "name", model->id.name, "platform",
                               model->signature->file->platform, "backend", PACKAGE_NAME, "max_batch_size",
                               (json_int_t)model->max_batch_size, "input", config_inputs(model), "output",
                               config_outputs(model), "parameters", config_parameters(model->signature));

    if (model->max_batch_size > 0)
        hs_json_put(&config, "dynamic_batching",
                    json_pack("{sI}", "max_queue_delay_microseconds", (json_int_t)model->max_delay_us));
    return hs_reply_json(HS_HTTP_OK, config);
}

static json_t *tensor_info(const hs_served_port *port)
{
    const char *type = port->dtype == HS_F16    ? "HALF"
                       : port->dtype == HS_BF16 ? "BFLOAT16"
                       : port->dtype == HS_F32  ? "FLOAT"
                       : port->dtype == HS_F64  ? "DOUBLE"
                                                : hs_dtype_name(port->dtype);
    json_t *dims = json_array();

    /* Protocol Buffers write 64-bit integers as strings. */
    for (int axis = 0; axis < port->shape.rank; axis++)
        hs_json_push(&dims,
                     json_pack("{so so}", "size", json_sprintf("%lld", (long long)port->shape.dims[axis]),
                               "name", hs_json_text(port->dim_names[axis] ? port->dim_names[axis] : "")));
    return json_pack("{ss+ s{so sb} so}", "dtype", "DT_", type, "tensor_shape", "dim", dims, "unknown_rank",
                     port->shape.rank == HS_UNKNOWN, "name", hs_json_text(port->name));
}

static json_t *tensor_infos(const hs_served_port *ports, int count)
{
    json_t *object = json_object();

    for (int i = 0; i < count; i++)
        hs_json_put_text(&object, ports[i].name, tensor_info(&ports[i]));
    return object;
}

hs_reply hs_reply_model_signature(const hs_face *model)
{
    const hs_served_signature *signature = model->signature;
    json_t *definition =
        json_pack("{so so ss}", "inputs", tensor_infos(signature->inputs, signature->input_count), "outputs",
                  tensor_infos(signature->outputs, signature->output_count), "method_name",
                  "tensorflow/serving/predict");

    return hs_reply_json(HS_HTTP_OK,
                         json_pack("{s{ss ss ss} s{s{s{so}}}}", "model_spec", "name", model->id.name,
                                   "signature_name", "", "version", model->id.version, "metadata",
                                   "signature_def", "signature_def", "serving_default", definition));
}
