#include "daemon/pipelines/text/tokenizer/vocabulary.h"

enum {
    PREFIX_BITS_FOR_A_SLOT_LOG2 = 4,
    PREFETCHED_CHARS = 6,
};

void hs_token_list_add(hs_tokenizer_builder *builder, hs_token_list *list, hs_utf8 spelling, size_t id)
{
    const hs_vocabulary_entry entry = {
        .offset = (uint32_t)list->text.length, .length = (uint32_t)spelling.length, .id = (int32_t)id};

    if (id > HS_MAX_TOKEN_ID || list->entries.length / sizeof entry > HS_MAX_TOKEN_ID)
        hs_part_fail(builder, HS_TOO_LARGE, "there are more than %d token ids", HS_MAX_TOKEN_ID + 1);
    if (spelling.length > HS_MAX_TOKEN_BYTES)
        hs_part_fail(builder, HS_TOO_LARGE, "token %zu is longer than %d bytes", id, HS_MAX_TOKEN_BYTES);
    if (builder->status != HS_OK)
        return;
    list->text.is_budgeted = list->entries.is_budgeted = true;
    hs_buffer_append(&list->text, spelling.bytes, spelling.length);
    hs_buffer_append(&list->entries, &entry, sizeof entry);
    if (list->text.failed || list->entries.failed)
        hs_part_lacks_memory(builder);
}

void hs_token_list_free(hs_token_list *list)
{
    hs_buffer_free(&list->text);
    hs_buffer_free(&list->entries);
}

static uint64_t hash_byte(uint64_t hash, char byte)
{
    return ((hash << 23 | hash >> 41) ^ (uint8_t)byte) * 0x9e3779b97f4a7c15U;
}

static uint64_t hash_text(uint64_t hash, hs_utf8 text)
{
    for (size_t i = 0; i < text.length; i++)
        hash = hash_byte(hash, text.bytes[i]);
    return hash;
}

static size_t prefix_bit(const hs_vocabulary *vocabulary, uint64_t hash)
{
    return hash >> (64 - vocabulary->slot_bits - PREFIX_BITS_FOR_A_SLOT_LOG2);
}

static bool is_same(const char *a, hs_utf8 b)
{
    return b.length == 0 || memcmp(a, b.bytes, b.length) == 0;
}

/* The slot that holds the prefix and the text together, or else the empty one where they belong. */
static inline hs_vocabulary_slot *find_slot(const hs_vocabulary *vocabulary, uint64_t hash, hs_utf8 prefix,
                                            hs_utf8 text)
{
    const size_t mask = ((size_t)1 << vocabulary->slot_bits) - 1;

    for (size_t i = hash >> (64 - vocabulary->slot_bits);; i = (i + 1) & mask) {
        hs_vocabulary_slot *slot = &vocabulary->slots[i];

        if (slot->entry == 0)
            return slot;
        if (slot->tag != (uint32_t)hash)
            continue;

        const hs_vocabulary_entry *entry = &vocabulary->entries[slot->entry - 1];
        const char *spelling = vocabulary->text + entry->offset;

        if (entry->length == prefix.length + text.length && is_same(spelling, prefix) &&
            is_same(spelling + prefix.length, text))
            return slot;
    }
}

static void insert(hs_vocabulary *vocabulary, size_t index)
{
    const hs_vocabulary_entry *entry = &vocabulary->entries[index];
    const hs_utf8 spelling = {vocabulary->text + entry->offset, entry->length};
    uint64_t hash = vocabulary->seed;

    for (size_t at = 0; at < spelling.length; at++) {
        const size_t bit = prefix_bit(vocabulary, hash);

        if (!hs_char_continues(spelling.bytes[at]))
            vocabulary->prefixes[bit / 8] |= (uint8_t)(1 << bit % 8);
        hash = hash_byte(hash, spelling.bytes[at]);
    }

    hs_vocabulary_slot *slot = find_slot(vocabulary, hash, (hs_utf8){0}, spelling);

    vocabulary->spelling_count += slot->entry == 0;
    *slot = (hs_vocabulary_slot){.tag = (uint32_t)hash, .entry = (uint32_t)index + 1};
    vocabulary->entry_of_id[entry->id] = slot->entry;
}

