#include "api/json/number/bignum.h"

#include <assert.h>

void hs_bignum_set(hs_bignum *big, uint64_t value)
{
    big->length = 1;
    big->limbs[0] = value;
}

void hs_bignum_multiply_add(hs_bignum *big, uint64_t factor, uint64_t addend)
{
    uint64_t carry = addend;

    for (int i = 0; i < big->length; i++) {
        hs_uint128 product = (hs_uint128)big->limbs[i] * factor + carry;

        big->limbs[i] = (uint64_t)product;
        carry = (uint64_t)(product >> 64);
    }
    if (carry) {
        assert(big->length < HS_BIGNUM_LIMBS);
        big->limbs[big->length++] = carry;
    }
}

void hs_bignum_scale(hs_bignum *big, uint64_t base, int power)
{
    const uint64_t room = UINT64_MAX / base;

    while (power > 0) {
        uint64_t factor = 1;

        for (; power > 0 && factor <= room; power--)
            factor *= base;
        hs_bignum_multiply_add(big, factor, 0);
    }
}

void hs_bignum_divide(hs_bignum *big, uint64_t divisor)
{
    uint64_t remainder = 0;

    for (int i = big->length - 1; i >= 0; i--) {
        hs_uint128 part = (hs_uint128)remainder << 64 | big->limbs[i];

        big->limbs[i] = (uint64_t)(part / divisor);
        remainder = (uint64_t)(part % divisor);
    }
    if (big->length > 1 && big->limbs[big->length - 1] == 0)
        big->length--;
}

int hs_bignum_compare(const hs_bignum *a, const hs_bignum *b)
{
    if (a->length != b->length)
        return a->length - b->length;
    for (int i = a->length - 1; i >= 0; i--)
        if (a->limbs[i] != b->limbs[i])
            return a->limbs[i] < b->limbs[i] ? -1 : 1;
    return 0;
}
