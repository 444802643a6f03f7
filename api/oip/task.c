#include "api/oip/task.h"

#include <strings.h>

#include "api/oip/codec.h"

static const json_t *only_input(const json_t *root)
{
    const json_t *inputs = json_object_get(root, "inputs");

    return json_array_size(inputs) == 1 ? json_array_get(inputs, 0) : NULL;
}

bool hs_oip_brings_only(const json_t *root, const char *name)
{
    const char *found = hs_json_name(json_object_get(only_input(root), "name")),
               *datatype = hs_json_name(json_object_get(only_input(root), "datatype"));

    return found && strcmp(found, name) == 0 && datatype && strcasecmp(datatype, "BYTES") == 0;
}

hs_status hs_oip_read_rows(const json_t *root, const char *things, bool takes_pairs, size_t *out_rows,
                           size_t *out_columns, hs_error *err)
{
    hs_shape shape;

    if (hs_json_read_shape(json_object_get(only_input(root), "shape"), &shape, err) != HS_OK)
        return hs_error_prefix(err, "\"shape\"");
    *out_rows = shape.rank > 0 ? (size_t)shape.dims[0] : 1;
    *out_columns = shape.rank > 1 ? (size_t)shape.dims[1] : 1;
    if (shape.rank > 2 || *out_columns < 1 || *out_columns > 1u + takes_pairs)
        return hs_fail(err, HS_INVALID, "the shape is %s, but N %s are [N] or [N,1]%s",
                       hs_shape_text(&shape).text, things, takes_pairs ? ", and N pairs are [N,2]" : "");
    return HS_OK;
}

hs_status hs_oip_find_elements(const hs_envelope *envelope, size_t binary_length, hs_json_view *out,
                               hs_error *err)
{
    const hs_data_span *span = hs_envelope_data(envelope, 0);
    const json_t *size =
        hs_json_field(hs_json_field(only_input(envelope->root), "parameters"), "binary_data_size");
    int64_t declared = 0;

    if (span && hs_json_view_open(envelope->text + span->offset, span->length, HS_USUAL_JSON_DEPTH, out,
                                  err) != HS_OK)
        return hs_error_prefix(err, "\"data\" is not valid JSON");
    if (size && !hs_json_read_size(size, &declared))
        return hs_json_bad_field(err, "binary_data_size", "a number of bytes", size);
    if (!size == (hs_json_view_kind(*out) == HS_JSON_NOTHING))
        return hs_fail(err, HS_INVALID, "it needs either \"data\" or the parameter \"binary_data_size\"");
    if ((uint64_t)declared != binary_length)
        return hs_fail(err, HS_INVALID, "binary_data_size is %zu, but %zu bytes follow the JSON",
                       (size_t)declared, binary_length);
    if (size)
        *out = (hs_json_view){0};
    return HS_OK;
}

const hs_served_signature *hs_oip_task_signature(const hs_model_metadata *model)
{
    static const hs_served_port outputs[] = {{.name = "scores", .dtype = HS_F32},
                                             {.name = "embedding", .dtype = HS_F32}};
    static const hs_served_signature signatures[] = {{.output_count = 1, .outputs = &outputs[0]},
                                                     {.output_count = 1, .outputs = &outputs[1]}};

    return &signatures[model->task.kind == HS_FEATURE_EXTRACTION ||
                       model->task.kind == HS_IMAGE_FEATURE_EXTRACTION];
}

hs_status hs_oip_encode_task(const hs_result *result, const hs_tensor *output, hs_message *out, hs_error *err)
{
    const hs_task_metadata *task = &result->model->task;
    const bool wants_labels = result->request->wanted_count > 0 && result->request->wanted->classes > 0;
    hs_labels labels = {.names = wants_labels ? json_array() : NULL};

    for (size_t i = 0; wants_labels && i < task->label_count; i++)
        hs_json_push(&labels.names, hs_json_text(task->labels[i]));
    if (wants_labels && !labels.names)
        return hs_out_of_memory(err);

    const hs_model_metadata model = {.id = result->model->id,
                                     .signature = hs_oip_task_signature(result->model),
                                     .labels = &labels,
                                     .max_batch_size = HS_MAX_TEXTS};
    hs_result of_tensors = *result;

    of_tensors.model = &model;
    of_tensors.outputs = output;

    const hs_status status = hs_oip_encode(&of_tensors, out, err);

    json_decref(labels.names);
    return status;
}
