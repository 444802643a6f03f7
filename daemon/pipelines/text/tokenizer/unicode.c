#include "daemon/pipelines/text/tokenizer/unicode.h"

#include <utf8proc.h>

typedef struct exception {
    uint32_t first, last;
    int32_t value;
} exception;

#include "daemon/pipelines/text/tokenizer/unicode_table.inc"

uint32_t hs_char_search_classes(uint32_t code)
{
    const uint32_t *range = hs_char_ranges, key = code << 8 | 0xff;

    for (size_t count = HS_COUNT_OF(hs_char_ranges); count > 1; count -= count / 2)
        range += range[count / 2] <= key ? count / 2 : 0;
    return hs_char_kinds[*range & 0xff];
}

static int32_t find_exception(const exception *rows, size_t count, uint32_t code)
{
    for (size_t i = 0; i < count && rows[i].first <= code; i++)
        if (code <= rows[i].last)
            return rows[i].value;
    return 0;
}

uint32_t hs_char_lowercase(uint32_t code)
{
    const int32_t distance = find_exception(lowercase_distances, HS_COUNT_OF(lowercase_distances), code);

    return (uint32_t)(distance ? (int32_t)code + distance : utf8proc_tolower((int32_t)code));
}

uint32_t hs_char_stand_in(uint32_t code)
{
    return (uint32_t)find_exception(stand_ins, HS_COUNT_OF(stand_ins), code);
}

/* The 68 bytes that would not be seen are numbered in order from U+0100. */
uint32_t hs_char_of_byte(uint8_t byte)
{
    if (byte <= 0x20)
        return 0x100U + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121U + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

int hs_byte_of_char(uint32_t code)
{
    const uint8_t byte = (uint8_t)(code <= 0x120 ? code : code < 0x143 ? code - 0x121 + 0x7f : 0xad);

    return hs_char_of_byte(byte) == code ? byte : -1;
}

size_t hs_utf8_valid_length(hs_utf8 text)
{
    size_t at = 0;

    while (at < text.length) {
        int32_t code;
        const utf8proc_ssize_t size = (uint8_t)text.bytes[at] < 0x80
                                          ? 1
                                          : utf8proc_iterate((const uint8_t *)text.bytes + at,
                                                             (utf8proc_ssize_t)(text.length - at), &code);

        if (size < 0)
            break;
        at += (size_t)size;
    }
    return at;
}

size_t hs_skip_spaces(const char *text, size_t at, size_t end)
{
    while (at < end && hs_char_is_at(text, at, HS_CHAR_SPACE))
        at += hs_char_size(text[at]);
    return at;
}

size_t hs_skip_spaces_back(const char *text, size_t start, size_t at)
{
    while (at > start && hs_char_is_at(text, hs_char_start(text, at - 1), HS_CHAR_SPACE))
        at = hs_char_start(text, at - 1);
    return at;
}

/* What the rules need to know of a cluster's characters so far. */
typedef struct cluster {
    uint32_t last;
    hs_grapheme_class last_class;
    bool has_lone_regional;
    bool follows_pictograph; /* only extenders have come since one, and then perhaps a joiner */
    bool follows_consonant, has_linker;
} cluster;

static bool is_extender(hs_grapheme_class kind)
{
    return kind >= HS_GRAPHEME_EXTEND && kind <= HS_GRAPHEME_JOINER;
}

static bool joins(const cluster *before, uint32_t code, hs_grapheme_class kind)
{
    const hs_grapheme_class last = before->last_class;
    const bool ends_in_vowel =
        last == HS_GRAPHEME_VOWEL_JAMO || (last == HS_GRAPHEME_SYLLABLE && (before->last - 0xac00) % 28 == 0);

    if (last == HS_GRAPHEME_CONTROL || kind == HS_GRAPHEME_CONTROL)
        return before->last == '\r' && code == '\n';
    if (last == HS_GRAPHEME_PREPEND || is_extender(kind) || kind == HS_GRAPHEME_SPACING_MARK)
        return true;
    switch (kind) {
    case HS_GRAPHEME_LEADING_JAMO:
    case HS_GRAPHEME_SYLLABLE:
        return last == HS_GRAPHEME_LEADING_JAMO;
    case HS_GRAPHEME_VOWEL_JAMO:
        return last == HS_GRAPHEME_LEADING_JAMO || ends_in_vowel;
    case HS_GRAPHEME_TRAILING_JAMO:
        return last >= HS_GRAPHEME_VOWEL_JAMO;
    case HS_GRAPHEME_CONSONANT:
        return before->has_linker;
    case HS_GRAPHEME_PICTOGRAPH:
        return before->follows_pictograph && last == HS_GRAPHEME_JOINER;
    case HS_GRAPHEME_REGIONAL:
        return before->has_lone_regional;
    default:
        return false;
    }
}

size_t hs_grapheme_end(hs_utf8 text, size_t at)
{
    cluster so_far = {0};

    for (const size_t start = at; at < text.length;) {
        size_t next = at;
        const uint32_t code = hs_char_read(text.bytes, &next);
        const hs_grapheme_class kind = hs_char_classes(code) >> HS_CHAR_GRAPHEME_SHIFT;
        const bool is_in_conjunct =
            so_far.follows_consonant && is_extender(kind) && kind != HS_GRAPHEME_EXTEND;

        if (at > start && !joins(&so_far, code, kind))
            break;
        so_far = (cluster){
            .last = code,
            .last_class = kind,
            .has_lone_regional = kind == HS_GRAPHEME_REGIONAL && !so_far.has_lone_regional,
            .follows_pictograph =
                kind == HS_GRAPHEME_PICTOGRAPH ||
                (so_far.follows_pictograph && is_extender(kind) && so_far.last_class != HS_GRAPHEME_JOINER),
            .follows_consonant = kind == HS_GRAPHEME_CONSONANT || is_in_conjunct,
            .has_linker = is_in_conjunct && (so_far.has_linker || kind == HS_GRAPHEME_LINKER),
        };
        at = next;
    }
    return at;
}
