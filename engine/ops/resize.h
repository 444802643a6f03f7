/* resize.h - scales a tensor along any of its axes, one axis at a time. */
#ifndef HS_OPS_RESIZE_H
#define HS_OPS_RESIZE_H

#include "engine/ops/blend.h"

/* Where output position i lies in the input. */
typedef enum hs_resize_mapping {
    HS_HALF_PIXEL,           /* (i + 0.5) / scale - 0.5 */
    HS_HALF_PIXEL_CENTRED,   /* half pixel, shifted so that rounding the size down crops both ends alike */
    HS_HALF_PIXEL_OR_FIRST,  /* half pixel, but a lone output is at 0 */
    HS_HALF_PIXEL_UNSHIFTED, /* (i + 0.5) / scale */
    HS_ALIGN_CORNERS,
    HS_ASYMMETRIC, /* i / scale */
    HS_CROP,       /* corners aligned with those of a region; what is outside the input is filled */
} hs_resize_mapping;

typedef enum hs_resize_rounding {
    HS_HALF_DOWN,
    HS_HALF_UP,
    HS_ALWAYS_DOWN,
    HS_ALWAYS_UP,
    HS_UP_IF_SHRINKING,
} hs_resize_rounding;

typedef enum hs_resize_fit {
    HS_STRETCH,
    HS_FIT_INSIDE, /* one scale for all the axes, so that none is above its size */
    HS_COVER,      /* one scale for all the axes, so that none is below its size */
    HS_AS_SCALED,  /* scales come too, and place the samples along each axis whose size changes */
} hs_resize_fit;

typedef struct hs_resize_attrs {
    int64_t filter;   /* an hs_interpolation */
    int64_t mapping;  /* an hs_resize_mapping */
    int64_t rounding; /* an hs_resize_rounding, for HS_NEAREST */
    int64_t fit;      /* an hs_resize_fit, for sizes */
    hs_ints axes;     /* the axes that the other inputs describe; empty for all */
    float cubic_a, filler;
    bool antialias;       /* shrinking widens the filter */
    bool exclude_outside; /* taps past the edge are dropped, rather than read from the edge */
} hs_resize_attrs;

/* Decomposition: x, region, scales, sizes. Exactly one of the last two is present and not empty, unless the
 * fit is HS_AS_SCALED. The region, for HS_CROP, is FP32 starts and then ends, from 0 to 1. Interpolated
 * integers are rounded to nearest. */
extern const hs_op hs_op_resize;

/* Decomposition: a channels-first image, and the spatial sizes wanted. Along each axis, output i is the mean
 * of the inputs from i * in / out, rounded down, to before (i + 1) * in / out, rounded up. */
extern const hs_op hs_op_adaptive_average_pool;

#endif
