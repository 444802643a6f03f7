/* decode.c - reads an inference request of the Open Inference Protocol. */
#include <inttypes.h>
#include <string.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "api/constant_inputs.h"
#include "api/json/string_text.h"
#include "api/json/tensor_text.h"
#include "api/oip/codec.h"
#include "api/oip/ports.h"
#include "api/oip/task.h"

struct decoder {
    hs_request *request;
    const hs_model_metadata *model;
    const hs_served_signature *signature;
    hs_envelope envelope;
    const char *binary; /* what no input has taken yet */
    size_t binary_length;
    hs_error *err;
};

static hs_status read_parameters(const json_t *owner, const json_t **out, hs_error *err)
{
    *out = hs_json_field(owner, "parameters");
    if (*out && !json_is_object(*out))
        return hs_json_bad_field(err, "parameters", "an object", *out);
    return hs_oip_check_parameters(*out, err);
}

/* Leaves *flag alone if the parameter is absent. */
static hs_status read_flag(const json_t *owner, const char *key, bool *flag, hs_error *err)
{
    const json_t *parameters;

    HS_TRY(read_parameters(owner, &parameters, err));

    const json_t *value = hs_json_field(parameters, key);

    if (value && !json_is_boolean(value))
        return hs_json_bad_field(err, key, "true or false", value);
    if (value)
        *flag = json_is_true(value);
    return HS_OK;
}

static hs_status find_port(const json_t *item, hs_names ports, int *out_index, hs_error *err)
{
    if (!json_is_object(item))
        return hs_json_mismatch(err, "an object with a \"name\"", item);

    const json_t *name = json_object_get(item, "name");

    if (!hs_json_name(name))
        return hs_json_bad_field(err, "name", "a string", name);
    return hs_names_find(ports, hs_json_name(name), out_index, err);
}

/* Inputs */

static hs_status read_header(struct decoder *decoder, int index, const json_t *item)
{
    const json_t *datatype = json_object_get(item, "datatype");
    hs_shape shape;

    if (!hs_json_name(datatype))
        return hs_json_bad_field(decoder->err, "datatype", hs_datatype_of(&decoder->signature->inputs[index]),
                                 datatype);
    if (hs_json_read_shape(json_object_get(item, "shape"), &shape, decoder->err) != HS_OK)
        return hs_error_prefix(decoder->err, "\"shape\"");
    return hs_oip_begin_input(decoder->request, decoder->signature, index, hs_json_name(datatype), &shape,
                              decoder->err);
}

static hs_status read_text(struct decoder *decoder, int index, const hs_data_span *span)
{
    hs_tensor_list *inputs = &decoder->request->inputs;
    const hs_tensor *tensor = &inputs->tensors[index];
    const char *text = decoder->envelope.text;
    size_t count = hs_shape_count(&tensor->shape), fault_at = 0;

    /* Every element takes a byte, so a short body cannot make us allocate much. */
    if (count > span->length)
        return hs_fail(decoder->err, HS_INVALID, "shape %s needs %zu elements, but \"data\" has fewer",
                       hs_shape_text(&tensor->shape).text, count);
    HS_TRY(hs_tensor_list_allocate(inputs, index, decoder->err));
    if (decoder->signature->inputs[index].is_text) {
        hs_cursor cursor = {.at = text + span->offset, .end = text + span->offset + span->length};

        return hs_string_text_read(&cursor, tensor, &decoder->request->strings, decoder->err) == HS_OK
                   ? HS_OK
                   : hs_error_locate(decoder->err, text, (size_t)(cursor.at - text));
    }
    if (hs_tensor_text_read(text + span->offset, span->length, tensor, &fault_at, decoder->err) != HS_OK)
        return hs_error_locate(decoder->err, text, span->offset + fault_at);
    return HS_OK;
}

/* The body has enough bytes left. */
static hs_status take_binary(struct decoder *decoder, int index, size_t length)
{
    const hs_string taken = {decoder->binary, length};

    decoder->binary += length;
    decoder->binary_length -= length;
    return decoder->signature->inputs[index].is_text
               ? hs_oip_take_strings(decoder->request, index, hs_raw_elements(taken), decoder->err)
               : hs_oip_take_numbers(decoder->request, index, taken.bytes, decoder->err);
}

