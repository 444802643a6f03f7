#include "daemon/pipelines/text/tokenizer/run.h"

#include "daemon/pipelines/text/tokenizer/pattern.h"

enum {
    /* NFKC can make text 11 times as long, and a byte-level step doubles that. */
    MOST_GROWTH = 32,
    GROWTH_ALLOWANCE = 1 << 16,
    MOST_REWRITTEN_BYTES = 1 << 30,
};

void hs_token_run_free(hs_token_run *run)
{
    for (size_t i = 0; i < HS_COUNT_OF(run->normalized); i++)
        hs_rewrite_free(&run->normalized[i]);
    for (size_t i = 0; i < HS_COUNT_OF(run->rewritten); i++)
        hs_rewrite_free(&run->rewritten[i]);
    for (size_t i = 0; i < HS_COUNT_OF(run->subjects); i++)
        hs_buffer_free(&run->subjects[i]);
    for (size_t i = 0; i < HS_COUNT_OF(run->work); i++)
        hs_buffer_free(&run->work[i]);
    hs_regex_work_free(run->regex_work);
    run->regex_work = NULL;
}

void hs_token_run_begin_rewrite(const hs_token_run *run, hs_rewrite *out)
{
    out->length = 0;
    out->status = HS_OK;
    out->limit = HS_MIN(run->text.length * MOST_GROWTH + GROWTH_ALLOWANCE, MOST_REWRITTEN_BYTES);
}

hs_status hs_token_run_end_rewrite(const hs_token_run *run, const hs_rewrite *out, hs_piece *piece)
{
    if (out->status == HS_NO_MEMORY)
        return hs_out_of_memory(run->err);
    if (out->status != HS_OK || out->length > out->limit)
        return hs_fail(run->err, HS_TOO_LARGE, "the tokenizer's rules make the text longer than %zu bytes",
                       out->limit);
    piece->bytes = out->bytes;
    piece->origins = out->origins;
    piece->length = out->length;
    return HS_OK;
}

static void count_spaces(hs_utf8 spelling, hs_raw_token *token)
{
    bool is_leading = true;

    for (size_t at = 0; at < spelling.length;) {
        const uint32_t code = hs_char_read(spelling.bytes, &at);
        const bool is_space = code == hs_char_of_byte(' ') || (hs_char_classes(code) & HS_CHAR_SPACE);

        is_leading &= is_space;
        token->leading_spaces += is_leading;
        token->trailing_spaces = is_space ? token->trailing_spaces + 1 : 0;
    }
}

static uint32_t start_of_origin(const hs_token_run *run, uint32_t origin)
{
    return (uint32_t)hs_char_start(run->text.bytes, origin & ~HS_ORIGIN_IS_EMPTY);
}

hs_status hs_token_run_emit(hs_token_run *run, int32_t id, hs_utf8 spelling, const hs_piece *word,
                            size_t start, size_t end)
{
    hs_buffer *tokens = run->tokens;

    if (run->count == run->most || (++run->count > run->kept && !run->keeps_last))
        return HS_OK;

    const uint32_t first = hs_piece_origin(word, HS_MIN(start, word->length - 1));
    const uint32_t last = hs_piece_origin(word, HS_MIN(end, word->length) - 1);
    hs_raw_token token = {
        .id = id, .word = run->word, .start = start_of_origin(run, first), .end = start_of_origin(run, last)};

    if (!(last & HS_ORIGIN_IS_EMPTY))
        token.end += (uint32_t)hs_char_size(run->text.bytes[token.end]);
    if (run->counts_spaces)
        count_spaces(spelling, &token);
    if (tokens->length / sizeof token / 2 > run->kept) {
        const size_t bytes = run->kept * sizeof token;

        memmove(tokens->data, tokens->data + tokens->length - bytes, bytes);
        tokens->length = bytes;
    }
    hs_buffer_append(tokens, &token, sizeof token);
    return tokens->failed ? hs_out_of_memory(run->err) : HS_OK;
}