void hs_vocabulary_build(hs_tokenizer_builder *builder, const hs_token_list *list, hs_vocabulary *out)
{
    *out = (hs_vocabulary){
        .text = hs_part_copy(builder, list->text.data, list->text.length),
        .entries = hs_part_copy(builder, list->entries.data, list->entries.length),
        .entry_count = list->entries.length / sizeof *out->entries,
        .slot_bits = 6,
        /* So that no file can be made whose tokens all collide. */
        .seed = hash_byte(hs_now_ns(), 0),
    };
    if (!out->text || !out->entries)
        return;
    for (size_t i = 0; i < out->entry_count; i++) {
        out->id_limit = HS_MAX(out->id_limit, (size_t)out->entries[i].id + 1);
        out->longest = HS_MAX(out->longest, out->entries[i].length);
    }
    while ((size_t)1 << out->slot_bits < 2 * out->entry_count)
        out->slot_bits++;
    out->entry_of_id = hs_part_allocate(builder, out->id_limit, sizeof *out->entry_of_id);
    out->slots = hs_part_allocate(builder, (size_t)1 << out->slot_bits, sizeof *out->slots);
    out->prefixes =
        hs_part_allocate(builder, (size_t)1 << (out->slot_bits + PREFIX_BITS_FOR_A_SLOT_LOG2 - 3), 1);
    for (size_t i = 0; i < out->entry_count && out->entry_of_id && out->slots && out->prefixes; i++)
        insert(out, i);
}

int32_t hs_vocabulary_find(const hs_vocabulary *vocabulary, hs_utf8 spelling)
{
    if (spelling.length > vocabulary->longest)
        return -1;

    const uint32_t entry =
        find_slot(vocabulary, hash_text(vocabulary->seed, spelling), (hs_utf8){0}, spelling)->entry;

    return entry ? vocabulary->entries[entry - 1].id : -1;
}

hs_utf8 hs_vocabulary_spelling(const hs_vocabulary *vocabulary, int32_t id)
{
    if (id < 0 || (size_t)id >= vocabulary->id_limit || vocabulary->entry_of_id[id] == 0)
        return (hs_utf8){0};

    const hs_vocabulary_entry *entry = &vocabulary->entries[vocabulary->entry_of_id[id] - 1];

    return (hs_utf8){vocabulary->text + entry->offset, entry->length};
}

void hs_vocabulary_prefetch(const hs_vocabulary *vocabulary, hs_utf8 text)
{
    uint64_t hash = vocabulary->seed;

    for (size_t at = 0, chars = 0; at < text.length && chars < PREFETCHED_CHARS; chars++) {
        for (const size_t end = at + hs_char_size(text.bytes[at]); at < end; at++)
            hash = hash_byte(hash, text.bytes[at]);
        __builtin_prefetch(&vocabulary->slots[hash >> (64 - vocabulary->slot_bits)]);
        __builtin_prefetch(&vocabulary->prefixes[prefix_bit(vocabulary, hash) / 8]);
    }
}

hs_vocabulary_walk hs_vocabulary_begin_walk(const hs_vocabulary *vocabulary, hs_utf8 prefix, hs_utf8 text)
{
    return (hs_vocabulary_walk){.vocabulary = vocabulary,
                                .prefix = prefix,
                                .text = text,
                                .hash = hash_text(vocabulary->seed, prefix)};
}

int32_t hs_vocabulary_next(hs_vocabulary_walk *walk)
{
    const hs_vocabulary *vocabulary = walk->vocabulary;
    const char *text = walk->text.bytes;
    uint64_t hash = walk->hash;

    for (size_t length = walk->length; length < walk->text.length && length < vocabulary->longest;) {
        const size_t bit = prefix_bit(vocabulary, hash);

        if (!(vocabulary->prefixes[bit / 8] & 1 << bit % 8))
            break;
        for (const size_t end = length + hs_char_size(text[length]); length < end; length++)
            hash = hash_byte(hash, text[length]);

        const uint32_t entry = find_slot(vocabulary, hash, walk->prefix, (hs_utf8){text, length})->entry;

        if (entry) {
            walk->hash = hash;
            walk->length = length;
            return vocabulary->entries[entry - 1].id;
        }
    }
    return -1;
}

int32_t hs_vocabulary_longest(hs_vocabulary_walk *walk)
{
    int32_t longest = -1;

    for (int32_t id; (id = hs_vocabulary_next(walk)) >= 0;)
        longest = id;
    return longest;
}
