/* shortest.h - from a float to the shortest decimal that reads back as it. */
#ifndef HS_API_NUMBER_SHORTEST_H
#define HS_API_NUMBER_SHORTEST_H

#include "api/number/float_format.h"

/* digits * 10^exponent */
typedef struct hs_decimal {
    uint64_t digits;
    int exponent;
} hs_decimal;

/* `bits` is finite and above zero. Of decimals that are equally short it gives the nearest, and its digits
 * never end in 0. */
hs_decimal hs_shortest_decimal(uint64_t bits, const hs_float_format *format);

#endif
