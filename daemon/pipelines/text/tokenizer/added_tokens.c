#include "daemon/pipelines/text/tokenizer/added_tokens.h"

#include <stdlib.h>

typedef struct hs_added_token {
    int32_t id;
    const json_t *part; /* only while it is read */
    hs_utf8 spelling;   /* as it is looked for */
    bool is_single_word, lstrips, rstrips, is_normalized, is_special;
} added_token;

static hs_utf8 content_of(const json_t *part)
{
    const json_t *content = json_object_get(part, "content");

    return (hs_utf8){json_string_value(content), json_string_length(content)};
}

static int compare_ids(const void *a, const void *b)
{
    const int32_t first = ((const added_token *)a)->id, second = ((const added_token *)b)->id;

    return (first > second) - (first < second);
}

/* Makes one token for each content, in the order of their ids. */
static void number_tokens(hs_tokenizer_builder *builder, const json_t *parts, const hs_token_model *model,
                          hs_added_tokens *out)
{
    const size_t count = json_array_size(parts);
    hs_tokenizer_memory memory = {0};
    hs_tokenizer_builder passing = {.memory = &memory, .status = builder->status, .err = builder->err};
    bool *is_numbered = hs_part_allocate(&passing, count, sizeof *is_numbered);
    hs_token_list list = {0};
    hs_vocabulary last_mentions;
    size_t next_id = model->size;

    for (size_t i = 0; i < count; i++) {
        const hs_utf8 content = content_of(json_array_get(parts, i));

        if (!content.bytes)
            hs_part_fail(&passing, HS_INVALID, "added token %zu has no \"content\"", i);
        hs_token_list_add(&passing, &list, content, i);
    }
    hs_vocabulary_build(&passing, &list, &last_mentions);
    for (size_t i = 0; i < count && is_numbered && passing.status == HS_OK; i++) {
        const hs_utf8 content = content_of(json_array_get(parts, i));
        const int32_t last = hs_vocabulary_find(&last_mentions, content);
        const int32_t id = hs_vocabulary_find(&model->vocabulary, content);

        if (content.length == 0 || is_numbered[last])
            continue;
        is_numbered[last] = true;
        out->list[out->count++] = (added_token){.id = id >= 0 ? id : (int32_t)next_id++,
                                                .part = json_array_get(parts, (size_t)last)};
    }
    qsort(out->list, out->count, sizeof *out->list, compare_ids);
    builder->status = passing.status;
    hs_token_list_free(&list);
    hs_tokenizer_memory_free(&memory);
}

static void read_token(hs_tokenizer_builder *builder, const hs_text_steps *normalizer, hs_token_run *run,
                       added_token *token)
{
    const hs_utf8 content = content_of(token->part);
    hs_piece piece = {.bytes = content.bytes, .length = content.length};

    token->is_single_word = hs_part_flag(builder, token->part, "single_word", false);
    token->lstrips = hs_part_flag(builder, token->part, "lstrip", false);
    token->rstrips = hs_part_flag(builder, token->part, "rstrip", false);
    token->is_special = hs_part_flag(builder, token->part, "special", false);
    token->is_normalized = hs_part_flag(builder, token->part, "normalized", !token->is_special);
    run->text = content;
    if (token->is_normalized && builder->status == HS_OK)
        builder->status = hs_normalize(normalizer, &piece, run);
    token->spelling = (hs_utf8){hs_part_copy(builder, piece.bytes, piece.length), piece.length};
    /* The library would give each of them all the rest of a run of spaces, which is quadratic. */
    if (builder->status == HS_OK && token->rstrips && piece.length > 0 &&
        hs_skip_spaces(piece.bytes, 0, piece.length) == piece.length)
        hs_part_fail(builder, HS_UNSUPPORTED,
                     "added token %d is only white space, so \"rstrip\" is not supported", token->id);
}

static void build_set(hs_tokenizer_builder *builder, const hs_added_tokens *added, bool is_normalized,
                      hs_added_token_set *set)
{
    hs_token_list list = {0};

    for (size_t i = 0; i < added->count && builder->status == HS_OK; i++) {
        const added_token *token = &added->list[i];

        if (token->is_normalized != is_normalized || token->spelling.length == 0)
            continue;
        hs_token_list_add(builder, &list, token->spelling, i);
        set->can_start[(uint8_t)token->spelling.bytes[0]] = true;
        set->has_lstrip |= token->lstrips;
    }
    hs_vocabulary_build(builder, &list, &set->vocabulary);
    hs_token_list_free(&list);
}

