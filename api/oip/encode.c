/* encode.c - writes a result in the Open Inference Protocol. */
#include <stdlib.h>

#include "api/json/string_text.h"
#include "api/oip/bytes.h"
#include "api/oip/classification.h"
#include "api/oip/codec.h"
#include "api/oip/task.h"

enum {
    LEAST_ATTACHED_BYTES = 16 << 10, /* copying less is quicker than the second system call */
};

/* One output of the answer. */
struct answered {
    hs_wanted_output wanted;
    const hs_tensor *tensor;
    hs_shape shape; /* of the classes, if they are wanted */
    const hs_labels *labels;
    const hs_strings *strings; /* NULL unless it holds strings */
};

static int answered_count(const hs_result *result)
{
    return result->request->wanted_count ? result->request->wanted_count
                                         : result->model->signature->output_count;
}

static struct answered answered_at(const hs_result *result, int position)
{
    const hs_request *request = result->request;
    const hs_model_metadata *model = result->model;
    const hs_wanted_output wanted = request->wanted_count
                                        ? request->wanted[position]
                                        : (hs_wanted_output){.index = position, .binary = request->binary};
    const hs_tensor *tensor = &result->outputs[wanted.index];

    return (struct answered){
        .wanted = wanted,
        .tensor = tensor,
        .shape = wanted.classes ? hs_classes_shape(tensor, wanted.classes, model->max_batch_size > 0)
                                : tensor->shape,
        .labels = model->labels ? &model->labels[wanted.index] : NULL,
        .strings = model->signature->outputs[wanted.index].is_text ? &request->strings : NULL};
}

/* Any form but strings in JSON. */
static void write_data(hs_buffer *out, const struct answered *output, bool strict_json)
{
    if (output->wanted.classes)
        hs_classes_write(out, output->tensor, &output->shape, output->labels, output->wanted.binary);
    else if (output->strings)
        hs_bytes_write(out, output->tensor, output->strings);
    else if (output->wanted.binary)
        hs_buffer_append(out, output->tensor->data, hs_tensor_bytes(output->tensor));
    else
        hs_write_elements(out, output->tensor, strict_json);
}

/* The size of classes is known only by writing them. */
static size_t binary_size(hs_buffer *scratch, const struct answered *output)
{
    const size_t start = scratch->length;

    if (!output->wanted.classes)
        return output->strings ? hs_bytes_size(output->tensor, output->strings)
                               : hs_tensor_bytes(output->tensor);
    write_data(scratch, output, false);

    const size_t size = scratch->length - start;

    scratch->length = start;
    return size;
}

static hs_status write_output(hs_buffer *out, const hs_result *result, const struct answered *output,
                              hs_error *err)
{
    const char *name = result->model->signature->outputs[output->wanted.index].name;

    hs_buffer_append_text(out, "{\"name\":");
    hs_json_write_text(out, name);
    hs_buffer_append_text(out, ",\"datatype\":");
    hs_json_write_text(out, output->wanted.classes || output->strings ? "BYTES"
                                                                      : hs_dtype_name(output->tensor->dtype));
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
    } else if (output->strings) {
        hs_buffer_append_text(out, "],\"data\":[");
        if (hs_string_text_write(out, output->tensor, output->strings, err) != HS_OK)
            return hs_error_prefix(err, "output \"%s\"", name);
        hs_buffer_append_text(out, "]");
    } else {
        hs_buffer_append_text(out, "],\"data\":");
        write_data(out, output, result->strict_json);
    }
    hs_buffer_append_text(out, "}");
    return HS_OK;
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
static hs_status write_json(hs_buffer *out, const hs_result *result, hs_error *err)
{
    hs_buffer_append_text(out, "{\"model_name\":");
    hs_json_write_text(out, result->model->id.name);
    hs_buffer_append_text(out, ",\"model_version\":");
    hs_json_write_text(out, result->model->id.version);
    if (result->request->id)
        write_id(out, result->request->id);
    if (result->variant) {
        hs_buffer_append_text(out, ",\"parameters\":{\"variant\":");
        hs_json_write_text(out, result->variant);
        hs_buffer_append_text(out, "}");
    }
    hs_buffer_append_text(out, ",\"outputs\":[");
    for (int i = 0; i < answered_count(result); i++) {
        const struct answered output = answered_at(result, i);

        hs_buffer_append(out, ",", i > 0);
        HS_TRY(write_output(out, result, &output, err));
    }
    hs_buffer_append_text(out, "]}");
    return HS_OK;
}

/* NULL if the binary outputs are to be copied. */
static hs_attachments *attach(const hs_result *result)
{
    hs_attachments *attachments;
    size_t count = 0, bytes = 0;

    for (int i = 0; result->storage && i < answered_count(result); i++) {
        const struct answered output = answered_at(result, i);

        if (output.wanted.binary && (output.wanted.classes || output.strings || ++count > HS_MAX_ATTACHMENTS))
            return NULL;
        bytes += output.wanted.binary ? hs_tensor_bytes(output.tensor) : 0;
    }
    if (bytes < LEAST_ATTACHED_BYTES || !(attachments = calloc(1, sizeof *attachments)))
        return NULL;
    for (int i = 0; i < answered_count(result); i++) {
        const struct answered output = answered_at(result, i);

        if (output.wanted.binary)
            attachments->sent[attachments->count++] = output.tensor;
    }
    attachments->outputs = *result->storage;
    *result->storage = (hs_tensor_list){0};
    return attachments;
}

static void append_binary(hs_message *message, const hs_result *result)
{
    message->attachments = attach(result);
    for (int i = 0; !message->attachments && i < answered_count(result); i++) {
        const struct answered output = answered_at(result, i);

        if (output.wanted.binary)
            write_data(&message->body, &output, false);
    }
}

hs_status hs_oip_encode(const hs_result *result, hs_message *out, hs_error *err)
{
    *out = hs_answer_begin(result);
    if (write_json(&out->body, result, err) != HS_OK) {
        hs_message_free(out);
        return err->status;
    }

    const size_t json_length = out->body.length;

    if (!out->body.failed && (result->request->binary || result->request->wanted_count > 0))
        append_binary(out, result);
    if (hs_message_length(out) > json_length) {
        out->content_type = "application/octet-stream";
        out->json_length = json_length;
    }
    return HS_OK;
}

static hs_status encode(const hs_result *result, hs_message *out, hs_error *err)
{
    if (result->request->image.count > 0)
        return hs_oip_encode_task(result, &result->image.values, out, err);
    if (result->request->text.action == HS_TEXT_NONE)
        return hs_oip_encode(result, out, err);

    const hs_tensor rows = {.dtype = HS_F32,
                            .shape = {2, {(int64_t)result->request->text.count, (int64_t)result->text.width}},
                            .data = (void *)result->text.values};

    return hs_oip_encode_task(result, &rows, out, err);
}

const hs_codec hs_oip_codec = {.decode = hs_oip_decode,
                               .encode = encode,
                               .read_timeout_us = hs_oip_read_timeout_us,
                               .encode_error = hs_message_error};
