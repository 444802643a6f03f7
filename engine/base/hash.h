/* hash.h - a quick hash for the engine's own tables. */
#ifndef HS_BASE_HASH_H
#define HS_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hs_hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash + word + 1) * UINT64_C(0x9e3779b97f4a7c15); /* 2^64 over the golden ratio */
    return hash ^ hash >> 29;
}

static inline uint64_t hs_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t word;

    hash = hs_hash_word(hash, size);
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        /* Twice, since one round lets a change in a word's top bit be undone by the next word. */
        hash = hs_hash_word(hs_hash_word(hash, word), 0);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    return hs_hash_word(hash, word);
}

#endif
