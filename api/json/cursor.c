#include "api/json/cursor.h"

#include <string.h>

#include "api/json/json_load.h"
#include "api/json/search.h"

enum {
    MAX_STRING_BYTES = 64 << 10,
};

char hs_cursor_peek(hs_cursor *cursor)
{
    for (; cursor->at < cursor->end; cursor->at++)
        if (!hs_is_json_space(*cursor->at))
            return *cursor->at;
    return '\0';
}

bool hs_cursor_take(hs_cursor *cursor, const char *token)
{
    const size_t length = strlen(token);

    if (hs_cursor_peek(cursor) != *token || (size_t)(cursor->end - cursor->at) < length ||
        memcmp(cursor->at, token, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

hs_status hs_cursor_take_string(hs_cursor *cursor, const char *wanted, json_t **out, hs_error *err)
{
    if (hs_cursor_peek(cursor) != '"')
        return hs_cursor_mismatch(cursor, wanted, err);

    const size_t length = (size_t)(hs_string_end(cursor->at + 1, cursor->end) - cursor->at);
    json_error_t fault;

    if (length > MAX_STRING_BYTES)
        return hs_fail(err, HS_INVALID, "a string is longer than %d bytes", MAX_STRING_BYTES);
    if (hs_json_load(cursor->at, length, JSON_DECODE_ANY, out, &fault, err) != HS_OK)
        return err->status == HS_INVALID ? hs_error_prefix(err, "the string is not valid JSON") : err->status;
    cursor->at += length;
    return HS_OK;
}

hs_status hs_cursor_mismatch(hs_cursor *cursor, const char *wanted, hs_error *err)
{
    enum {
        MAX_QUOTED = 20,
    };

    hs_cursor_peek(cursor);

    const size_t left = (size_t)(cursor->end - cursor->at);

    if (left == 0)
        return hs_fail(err, HS_INVALID, "expected %s, but found nothing more", wanted);
    return hs_fail(err, HS_INVALID, "expected %s, but found '%.*s%s'", wanted, (int)HS_MIN(left, MAX_QUOTED),
                   cursor->at, left > MAX_QUOTED ? "..." : "");
}

size_t hs_cursor_count_opening_brackets(hs_cursor cursor)
{
    size_t count = 0;

    while (hs_cursor_take(&cursor, "["))
        count++;
    return count;
}

size_t hs_cursor_count_elements(hs_cursor cursor)
{
    size_t count = hs_cursor_peek(&cursor) != ']', depth = 1;

    while (depth > 0 &&
           (cursor.at = hs_find_structure(cursor.at, cursor.end, depth == 1 ? &count : NULL)) < cursor.end) {
        const char byte = *cursor.at++;

        if (byte == '"')
            cursor.at = hs_string_end(cursor.at, cursor.end);
        depth += byte == '[' || byte == '{';
        depth -= byte == ']' || byte == '}';
    }
    return count;
}
