#include "api/protobuf/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "api/base/names.h"
#include "api/base/text.h"

static bool begins_with(const hs_cursor *text, const char *start)
{
    return (size_t)(text->end - text->at) >= strlen(start) && memcmp(text->at, start, strlen(start)) == 0;
}

int hs_pb_peek(hs_cursor *text)
{
    for (bool in_comment = false; text->at < text->end; text->at++) {
        in_comment = *text->at == '#' || (in_comment && *text->at != '\n' && *text->at != '\r');
        /* Text that was copied from a web page has no-break spaces. */
        if (begins_with(text, "\u00a0"))
            text->at++;
        else if (!in_comment && !isspace((unsigned char)*text->at))
            return (unsigned char)*text->at;
    }
    return EOF;
}

bool hs_pb_take(hs_cursor *text, char mark)
{
    const bool is_next = hs_pb_peek(text) == mark;

    text->at += is_next;
    return is_next;
}

static bool is_in_word(const hs_pb_word *word, size_t length, char next)
{
    const bool is_exponent = length > 1 && !isalpha((unsigned char)word->text[0]) &&
                             tolower((unsigned char)word->text[length - 1]) == 'e';

    return isalnum((unsigned char)next) || next == '_' || next == '.' ||
           (is_exponent && (next == '+' || next == '-'));
}

hs_pb_word hs_pb_take_word(hs_cursor *text)
{
    hs_pb_peek(text);

    hs_pb_word word = {.start = text->at};

    for (size_t length = 0;
         length + 1 < sizeof word.text && text->at < text->end && is_in_word(&word, length, *text->at);)
        word.text[length++] = *text->at++;
    return word;
}

hs_status hs_pb_mismatch(hs_cursor *text, const char *wanted, hs_error *err)
{
    const int next = hs_pb_peek(text);
    hs_cursor rest = *text;
    hs_pb_word found = hs_pb_take_word(&rest);

    hs_error_set(err, HS_INVALID, "expected %s, but found ", wanted);
    if (next == EOF)
        return hs_error_append(err, "the end of the file");
    if (next == '"' || next == '\'')
        return hs_error_append(err, "a string");
    if (begins_with(text, "${"))
        return hs_error_append(err, "\"${\", a template's placeholder that was never filled in");
    if (begins_with(text, "//") || begins_with(text, "/*"))
        return hs_error_append(err, "\"%.2s\"; a comment begins with #", text->at);
    if (begins_with(text, "\u201c") || begins_with(text, "\u201d") || begins_with(text, "\u2018"))
        return hs_error_append(err, "a curly quotation mark; use a straight one");
    if (*found.text)
        return hs_error_append(err, "\"%s\"", found.text);
    memcpy(found.text, text->at, HS_MIN((size_t)(text->end - text->at), 4));
    if (hs_printable_length(found.text) == 0)
        return hs_error_append(err, "the byte 0x%02x", next);
    return hs_error_append(err, "\"%.*s\"", (int)hs_printable_length(found.text), found.text);
}

/* Strings */

/* Returns how many digits it read. */
static int take_digits(hs_cursor *text, int base, int most, uint32_t *out)
{
    int count = 0;

    for (*out = 0; count < most && text->at < text->end; count++, text->at++) {
        const int c = tolower((unsigned char)*text->at), digit = isdigit(c) ? c - '0' : c - 'a' + 10;

        if (!isxdigit(c) || digit >= base)
            break;
        *out = *out * (uint32_t)base + (uint32_t)digit;
    }
    return count;
}

