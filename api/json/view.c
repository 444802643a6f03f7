#include "api/json/view.h"

#include <ctype.h>

#include "api/base/text.h"
#include "api/json/search.h"
#include "api/json/syntax_hints.h"

enum {
    ESCAPE_BYTES = sizeof "\\u0000" - 1,
    MAX_NAME_BYTES = 256,
};

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

/* Checking the syntax. A check that fails leaves the cursor on the fault. */

static bool take_byte(hs_cursor *cursor, const char *choices)
{
    const bool is_next = cursor->at < cursor->end && *cursor->at && strchr(choices, *cursor->at);

    cursor->at += is_next;
    return is_next;
}

static bool take_digits(hs_cursor *cursor)
{
    const char *start = cursor->at;

    while (cursor->at < cursor->end && isdigit((unsigned char)*cursor->at))
        cursor->at++;
    return cursor->at > start;
}

static bool take_number(hs_cursor *cursor)
{
    take_byte(cursor, "-");
    if (!take_byte(cursor, "0") && !take_digits(cursor))
        return false;
    if (take_byte(cursor, ".") && !take_digits(cursor))
        return false;
    if (!take_byte(cursor, "eE"))
        return true;
    take_byte(cursor, "+-");
    return take_digits(cursor);
}

/* The cursor is just after the backslash. */
static bool take_escape(hs_cursor *cursor)
{
    if (!take_byte(cursor, "u"))
        return take_byte(cursor, escape_letters);
    for (int i = 0; i < 4; i++, cursor->at++)
        if (cursor->at == cursor->end || !isxdigit((unsigned char)*cursor->at))
            return false;
    return true;
}

static hs_status check_string(hs_cursor *cursor, hs_error *err)
{
    for (const char *at = cursor->at + 1; at < cursor->end;) {
        const unsigned char byte = (unsigned char)*at++;

        if (byte == '"') {
            cursor->at = at;
            return HS_OK;
        }
        if (byte < ' ') {
            cursor->at = at - 1;
            return hs_fail(err, HS_INVALID, "a string holds a control character; write it as \\u%04x", byte);
        }
        if (byte == '\\') {
            hs_cursor escape = {.at = at, .end = cursor->end};

            if (!take_escape(&escape)) {
                cursor->at = at - 1;
                return hs_cursor_mismatch(cursor, "an escape such as \\n, \\\\ or \\u00e9", err);
            }
            at = escape.at;
        }
    }
    return hs_fail(err, HS_INVALID, "this string has no closing quote");
}

static hs_status check_key(hs_cursor *cursor, hs_error *err)
{
    if (hs_cursor_peek(cursor) != '"')
        return hs_cursor_mismatch(cursor, "a key", err);
    HS_TRY(check_string(cursor, err));
    return hs_cursor_take(cursor, ":") ? HS_OK : hs_cursor_mismatch(cursor, "':'", err);
}

static hs_status check_value(hs_cursor *cursor, int depth, int max_depth, hs_error *err)
{
    const char first = hs_cursor_peek(cursor);
    const bool is_object = first == '{';
    const char *closing = is_object ? "}" : "]";

    if (first == '"')
        return check_string(cursor, err);
    if (first == '-' || isdigit((unsigned char)first))
        return take_number(cursor) ? HS_OK : hs_cursor_mismatch(cursor, "a digit", err);
    if (first != '[' && !is_object)
        return hs_cursor_take(cursor, "true") || hs_cursor_take(cursor, "false") ||
                       hs_cursor_take(cursor, "null")
                   ? HS_OK
                   : hs_cursor_mismatch(cursor, "a value", err);
    if (depth == max_depth)
        return hs_fail(err, HS_INVALID, "it is nested more than %d deep (the server's max_json_depth)",
                       max_depth);
    cursor->at++;
    if (hs_cursor_take(cursor, closing))
        return HS_OK;
    do {
        if (is_object)
            HS_TRY(check_key(cursor, err));
        HS_TRY(check_value(cursor, depth + 1, max_depth, err));
    } while (hs_cursor_take(cursor, ","));
    return hs_cursor_take(cursor, closing)
               ? HS_OK
               : hs_cursor_mismatch(cursor, is_object ? "',' or '}'" : "',' or ']'", err);
}

static hs_status check_document(hs_cursor *cursor, int max_depth, hs_json_view *out, hs_error *err)
{
    hs_cursor_peek(cursor);
    out->at = cursor->at;
    HS_TRY(check_value(cursor, 0, max_depth, err));
    out->end = cursor->at;
    hs_cursor_peek(cursor);
    return cursor->at == cursor->end ? HS_OK : hs_cursor_mismatch(cursor, "nothing more", err);
}

hs_status hs_json_view_open(const char *text, size_t length, int max_depth, hs_json_view *out, hs_error *err)
{
    HS_TRY(hs_text_skip_mark(&text, &length, err));

    hs_cursor cursor = {.at = text, .end = text + length};

    if (check_document(&cursor, max_depth, out, err) == HS_OK)
        return HS_OK;
    hs_advise_on_json(text, length, (size_t)(cursor.at - text) + 1, err);
    return hs_error_locate(err, text, (size_t)(cursor.at - text));
}

hs_status hs_json_view_take_string(hs_cursor *cursor, hs_json_view *out, hs_error *err)
{
    out->at = cursor->at;
    HS_TRY(check_string(cursor, err));
    out->end = cursor->at;
    return HS_OK;
}

/* Walking */

