/* plain.c - the commas of a block are found first, all at once. So no number waits for the end of the one
 * before it, and no branch depends on a sign, a point or a digit. */
#include "api/json/number/plain.h"

#include "api/json/number/digits.h"
#include "api/json/number/numeral.h"
#include "api/json/number/powers.h"
#include "api/json/search.h"
#include "hotshape/base.h"

enum {
    BLOCK_BYTES = 64,
    WORD_BYTES = 8,
    LONGEST = 3 * WORD_BYTES,
    MOST_DIGITS = 18, /* so that they fit a signed integer, which converts faster */
};

/* digits / 10^places */
typedef struct plain {
    bool negative;
    const char *text, *text_end; /* without the sign */
    uint64_t digits;
    size_t places;
} plain;

static const double tenths[LONGEST] = {1,     1e-1,  1e-2,  1e-3,  1e-4,  1e-5,  1e-6,  1e-7,
                                       1e-8,  1e-9,  1e-10, 1e-11, 1e-12, 1e-13, 1e-14, 1e-15,
                                       1e-16, 1e-17, 1e-18, 1e-19, 1e-20, 1e-21, 1e-22, 1e-23};

/* Appends what follows the first word, which must all be digits. */
HS_ALWAYS_INLINE bool scan_rest(plain *number, size_t count)
{
    const char *const end = number->text_end;
    uint64_t last = hs_digits_load(end - WORD_BYTES), middle = 0;

    if (count > LONGEST - WORD_BYTES || number->digits >= hs_exact_powers[MOST_DIGITS - count])
        return false;
    number->digits *= hs_exact_powers[count];
    if (count > WORD_BYTES) {
        middle = hs_digits_load(end - count) << 8 * (2 * WORD_BYTES - count);
        number->digits += hs_digits_join(middle) * 100000000;
    } else {
        last &= UINT64_MAX << 8 * (WORD_BYTES - count);
    }
    number->digits += hs_digits_join(last);
    return !(hs_digits_over_nine(middle) | hs_digits_over_nine(last));
}

/* Whether all of [at, end) is a plain number. A word may be read from anywhere up to `end`. */
HS_ALWAYS_INLINE bool scan(const char *at, const char *end, bool may_have_point, plain *out)
{
    at += *at == ' ';

    const bool negative = *at == '-';
    const char *const text = at + negative;
    const size_t length = (size_t)(end - text), first_length = HS_MIN(length, WORD_BYTES);

    if (length == 0)
        return false;

    /* Moved to the top of the word, so that zeros come before it. */
    const unsigned padding = 8 * (unsigned)(WORD_BYTES - first_length);
    uint64_t word = hs_digits_load(text) << padding;
    size_t whole = length;

    *out = (plain){.negative = negative, .text = text, .text_end = end};
    if (may_have_point) {
        const uint64_t others = hs_digits_over_nine(word), first_other = others & -others;
        const uint64_t up_to_point = (first_other << 1) - (others != 0);

        /* The point is squeezed out. Any other character leaves a byte that is not 0 in its place. */
        word ^= (first_other >> 7) * ('.' ^ '0');
        if (word & (first_other >> 7) * 0xff)
            return false;
        word = (word & ~up_to_point) | (word << 8 & up_to_point);
        whole = others ? ((unsigned)__builtin_ctzll(others) - padding) / 8 : length;
        out->places = length - whole - (others != 0);
        if ((whole == 0) | (whole + 1 == length))
            return false;
    }
    if (hs_digits_over_nine(word) | ((*text == '0') & (whole > 1)))
        return false;
    out->digits = hs_digits_join(word);
    return length <= WORD_BYTES || scan_rest(out, length - WORD_BYTES);
}

HS_ALWAYS_INLINE uint64_t to_any_float(plain number, const hs_float_format *format)
{
    const int64_t exponent = -(int64_t)number.places;

    return hs_numeral_to_float(&(hs_numeral){.negative = number.negative,
                                             .digits = number.text,
                                             .digits_end = number.text_end,
                                             .exponent = exponent,
                                             .head = number.digits,
                                             .head_exponent = exponent},
                               format);
}

/* Three roundings leave the double within three of its last places. Unless a midpoint of two floats is that
 * near, it rounds as the number itself would. No plain number is subnormal or infinite as a float. */
HS_ALWAYS_INLINE uint64_t to_f32(const plain *number, const hs_float_format *format)
{
    const uint64_t spare_bits = (UINT64_C(1) << 29) - 1, midpoint = UINT64_C(1) << 28, margin = 4;
    const union {
        double value;
        uint64_t bits;
    } wide = {.value = (double)(int64_t)number->digits * tenths[number->places]};
    const union {
        float value;
        uint32_t bits;
    } narrow = {.value = (float)wide.value};

    if ((wide.bits & spare_bits) - (midpoint - margin) <= 2 * margin)
        return to_any_float(*number, format);
    return narrow.bits | (uint32_t)number->negative << 31;
}

HS_ALWAYS_INLINE uint64_t find_ends(const char *block, uint64_t *brackets)
{
    uint64_t commas = 0;

    *brackets = 0;
#pragma GCC unroll 4
    for (size_t at = 0; at < BLOCK_BYTES; at += sizeof(hs_bytes)) {
        commas |= (uint64_t)hs_bytes_mask(hs_bytes_load(block + at) == ',') << at;
        *brackets |= (uint64_t)hs_bytes_mask(hs_bytes_load(block + at) == ']') << at;
    }
    return (commas | *brackets) & (*brackets ^ (*brackets - 1));
}

/* It is compiled for each kind of element, which the last two arguments give. */
HS_ALWAYS_INLINE size_t read_list(const char **cursor, const char *end, hs_number_type type, void *data,
                                  size_t most, bool is_float, size_t size)
{
    const char *at = *cursor;
    uint64_t brackets = 0;
    size_t count = 0;

    for (const char *block = at;
         !brackets && end - block >= BLOCK_BYTES + WORD_BYTES && block - at < BLOCK_BYTES;
         block += BLOCK_BYTES) {
        for (uint64_t ends = find_ends(block, &brackets); ends; ends &= ends - 1) {
            const char *const after = block + __builtin_ctzll(ends);
            plain number;
            uint64_t bits;

            if (count == most || !scan(at, after, is_float, &number))
                goto done;
            if (is_float) {
                bits = size == sizeof(float) ? to_f32(&number, &type.format)
                                             : to_any_float(number, &type.format);
            } else {
                if (number.digits > (number.negative ? type.most_negative : type.most_positive))
                    goto done;
                bits = (number.digits ^ -(uint64_t)number.negative) + number.negative;
            }
            hs_store_bits(data, size, count++, bits);
            at = after + 1;
        }
    }
done:
    *cursor = at - (count > 0);
    return count;
}

size_t hs_read_plain_numbers(const char **at, const char *end, const hs_number_type *type, void *data,
                             size_t most)
{
    if (!type->is_float)
        return read_list(at, end, *type, data, most, false, type->size);
    return type->size == sizeof(float) ? read_list(at, end, *type, data, most, true, sizeof(float))
                                       : read_list(at, end, *type, data, most, true, type->size);
}