static hs_status read_binary(struct decoder *decoder, int index, const json_t *size)
{
    const hs_tensor *tensor = &decoder->request->inputs.tensors[index];
    const bool is_text = decoder->signature->inputs[index].is_text;
    int64_t declared;

    if (!hs_json_read_size(size, &declared))
        return hs_json_bad_field(decoder->err, "binary_data_size", "a number of bytes", size);

    const size_t bytes = is_text ? (size_t)declared : hs_tensor_bytes(tensor);

    if ((uint64_t)declared != bytes)
        return hs_fail(decoder->err, HS_INVALID, "binary_data_size is %" PRId64 ", but %s %s takes %zu bytes",
                       declared, hs_dtype_name(tensor->dtype), hs_shape_text(&tensor->shape).text, bytes);
    if (bytes > decoder->binary_length)
        return hs_fail(decoder->err, HS_INVALID,
                       "binary_data_size is %zu, but only %zu bytes are left after the JSON, whose length "
                       "is given by " HS_JSON_LENGTH_HEADER,
                       bytes, decoder->binary_length);
    return take_binary(decoder, index, bytes);
}

static bool is_null(const hs_envelope *envelope, const hs_data_span *span)
{
    return span->length >= strlen("null") &&
           memcmp(envelope->text + span->offset, "null", strlen("null")) == 0;
}

static hs_status read_input(struct decoder *decoder, int index, const json_t *item, const hs_data_span *data)
{
    const json_t *parameters;

    HS_TRY(read_header(decoder, index, item));
    HS_TRY(read_parameters(item, &parameters, decoder->err));

    const json_t *size = hs_json_field(parameters, "binary_data_size");

    if (!size && !data)
        return hs_fail(decoder->err, HS_INVALID, "it needs \"data\", or the parameter \"binary_data_size\"");
    if (size && data && !is_null(&decoder->envelope, data))
        return hs_fail(decoder->err, HS_INVALID, "it has both \"data\" and \"binary_data_size\"; give one");
    return size ? read_binary(decoder, index, size) : read_text(decoder, index, data);
}

static hs_status check_complete(const struct decoder *decoder)
{
    HS_TRY(hs_oip_check_inputs(decoder->request, decoder->signature, decoder->err));
    if (decoder->binary_length > 0)
        return hs_fail(decoder->err, HS_INVALID,
                       "%zu bytes are left over after the JSON and the inputs that have a binary_data_size",
                       decoder->binary_length);
    return HS_OK;
}

static hs_status read_inputs(struct decoder *decoder)
{
    const hs_served_signature *signature = decoder->signature;
    const json_t *list = json_object_get(decoder->envelope.root, "inputs");

    if (!json_is_array(list))
        return hs_json_bad_field(decoder->err, "inputs",
                                 "a list of objects with \"name\", \"datatype\", \"shape\" and \"data\"",
                                 list);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        int index = 0;

        if (find_port(item, HS_INPUT_NAMES(signature), &index, decoder->err) != HS_OK) {
            hs_oip_suggest_task(decoder->model, decoder->err);
            return hs_error_prefix(decoder->err, "inputs[%zu]", i);
        }
        if (read_input(decoder, index, item, hs_envelope_data(&decoder->envelope, i)) != HS_OK)
            return hs_error_prefix(decoder->err, "input \"%s\"", signature->inputs[index].name);
    }
    return check_complete(decoder);
}

/* Outputs */

static hs_status want_output(struct decoder *decoder, const json_t *item)
{
    hs_request *request = decoder->request;
    bool binary = request->binary;
    int index;

    HS_TRY(find_port(item, HS_OUTPUT_NAMES(decoder->signature), &index, decoder->err));
    HS_TRY(read_flag(item, "binary_data", &binary, decoder->err));
    return hs_oip_want_output(request, decoder->signature, index, hs_json_field(item, "parameters"), binary,
                              decoder->err);
}

static hs_status read_outputs(struct decoder *decoder)
{
    const json_t *list = hs_json_field(decoder->envelope.root, "outputs");
    hs_request *request = decoder->request;

    if (list && !json_is_array(list))
        return hs_json_bad_field(decoder->err, "outputs", "a list of objects with a \"name\"", list);
    HS_TRY(read_flag(decoder->envelope.root, "binary_data_output", &request->binary, decoder->err));
    for (size_t i = 0; i < json_array_size(list); i++)
        if (want_output(decoder, json_array_get(list, i)) != HS_OK)
            return hs_error_prefix(decoder->err, "outputs[%zu]", i);
    return HS_OK;
}

/* Raw requests: the body is one tensor's bytes, and nothing else */

