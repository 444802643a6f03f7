/* encode.c - takes a text or a pair through a tokenizer's parts, and cuts it to length. */
#include <stdlib.h>

#include "daemon/pipelines/text/tokenizer/parts.h"

enum {
    /* The first guess at how much text holds the tokens that are wanted, and its growth when it was too
     * little. */
    BYTES_FOR_A_TOKEN = 6,
    GUESS_GROWTH = 4,
};

typedef struct hs_tokenizer_scratch {
    hs_token_run run;
    hs_buffer raw_tokens[2], tokens;
} scratch;

/* One of a pair's texts. */
typedef struct side {
    hs_utf8 text;
    size_t most; /* tokens after this many are as if they were not there */
    hs_buffer *tokens;
    size_t count;
    bool is_complete; /* otherwise it has `count` tokens or more */
} side;

static hs_status tokenize_normalized(const void *context, hs_piece *piece, hs_token_run *run)
{
    const hs_tokenizer *tokenizer = context;

    return hs_pre_tokenize(&tokenizer->pre_tokenizer, &tokenizer->model, piece, run);
}

static hs_status tokenize_raw(const void *context, hs_piece *piece, hs_token_run *run)
{
    const hs_tokenizer *tokenizer = context;

    HS_TRY(hs_normalize(&tokenizer->normalizer, piece, run));
    return hs_added_tokens_split(&tokenizer->added, &tokenizer->added.normalized, piece, tokenize_normalized,
                                 tokenizer, run);
}

/* Tokenizes ever longer starts of the text, until one has `wanted` tokens that are certain. */
static hs_status tokenize(const hs_tokenizer *tokenizer, side *s, size_t wanted, hs_token_run *run)
{
    const size_t length = s->text.length;

    run->text = s->text;
    run->most = s->most;
    run->wanted = HS_MIN(wanted, s->most);
    for (size_t guess = HS_MIN(run->wanted, length) * BYTES_FOR_A_TOKEN;; guess *= GUESS_GROWTH) {
        const bool is_open = guess < length / 2;
        const hs_piece piece = {.bytes = s->text.bytes,
                                .length = is_open ? hs_char_start(s->text.bytes, guess) : length,
                                .is_open = is_open};

        run->count = 0;
        run->word = 0;
        run->tokens = hs_fresh_buffer(s->tokens);
        HS_TRY(hs_added_tokens_split(&tokenizer->added, &tokenizer->added.raw, &piece, tokenize_raw,
                                     tokenizer, run));
        if (!is_open || hs_token_run_has_enough(run))
            break;
    }
    s->count = run->count;
    s->is_complete = run->count < run->wanted || run->count == s->most;
    return HS_OK;
}

/* Tokenizes further, until it is known which of the two texts has more tokens. */
static hs_status compare_lengths(const hs_tokenizer *tokenizer, side sides[2], hs_token_run *run)
{
    for (;;) {
        side *shorter = &sides[sides[0].count > sides[1].count], *other = &sides[shorter == sides];
        side *next = shorter->is_complete ? other : shorter;

        if (shorter->is_complete && (other->is_complete || other->count > shorter->count))
            return HS_OK;
        HS_TRY(tokenize(tokenizer, next, next->count * GUESS_GROWTH, run));
    }
}

/* Decides how many tokens each text of a pair keeps, when they have more than `room` in all. */
static hs_status share_room(const hs_tokenizer *tokenizer, side sides[2], size_t room, bool cuts_only_second,
                            size_t kept[2], hs_token_run *run)
{
    if (cuts_only_second && room > 0) {
        if (sides[0].count >= room)
            return hs_fail(run->err, HS_INVALID,
                           "the first text leaves no room for the second, of %zu tokens in all", room);
        kept[1] = room - sides[0].count;
        return HS_OK;
    }
    /* If both must be cut, the longer gets the odd token. */
    if (room % 2 == 1 && HS_MIN(sides[0].count, sides[1].count) > room / 2)
        HS_TRY(compare_lengths(tokenizer, sides, run));

    const bool is_second_shorter = sides[0].count > sides[1].count;

    kept[is_second_shorter] = HS_MIN(sides[is_second_shorter].count, room / 2);
    kept[!is_second_shorter] = room - kept[is_second_shorter];
    return HS_OK;
}

