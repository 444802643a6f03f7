/* regex_syntax.c - rewrites the library's regular expressions for PCRE2.
 *
 * Version 1.0 of the file has Oniguruma's Ruby syntax, and version 2.0 may have Rust's. Many constructs look
 * as they do in PCRE2 and mean something else, so only those that are known here are let through. */
#include <ctype.h>
#include <stdlib.h>

#include "daemon/pipelines/text/tokenizer/pattern.h"

#define WORD_MEMBERS "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"

enum {
    LONGEST_SOURCE = 1 << 14,
    MOST_REPEATS = 1000,
};

typedef struct translator {
    const char *at, *end; /* a NUL follows the text */
    bool is_oniguruma;
    hs_buffer *out;
} translator;

static bool take(translator *t, const char *text)
{
    if (strncmp(t->at, text, strlen(text)) != 0)
        return false;
    t->at += strlen(text);
    return true;
}

static bool write_text(translator *t, const char *text)
{
    hs_buffer_append_text(t->out, text);
    return true;
}

static bool write_literal(translator *t, unsigned long code)
{
    hs_buffer_printf(t->out, "\\x{%lx}", code);
    return true;
}

static bool copy_literal(translator *t)
{
    size_t size = 0;
    const uint32_t code = hs_char_read(t->at, &size);

    t->at += size;
    return write_literal(t, code);
}

/* After "\x" or "\u". */
static bool copy_code_point(translator *t, size_t digits)
{
    const bool has_braces = take(t, "{");
    const size_t found = strspn(t->at, "0123456789abcdefABCDEF");
    char number[9] = "";

    if (has_braces)
        digits = found;
    if (digits == 0 || digits > found || digits >= sizeof number)
        return false;
    memcpy(number, t->at, digits);
    t->at += digits;

    const unsigned long code = strtoul(number, NULL, 16);

    /* To Oniguruma, "\xE9" is a byte and not a character. */
    if (has_braces ? !take(t, "}") : digits == 2 && code >= 0x80 && t->is_oniguruma)
        return false;
    return write_literal(t, code);
}

/* After "\p" or "\P". A longer name than a category's is taken for a script, which PCRE2 must be told, or it
 * would add the characters that the script shares with others. */
static bool copy_property(translator *t, bool is_negated)
{
    if (!take(t, "{"))
        return false;
    is_negated ^= take(t, "^");

    const char *name = t->at;

    while (isalpha((unsigned char)*t->at) || *t->at == '_')
        t->at++;

    const int length = (int)(t->at - name);

    hs_buffer_printf(t->out, "\\%c{%s%.*s}", is_negated ? 'P' : 'p', length > 2 ? "sc:" : "", length, name);
    return take(t, "}");
}

static void write_word_class(translator *t, bool is_negated)
{
    write_text(t, is_negated ? "[^" WORD_MEMBERS : "[" WORD_MEMBERS);
    /* Outside brackets, Oniguruma counts Latin-1's superscripts and fractions too. */
    write_text(t, t->is_oniguruma ? "\\xb2\\xb3\\xb9\\xbc-\\xbe]" : "\\x{200c}\\x{200d}]");
}

static bool write_word_boundary(translator *t, bool is_negated)
{
    write_text(t, "(?(?<=");
    write_word_class(t, false);
    write_text(t, is_negated ? ")(?=" : ")(?!");
    write_word_class(t, false);
    write_text(t, is_negated ? ")|(?!" : ")|(?=");
    write_word_class(t, false);
    return write_text(t, "))");
}

/* After the backslash. */
static bool copy_escape(translator *t, bool is_in_class)
{
    static const char letters[] = "tnrfvae", controls[] = "\t\n\r\f\v\a\033";
    const char letter = *t->at;

    if (!isalnum((unsigned char)letter))
        return t->at < t->end && (t->is_oniguruma || !strchr("<>", letter)) && copy_literal(t);
    t->at++;
    if (strchr(letters, letter))
        return write_literal(t, (unsigned long)controls[strchr(letters, letter) - letters]);
    switch (letter) {
    case 'x':
    case 'u':
        return copy_code_point(t, letter == 'x' ? 2 : 4);
    case 'p':
    case 'P':
        return copy_property(t, letter == 'P');
    case 's':
        return write_text(t, "\\p{White_Space}");
    case 'S':
        return write_text(t, "\\P{White_Space}");
    case 'd':
        return write_text(t, "\\p{Nd}");
    case 'D':
        return write_text(t, "\\P{Nd}");
    case 'w':
    case 'W':
        if (is_in_class)
            return letter == 'w' && write_text(t, WORD_MEMBERS) &&
                   (t->is_oniguruma || write_text(t, "\\x{200c}\\x{200d}"));
        write_word_class(t, letter == 'W');
        return true;
    case 'b':
    case 'B':
        return !is_in_class && write_word_boundary(t, letter == 'B');
    case 'A':
    case 'z':
        return !is_in_class && write_text(t, letter == 'A' ? "\\A" : "\\z");
    case 'Z':
        return !is_in_class && t->is_oniguruma && write_text(t, "\\Z");
    default:
        return false;
    }
}

