/* requests.c - what a client sends: from a body's bytes, through a model, to the answer's. */
#include <math.h>
#include <stdlib.h>

#include "api/grpc/codec.h"
#include "api/grpc/fields.h"
#include "api/json/tensor_text.h"
#include "api/oip/codec.h"
#include "api/oip/repository_requests.h"
#include "api/v1/codec.h"
#include "daemon/grpc/reader.h"
#include "daemon/handlers/handlers.h"
#include "daemon/http/hosts.h"
#include "tests/fuzz/fuzz.h"

static hs_model_instance *model_for(uint8_t choice)
{
    static hs_source sources[HS_SERVED_MODELS];
    static hs_model_instance models[HS_SERVED_MODELS];
    const int index = choice % HS_SERVED_MODELS;

    if (!models[index].loaded.model)
        HS_DEMAND(hs_fuzz_load(hs_path_of("served/%d", index).text, &sources[index], &models[index].loaded));
    return &models[index];
}

static void check_protobuf(hs_message *answer)
{
    hs_buffer whole = {0};
    hs_grpc_outline outline;
    hs_error err;

    while (whole.length < hs_message_length(answer)) {
        const hs_string piece = hs_message_piece(answer, whole.length);

        hs_buffer_append(&whole, piece.bytes, piece.length);
    }
    HS_DEMAND(hs_grpc_outline_read(&outline, (hs_request_body){whole.data, whole.length}, &err) == HS_OK);
    hs_buffer_free(&whole);
    hs_message_free(answer);
}

/* It takes the job's steps as the scheduler would. The body is lent, so that it ends where the input does. */
static void infer(hs_job *job, hs_bytes bytes)
{
    static hs_memo memo;
    const hs_loader *loader = hs_fuzz_loader();

    job->config = loader->config;
    job->phase = HS_UNDECODED;
    job->body.buffer.data = (char *)bytes.data;
    job->body.length = bytes.size;
    if (job->codec->read_parameters) {
        hs_job marked = *job;

        hs_job_mark(&marked, &(hs_sequence_mark){0}, &memo);
        hs_message_free(&marked.answer);
    }
    hs_job_decode(job, &memo);
    while (job->phase != HS_DONE) {
        if (job->phase == HS_UNCOMPILED)
            hs_job_compile(job);
        else
            hs_jobs_run(&(hs_inference *){&job->inference}, 1, NULL, loader->runner);
    }
    if (job->codec->decode == hs_grpc_decode && job->outcome == HS_OK)
        check_protobuf(&job->answer);
    else
        hs_check_reply((hs_reply){.status = hs_http_status_of(job->outcome), .message = job->answer});
    job->body = (hs_body){0};
    hs_job_clear(job);
}

/* The first byte picks the model. */
static void infer_from_text(const hs_codec *codec, hs_bytes input)
{
    hs_model_instance *instance = model_for(hs_take_byte(&input));

    infer(&(hs_job){.instance = instance, .codec = codec, .body.json_length = HS_ALL_JSON}, input);
}

void hs_fuzz_v2(hs_bytes input)
{
    infer_from_text(&hs_oip_codec, input);
}

void hs_fuzz_v1(hs_bytes input)
{
    infer_from_text(&hs_v1_codec, input);
}

/* A byte picks the model and one the codings. The next two say how many bytes are not JSON, or are the JSON's
 * own length if the body is compressed. */
void hs_fuzz_binary(hs_bytes input)
{
    hs_model_instance *instance = model_for(hs_take_byte(&input));
    const uint8_t codings = hs_take_byte(&input), low = hs_take_byte(&input), high = hs_take_byte(&input);
    const size_t length = (size_t)high << 8 | low;
    const hs_coding coding = codings % 3;

    infer(&(hs_job){.instance = instance,
                    .codec = &hs_oip_codec,
                    .body = {.json_length = coding ? length : input.size - length, .coding = coding},
                    .answer_coding = codings / 3 % 3},
          input);
}

