/* encode.c - writes a ModelInferResponse, alone or as part of a stream. */
#include "api/grpc/codec.h"
#include "api/grpc/fields.h"
#include "api/oip/answered.h"
#include "api/oip/task.h"
#include "api/protobuf/writer.h"

enum {
    OUTPUTS = 5,
    RAW_OUTPUTS = 6,
    /* Of a ModelStreamInferResponse. */
    STREAM_ERROR = 1,
    STREAM_RESPONSE = 2,
    /* A varint may be padded, and this many bytes hold any length that a message can have. */
    LENGTH_BYTES = 5,
};

/* The parameter is `text`, or true if that is NULL. */
static void write_parameter(hs_buffer *out, const char *key, const char *text)
{
    const size_t entry = hs_pb_begin(out, HS_GRPC_PARAMETERS);

    hs_pb_write_text(out, 1, key);

    const size_t value = hs_pb_begin(out, 2);

    if (text)
        hs_pb_write_text(out, 3, text);
    else
        hs_pb_write_number(out, 1, true);
    hs_pb_end(out, value);
    hs_pb_end(out, entry);
}

static void write_id(hs_buffer *out, const json_t *id)
{
    if (id)
        hs_pb_write_bytes(out, HS_GRPC_ID, json_string_value(id), json_string_length(id));
}

static void write_header(hs_buffer *out, const hs_answered *output)
{
    const size_t tensor = hs_pb_begin(out, OUTPUTS);

    hs_pb_write_text(out, HS_GRPC_TENSOR_NAME, output->name);
    hs_pb_write_text(out, HS_GRPC_TENSOR_DATATYPE, output->datatype);

    const size_t shape = hs_pb_begin(out, HS_GRPC_TENSOR_SHAPE);

    for (int axis = 0; axis < output->shape.rank; axis++)
        hs_pb_write_varint(out, (uint64_t)output->shape.dims[axis]);
    hs_pb_end(out, shape);
    hs_pb_end(out, tensor);
}

/* On failure the message is freed. */
static hs_status write_response(const hs_result *result, hs_message *message, hs_error *err)
{
    hs_buffer *out = &message->body;

    hs_pb_write_text(out, HS_GRPC_MODEL_NAME, result->model->id.name);
    hs_pb_write_text(out, HS_GRPC_MODEL_VERSION, result->model->id.version);
    write_id(out, result->request->id);
    if (result->variant)
        write_parameter(out, "variant", result->variant);
    /* A reader takes each field wherever it stands. */
    for (int i = 0; i < hs_answered_count(result); i++) {
        const hs_answered output = hs_answered_at(result, i);

        write_header(out, &output);
        hs_pb_write_length(out, RAW_OUTPUTS, hs_answered_size(out, &output));
        hs_answered_add(message, result, &output);
    }
    hs_answered_keep(message, result);

    const size_t length = hs_message_length(message);

    if (length <= INT32_MAX)
        return HS_OK;
    hs_message_free(message);
    return hs_fail(err, HS_TOO_LARGE, "the answer has %zu bytes, and gRPC carries less than 2 GiB; use HTTP",
                   length);
}

static hs_status encode_alone(const hs_result *result, hs_message *out, hs_error *err)
{
    *out = hs_answer_begin(result);
    return write_response(result, out, err);
}

static void write_final_mark(hs_buffer *out)
{
    write_parameter(out, "triton_final_response", NULL);
}

static hs_status encode_in_stream(const hs_result *result, hs_message *out, hs_error *err)
{
    *out = hs_answer_begin(result);
    hs_pb_write_key(&out->body, STREAM_RESPONSE, HS_PB_BYTES);

    const size_t start = out->body.length;

    hs_buffer_append(&out->body, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    write_final_mark(&out->body);
    HS_TRY(write_response(result, out, err));

    size_t length = hs_message_length(out) - start - LENGTH_BYTES;

    for (size_t i = 0; !out->body.failed && i < LENGTH_BYTES; i++, length >>= 7)
        out->body.data[start + i] = (char)((length & 0x7f) | (i + 1 < LENGTH_BYTES ? 0x80 : 0));
    return HS_OK;
}

hs_message hs_grpc_stream_error(const char *text, const json_t *id)
{
    hs_message message = {0};

    hs_pb_write_text(&message.body, STREAM_ERROR, text);

    const size_t response = hs_pb_begin(&message.body, STREAM_RESPONSE);

    write_id(&message.body, id);
    write_final_mark(&message.body);
    hs_pb_end(&message.body, response);
    return message;
}

static hs_status encode(const hs_result *result, hs_message *out, hs_error *err)
{
    return hs_oip_encode_with(encode_alone, result, out, err);
}

static hs_status encode_for_stream(const hs_result *result, hs_message *out, hs_error *err)
{
    return hs_oip_encode_with(encode_in_stream, result, out, err);
}

const hs_codec hs_grpc_codec = {.decode = hs_grpc_decode,
                                .encode = encode,
                                .read_parameters = hs_grpc_read_request_parameters,
                                .encode_error = hs_message_error};

const hs_codec hs_grpc_stream_codec = {.decode = hs_grpc_decode,
                                       .encode = encode_for_stream,
                                       .read_parameters = hs_grpc_read_request_parameters,
                                       .encode_error = hs_message_error};
