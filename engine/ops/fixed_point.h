/* fixed_point.h - scales integers by a multiplier and a shift, as hardware with no floats does:
 *
 *     y = saturate((((x - input_zero) * multiplier + half) >> shift) + zero)
 *
 * It is computed in 64 bits, which wrap. A shift is taken to be from 1 to 63. */
#ifndef HS_OPS_FIXED_POINT_H
#define HS_OPS_FIXED_POINT_H

#include "engine/ir/op.h"

typedef struct hs_fixed_point_attrs {
    int64_t input_zero, zero;
    hs_dtype to; /* an integer of at most 32 bits */
    /* As if a shift of more than 31 were made in two steps, each of which rounds. */
    bool rounds_twice;
} hs_fixed_point_attrs;

/* x, multiplier, shift. They broadcast together, and the last two are INT32. */
extern const hs_op hs_op_fixed_point_scale;

/* The attributes as kernels take them. */
typedef struct hs_fixed_point_scaling {
    int64_t input_zero, zero, least, most;
    int64_t nudge; /* what a long shift adds to its half, away from 0 */
} hs_fixed_point_scaling;

hs_fixed_point_scaling hs_fixed_point_scaling_of(const hs_fixed_point_attrs *attrs);

/* The formula from its product on. `is_negative` is of x - input_zero. */
static inline int64_t hs_fixed_point_finish(const hs_fixed_point_scaling *how, uint64_t product,
                                            bool is_negative, int32_t shift)
{
    const int64_t bits = HS_MIN(HS_MAX(shift, 1), 63);
    const int64_t nudge = bits > 31 ? how->nudge : 0;
    const uint64_t rounded = product + (UINT64_C(1) << (bits - 1)) + (uint64_t)(is_negative ? -nudge : nudge);
    const int64_t y = ((int64_t)rounded >> bits) + how->zero;

    return HS_MIN(HS_MAX(y, how->least), how->most);
}

#endif
