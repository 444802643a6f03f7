/* vocabulary.h - tokens by their spelling and by their id, and the search for all that start at a place.
 *
 * It is one hash table, whose hash can be carried on a byte at a time. A filter of bits says whether any
 * token goes on from a prefix. That searches like a trie, and is much quicker to build.
 *
 * Ownership: a list starts as {0}, and is freed by whoever made it. A vocabulary is in its tokenizer's
 * memory. Threads:   a vocabulary never changes. */
#ifndef HS_TOKENIZER_VOCABULARY_H
#define HS_TOKENIZER_VOCABULARY_H

#include "daemon/pipelines/text/tokenizer/builder.h"

enum {
    HS_MAX_TOKEN_ID = (1 << 22) - 1,
    HS_MAX_TOKEN_BYTES = 4096,
};

typedef struct hs_vocabulary_entry {
    uint32_t offset, length;
    int32_t id;
} hs_vocabulary_entry;

/* The tokens of a vocabulary that is being read. */
typedef struct hs_token_list {
    hs_buffer text, entries;
} hs_token_list;

/* The spelling must be valid UTF-8. Of two tokens with one spelling, the later is found. */
void hs_token_list_add(hs_tokenizer_builder *builder, hs_token_list *list, hs_utf8 spelling, size_t id);
void hs_token_list_free(hs_token_list *list);

typedef struct hs_vocabulary_slot {
    uint32_t tag, entry; /* `entry` counts from 1, and is 0 in an empty slot */
} hs_vocabulary_slot;

typedef struct hs_vocabulary {
    const char *text;
    const hs_vocabulary_entry *entries;
    size_t entry_count;
    size_t spelling_count; /* of different ones */
    size_t id_limit, longest;
    uint32_t *entry_of_id; /* as in a slot */
    hs_vocabulary_slot *slots;
    uint8_t *prefixes;
    int slot_bits;
    uint64_t seed;
} hs_vocabulary;

/* After a failure the vocabulary must not be searched. */
void hs_vocabulary_build(hs_tokenizer_builder *builder, const hs_token_list *list, hs_vocabulary *out);

/* Returns the id, or -1. */
int32_t hs_vocabulary_find(const hs_vocabulary *vocabulary, hs_utf8 spelling);
/* `bytes` is NULL if there is no such id. */
hs_utf8 hs_vocabulary_spelling(const hs_vocabulary *vocabulary, int32_t id);

/* Starts to fetch what a walk along the text will read. A large vocabulary is mostly not in the CPU's caches.
 */
void hs_vocabulary_prefetch(const hs_vocabulary *vocabulary, hs_utf8 text);

/* A search for the tokens that are `prefix` and then some start of `text`. */
typedef struct hs_vocabulary_walk {
    const hs_vocabulary *vocabulary;
    hs_utf8 prefix, text;
    uint64_t hash;
    size_t length; /* of the last token that was found, without the prefix */
} hs_vocabulary_walk;

hs_vocabulary_walk hs_vocabulary_begin_walk(const hs_vocabulary *vocabulary, hs_utf8 prefix, hs_utf8 text);
/* Returns the id of the next longer token, or -1 if there is none. */
int32_t hs_vocabulary_next(hs_vocabulary_walk *walk);
/* Returns the id of the longest token, or -1. */
int32_t hs_vocabulary_longest(hs_vocabulary_walk *walk);

#endif