/* Aligning a message may add only fillers to it. */
static void check_same_fields(hs_bytes sent, hs_request_body read)
{
    hs_pb_document first = {0}, second = {0};
    hs_pb a = {(const uint8_t *)sent.data, sent.size, &first},
          b = {(const uint8_t *)read.bytes, read.length, &second};
    hs_pb_field x, y;

    for (bool has_more = true; has_more;) {
        bool has_other;

        while ((has_more = hs_pb_next(&a, &x)) && x.number == 15)
            continue;
        while ((has_other = hs_pb_next(&b, &y)) && y.number == 15)
            continue;
        HS_DEMAND(has_more == has_other);
        HS_DEMAND(!has_more || (x.number == y.number && x.value == y.value && hs_pb_equal(x.bytes, y.bytes)));
    }
    HS_DEMAND(!first.damage == !second.damage);
}

/* A byte picks the model. The next says whether the message is in a stream, whether it is compressed, and in
 * what pieces it arrives. */
void hs_fuzz_grpc(hs_bytes input)
{
    hs_model_instance *instance = model_for(hs_take_byte(&input));
    const uint8_t choices = hs_take_byte(&input);
    const char prefix[] = {(char)(choices >> 1 & 1), 0, (char)(input.size >> 16), (char)(input.size >> 8),
                           (char)input.size};
    hs_body_limits budget = {.max_body_bytes = 1 << 24, .max_bytes_in_flight = 1 << 24};
    hs_grpc_reader reader = {.budget = &budget, .coding = HS_GZIP, .most_bytes = SIZE_MAX};
    bool is_whole;
    hs_error err;

    HS_DEMAND(hs_grpc_read(&reader, &(hs_cursor){prefix, prefix + sizeof prefix}, &is_whole, &err) == HS_OK);
    for (hs_cursor piece = {input.data, input.data}; !is_whole;) {
        HS_DEMAND(piece.at == piece.end && piece.at < input.data + input.size);
        piece.end += HS_MIN(input.data + input.size - piece.at, 1 + (choices >> 2));
        HS_DEMAND(hs_grpc_read(&reader, &piece, &is_whole, &err) == HS_OK);
    }

    const hs_request_body read = hs_body_contents(&reader.message);

    check_same_fields(input, read);
    infer(&(hs_job){.instance = instance,
                    .codec = choices & 1 ? &hs_grpc_stream_codec : &hs_grpc_codec,
                    .body.coding = read.coding},
          (hs_bytes){read.bytes, read.length});
    hs_body_free(&reader.message);
    HS_DEMAND(budget.bytes_in_flight == 0);
}

/* The text is tried as a path, as the value of each header that we parse, and as a repository request. */
void hs_fuzz_routes(hs_bytes input)
{
    const hs_request_body body = {.bytes = input.data, .length = input.size, .json_length = HS_ALL_JSON};
    const char *const methods[] = {"GET", "HEAD", "POST", "PUT"};
    char *text = strndup(input.data, input.size);
    hs_path_names names;
    hs_request_ids ids;
    hs_reply refusal;
    hs_error err;

    for (size_t i = 0; i < HS_COUNT_OF(methods); i++)
        if (!hs_route_find(hs_routes, methods[i], text, &names, &refusal))
            hs_check_reply(refusal);
    hs_accepted(hs_coding_read(text, &(hs_coding){0}, &err), &err);
    HS_DEMAND(hs_coding_preferred(text) <= HS_GZIP);
    hs_grpc_parse_timeout(text, &(uint64_t){0});
    HS_DEMAND(strlen(hs_grpc_encode_reason(text).text) < sizeof(hs_grpc_reason));
    hs_read_traceparent(text, &ids);
    HS_DEMAND(!*ids.trace || strspn(ids.trace, "0123456789abcdef") == HS_TRACE_ID_DIGITS);
    hs_accepted(hs_index_request_read(body, &(bool){0}, &err), &err);
    hs_accepted(hs_load_request_check(body, &err), &err);
    free(text);
}

