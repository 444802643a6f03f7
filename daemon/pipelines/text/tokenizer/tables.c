#include "daemon/pipelines/text/tokenizer/tables.h"

#include <math.h>
#include <stdlib.h>

#include "api/json/cursor.h"
#include "api/json/json_load.h"
#include "api/json/number/numeral.h"
#include "api/json/search.h"

typedef struct reader {
    hs_tokenizer_builder *builder;
    hs_cursor cursor;
    const char *key;
    size_t index;         /* of the item that is being read */
    json_t *unescaped[2]; /* what the last two strings are borrowed from, if they had escapes */
} reader;

static bool is_fine(const reader *r)
{
    return r->builder->status == HS_OK;
}

static void mismatch(reader *r, const char *wanted)
{
    if (!is_fine(r))
        return;
    hs_cursor_mismatch(&r->cursor, wanted, r->builder->err);
    r->builder->status = hs_error_prefix(r->builder->err, "\"%s\", item %zu", r->key, r->index);
}

static bool take(reader *r, char wanted)
{
    if (hs_cursor_peek(&r->cursor) != wanted)
        return false;
    r->cursor.at++;
    return true;
}

static void expect(reader *r, char wanted)
{
    if (!take(r, wanted))
        mismatch(r, (char[]){'\'', wanted, '\'', '\0'});
}

/* Steps to the first item, or past the comma before the next. */
static bool has_item(reader *r, const char *brackets, bool is_first)
{
    if (is_first) {
        expect(r, brackets[0]);
        return is_fine(r) && !take(r, brackets[1]);
    }
    r->index++;
    if (take(r, ','))
        return is_fine(r);
    expect(r, brackets[1]);
    return false;
}

static void finish(reader *r)
{
    json_decref(r->unescaped[0]);
    json_decref(r->unescaped[1]);
}

static hs_utf8 read_string(reader *r, int slot)
{
    if (!is_fine(r) || !take(r, '"')) {
        mismatch(r, "a string");
        return (hs_utf8){"", 0};
    }

    const char *start = r->cursor.at, *end = start;
    json_error_t fault;

    while (end < r->cursor.end && *end != '"' && *end != '\\' && (uint8_t)*end >= ' ')
        end++;
    if (end < r->cursor.end && *end == '"') {
        r->cursor.at = end + 1;
        return (hs_utf8){start, (size_t)(end - start)};
    }
    r->cursor.at = hs_string_end(start, r->cursor.end);
    json_decref(r->unescaped[slot]);
    r->builder->status =
        hs_json_load(start - 1, (size_t)(r->cursor.at - start) + 1, JSON_DECODE_ANY | JSON_ALLOW_NUL,
                     &r->unescaped[slot], &fault, r->builder->err);
    if (is_fine(r))
        return (hs_utf8){json_string_value(r->unescaped[slot]), json_string_length(r->unescaped[slot])};
    hs_error_prefix(r->builder->err, "\"%s\", item %zu", r->key, r->index);
    return (hs_utf8){"", 0};
}

static bool read_numeral(reader *r, hs_numeral *out)
{
    hs_cursor_peek(&r->cursor);

    const char *end = hs_numeral_scan(r->cursor.at, r->cursor.end, out);

    if (end)
        r->cursor.at = end;
    else
        mismatch(r, "a number");
    return end;
}

void hs_read_vocab_lines(hs_tokenizer_builder *builder, hs_utf8 text, hs_token_list *out)
{
    for (size_t at = 0, id = 0; at < text.length && builder->status == HS_OK; id++) {
        const char *newline = memchr(text.bytes + at, '\n', text.length - at);
        const size_t end = newline ? (size_t)(newline - text.bytes) : text.length;

        hs_token_list_add(builder, out,
                          (hs_utf8){text.bytes + at, hs_skip_spaces_back(text.bytes, at, end) - at}, id);
        at = end + 1;
    }
}

void hs_read_vocab(hs_tokenizer_builder *builder, hs_utf8 text, hs_token_list *out)
{
    reader r = {.builder = builder, .cursor = {text.bytes, text.bytes + text.length}, .key = "vocab"};

    for (bool is_first = true; has_item(&r, "{}", is_first); is_first = false) {
        const hs_utf8 spelling = read_string(&r, 0);
        hs_numeral numeral;
        uint64_t id = 0;

        expect(&r, ':');
        if (read_numeral(&r, &numeral) && (numeral.negative || hs_numeral_to_integer(&numeral, &id) != HS_OK))
            hs_part_fail(builder, HS_INVALID, "\"vocab\", item %zu: its id is not a whole number from 0 up",
                         r.index);
        hs_token_list_add(builder, out, spelling, id);
    }
    finish(&r);
}

