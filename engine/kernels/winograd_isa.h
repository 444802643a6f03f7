/* winograd_isa.h - the inner loops of Winograd's convolution. The rules at the top of isa.h apply to them
 * too. */
#ifndef HS_KERNELS_WINOGRAD_ISA_H
#define HS_KERNELS_WINOGRAD_ISA_H

#include "engine/kernels/isa.h"

enum {
    HS_WINOGRAD_TILE = 4,
    HS_WINOGRAD_PATCH = 6,
    HS_WINOGRAD_POINTS = HS_WINOGRAD_PATCH * HS_WINOGRAD_PATCH,
    HS_WINOGRAD_STRIP = 2,       /* vectors of filters that are transformed together */
    HS_WINOGRAD_LEAST_TILES = 3, /* that they are multiplied with */
};

/* The transforms interpolate at 0, plus and minus these, and infinity. They round less than the usual 1
 * and 2. */
#define HS_WINOGRAD_A 0.625f
#define HS_WINOGRAD_B 1.5f

/* The position of an interpolation point other than the last, which is at infinity. */
static inline double hs_winograd_point(int point)
{
    return point == 0 ? 0 : (point <= 2 ? HS_WINOGRAD_A : HS_WINOGRAD_B) * (point % 2 ? 1.0 : -1.0);
}

/* A transformed filter is its polynomial at the point, times this: one over the product of the point's
 * distances from the others. */
static inline double hs_winograd_scale(int point)
{
    const double a = HS_WINOGRAD_A, b = HS_WINOGRAD_B, p = hs_winograd_point(point);

    return point == 0                       ? 1 / (a * a * b * b)
           : point == HS_WINOGRAD_PATCH - 1 ? 1
                                            : 1 / (2 * p * p * (2 * p * p - a * a - b * b));
}

/* Where a transformed patch goes. */
typedef struct hs_winograd_points {
    float *data;
    size_t stride, vector_stride; /* to the next point; to the next vector of channels */
} hs_winograd_points;

typedef struct hs_filters {
    const void *data;
    hs_dtype half_type; /* FP16 or BF16 if they have that type, and not FP32 */
} hs_filters;

/* A block of patches times a strip of filters, which are not yet transformed. The next strip is fetched
 * towards the cache meanwhile. */
typedef struct hs_winograd_strip {
    const float *patches; /* [points][vectors of channels][tiles][lanes] */
    hs_filters filters;   /* [vectors of the strip][channels][3][3][lanes] */
    float *products;      /* [points][tiles][vectors of the strip][lanes] */
    size_t tiles, channels;
    size_t patch_stride, filter_stride, product_stride; /* along the first axis of each */
} hs_winograd_strip;

typedef struct hs_winograd_output {
    const float *products; /* one for each point of the patch, `stride` apart */
    size_t stride;
    size_t rows, columns, channels; /* of the part of the tile that is inside the image */
    float *y;
    size_t y_step, y_stride; /* to the next pixel, and to the next row */
    hs_finish finish;
} hs_winograd_output;

typedef struct hs_winograd_loops {
    void (*transform_input)(const float *const *pixels, size_t channels, hs_winograd_points out);
    void (*multiply_strip)(const hs_winograd_strip *strip);
    /* Stops before the first vector of channels that is not finite, and returns the number of channels
     * done. */
    size_t (*transform_output)(const hs_winograd_output *tile);
    /* Computes the channels after the first `done` directly, window by window. `filters` is [vectors of the
     * tile's channels][depth][3][3][lanes]. */
    void (*convolve)(const hs_winograd_output *tile, size_t done, const float *const *pixels, size_t depth,
                     hs_filters filters);
    /* In winograd_axis_isa.h. There is one for each length of a chunk. */
    const struct hs_winograd_axis_loops *along_axis;
} hs_winograd_loops;

#endif
