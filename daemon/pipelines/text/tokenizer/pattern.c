#include "daemon/pipelines/text/tokenizer/pattern.h"

static const char gpt2_source[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

hs_pattern hs_pattern_read(hs_tokenizer_builder *builder, const json_t *part)
{
    static const char *const syntaxes[] = {"oniguruma", "fancy_regex", NULL};
    const json_t *pattern = json_object_get(part, "pattern"), *regex = json_object_get(pattern, "Regex");
    const hs_utf8 source = json_is_object(regex)
                               ? hs_part_text(builder, regex, "pattern", NULL)
                               : hs_part_text(builder, pattern, regex ? "Regex" : "String", NULL);
    const bool is_oniguruma = hs_part_choice(builder, regex, "syntax", syntaxes) == 0;

    if (!regex && source.length > 0)
        return (hs_pattern){.kind = HS_PATTERN_LITERAL, .literal = source};
    if (source.length == strlen(gpt2_source) && strcmp(source.bytes, gpt2_source) == 0)
        return (hs_pattern){.kind = HS_PATTERN_GPT2};
    return (hs_pattern){.kind = HS_PATTERN_REGEX, .regex = hs_regex_compile(builder, source, is_oniguruma)};
}

static void report(hs_matcher *matcher, bool has_match, size_t start, size_t end)
{
    matcher->has_match = has_match;
    matcher->start = start;
    matcher->end = has_match ? end : start;
}

static void find_literal(hs_matcher *matcher)
{
    const hs_piece *piece = matcher->piece;
    const hs_utf8 literal = matcher->pattern->literal;
    const size_t from = matcher->end, left = piece->length - from;
    const char *found = memmem(piece->bytes + from, left, literal.bytes, literal.length);

    if (found)
        report(matcher, true, (size_t)(found - piece->bytes),
               (size_t)(found - piece->bytes) + literal.length);
    else if (!piece->is_open)
        report(matcher, false, piece->length, 0);
    else
        report(matcher, false,
               left > literal.length ? hs_char_start(piece->bytes, piece->length - literal.length) : from, 0);
}

static void find_class(hs_matcher *matcher)
{
    const char *text = matcher->piece->bytes;
    const size_t length = matcher->piece->length;
    const uint32_t classes = matcher->pattern->classes;

    for (size_t at = matcher->end, next = at; at < length; at = next) {
        if (hs_char_classes(hs_char_read(text, &next)) & classes) {
            report(matcher, true, at, next);
            return;
        }
    }
    report(matcher, false, length, 0);
}

static void find_length(hs_matcher *matcher)
{
    const hs_piece *piece = matcher->piece;
    size_t end = matcher->end;

    for (size_t i = 0; i < matcher->pattern->length && end < piece->length; i++)
        end += hs_char_size(piece->bytes[end]);
    report(matcher, end > matcher->end && (end < piece->length || !piece->is_open), matcher->end, end);
}

static uint32_t read_gpt2_class(const char *text, size_t *at)
{
    return hs_char_classes(hs_char_read(text, at)) &
           (HS_CHAR_REGEX_LETTER | HS_CHAR_REGEX_NUMBER | HS_CHAR_SPACE);
}

static size_t end_of_gpt2_match(const char *text, size_t length, size_t start)
{
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};

    for (size_t i = 0; text[start] == '\'' && i < HS_COUNT_OF(contractions); i++) {
        const size_t size = strlen(contractions[i]);

        if (size <= length - start && memcmp(text + start, contractions[i], size) == 0)
            return start + size;
    }

    /* A space goes with whatever follows it. */
    size_t last = start + (text[start] == ' ' && start + 1 < length), end = last;
    const uint32_t kind = read_gpt2_class(text, &end);

    for (size_t next = end; next < length && read_gpt2_class(text, &next) == kind; end = next)
        last = end;
    /* White space leaves its last character to the next word. */
    return kind == HS_CHAR_SPACE && end < length && last > start ? last : end;
}

static void find_gpt2(hs_matcher *matcher)
{
    /* A match depends on at most two characters after it. */
    const size_t lookahead = 8;
    const hs_piece *piece = matcher->piece;
    const size_t start = matcher->end;
    const size_t end = start < piece->length ? end_of_gpt2_match(piece->bytes, piece->length, start) : start;

    report(matcher, end > start && (!piece->is_open || piece->length - end >= lookahead), start, end);
}

hs_status hs_matcher_next(hs_matcher *matcher)
{
    switch (matcher->pattern->kind) {
    case HS_PATTERN_LITERAL:
        find_literal(matcher);
        break;
    case HS_PATTERN_CLASS:
        find_class(matcher);
        break;
    case HS_PATTERN_LENGTH:
        find_length(matcher);
        break;
    case HS_PATTERN_GPT2:
        find_gpt2(matcher);
        break;
    case HS_PATTERN_REGEX:
        return hs_regex_next(matcher);
    }
    return HS_OK;
}
