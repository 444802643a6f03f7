#include <stdlib.h>
#include <string.h>

#include "api/v1/codec.h"
#include "tests/unit/api/wire.h"

#define JSON(...) #__VA_ARGS__
#define TREE(of_kind, its_key, ...)                                                                          \
    {                                                                                                        \
        .kind = (of_kind), .key = (its_key), .children = (const hs_tree[]){__VA_ARGS__},                     \
        .child_count = sizeof((const hs_tree[]){__VA_ARGS__}) / sizeof(hs_tree)                              \
    }

static const int64_t three = 3;
static const hs_served_port ports[] = {
    {.name = "input_0", .dtype = HS_F32, .shape = {2, {HS_UNKNOWN, 2}}},
    {.name = "input_1", .dtype = HS_I64, .constant = &three},
    {.name = "extra.pair.0", .dtype = HS_BOOL, .shape = {1, {HS_UNKNOWN}}},
};

/* clang-format off */
/* f(x, 3, extra={"pair": (flags, None), "mode": "fast"}) */
static const hs_tree arguments = TREE(HS_TREE_LIST, NULL,
    TREE(HS_TREE_LIST, NULL, {.port = 0}, {.port = 1}),
    TREE(HS_TREE_DICT, NULL, TREE(HS_TREE_DICT, "extra",
        TREE(HS_TREE_LIST, "pair", {.port = 2}, {.kind = HS_TREE_NONE}),
        {.kind = HS_TREE_TEXT, .key = "mode", .text = "fast"})));
/* f(x, 3) */
static const hs_tree positional = TREE(HS_TREE_LIST, NULL,
    TREE(HS_TREE_LIST, NULL, {.port = 0}, {.port = 1}), {.kind = HS_TREE_DICT});

/* Each returns its own arguments. */
static const hs_served_signature mixed = {.input_count = 3, .output_count = 3, .inputs = ports, .outputs = ports,
                                   .file = &(const hs_signature){.input_tree = &arguments, .output_tree = &arguments}};
static const hs_served_signature lone = {.input_count = 2, .output_count = 1, .inputs = ports, .outputs = ports,
                                  .file = &(const hs_signature){.input_tree = &positional}};

static const char whole[] = JSON(
    {"inputs":{"extra":{"mode":"fast","pair":[[true],null]},"input_1":3,"input_0":[[1,2],[3,4]]}});
static const char in_rows[] = JSON({"instances":[[1,2],{"input_0":[3,4],"input_1":3},[[5,6],3]]});

static const struct {
    const hs_served_signature *signature;
    const char *request, *answer; /* the whole of it, or part of an error */
} exchanges[] = {
    {&mixed, whole, JSON({"outputs":[[[[1.0,2.0],[3.0,4.0]],3],{"extra":{"pair":[[true],null],"mode":"fast"}}]})},
    {&mixed, JSON({"inputs":{"input_0":[],"extra.pair.0":[]}}),
             JSON({"outputs":[[[],3],{"extra":{"pair":[[],null],"mode":"fast"}}]})},
    {&mixed, JSON({"inputs":{"extra.pair.0":[],"extra":{"pair":[[]]}}}), "given twice"},
    {&mixed, JSON({"inputs":{"extra":{"pear":[]}}}), "unknown key \"pear\"; did you mean \"pair\"?"},
    {&mixed, JSON({"inputs":{"extra":{"mode":"slow"}}}), "fixed this argument at \"fast\""},
    {&mixed, JSON({"inputs":{"extra":{"pair":[[],0]}}}), "None at export"},
    {&mixed, JSON({"inputs":{"extra":{"pair":[[],null,0]}}}), "a tuple or list of 2"},
    {&mixed, JSON({"inputs":{"extra":[]}}), "an object, for a dict"},
    {&mixed, JSON({"inputs":[[[1,2]],3]}), "\"extra.pair.0\" is missing"},
    {&lone, JSON({"inputs":[[1,2]]}), JSON({"outputs":[[1.0,2.0]]})},
    {&lone, JSON({"inputs":[[[1,2]]]}), JSON({"outputs":[[1.0,2.0]]})},
    {&lone, JSON({"inputs":[[[1,2]],3]}), JSON({"outputs":[[1.0,2.0]]})},
    {&lone, JSON({"inputs":[]}), JSON({"outputs":[]})},
    {&lone, JSON({"inputs":[[[1,2]],4]}), "\"input_1\": export fixed it at 3"},
    {&lone, in_rows, JSON({"predictions":[[1.0,2.0],[3.0,4.0],[5.0,6.0]]})},
};
/* clang-format on */

