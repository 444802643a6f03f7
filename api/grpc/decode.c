/* decode.c - reads a ModelInferRequest. */
#include <inttypes.h>

#include "api/base/names.h"
#include "api/grpc/codec.h"
#include "api/grpc/contents.h"
#include "api/grpc/fields.h"
#include "api/oip/ports.h"
#include "api/oip/task.h"

enum {
    OUTPUT_PARAMETERS = 2,
};

struct decoder {
    hs_request *request;
    const hs_model_metadata *model;
    hs_grpc_outline outline;
    json_t *parameters;
    hs_error *err;
};

/* A short text with its terminator. */
typedef struct word {
    char text[256];
} word;

static word word_of(hs_pb text)
{
    word result;
    const size_t length = HS_MIN(text.size, sizeof result.text - 1);

    for (size_t i = 0; i < length; i++)
        result.text[i] = text.data[i] ? (char)text.data[i] : '?';
    result.text[length] = '\0';
    return result;
}

static hs_status find_port(hs_pb item, hs_names names, int *out_index, hs_error *err)
{
    const hs_served_port *ports = names.rows;
    const hs_pb name = hs_pb_bytes(item, HS_GRPC_TENSOR_NAME);

    for (*out_index = 0; (size_t)*out_index < names.count; ++*out_index)
        if (hs_pb_is(name, ports[*out_index].name))
            return HS_OK;
    /* This is for the message. */
    hs_error_set(err, HS_INVALID, "the model has no such %s", names.kind);
    hs_names_find(names, word_of(name).text, out_index, err);
    return HS_INVALID;
}

/* Inputs */

static hs_status read_shape(hs_pb item, hs_shape *out, hs_error *err)
{
    hs_pb_numbers dims = {.message = item, .number = HS_GRPC_TENSOR_SHAPE, .wire = HS_PB_VARINT};

    *out = (hs_shape){0};
    for (uint64_t size; hs_pb_next_number(&dims, &size); out->dims[out->rank++] = (int64_t)size) {
        if (out->rank == HS_MAX_RANK)
            return hs_fail(err, HS_INVALID, "\"shape\": it has more than %d axes", HS_MAX_RANK);
        if (size > INT64_MAX)
            return hs_fail(err, HS_INVALID, "\"shape\": axis %d has the size %" PRId64 "; give its real size",
                           out->rank, (int64_t)size);
    }
    return HS_OK;
}

static hs_status check_parameters(hs_pb item, hs_error *err)
{
    json_t *parameters;
    hs_status status = hs_grpc_read_parameters(item, HS_GRPC_TENSOR_PARAMETERS, &parameters, err);

    if (status == HS_OK)
        status = hs_oip_check_parameters(parameters, err);
    json_decref(parameters);
    return status;
}

/* Takes the input's raw contents off `raws` if the request has any. Otherwise it gives the typed ones. */
static hs_status find_contents(const struct decoder *decoder, hs_pb item, hs_pb *raws, hs_elements *out)
{
    const size_t *counts = decoder->outline.counts;
    hs_pb raw;

    HS_TRY(check_parameters(item, decoder->err));
    *out = (hs_elements){.typed = hs_pb_bytes(item, HS_GRPC_TENSOR_CONTENTS)};
    if (hs_pb_count(item, HS_GRPC_TENSOR_CONTENTS) > 1)
        return hs_fail(decoder->err, HS_INVALID, "it has \"contents\" more than once");
    if (counts[HS_GRPC_RAW_INPUTS] == 0)
        return HS_OK;
    if (out->typed.size > 0)
        return hs_fail(decoder->err, HS_INVALID,
                       "it has \"contents\", but the request has raw_input_contents; use one for all inputs");
    if (counts[HS_GRPC_RAW_INPUTS] != counts[HS_GRPC_INPUTS] ||
        !hs_pb_next_bytes(raws, HS_GRPC_RAW_INPUTS, &raw))
        return hs_fail(decoder->err, HS_INVALID, "the request has %zu inputs, but %zu raw_input_contents",
                       counts[HS_GRPC_INPUTS], counts[HS_GRPC_RAW_INPUTS]);
    *out = hs_raw_elements((hs_string){(const char *)raw.data, raw.size});
    return HS_OK;
}

static hs_status read_input(const struct decoder *decoder, int index, hs_pb item, hs_pb *raws)
{
    const hs_served_signature *signature = decoder->model->signature;
    const hs_served_port *port = &signature->inputs[index];
    hs_request *request = decoder->request;
    const hs_tensor *tensor = &request->inputs.tensors[index];
    hs_error *err = decoder->err;
    hs_elements contents;
    hs_shape shape;

    HS_TRY(read_shape(item, &shape, err));
    HS_TRY(hs_oip_begin_input(request, signature, index,
                              word_of(hs_pb_bytes(item, HS_GRPC_TENSOR_DATATYPE)).text, &shape, err));
    HS_TRY(find_contents(decoder, item, raws, &contents));
    if (!contents.raw.at)
        return hs_grpc_read_contents(request, port, index, contents.typed, err);
    if (port->is_text)
        return hs_oip_take_strings(request, index, contents, err);
    if ((size_t)(contents.raw.end - contents.raw.at) != hs_tensor_bytes(tensor))
        return hs_fail(err, HS_INVALID, "its raw_input_contents has %td bytes, but %s %s takes %zu bytes",
                       contents.raw.end - contents.raw.at, hs_dtype_name(tensor->dtype),
                       hs_shape_text(&tensor->shape).text, hs_tensor_bytes(tensor));
    return hs_oip_take_numbers(request, index, contents.raw.at, err);
}

