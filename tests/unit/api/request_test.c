#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "api/request.h"
#include "tests/unit/api/wire.h"

static const hs_port ports[] = {
    {.name = "a", .dtype = HS_F32, .shape = {1, {HS_UNKNOWN}}},
    {.name = "b", .dtype = HS_I64, .shape = {1, {HS_UNKNOWN}}},
};
static const hs_signature signature = {
    .input_count = 2, .output_count = 2, .inputs = ports, .outputs = ports};
static const hs_face model = {.signature = &signature};

#define JSON(...) #__VA_ARGS__

/* clang-format off */
static const char mixed[] = JSON(
    {"id":"\\\"","inputs":[{"data":[7,-8],"name":"b","datatype":"INT64","shape":[2]},
     {"name":"a","datatype":"FP32","shape":[1],"parameters":{"binary_data_size":4}}],
     "outputs":[{"name":"b","parameters":{"binary_data":true}}]});
/* clang-format on */

START_TEST(a_binary_tensor_is_copied_only_if_misaligned)
{
    alignas(float) char memory[sizeof mixed + 2 * sizeof(float)];
    const float value = 1.5F;
    char *bytes = memory + _i, *binary = bytes + sizeof mixed - 1;
    hs_request_body body = {bytes, sizeof mixed - 1 + sizeof value, sizeof mixed - 1,
                            .max_depth = HS_USUAL_JSON_DEPTH};
    hs_request request;
    hs_error err;

    memcpy(bytes, mixed, sizeof mixed);
    memcpy(binary, &value, sizeof value);
    ck_assert_int_eq(hs_request_decode(&request, &model, body, &err), HS_OK);

    const hs_tensor *inputs = request.inputs.tensors;

    ck_assert_int_eq(inputs[0].data == binary, (uintptr_t)binary % sizeof value == 0);
    ck_assert_float_eq(*(float *)inputs[0].data, value);
    ck_assert_int_eq(((int64_t *)inputs[1].data)[1], -8);
    hs_request_free(&request);
}
END_TEST

/* The body has a block of its own size, so that a sanitizer sees any read past it. */
static hs_status decode_exactly(const char *text, size_t json_length, size_t length)
{
    char *bytes = malloc(length);
    hs_request request;
    hs_error err;

    if (!bytes)
        return HS_NO_MEMORY;
    memset(bytes, 0, length);
    memcpy(bytes, text, json_length);

    hs_status status = hs_request_decode(
        &request, &model, (hs_request_body){bytes, length, json_length, .max_depth = HS_USUAL_JSON_DEPTH},
        &err);

    hs_request_free(&request);
    free(bytes);
    return status;
}

START_TEST(damage_is_never_our_fault)
{
    static const char replacements[] = "\"\\[]{},:0- \xff";
    const size_t length = strlen(mixed);
    char text[sizeof mixed];

    ck_assert_int_eq(decode_exactly(mixed, length, length + sizeof(float)), HS_OK);
    for (size_t at = 1; at < length; at++) {
        ck_assert_int_eq(decode_exactly(mixed, at, at), HS_INVALID);
        for (size_t i = 0; i < sizeof replacements; i++) {
            memcpy(text, mixed, sizeof mixed);
            text[at] = replacements[i];

            hs_status status = decode_exactly(text, length, length + sizeof(float));
            json_t *parsed = json_loadb(text, length, 0, NULL);

            /* What jansson would refuse whole must not slip through with its data cut out. */
            if (status != HS_INVALID && !(status == HS_OK && parsed))
                ck_abort_msg("status %d for %s", status, text);
            json_decref(parsed);
        }
    }
}
END_TEST

Suite *hs_request_suite(void)
{
    Suite *suite = suite_create("request");
    TCase *cases = tcase_create("request");

    tcase_add_loop_test(cases, a_binary_tensor_is_copied_only_if_misaligned, 0, sizeof(float));
    tcase_add_test(cases, damage_is_never_our_fault);
    suite_add_tcase(suite, cases);
    return suite;
}
