#include "engine/base/halves.h"

#include <math.h>
#include <string.h>

enum {
    NOT_BF16 = 1,
    NOT_F16 = 2,
    CHUNK = 256 /* numbers, which the compiler checks a vector at a time */
};

static inline unsigned misfits(float number)
{
    const float size = fabsf(number), largest_f16 = 65504;
    uint32_t bits;

    memcpy(&bits, &number, sizeof bits);

    /* FP16's subnormals are the multiples of 2^-24, to which adding a half rounds. */
    const unsigned is_too_fine = (size < 0x1p-14f) & (size + 0.5f - 0.5f != size);
    const unsigned is_too_large = (size > largest_f16) & (size != INFINITY);

    return (((bits & 0xffff) != 0) * NOT_BF16) |
           ((((bits & 0x1fff) != 0) | is_too_fine | is_too_large) * NOT_F16) |
           ((isnan(number) != 0) * (NOT_BF16 | NOT_F16));
}

hs_dtype hs_narrowest_float(const float *numbers, size_t count)
{
    unsigned found = 0;
    size_t at = 0;

    for (; at + CHUNK <= count && found != (NOT_BF16 | NOT_F16); at += CHUNK)
        for (size_t i = 0; i < CHUNK; i++)
            found |= misfits(numbers[at + i]);
    for (; at < count && found != (NOT_BF16 | NOT_F16); at++)
        found |= misfits(numbers[at]);
    return !(found & NOT_BF16) ? HS_BF16 : !(found & NOT_F16) ? HS_F16 : HS_F32;
}