/* After the opening bracket. A class within a class adds its members. */
static bool copy_class(translator *t)
{
    bool can_start_range = false;

    write_text(t, take(t, "^") ? "[^" : "[");
    if (take(t, "]"))
        write_literal(t, ']');
    for (int depth = 1; depth > 0;) {
        const char *item = t->at;

        if (t->at == t->end || take(t, "&&") || take(t, "[^") || take(t, "[:") || take(t, "[]") ||
            (!t->is_oniguruma && (take(t, "--") || take(t, "~~"))))
            return false;
        if (take(t, "[") || take(t, "]")) {
            depth += *item == '[' ? 1 : -1;
            can_start_range = false;
        } else if (can_start_range && item[1] != ']' && item[1] != '[' && take(t, "-")) {
            write_text(t, "-");
            if (t->at == t->end || !(take(t, "\\") ? copy_escape(t, true) : copy_literal(t)))
                return false;
            can_start_range = false;
        } else if (take(t, "\\") ? copy_escape(t, true) : copy_literal(t)) {
            can_start_range = true;
        } else {
            return false;
        }
    }
    return write_text(t, "]");
}

/* After the opening parenthesis. */
static bool copy_group_start(translator *t)
{
    static const char *const shared[] = {"?:", "?=", "?!", "?<=", "?<!", "?>", "?i:", "?-i:"};
    const bool is_first = t->out->length == 0;

    write_text(t, "(");
    for (size_t i = 0; i < HS_COUNT_OF(shared); i++)
        if (take(t, shared[i]))
            return write_text(t, shared[i]);
    /* Anywhere else, the syntaxes disagree on how far it reaches. */
    if (is_first && take(t, "?i)"))
        return write_text(t, "?i)");
    return *t->at != '?' && *t->at != '*';
}

static size_t length_of_repeat(const char *at)
{
    if (*at != '{')
        return *at == '*' || *at == '+' || *at == '?';

    size_t length = 1 + strspn(at + 1, "0123456789");

    if (at[length] == ',')
        length += 1 + strspn(at + length + 1, "0123456789");
    return at[length] == '}' && strcspn(at, "0123456789") < length ? length + 1 : 0;
}

static bool copy_repeat(translator *t)
{
    const char *repeat = t->at;
    const size_t length = length_of_repeat(repeat);
    const bool is_counted = *repeat == '{';

    if (is_counted && strtoul(repeat + 1, NULL, 10) > MOST_REPEATS)
        return false;
    hs_buffer_printf(t->out, "%c%s%.*s", *repeat, is_counted && repeat[1] == ',' ? "0" : "", (int)length - 1,
                     repeat + 1);
    t->at += length;
    /* To Oniguruma, "{2}?" and "{1,2}+" are repeats of a repeat. */
    if ((!is_counted || memchr(repeat, ',', length)) && take(t, "?"))
        write_text(t, "?");
    else if ((!is_counted || !t->is_oniguruma) && take(t, "+"))
        write_text(t, "+");
    return length_of_repeat(t->at) == 0 && write_text(t, "(?C)");
}

static bool copy_item(translator *t)
{
    if (length_of_repeat(t->at) > 0)
        return copy_repeat(t);
    if (take(t, "\\"))
        return copy_escape(t, false);
    if (take(t, "["))
        return copy_class(t);
    if (take(t, "("))
        return copy_group_start(t);
    if (take(t, ")"))
        return write_text(t, "(?C))");
    if (*t->at == '\0' || !strchr("|.^$", *t->at))
        return copy_literal(t);
    hs_buffer_append(t->out, t->at++, 1);
    return true;
}

void hs_regex_translate(hs_tokenizer_builder *builder, hs_utf8 source, bool is_oniguruma, hs_buffer *out)
{
    translator t = {
        .at = source.bytes, .end = source.bytes + source.length, .is_oniguruma = is_oniguruma, .out = out};

    if (source.length > LONGEST_SOURCE)
        hs_part_fail(builder, HS_TOO_LARGE, "a regular expression is longer than %d bytes", LONGEST_SOURCE);
    while (t.at < t.end && builder->status == HS_OK) {
        const char *item = t.at;

        if (!copy_item(&t))
            hs_part_fail(builder, HS_UNSUPPORTED, "a regular expression is not supported from here on: %s",
                         item);
    }
    if (hs_buffer_reserve(out, 1))
        out->data[out->length] = '\0';
    else
        hs_part_lacks_memory(builder);
}
