#include "api/json/syntax_hints.h"

#include <string.h>

#include "api/json/cursor.h"
#include "api/json/envelope.h"
#include "api/json/search.h"

static const char no_comments[] = "JSON has no comments, so remove this one";
static const char plain_quotes[] = "JSON's keys and strings go in plain double quotes";
static const char lower_case[] = "JSON spells these true, false and null";

static const struct habit {
    const char *start, *advice;
} habits[] = {
    {"//", no_comments},
    {"/*", no_comments},
    {"#", no_comments},
    {"'", plain_quotes},
    {"\u201c", plain_quotes},
    {"\u201d", plain_quotes},
    {"\u2018", plain_quotes},
    {"True", lower_case},
    {"False", lower_case},
    {"None", lower_case},
    {"```", "this is Markdown, so remove the lines of backticks"},
    {"\u00a0", "this is a no-break space, so type a plain one"},
};

static bool starts_with(const char *at, const char *end, const char *text)
{
    return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

static const char *advice_at(const char *at, const char *end)
{
    hs_cursor rest = {.at = at + 1, .end = end};

    if (*at == ',' && (hs_cursor_take(&rest, "}") || hs_cursor_take(&rest, "]")))
        return "JSON allows no trailing comma, so remove the one after the last item";
    for (size_t i = 0; i < HS_COUNT_OF(habits); i++)
        if (starts_with(at, end, habits[i].start))
            return habits[i].advice;
    return NULL;
}

void hs_advise_on_json(const char *text, size_t length, size_t position, hs_error *err)
{
    const char *end = text + length, *advice = NULL;

    for (const char *at = text; !advice && at < text + HS_MIN(position, length);) {
        advice = advice_at(at, end);
        at = *at == '"' ? hs_string_end(at + 1, end) : at + 1;
    }
    if (advice)
        hs_error_append(err, "; %s", advice);
}

void hs_explain_body(const char *body, size_t length, hs_error *err)
{
    const char *end = body + length;
    const hs_format *format = hs_find_format(body, length);
    const char first = hs_cursor_peek(&(hs_cursor){.at = body, .end = end});

    if (first == '{' || first == '[')
        return;
    if (starts_with(body, end, "--") &&
        memmem(body, HS_MIN(length, HS_FORMAT_HEAD_BYTES), "form-data", strlen("form-data")))
        hs_error_set(
            err, HS_INVALID,
            "the request is not valid JSON, but a multipart form; send the JSON itself as the whole body");
    else if (format && format->kind == HS_FORMAT_GZIP)
        hs_error_set(err, HS_INVALID,
                     "the request is not valid JSON, but %s; send it with Content-Encoding: gzip",
                     format->name);
    else if (format && format->kind == HS_FORMAT_MEDIA)
        hs_error_set(
            err, HS_INVALID,
            "the request is not valid JSON, but %s; this route takes tensors, so decode it first and "
            "send its numbers in \"inputs\". A model with a task for photos takes them at /models/NAME",
            format->name);
    else if (!format || format->kind != HS_FORMAT_TEXT)
        hs_error_set(err, HS_INVALID,
                     "the request is not valid JSON, but %s; send {\"inputs\": ...}, or to "
                     "/v2/models/NAME/infer a tensor's bare bytes with " HS_JSON_LENGTH_HEADER ": 0",
                     format ? format->name : "binary data");
}
