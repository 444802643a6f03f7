/* shortest.h - from a float to the shortest decimal that reads back as it, by Raffaello Giulietti's Schubfach
 * method, for any width up to 64 bits.
 *
 * The decimals that read back as a float fill an interval around it. Take as the unit the greatest power of
 * ten that is no wider than the interval. Then the interval holds at least one multiple of the unit, and at
 * most one multiple of ten units. If it holds a multiple of ten units, that is the shortest decimal.
 * Otherwise the answer is the nearer of the two multiples of the unit on either side of the float. */
#ifndef HS_API_NUMBER_SHORTEST_H
#define HS_API_NUMBER_SHORTEST_H

#include "api/json/number/bignum.h"
#include "api/json/number/float_format.h"
#include "api/json/number/powers.h"
#include "hotshape/base.h"

/* digits * 10^exponent */
typedef struct hs_decimal {
    uint64_t digits;
    int exponent;
} hs_decimal;

/* Logarithms with 22 binary places, which is enough for every exponent of a double. */
enum {
    HS_LOG_PLACES = 22,
    HS_LOG10_OF_2 = 1262611,
    HS_LOG10_OF_3_QUARTERS = -524031,
};

/* Multiplies quarters * 2^exponent by a power of ten. A result that is not whole is made odd, so that it
 * compares with every even number as the exact result would. */
HS_ALWAYS_INLINE uint64_t hs_scale_to_odd(uint64_t quarters, int exponent, const hs_wide_power *power,
                                          bool is_narrow)
{
    const uint64_t factor = quarters << (exponent + power->exponent + 64);

    /* The power was truncated, so 1 is added in its last place to keep a whole result from falling short. */
    if (is_narrow) {
        const hs_uint128 product = (hs_uint128)factor * (power->high + 1);

        return (uint64_t)(product >> 64) | ((uint64_t)product >> 33 != 0);
    }

    const hs_uint128 tail = (hs_uint128)factor * power->low + factor;
    const hs_uint128 product = (hs_uint128)factor * power->high + (tail >> 64);

    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* `bits` must be finite and above zero. Among equally short decimals this returns the nearest, which may end
 * in zeros. `is_narrow` may be set for a format of at most 32 bits, which needs only the high half of the
 * power. */
HS_ALWAYS_INLINE hs_decimal hs_shortest_decimal(uint64_t bits, const hs_float_format *format, bool is_narrow)
{
    /* The float is significand * 2^exponent. Subnormals share the first binade's spacing. */
    const int binade = HS_MAX((int)(bits >> format->fraction_bits), 1) - 1;
    const uint64_t significand = bits - ((uint64_t)binade << format->fraction_bits);
    const int exponent = format->least_exponent + binade;
    /* Below a power of two the floats are twice as dense. */
    const bool lopsided = binade > 0 && significand == UINT64_C(1) << format->fraction_bits;

    const int unit = (exponent * HS_LOG10_OF_2 + (lopsided ? HS_LOG10_OF_3_QUARTERS : 0)) >> HS_LOG_PLACES;
    const hs_wide_power *per_unit = hs_power_of_ten(-unit);

    /* These count quarters of a unit. A tie reads as the even float, so the interval of an odd float excludes
     * its ends. */
    const uint64_t least =
        hs_scale_to_odd(4 * significand - 2 + lopsided, exponent, per_unit, is_narrow) + significand % 2;
    const uint64_t value = hs_scale_to_odd(4 * significand, exponent, per_unit, is_narrow);
    const uint64_t most =
        hs_scale_to_odd(4 * significand + 2, exponent, per_unit, is_narrow) - significand % 2;

    /* These choices are unpredictable, so they are made by arithmetic and not by branches. */
    const uint64_t units = value / 4, tens = most / 40;
    const bool tens_fit = (40 * tens >= least) & (units >= 10);
    const bool above_is_nearer = value % 4 + units % 2 > 2; /* or as near, and even */
    const bool up = (4 * units < least) | (above_is_nearer & (4 * units + 4 <= most));

    return (hs_decimal){.digits = tens_fit * tens + !tens_fit * (units + up), .exponent = unit + tens_fit};
}

#endif
