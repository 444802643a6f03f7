#include "engine/import/readers/json.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct parser {
    const char *at, *end;
    int max_depth;
    hs_zone *zone;
    bool is_out_of_memory;
} parser;

/* 0 at the end. */
static char peek(const parser *p)
{
    return (char)(p->at < p->end ? *p->at : 0);
}

static bool take(parser *p, char wanted)
{
    while (isspace((unsigned char)peek(p)))
        p->at++;
    if (peek(p) != wanted)
        return false;
    p->at++;
    return true;
}

static void *allocate(parser *p, size_t size)
{
    void *memory = hs_zone_array(p->zone, 1, size);

    p->is_out_of_memory |= !memory;
    return memory;
}

/* The four digits after "\u", or 0. */
static uint32_t read_code_unit(parser *p)
{
    uint32_t unit = 0;

    for (int i = 0; i < 4; i++, p->at++) {
        const int digit = tolower((unsigned char)peek(p));

        if (!isxdigit(digit))
            return 0;
        unit = unit * 16 + (uint32_t)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return unit;
}

/* What follows a backslash, or 0 if that is not valid. */
static uint32_t read_escape(parser *p)
{
    static const char written[] = "\"\\/bfnrt", meant[] = "\"\\/\b\f\n\r\t";
    const char letter = *p->at++, *simple = strchr(written, letter);

    if (letter != 'u')
        return simple ? (uint32_t)meant[simple - written] : 0;

    const uint32_t high = read_code_unit(p);

    if (high < 0xd800 || high > 0xdfff)
        return high;

    const uint32_t low = high < 0xdc00 && take(p, '\\') && take(p, 'u') ? read_code_unit(p) : 0;

    return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00) : 0;
}

static char *put_utf8(char *to, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *to++ = (char)(leads[more] | code >> 6 * more);
    for (int i = more - 1; i >= 0; i--)
        *to++ = (char)(0x80 | (code >> 6 * i & 0x3f));
    return to;
}

/* After the opening quote. NULL if it is not valid. */
static const char *read_string(parser *p)
{
    const size_t left = (size_t)(p->end - p->at);
    size_t length = 0;

    while (length < left && p->at[length] != '"')
        length += p->at[length] == '\\' ? 2 : 1;

    /* No escape is shorter than what it stands for. */
    char *text = length < left ? allocate(p, length + 1) : NULL;

    if (!text)
        return NULL;

    const char *quote = p->at + length;

    for (char *to = text; p->at < quote;) {
        const char next = *p->at++;
        const uint32_t code = next == '\\' ? read_escape(p) : (uint8_t)next;

        if (code == 0)
            return NULL;
        if (next == '\\')
            to = put_utf8(to, code);
        else
            *to++ = next;
    }
    p->at = quote + 1;
    return text;
}

static const char *read_word(parser *p)
{
    const char *start = p->at;

    while (isalnum((unsigned char)peek(p)) || peek(p) == '-' || peek(p) == '+' || peek(p) == '.')
        p->at++;

    char *text = p->at > start ? allocate(p, (size_t)(p->at - start) + 1) : NULL;

    return text ? memcpy(text, start, (size_t)(p->at - start)) : NULL;
}

static bool read_value(parser *p, int depth, hs_embedded_json *out);

static bool read_items(parser *p, int depth, char closer, hs_embedded_json *out)
{
    out->text = "";
    if (take(p, closer))
        return true;
    for (hs_embedded_json **link = &out->first; out->count == 0 || take(p, ','); link = &(*link)->next) {
        hs_embedded_json *item = *link = allocate(p, sizeof *item);

        if (!item)
            return false;
        if (out->kind == HS_EMBEDDED_JSON_OBJECT) {
            item->key = take(p, '"') ? read_string(p) : NULL;
            if (!item->key || !take(p, ':'))
                return false;
        }
        if (!read_value(p, depth + 1, item))
            return false;
        out->count++;
    }
    return take(p, closer);
}

static bool read_value(parser *p, int depth, hs_embedded_json *out)
{
    if (depth > p->max_depth)
        return false;
    out->kind = take(p, '[')   ? HS_EMBEDDED_JSON_ARRAY
                : take(p, '{') ? HS_EMBEDDED_JSON_OBJECT
                : take(p, '"') ? HS_EMBEDDED_JSON_STRING
                               : HS_EMBEDDED_JSON_WORD;
    if (out->kind == HS_EMBEDDED_JSON_ARRAY || out->kind == HS_EMBEDDED_JSON_OBJECT)
        return read_items(p, depth, out->kind == HS_EMBEDDED_JSON_ARRAY ? ']' : '}', out);
    out->text = out->kind == HS_EMBEDDED_JSON_STRING ? read_string(p) : read_word(p);
    return out->text != NULL;
}

hs_status hs_embedded_json_parse(const char *text, size_t size, int max_depth, hs_zone *zone,
                                 const hs_embedded_json **out, size_t *out_stopped_at)
{
    parser p = {.at = text, .end = text + size, .max_depth = max_depth, .zone = zone};
    hs_embedded_json *root = allocate(&p, sizeof *root);
    const bool is_whole = root && read_value(&p, 0, root) && p.at == p.end;

    *out = root;
    *out_stopped_at = (size_t)(p.at - text);
    if (is_whole)
        return HS_OK;
    return p.is_out_of_memory ? HS_NO_MEMORY : HS_INVALID;
}

const hs_embedded_json *hs_embedded_json_member(const hs_embedded_json *object, const char *key)
{
    const hs_embedded_json *member = object && object->kind == HS_EMBEDDED_JSON_OBJECT ? object->first : NULL;
    const hs_embedded_json *found = NULL;

    for (; member; member = member->next)
        if (strcmp(member->key, key) == 0)
            found = member;
    return found;
}

hs_status hs_embedded_json_parse_object(const char *text, size_t size, hs_zone *zone,
                                        const hs_embedded_json **out, hs_error *err)
{
    const int max_depth = 64;
    const size_t start = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    size_t stopped_at;

    while (size > start && isspace((unsigned char)text[size - 1]))
        size--;

    const hs_status status =
        hs_embedded_json_parse(text + start, size - start, max_depth, zone, out, &stopped_at);

    if (status == HS_NO_MEMORY)
        return hs_out_of_memory(err);
    if (status != HS_OK)
        return hs_fail(err, HS_INVALID, "it is not valid JSON, at byte %zu", start + stopped_at);
    return (*out)->kind == HS_EMBEDDED_JSON_OBJECT ? HS_OK
                                                   : hs_fail(err, HS_INVALID, "it is not a JSON object");
}

hs_status hs_embedded_json_read_object(const hs_file *file, size_t offset, size_t size, hs_zone *zone,
                                       const hs_embedded_json **out, hs_error *err)
{
    char *text = hs_zone_new(zone, char, size);

    if (!text)
        return hs_out_of_memory(err);
    HS_TRY(hs_file_read(file, offset, size, text, err));
    return hs_embedded_json_parse_object(text, size, zone, out, err);
}

bool hs_embedded_json_count(const hs_embedded_json *value, int64_t *out)
{
    const size_t most_digits = 18;

    if (!value || value->kind != HS_EMBEDDED_JSON_WORD || strlen(value->text) > most_digits ||
        value->text[strspn(value->text, "0123456789")] != '\0')
        return false;
    *out = strtoll(value->text, NULL, 10);
    return true;
}
