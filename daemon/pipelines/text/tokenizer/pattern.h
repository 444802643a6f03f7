/* pattern.h - what a text is split at, or has replaced, and the search for it.
 *
 * Threads: a pattern never changes. A matcher belongs to its run. */
#ifndef HS_TOKENIZER_PATTERN_H
#define HS_TOKENIZER_PATTERN_H

#include "daemon/pipelines/text/tokenizer/builder.h"
#include "daemon/pipelines/text/tokenizer/run.h"

typedef enum hs_pattern_kind {
    HS_PATTERN_LITERAL,
    HS_PATTERN_CLASS,  /* one character that has any of `classes` */
    HS_PATTERN_LENGTH, /* `length` characters, or all that are left */
    HS_PATTERN_GPT2,   /* GPT-2's regular expression, which is so common that it is written out */
    HS_PATTERN_REGEX,
} hs_pattern_kind;

typedef struct hs_pattern {
    hs_pattern_kind kind;
    hs_utf8 literal;
    uint32_t classes;
    size_t length;
    const struct hs_regex *regex;
} hs_pattern;

/* Reads the "pattern" of a Split or a Replace. */
hs_pattern hs_pattern_read(hs_tokenizer_builder *builder, const json_t *part);

/* Set `pattern`, `piece`, `run` and `subject`, and leave the rest zero. */
typedef struct hs_matcher {
    const hs_pattern *pattern;
    const hs_piece *piece;
    hs_token_run *run;
    hs_buffer *subject; /* working memory that nothing else uses during the search */

    /* The last match. After the final one, both are the end of the text that is certain to hold no other. */
    size_t start, end;
    bool has_match;

    const char *searched;
    uint64_t steps_left;
} hs_matcher;

/* Finds the next match, and sets `has_match`. */
hs_status hs_matcher_next(hs_matcher *matcher);

/* In regex.c. */
const struct hs_regex *hs_regex_compile(hs_tokenizer_builder *builder, hs_utf8 source, bool is_oniguruma);
hs_status hs_regex_next(hs_matcher *matcher);
void hs_regex_work_free(struct hs_regex_work *work);

/* In regex_syntax.c. Writes the expression as PCRE2 must be given it, or refuses it. */
void hs_regex_translate(hs_tokenizer_builder *builder, hs_utf8 source, bool is_oniguruma, hs_buffer *out);

#endif
