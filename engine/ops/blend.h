/* blend.h - interpolation in two steps: a small op works out where to read and with what weights, and Blend
 * does the reading. So resizing, warping and deformable convolution share one fast kernel, and a table that
 * depends only on shapes is folded. */
#ifndef HS_OPS_BLEND_H
#define HS_OPS_BLEND_H

#include "engine/ir/builder.h"

/* Along hs_axis_attrs: x, INT64 indices [count, taps], and weights of the same shape. Slice i of the output
 * is the weighted sum of the slices that row i names. An index of -1 is skipped; the op that made the indices
 * must keep the others in range. */
extern const hs_op hs_op_blend;

typedef enum hs_interpolation {
    HS_NEAREST,
    HS_LINEAR,
    HS_CUBIC,
} hs_interpolation;

/* The weight of a sample at `distance`, for HS_LINEAR or for HS_CUBIC with Keys's coefficient `a`. */
double hs_filter_weight(hs_interpolation filter, double a, double distance);

/* The float type in which to interpolate values of `dtype`. */
static inline hs_dtype hs_blend_dtype(hs_dtype dtype)
{
    return dtype == HS_F32 || hs_dtype_size(dtype) < sizeof(float) ? HS_F32 : HS_F64;
}

/* A whole number that came from data, made safe to convert and to add to. NaN is far below zero. */
static inline int64_t hs_bounded_index(double whole)
{
    const double farthest = 0x1p52;

    return (int64_t)(whole > -farthest ? HS_MIN(whole, farthest) : -farthest);
}

/* For an op whose first two outputs are Blend's indices and weights. */
hs_status hs_gives_taps(const hs_call *call, hs_error *err);

#endif
