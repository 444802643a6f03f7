#include "daemon/pipelines/text/tokenizer/model.h"
#include "daemon/pipelines/text/tokenizer/steps.h"

typedef struct pass {
    const hs_text_steps *steps;
    const hs_token_model *model;
    hs_token_run *run;
} pass;

/* Joins a piece's matches, and what lies between them, into the pieces that the behavior asks for. */
typedef struct splitter {
    const pass *pass;
    size_t index;
    const hs_piece *piece;
    size_t start, end; /* of the piece that may still grow */
    bool last_matched;
} splitter;

static hs_status take_steps(const pass *p, size_t index, hs_piece piece);

static hs_status pass_on(const splitter *s, bool is_open)
{
    if (s->start == s->end)
        return HS_OK;

    hs_piece part = hs_piece_slice(s->piece, s->start, s->end);

    part.is_open = is_open;
    return take_steps(s->pass, s->index + 1, part);
}

static hs_status add_stretch(splitter *s, size_t end, bool is_match)
{
    const hs_text_step *step = &s->pass->steps->list[s->index];
    const hs_split_behavior behavior = step->split.behavior;
    const bool matched = is_match != step->split.is_inverted;
    const bool joins = (behavior == HS_SPLIT_CONTIGUOUS && matched == s->last_matched) ||
                       (behavior == HS_SPLIT_MERGED_WITH_PREVIOUS && matched && !s->last_matched) ||
                       (behavior == HS_SPLIT_MERGED_WITH_NEXT && !matched && s->last_matched);

    if (!joins) {
        HS_TRY(pass_on(s, false));
        s->start = behavior == HS_SPLIT_REMOVED && matched ? end : s->end;
    }
    s->end = end;
    s->last_matched = matched;
    return HS_OK;
}

static hs_status split(const pass *p, size_t index, const hs_piece *piece)
{
    hs_matcher matcher = {.pattern = &p->steps->list[index].pattern,
                          .piece = piece,
                          .run = p->run,
                          .subject = &p->run->subjects[index]};
    splitter s = {.pass = p, .index = index, .piece = piece};

    do {
        HS_TRY(hs_matcher_next(&matcher));
        if (matcher.start > s.end)
            HS_TRY(add_stretch(&s, matcher.start, false));
        if (matcher.has_match)
            HS_TRY(add_stretch(&s, matcher.end, true));
        if (hs_token_run_has_enough(p->run))
            return HS_OK;
    } while (matcher.has_match);
    return pass_on(&s, piece->is_open);
}

static hs_status take_steps(const pass *p, size_t index, hs_piece piece)
{
    hs_token_run *run = p->run;

    for (; index < p->steps->count && piece.length > 0; index++) {
        const hs_text_step *step = &p->steps->list[index];
        hs_rewrite *out = &run->rewritten[index];

        if (!step->rewrite)
            return split(p, index, &piece);
        hs_token_run_begin_rewrite(run, out);
        HS_TRY(step->rewrite(step, &piece, out, run));
        HS_TRY(hs_token_run_end_rewrite(run, out, &piece));
    }
    if (piece.length == 0 || hs_token_run_has_enough(run))
        return HS_OK;
    HS_TRY(hs_token_run_poll(run));
    HS_TRY(p->model->tokenize(p->model, &piece, run));
    run->word++;
    return HS_OK;
}

hs_status hs_pre_tokenize(const hs_text_steps *steps, const hs_token_model *model, const hs_piece *piece,
                          hs_token_run *run)
{
    return take_steps(&(pass){.steps = steps, .model = model, .run = run}, 0, *piece);
}

static bool starts_with(const hs_piece *piece, size_t at, hs_utf8 text)
{
    return piece->length - at >= text.length && memcmp(piece->bytes + at, text.bytes, text.length) == 0;
}

static bool wants_prefix(const hs_text_step *step, const hs_piece *piece, const hs_token_run *run)
{
    return step->prepend == HS_PREPEND_ALWAYS ||
           (step->prepend == HS_PREPEND_FIRST && hs_char_start(run->text.bytes, piece->start) == 0);
}

