/* nearest.c - from a decimal to the nearest float.
 *
 * One multiplication gives an estimate with ten or more bits to spare. Only when that falls next to the
 * midpoint of two floats is the whole numeral compared with the midpoint, exactly. Every type is rounded
 * straight from the decimal: by way of double, a value just off a midpoint would be taken for a tie. */
#include "api/json/number/numeral.h"

#include "api/json/number/bignum.h"
#include "api/json/number/powers.h"
#include "hotshape/base.h"

enum {
    /* How far the estimate can fall short, in its last place: 8 for digits cut from the head, 2 for bits
     * cut from the power and the product. */
    SHORTFALL = 10,
    /* No midpoint has more significant digits than this, so later ones can only break a tie. */
    MIDPOINT_DIGITS = 768,
};

/* Is the numeral nearer to (below + 1) * 2^exponent than to below * 2^exponent, or tied and `below` odd? */
static bool rounds_up(const hs_numeral *numeral, uint64_t below, int exponent)
{
    hs_bignum value, midpoint;
    int64_t power = numeral->exponent;
    bool cut = false;
    int count = 0;

    hs_bignum_set(&value, 0);
    for (const char *at = numeral->digits; at < numeral->digits_end; at++) {
        if (*at == '.' || (*at == '0' && count == 0))
            continue;
        if (count < MIDPOINT_DIGITS) {
            hs_bignum_multiply_add(&value, 10, (uint64_t)(*at - '0'));
            count++;
        } else {
            cut |= *at != '0';
            power++;
        }
    }
    hs_bignum_set(&midpoint, 2 * below + 1);

    /* A negative power on one side goes to the other. */
    hs_bignum_scale(&value, 10, (int)power);
    hs_bignum_scale(&midpoint, 10, (int)-power);
    hs_bignum_scale(&midpoint, 2, exponent - 1);
    hs_bignum_scale(&value, 2, 1 - exponent);

    const int order = hs_bignum_compare(&value, &midpoint);

    return order > 0 || (order == 0 && (cut || below % 2));
}

static uint64_t nearest_magnitude(const hs_numeral *numeral, const hs_float_format *format)
{
    if (numeral->head == 0 || numeral->head_exponent < HS_LEAST_POWER)
        return 0;
    if (numeral->head_exponent > HS_GREATEST_POWER)
        return format->infinity;

    /* The numeral is about estimate * 2^scale, and the estimate has 62 or 63 bits. */
    const hs_wide_power *power = hs_power_of_ten((int)numeral->head_exponent);
    const int spare = __builtin_clzll(numeral->head);
    const uint64_t estimate = (uint64_t)((hs_uint128)(numeral->head << spare) * power->high >> 65);
    const int scale = power->exponent - spare + 65;

    /* Floats of this size are 2^exponent apart. */
    const int leading_bit = scale + 63 - __builtin_clzll(estimate);
    const int exponent = HS_MAX(leading_bit - format->fraction_bits, format->least_exponent);
    const int excess = exponent - scale;

    if (excess >= 64)
        return 0;

    const uint64_t below = estimate >> excess;
    const uint64_t midpoint = (2 * below + 1) << (excess - 1);
    const bool too_close = midpoint - estimate < SHORTFALL;
    const bool up = too_close ? rounds_up(numeral, below, exponent) : estimate > midpoint;
    /* The hidden bit, and a carry out of the fraction, each add one to the exponent field. */
    const uint64_t bits =
        ((uint64_t)(exponent - format->least_exponent) << format->fraction_bits) + below + up;

    return HS_MIN(bits, format->infinity);
}

uint64_t hs_numeral_to_float(const hs_numeral *numeral, const hs_float_format *format)
{
    return numeral->negative * format->sign | nearest_magnitude(numeral, format);
}
