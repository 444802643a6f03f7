#include "api/oip/metadata.h"

json_t *hs_oip_server_metadata(void)
{
    return json_pack("{ss ss s[sssss]}", "name", PACKAGE_NAME, "version", PACKAGE_VERSION, "extensions",
                     "binary_tensor_data", "classification", "model_configuration", "model_repository",
                     "statistics");
}

json_t *hs_oip_index_row(hs_model_id id, hs_model_state state, const char *reason)
{
    static const char *const names[] = {[HS_LOADING] = "LOADING",
                                        [HS_READY] = "READY",
                                        [HS_FAILED] = "UNAVAILABLE",
                                        [HS_UNLOADED] = "UNAVAILABLE"};
    json_t *row = json_pack("{ss ss ss}", "name", id.name, "version", id.version, "state", names[state]);

    if (reason)
        hs_json_put(&row, "reason", hs_json_text(reason));
    return row;
}

/* Takes the list's reference, and gives it with the ports that config.pbtxt lists first, in its order. With
 * `merges`, each also gains what the file says of it. */
static json_t *as_configured(json_t *ports, const json_t *entries, bool merges)
{
    json_t *ordered = ports ? json_array() : NULL;

    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);

        for (size_t k = 0; k < json_array_size(ports); k++) {
            json_t *port = json_array_get(ports, k);

            if (!json_equal(json_object_get(port, "name"), json_object_get(entry, "name")))
                continue;
            hs_json_push(&ordered, merges && json_object_update(port, entry) != 0 ? NULL : json_incref(port));
            json_array_remove(ports, k);
            break;
        }
    }
    for (size_t k = 0; k < json_array_size(ports); k++)
        hs_json_push(&ordered, json_incref(json_array_get(ports, k)));
    json_decref(ports);
    return ordered;
}

static bool is_tritons_onnx(const hs_model_metadata *model)
{
    return model->triton_config && strcmp(model->signature->file->platform, "onnx_onnxv1") == 0;
}

static const char *platform_of(const hs_model_metadata *model)
{
    return is_tritons_onnx(model) ? "onnxruntime_onnx" : model->signature->file->platform;
}

json_t *hs_oip_model_metadata(const hs_model_metadata *model, json_t *versions)
{
    const hs_served_signature *signature = model->signature;

    return json_pack("{ss so ss so so}", "name", model->id.name, "versions", versions, "platform",
                     platform_of(model), "inputs",
                     as_configured(hs_json_ports(signature->inputs, signature->input_count),
                                   json_object_get(model->triton_config, "input"), false),
                     "outputs", hs_json_ports(signature->outputs, signature->output_count));
}

static json_t *config_port(const hs_model_metadata *model, const hs_served_port *port)
{
    json_t *dims = hs_json_shape(&port->shape);

    if (model->max_batch_size > 0)
        json_array_remove(dims, 0);

    /* Triton has no scalars, and declares one as a reshaped [1]. */
    const bool is_scalar = json_array_size(dims) == 0;

    if (is_scalar)
        hs_json_push(&dims, json_integer(1));

    json_t *object = json_pack("{so ss+ so sb}", "name", hs_json_text(port->name), "data_type", "TYPE_",
                               port->is_text ? "STRING" : hs_dtype_name(port->dtype), "dims", dims,
                               "is_shape_tensor", false);

    if (is_scalar)
        hs_json_put(&object, "reshape", json_pack("{s[]}", "shape"));
    return object;
}

static json_t *config_inputs(const hs_model_metadata *model)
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

static json_t *config_outputs(const hs_model_metadata *model)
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

static json_t *config_parameters(const hs_model_metadata *model)
{
    const hs_signature *file = model->signature->file;
    json_t *parameters = json_object(), *value;
    const char *key;

    for (int i = 0; i < file->property_count; i++)
        hs_json_put_text(&parameters, file->properties[i].key,
                         json_pack("{so}", "string_value", hs_json_text(file->properties[i].value)));
    json_object_foreach (json_object_get(model->triton_config, "parameters"), key, value) {
        hs_json_put(&parameters, key,
                    json_object_size(value) > 0 ? json_incref(value) : json_pack("{ss}", "string_value", ""));
    }
    return parameters;
}

json_t *hs_oip_model_config(const hs_model_metadata *model)
{
    json_t *given = model->triton_config,
           *config =
               json_pack("{ss ss ss sI so so so}", "name", model->id.name, "platform", platform_of(model),
                         "backend", is_tritons_onnx(model) ? "onnxruntime" : PACKAGE_NAME, "max_batch_size",
                         (json_int_t)model->max_batch_size, "input",
                         as_configured(config_inputs(model), json_object_get(given, "input"), true), "output",
                         as_configured(config_outputs(model), json_object_get(given, "output"), true),
                         "parameters", config_parameters(model));

    if (given && json_object_update_missing(config, given) != 0) {
        json_decref(config);
        return NULL;
    }
    if (model->sequence_idle_us > 0 && !json_object_get(config, "sequence_batching")) {
        json_object_del(config, "dynamic_batching");
        hs_json_put(&config, "sequence_batching",
                    json_pack("{sI}", "max_sequence_idle_microseconds", (json_int_t)model->sequence_idle_us));
    }
    if (model->is_batched && !json_object_get(config, "dynamic_batching") &&
        !json_object_get(config, "sequence_batching"))
        hs_json_put(&config, "dynamic_batching",
                    json_pack("{sI}", "max_queue_delay_microseconds", (json_int_t)model->max_delay_us));
    return config;
}
