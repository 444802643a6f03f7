#include "api/response.h"

#include <stdlib.h>

#include "api/attachments.h"
#include "api/tensor_text.h"

enum {
    LEAST_ATTACHED_BYTES = 16 << 10, /* copying less is quicker than the second system call */
};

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
    const hs_wanted_output wanted = request->wanted_count
                                        ? request->wanted[position]
                                        : (hs_wanted_output){.index = position, .binary = request->binary};
    const hs_tensor *tensor = &response->outputs[wanted.index];

    return (struct answered){
        .wanted = wanted,
        .tensor = tensor,
        .shape = wanted.classes ? hs_classes_shape(tensor, wanted.classes, model->max_batch_size > 0)
                                : tensor->shape,
        .labels = model->labels ? &model->labels[wanted.index] : NULL};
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

static void write_output(hs_buffer *out, const hs_response *response, const struct answered *output)
{
    hs_buffer_append_text(out, "{\"name\":");
    hs_json_write_text(out, response->model->signature->outputs[output->wanted.index].name);
    hs_buffer_append_text(out, ",\"datatype\":");
    hs_json_write_text(out, output->wanted.classes ? "BYTES" : hs_dtype_name(output->tensor->dtype));
    hs_buffer_append_text(out, ",\"shape\":[");
    for (int axis = 0; axis < output->shape.rank; axis++) {
        hs_buffer_append(out, ",", axis > 0);
        hs_json_write_size(out, (uint64_t)output->shape.dims[axis]);
    }
    /* Triton's C++ client takes any "parameters" to mean binary, so a JSON output has none. */
    if (output->wanted.binary) {
        hs_buffer_append_text(out, "],\"parameters\":{\"binary_data_size\":");
        hs_json_write_size(out, binary_size(out, output));
        hs_buffer_append_text(out, "}");
    } else {
        hs_buffer_append_text(out, "],\"data\":");
        write_data(out, output, response->strict_json);
    }
    hs_buffer_append_text(out, "}");
}

static void write_id(hs_buffer *out, json_t *id)
{
    hs_buffer_append_text(out, ",\"id\":");
    if (hs_json_name(id))
        hs_json_write_text(out, hs_json_name(id));
    else
        hs_json_write(out, json_incref(id), 0);
}

/* By hand, since building it in jansson would take longer than a small model runs. */
static void write_json(hs_buffer *out, const hs_response *response)
{
    hs_buffer_append_text(out, "{\"model_name\":");
    hs_json_write_text(out, response->model->id.name);
    hs_buffer_append_text(out, ",\"model_version\":");
    hs_json_write_text(out, response->model->id.version);
    if (response->request->id)
        write_id(out, response->request->id);
    hs_buffer_append_text(out, ",\"parameters\":{\"variant\":");
    hs_json_write_text(out, response->variant);
    hs_buffer_append_text(out, "},\"outputs\":[");
    for (int i = 0; i < answered_count(response); i++) {
        const struct answered output = answered_at(response, i);

        hs_buffer_append(out, ",", i > 0);
        write_output(out, response, &output);
    }
    hs_buffer_append_text(out, "]}");
}

/* NULL if the binary outputs are to be copied. */
static hs_attachments *attach(const hs_response *response)
{
    hs_attachments *attachments;
    size_t count = 0, bytes = 0;

    for (int i = 0; response->storage && i < answered_count(response); i++) {
        const struct answered output = answered_at(response, i);

        if (output.wanted.binary && (output.wanted.classes || ++count > HS_MAX_ATTACHMENTS))
            return NULL;
        bytes += output.wanted.binary ? hs_tensor_bytes(output.tensor) : 0;
    }
    if (bytes < LEAST_ATTACHED_BYTES || !(attachments = calloc(1, sizeof *attachments)))
        return NULL;
    for (int i = 0; i < answered_count(response); i++) {
        const struct answered output = answered_at(response, i);

        if (output.wanted.binary)
            attachments->sent[attachments->count++] = output.tensor;
    }
    attachments->outputs = *response->storage;
    *response->storage = (hs_tensor_list){0};
    return attachments;
}

static void append_binary(hs_reply *reply, const hs_response *response)
{
    reply->attachments = attach(response);
    for (int i = 0; !reply->attachments && i < answered_count(response); i++) {
        const struct answered output = answered_at(response, i);

        if (output.wanted.binary)
            write_data(&reply->body, &output, false);
    }
}

hs_reply hs_response_encode(const hs_response *response)
{
    hs_reply reply = {.status = HS_HTTP_OK, .content_type = HS_JSON_TYPE, .body.is_budgeted = true};

    write_json(&reply.body, response);

    const size_t json_length = reply.body.length;

    if (!reply.body.failed && (response->request->binary || response->request->wanted_count > 0))
        append_binary(&reply, response);
    if (hs_reply_length(&reply) > json_length) {
        reply.content_type = "application/octet-stream";
        reply.json_length = json_length;
    }
    return reply;
}
