/* decode.c - reads an inference request of the Open Inference Protocol. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "api/constant_inputs.h"
#include "api/json/string_text.h"
#include "api/json/tensor_text.h"
#include "api/oip/bytes.h"
#include "api/oip/codec.h"
#include "api/oip/photos.h"
#include "api/oip/task.h"
#include "api/oip/text.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "binary tensors are used as they arrive");

struct decoder {
    hs_request *request;
    const hs_model_metadata *model;
    const hs_served_signature *signature;
    hs_envelope envelope;
    const char *binary; /* what no input has taken yet */
    size_t binary_length;
    hs_error *err;
};

/* Unknown parameters are ignored, but not those that would have changed the answer. */
static hs_status read_parameters(const json_t *owner, const json_t **out, hs_error *err)
{
    *out = hs_json_field(owner, "parameters");
    if (*out && !json_is_object(*out))
        return hs_json_bad_field(err, "parameters", "an object", *out);
    if (hs_json_field(*out, "shared_memory_region"))
        return hs_fail(err, HS_UNSUPPORTED,
                       "the parameter \"shared_memory_region\" is not supported; send binary tensors");
    return HS_OK;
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

/* Gives 0 if the parameter is absent. */
static hs_status read_count(const json_t *parameters, const char *key, const char *wanted, int64_t *out,
                            hs_error *err)
{
    const json_t *value = hs_json_field(parameters, key);

    *out = 0;
    return !value || hs_json_read_size(value, out) ? HS_OK : hs_json_bad_field(err, key, wanted, value);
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

static hs_status check_datatype(const json_t *item, const char *wanted, hs_error *err)
{
    const json_t *value = json_object_get(item, "datatype");
    const char *name = hs_json_name(value);

    if (!name)
        return hs_json_bad_field(err, "datatype", wanted, value);
    if (strcasecmp(name, wanted) != 0)
        return hs_fail(err, HS_INVALID, "the datatype is %.40s, but the model takes %s", name, wanted);
    return HS_OK;
}

static hs_status read_header(const json_t *item, const hs_served_port *port, hs_tensor *tensor, hs_error *err)
{
    size_t bytes;

    HS_TRY(check_datatype(item, hs_datatype_of(port), err));
    tensor->dtype = port->dtype;
    if (hs_json_read_shape(json_object_get(item, "shape"), &tensor->shape, err) != HS_OK)
        return hs_error_prefix(err, "\"shape\"");
    /* Triton cannot carry a true scalar, so its users write [1]. */
    if (port->shape.rank == 0 && tensor->shape.rank == 1 && tensor->shape.dims[0] == 1)
        tensor->shape.rank = 0;
    return hs_shape_bytes(&tensor->shape, tensor->dtype, &bytes, err);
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

static hs_status check_bools(const unsigned char *bytes, size_t count, hs_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (bytes[i] > 1)
            return hs_fail(err, HS_INVALID, "element %zu is the byte %d, but a BOOL is 0 or 1", i, bytes[i]);
    return HS_OK;
}

/* The body has enough bytes left. */
static hs_status take_binary(struct decoder *decoder, int index)
{
    hs_tensor_list *inputs = &decoder->request->inputs;
    hs_tensor *tensor = &inputs->tensors[index];
    const char *source = decoder->binary;
    size_t bytes = hs_tensor_bytes(tensor);

    decoder->binary += bytes;
    decoder->binary_length -= bytes;
    if (tensor->dtype == HS_BOOL)
        HS_TRY(check_bools((const unsigned char *)source, bytes, decoder->err));
    if ((uintptr_t)source % hs_dtype_size(tensor->dtype) == 0) {
        tensor->data = (void *)source;
        return HS_OK;
    }
    HS_TRY(hs_tensor_list_allocate(inputs, index, decoder->err));
    memcpy(tensor->data, source, bytes);
    return HS_OK;
}

static hs_status take_strings(struct decoder *decoder, int index, size_t bytes)
{
    hs_request *request = decoder->request;
    const hs_tensor *tensor = &request->inputs.tensors[index];
    const hs_cursor source = {.at = decoder->binary, .end = decoder->binary + bytes};

    if (hs_shape_count(&tensor->shape) > bytes / sizeof(uint32_t))
        return hs_fail(decoder->err, HS_INVALID,
                       "binary_data_size is %zu, too few for shape %s; each element is its length in 4 "
                       "bytes, and its bytes",
                       bytes, hs_shape_text(&tensor->shape).text);
    decoder->binary += bytes;
    decoder->binary_length -= bytes;
    HS_TRY(hs_tensor_list_allocate(&request->inputs, index, decoder->err));
    return hs_bytes_read(source, tensor, &request->strings, decoder->err);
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
    return is_text ? take_strings(decoder, index, bytes) : take_binary(decoder, index);
}

static bool is_null(const hs_envelope *envelope, const hs_data_span *span)
{
    return span->length >= strlen("null") &&
           memcmp(envelope->text + span->offset, "null", strlen("null")) == 0;
}

static hs_status read_input(struct decoder *decoder, int index, const json_t *item, const hs_data_span *data)
{
    const hs_served_port *port = &decoder->signature->inputs[index];
    hs_tensor *tensor = &decoder->request->inputs.tensors[index];
    const json_t *parameters;

    if (tensor->dtype != HS_NO_DTYPE)
        return hs_fail(decoder->err, HS_INVALID, "it is given twice");
    HS_TRY(read_header(item, port, tensor, decoder->err));
    /* MLServer's clients send a column as a vector. */
    if (decoder->signature->file->is_tabular && tensor->shape.rank == 1 && hs_is_column(&port->shape))
        tensor->shape = (hs_shape){port->shape.rank, {tensor->shape.dims[0], 1}};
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
    HS_TRY(hs_constant_inputs_settle(&decoder->request->inputs, decoder->signature, decoder->err));
    for (int i = 0; i < decoder->signature->input_count; i++)
        if (decoder->request->inputs.tensors[i].dtype == HS_NO_DTYPE &&
            !decoder->signature->inputs[i].has_default)
            return hs_refuse_missing(&decoder->signature->inputs[i], decoder->err);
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
            if (decoder->model->task.kind != HS_NO_TASK)
                hs_error_append(decoder->err, "; or send only \"%s\", with the datatype BYTES",
                                decoder->model->task.takes_photos ? "image" : "text");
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
    int64_t classes;
    int index;

    HS_TRY(find_port(item, HS_OUTPUT_NAMES(decoder->signature), &index, decoder->err));
    HS_TRY(read_flag(item, "binary_data", &binary, decoder->err));
    HS_TRY(read_count(hs_json_field(item, "parameters"), "classification", "a number of classes", &classes,
                      decoder->err));
    if (classes > 0 && decoder->signature->outputs[index].is_text)
        return hs_fail(decoder->err, HS_INVALID,
                       "output \"%s\" holds strings, but \"classification\" needs scores",
                       decoder->signature->outputs[index].name);
    for (int i = 0; i < request->wanted_count; i++)
        if (request->wanted[i].index == index)
            return hs_fail(decoder->err, HS_INVALID, "output \"%s\" is asked for twice",
                           decoder->signature->outputs[index].name);
    request->wanted[request->wanted_count++] =
        (hs_wanted_output){.index = index, .binary = binary, .classes = (size_t)classes};
    return HS_OK;
}

static hs_status read_outputs(struct decoder *decoder)
{
    const json_t *list = hs_json_field(decoder->envelope.root, "outputs");
    hs_request *request = decoder->request;

    if (list && !json_is_array(list))
        return hs_json_bad_field(decoder->err, "outputs", "a list of objects with a \"name\"", list);
    HS_TRY(read_flag(decoder->envelope.root, "binary_data_output", &request->binary, decoder->err));
    if (json_array_size(list) == 0)
        return HS_OK;
    request->wanted = calloc(json_array_size(list), sizeof *request->wanted);
    if (!request->wanted)
        return hs_out_of_memory(decoder->err);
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
    HS_TRY(take_binary(decoder, index));
    return check_complete(decoder);
}

/* The whole */

static hs_status read_scheduling(struct decoder *decoder)
{
    const json_t *parameters = hs_json_field(decoder->envelope.root, "parameters");
    int64_t microseconds;

    HS_TRY(read_count(parameters, "timeout", "a whole number of microseconds", &microseconds, decoder->err));
    decoder->request->timeout_us = (uint64_t)microseconds;
    decoder->request->in_sequence = hs_names_sequence(parameters);
    return HS_OK;
}

static hs_status read_id(struct decoder *decoder)
{
    json_t *id = hs_json_field(decoder->envelope.root, "id");

    if (id && !json_is_string(id))
        return hs_json_bad_field(decoder->err, "id", "a string", id);
    if (json_string_length(id) == 0)
        return HS_OK;
    /* It outlives the body, and may be nearly as long. */
    id = hs_envelope_id(&decoder->envelope);
    if (!id || !hs_memory_take(json_string_length(id))) {
        json_decref(id);
        return hs_out_of_memory(decoder->err);
    }
    decoder->request->id = id;
    return HS_OK;
}

static hs_status read_task_request(struct decoder *decoder, bool brings_photos)
{
    hs_tensor_list_free(&decoder->request->inputs);
    decoder->signature = hs_oip_task_signature(decoder->model);
    HS_TRY(read_outputs(decoder));
    if (brings_photos)
        return hs_oip_read_photos(&decoder->request->image, decoder->model, &decoder->envelope,
                                  (hs_string){decoder->binary, decoder->binary_length}, decoder->err);
    return hs_oip_read_text(&decoder->request->text, decoder->model, &decoder->envelope, decoder->binary,
                            decoder->binary_length, decoder->err);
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

    const bool brings_photos = hs_oip_brings_photos(decoder->envelope.root, decoder->model);

    if (brings_photos || hs_oip_brings_text(decoder->envelope.root, decoder->model))
        return read_task_request(decoder, brings_photos);
    HS_TRY(read_outputs(decoder));
    return read_inputs(decoder);
}

uint64_t hs_oip_read_timeout_us(hs_request_body body)
{
    hs_request request = {0};
    struct decoder decoder = {.request = &request, .err = &(hs_error){0}};

    if (hs_envelope_parse(&decoder.envelope, HS_TENSORS_IN_INPUTS, body.bytes,
                          HS_MIN(body.length, body.json_length), body.max_depth, NULL, decoder.err) == HS_OK)
        read_scheduling(&decoder);
    hs_envelope_free(&decoder.envelope);
    return request.timeout_us;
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
