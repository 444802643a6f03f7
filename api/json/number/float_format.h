/* float_format.h - the four float types as one family, so that one reader and one writer serve them all.
 *
 * A float is passed as its bits. Without the sign, the bits number the floats in order from zero to
 * infinity. */
#ifndef HS_API_NUMBER_FLOAT_FORMAT_H
#define HS_API_NUMBER_FLOAT_FORMAT_H

#include "hotshape/types.h"

/* Marks code that is written once and specialised for each format that its callers pass. */
#define HS_ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct hs_float_format {
    int fraction_bits;
    int least_exponent; /* the smallest float above zero is 2 to this power */
    uint64_t sign, infinity, nan;
} hs_float_format;

static inline hs_float_format hs_float_format_with(int exponent_bits, int fraction_bits)
{
    const uint64_t sign = UINT64_C(1) << (exponent_bits + fraction_bits), unit = UINT64_C(1) << fraction_bits;

    return (hs_float_format){
        .fraction_bits = fraction_bits,
        .least_exponent = 2 - (1 << (exponent_bits - 1)) - fraction_bits,
        .sign = sign,
        .infinity = sign - unit,
        .nan = sign - unit / 2,
    };
}

/* `dtype` is a float type. */
static inline hs_float_format hs_float_format_of(hs_dtype dtype)
{
    switch (dtype) {
    case HS_F16:
        return hs_float_format_with(5, 10);
    case HS_BF16:
        return hs_float_format_with(8, 7);
    case HS_F32:
        return hs_float_format_with(8, 23);
    default:
        return hs_float_format_with(11, 52);
    }
}

/* Reads one float from an array whose elements have `size` bytes. */

static inline uint64_t hs_load_bits(const void *data, size_t size, size_t index)
{
    return size == 4   ? ((const uint32_t *)data)[index]
           : size == 2 ? ((const uint16_t *)data)[index]
                       : ((const uint64_t *)data)[index];
}

/* Writes one element of any type to an array whose elements have `size` bytes. */
static inline void hs_store_bits(void *data, size_t size, size_t index, uint64_t bits)
{
    if (size == 4)
        ((uint32_t *)data)[index] = (uint32_t)bits;
    else if (size == 8)
        ((uint64_t *)data)[index] = bits;
    else if (size == 2)
        ((uint16_t *)data)[index] = (uint16_t)bits;
    else
        ((uint8_t *)data)[index] = (uint8_t)bits;
}

#endif
