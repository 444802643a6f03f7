#include "api/response.h"

#include "api/tensor_text.h"

void hs_write_elements(hs_buffer *out, const hs_tensor *tensor, bool strict_json)
{
    char *start = hs_buffer_reserve(out, hs_tensor_text_bound(tensor));

    if (start)
        out->length += (size_t)(hs_tensor_text_write(tensor, strict_json, start) - start);
}

static int answered_count(const hs_response *response)
{
    return response->request->wanted_count ? response->request->wanted_count
                                           : response->signature->output_count;
}

static hs_wanted_output answered(const hs_response *response, int position)
{
    const hs_request *request = response->request;

    return request->wanted_count ? request->wanted[position] : (hs_wanted_output){position, request->binary};
}

/* Leaves the object open, for members that jansson does not write. */
static void open_object(hs_buffer *out, json_t *members)
{
    hs_buffer_append_text(out, "{");
    hs_json_write(out, members, JSON_EMBED);
}

static void write_output(hs_buffer *out, const hs_response *response, hs_wanted_output wanted)
{
    const hs_tensor *tensor = &response->outputs[wanted.index];
    const char *name = response->signature->outputs[wanted.index].name;

    open_object(out, hs_json_tensor_header(name, tensor->dtype, &tensor->shape));
    /* Triton's C++ client takes any "parameters" to mean binary, so a JSON output has none. */
    if (wanted.binary) {
        hs_buffer_printf(out, ",\"parameters\":{\"binary_data_size\":%zu}", hs_tensor_bytes(tensor));
    } else {
        hs_buffer_append_text(out, ",\"data\":");
        hs_write_elements(out, tensor, response->strict_json);
    }
    hs_buffer_append_text(out, "}");
}

static void write_json(hs_buffer *out, const hs_response *response)
{
    open_object(out, json_pack("{ss ss sO* s{so}}", "model_name", response->model.name, "model_version",
                               response->model.version, "id", response->request->id, "parameters", "variant",
                               hs_json_text(response->variant)));
    hs_buffer_append_text(out, ",\"outputs\":[");
    for (int i = 0; i < answered_count(response); i++) {
        hs_buffer_append_text(out, i ? "," : "");
        write_output(out, response, answered(response, i));
    }
    hs_buffer_append_text(out, "]}");
}

hs_reply hs_response_encode(const hs_response *response)
{
    hs_reply reply = {.status = HS_HTTP_OK, .content_type = HS_JSON_TYPE};

    write_json(&reply.body, response);

    size_t json_length = reply.body.length;

    for (int i = 0; i < answered_count(response); i++) {
        hs_wanted_output wanted = answered(response, i);
        const hs_tensor *tensor = &response->outputs[wanted.index];

        if (wanted.binary)
            hs_buffer_append(&reply.body, tensor->data, hs_tensor_bytes(tensor));
    }
    if (reply.body.length > json_length) {
        reply.content_type = "application/octet-stream";
        reply.json_length = json_length;
    }
    return reply;
}
