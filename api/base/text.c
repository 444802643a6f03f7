#include "api/base/text.h"

#include <ctype.h>
#include <string.h>

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

size_t hs_utf8_length(const char *text)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    unsigned char lead = (unsigned char)text[0];

    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;

    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    uint32_t code = lead & (0x7f >> length);

    for (size_t i = 1; i < length; i++) {
        if (!continues_character(text[i]))
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }

    bool surrogate = code >= 0xd800 && code <= 0xdfff;

    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

hs_status hs_utf8_check(const char *text, size_t length, hs_error *err)
{
    for (size_t at = 0, step; at < length; at += step) {
        step = hs_utf8_length(text + at);
        if (step == 0)
            return hs_fail(err, HS_INVALID, "the text is not valid UTF-8: its byte %zu is 0x%02x", at,
                           (unsigned char)text[at]);
    }
    return HS_OK;
}

char *hs_utf8_put(uint32_t code, char *out)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(leads[extra] | code >> 6 * extra);
    for (int i = extra - 1; i >= 0; i--)
        *out++ = (char)(0x80 | (code >> 6 * i & 0x3f));
    return out;
}

uint32_t hs_utf8_next(const char **text)
{
    const unsigned char lead = (unsigned char)*(*text)++;
    int extra = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    uint32_t code = lead & (extra ? 0x3fU >> extra : 0x7fU);

    for (; extra > 0; extra--)
        code = code << 6 | (*(*text)++ & 0x3f);
    return code;
}

size_t hs_utf8_count(const char *text, size_t length)
{
    size_t count = 0;

    for (size_t i = 0; i < length; i++)
        count += !continues_character(text[i]);
    return count;
}

size_t hs_printable_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    bool control = bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);

    return control ? 0 : hs_utf8_length(text);
}

bool hs_needs_no_escape(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\')
            return false;
    return true;
}

hs_status hs_text_skip_mark(const char **text, size_t *length, hs_error *err)
{
    if (*length >= 2 && (memcmp(*text, "\xff\xfe", 2) == 0 || memcmp(*text, "\xfe\xff", 2) == 0))
        return hs_fail(err, HS_INVALID, "the text is UTF-16; it must be UTF-8");
    if (*length >= 3 && memcmp(*text, "\xef\xbb\xbf", 3) == 0) {
        *text += 3;
        *length -= 3;
    }
    return HS_OK;
}

hs_status hs_error_locate(hs_error *err, const char *text, size_t offset)
{
    size_t line = 1, column = 1;

    for (size_t i = 0; i < offset; i++) {
        if (text[i] == '\n') {
            line++;
            column = 1;
        } else if (!continues_character(text[i])) {
            column++;
        }
    }
    return hs_error_prefix(err, "line %zu, column %zu", line, column);
}

bool hs_scan_decimal(const char **cursor, int64_t *out)
{
    const char *start = *cursor;

    for (*out = 0; isdigit((unsigned char)**cursor); ++*cursor)
        if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, **cursor - '0', out))
            return false;
    return *cursor != start;
}

bool hs_parse_decimal(const char *text, int64_t *out)
{
    return hs_scan_decimal(&text, out) && *text == '\0';
}
