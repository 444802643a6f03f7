#include "daemon/pipelines/text/tokenizer/model.h"

#include <math.h>

#include "daemon/pipelines/text/tokenizer/tables.h"

enum {
    UNKNOWN_PENALTY = 10,
};

hs_status hs_token_model_emit(const hs_token_model *model, int32_t id, const hs_piece *word, size_t start,
                              size_t end, hs_token_run *run)
{
    const hs_utf8 spelling =
        run->counts_spaces ? hs_vocabulary_spelling(&model->vocabulary, id) : (hs_utf8){0};

    return id < 0 ? hs_token_model_lacks_unk(run) : hs_token_run_emit(run, id, spelling, word, start, end);
}

bool hs_token_model_has_bytes(const hs_token_model *model, hs_utf8 text)
{
    for (size_t i = 0; i < text.length && model->has_byte_fallback; i++)
        if (model->byte_ids[(uint8_t)text.bytes[i]] < 0)
            return false;
    return model->has_byte_fallback;
}

hs_status hs_token_model_lacks_unk(hs_token_run *run)
{
    return hs_fail(run->err, HS_INVALID,
                   "the tokenizer has no token for a part of the text, and no unknown token");
}

static hs_status tokenize_word_level(const hs_token_model *model, const hs_piece *word, hs_token_run *run)
{
    const int32_t id = hs_vocabulary_find(&model->vocabulary, (hs_utf8){word->bytes, word->length});

    return word->is_open
               ? HS_OK
               : hs_token_model_emit(model, id < 0 ? model->unk_id : id, word, 0, word->length, run);
}

static bool has_more_chars(const hs_piece *word, size_t most)
{
    size_t count = 0;

    for (size_t at = 0; word->length > most && at < word->length && count <= most; at++)
        count += !hs_char_continues(word->bytes[at]);
    return count > most;
}

/* Takes the longest token again and again. If one place has none, the whole word is unknown. */
static hs_status tokenize_word_piece(const hs_token_model *model, const hs_piece *word, hs_token_run *run)
{
    typedef struct part {
        int32_t id;
        uint32_t end;
    } part;

    hs_buffer *found = hs_fresh_buffer(&run->work[0]);

    if (word->is_open)
        return HS_OK;
    if (has_more_chars(word, model->most_word_chars))
        return hs_token_model_emit(model, model->unk_id, word, 0, word->length, run);
    for (size_t at = 0; at < word->length;) {
        hs_vocabulary_walk walk =
            hs_vocabulary_begin_walk(&model->vocabulary, at > 0 ? model->prefix : (hs_utf8){0},
                                     (hs_utf8){word->bytes + at, word->length - at});
        const int32_t id = hs_vocabulary_longest(&walk);

        if (id < 0)
            return hs_token_model_emit(model, model->unk_id, word, 0, word->length, run);
        HS_TRY(hs_token_run_poll(run));
        at += walk.length;
        hs_buffer_append(found, &(part){id, (uint32_t)at}, sizeof(part));
    }
    if (found->failed)
        return hs_out_of_memory(run->err);

    const part *parts = (const part *)(void *)found->data;

    for (size_t i = 0; i < found->length / sizeof *parts; i++)
        HS_TRY(
            hs_token_model_emit(model, parts[i].id, word, i > 0 ? parts[i - 1].end : 0, parts[i].end, run));
    return HS_OK;
}

static void read_vocabulary(hs_tokenizer_builder *builder, const hs_tokenizer_files *files, bool has_scores,
                            hs_token_model *model)
{
    hs_token_list list = {0};
    hs_buffer scores = {.is_budgeted = true};

    if (!files->vocab.bytes)
        hs_part_fail(builder, HS_INVALID, "the model has no \"vocab\"");
    else if (files->vocab_is_lines)
        hs_read_vocab_lines(builder, files->vocab, &list);
    else if (has_scores)
        hs_read_scored_vocab(builder, files->vocab, files->has_exact_scores, &list, &scores);
    else
        hs_read_vocab(builder, files->vocab, &list);
    hs_vocabulary_build(builder, &list, &model->vocabulary);
    model->size = has_scores ? model->vocabulary.entry_count : model->vocabulary.spelling_count;
    model->scores = hs_part_copy(builder, scores.data, scores.length);
    hs_token_list_free(&list);
    hs_buffer_free(&scores);
}

