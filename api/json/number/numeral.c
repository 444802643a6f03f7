#include "api/json/number/numeral.h"

#include "api/json/number/digits.h"
#include "api/json/number/powers.h"

/* Further than the digits of any text could bring back into range. */
static const int64_t huge_exponent = INT64_C(1) << 56;

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

/* Appends a run of digits to `value`, which may wrap. It goes by words, because the end of a loop over
 * bytes would be mispredicted for most numbers. */
static inline const char *scan_digits(const char *at, const char *end, uint64_t *value)
{
    for (; end - at >= 8; at += 8) {
        const uint64_t word = hs_digits_load(at), over_nine = hs_digits_over_nine(word);

        if (over_nine) {
            const int count = __builtin_ctzll(over_nine) / 8;

            *value = *value * hs_exact_powers[count] + hs_digits_join(word << 8 << (56 - 8 * count));
            return at + count;
        }
        *value = *value * 100000000 + hs_digits_join(word);
    }
    for (; is_digit(at, end); at++)
        *value = *value * 10 + (uint64_t)(*at - '0');
    return at;
}

static const char *scan_exponent(const char *at, const char *end, int64_t *exponent)
{
    const bool negative = at < end && *at == '-';
    int64_t written = 0;

    at += negative || (at < end && *at == '+');
    if (!is_digit(at, end))
        return NULL;
    for (; is_digit(at, end); at++)
        if (written < huge_exponent)
            written = written * 10 + (*at - '0');
    *exponent += negative ? -written : written;
    return at;
}

static void shorten_head(hs_numeral *numeral)
{
    numeral->head = 0;
    for (const char *at = numeral->digits; at < numeral->digits_end; at++) {
        if (*at == '.')
            continue;
        if (numeral->head < hs_exact_powers[HS_UINT64_DIGITS - 1])
            numeral->head = numeral->head * 10 + (uint64_t)(*at - '0');
        else
            numeral->head_exponent++;
    }
}

const char *hs_numeral_scan(const char *at, const char *end, hs_numeral *out)
{
    const bool negative = at < end && *at == '-';
    const char *const digits = at + negative;
    int64_t exponent = 0;

    if (!is_digit(digits, end))
        return NULL;

    uint64_t head = (uint64_t)(*digits - '0');

    at = digits + 1;
    if (is_digit(at, end)) {
        if (head == 0)
            return NULL;
        at = scan_digits(at, end, &head);
    }

    ptrdiff_t count = at - digits;

    if (at < end && *at == '.') {
        const char *const fraction = at + 1;

        at = scan_digits(fraction, end, &head);
        if (at == fraction)
            return NULL;
        count += at - fraction;
        exponent = fraction - at;
    }

    const char *const digits_end = at;

    if (at < end && (*at == 'e' || *at == 'E'))
        at = scan_exponent(at + 1, end, &exponent);
    *out = (hs_numeral){.negative = negative,
                        .digits = digits,
                        .digits_end = digits_end,
                        .exponent = exponent,
                        .head = head,
                        .head_exponent = exponent};
    if (count > HS_UINT64_DIGITS)
        shorten_head(out);
    return at;
}

static bool append_digit(uint64_t *value, int digit)
{
    return !__builtin_mul_overflow(*value, 10, value) && !__builtin_add_overflow(*value, digit, value);
}

hs_status hs_numeral_to_integer(const hs_numeral *numeral, uint64_t *out)
{
    const char *end = numeral->digits_end;
    int64_t exponent = numeral->exponent;

    *out = numeral->head;
    if (*out == 0 || (exponent == 0 && numeral->head_exponent == 0))
        return HS_OK;
    /* Some digit is not 0, which ends this loop and the last. */
    for (; exponent < 0; exponent += *end == '0')
        if (*--end != '0' && *end != '.')
            return HS_INVALID;
    *out = 0;
    for (const char *at = numeral->digits; at < end; at++)
        if (*at != '.' && !append_digit(out, *at - '0'))
            return HS_TOO_LARGE;
    for (; exponent > 0; exponent--)
        if (!append_digit(out, 0))
            return HS_TOO_LARGE;
    return HS_OK;
}