/* The library's parser takes the digits as an integer, and scales that. It rounds twice, so it can be one bit
 * away from the nearest double, and that bit can decide between two orders of the same tokens. */
static double score_of(const hs_numeral *numeral, bool is_exact)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    double score;

    if (!is_exact && numeral->head_exponent <= 0 && -numeral->head_exponent < (int64_t)HS_COUNT_OF(powers)) {
        score = (double)numeral->head / powers[-numeral->head_exponent];
        return numeral->negative ? -score : score;
    }

    const hs_float_format format = hs_float_format_of(HS_F64);
    const uint64_t bits = hs_numeral_to_float(numeral, &format);

    memcpy(&score, &bits, sizeof score);
    return score;
}

void hs_read_scored_vocab(hs_tokenizer_builder *builder, hs_utf8 text, bool is_exact, hs_token_list *out,
                          hs_buffer *scores)
{
    reader r = {.builder = builder, .cursor = {text.bytes, text.bytes + text.length}, .key = "vocab"};

    for (bool is_first = true; has_item(&r, "[]", is_first); is_first = false) {
        hs_numeral numeral;

        expect(&r, '[');
        hs_token_list_add(builder, out, read_string(&r, 0), r.index);
        expect(&r, ',');

        const double score = read_numeral(&r, &numeral) ? score_of(&numeral, is_exact) : 0;

        if (!isfinite(score))
            hs_part_fail(builder, HS_INVALID, "\"vocab\", item %zu: its score is out of range", r.index);
        hs_buffer_append(scores, &score, sizeof score);
        expect(&r, ']');
    }
    if (scores->failed)
        hs_part_lacks_memory(builder);
    finish(&r);
}

/* Returns false for the line that heads a file of merges, which some have carried over. */
static bool read_pair(reader *r, hs_utf8 *left, hs_utf8 *right)
{
    if (take(r, '[')) {
        *left = read_string(r, 0);
        expect(r, ',');
        *right = read_string(r, 1);
        expect(r, ']');
        return is_fine(r);
    }

    const hs_utf8 both = read_string(r, 0);
    const char *space = memchr(both.bytes, ' ', both.length);

    if (both.length >= strlen("#version") && memcmp(both.bytes, "#version", strlen("#version")) == 0)
        return false;
    if (!space) {
        hs_part_fail(r->builder, HS_INVALID, "\"merges\", item %zu: it is not two tokens", r->index);
        return false;
    }
    *left = (hs_utf8){both.bytes, (size_t)(space - both.bytes)};
    *right = (hs_utf8){space + 1, both.length - left->length - 1};
    return true;
}

static int32_t id_of(reader *r, const hs_vocabulary *vocabulary, hs_utf8 spelling)
{
    const int32_t id = hs_vocabulary_find(vocabulary, spelling);

    if (id < 0)
        hs_part_fail(r->builder, HS_INVALID, "\"merges\", item %zu: \"%.*s\" is not in the vocabulary",
                     r->index, (int)HS_MIN(spelling.length, 100), spelling.bytes);
    return id;
}

void hs_read_merges(hs_tokenizer_builder *builder, hs_utf8 text, const hs_vocabulary *vocabulary,
                    size_t prefix_length, hs_buffer *rules)
{
    reader r = {.builder = builder, .cursor = {text.bytes, text.bytes + text.length}, .key = "merges"};

    for (bool is_first = true; has_item(&r, "[]", is_first); is_first = false) {
        char merged[2 * HS_MAX_TOKEN_BYTES];
        hs_utf8 left, right;

        if (!read_pair(&r, &left, &right))
            continue;

        hs_merge_rule rule = {.left = id_of(&r, vocabulary, left), .right = id_of(&r, vocabulary, right)};
        const size_t dropped = HS_MIN(prefix_length, right.length);

        if (!is_fine(&r))
            break;
        memcpy(mempcpy(merged, left.bytes, left.length), right.bytes + dropped, right.length - dropped);
        rule.merged = id_of(&r, vocabulary, (hs_utf8){merged, left.length + right.length - dropped});
        hs_buffer_append(rules, &rule, sizeof rule);
    }
    if (rules->failed)
        hs_part_lacks_memory(builder);
    finish(&r);
}
