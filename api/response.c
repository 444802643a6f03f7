#include "api/response.h"

#include "api/tensor_text.h"

void hs_write_elements(hs_buffer *out, const hs_tensor *tensor, bool strict_json)
{
    char *start = hs_buffer_reserve(out, hs_tensor_text_bound(tensor));

    if (start)
        out->length += (size_t)(hs_tensor_text_write(tensor, strict_json, start) - start);
}

/* One output of the answer. */
struct answered {
    hs_wanted_output wanted;
    const hs_tensor *tensor;
    hs_shape shape; /* of the classes, if they are wanted */
    const hs_labels *labels;
};

static int answered_count(const hs_response *response)
{
    return response->request->wanted_count ? response->request->wanted_count
                                           : response->model->signature->output_count;
}

static struct answered answered_at(const hs_response *response, int position)
{
    const hs_request *request = response->request;
    const hs_face *model = response->model;
    const hs_wanted_output wanted =
        request->wanted_count ? request->wanted[position] : (hs_wanted_output){position, request->binary};
    const hs_tensor *tensor = &response->outputs[wanted.index];

    return (struct answered){
        wanted, tensor,
        wanted.classes ? hs_classes_shape(tensor, wanted.classes, model->max_batch_size > 0) : tensor->shape,
        model->labels ? &model->labels[wanted.index] : NULL};
}

static void write_data(hs_buffer *out, const struct answered *output, bool strict_json)
{
    if (output->wanted.classes)
        hs_classes_write(out, output->tensor, &output->shape, output->labels, output->wanted.binary);
    else if (output->wanted.binary)
        hs_buffer_append(out, output->tensor->data, hs_tensor_bytes(output->tensor));
    else
        hs_write_elements(out, output->tensor, strict_json);
}

/* The size of strings is known only by writing them. */
static size_t binary_size(hs_buffer *scratch, const struct answered *output)
{
    const size_t start = scratch->length;

    if (!output->wanted.classes)
        return hs_tensor_bytes(output->tensor);
    write_data(scratch, output, false);

    const size_t size = scratch->length - start;

    scratch->length = start;
    return size;
}

/* Leaves the object open, for members that jansson does not write. */
static void open_object(hs_buffer *out, json_t *members)
{
    hs_buffer_append_text(out, "{");
    hs_json_write(out, members, JSON_EMBED);
}

static void write_output(hs_buffer *out, const hs_response *response, const struct answered *output)
{
    const char *name = response->model->signature->outputs[output->wanted.index].name;
    json_t *header = hs_json_tensor_header(name, output->tensor->dtype, &output->shape);

    if (output->wanted.classes)
        hs_json_put(&header, "datatype", json_string("BYTES"));
    open_object(out, header);
    /* Triton's C++ client takes any "parameters" to mean binary, so a JSON output has none. */
    if (output->wanted.binary) {
        hs_buffer_printf(out, ",\"parameters\":{\"binary_data_size\":%zu}", binary_size(out, output));
    } else {
        hs_buffer_append_text(out, ",\"data\":");
        write_data(out, output, response->strict_json);
    }
    hs_buffer_append_text(out, "}");
}

static void write_json(hs_buffer *out, const hs_response *response)
{
    const hs_model_id *id = &response->model->id;

    open_object(out,
                json_pack("{ss ss sO* s{so}}", "model_name", id->name, "model_version", id->version, "id",
                          response->request->id, "parameters", "variant", hs_json_text(response->variant)));
    hs_buffer_append_text(out, ",\"outputs\":[");
    for (int i = 0; i < answered_count(response); i++) {
        const struct answered output = answered_at(response, i);

        hs_buffer_append_text(out, i ? "," : "");
        write_output(out, response, &output);
    }
    hs_buffer_append_text(out, "]}");
}

hs_reply hs_response_encode(const hs_response *response)
{
    hs_reply reply = {.status = HS_HTTP_OK, .content_type = HS_JSON_TYPE};

    write_json(&reply.body, response);

    size_t json_length = reply.body.length;

    for (int i = 0; i < answered_count(response); i++) {
        const struct answered output = answered_at(response, i);

        if (output.wanted.binary)
            write_data(&reply.body, &output, false);
    }
    if (reply.body.length > json_length) {
        reply.content_type = "application/octet-stream";
        reply.json_length = json_length;
    }
    return reply;
}
