#include "api/json/number/print.h"

#include <stdlib.h>
#include <string.h>

#include "api/json/number/digits.h"
#include "api/json/number/powers.h"
#include "api/json/number/shortest.h"
#include "hotshape/base.h"

/* With more zeros than these before or after the digits, an exponent is used instead. */
enum {
    MAX_LEADING_ZEROS = 4,
    MAX_TRAILING_ZEROS = 5,
    MAX_WHOLE_DIGITS = 16,
};

enum {
    BATCH = 64, /* floats that go through each pass together */
};

static int count_digits(uint64_t value)
{
    /* 1233 / 4096 is log10(2), so the guess is the count or one less. */
    const int guess = (64 - __builtin_clzll(value | 1)) * 1233 / 4096;

    return guess + ((value | 1) >= hs_exact_powers[guess]);
}

static inline char *print_word(uint32_t value, int width, char *out)
{
    hs_digits_store(hs_digits_split(value) >> (64 - 8 * width), out);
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
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;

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

static char *put(const char *word, char *out)
{
    return mempcpy(out, word, strlen(word));
}

static char *print_float(uint64_t bits, hs_float_format format, bool strict, char *out)
{
    const uint64_t magnitude = bits & ~format.sign;

    if (magnitude >= format.infinity && strict)
        return put("null", out);
    if (magnitude > format.infinity)
        return put("NaN", out);
    out = print_sign(bits & format.sign, out);
    if (magnitude == format.infinity)
        return put("Infinity", out);
    return magnitude ? print_decimal(hs_shortest_decimal(magnitude, &format, false), out) : put("0.0", out);
}

/* Floats of at most 32 bits, which have at most nine digits. They get the same text with no loop, and no
 * branch on their size. */

typedef struct nine_digits {
    uint32_t digits; /* with zeros after them; 0 only for zero */
    int leading;     /* the exponent of the first */
} nine_digits;

HS_ALWAYS_INLINE nine_digits find_digits(uint64_t magnitude, const hs_float_format *format)
{
    /* Most clients read FP32 text as a double and then narrow it. Rounding twice spoils the shortest form of
     * one float in all, 7.038531e-26, so that one gets another digit. */
    if (magnitude == 0x15ae43fd && format->fraction_bits == 23)
        return (nine_digits){.digits = 703853070, .leading = -26};

    const hs_decimal decimal = hs_shortest_decimal(magnitude + (magnitude == 0), format, true);
    const int width = count_digits(decimal.digits), unless_zero = -(magnitude != 0);

    return (nine_digits){.digits =
                             (uint32_t)(decimal.digits * hs_exact_powers[9 - width]) & (uint32_t)unless_zero,
                         .leading = (decimal.exponent + width - 1) & unless_zero};
}

HS_ALWAYS_INLINE char *print_nine_digits(nine_digits number, uint64_t rest, char *out)
{
    /* What the layout takes from the exponent, in a table because a compiler would branch on its sign. */
    static const struct {
        unsigned char zeros, whole;
    } layouts[MAX_LEADING_ZEROS + 1 + MAX_TRAILING_ZEROS] = {{4, 1}, {3, 1}, {2, 1}, {1, 1}, {0, 1},
                                                             {0, 2}, {0, 3}, {0, 4}, {0, 5}, {0, 6}};
    const uint64_t first = number.digits / 100000000;
    const unsigned count = 1 + (70 - (unsigned)__builtin_clzll(rest << 1 | 1)) / 8;

    if (number.leading > MAX_TRAILING_ZEROS)
        return print_decimal((hs_decimal){.digits = number.digits, .exponent = number.leading - 8}, out);
    if (number.leading < -MAX_LEADING_ZEROS) {
        hs_digits_store(first, out);
        out[1] = '.';
        hs_digits_store(rest, out + 2);
        out += count + (count > 1);
        *out++ = 'e';
        return hs_print_integer(true, (uint64_t)-number.leading, out);
    }

    /* Zeros go before a fraction's digits. Then all that follows the point is stored again, one later. */
    const unsigned zeros = layouts[number.leading + MAX_LEADING_ZEROS].zeros,
                   whole = layouts[number.leading + MAX_LEADING_ZEROS].whole;
    const uint64_t low = (first | rest << 8) << 8 * zeros, high = rest >> (56 - 8 * zeros);
    const unsigned shown = HS_MAX(zeros + count, whole + 1);

    hs_digits_store(low, out);
    out[whole] = '.';
    hs_digits_store(low >> 8 * whole | high << (64 - 8 * whole), out + whole + 1);
    hs_digits_store(high >> 8 * whole, out + whole + 9);
    return out + shown + 1;
}

/* One float is a long chain of steps that each wait for the last. Passes let many floats overlap. */
HS_ALWAYS_INLINE char *print_narrow_floats(const void *data, size_t size, size_t count,
                                           hs_float_format format, bool strict, char *out)
{
    for (size_t first = 0; first < count; first += BATCH) {
        const size_t batch = HS_MIN(count - first, BATCH);
        nine_digits numbers[BATCH];
        uint64_t rests[BATCH];

        for (size_t i = 0; i < batch; i++)
            numbers[i] = find_digits(hs_load_bits(data, size, first + i) & ~format.sign, &format);
        for (size_t i = 0; i < batch; i++)
            rests[i] = hs_digits_split(numbers[i].digits % 100000000);
        for (size_t i = 0; i < batch; i++) {
            const uint64_t bits = hs_load_bits(data, size, first + i);

            if ((bits & ~format.sign) < format.infinity)
                out = print_nine_digits(numbers[i], rests[i], print_sign(bits & format.sign, out));
            else
                out = print_float(bits, format, strict, out);
            *out++ = ',';
        }
    }
    return out;
}

char *hs_print_floats(const void *data, hs_dtype dtype, size_t count, bool strict, char *out)
{
    if (dtype == HS_F32)
        return print_narrow_floats(data, sizeof(float), count, hs_float_format_of(HS_F32), strict, out);
    if (dtype != HS_F64)
        return print_narrow_floats(data, sizeof(uint16_t), count, hs_float_format_of(dtype), strict, out);
    for (size_t i = 0; i < count; i++) {
        out = print_float(hs_load_bits(data, sizeof(double), i), hs_float_format_of(HS_F64), strict, out);
        *out++ = ',';
    }
    return out;
}