static hs_status check_text(hs_utf8 text, const char *name, hs_error *err)
{
    if (text.length > HS_MAX_TOKENIZED_BYTES)
        return hs_fail(err, HS_TOO_LARGE, "%s is longer than %d MiB", name, HS_MAX_TOKENIZED_BYTES >> 20);

    const size_t valid = hs_utf8_valid_length(text);

    return valid == text.length ? HS_OK
                                : hs_fail(err, HS_INVALID, "%s is not valid UTF-8 at byte %zu", name, valid);
}

static hs_status make_scratch(hs_encoding *encoding, hs_error *err)
{
    if (encoding->scratch)
        return HS_OK;
    if (!hs_memory_take(sizeof(scratch)))
        return hs_out_of_memory(err);
    encoding->scratch = calloc(1, sizeof(scratch));
    if (encoding->scratch)
        return HS_OK;
    hs_memory_give(sizeof(scratch));
    return hs_out_of_memory(err);
}

static hs_status finish(const hs_tokenizer *tokenizer, const side sides[2], const size_t kept[2],
                        const hs_encode_options *options, hs_encoding *encoding, hs_error *err)
{
    hs_token *tokens =
        (hs_token *)(void *)hs_buffer_reserve(hs_fresh_buffer(&encoding->scratch->tokens),
                                              (kept[0] + kept[1] + HS_MAX_TEMPLATE_ITEMS) * sizeof *tokens);
    hs_token_span spans[2] = {0};

    if (!tokens)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < 2; i++) {
        const hs_raw_token *raw = (const hs_raw_token *)(void *)sides[i].tokens->data;
        const size_t skipped = options->cuts_left ? sides[i].tokens->length / sizeof *raw - kept[i] : 0;

        if (kept[i] > 0)
            spans[i] = (hs_token_span){.text = sides[i].text, .tokens = raw + skipped, .count = kept[i]};
    }
    encoding->tokens = tokens;
    encoding->count = hs_post_process(&tokenizer->post_processor, spans, sides[1].text.bytes,
                                      !options->omits_special_tokens, tokens);
    return HS_OK;
}

hs_status hs_tokenizer_encode(const hs_tokenizer *tokenizer, hs_utf8 first, hs_utf8 second,
                              const hs_encode_options *options, hs_encoding *encoding, hs_error *err)
{
    const bool is_pair = second.bytes;
    const size_t special_count = options->omits_special_tokens ? 0 : tokenizer->info.special_count[is_pair];

    *encoding = (hs_encoding){.scratch = encoding->scratch};
    if (options->max_tokens > 0 && options->max_tokens < special_count)
        return hs_fail(err, HS_INVALID, "a limit of %zu tokens is less than the %zu special tokens",
                       options->max_tokens, special_count);
    HS_TRY(check_text(first, is_pair ? "the first text" : "the text", err));
    HS_TRY(check_text(second, "the second text", err));
    HS_TRY(make_scratch(encoding, err));

    const size_t room =
        options->max_tokens > 0 ? HS_MIN(options->max_tokens - special_count, SIZE_MAX - 1) : SIZE_MAX - 1;
    hs_token_run *run = &encoding->scratch->run;
    hs_buffer *raw_tokens = encoding->scratch->raw_tokens;
    side sides[] = {
        {.text = first, .most = SIZE_MAX, .tokens = &raw_tokens[0]},
        {.text = second,
         .most = options->max_second_tokens ? options->max_second_tokens : SIZE_MAX,
         .tokens = &raw_tokens[1]},
    };

    run->cancel = options->cancel;
    run->err = err;
    run->counts_spaces = tokenizer->post_processor.trim_count > 0;
    run->kept = room;
    run->keeps_last = options->cuts_left;
    for (size_t i = 0; i <= is_pair; i++)
        HS_TRY(tokenize(tokenizer, &sides[i], options->cuts_left ? SIZE_MAX : room + 1, run));

    size_t kept[] = {sides[0].count, sides[1].count};

    encoding->was_cut = kept[0] + kept[1] > room;
    if (encoding->was_cut && is_pair)
        HS_TRY(share_room(tokenizer, sides, room, options->cuts_only_second, kept, run));
    else if (encoding->was_cut)
        kept[0] = room;
    return finish(tokenizer, sides, kept, options, encoding, err);
}

void hs_encoding_free(hs_encoding *encoding)
{
    scratch *memory = encoding->scratch;

    if (memory) {
        hs_token_run_free(&memory->run);
        hs_buffer_free(&memory->raw_tokens[0]);
        hs_buffer_free(&memory->raw_tokens[1]);
        hs_buffer_free(&memory->tokens);
        hs_memory_give(sizeof *memory);
        free(memory);
    }
    *encoding = (hs_encoding){0};
}
