/* precompiled.c - SentencePiece's normalizer. Its map is a double-array trie of what to replace, followed by
 * the replacements. */
#include <endian.h>

#include "daemon/pipelines/text/tokenizer/steps.h"

enum {
    LONGEST_WHOLE_GRAPHEME = 5, /* the characters of a longer one are replaced one by one */
};

typedef struct hs_charsmap {
    const uint32_t *units;
    size_t unit_count;
    hs_utf8 replacements; /* each ends in a NUL */
} hs_charsmap;

/* Returns the number of bytes, or 0 if the text is not base64. */
static size_t decode_base64(const char *text, size_t length, uint8_t *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0;
    size_t size = 0;

    while (length > 0 && text[length - 1] == '=')
        length--;
    for (size_t i = 0; i < length; i++) {
        const char *digit = memchr(digits, text[i], sizeof digits - 1);

        if (!digit)
            return 0;
        bits = bits << 6 | (uint32_t)(digit - digits);
        if (i % 4 > 0)
            out[size++] = (uint8_t)(bits >> (6 - i % 4 * 2));
    }
    return size;
}

const hs_charsmap *hs_charsmap_read(hs_tokenizer_builder *builder, const json_t *part)
{
    const json_t *text = json_object_get(part, "precompiled_charsmap");
    hs_charsmap *map = hs_part_allocate(builder, 1, sizeof *map);
    /* It has room for a NUL after the last replacement. */
    uint32_t *words = hs_part_allocate(builder, json_string_length(text) / 4 * 3 + 8, 1);

    if (!map || !words)
        return NULL;

    const size_t size = decode_base64(json_string_value(text), json_string_length(text), (uint8_t *)words);
    const size_t unit_count = le32toh(words[0]) / sizeof *words, trie_end = (1 + unit_count) * sizeof *words;

    if (unit_count > 0 && trie_end <= size)
        *map = (hs_charsmap){.units = words + 1,
                             .unit_count = unit_count,
                             .replacements = {(const char *)words + trie_end, size - trie_end}};
    if (!map->units || hs_utf8_valid_length(map->replacements) < map->replacements.length)
        hs_part_fail(builder, HS_INVALID, "Precompiled: \"precompiled_charsmap\" is damaged");
    return map;
}

static size_t offset_of(uint32_t unit)
{
    return (size_t)(unit >> 10) << ((unit & 0x200) >> 6);
}

/* The replacement of the text's shortest prefix that has one, or NULL. */
static const char *look_up(const hs_charsmap *map, const char *text, size_t length)
{
    size_t node = offset_of(le32toh(map->units[0]));

    for (size_t i = 0; i < length && text[i] != '\0'; i++) {
        node ^= (uint8_t)text[i];

        const uint32_t unit = node < map->unit_count ? le32toh(map->units[node]) : 0;

        if ((unit & 0x800000ff) != (uint8_t)text[i])
            return NULL;
        node ^= offset_of(unit);
        if (!(unit & 0x100))
            continue;

        const size_t at = node < map->unit_count ? le32toh(map->units[node]) & 0x7fffffff : SIZE_MAX;

        return at <= map->replacements.length && !hs_char_continues(map->replacements.bytes[at])
                   ? map->replacements.bytes + at
                   : NULL;
    }
    return NULL;
}

/* A character waits until the next is known, because the library adds what is deleted to the character before
 * it. What is deleted at the very start is added to none, and so shifts the offsets of the rest. */
typedef struct writer {
    const hs_piece *piece;
    size_t replaced_to;
    hs_rewrite *out;
    bool has_waiting;
    uint32_t waiting;
    ptrdiff_t replaced;
} writer;

static void put(writer *w, uint32_t code, ptrdiff_t replaced)
{
    if (w->has_waiting)
        hs_rewrite_replace(w->out, w->waiting, w->piece, &w->replaced_to, w->replaced);
    w->has_waiting = true;
    w->waiting = code;
    w->replaced = replaced;
}

static bool replace(writer *w, const hs_charsmap *map, size_t start, size_t end)
{
    const char *replacement = look_up(map, w->piece->bytes + start, end - start);
    ptrdiff_t left = 0;

    if (!replacement)
        return false;
    for (size_t at = start; at < end; at++)
        left += !hs_char_continues(w->piece->bytes[at]);
    for (size_t at = 0; replacement[at] != '\0'; left -= left > 0)
        put(w, hs_char_read(replacement, &at), left > 0);
    w->replaced += left;
    return true;
}

hs_status hs_rewrite_precompiled(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                                 hs_token_run *run)
{
    const char *text = piece->bytes;
    writer w = {.piece = piece, .out = out};

    (void)run;
    hs_rewrite_reserve(out, piece->length);
    for (size_t at = 0, end; at < piece->length && out->status == HS_OK; at = end) {
        const bool is_alone =
            at + 1 < piece->length && !((text[at] | text[at + 1]) & 0x80) && text[at] != '\r';

        end = is_alone ? at + 1 : hs_grapheme_end((hs_utf8){text, piece->length}, at);
        if (piece->is_open && end == piece->length)
            return HS_OK;
        if (end - at <= LONGEST_WHOLE_GRAPHEME && end - at > hs_char_size(text[at]) &&
            replace(&w, step->charsmap, at, end))
            continue;
        for (size_t next = at; at < end; at = next) {
            const uint32_t code = hs_char_read(text, &next);

            if (!replace(&w, step->charsmap, at, next))
                put(&w, code, 1);
        }
    }
    put(&w, 0, 0);
    return HS_OK;
}
