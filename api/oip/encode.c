/* encode.c - writes a result in the Open Inference Protocol. */
#include "api/json/string_text.h"
#include "api/oip/answered.h"
#include "api/oip/codec.h"
#include "api/oip/task.h"

static hs_status write_output(hs_buffer *out, const hs_result *result, const hs_answered *output,
                              hs_error *err)
{
    hs_buffer_append_text(out, "{\"name\":");
    hs_json_write_text(out, output->name);
    hs_buffer_append_text(out, ",\"datatype\":");
    hs_json_write_text(out, output->datatype);
    hs_buffer_append_text(out, ",\"shape\":[");
    for (int axis = 0; axis < output->shape.rank; axis++) {
        hs_buffer_append(out, ",", axis > 0);
        hs_json_write_size(out, (uint64_t)output->shape.dims[axis]);
    }
    /* Triton's C++ client takes any "parameters" to mean binary, so a JSON output has none. */
    if (output->wanted.binary) {
        hs_buffer_append_text(out, "],\"parameters\":{\"binary_data_size\":");
        hs_json_write_size(out, hs_answered_size(out, output));
        hs_buffer_append_text(out, "}");
    } else if (output->strings) {
        hs_buffer_append_text(out, "],\"data\":[");
        if (hs_string_text_write(out, output->tensor, output->strings, err) != HS_OK)
            return hs_error_prefix(err, "output \"%s\"", output->name);
        hs_buffer_append_text(out, "]");
    } else {
        hs_buffer_append_text(out, "],\"data\":");
        hs_answered_write(out, output, result->strict_json);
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
    for (int i = 0; i < hs_answered_count(result); i++) {
        const hs_answered output = hs_answered_at(result, i);

        hs_buffer_append(out, ",", i > 0);
        HS_TRY(write_output(out, result, &output, err));
    }
    hs_buffer_append_text(out, "]}");
    return HS_OK;
}

static void append_binary(hs_message *message, const hs_result *result)
{
    for (int i = 0; i < hs_answered_count(result); i++) {
        const hs_answered output = hs_answered_at(result, i);

        if (output.wanted.binary)
            hs_answered_add(message, result, &output);
    }
    hs_answered_keep(message, result);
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
    return hs_oip_encode_with(hs_oip_encode, result, out, err);
}

const hs_codec hs_oip_codec = {.decode = hs_oip_decode,
                               .encode = encode,
                               .read_parameters = hs_oip_read_parameters,
                               .encode_error = hs_message_error};
