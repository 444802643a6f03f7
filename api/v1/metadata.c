#include "api/v1/metadata.h"

json_t *hs_v1_version_status(hs_model_id id, hs_model_state state, const char *reason)
{
    static const char *const names[] = {
        [HS_LOADING] = "LOADING", [HS_READY] = "AVAILABLE", [HS_FAILED] = "END", [HS_UNLOADED] = "END"};

    return json_pack("{ss ss s{ss so}}", "version", id.version, "state", names[state], "status", "error_code",
                     state == HS_READY ? "OK" : "UNAVAILABLE", "error_message",
                     hs_json_text(reason && state != HS_READY ? reason : ""));
}

static json_t *tensor_info(const hs_served_port *port)
{
    const char *type = port->is_text            ? "STRING"
                       : port->dtype == HS_F16  ? "HALF"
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

json_t *hs_v1_model_signature(const hs_model_metadata *model)
{
    const hs_served_signature *signature = model->signature;
    json_t *definition =
        json_pack("{so so ss}", "inputs", tensor_infos(signature->inputs, signature->input_count), "outputs",
                  tensor_infos(signature->outputs, signature->output_count), "method_name",
                  "tensorflow/serving/predict");

    return json_pack("{s{ss ss ss} s{s{s{so}}}}", "model_spec", "name", model->id.name, "signature_name", "",
                     "version", model->id.version, "metadata", "signature_def", "signature_def",
                     "serving_default", definition);
}
