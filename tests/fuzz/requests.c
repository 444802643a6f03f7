/* requests.c - what a client sends: from a body's bytes, through a model, to the answer's. */
#include <math.h>
#include <stdlib.h>

#include "api/control.h"
#include "api/tensor_text.h"
#include "daemon/http/hosts.h"
#include "daemon/server/inference.h"
#include "tests/fuzz/fuzz.h"

enum {
    MODEL_COUNT = 6
};

static hs_served *model_for(uint8_t choice)
{
    static hs_source sources[MODEL_COUNT];
    static hs_served models[MODEL_COUNT];
    const int index = choice % MODEL_COUNT;

    if (!models[index].model)
        HS_DEMAND(hs_fuzz_load(hs_path_of("served/%d", index).text, &sources[index], &models[index]));
    return &models[index];
}

static void infer(hs_inference *inference)
{
    static hs_memo memo;
    const hs_loader *loader = hs_fuzz_loader();
    hs_part *const part = &inference->part;

    inference->config = loader->config;
    hs_inference_decode(inference, &memo);
    if (inference->stage == HS_UNCOMPILED)
        hs_inference_compile(inference);
    if (inference->stage == HS_MATCHED)
        hs_inferences_run(&part, 1, inference->match.variant, loader->runner);
    hs_check_reply(inference->reply);
    hs_inference_free(inference);
}

/* The first byte picks the model. */
static void infer_from_text(hs_protocol protocol, hs_bytes input)
{
    hs_served *served = model_for(hs_take_byte(&input));

    infer(&(hs_inference){.config = NULL,
                          .served = served,
                          .protocol = protocol,
                          .body = {.bytes = input.data, .length = input.size, .json_length = HS_ALL_JSON}});
}

void hs_fuzz_v2(hs_bytes input)
{
    infer_from_text(HS_V2, input);
}

void hs_fuzz_v1(hs_bytes input)
{
    infer_from_text(HS_V1, input);
}

/* A byte picks the model and one the codings. The next two say how many bytes are not JSON, or are the JSON's
 * own length if the body is compressed. */
void hs_fuzz_binary(hs_bytes input)
{
    hs_served *served = model_for(hs_take_byte(&input));
    const uint8_t codings = hs_take_byte(&input), low = hs_take_byte(&input), high = hs_take_byte(&input);
    const size_t length = (size_t)high << 8 | low;
    const hs_coding coding = codings % 3;

    infer(&(hs_inference){.config = NULL,
                          .served = served,
                          .protocol = HS_V2,
                          .body = {.bytes = input.data,
                                   .length = input.size,
                                   .json_length = coding ? length : input.size - length,
                                   .coding = coding},
                          .answer_coding = codings / 3 % 3});
}

/* The text is tried as a path, as the value of each header that we parse, and as a repository request. */
void hs_fuzz_routes(hs_bytes input)
{
    const hs_request_body body = {.bytes = input.data, .length = input.size, .json_length = HS_ALL_JSON};
    const char *const methods[] = {"GET", "HEAD", "POST", "PUT"};
    char *text = strndup(input.data, input.size);
    hs_route route;
    hs_reply refusal;
    hs_error err;

    for (size_t i = 0; i < HS_COUNT_OF(methods); i++)
        if (!hs_route_find(methods[i], text, &route, &refusal))
            hs_check_reply(refusal);
    hs_accepted(hs_coding_read(text, &(hs_coding){0}, &err), &err);
    HS_DEMAND(hs_coding_preferred(text) <= HS_GZIP);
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
