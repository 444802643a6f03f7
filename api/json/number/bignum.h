/* bignum.h - unsigned integers that are just long enough to hold any float, or its decimal form, exactly. The
 * caller must make sure that no result is longer. */
#ifndef HS_API_NUMBER_BIGNUM_H
#define HS_API_NUMBER_BIGNUM_H

#include <stdint.h>

typedef unsigned __int128 hs_uint128;

enum {
    HS_BIGNUM_LIMBS = 64,
};

typedef struct hs_bignum {
    int length;                      /* at least 1; the top limb is 0 only if the value is 0 */
    uint64_t limbs[HS_BIGNUM_LIMBS]; /* least significant first */
} hs_bignum;

void hs_bignum_set(hs_bignum *big, uint64_t value);
void hs_bignum_multiply_add(hs_bignum *big, uint64_t factor, uint64_t addend);
/* Multiplies by base^power. A power of 0 or less changes nothing. */
void hs_bignum_scale(hs_bignum *big, uint64_t base, int power);
/* Divides, and rounds down. */
void hs_bignum_divide(hs_bignum *big, uint64_t divisor);
/* Returns a negative number, zero or a positive number, as memcmp does. */
int hs_bignum_compare(const hs_bignum *a, const hs_bignum *b);

#endif
