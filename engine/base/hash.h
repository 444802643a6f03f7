/* hash.h - a quick hash for the engine's own tables. */
#ifndef HS_BASE_HASH_H
#define HS_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hs_hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash + word + 1) * UINT64_C(0x9e3779b97f4a7c15); /* 2^64 over the golden ratio */
    return hash ^ hash >> 29;
}

static inline uint64_t hs_hash_bytes(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = hs_hash_word(hash, ((const uint8_t *)data)[i]);
    return hash;
}

#endif
