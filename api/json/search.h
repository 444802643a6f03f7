/* search.h - finds punctuation in long JSON text, sixteen bytes at a time. Any thread may call these. */
#ifndef HS_API_SEARCH_H
#define HS_API_SEARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool hs_is_json_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* With `at` just after an opening quote, returns the position just after the closing quote, or else `end`. */
static inline const char *hs_string_end(const char *at, const char *end)
{
    while (at < end && *at != '"')
        at += *at == '\\' && end - at > 1 ? 2 : 1;
    return at < end ? at + 1 : end;
}

typedef signed char hs_bytes __attribute__((vector_size(16)));

static inline hs_bytes hs_bytes_load(const char *at)
{
    hs_bytes bytes;

    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Turns the result of a comparison into one bit for each byte. The first byte gives the lowest bit. */
static inline uint32_t hs_bytes_mask(hs_bytes matches)
{
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)matches);
#else
    /* Each byte keeps a bit of its own, and the product adds them all up in the top byte. */
    const uint64_t own_bits = 0x8040201008040201, ones = 0x0101010101010101;
    uint64_t halves[2];

    memcpy(halves, &matches, sizeof halves);
    return (uint32_t)((halves[0] & own_bits) * ones >> 56 | (halves[1] & own_bits) * ones >> 56 << 8);
#endif
}

/* Returns the first bracket, brace or quote, or else `end`. Unless `commas` is NULL, the number of commas
 * before that position is added to *commas. */
static inline const char *hs_find_structure(const char *at, const char *end, size_t *commas)
{
    /* This bit is all that tells a brace from a bracket. */
    const signed char curl = '{' ^ '[';

    for (; (size_t)(end - at) >= sizeof(hs_bytes); at += sizeof(hs_bytes)) {
        const hs_bytes bytes = hs_bytes_load(at), curled = bytes | curl;
        const uint32_t found = hs_bytes_mask((curled == '{') | (curled == '}') | (bytes == '"'));

        if (commas)
            *commas += (size_t)__builtin_popcount(hs_bytes_mask(bytes == ',') & (found - 1) & ~found);
        if (found)
            return at + __builtin_ctz(found);
    }
    for (; at < end && (*at | curl) != '{' && (*at | curl) != '}' && *at != '"'; at++)
        if (commas)
            *commas += *at == ',';
    return at;
}

#endif
