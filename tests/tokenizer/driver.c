/* driver.c - runs the tokenizer of a folder for the Python tests and the benchmark: driver FOLDER [lowercase]
 *
 * All is in 32-bit words. A request is an operation, the count of its words, those words, and then the texts
 * whose lengths they give. An answer is a status, its size in bytes, and then its words or its error's
 * message. The first answer is that of the load. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "daemon/pipelines/text/tokenizer/tokenizer.h"

enum operation {
    ENCODE, /* flags, max_tokens, max_second_tokens, a length for each text -> was_cut, 5 words for each token
             */
    JOIN,   /* a length for each token -> the text */
    SPELL,  /* an id -> whether it is special, and its text */
    MEASURE, /* as ENCODE, but each text is on its own -> CPU microseconds, tokens, the KiB that are then held
              */
    LIMIT,   /* the memory budget in bytes, beyond what is held now -> nothing */
};

enum flag {
    CUTS_LEFT = 1,
    CUTS_ONLY_SECOND = 2,
    OMITS_SPECIAL_TOKENS = 4,
    IS_CANCELLED = 8,
};

enum {
    OPTION_WORDS = 3,
};

static hs_tokenizer *tokenizer;
static hs_encoding encoding;
static hs_buffer answer;

static void put(size_t value)
{
    hs_buffer_append(&answer, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void send_answer(hs_status status, const hs_error *err)
{
    if (status != HS_OK) {
        answer.length = 0;
        hs_buffer_append_text(&answer, err->message);
    }
    fwrite((uint32_t[]){status, (uint32_t)answer.length}, sizeof(uint32_t), 2, stdout);
    if (answer.length > 0)
        fwrite(answer.data, 1, answer.length, stdout);
    fflush(stdout);
    answer.length = 0;
}

/* Each block is exactly as large as what it holds, so that a sanitizer sees any read past it. */
static void *receive(size_t bytes)
{
    void *block = malloc(HS_MAX(bytes, 1));

    if (!block || fread(block, 1, bytes, stdin) != bytes)
        abort();
    return block;
}

static size_t cpu_microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (size_t)now.tv_sec * 1000000 + (size_t)now.tv_nsec / 1000;
}

static hs_status encode(const uint32_t *words, hs_utf8 first, hs_utf8 second, hs_error *err)
{
    const atomic_bool cancel = words[0] & IS_CANCELLED;
    const hs_encode_options options = {.max_tokens = words[1],
                                       .max_second_tokens = words[2],
                                       .cuts_left = words[0] & CUTS_LEFT,
                                       .cuts_only_second = words[0] & CUTS_ONLY_SECOND,
                                       .omits_special_tokens = words[0] & OMITS_SPECIAL_TOKENS,
                                       .cancel = &cancel};

    return hs_tokenizer_encode(tokenizer, first, second, &options, &encoding, err);
}

static hs_status measure(const uint32_t *words, const hs_utf8 *texts, size_t count, hs_error *err)
{
    size_t tokens = 0;

    hs_encoding_free(&encoding);

    const size_t held = hs_memory_used(), start = cpu_microseconds();

    for (size_t i = 0; i < count; i++) {
        HS_TRY(encode(words, texts[i], (hs_utf8){0}, err));
        tokens += encoding.count;
    }
    put(cpu_microseconds() - start);
    put(tokens);
    put((hs_memory_used() - held) >> 10);
    return HS_OK;
}

static hs_status perform(uint32_t operation, const uint32_t *words, const hs_utf8 *texts, size_t count,
                         hs_error *err)
{
    if (operation == JOIN)
        return hs_tokenizer_join(tokenizer, texts, count, &answer, err);
    if (operation == MEASURE)
        return measure(words, texts, count, err);
    if (operation == LIMIT) {
        hs_memory_set_limit(hs_memory_used() + words[0]);
        return HS_OK;
    }
    if (operation == SPELL) {
        const hs_utf8 text = hs_tokenizer_token_text(tokenizer, (int32_t)words[0]);

        put(hs_tokenizer_is_special(tokenizer, (int32_t)words[0]));
        hs_buffer_append(&answer, text.bytes, text.length);
        return text.bytes ? HS_OK : hs_fail(err, HS_NOT_FOUND, "there is no such id");
    }
    HS_TRY(encode(words, texts[0], texts[1], err));
    put(encoding.was_cut);
    for (const hs_token *token = encoding.tokens; token < encoding.tokens + encoding.count; token++) {
        put((size_t)token->id);
        put(token->start);
        put(token->end);
        put((size_t)token->word);
        put(token->type_id | (size_t)token->is_special << 8 | (size_t)token->is_second << 16);
    }
    return HS_OK;
}

static void serve(uint32_t operation, size_t word_count)
{
    const size_t first = operation == JOIN ? 0 : HS_MIN(word_count, OPTION_WORDS), count = word_count - first;
    uint32_t *words = receive(word_count * sizeof *words);
    hs_utf8 *texts = calloc(count + 2, sizeof *texts);
    hs_error err;

    if (!texts)
        abort();
    for (size_t i = 0; i < count; i++)
        texts[i] = (hs_utf8){receive(words[first + i]), words[first + i]};
    send_answer(perform(operation, words, texts, count, &err), &err);
    for (size_t i = 0; i < count; i++)
        free((char *)texts[i].bytes);
    free(texts);
    free(words);
}

int main(int argc, char **argv)
{
    hs_error err;
    const size_t start = cpu_microseconds();
    const hs_status status =
        hs_tokenizer_load(argv[1], &(hs_tokenizer_options){.lowercases = argc > 2}, &tokenizer, &err);

    if (status == HS_OK) {
        const hs_tokenizer_info *info = hs_tokenizer_describe(tokenizer);
        const size_t words[] = {info->id_limit,
                                (size_t)info->pad_id,
                                (size_t)info->unk_id,
                                info->special_count[0],
                                info->special_count[1],
                                info->has_subword_prefix,
                                info->bytes,
                                cpu_microseconds() - start};

        for (size_t i = 0; i < HS_COUNT_OF(words); i++)
            put(words[i]);
    }
    send_answer(status, &err);
    for (uint32_t head[2]; status == HS_OK && fread(head, sizeof head, 1, stdin) == 1;)
        serve(head[0], head[1]);
    hs_encoding_free(&encoding);
    hs_tokenizer_free(tokenizer);
    hs_buffer_free(&answer);
    /* All that was taken from the budget must have been given back. */
    return hs_memory_used() != 0;
}