/* The body has a block of its own size, so that a sanitizer sees any read past it. */
static hs_status echo(const hs_served_signature *signature, const char *text, size_t length, hs_buffer *out)
{
    char *bytes = malloc(length);
    hs_request request;
    hs_error err;

    if (!bytes)
        return HS_NO_MEMORY;
    memcpy(bytes, text, length);

    const hs_model_metadata model = {.signature = signature};
    const hs_status status = hs_v1_decode(
        &request, &model,
        (hs_request_body){
            .bytes = bytes, .length = length, .json_length = HS_ALL_JSON, .max_depth = HS_USUAL_JSON_DEPTH},
        &err);
    const hs_result result = {.model = &model, .request = &request, .outputs = request.inputs.tensors};
    hs_message answer;

    *out = (hs_buffer){0};
    if (status == HS_OK && hs_v1_encode(&result, &answer, &err) == HS_OK)
        *out = answer.body;
    else
        hs_buffer_append_text(out, err.message);
    hs_buffer_append(out, "", 1);
    hs_request_free(&request);
    free(bytes);
    return status;
}

START_TEST(trees_are_read_and_written)
{
    const char *request = exchanges[_i].request, *expected = exchanges[_i].answer;
    hs_buffer answer = {0};
    const hs_status status = echo(exchanges[_i].signature, request, strlen(request), &answer);

    if (*expected == '{')
        ck_assert_str_eq(answer.data, expected);
    else
        ck_assert_msg(status == HS_INVALID && strstr(answer.data, expected), "%s", answer.data);
    hs_buffer_free(&answer);
}
END_TEST

static void check_damaged(const hs_served_signature *signature, const char *text, size_t length)
{
    hs_buffer answer = {0};
    const hs_status status = echo(signature, text, length, &answer);
    json_t *parsed = json_loadb(text, length, 0, NULL);

    /* What jansson would refuse must not slip through our own reader. */
    if (status != HS_INVALID && !(status == HS_OK && parsed))
        ck_abort_msg("status %d for %.*s", status, (int)length, text);
    json_decref(parsed);
    hs_buffer_free(&answer);
}

START_TEST(damage_is_never_our_fault)
{
    static const char replacements[] = "\"\\[]{},:0- \xff";
    const hs_served_signature *signature = _i ? &lone : &mixed;
    const char *sound = _i ? in_rows : whole;
    const size_t length = strlen(sound);
    char text[sizeof whole + sizeof in_rows];

    for (size_t at = 1; at < length; at++) {
        check_damaged(signature, sound, at);
        for (size_t i = 0; i < sizeof replacements; i++) {
            memcpy(text, sound, length + 1);
            text[at] = replacements[i];
            check_damaged(signature, text, length);
        }
    }
}
END_TEST

Suite *hs_predict_suite(void)
{
    Suite *suite = suite_create("predict");
    TCase *cases = tcase_create("predict");

    tcase_add_loop_test(cases, trees_are_read_and_written, 0, HS_COUNT_OF(exchanges));
    tcase_add_loop_test(cases, damage_is_never_our_fault, 0, 2);
    suite_add_tcase(suite, cases);
    return suite;
}
