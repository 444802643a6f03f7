/* digits.h - eight decimal digits in one word. Each byte holds a digit, and the first is in the lowest
 * byte. */
#ifndef HS_API_NUMBER_DIGITS_H
#define HS_API_NUMBER_DIGITS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define HS_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Loads eight characters. Those that are not digits become bytes over 9. */
static inline uint64_t hs_digits_load(const char *at)
{
    uint64_t word;

    memcpy(&word, at, sizeof word);
    return le64toh(word) ^ HS_EACH_BYTE('0');
}

static inline void hs_digits_store(uint64_t word, char *out)
{
    word = htole64(word | HS_EACH_BYTE('0'));
    memcpy(out, &word, sizeof word);
}

/* Returns a mask with the top bit of each byte that is over 9. A byte after such a byte may be marked too. */
static inline uint64_t hs_digits_over_nine(uint64_t word)
{
    return (word | (word + HS_EACH_BYTE(0x80 - 10))) & HS_EACH_BYTE(0x80);
}

/* Returns the number that the digits spell. Each of the three steps combines neighbouring groups in pairs. */
static inline uint64_t hs_digits_join(uint64_t word)
{
    word = (word * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Splits a number into eight digits. Each of the three steps halves every group of digits at once. The
 * products and shifts divide by 100 and by 10. */
static inline uint64_t hs_digits_split(uint32_t value)
{
    const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    const uint64_t hundreds = fours * 5243 >> 19 & 0x0000007f0000007f;
    const uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;

    return tens | (pairs - 10 * tens) << 8;
}

#endif