/* Puts the step's text in place of each space, and before the piece if it does not then start so. */
static hs_status mark_spaces(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                             hs_token_run *run)
{
    if (piece->bytes[0] != ' ' && !starts_with(piece, 0, step->text) && wants_prefix(step, piece, run))
        hs_rewrite_put(out, step->text, hs_piece_origin(piece, 0));
    for (size_t at = 0; at < piece->length; at++) {
        const char *space = memchr(piece->bytes + at, ' ', piece->length - at);
        const size_t start = at;

        at = space ? (size_t)(space - piece->bytes) : piece->length;
        hs_rewrite_copy(out, piece, start, at);
        if (space)
            hs_rewrite_put(out, step->text, hs_piece_origin(piece, at));
    }
    return HS_OK;
}

/* Drops all white space, and puts the step's text before each word. */
static hs_status mark_words(const hs_text_step *step, const hs_piece *piece, hs_rewrite *out,
                            hs_token_run *run)
{
    bool is_marked = wants_prefix(step, piece, run);

    for (size_t at = 0; (at = hs_skip_spaces(piece->bytes, at, piece->length)) < piece->length;
         is_marked = true) {
        const size_t start = at;

        if (is_marked && !starts_with(piece, at, step->text))
            hs_rewrite_put(out, step->text, hs_piece_origin(piece, at));
        while (at < piece->length && !hs_char_is_at(piece->bytes, at, HS_CHAR_SPACE))
            at += hs_char_size(piece->bytes[at]);
        hs_rewrite_copy(out, piece, start, at);
    }
    return HS_OK;
}

static const hs_text_step prefix_space = {
    .rewrite = mark_spaces, .text = {" ", 1}, .prepend = HS_PREPEND_ALWAYS};
static const char *const prepend_schemes[] = {"always", "first", "never", NULL};

static void add_split(hs_tokenizer_builder *builder, hs_text_steps *steps, hs_pattern pattern,
                      hs_split_behavior behavior)
{
    hs_text_steps_add(builder, steps, (hs_text_step){.pattern = pattern, .split = {.behavior = behavior}});
}

static hs_pattern any_of(uint32_t classes)
{
    return (hs_pattern){.kind = HS_PATTERN_CLASS, .classes = classes};
}

static hs_split_behavior read_behavior(hs_tokenizer_builder *builder, const json_t *part)
{
    static const char *const names[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};

    return (hs_split_behavior)hs_part_choice(builder, part, "behavior", names);
}

hs_prepend_scheme hs_prepend_scheme_read(hs_tokenizer_builder *builder, const json_t *metaspace)
{
    if (!hs_part_flag(builder, metaspace, "add_prefix_space", true))
        return HS_PREPEND_NEVER;
    return (hs_prepend_scheme)hs_part_choice(builder, metaspace, "prepend_scheme", prepend_schemes);
}

static void read_metaspace(hs_tokenizer_builder *builder, const json_t *part, hs_text_steps *steps)
{
    const hs_utf8 mark = hs_part_char(builder, part, "replacement");

    hs_text_steps_add(builder, steps,
                      (hs_text_step){.rewrite = mark_spaces,
                                     .text = mark,
                                     .prepend = hs_prepend_scheme_read(builder, part)});
    if (hs_part_flag(builder, part, "split", true))
        add_split(builder, steps, (hs_pattern){.kind = HS_PATTERN_LITERAL, .literal = mark},
                  HS_SPLIT_MERGED_WITH_NEXT);
}

static void read_byte_level(hs_tokenizer_builder *builder, const json_t *part, hs_text_steps *steps)
{
    if (hs_part_flag(builder, part, "add_prefix_space", true))
        hs_text_steps_add(builder, steps, prefix_space);
    if (hs_part_flag(builder, part, "use_regex", true))
        add_split(builder, steps, (hs_pattern){.kind = HS_PATTERN_GPT2}, HS_SPLIT_ISOLATED);
    hs_text_steps_add(builder, steps, (hs_text_step){.rewrite = hs_rewrite_as_bytes});
}

