#include "api/oip/task.h"

#include <strings.h>

bool hs_oip_is_task_input(const hs_model_metadata *model, const char *name, const char *datatype)
{
    const hs_task_metadata *task = &model->task;

    if (!name || !datatype || strcasecmp(datatype, "BYTES") != 0)
        return false;
    if (strcmp(name, HS_IMAGE_INPUT) == 0)
        return task->takes_photos;
    return strcmp(name, HS_TEXT_INPUT) == 0 && (task->kind != HS_NO_TASK || task->refusal);
}

hs_status hs_oip_read_rows(const hs_shape *shape, const char *things, bool takes_pairs, size_t *out_rows,
                           size_t *out_columns, hs_error *err)
{
    *out_rows = shape->rank > 0 ? (size_t)shape->dims[0] : 1;
    *out_columns = shape->rank > 1 ? (size_t)shape->dims[1] : 1;
    if (shape->rank > 2 || *out_columns < 1 || *out_columns > 1u + takes_pairs)
        return hs_fail(err, HS_INVALID, "the shape is %s, but N %s are [N] or [N,1]%s",
                       hs_shape_text(shape).text, things, takes_pairs ? ", and N pairs are [N,2]" : "");
    return HS_OK;
}

hs_status hs_oip_read_task(hs_request *request, const hs_model_metadata *model, const hs_task_input *input,
                           hs_error *err)
{
    hs_tensor_list_free(&request->inputs);
    return strcmp(input->name, HS_IMAGE_INPUT) == 0 ? hs_oip_read_photos(&request->image, model, input, err)
                                                    : hs_oip_read_text(&request->text, model, input, err);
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

static hs_status encode_output(hs_tensor_encoder *encode, const hs_result *result, const hs_tensor *output,
                               hs_message *out, hs_error *err)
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

    const hs_status status = encode(&of_tensors, out, err);

    json_decref(labels.names);
    return status;
}

hs_status hs_oip_encode_with(hs_tensor_encoder *encode, const hs_result *result, hs_message *out,
                             hs_error *err)
{
    if (result->request->image.count > 0)
        return encode_output(encode, result, &result->image.values, out, err);
    if (result->request->text.action == HS_TEXT_NONE)
        return encode(result, out, err);

    const hs_tensor rows = {.dtype = HS_F32,
                            .shape = {2, {(int64_t)result->request->text.count, (int64_t)result->text.width}},
                            .data = (void *)result->text.values};

    return encode_output(encode, result, &rows, out, err);
}