void hs_added_tokens_read(hs_tokenizer_builder *builder, const json_t *file, const hs_token_model *model,
                          const hs_text_steps *normalizer, hs_added_tokens *out)
{
    const json_t *parts = hs_part_array(builder, file, "added_tokens");
    hs_token_run run = {.err = builder->err};
    hs_token_list contents = {0};

    out->splits_special = hs_part_flag(builder, file, "split_special_tokens", false);
    out->list = hs_part_allocate(builder, json_array_size(parts), sizeof *out->list);
    if (!out->list)
        return;
    number_tokens(builder, parts, model, out);
    for (size_t i = 0; i < out->count && builder->status == HS_OK; i++) {
        hs_token_list_add(builder, &contents, content_of(out->list[i].part), i);
        read_token(builder, normalizer, &run, &out->list[i]);
        out->list[i].part = NULL;
    }
    hs_vocabulary_build(builder, &contents, &out->contents);
    build_set(builder, out, false, &out->raw);
    build_set(builder, out, true, &out->normalized);
    hs_token_list_free(&contents);
    hs_token_run_free(&run);
}

int32_t hs_added_tokens_find(const hs_added_tokens *added, const hs_token_model *model, hs_utf8 content)
{
    const int32_t index = hs_vocabulary_find(&added->contents, content);

    return index >= 0 ? added->list[index].id : hs_vocabulary_find(&model->vocabulary, content);
}

hs_utf8 hs_added_tokens_spelling(const hs_added_tokens *added, int32_t id, bool *out_is_special)
{
    const added_token *token =
        bsearch(&(added_token){.id = id}, added->list, added->count, sizeof *token, compare_ids);

    *out_is_special = token && token->is_special;
    return token ? token->spelling : (hs_utf8){0};
}

size_t hs_added_tokens_id_limit(const hs_added_tokens *added)
{
    return added->count > 0 ? (size_t)added->list[added->count - 1].id + 1 : 0;
}

static bool touches_word(const hs_piece *piece, size_t start, size_t end)
{
    return (start > 0 && hs_char_is_at(piece->bytes, hs_char_start(piece->bytes, start - 1), HS_CHAR_WORD)) ||
           (end < piece->length && hs_char_is_at(piece->bytes, end, HS_CHAR_WORD));
}

static hs_status hand_over(const hs_piece *piece, size_t start, size_t end, bool is_open,
                           hs_piece_handler *handle, const void *context, hs_token_run *run)
{
    if (start >= end || hs_token_run_has_enough(run))
        return HS_OK;

    hs_piece part = hs_piece_slice(piece, start, end);

    part.is_open = is_open;
    return handle(context, &part, run);
}

hs_status hs_added_tokens_split(const hs_added_tokens *added, const hs_added_token_set *set,
                                const hs_piece *piece, hs_piece_handler *handle, const void *context,
                                hs_token_run *run)
{
    const char *text = piece->bytes;
    /* In an open piece, a token that starts from here on might be cut short, or lack the character after it.
     */
    const size_t unsure = set->vocabulary.longest + 1;
    size_t limit = piece->length, done = 0;

    if (piece->is_open)
        limit = limit > unsure ? hs_char_start(text, limit - unsure) : 0;
    for (size_t at = 0; at < limit && set->vocabulary.longest > 0;) {
        if (!set->can_start[(uint8_t)text[at]]) {
            at++;
            continue;
        }

        hs_vocabulary_walk walk = hs_vocabulary_begin_walk(&set->vocabulary, (hs_utf8){0},
                                                           (hs_utf8){text + at, piece->length - at});
        const int32_t index = hs_vocabulary_longest(&walk);
        size_t start = at, end = at + walk.length;

        HS_TRY(hs_token_run_poll(run));
        at = HS_MAX(end, at + 1);
        if (index < 0)
            continue;

        const added_token *token = &added->list[index];

        if ((token->is_special && added->splits_special) ||
            (token->is_single_word && touches_word(piece, start, end)))
            continue;
        if (token->lstrips)
            start = HS_MAX(hs_skip_spaces_back(text, done, start), done);
        if (token->rstrips)
            end = hs_skip_spaces(text, end, piece->length);
        HS_TRY(hand_over(piece, done, start, false, handle, context, run));
        if (hs_token_run_has_enough(run) || (piece->is_open && end == piece->length))
            return HS_OK;
        if (start < end) {
            HS_TRY(
                hs_token_run_emit(run, token->id, (hs_utf8){text + start, end - start}, piece, start, end));
            run->word++;
        }
        done = end;
    }
    if (piece->is_open && set->has_lstrip)
        limit = hs_skip_spaces_back(text, done, limit);
    return hand_over(piece, done, limit, piece->is_open, handle, context, run);
}
