#include "api/json/envelope.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "api/base/text.h"
#include "api/json/cursor.h"
#include "api/json/search.h"
#include "api/json/syntax_hints.h"

enum {
    MAX_ENVELOPE_BYTES = 1 << 20, /* jansson needs dozens of times its text */
    MAX_CUT_ID_BYTES = 256,
    MOST_UINT64_DIGITS = 20,
};

/* The `input` of the ids' spans. */
#define ID_SPAN SIZE_MAX
#define SEQUENCE_ID_SPAN (SIZE_MAX - 1)
/* The space keeps what follows from being read as more of the number. */
#define STAND_IN "0 "

/* The depths of { "inputs": [ { "data": */
enum {
    IN_REQUEST = 1,
    IN_INPUT_LIST,
    IN_INPUT,
};

/* The scan only follows strings and brackets. Judging the syntax is left to jansson. */
struct scan {
    hs_envelope_kind kind;
    int max_depth;
    const char *text;
    size_t length, at;
    size_t copied; /* the text before this is in `rest` or in a span */
    hs_buffer rest;
    hs_buffer *spans;
};

static const hs_data_span *spans_begin(const hs_envelope *envelope)
{
    return (const hs_data_span *)(void *)envelope->spans.data;
}

static size_t span_count(const hs_envelope *envelope)
{
    return envelope->spans.length / sizeof(hs_data_span);
}

static size_t string_end(const struct scan *scan, size_t at)
{
    return (size_t)(hs_string_end(scan->text + at, scan->text + scan->length) - scan->text);
}

static size_t value_end(const struct scan *scan, size_t at)
{
    size_t depth = 0;

    while (at < scan->length) {
        if (depth > 0)
            at = (size_t)(hs_find_structure(scan->text + at, scan->text + scan->length, NULL) - scan->text);
        if (at == scan->length)
            break;

        const char byte = scan->text[at++];

        if (byte == '"')
            at = string_end(scan, at);
        else if (byte == '[' || byte == '{')
            depth++;
        else if (depth == 0 && (byte == ',' || byte == ']' || byte == '}'))
            return at - 1;
        else if ((byte == ']' || byte == '}') && --depth == 0)
            break;
    }
    return at;
}

static void skip_space(struct scan *scan)
{
    while (scan->at < scan->length && hs_is_json_space(scan->text[scan->at]))
        scan->at++;
}

/* Steps over the colon that makes the last string a key, and up to the value. */
static bool take_colon(struct scan *scan)
{
    skip_space(scan);
    if (scan->at == scan->length || scan->text[scan->at] != ':')
        return false;
    scan->at++;
    skip_space(scan);
    return true;
}

static bool is_escape_of(const char *at, const char *end, char letter)
{
    char escape[sizeof "\\u0000"];

    return end - at >= 6 && *at == '\\' &&
           snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)letter) == 6 &&
           strncasecmp(at, escape, 6) == 0;
}

/* `quoted` has its quotes, and may spell any letter as a six-byte escape. */
static inline bool key_is(const char *quoted, size_t length, const char *key)
{
    const char *at = quoted + 1, *end = quoted + length - 1;

    for (; *key; key++) {
        if (at < end && *at == *key)
            at++;
        else if (is_escape_of(at, end, *key))
            at += 6;
        else
            return false;
    }
    return at == end;
}

static void cut(struct scan *scan, hs_data_span span)
{
    if (span.length == 0)
        return;
    hs_buffer_append(scan->spans, &span, sizeof span);
    hs_buffer_append(&scan->rest, scan->text + scan->copied, span.offset - scan->copied);
    hs_buffer_append_text(&scan->rest, STAND_IN);
    scan->copied = scan->at = span.offset + span.length;
}

static void cut_data(struct scan *scan, size_t input)
{
    cut(scan,
        (hs_data_span){.input = input, .offset = scan->at, .length = value_end(scan, scan->at) - scan->at});
}

/* Only what is between the quotes. */
static void cut_simple_id(struct scan *scan)
{
    if (scan->at == scan->length || scan->text[scan->at] != '"')
        return;

    const char *id = scan->text + scan->at + 1;
    const char *quote = memchr(id, '"', HS_MIN(scan->length - scan->at - 1, MAX_CUT_ID_BYTES));

    if (quote && hs_needs_no_escape(id, (size_t)(quote - id))) {
        cut(scan, (hs_data_span){.input = ID_SPAN, .offset = scan->at + 1, .length = (size_t)(quote - id)});
        scan->at = (size_t)(quote + 1 - scan->text);
    }
}

/* jansson has no integer as large as a UINT64 may be. */
static void cut_long_sequence_id(struct scan *scan)
{
    const char *digits = scan->text + scan->at;
    size_t length = 0;

    while (scan->at + length < scan->length && length <= MOST_UINT64_DIGITS &&
           isdigit((unsigned char)digits[length]))
        length++;
    if (length >= MOST_UINT64_DIGITS - 1 && length <= MOST_UINT64_DIGITS && *digits != '0')
        cut(scan, (hs_data_span){.input = SEQUENCE_ID_SPAN, .offset = scan->at, .length = length});
}

static bool holds_v1_tensors(const char *quoted, size_t length)
{
    return key_is(quoted, length, "inputs") || key_is(quoted, length, "instances");
}

static hs_status too_long(const struct scan *scan, hs_error *err)
{
    return hs_fail(err, HS_INVALID, "the request has more than %d bytes outside %s", MAX_ENVELOPE_BYTES,
                   scan->kind == HS_TENSORS_AT_THE_TOP
                       ? "\"inputs\" and \"instances\""
                       : "its inputs' \"data\"; if binary tensors follow the JSON, give "
                         "its length in Inference-Header-Content-Length");
}

