/* tokenizers.c - a tokenizer's files, and the texts that it is given. */
#include <stdlib.h>

#include "daemon/pipelines/text/tokenizer/tokenizer.h"
#include "daemon/pipelines/text/tokenizer/unicode.h"
#include "tests/fuzz/fuzz.h"

static bool is_edge(hs_utf8 text, size_t at)
{
    return at == text.length || (at < text.length && !hs_char_continues(text.bytes[at]));
}

static void check_tokens(const hs_tokenizer *tokenizer, const hs_encoding *encoding, const hs_utf8 texts[2])
{
    hs_utf8 spellings[32];
    size_t count = 0;
    hs_buffer joined = {0};
    hs_error err;

    for (const hs_token *token = encoding->tokens; token < encoding->tokens + encoding->count; token++) {
        HS_DEMAND(token->id >= 0 && (size_t)token->id < hs_tokenizer_describe(tokenizer)->id_limit);
        HS_DEMAND(token->start <= token->end);
        HS_DEMAND(is_edge(texts[token->is_second], token->start) &&
                  is_edge(texts[token->is_second], token->end));
        if (count < HS_COUNT_OF(spellings))
            spellings[count++] = hs_tokenizer_token_text(tokenizer, token->id);
    }
    if (hs_accepted(hs_tokenizer_join(tokenizer, spellings, count, &joined, &err), &err))
        HS_DEMAND(hs_utf8_valid_length((hs_utf8){joined.data, joined.length}) == joined.length);
    hs_buffer_free(&joined);
}

/* A text that is left early must give the first tokens of the whole. */
static void try_text(const hs_tokenizer *tokenizer, hs_utf8 text, uint8_t choice)
{
    const hs_utf8 texts[] = {text, text};
    hs_encode_options options = {.omits_special_tokens = true};
    hs_encoding whole = {0}, cut = {0};
    hs_error err;

    if (hs_accepted(hs_tokenizer_encode(tokenizer, text, (hs_utf8){0}, &options, &whole, &err), &err)) {
        check_tokens(tokenizer, &whole, texts);
        options.max_tokens = 1 + choice % 16;
        if (hs_accepted(hs_tokenizer_encode(tokenizer, text, (hs_utf8){0}, &options, &cut, &err), &err))
            HS_DEMAND(cut.count == HS_MIN(whole.count, options.max_tokens));
        for (size_t i = 0; i < cut.count; i++)
            HS_DEMAND(memcmp(&cut.tokens[i], &whole.tokens[i], offsetof(hs_token, type_id)) == 0);
    }
    options = (hs_encode_options){.max_tokens = choice % 16,
                                  .max_second_tokens = choice >> 6,
                                  .cuts_left = choice & 16,
                                  .cuts_only_second = choice & 32};
    if (hs_accepted(hs_tokenizer_encode(tokenizer, text, text, &options, &cut, &err), &err)) {
        HS_DEMAND(options.max_tokens == 0 || cut.count <= options.max_tokens);
        check_tokens(tokenizer, &cut, texts);
    }
    hs_encoding_free(&whole);
    hs_encoding_free(&cut);
}

/* The first byte picks the file that the rest replaces. */
void hs_fuzz_tokenizer(hs_bytes input)
{
    static const char *const files[][2] = {
        {"tokenizer/alone", "tokenizer.json"},      {"tokenizer/lines", "vocab.txt"},
        {"tokenizer/set", "tokenizer_config.json"}, {"tokenizer/mapped", "special_tokens_map.json"},
        {"tokenizer/added", "added_tokens.json"},
    };
    static const char text[] =
        "The  night's <mask>[SEP] aaaa=a\r\ne\u0301\u0323 \u0130\u00a9\ufb01 \u591c12345 ab <l> "
        "\U0001f1f3\U0001f1f4 ferry left, and nobody on deck could say why. ";
    const char *const *file = files[hs_take_byte(&input) % HS_COUNT_OF(files)];
    const size_t used = hs_memory_used();
    hs_tokenizer *tokenizer;
    hs_error err;

    hs_fuzz_write(hs_path_of("%s/%s", file[0], file[1]).text, input);
    if (hs_accepted(hs_tokenizer_load(file[0], &(hs_tokenizer_options){0}, &tokenizer, &err), &err))
        try_text(tokenizer, (hs_utf8){text, sizeof text - 1}, (uint8_t)input.size);
    hs_tokenizer_free(tokenizer);
    HS_DEMAND(hs_memory_used() == used);
}

/* A byte that picks one of the tokenizers in tokens/, a byte of options, and the text. */
void hs_fuzz_tokens(hs_bytes input)
{
    static hs_tokenizer *tokenizers[256];
    const uint8_t index = hs_take_byte(&input), choice = hs_take_byte(&input);
    hs_error err;

    if (tokenizers[index] ||
        hs_accepted(hs_tokenizer_load(hs_path_of("tokens/%d", index).text, &(hs_tokenizer_options){0},
                                      &tokenizers[index], &err),
                    &err))
        try_text(tokenizers[index], (hs_utf8){input.data, input.size}, choice);
}