static bool take_code_point(hs_cursor *text, int digits, hs_buffer *out)
{
    uint32_t code, low;
    char bytes[4];

    if (take_digits(text, 16, digits, &code) != digits)
        return false;
    if (code >= 0xd800 && code < 0xdc00 && begins_with(text, "\\u")) {
        text->at += strlen("\\u");
        if (take_digits(text, 16, 4, &low) != 4 || low < 0xdc00 || low > 0xdfff)
            return false;
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    if (code > 0x10ffff)
        return false;
    hs_buffer_append(out, bytes, (size_t)(hs_utf8_put(code, bytes) - bytes));
    return true;
}

/* The cursor is past the backslash, and not at the end. */
static bool take_escape(hs_cursor *text, hs_buffer *out)
{
    static const char letters[] = "abfnrtv?\\'\"", meanings[] = "\a\b\f\n\r\t\v?\\'\"";
    const char *simple = memchr(letters, *text->at, sizeof letters - 1);
    uint32_t byte;

    if (take_digits(text, 8, 3, &byte) == 0) {
        const char letter = *text->at++;

        if (letter == 'u' || letter == 'U')
            return take_code_point(text, letter == 'u' ? 4 : 8, out);
        if (simple)
            byte = (uint32_t)meanings[simple - letters];
        else if (tolower((unsigned char)letter) != 'x' || take_digits(text, 16, 2, &byte) == 0)
            return false;
    }
    hs_buffer_append(out, &(char){(char)byte}, 1);
    return byte <= UINT8_MAX;
}

static hs_status take_quoted(hs_cursor *text, hs_buffer *out, hs_error *err)
{
    const char *start = text->at++;

    while (text->at < text->end && *text->at != *start && *text->at != '\n') {
        const char *here = text->at++;

        if (*here != '\\' || text->at == text->end) {
            hs_buffer_append(out, here, 1);
        } else if (!take_escape(text, out)) {
            text->at = here;
            return hs_fail(err, HS_INVALID, "this is no escape; write a backslash itself as \\\\");
        }
    }
    if (text->at < text->end && *text->at++ == *start)
        return HS_OK;
    text->at = start;
    return hs_fail(err, HS_INVALID, "the string does not end on its line");
}

static bool is_quote(int c)
{
    return c == '"' || c == '\'';
}

/* Strings that follow each other are one. */
static hs_status take_bytes(hs_cursor *text, hs_buffer *out, hs_error *err)
{
    if (!is_quote(hs_pb_peek(text)))
        return hs_pb_mismatch(text, "a string in quotation marks", err);

    hs_cursor rest = *text;

    while (is_quote(hs_pb_peek(&rest)))
        if (take_quoted(&rest, out, err) != HS_OK)
            return *text = rest, err->status;
    hs_buffer_append(out, "", 1);
    if (out->failed)
        return hs_out_of_memory(err);
    if (strlen(out->data) + 1 < out->length)
        return hs_fail(err, HS_INVALID, "the string has a NUL in it");
    HS_TRY(hs_utf8_check(out->data, out->length - 1, err));
    *text = rest;
    return HS_OK;
}

static hs_status take_string(hs_cursor *text, json_t **out, hs_error *err)
{
    hs_buffer bytes = {0};
    const hs_status status = take_bytes(text, &bytes, err);

    if (status == HS_OK)
        *out = json_string_nocheck(bytes.data);
    hs_buffer_free(&bytes);
    return status;
}

/* Numbers and names. Each of these gives false if the word is not of its kind. */

static bool read_integer(const char *word, bool is_negative, hs_pb_kind kind, json_t **out)
{
    const bool is_signed = kind != HS_PB_UINT32 && kind != HS_PB_UINT64,
               is_wide = kind == HS_PB_INT64 || kind == HS_PB_UINT64;
    const uint64_t most = (is_wide ? UINT64_MAX : UINT32_MAX) >> is_signed;
    char *end;

    errno = 0;

    const uint64_t size = strtoull(word, &end, 0);

    if (!isdigit((unsigned char)*word) || *end || errno || (is_negative && !is_signed) ||
        size > most + is_negative)
        return false;
    *out = size > INT64_MAX && !is_negative ? json_sprintf("%" PRIu64, size)
                                            : json_integer((json_int_t)(is_negative ? -size : size));
    return true;
}

static bool read_real(const char *word, bool is_negative, hs_pb_kind kind, json_t **out)
{
    char *end;
    double value = strtod(word, &end) * (is_negative ? -1 : 1);

    if (end == word || strpbrk(word, "xX") || end[tolower((unsigned char)*end) == 'f'])
        return false;
    if (kind == HS_PB_FLOAT && fabs(value) >= FLT_MAX + 0x1p103)
        value *= INFINITY;
    *out = isfinite(value) ? json_real(value)
                           : json_string(isnan(value) ? "NaN"
                                         : value > 0  ? "Infinity"
                                                      : "-Infinity");
    return true;
}

static bool read_bool(const char *word, json_t **out)
{
    static const char *const words[] = {"false", "true", "False", "True", "f", "t", "0", "1"};
    int index;

    if (!hs_names_have(HS_NAMES("value", words, HS_COUNT_OF(words)), word, &index))
        return false;
    *out = json_boolean(index % 2);
    return true;
}

static size_t count_values(const hs_pb_member *member)
{
    size_t count = 0;

    while (member->values[count])
        count++;
    return count;
}

/* A number that has no name stays a number. */
static bool read_enum_number(const char *word, bool is_negative, const hs_pb_member *member, json_t **out)
{
    if (!read_integer(word, is_negative, HS_PB_INT32, out))
        return false;

    const size_t number = (size_t)json_integer_value(*out);

    if (*out && number < count_values(member)) {
        json_decref(*out);
        *out = json_string(member->values[number]);
    }
    return true;
}

static hs_status take_word(hs_cursor *text, const hs_pb_member *member, json_t **out, hs_error *err)
{
    static const char *const wanted[] = {
        [HS_PB_BOOL] = "true or false",
        [HS_PB_INT32] = "a whole number of 32 bits",
        [HS_PB_INT64] = "a whole number",
        [HS_PB_UINT32] = "a whole number of 32 bits that is not negative",
        [HS_PB_UINT64] = "a whole number that is not negative",
        [HS_PB_FLOAT] = "a number",
        [HS_PB_DOUBLE] = "a number",
        [HS_PB_ENUM] = "a name with no quotation marks",
    };
    const hs_pb_kind kind = member->kind;
    hs_cursor rest = *text;
    const bool is_negative = hs_pb_take(&rest, '-');
    const hs_pb_word word = hs_pb_take_word(&rest);
    int index;

    hs_pb_peek(text);
    if (kind == HS_PB_ENUM && !is_negative && isalpha((unsigned char)*word.text)) {
        HS_TRY(
            hs_names_find(HS_NAMES("value", member->values, count_values(member)), word.text, &index, err));
        *out = json_string(word.text);
    } else if (!(kind == HS_PB_BOOL   ? !is_negative && read_bool(word.text, out)
                 : kind == HS_PB_ENUM ? read_enum_number(word.text, is_negative, member, out)
                 : kind == HS_PB_FLOAT || kind == HS_PB_DOUBLE
                     ? read_real(word.text, is_negative, kind, out)
                     : read_integer(word.text, is_negative, kind, out))) {
        return hs_pb_mismatch(text, wanted[kind], err);
    }
    *text = rest;
    return HS_OK;
}

hs_status hs_pb_take_scalar(hs_cursor *text, const hs_pb_member *member, json_t **out, hs_error *err)
{
    *out = NULL;
    HS_TRY(member->kind == HS_PB_STRING ? take_string(text, out, err) : take_word(text, member, out, err));
    return *out ? HS_OK : hs_out_of_memory(err);
}
