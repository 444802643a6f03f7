/* bpe.c - byte-pair encoding. Of all neighbouring tokens, the pair whose merge is listed first is merged,
 * again and again.
 *
 * Some tokenizers take a whole text for one word. But most neighbours in it are such that no merge could ever
 * join them. The stretches between those places are merged one by one, which keeps the heap small. */
#include "daemon/pipelines/text/tokenizer/model.h"
#include "daemon/pipelines/text/tokenizer/tables.h"

enum {
    DIRECT_CHARS = 0x180, /* enough for a byte-level vocabulary */
    JOINT_BITS_LOG2 = 20,
};

#define NONE UINT32_MAX

typedef struct merge {
    int32_t left, right, merged;
    uint32_t rank; /* counts from 1, and is 0 in an empty slot */
} merge;

typedef struct hs_bpe {
    merge *merges; /* a hash table */
    int merge_bits;
    uint64_t multiplier;
    /* By id: one number for all tokens that start alike, and one for all that end alike. */
    uint32_t *heads, *tails;
    uint8_t *joints; /* a filter of the tails and heads that some merge puts side by side */
    int32_t char_ids[DIRECT_CHARS];
    hs_utf8 suffix;
    bool names_unk, fuses_unk, ignores_merges;
} hs_bpe;

static uint64_t hash_pair(const hs_bpe *bpe, uint32_t left, uint32_t right)
{
    uint64_t hash = ((uint64_t)left << 32 | right) * bpe->multiplier;

    return (hash ^ hash >> 32) * bpe->multiplier;
}

static merge *find_merge(const hs_bpe *bpe, int32_t left, int32_t right)
{
    const size_t mask = ((size_t)1 << bpe->merge_bits) - 1;

    for (size_t i = hash_pair(bpe, (uint32_t)left, (uint32_t)right) >> (64 - bpe->merge_bits);;
         i = (i + 1) & mask)
        if (bpe->merges[i].rank == 0 || (bpe->merges[i].left == left && bpe->merges[i].right == right))
            return &bpe->merges[i];
}

static size_t joint_bit(const hs_bpe *bpe, int32_t left, int32_t right)
{
    return hash_pair(bpe, bpe->tails[left], bpe->heads[right]) >> (64 - JOINT_BITS_LOG2);
}

static uint32_t find_root(uint32_t *sets, uint32_t member)
{
    while (sets[member] != member)
        member = sets[member] = sets[sets[member]];
    return member;
}

static void unite(uint32_t *sets, int32_t member, int32_t other)
{
    const uint32_t root = find_root(sets, (uint32_t)other);

    sets[find_root(sets, (uint32_t)member)] = root;
}

static void index_merges(hs_tokenizer_builder *builder, const hs_merge_rule *rules, size_t count,
                         size_t id_limit, hs_bpe *bpe)
{
    for (bpe->merge_bits = 4; (size_t)1 << bpe->merge_bits < 2 * count;)
        bpe->merge_bits++;
    bpe->merges = hs_part_allocate(builder, (size_t)1 << bpe->merge_bits, sizeof *bpe->merges);
    bpe->heads = hs_part_allocate(builder, id_limit, sizeof *bpe->heads);
    bpe->tails = hs_part_allocate(builder, id_limit, sizeof *bpe->tails);
    bpe->joints = hs_part_allocate(builder, (size_t)1 << (JOINT_BITS_LOG2 - 3), 1);
    if (!bpe->merges || !bpe->heads || !bpe->tails || !bpe->joints)
        return;
    for (uint32_t id = 0; id < id_limit; id++)
        bpe->heads[id] = bpe->tails[id] = id;
    for (size_t i = 0; i < count; i++) {
        const hs_merge_rule rule = rules[i];

        *find_merge(bpe, rule.left, rule.right) =
            (merge){.left = rule.left, .right = rule.right, .merged = rule.merged, .rank = (uint32_t)i + 1};
        unite(bpe->heads, rule.merged, rule.left);
        unite(bpe->tails, rule.merged, rule.right);
    }
    for (uint32_t id = 0; id < id_limit; id++) {
        bpe->heads[id] = find_root(bpe->heads, id);
        bpe->tails[id] = find_root(bpe->tails, id);
    }
    for (size_t i = 0; i < count; i++) {
        const size_t bit = joint_bit(bpe, rules[i].left, rules[i].right);

        bpe->joints[bit / 8] |= (uint8_t)(1 << bit % 8);
    }
}

