#include "daemon/pipelines/text/entities.h"

struct tagging {
    const hs_text_model *model;
    hs_text_request *request;
    const hs_tagged_text *tagged;
    size_t labels;
    hs_buffer spellings, joined; /* room for merge() */
    hs_error *err;
};

/* Tokens */

static size_t count_characters(hs_utf8 text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.length; i++)
        count += (text.bytes[i] & 0xC0) != 0x80;
    return count;
}

static hs_utf8 source_of(const struct tagging *t, const hs_token *token)
{
    return (hs_utf8){t->tagged->text.bytes + token->start, token->end - token->start};
}

static bool is_unknown(const struct tagging *t, const hs_token *token)
{
    return token->id == hs_tokenizer_describe(t->model->tokenizer)->unk_id;
}

/* The library's own test, which does not ask the tokenizer where its words are. */
static bool continues_word(const struct tagging *t, const hs_text_entity *entity)
{
    const hs_token *token = &t->tagged->tokens[entity->token];
    const hs_utf8 text = t->tagged->text;

    if (is_unknown(t, token))
        return false;
    if (hs_tokenizer_describe(t->model->tokenizer)->has_subword_prefix)
        return count_characters(entity->word) != count_characters(source_of(t, token));
    return token->start > 0 && text.bytes[token->start - 1] != ' ' &&
           (token->start == text.length || text.bytes[token->start] != ' ');
}

static void take_best_label(const struct tagging *t, hs_text_entity *entity)
{
    const float *scores = t->tagged->scores + entity->token * t->labels;
    size_t best = 0;

    for (size_t i = 1; i < t->labels; i++)
        best = scores[i] > scores[best] ? i : best;
    entity->label = t->model->recipe.labels[best];
    entity->score = scores[best];
}

static size_t list_tokens(const struct tagging *t, hs_text_entity *out)
{
    size_t count = 0;

    for (size_t i = 0; i < t->tagged->count; i++) {
        const hs_token *token = &t->tagged->tokens[i];

        if (token->is_special)
            continue;
        out[count] = (hs_text_entity){.word = is_unknown(t, token)
                                                  ? source_of(t, token)
                                                  : hs_tokenizer_token_text(t->model->tokenizer, token->id),
                                      .start = token->start,
                                      .end = token->end,
                                      .token = i};
        take_best_label(t, &out[count++]);
    }
    return count;
}

/* Merging */

/* Gives the first entity the word and the extent of them all. */
static hs_status merge(struct tagging *t, hs_text_entity *entities, size_t count)
{
    t->spellings.length = t->joined.length = 0;
    for (size_t i = 0; i < count; i++)
        hs_buffer_append(&t->spellings, &entities[i].word, sizeof(hs_utf8));
    if (t->spellings.failed)
        return hs_out_of_memory(t->err);
    HS_TRY(hs_tokenizer_join(t->model->tokenizer, (const hs_utf8 *)(void *)t->spellings.data, count,
                             &t->joined, t->err));

    char *word = t->joined.failed ? NULL : hs_text_request_allocate(t->request, t->joined.length, 1);

    if (!word)
        return hs_out_of_memory(t->err);
    if (t->joined.length > 0)
        memcpy(word, t->joined.data, t->joined.length);
    entities->word = (hs_utf8){word, t->joined.length};
    entities->end = entities[count - 1].end;
    return HS_OK;
}

static void label_word(const struct tagging *t, hs_text_entity *pieces, size_t count)
{
    float *first = t->tagged->scores + pieces->token * t->labels;

    for (size_t i = 1; t->request->grouping == HS_GROUP_MAX && i < count; i++) {
        if (pieces[i].score > pieces->score) {
            pieces->score = pieces[i].score;
            pieces->label = pieces[i].label;
        }
    }
    if (t->request->grouping != HS_GROUP_AVERAGE)
        return;
    for (size_t label = 0; label < t->labels; label++) {
        for (size_t i = 1; i < count; i++)
            first[label] += t->tagged->scores[pieces[i].token * t->labels + label];
        first[label] /= (float)count;
    }
    take_best_label(t, pieces);
}

static const char *tag_of(const char *label)
{
    return strncmp(label, "B-", 2) == 0 || strncmp(label, "I-", 2) == 0 ? label + 2 : label;
}

static bool continues_group(const struct tagging *t, const hs_text_entity *entity)
{
    (void)t;
    return strncmp(entity->label, "B-", 2) != 0 &&
           strcmp(tag_of(entity->label), tag_of(entity[-1].label)) == 0;
}

static void label_group(const struct tagging *t, hs_text_entity *members, size_t count)
{
    const char *dash = strchr(members->label, '-');
    double total = 0;

    (void)t;
    for (size_t i = 0; i < count; i++)
        total += members[i].score;
    members->score = (float)(total / (double)count);
    members->label = dash ? dash + 1 : members->label;
}

/* Replaces each run of entities that belong together with one. */
static hs_status merge_runs(struct tagging *t, hs_text_entity *entities, size_t *count,
                            bool (*continues)(const struct tagging *, const hs_text_entity *),
                            void (*label)(const struct tagging *, hs_text_entity *, size_t))
{
    size_t kept = 0;

    for (size_t first = 0, end; first < *count; first = end) {
        for (end = first + 1; end < *count && continues(t, &entities[end]);)
            end++;
        label(t, entities + first, end - first);
        HS_TRY(merge(t, entities + first, end - first));
        entities[kept++] = entities[first];
    }
    *count = kept;
    return HS_OK;
}

hs_status hs_find_entities(const hs_text_model *model, hs_text_request *request, const hs_tagged_text *tagged,
                           hs_buffer *out, hs_error *err)
{
    struct tagging t = {.model = model,
                        .request = request,
                        .tagged = tagged,
                        .labels = model->recipe.label_count,
                        .spellings.is_budgeted = true,
                        .joined.is_budgeted = true,
                        .err = err};
    hs_text_entity *entities =
        (hs_text_entity *)(void *)hs_buffer_reserve(out, tagged->count * sizeof *entities);
    hs_status status = HS_OK;

    if (!entities)
        return hs_out_of_memory(err);

    size_t count = list_tokens(&t, entities);

    if (request->grouping != HS_GROUP_NONE && request->grouping != HS_GROUP_SIMPLE)
        status = merge_runs(&t, entities, &count, continues_word, label_word);
    if (request->grouping != HS_GROUP_NONE && status == HS_OK)
        status = merge_runs(&t, entities, &count, continues_group, label_group);
    out->length += count * sizeof *entities;
    hs_buffer_free(&t.spellings);
    hs_buffer_free(&t.joined);
    return status;
}
