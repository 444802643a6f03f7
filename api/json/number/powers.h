/* powers.h - powers of ten, for moving between decimal and binary. The tables are computed before main. */
#ifndef HS_API_NUMBER_POWERS_H
#define HS_API_NUMBER_POWERS_H

#include <stdint.h>

enum {
    HS_UINT64_DIGITS = 19, /* any number of this many digits fits */
    /* Scaled by a power of ten outside this range, such a number is 0 or infinite as a double. */
    HS_LEAST_POWER = -343,
    HS_GREATEST_POWER = 324,
};

/* The leading 128 bits of a power of ten. They are truncated, so the power is a little over high *
 * 2^exponent. */
typedef struct hs_wide_power {
    uint64_t high, low;
    int exponent;
} hs_wide_power;

extern uint64_t hs_exact_powers[HS_UINT64_DIGITS + 1];
extern hs_wide_power hs_wide_powers[HS_GREATEST_POWER - HS_LEAST_POWER + 1];

static inline const hs_wide_power *hs_power_of_ten(int power)
{
    return &hs_wide_powers[power - HS_LEAST_POWER];
}

#endif
