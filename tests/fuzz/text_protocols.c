/* text_protocols.c - the codecs of text, with a made-up result in place of a model's. */
#include <stdlib.h>

#include "api/cohere/codec.h"
#include "api/huggingface/codec.h"
#include "api/oip/codec.h"
#include "api/openai/codec.h"
#include "api/tei/codec.h"
#include "api/text/decoder.h"
#include "tests/fuzz/fuzz.h"

static const char *const labels[] = {"O", "\"x\"", "é"};

static void check_utf8(hs_utf8 text)
{
    json_t *string = json_stringn(text.bytes ? text.bytes : "", text.length);

    HS_DEMAND(string);
    json_decref(string);
}

/* Each input has one entity and one token. The token ends within a character if it can. */
static void answer(const hs_codec *codec, const hs_model_metadata *model, const hs_request *request)
{
    static float values[HS_MAX_TEXTS * HS_COUNT_OF(labels)];
    static size_t starts[HS_MAX_TEXTS + 1];
    static hs_text_entity entities[HS_MAX_TEXTS];
    static hs_text_token tokens[HS_MAX_TEXTS];
    const size_t width = model->task.kind == HS_TEXT_RANKING ? 1 : HS_COUNT_OF(labels);
    hs_reply reply = {.status = HS_HTTP_OK};
    hs_error err;

    HS_DEMAND(request->text.count >= 1 && request->text.count <= HS_MAX_TEXTS);
    for (size_t i = 0; i < request->text.count; i++) {
        const hs_text_input *input = &request->text.inputs[i];
        const hs_utf8 text = input->text;

        HS_DEMAND(!text.bytes != !input->ids && (request->text.action != HS_TEXT_RANK || input->pair.bytes));
        check_utf8(text);
        check_utf8(input->pair);
        values[i * width] = 0.0F / (float)(text.length % 4) + (float)(input->pair.length % 3);
        starts[i + 1] = i + 1;
        entities[i] = (hs_text_entity){.label = labels[i % 3], .word = text, .end = text.length};
        tokens[i] = (hs_text_token){.is_special = i % 2, .text = {text.bytes, text.length / 2}};
    }

    const hs_result result = {
        .model = model,
        .request = request,
        .text = {.values = values, .width = width, .starts = starts, .entities = entities, .tokens = tokens},
        .strict_json = true};

    HS_DEMAND(codec->encode(&result, &reply.message, &err) == HS_OK);
    hs_check_reply(reply);
}

static void check_error(const hs_error *err, hs_error_form *form)
{
    hs_reply reply = hs_reply_error(err);

    HS_DEMAND(hs_message_restate(&reply.message, (int)reply.status, form) >= HS_HTTP_BAD_REQUEST);
    HS_DEMAND(!reply.message.is_error && !reply.message.body.failed);
    hs_message_free(&reply.message);
}

/* A byte picks the codec, one picks the task, and one says how many bytes are not JSON. */
void hs_fuzz_text_protocols(hs_bytes input)
{
    static const hs_codec *const codecs[] = {
        &hs_openai_codec,     &hs_cohere_codec,      &hs_huggingface_codec,  &hs_tei_embed_codec,
        &hs_tei_rerank_codec, &hs_tei_predict_codec, &hs_tei_tokenize_codec, &hs_oip_codec};
    static hs_error_form *const forms[] = {hs_openai_error, hs_cohere_error, hs_tei_error};
    const hs_codec *codec = codecs[hs_take_byte(&input) % HS_COUNT_OF(codecs)];
    const hs_model_task task = hs_take_byte(&input) % HS_MODEL_TASK_COUNT;
    const size_t binary = hs_take_byte(&input), memory = hs_memory_used();
    const hs_model_metadata model = {
        .id = {"m", "1"},
        .signature = &(hs_served_signature){.file = &(hs_signature){0}},
        .task = {.kind = task, .labels = labels, .label_count = HS_COUNT_OF(labels)}};
    const hs_request_body body = {.bytes = input.data,
                                  .length = input.size,
                                  .json_length = binary ? input.size - binary : HS_ALL_JSON,
                                  .max_depth = HS_USUAL_JSON_DEPTH};
    char name[HS_MAX_NAME + 1];
    hs_request request;
    hs_error err;

    hs_accepted(hs_find_model_name(body, name, &err), &err);
    if (!hs_accepted(codec->decode(&request, &model, body, &err), &err))
        check_error(&err, forms[input.size % HS_COUNT_OF(forms)]);
    else if (request.text.action != HS_TEXT_NONE)
        answer(codec, &model, &request);
    hs_request_free(&request);
    HS_DEMAND(hs_memory_used() == memory);
}

/* The reader of JSON, beside jansson */

/* `expected` is NULL if jansson refused the text. Returns whether every string is UTF-8. */
static bool check_view(hs_json_view view, const json_t *expected)
{
    const hs_json_kind kind = hs_json_view_kind(view);
    bool is_sound = true;
    size_t count = 0;
    int64_t number;

    if (kind == HS_JSON_STRING) {
        char *text = malloc((size_t)(view.end - view.at));

        is_sound = hs_json_view_string(view, text, &count, &(hs_error){0}) == HS_OK;
        HS_DEMAND(!expected ||
                  (is_sound && json_is_string(expected) && count == json_string_length(expected) &&
                   memcmp(text, json_string_value(expected), count) == 0));
        free(text);
    } else if (kind == HS_JSON_LIST || kind == HS_JSON_OBJECT) {
        hs_cursor items = hs_json_view_enter(view);
        void *member = json_object_iter((json_t *)expected);

        for (hs_json_view each; hs_json_view_next(&items, &each); count++) {
            is_sound &= check_view(each, kind == HS_JSON_LIST ? json_array_get(expected, count)
                                         : count % 2          ? json_object_iter_value(member)
                                                              : NULL);
            member = count % 2 ? json_object_iter_next((json_t *)expected, member) : member;
        }
        HS_DEMAND(kind == HS_JSON_OBJECT || count == hs_json_view_count(view));
        HS_DEMAND(!expected || count == json_array_size(expected) + 2 * json_object_size(expected));
    } else if (expected && hs_json_view_size(view, &number)) {
        HS_DEMAND(json_number_value(expected) == (double)number);
    }
    return is_sound;
}

void hs_fuzz_json_view(hs_bytes input)
{
    json_error_t fault;
    json_t *expected = json_loadb(
        input.data, input.size,
        JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    hs_json_view view;
    hs_error err;

    if (!hs_accepted(hs_json_view_open(input.data, input.size, JSON_PARSER_MAX_DEPTH, &view, &err), &err)) {
        /* jansson passes over a NUL that follows a number or a word. */
        HS_DEMAND(!expected || memchr(input.data, 0, input.size));
    } else if (check_view(view, expected) && !expected && *input.data != '\xef') {
        const enum json_error_code code = json_error_code(&fault);

        HS_DEMAND(code == json_error_duplicate_key || code == json_error_numeric_overflow ||
                  code == json_error_null_byte_in_key || code == json_error_stack_overflow);
    }
    json_decref(expected);
}