static void read_pre_tokenizer(hs_tokenizer_builder *builder, const char *type, const json_t *part,
                               void *steps)
{
    if (hs_part_is(part, "WhitespaceSplit")) {
        add_split(builder, steps, any_of(HS_CHAR_SPACE), HS_SPLIT_REMOVED);
    } else if (hs_part_is(part, "BertPreTokenizer")) {
        add_split(builder, steps, any_of(HS_CHAR_SPACE), HS_SPLIT_REMOVED);
        add_split(builder, steps, any_of(HS_CHAR_PUNCTUATION), HS_SPLIT_ISOLATED);
    } else if (hs_part_is(part, "Whitespace")) {
        add_split(builder, steps, any_of(HS_CHAR_SPACE), HS_SPLIT_REMOVED);
        add_split(builder, steps, any_of(HS_CHAR_WORD), HS_SPLIT_CONTIGUOUS);
    } else if (hs_part_is(part, "Punctuation")) {
        add_split(builder, steps, any_of(HS_CHAR_PUNCTUATION), read_behavior(builder, part));
    } else if (hs_part_is(part, "Digits")) {
        add_split(builder, steps, any_of(HS_CHAR_NUMERIC),
                  hs_part_flag(builder, part, "individual_digits", false) ? HS_SPLIT_ISOLATED
                                                                          : HS_SPLIT_CONTIGUOUS);
    } else if (hs_part_is(part, "CharDelimiterSplit")) {
        add_split(
            builder, steps,
            (hs_pattern){.kind = HS_PATTERN_LITERAL, .literal = hs_part_char(builder, part, "delimiter")},
            HS_SPLIT_REMOVED);
    } else if (hs_part_is(part, "FixedLength")) {
        const size_t length = hs_part_number(builder, part, "length", 5, INT32_MAX);

        if (length == 0)
            hs_part_fail(builder, HS_INVALID, "FixedLength: \"length\" is 0");
        add_split(builder, steps, (hs_pattern){.kind = HS_PATTERN_LENGTH, .length = length},
                  HS_SPLIT_ISOLATED);
    } else if (hs_part_is(part, "Split")) {
        hs_text_steps_add(builder, steps,
                          (hs_text_step){.pattern = hs_pattern_read(builder, part),
                                         .split = {read_behavior(builder, part),
                                                   hs_part_flag(builder, part, "invert", false)}});
    } else if (hs_part_is(part, "Metaspace")) {
        read_metaspace(builder, part, steps);
    } else if (hs_part_is(part, "ByteLevel")) {
        read_byte_level(builder, part, steps);
    } else {
        hs_part_refuse(builder, "pre-tokenizer", type);
    }
}

static void read_piece_normalizer(hs_tokenizer_builder *builder, const char *type, const json_t *part,
                                  void *steps)
{
    static const char *const matches[] = {"only_space", "any_unicode", NULL};

    if (hs_part_is(part, "PrefixSpace"))
        hs_text_steps_add(builder, steps, prefix_space);
    else if (hs_part_is(part, "Metaspace"))
        hs_text_steps_add(
            builder, steps,
            (hs_text_step){
                .rewrite =
                    hs_part_choice(builder, part, "whitespace_match", matches) ? mark_words : mark_spaces,
                .text = hs_part_char(builder, part, "replacement"),
                .prepend = (hs_prepend_scheme)hs_part_choice(builder, part, "prepend", prepend_schemes)});
    else
        hs_part_refuse(builder, "piece normalizer", type);
}

void hs_pre_tokenizer_read(hs_tokenizer_builder *builder, const json_t *file, hs_text_steps *out)
{
    hs_part_read_all(builder, hs_json_field(file, "piece_normalizer"), "normalizers", read_piece_normalizer,
                     out);
    hs_part_read_all(builder, hs_json_field(file, "pre_tokenizer"), "pretokenizers", read_pre_tokenizer, out);
    if (hs_part_flag(builder, json_object_get(file, "model"), "byte_level", false))
        hs_text_steps_add(builder, out, (hs_text_step){.rewrite = hs_rewrite_as_bytes});
}
