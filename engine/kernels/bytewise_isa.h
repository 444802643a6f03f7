/* bytewise_isa.h - the inner loops of the ops on bytes. The rules at the top of isa.h apply to them too.
 *
 * The loops work on unsigned bytes. A signed tensor has a `flip` of 0x80, which is applied to each byte and
 * has been added to its zero point. */
#ifndef HS_KERNELS_BYTEWISE_ISA_H
#define HS_KERNELS_BYTEWISE_ISA_H

#include "engine/ops/bytewise.h"

static inline uint8_t hs_flip_of(hs_dtype dtype)
{
    return dtype == HS_I8 ? 0x80 : 0;
}

typedef struct hs_byte_arithmetic {
    float a_scale, a_zero, b_scale, b_zero, low, high;
    uint8_t a_flip, b_flip, y_flip, y_zero;
    bool multiplies, b_is_float, b_repeats; /* the last: b is one element */
} hs_byte_arithmetic;

/* A run of output pixels whose windows have the same taps inside the image. */
typedef struct hs_byte_windows {
    const uint8_t *x;                                       /* the first tap of the first */
    size_t counts[HS_SPATIAL_AXES], steps[HS_SPATIAL_AXES]; /* of the taps */
    size_t pixels, channels, x_step;
    uint8_t flip;
    int32_t zero_sum; /* an average is (sum - zero_sum) * factor */
    float factor;
    void *y;
} hs_byte_windows;

typedef void hs_byte_pool_fn(const hs_byte_windows *windows);

/* In the first two, y may be an input of bytes. */
typedef struct hs_bytewise_loops {
    void (*look_up)(size_t count, const uint8_t *x, const uint8_t *table, uint8_t *y);
    void (*combine)(const hs_byte_arithmetic *how, size_t count, const uint8_t *a, const void *b, uint8_t *y);
    hs_byte_pool_fn *maximum, *average;
} hs_bytewise_loops;

#endif
