#include "api/json/number/powers.h"

#include "api/json/number/bignum.h"

enum {
    /* Powers are worked out in fixed point, with enough places that the least still fills three limbs. */
    BINARY_PLACES = 1344,
};

uint64_t hs_exact_powers[HS_UINT64_DIGITS + 1];
hs_wide_power hs_wide_powers[HS_GREATEST_POWER - HS_LEAST_POWER + 1];

static hs_wide_power leading_bits(const hs_bignum *fixed)
{
    const uint64_t *top = &fixed->limbs[fixed->length - 1];
    const int spare = __builtin_clzll(top[0]);

    return (hs_wide_power){
        .high = (uint64_t)(((hs_uint128)top[0] << 64 | top[-1]) >> (64 - spare)),
        .low = (uint64_t)(((hs_uint128)top[-1] << 64 | top[-2]) >> (64 - spare)),
        .exponent = 64 * (fixed->length - 1) - spare - BINARY_PLACES,
    };
}

__attribute__((constructor)) static void compute_powers(void)
{
    hs_bignum fixed;

    hs_exact_powers[0] = 1;
    for (int power = 1; power <= HS_UINT64_DIGITS; power++)
        hs_exact_powers[power] = 10 * hs_exact_powers[power - 1];

    hs_bignum_set(&fixed, 1);
    hs_bignum_scale(&fixed, 2, BINARY_PLACES);
    hs_bignum_scale(&fixed, 10, HS_GREATEST_POWER);
    for (int power = HS_GREATEST_POWER; power >= HS_LEAST_POWER; power--) {
        hs_wide_powers[power - HS_LEAST_POWER] = leading_bits(&fixed);
        hs_bignum_divide(&fixed, 10);
    }
}
