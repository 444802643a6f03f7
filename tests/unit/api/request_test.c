#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/oip/codec.h"
#include "tests/unit/api/wire.h"

static const hs_served_port ports[] = {
    {.name = "a", .dtype = HS_F32, .shape = {1, {HS_UNKNOWN}}},
    {.name = "b", .dtype = HS_I64, .shape = {1, {HS_UNKNOWN}}},
};
static const hs_served_signature signature = {
    .input_count = 2, .output_count = 2, .inputs = ports, .outputs = ports, .file = &(const hs_signature){0}};
static const hs_model_metadata model = {.signature = &signature};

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
    hs_request_body body = {.bytes = bytes,
                            .length = sizeof mixed - 1 + sizeof value,
                            .json_length = sizeof mixed - 1,
                            .max_depth = HS_USUAL_JSON_DEPTH};
    hs_request request;
    hs_error err;

    memcpy(bytes, mixed, sizeof mixed);
    memcpy(binary, &value, sizeof value);
    ck_assert_int_eq(hs_oip_decode(&request, &model, body, &err), HS_OK);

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

    hs_status status = hs_oip_decode(
        &request, &model,
        (hs_request_body){
            .bytes = bytes, .length = length, .json_length = json_length, .max_depth = HS_USUAL_JSON_DEPTH},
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

static hs_status decode_text(const char *text, hs_memo *memo, hs_request *request, hs_error *err)
{
    const hs_request_body body = {.bytes = text,
                                  .length = strlen(text),
                                  .json_length = HS_ALL_JSON,
                                  .max_depth = HS_USUAL_JSON_DEPTH,
                                  .memo = memo};

    return hs_oip_decode(request, &model, body, err);
}

/* There are more shapes than slots, so that texts take each other's places. */
START_TEST(a_memo_gives_each_request_its_own_id_and_data)
{
    static const char *const ids[][2] = {
        {"a", "a"}, {"0 ", "0 "}, {"]}", "]}"}, {"\\u00e9\\\"", "\xc3\xa9\""}};
    hs_memo memo = {0};

    for (int i = 0; i < 1000; i++) {
        const int width = i / 5;
        char text[512];
        hs_request request;
        hs_error err;

        snprintf(
            text, sizeof text,
            "{\"id\":\"%s\",\"inputs\":[{\"name\":\"a\",\"datatype\":\"FP32\",\"shape\":[0,%d],\"data\":[]},"
            "{\"name\":\"b\",\"datatype\":\"INT64\",\"shape\":[1],\"data\":[%d]}]}",
            ids[i % HS_COUNT_OF(ids)][0], width, i);
        ck_assert_int_eq(decode_text(text, &memo, &request, &err), HS_OK);
        ck_assert_str_eq(json_string_value(request.id), ids[i % HS_COUNT_OF(ids)][1]);
        ck_assert_int_eq(request.inputs.tensors[0].shape.dims[1], width);
        ck_assert_int_eq(*(int64_t *)request.inputs.tensors[1].data, i);
        hs_request_free(&request);
    }
    hs_memo_free(&memo);
}
END_TEST

START_TEST(a_memo_parses_a_short_text_once)
{
    static char long_text[HS_MEMO_LONGEST_TEXT + 1] = "[]";
    hs_memo memo = {0};

    memset(long_text + 2, ' ', sizeof long_text - 2);
    for (size_t length = HS_MEMO_LONGEST_TEXT; length <= sizeof long_text; length++) {
        json_t *first, *second;
        json_error_t fault;

        hs_memo_load(&memo, long_text, length, 0, &first, &fault, &(hs_error){0});
        hs_memo_load(&memo, long_text, length, 0, &second, &fault, &(hs_error){0});
        ck_assert(json_is_array(first) && json_is_array(second));
        ck_assert_int_eq(first == second, length == HS_MEMO_LONGEST_TEXT);
        json_decref(first);
        json_decref(second);
    }
    hs_memo_free(&memo);
}
END_TEST

static const struct {
    const char *text, *message;
} faults[] = {
    {"{\"id\":\"x\" ?}", "column 11"},
    {"{\"id\":\"a longer one\" ?}", "column 22"},
    {"{\"id\":\"x\",\"inputs\":[{\"data\":[1,2,3]?}]}", "column 36"},
    {"{\"inputs\":[{\"data\":[1].5}]}", "column 23"},
    {"{\"id\":\"x\",\"id\":\"y\"}", "duplicate"},
};

START_TEST(a_fault_is_placed_in_the_clients_text)
{
    hs_request request;
    hs_error err;

    ck_assert_int_eq(decode_text(faults[_i].text, NULL, &request, &err), HS_INVALID);
    ck_assert_msg(strstr(err.message, faults[_i].message), "%s", err.message);
    hs_request_free(&request);
}
END_TEST

START_TEST(large_binary_outputs_are_sent_from_where_they_lie)
{
    const int64_t count = _i ? 1 << 16 : 4;
    const hs_model_metadata metadata = {.id = {.name = "m", .version = "1"}, .signature = &signature};
    hs_tensor_list outputs;
    hs_error err;

    ck_assert_int_eq(hs_tensor_list_init(&outputs, 2, &err), HS_OK);
    for (int i = 0; i < 2; i++) {
        outputs.tensors[i] = (hs_tensor){.dtype = ports[i].dtype, .shape = {1, {count}}};
        ck_assert_int_eq(hs_tensor_list_allocate(&outputs, i, &err), HS_OK);
        memset(outputs.tensors[i].data, 0, hs_tensor_bytes(&outputs.tensors[i]));
    }

    const void *second = outputs.tensors[1].data;
    const hs_result result = {.model = &metadata,
                              .request = &(hs_request){.binary = true},
                              .variant = "v",
                              .outputs = outputs.tensors,
                              .storage = &outputs};
    hs_message answer;

    ck_assert_int_eq(hs_oip_encode(&result, &answer, &err), HS_OK);

    hs_tensor_list_free(&outputs);
    ck_assert_uint_eq(hs_message_length(&answer),
                      answer.json_length + count * (sizeof(float) + sizeof(int64_t)));
    ck_assert_int_eq(answer.attachments && answer.attachments->sent[1]->data == second, _i);
    ck_assert_int_eq(answer.body.length == answer.json_length, _i);
    hs_message_free(&answer);
}
END_TEST

Suite *hs_request_suite(void)
{
    Suite *suite = suite_create("request");
    TCase *cases = tcase_create("request");

    tcase_add_loop_test(cases, a_binary_tensor_is_copied_only_if_misaligned, 0, sizeof(float));
    tcase_add_test(cases, damage_is_never_our_fault);
    tcase_add_test(cases, a_memo_gives_each_request_its_own_id_and_data);
    tcase_add_test(cases, a_memo_parses_a_short_text_once);
    tcase_add_loop_test(cases, a_fault_is_placed_in_the_clients_text, 0, HS_COUNT_OF(faults));
    tcase_add_loop_test(cases, large_binary_outputs_are_sent_from_where_they_lie, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