void hs_bpe_read(hs_tokenizer_builder *builder, const json_t *part, hs_utf8 merges, hs_token_model *model)
{
    hs_bpe *bpe = hs_part_allocate(builder, 1, sizeof *bpe);
    hs_buffer rules = {.is_budgeted = true};

    if (!bpe)
        return;
    model->tokenize = hs_bpe_tokenize;
    model->bpe = bpe;
    bpe->multiplier = model->vocabulary.seed | 1;
    bpe->suffix = hs_part_text(builder, part, "end_of_word_suffix", "");
    bpe->names_unk = hs_json_field(part, "unk_token");
    bpe->fuses_unk = hs_part_flag(builder, part, "fuse_unk", false);
    bpe->ignores_merges = hs_part_flag(builder, part, "ignore_merges", false);
    if (json_number_value(json_object_get(part, "dropout")) != 0)
        hs_part_fail(builder, HS_UNSUPPORTED,
                     "BPE's \"dropout\" is not supported, since it makes tokens random");
    for (unsigned code = 0; code < DIRECT_CHARS; code++) {
        const char bytes[] = {(char)(code < 0x80 ? code : 0xc0 | code >> 6), (char)(0x80 | (code & 0x3f))};

        bpe->char_ids[code] = hs_vocabulary_find(&model->vocabulary, (hs_utf8){bytes, code < 0x80 ? 1 : 2});
    }
    if (merges.bytes)
        hs_read_merges(builder, merges, &model->vocabulary, model->prefix.length, &rules);
    else
        hs_part_fail(builder, HS_INVALID, "the model has no \"merges\"");
    index_merges(builder, (const hs_merge_rule *)(void *)rules.data, rules.length / sizeof(hs_merge_rule),
                 model->vocabulary.id_limit, bpe);
    hs_buffer_free(&rules);
}

typedef struct symbol {
    int32_t id;
    uint32_t length; /* 0 once it is merged into the one before it */
    uint32_t previous, next;
} symbol;

typedef struct candidate {
    uint64_t order; /* the merge's rank, and then the left symbol's index */
    int32_t merged;
} candidate;

typedef struct merger {
    const hs_token_model *model;
    const hs_piece *word;
    hs_token_run *run;
    hs_buffer *symbols, *heap;
    size_t emitted; /* bytes of the word */
} merger;

static void offer(merger *m, const symbol *symbols, uint32_t left)
{
    if (left == NONE || symbols[left].next == NONE)
        return;

    const merge *found = find_merge(m->model->bpe, symbols[left].id, symbols[symbols[left].next].id);

    if (found->rank == 0 || !hs_buffer_reserve(m->heap, sizeof(candidate)))
        return;

    const candidate added = {.order = (uint64_t)found->rank << 32 | left, .merged = found->merged};
    candidate *heap = (candidate *)(void *)m->heap->data;
    size_t at = m->heap->length / sizeof added;

    for (; at > 0 && heap[(at - 1) / 4].order > added.order; at = (at - 1) / 4)
        heap[at] = heap[(at - 1) / 4];
    heap[at] = added;
    m->heap->length += sizeof added;
}

static candidate take_first(hs_buffer *buffer)
{
    candidate *heap = (candidate *)(void *)buffer->data;
    const size_t count = (buffer->length -= sizeof *heap) / sizeof *heap;
    const candidate first = heap[0], moved = heap[count];
    size_t at = 0;

    for (size_t child = 1; child < count; child = 4 * at + 1) {
        size_t least = child;

        for (size_t i = child + 1; i < HS_MIN(child + 4, count); i++)
            least = heap[i].order < heap[least].order ? i : least;
        if (heap[least].order >= moved.order)
            break;
        heap[at] = heap[least];
        at = least;
    }
    heap[at] = moved;
    return first;
}

/* Merges the symbols that wait, and gives them out. */
static hs_status flush(merger *m)
{
    symbol *symbols = (symbol *)(void *)m->symbols->data;
    const uint32_t count = (uint32_t)(m->symbols->length / sizeof *symbols);

    if (count == 0)
        return HS_OK;
    symbols[count - 1].next = NONE;
    for (uint32_t i = 0; i + 1 < count; i++)
        offer(m, symbols, i);
    while (m->heap->length > 0) {
        const candidate best = take_first(m->heap);
        const uint32_t index = (uint32_t)best.order;
        symbol *left = &symbols[index];

        HS_TRY(hs_token_run_poll(m->run));
        if (left->length == 0 || left->next == NONE)
            continue;

        symbol *right = &symbols[left->next];
        const merge *still = find_merge(m->model->bpe, left->id, right->id);

        if (still->rank == 0 || still->merged != best.merged)
            continue;
        left->id = best.merged;
        left->length += right->length;
        left->next = right->next;
        right->length = 0;
        if (left->next != NONE)
            symbols[left->next].previous = index;
        offer(m, symbols, left->previous);
        offer(m, symbols, index);
    }
    if (m->heap->failed)
        return hs_out_of_memory(m->run->err);
    for (uint32_t i = 0; i != NONE; i = symbols[i].next) {
        HS_TRY(hs_token_model_emit(m->model, symbols[i].id, m->word, m->emitted,
                                   m->emitted + symbols[i].length, m->run));
        m->emitted += symbols[i].length;
    }
    m->symbols->length = 0;
    return HS_OK;
}