static hs_status read_inputs(const struct decoder *decoder)
{
    const hs_served_signature *signature = decoder->model->signature;
    hs_pb items = decoder->outline.whole, raws = items, item;
    int index;

    HS_TRY(hs_tensor_list_init(&decoder->request->inputs, signature->input_count, decoder->err));
    for (int i = 0; hs_pb_next_bytes(&items, HS_GRPC_INPUTS, &item); i++) {
        if (find_port(item, HS_INPUT_NAMES(signature), &index, decoder->err) != HS_OK) {
            hs_oip_suggest_task(decoder->model, decoder->err);
            return hs_error_prefix(decoder->err, "inputs[%d]", i);
        }
        if (read_input(decoder, index, item, &raws) != HS_OK)
            return hs_error_prefix(decoder->err, "input \"%s\"", signature->inputs[index].name);
    }
    return hs_oip_check_inputs(decoder->request, signature, decoder->err);
}

/* Outputs */

static hs_status want_output(const struct decoder *decoder, const hs_served_signature *signature, hs_pb item)
{
    json_t *parameters;
    int index;

    HS_TRY(find_port(item, HS_OUTPUT_NAMES(signature), &index, decoder->err));

    hs_status status = hs_grpc_read_parameters(item, OUTPUT_PARAMETERS, &parameters, decoder->err);

    if (status == HS_OK)
        status = hs_oip_check_parameters(parameters, decoder->err);
    if (status == HS_OK)
        status = hs_oip_want_output(decoder->request, signature, index, parameters, true, decoder->err);
    json_decref(parameters);
    return status;
}

static hs_status read_outputs(const struct decoder *decoder, const hs_served_signature *signature)
{
    hs_pb items = decoder->outline.whole, item;

    for (int i = 0; hs_pb_next_bytes(&items, HS_GRPC_OUTPUTS, &item); i++)
        if (want_output(decoder, signature, item) != HS_OK)
            return hs_error_prefix(decoder->err, "outputs[%d]", i);
    return HS_OK;
}

/* The whole */

static hs_status read_task_request(const struct decoder *decoder, hs_pb item, const char *name)
{
    hs_task_input input = {.name = name, .parameters = decoder->parameters};
    hs_pb raws = decoder->outline.whole;

    HS_TRY(read_outputs(decoder, hs_oip_task_signature(decoder->model)));
    if (read_shape(item, &input.shape, decoder->err) != HS_OK ||
        find_contents(decoder, item, &raws, &input.binary) != HS_OK)
        return hs_error_prefix(decoder->err, "input \"%s\"", name);
    return hs_oip_read_task(decoder->request, decoder->model, &input, decoder->err);
}

static hs_status read_scheduling(struct decoder *decoder, hs_request_body body)
{
    HS_TRY(hs_grpc_outline_read(&decoder->outline, body, decoder->err));
    if (decoder->outline.counts[HS_GRPC_PARAMETERS] == 0)
        return HS_OK;
    HS_TRY(hs_grpc_read_parameters(decoder->outline.whole, HS_GRPC_PARAMETERS, &decoder->parameters,
                                   decoder->err));
    return hs_oip_read_scheduling(decoder->request, decoder->parameters, decoder->err);
}

static hs_status decode(struct decoder *decoder, hs_request_body body)
{
    const hs_grpc_outline *outline = &decoder->outline;
    json_t *id;

    HS_TRY(read_scheduling(decoder, body));
    if (outline->last[HS_GRPC_ID].size > 0) {
        if (hs_grpc_read_text(outline->last[HS_GRPC_ID], &id, decoder->err) != HS_OK)
            return hs_error_prefix(decoder->err, "\"id\"");
        HS_TRY(hs_oip_keep_id(decoder->request, id, decoder->err));
    }
    if (outline->counts[HS_GRPC_INPUTS] == 1) {
        const hs_pb item = outline->last[HS_GRPC_INPUTS];
        const word name = word_of(hs_pb_bytes(item, HS_GRPC_TENSOR_NAME));

        if (hs_oip_is_task_input(decoder->model, name.text,
                                 word_of(hs_pb_bytes(item, HS_GRPC_TENSOR_DATATYPE)).text))
            return read_task_request(decoder, item, name.text);
    }
    HS_TRY(read_outputs(decoder, decoder->model->signature));
    return read_inputs(decoder);
}

hs_status hs_grpc_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                         hs_error *err)
{
    struct decoder decoder = {.request = request, .model = model, .err = err};

    *request = (hs_request){.strings.base = model->signature->strings, .binary = true};

    const hs_status status = decode(&decoder, body);

    json_decref(decoder.parameters);
    HS_TRY(hs_grpc_check_damage(&decoder.outline, err));
    return status;
}

hs_status hs_grpc_read_request_parameters(hs_request_body body, json_t **out, hs_error *err)
{
    hs_grpc_outline outline;

    *out = NULL;
    HS_TRY(hs_grpc_outline_read(&outline, body, err));
    return hs_grpc_read_parameters(outline.whole, HS_GRPC_PARAMETERS, out, err);
}