/* The first line is a Host, and the rest an Origin. */
void hs_fuzz_hosts(hs_bytes input)
{
    const hs_hosts hosts = {.config = hs_fuzz_loader()->config, .machine = {.name = "box.example"}};
    char *host = strndup(input.data, input.size), *origin = strchr(host, '\n');
    hs_host_name first, second;
    hs_error err;

    if (origin)
        *origin++ = '\0';
    /* A refusal tells the operator to list this name, so it must be read back as itself. */
    if (hs_host_parse(host, &first))
        HS_DEMAND(hs_host_parse(first.name, &second) && !second.has_port &&
                  strcmp(first.name, second.name) == 0);
    if (hs_accepted(hs_hosts_check(&hosts, host, origin, &err), &err) && *host)
        HS_DEMAND(first.is_address || strcmp(first.name, "localhost") == 0 ||
                  strcmp(first.name, "box") == 0 || strcmp(first.name, "box.example") == 0);
    free(host);
}

/* Tensor numbers */

static void check_equal(const hs_tensor *a, const hs_tensor *b)
{
    const size_t size = hs_dtype_size(a->dtype);

    for (size_t i = 0; i < hs_shape_count(&a->shape); i++)
        HS_DEMAND(memcmp((char *)a->data + i * size, (char *)b->data + i * size, size) == 0 ||
                  (isnan(hs_load_real(a->dtype, a->data, i)) && isnan(hs_load_real(b->dtype, b->data, i))));
}

static void check_round_trip(const hs_tensor *tensor, const hs_tensor *spare)
{
    char *text = malloc(hs_tensor_text_bound(tensor));
    const char *end = hs_tensor_text_write(tensor, false, text);
    hs_error err;

    HS_DEMAND(hs_tensor_text_read(text, (size_t)(end - text), spare, &(size_t){0}, &err) == HS_OK);
    check_equal(tensor, spare);
    free(text);
}

static void check_against_libc(hs_bytes input, const hs_tensor *tensor, const hs_tensor *spare)
{
    char *text = strndup(input.data, input.size), *at = text;

    /* libc does not know true, false, null or quotes. */
    if (strspn(text, "0123456789+-.eE[], \t\r\n") == input.size) {
        for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++) {
            at += strcspn(at, "0123456789-");
            hs_store_real(spare->dtype, spare->data, i,
                          tensor->dtype == HS_F32 ? strtof(at, &at) : strtod(at, &at));
        }
        check_equal(tensor, spare);
    }
    free(text);
}

/* The first byte picks the type. */
void hs_fuzz_numbers(hs_bytes input)
{
    hs_tensor tensor = {.dtype = HS_BOOL + hs_take_byte(&input) % (HS_DTYPE_COUNT - HS_BOOL)}, spare;
    size_t bytes, stopped_at;
    hs_error err;

    if (!hs_accepted(hs_tensor_text_measure(input.data, input.size, &tensor.shape, &err), &err) ||
        !hs_accepted(hs_shape_bytes(&tensor.shape, tensor.dtype, &bytes, &err), &err) || bytes > 1 << 20)
        return;
    spare = tensor;
    tensor.data = malloc(bytes);
    spare.data = malloc(bytes);

    const bool is_nested =
        hs_accepted(hs_tensor_text_read_nested(input.data, input.size, &spare, &stopped_at, &err), &err);

    HS_DEMAND(stopped_at <= input.size);
    if (hs_accepted(hs_tensor_text_read(input.data, input.size, &tensor, &stopped_at, &err), &err)) {
        if (is_nested)
            check_equal(&tensor, &spare);
        check_round_trip(&tensor, &spare);
        if (tensor.dtype == HS_F32 || tensor.dtype == HS_F64)
            check_against_libc(input, &tensor, &spare);
    }
    free(tensor.data);
    free(spare.data);
}
