/* unigram.c - finds the tokens whose scores have the greatest sum, by Viterbi's algorithm.
 *
 * Every path goes through a place that no token spans. The best path up to such a place is therefore final,
 * and is given out at once. So a long word needs little memory, and can be left early. */
#include "daemon/pipelines/text/tokenizer/model.h"

enum {
    FETCHED_AHEAD = 8, /* bytes */
};

/* The best path to one byte of the word. */
typedef struct node {
    double score;
    int32_t id;      /* of its last token */
    uint32_t length; /* of that token; 0 while there is no path */
} node;

typedef struct search {
    const hs_token_model *model;
    const hs_piece *word;
    hs_token_run *run;
    hs_buffer *nodes;     /* from `settled` to the furthest place that a token has reached */
    size_t settled;       /* the tokens before this place are final */
    size_t unknown_start; /* from here to the last token that was given out, all is unknown */
} search;

/* Unknown characters side by side are one token. */
static hs_status emit_unknown(search *s, size_t end)
{
    const hs_token_model *model = s->model;
    const size_t start = s->unknown_start;
    const hs_utf8 text = {s->word->bytes + start, end - start};

    if (text.length == 0)
        return HS_OK;

    const int32_t id = hs_vocabulary_find(&model->vocabulary, text);

    if (id >= 0 || !hs_token_model_has_bytes(model, text))
        return hs_token_run_emit(s->run, id >= 0 ? id : model->unk_id, text, s->word, start, end);
    for (size_t i = 0; i < text.length; i++)
        HS_TRY(
            hs_token_model_emit(model, model->byte_ids[(uint8_t)text.bytes[i]], s->word, start, end, s->run));
    return HS_OK;
}

static hs_status settle(search *s, size_t place)
{
    node *nodes = (node *)(void *)s->nodes->data;
    const size_t last = place - s->settled;
    node token = nodes[last];

    /* Each token moves from the node at its end to the node at its start. */
    for (size_t at = last; at > 0;) {
        at -= token.length;

        const node before = nodes[at];

        nodes[at] = token;
        token = before;
    }
    for (size_t at = 0; at < last; at += nodes[at].length) {
        const size_t start = s->settled + at, end = start + nodes[at].length;

        if (nodes[at].id < 0)
            return hs_token_model_lacks_unk(s->run);
        if (nodes[at].id == s->model->unk_id)
            continue;
        HS_TRY(emit_unknown(s, start));
        HS_TRY(hs_token_model_emit(s->model, nodes[at].id, s->word, start, end, s->run));
        s->unknown_start = end;
    }
    /* The score is carried on, because its rounding can decide a tie. */
    nodes[0] = nodes[last];
    s->nodes->length = sizeof *nodes;
    s->settled = place;
    return HS_OK;
}

static inline void offer(search *s, size_t start, size_t length, int32_t id, double score)
{
    const size_t from = start - s->settled, needed = (from + length + 1) * sizeof(node);

    if (needed > s->nodes->length) {
        char *added = hs_buffer_reserve(s->nodes, needed - s->nodes->length);

        if (!added)
            return;
        memset(added, 0, needed - s->nodes->length);
        s->nodes->length = needed;
    }

    node *nodes = (node *)(void *)s->nodes->data, *target = &nodes[from + length];

    score += nodes[from].score;
    if (target->length == 0 || score > target->score)
        *target = (node){.score = score, .id = id, .length = (uint32_t)length};
}

hs_status hs_unigram_tokenize(const hs_token_model *model, const hs_piece *word, hs_token_run *run)
{
    const size_t unsure = word->is_open ? model->vocabulary.longest : 0;
    search s = {.model = model, .word = word, .run = run, .nodes = hs_fresh_buffer(&run->work[0])};
    size_t fetched = 0;

    for (size_t at = 0; at + unsure < word->length && !hs_token_run_has_enough(run);) {
        hs_vocabulary_walk walk = hs_vocabulary_begin_walk(&model->vocabulary, (hs_utf8){0},
                                                           (hs_utf8){word->bytes + at, word->length - at});
        const size_t size = hs_char_size(word->bytes[at]);
        bool knows_char = false;

        for (; fetched < HS_MIN(word->length, at + FETCHED_AHEAD);
             fetched += hs_char_size(word->bytes[fetched]))
            hs_vocabulary_prefetch(&model->vocabulary,
                                   (hs_utf8){word->bytes + fetched, word->length - fetched});
        for (int32_t id; (id = hs_vocabulary_next(&walk)) >= 0;) {
            offer(&s, at, walk.length, id, model->scores[id]);
            knows_char |= walk.length == size;
        }
        if (!knows_char)
            offer(&s, at, size, model->unk_id, model->unk_score);
        if (s.nodes->failed)
            return hs_out_of_memory(run->err);
        HS_TRY(hs_token_run_poll(run));
        at += size;
        if (s.nodes->length == (at - s.settled + 1) * sizeof(node))
            HS_TRY(settle(&s, at));
    }
    return word->is_open || s.settled < word->length ? HS_OK : emit_unknown(&s, word->length);
}
