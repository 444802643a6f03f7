/* unicode.h - characters as the `tokenizers` library sees them. Any thread may call these.
 *
 * The library's parts follow different versions of Unicode, so the classes here come from a table that was
 * made by asking it. utf8proc is asked only for a mapping that the table says exists. Unicode never changes a
 * mapping that it has published, so a newer utf8proc gives the same tokens. */
#ifndef HS_TOKENIZER_UNICODE_H
#define HS_TOKENIZER_UNICODE_H

#include "api/text_request.h"

enum {
    HS_CHAR_SPACE = 1 << 0,
    HS_CHAR_CONTROL = 1 << 1, /* BertNormalizer drops it */
    HS_CHAR_PUNCTUATION = 1 << 2,
    HS_CHAR_NUMERIC = 1 << 3,
    HS_CHAR_WORD = 1 << 4,
    HS_CHAR_NONSPACING = 1 << 5,         /* an accent to BertNormalizer */
    HS_CHAR_MARK = 1 << 6,               /* an accent to StripAccents */
    HS_CHAR_DECOMPOSES = 1 << 7,         /* under NFD */
    HS_CHAR_DECOMPOSES_LOOSELY = 1 << 8, /* under NFKD */
    HS_CHAR_REORDERS = 1 << 9,           /* its combining class is not 0 */
    HS_CHAR_COMPOSES = 1 << 10,          /* it may join the character before it under NFC */
    HS_CHAR_HAS_LOWERCASE = 1 << 11,
    HS_CHAR_REGEX_LETTER = 1 << 12,
    HS_CHAR_REGEX_NUMBER = 1 << 13,
    HS_CHAR_REGEX_UNASSIGNED = 1 << 14,
    HS_CHAR_REGEX_RECENT = 1 << 15, /* PCRE2 may not know it yet */
    HS_CHAR_GRAPHEME_SHIFT = 16,    /* the bits from here on are an hs_grapheme_class */
};

/* The classes of Unicode's annex 29, with those of its rule for Indic conjuncts. */
typedef enum hs_grapheme_class {
    HS_GRAPHEME_OTHER,
    HS_GRAPHEME_CONTROL,
    HS_GRAPHEME_EXTEND,
    HS_GRAPHEME_CONJUNCT_EXTEND,
    HS_GRAPHEME_LINKER,
    HS_GRAPHEME_JOINER,
    HS_GRAPHEME_SPACING_MARK,
    HS_GRAPHEME_CONSONANT,
    HS_GRAPHEME_PREPEND,
    HS_GRAPHEME_REGIONAL,
    HS_GRAPHEME_PICTOGRAPH,
    HS_GRAPHEME_LEADING_JAMO,
    HS_GRAPHEME_VOWEL_JAMO,
    HS_GRAPHEME_TRAILING_JAMO,
    HS_GRAPHEME_SYLLABLE,
} hs_grapheme_class;

/* A range is its first code point, and in its low byte an index into the kinds. Each ASCII character has a
 * range to itself. */
extern const uint32_t hs_char_kinds[], hs_char_ranges[];

uint32_t hs_char_search_classes(uint32_t code);

/* The character's HS_CHAR_ bits. */
static inline uint32_t hs_char_classes(uint32_t code)
{
    return code < 0x80 ? hs_char_kinds[hs_char_ranges[code] & 0xff] : hs_char_search_classes(code);
}

/* For a character with HS_CHAR_HAS_LOWERCASE. Of U+0130's two characters it gives the first. */
uint32_t hs_char_lowercase(uint32_t code);
/* For a character with HS_CHAR_REGEX_RECENT: an older one of the same category and length. */
uint32_t hs_char_stand_in(uint32_t code);

/* The printable character that stands for a byte in a byte-level vocabulary. */
uint32_t hs_char_of_byte(uint8_t byte);
/* The reverse, or -1. */
int hs_byte_of_char(uint32_t code);

/* The offset of the first byte that is not part of a valid character, or the length if all is valid. */
size_t hs_utf8_valid_length(hs_utf8 text);

/* All that follows is for valid text only. */

static inline bool hs_char_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static inline size_t hs_char_size(char first_byte)
{
    const uint8_t byte = (uint8_t)first_byte;

    return byte < 0x80 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4;
}

/* The start of the character that holds text[at]. */
static inline size_t hs_char_start(const char *text, size_t at)
{
    while (hs_char_continues(text[at]))
        at--;
    return at;
}

/* Reads the character at text[*at], and steps over it. */
static inline uint32_t hs_char_read(const char *text, size_t *at)
{
    const size_t size = hs_char_size(text[*at]);
    uint32_t code = (uint8_t)text[(*at)++];

    if (size > 1)
        code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++)
        code = code << 6 | (text[(*at)++] & 0x3f);
    return code;
}

static inline bool hs_char_is_at(const char *text, size_t at, uint32_t classes)
{
    return hs_char_classes(hs_char_read(text, &at)) & classes;
}

/* Where the white space that starts at `at` ends, but no later than `end`. */
size_t hs_skip_spaces(const char *text, size_t at, size_t end);
/* Where the white space that ends at `at` starts, but no earlier than `start`. */
size_t hs_skip_spaces_back(const char *text, size_t start, size_t at);
/* Where the extended grapheme cluster that starts at `at` ends. */
size_t hs_grapheme_end(hs_utf8 text, size_t at);

#endif
