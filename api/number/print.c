#include "api/number/print.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "api/number/powers.h"
#include "api/number/shortest.h"
#include "hotshape/base.h"

/* With more zeros than these before or after the digits, an exponent is used instead. */
enum {
    MAX_LEADING_ZEROS = 4,
    MAX_TRAILING_ZEROS = 5,
    MAX_WHOLE_DIGITS = 16,
};

static int count_digits(uint64_t value)
{
    /* 1233 / 4096 is log10(2), so the guess is the count or one less. */
    const int guess = (64 - __builtin_clzll(value | 1)) * 1233 / 4096;

    return guess + ((value | 1) >= hs_exact_powers[guess]);
}

/* One character in each byte, the first in the lowest. All lanes are halved at once, three times over; the
 * products and shifts divide by 100 and by 10. */
static inline uint64_t split_eight_digits(uint32_t value)
{
    const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    const uint64_t hundreds = fours * 5243 >> 19 & 0x0000007f0000007f;
    const uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f;

    return tens | (pairs - 10 * tens) << 8 | 0x3030303030303030;
}

static inline char *print_word(uint32_t value, int width, char *out)
{
    const uint64_t word = htole64(split_eight_digits(value) >> (64 - 8 * width));

    memcpy(out, &word, sizeof word);
    return out + width;
}

/* Exactly `width` digits, with zeros in front if need be. */
static char *print_digits(uint64_t value, int width, char *out)
{
    if (width <= 8)
        return print_word((uint32_t)value, width, out);
    return print_word(value % 100000000, 8, print_digits(value / 100000000, width - 8, out));
}

static char *print_sign(bool negative, char *out)
{
    *out = '-';
    return out + negative;
}

char *hs_print_integer(bool negative, uint64_t magnitude, char *out)
{
    out = print_sign(negative, out);
    if (magnitude >= 10)
        return print_digits(magnitude, count_digits(magnitude), out);
    *out = (char)('0' + magnitude); /* as before the point of most floats */
    return out + 1;
}

/* digits / 10^places */
static char *print_fixed(uint64_t digits, int places, char *out)
{
    const uint64_t one = hs_exact_powers[HS_MIN(places, HS_UINT64_DIGITS)];

    out = hs_print_integer(false, digits / one, out);
    if (places == 0)
        return out;
    *out++ = '.';
    return print_digits(digits % one, places, out);
}

static char *print_decimal(hs_decimal decimal, char *out)
{
    const int count = count_digits(decimal.digits), leading = decimal.exponent + count - 1;

    if (leading < -MAX_LEADING_ZEROS || leading >= MAX_WHOLE_DIGITS ||
        decimal.exponent > MAX_TRAILING_ZEROS) {
        out = print_fixed(decimal.digits, count - 1, out);
        *out++ = 'e';
        return hs_print_integer(leading < 0, (uint64_t)abs(leading), out);
    }
    if (decimal.exponent >= 0)
        return print_fixed(decimal.digits * hs_exact_powers[decimal.exponent + 1], 1, out);
    return print_fixed(decimal.digits, -decimal.exponent, out);
}

/* Most clients read FP32 text as a double and then narrow it. Rounding twice spoils the shortest form of one
 * float in all, 7.038531e-26, so that one gets another digit. */
static hs_decimal decimal_for(uint64_t magnitude, const hs_float_format *format)
{
    if (magnitude == 0x15ae43fd && format->fraction_bits == 23)
        return (hs_decimal){70385307, -33};
    return magnitude ? hs_shortest_decimal(magnitude, format) : (hs_decimal){0, 0};
}

char *hs_print_float(uint64_t bits, const hs_float_format *format, char *out)
{
    return print_decimal(decimal_for(bits & ~format->sign, format), print_sign(bits & format->sign, out));
}