static hs_status separate(struct scan *scan, hs_error *err)
{
    bool under_inputs = false, under_parameters = false;
    size_t input = 0;
    int depth = 0;

    while (scan->at < scan->length) {
        size_t start = scan->at++;
        char byte = scan->text[start];

        if (byte == '"') {
            scan->at = string_end(scan, scan->at);

            size_t length = scan->at - start;
            bool is_key = take_colon(scan);

            if (is_key && depth == IN_REQUEST && scan->kind == HS_TENSORS_IN_INPUTS) {
                under_inputs = key_is(scan->text + start, length, "inputs");
                under_parameters = key_is(scan->text + start, length, "parameters");
            }
            if (is_key && depth == IN_REQUEST && scan->kind == HS_TENSORS_AT_THE_TOP &&
                holds_v1_tensors(scan->text + start, length))
                cut_data(scan, 0);
            else if (is_key && depth == IN_REQUEST && key_is(scan->text + start, length, "id"))
                cut_simple_id(scan);
            else if (is_key && depth == IN_INPUT && under_inputs &&
                     key_is(scan->text + start, length, "data"))
                cut_data(scan, input);
            else if (is_key && depth == IN_REQUEST + 1 && under_parameters &&
                     key_is(scan->text + start, length, "sequence_id"))
                cut_long_sequence_id(scan);
        } else if (byte == ',') {
            input += under_inputs && depth == IN_INPUT_LIST;
        } else if (byte == ']' || byte == '}') {
            depth--;
        } else if ((byte == '[' || byte == '{') && ++depth > scan->max_depth) {
            hs_error_set(err, HS_INVALID,
                         "the JSON is nested more than %d deep (the server's max_json_depth)",
                         scan->max_depth);
            return hs_error_locate(err, scan->text, start);
        }
        if (scan->rest.length + (scan->at - scan->copied) > MAX_ENVELOPE_BYTES)
            return too_long(scan, err);
    }
    hs_buffer_append(&scan->rest, scan->text + scan->copied, scan->length - scan->copied);
    return scan->rest.failed || scan->spans->failed ? hs_out_of_memory(err) : HS_OK;
}

/* From an offset in what jansson read to one in the client's text. */
static size_t original_offset(const hs_envelope *envelope, size_t offset)
{
    const hs_data_span *spans = spans_begin(envelope);

    for (size_t i = 0; i < span_count(envelope) && spans[i].offset < offset; i++)
        offset += spans[i].length - strlen(STAND_IN);
    return offset;
}

static hs_status parse_rest(hs_envelope *envelope, const hs_buffer *rest, hs_memo *memo, hs_error *err)
{
    json_error_t fault;
    const hs_status status =
        hs_memo_load(memo, rest->data, rest->length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &envelope->root,
                     &fault, err);

    if (status != HS_INVALID)
        return status;
    hs_advise_on_json(rest->data, rest->length, (size_t)fault.position, err);
    hs_error_locate(err, envelope->text, original_offset(envelope, HS_MAX(fault.position, 1) - 1));
    return hs_error_prefix(err, "the request is not valid JSON");
}

hs_status hs_envelope_parse(hs_envelope *envelope, hs_envelope_kind kind, const char *text, size_t length,
                            int max_depth, hs_memo *memo, hs_error *err)
{
    *envelope = (hs_envelope){.text = text};
    HS_TRY(hs_text_skip_mark(&envelope->text, &length, err));

    struct scan scan = {.kind = kind,
                        .max_depth = max_depth,
                        .text = envelope->text,
                        .length = length,
                        .spans = &envelope->spans};
    hs_status status = separate(&scan, err);

    if (status == HS_OK)
        status = parse_rest(envelope, &scan.rest, memo, err);
    if (status == HS_INVALID)
        hs_explain_body(envelope->text, length, err);
    hs_buffer_free(&scan.rest);
    return status;
}

const hs_data_span *hs_envelope_data(const hs_envelope *envelope, size_t input)
{
    const hs_data_span *spans = spans_begin(envelope);

    for (size_t i = 0; i < span_count(envelope); i++)
        if (spans[i].input == input)
            return &spans[i];
    return NULL;
}

json_t *hs_envelope_id(const hs_envelope *envelope)
{
    const hs_data_span *span = hs_envelope_data(envelope, ID_SPAN);

    return span ? json_stringn_nocheck(envelope->text + span->offset, span->length)
                : json_copy(json_object_get(envelope->root, "id"));
}

hs_status hs_envelope_parameters(const hs_envelope *envelope, json_t **out, hs_error *err)
{
    json_t *given = json_object_get(envelope->root, "parameters");
    const hs_data_span *span = given ? hs_envelope_data(envelope, SEQUENCE_ID_SPAN) : NULL;
    uint64_t id = 0;

    *out = NULL;
    for (size_t i = 0; span && i < span->length; i++)
        if (__builtin_mul_overflow(id, 10, &id) ||
            __builtin_add_overflow(id, envelope->text[span->offset + i] - '0', &id))
            return hs_fail(err, HS_INVALID, "\"sequence_id\" does not fit in 64 bits; send it as a string");
    *out = span ? json_copy(given) : json_incref(given);
    if (span)
        hs_json_put(out, "sequence_id", json_integer((json_int_t)id));
    return *out || !given ? HS_OK : hs_out_of_memory(err);
}

void hs_envelope_free(hs_envelope *envelope)
{
    json_decref(envelope->root);
    hs_buffer_free(&envelope->spans);
}