static void read_byte_ids(hs_token_model *model)
{
    for (unsigned byte = 0; byte < HS_COUNT_OF(model->byte_ids) && model->has_byte_fallback; byte++) {
        char name[8];

        snprintf(name, sizeof name, "<0x%02X>", byte);
        model->byte_ids[byte] = hs_vocabulary_find(&model->vocabulary, (hs_utf8){name, strlen(name)});
    }
}

static void read_unigram(hs_tokenizer_builder *builder, const json_t *part, hs_token_model *model)
{
    const size_t unk_id = hs_part_number(builder, part, "unk_id", SIZE_MAX, HS_MAX_TOKEN_ID);

    model->tokenize = hs_unigram_tokenize;
    if (unk_id != SIZE_MAX && unk_id >= model->size)
        hs_part_fail(builder, HS_INVALID, "\"unk_id\" is %zu, but there are only %zu tokens", unk_id,
                     model->size);
    if (unk_id < model->size)
        model->unk_id = (int32_t)unk_id;
    model->unk_score = INFINITY;
    for (size_t i = 0; i < model->size; i++)
        model->unk_score = HS_MIN(model->unk_score, model->scores[i]);
    model->unk_score -= UNKNOWN_PENALTY;
}

void hs_token_model_read(hs_tokenizer_builder *builder, const hs_tokenizer_files *files, hs_token_model *out)
{
    enum {
        BPE,
        UNIGRAM,
        WORD_PIECE,
        WORD_LEVEL
    };
    static const char *const types[] = {"BPE", "Unigram", "WordPiece", "WordLevel", NULL};
    const json_t *part = json_object_get(files->root, "model");
    const char *name = hs_tokenizer_files_model_type(files);
    int type = 0;

    while (types[type] && strcmp(types[type], name) != 0)
        type++;
    if (!types[type])
        hs_part_refuse(builder, "model", name);
    read_vocabulary(builder, files, type == UNIGRAM, out);
    out->has_byte_fallback = hs_part_flag(builder, part, "byte_fallback", false);
    if (type == BPE || type == WORD_PIECE)
        out->prefix = hs_part_text(builder, part, "continuing_subword_prefix", type == BPE ? "" : "##");
    if (out->prefix.length > HS_MAX_AFFIX_BYTES ||
        json_string_length(json_object_get(part, "end_of_word_suffix")) > HS_MAX_AFFIX_BYTES)
        hs_part_fail(builder, HS_TOO_LARGE, "the model's prefix or suffix is longer than %d bytes",
                     HS_MAX_AFFIX_BYTES);
    if (builder->status != HS_OK)
        return;
    read_byte_ids(out);
    out->unk_id = -1;
    if (hs_json_field(part, "unk_token"))
        out->unk_id = hs_vocabulary_find(&out->vocabulary, hs_part_text(builder, part, "unk_token", NULL));
    if (type == BPE) {
        hs_bpe_read(builder, part, files->merges, out);
    } else if (type == UNIGRAM) {
        read_unigram(builder, part, out);
    } else {
        out->tokenize = type == WORD_PIECE ? tokenize_word_piece : tokenize_word_level;
        out->most_word_chars = hs_part_number(builder, part, "max_input_chars_per_word", SIZE_MAX, INT64_MAX);
        if (out->unk_id < 0)
            hs_part_fail(builder, HS_INVALID, "the unknown token \"%s\" is not in the vocabulary",
                         hs_part_text(builder, part, "unk_token", NULL).bytes);
    }
}