hs_json_kind hs_json_view_kind(hs_json_view value)
{
    switch (value.at ? *value.at : 'n') {
    case 'n':
        return HS_JSON_NOTHING;
    case 't':
    case 'f':
        return HS_JSON_BOOLEAN;
    case '"':
        return HS_JSON_STRING;
    case '[':
        return HS_JSON_LIST;
    case '{':
        return HS_JSON_OBJECT;
    default:
        return HS_JSON_NUMBER;
    }
}

hs_status hs_json_view_mismatch(hs_json_view found, const char *wanted, hs_error *err)
{
    enum {
        MAX_QUOTED = 60,
    };

    if (!found.at)
        return hs_fail(err, HS_INVALID, "expected %s, but it is missing", wanted);

    const size_t length = (size_t)(found.end - found.at);

    return hs_fail(err, HS_INVALID, "expected %s, but found %.*s%s", wanted, (int)HS_MIN(length, MAX_QUOTED),
                   found.at, length > MAX_QUOTED ? "..." : "");
}

hs_cursor hs_json_view_enter(hs_json_view container)
{
    return (hs_cursor){.at = container.at + 1, .end = container.end - 1};
}

static const char *container_end(const char *at, const char *end)
{
    size_t depth = 0;

    do {
        at = hs_find_structure(at, end, NULL);

        const char byte = *at++;

        if (byte == '"')
            at = hs_string_end(at, end);
        depth += byte == '[' || byte == '{';
        depth -= byte == ']' || byte == '}';
    } while (depth > 0);
    return at;
}

bool hs_json_view_next(hs_cursor *items, hs_json_view *out)
{
    const char first = hs_cursor_peek(items);

    if (!first)
        return false;
    out->at = items->at;
    if (first == '"')
        items->at = hs_string_end(items->at + 1, items->end);
    else if (first == '[' || first == '{')
        items->at = container_end(items->at, items->end);
    else
        while (items->at < items->end && *items->at != ',' && !hs_is_json_space(*items->at))
            items->at++;
    out->end = items->at;
    /* The comma or the colon. */
    if (hs_cursor_peek(items))
        items->at++;
    return true;
}

hs_json_view hs_json_view_first(hs_json_view list)
{
    hs_cursor items = hs_json_view_enter(list);
    hs_json_view first = {0};

    hs_json_view_next(&items, &first);
    return first;
}

size_t hs_json_view_count(hs_json_view list)
{
    return hs_cursor_count_elements((hs_cursor){.at = list.at + 1, .end = list.end});
}

hs_json_view hs_json_view_field(hs_json_view object, const char *key)
{
    hs_cursor items = hs_json_view_enter(object);
    char name[MAX_NAME_BYTES];

    for (hs_json_view each, value; hs_json_view_next(&items, &each) && hs_json_view_next(&items, &value);)
        if (hs_json_view_name(each, name, sizeof name) && strcmp(name, key) == 0)
            return value;
    return (hs_json_view){0};
}

/* Reading */

/* `at` is on the backslash. */
static uint32_t code_unit(const char *at)
{
    uint32_t unit = 0;

    for (int i = 2; i < ESCAPE_BYTES; i++)
        unit = unit << 4 | (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | ' ') - 'a' + 10);
    return unit;
}

/* Reads one \u escape, or the two of a surrogate pair. */
static hs_status take_code_point(hs_cursor *cursor, uint32_t *out, hs_error *err)
{
    const uint32_t high = *out = code_unit(cursor->at);
    const char *next = cursor->at += ESCAPE_BYTES;

    if (high < 0xd800 || high > 0xdfff)
        return HS_OK;

    const uint32_t low = next < cursor->end && next[0] == '\\' && next[1] == 'u' ? code_unit(next) : 0;

    if (high >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return hs_fail(err, HS_INVALID, "the text is not valid UTF-8: \\u%04x is half of a surrogate pair",
                       high);
    cursor->at += ESCAPE_BYTES;
    *out = 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
    return HS_OK;
}

hs_status hs_json_view_string(hs_json_view string, char *out, size_t *out_length, hs_error *err)
{
    hs_cursor rest = hs_json_view_enter(string);
    char *end = out;

    while (rest.at < rest.end) {
        const char *escape = memchr(rest.at, '\\', (size_t)(rest.end - rest.at));
        uint32_t code;

        end = mempcpy(end, rest.at, (size_t)((escape ? escape : rest.end) - rest.at));
        if (!escape)
            break;
        rest.at = escape;
        if (escape[1] == 'u') {
            HS_TRY(take_code_point(&rest, &code, err));
            end = hs_utf8_put(code, end);
        } else {
            *end++ = escaped_bytes[strchr(escape_letters, escape[1]) - escape_letters];
            rest.at += 2;
        }
    }
    *end = '\0';
    *out_length = (size_t)(end - out);
    return hs_utf8_check(out, *out_length, err);
}

bool hs_json_view_name(hs_json_view value, char *out, size_t size)
{
    char text[MAX_NAME_BYTES * ESCAPE_BYTES];
    size_t length = 0;
    hs_error err;

    if (hs_json_view_kind(value) != HS_JSON_STRING || (size_t)(value.end - value.at) > sizeof text ||
        hs_json_view_string(value, text, &length, &err) != HS_OK || length >= size || strlen(text) != length)
        return false;
    memcpy(out, text, length + 1);
    return true;
}

bool hs_json_view_size(hs_json_view value, int64_t *out)
{
    char text[32];

    if (hs_json_view_kind(value) != HS_JSON_NUMBER || (size_t)(value.end - value.at) >= sizeof text)
        return false;
    *(char *)mempcpy(text, value.at, (size_t)(value.end - value.at)) = '\0';

    const char *rest = text;

    return hs_scan_decimal(&rest, out) && (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0")]));
}