/* The one axis whose size is left to the body's length, or -1. */
static hs_status find_open_axis(const hs_served_port *port, const hs_shape *shape, int *out, hs_error *err)
{
    *out = -1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != HS_UNKNOWN)
            continue;
        if (*out >= 0)
            return hs_fail(err, HS_INVALID, "input \"%s\" has shape %s, and a length can tell only one dim",
                           port->name, hs_shape_text(&port->shape).text);
        *out = axis;
    }
    return HS_OK;
}

static hs_status shape_from_length(const struct decoder *decoder, const hs_served_port *port, hs_shape *shape)
{
    const size_t length = decoder->binary_length;
    size_t unit;
    int open;

    *shape = port->shape.rank == HS_UNKNOWN ? (hs_shape){1, {HS_UNKNOWN}} : port->shape;
    if (decoder->model->max_batch_size > 0)
        shape->dims[0] = 1;
    /* A program does not say which of its axes vary, so all but the first keep their bounds. */
    for (int axis = 1; port->is_bounded && !port->has_ranges && axis < shape->rank; axis++)
        shape->dims[axis] = port->bounds.dims[axis];
    HS_TRY(find_open_axis(port, shape, &open, decoder->err));
    if (open >= 0)
        shape->dims[open] = 1;
    HS_TRY(hs_shape_bytes(shape, port->dtype, &unit, decoder->err));
    if (open >= 0 ? unit == 0 || length % unit != 0 : length != unit)
        return hs_fail(decoder->err, HS_INVALID,
                       "the body has %zu bytes, but input \"%s\", %s %s, takes %s%zu", length, port->name,
                       hs_dtype_name(port->dtype), hs_shape_text(&port->shape).text,
                       open >= 0 ? "a multiple of " : "", unit);
    if (open >= 0)
        shape->dims[open] = (int64_t)(length / unit);
    return HS_OK;
}

static hs_status read_raw(struct decoder *decoder)
{
    const int index = hs_lone_input(decoder->signature);

    if (index < 0)
        return hs_fail(decoder->err, HS_INVALID, "it holds one tensor, but the model has %d inputs",
                       decoder->signature->input_count);

    const hs_served_port *port = &decoder->signature->inputs[index];
    hs_tensor *tensor = &decoder->request->inputs.tensors[index];

    if (port->is_text)
        return hs_fail(decoder->err, HS_INVALID, "input \"%s\" takes strings, which need a JSON header",
                       port->name);
    decoder->request->binary = true;
    tensor->dtype = port->dtype;
    if (shape_from_length(decoder, port, &tensor->shape) != HS_OK) {
        const hs_format *format = hs_find_format(decoder->binary, decoder->binary_length);

        if (format && format->kind != HS_FORMAT_TEXT)
            hs_error_append(decoder->err, "; the body is %s, so decode it and send only its numbers",
                            format->name);
        return decoder->err->status;
    }
    HS_TRY(take_binary(decoder, index, decoder->binary_length));
    return check_complete(decoder);
}

/* The whole */

static hs_status read_scheduling(struct decoder *decoder)
{
    json_t *parameters;

    HS_TRY(hs_envelope_parameters(&decoder->envelope, &parameters, decoder->err));

    const hs_status status = hs_oip_read_scheduling(decoder->request, parameters, decoder->err);

    json_decref(parameters);
    return status;
}

static hs_status read_id(struct decoder *decoder)
{
    json_t *id = hs_json_field(decoder->envelope.root, "id");

    if (id && !json_is_string(id))
        return hs_json_bad_field(decoder->err, "id", "a string", id);
    if (json_string_length(id) == 0)
        return HS_OK;
    return hs_oip_keep_id(decoder->request, hs_envelope_id(&decoder->envelope), decoder->err);
}

/* Requests about texts and photos */

static const json_t *only_input(const struct decoder *decoder)
{
    const json_t *inputs = json_object_get(decoder->envelope.root, "inputs");

    return json_array_size(inputs) == 1 ? json_array_get(inputs, 0) : NULL;
}