static hs_status add_symbol(merger *m, int32_t id, size_t length)
{
    if (id < 0)
        return hs_token_model_lacks_unk(m->run);
    if (m->symbols->length > 0) {
        const symbol *last = (const symbol *)(void *)(m->symbols->data + m->symbols->length) - 1;
        const size_t bit = joint_bit(m->model->bpe, last->id, id);

        if (!(m->model->bpe->joints[bit / 8] & 1 << bit % 8))
            HS_TRY(flush(m));
    }

    const uint32_t index = (uint32_t)(m->symbols->length / sizeof(symbol));
    const symbol added = {
        .id = id, .length = (uint32_t)length, .previous = index ? index - 1 : NONE, .next = index + 1};

    hs_buffer_append(m->symbols, &added, sizeof added);
    return m->symbols->failed ? hs_out_of_memory(m->run->err) : hs_token_run_poll(m->run);
}

/* The character's spelling, with the prefix and the suffix if its place calls for them. */
static hs_utf8 spell(const hs_token_model *model, const hs_piece *word, size_t start, size_t end, char *room)
{
    const hs_utf8 prefix = start > 0 ? model->prefix : (hs_utf8){"", 0};
    const hs_utf8 suffix = end == word->length ? model->bpe->suffix : (hs_utf8){"", 0};

    if (prefix.length + suffix.length == 0)
        return (hs_utf8){word->bytes + start, end - start};
    memcpy(mempcpy(mempcpy(room, prefix.bytes, prefix.length), word->bytes + start, end - start),
           suffix.bytes, suffix.length);
    return (hs_utf8){room, prefix.length + end - start + suffix.length};
}

hs_status hs_bpe_tokenize(const hs_token_model *model, const hs_piece *word, hs_token_run *run)
{
    const hs_bpe *bpe = model->bpe;
    merger m = {.model = model,
                .word = word,
                .run = run,
                .symbols = hs_fresh_buffer(&run->work[0]),
                .heap = hs_fresh_buffer(&run->work[1])};
    size_t unknown_bytes = 0;

    if (bpe->ignores_merges && word->length <= model->vocabulary.longest) {
        const int32_t id = hs_vocabulary_find(&model->vocabulary, (hs_utf8){word->bytes, word->length});

        if (word->is_open)
            return HS_OK;
        if (id >= 0)
            return hs_token_model_emit(model, id, word, 0, word->length, run);
    }
    for (size_t at = 0, next = 0; at < word->length; at = next) {
        char room[2 * HS_MAX_AFFIX_BYTES + 4];
        const uint32_t code = hs_char_read(word->bytes, &next);
        const hs_utf8 spelling = spell(model, word, at, next, room);
        const int32_t id = code < DIRECT_CHARS && spelling.length == next - at
                               ? bpe->char_ids[code]
                               : hs_vocabulary_find(&model->vocabulary, spelling);

        if (hs_token_run_has_enough(run) || (word->is_open && next == word->length))
            return HS_OK;
        if (id < 0 && hs_token_model_has_bytes(model, spelling)) {
            for (size_t i = 0; i < spelling.length; i++)
                HS_TRY(add_symbol(&m, model->byte_ids[(uint8_t)spelling.bytes[i]], 1));
            continue;
        }
        if (unknown_bytes > 0 && (id >= 0 || !bpe->fuses_unk)) {
            HS_TRY(add_symbol(&m, model->unk_id, unknown_bytes));
            unknown_bytes = 0;
        }
        if (id >= 0)
            HS_TRY(add_symbol(&m, id, next - at));
        else if (bpe->names_unk)
            unknown_bytes += next - at;
    }
    if (unknown_bytes > 0)
        HS_TRY(add_symbol(&m, model->unk_id, unknown_bytes));
    return flush(&m);
}