static hs_status find_elements(const struct decoder *decoder, hs_task_input *out)
{
    const hs_data_span *span = hs_envelope_data(&decoder->envelope, 0);
    const json_t *item = only_input(decoder),
                 *size = hs_json_field(hs_json_field(item, "parameters"), "binary_data_size");
    hs_error *err = decoder->err;
    int64_t declared = 0;

    if (hs_json_read_shape(json_object_get(item, "shape"), &out->shape, err) != HS_OK)
        return hs_error_prefix(err, "\"shape\"");
    if (span && hs_json_view_open(decoder->envelope.text + span->offset, span->length, HS_USUAL_JSON_DEPTH,
                                  &out->data, err) != HS_OK)
        return hs_error_prefix(err, "\"data\" is not valid JSON");
    if (size && !hs_json_read_size(size, &declared))
        return hs_json_bad_field(err, "binary_data_size", "a number of bytes", size);
    if (!size == (hs_json_view_kind(out->data) == HS_JSON_NOTHING))
        return hs_fail(err, HS_INVALID, "it needs either \"data\" or the parameter \"binary_data_size\"");
    if ((uint64_t)declared != decoder->binary_length)
        return hs_fail(err, HS_INVALID, "binary_data_size is %zu, but %zu bytes follow the JSON",
                       (size_t)declared, decoder->binary_length);
    if (size)
        out->data = (hs_json_view){0};
    out->binary = hs_raw_elements((hs_string){decoder->binary, decoder->binary_length});
    return HS_OK;
}

static hs_status read_task_request(struct decoder *decoder, const char *name)
{
    hs_task_input input = {.name = name, .parameters = hs_json_field(decoder->envelope.root, "parameters")};

    decoder->signature = hs_oip_task_signature(decoder->model);
    HS_TRY(read_outputs(decoder));
    if (find_elements(decoder, &input) != HS_OK)
        return hs_error_prefix(decoder->err, "input \"%s\"", name);
    return hs_oip_read_task(decoder->request, decoder->model, &input, decoder->err);
}

static hs_status decode(struct decoder *decoder, hs_request_body body)
{
    size_t json_length = body.json_length == HS_ALL_JSON ? body.length : body.json_length;

    if (body.length == 0)
        return hs_fail(decoder->err, HS_INVALID, "the body is empty; send {\"inputs\": [...]}");
    if (json_length > body.length)
        return hs_fail(decoder->err, HS_INVALID, HS_JSON_LENGTH_HEADER " is %zu, but the body has %zu bytes",
                       json_length, body.length);
    decoder->binary = body.bytes + json_length;
    decoder->binary_length = body.length - json_length;
    HS_TRY(hs_tensor_list_init(&decoder->request->inputs, decoder->signature->input_count, decoder->err));
    if (json_length == 0)
        return read_raw(decoder) == HS_OK
                   ? HS_OK
                   : hs_error_prefix(decoder->err, "a raw request (" HS_JSON_LENGTH_HEADER ": 0)");
    HS_TRY(hs_envelope_parse(&decoder->envelope, HS_TENSORS_IN_INPUTS, body.bytes, json_length,
                             body.max_depth, body.memo, decoder->err));
    if (!json_is_object(decoder->envelope.root))
        return hs_json_mismatch(decoder->err, "an object with \"inputs\"", decoder->envelope.root);
    HS_TRY(read_id(decoder));
    HS_TRY(read_scheduling(decoder));
    if (decoder->signature->file->method)
        HS_TRY(hs_check_signature_name(decoder->envelope.root, decoder->signature, decoder->err));

    const char *name = hs_json_name(json_object_get(only_input(decoder), "name"));

    if (hs_oip_is_task_input(decoder->model, name,
                             hs_json_name(json_object_get(only_input(decoder), "datatype"))))
        return read_task_request(decoder, name);
    HS_TRY(read_outputs(decoder));
    return read_inputs(decoder);
}

hs_status hs_oip_read_parameters(hs_request_body body, json_t **out, hs_error *err)
{
    hs_envelope envelope;

    *out = NULL;
    if (body.json_length == 0 || body.length == 0)
        return HS_OK;

    hs_status status =
        hs_envelope_parse(&envelope, HS_TENSORS_IN_INPUTS, body.bytes, HS_MIN(body.length, body.json_length),
                          body.max_depth, body.memo, err);

    if (status == HS_OK)
        status = hs_envelope_parameters(&envelope, out, err);
    hs_envelope_free(&envelope);
    return status;
}

hs_status hs_oip_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                        hs_error *err)
{
    struct decoder decoder = {.request = request, .model = model, .signature = model->signature, .err = err};

    *request = (hs_request){.strings.base = model->signature->strings};

    hs_status status = decode(&decoder, body);

    hs_envelope_free(&decoder.envelope);
    return status;
}
