/* resample_isa.h - the loops that resize photos, in the fixed point of Pillow and of OpenCV. They may read a
 * vector from any pixel. */
#ifndef HS_KERNELS_RESAMPLE_ISA_H
#define HS_KERNELS_RESAMPLE_ISA_H

#include "hotshape/image.h"

enum {
    HS_PILLOW_WEIGHT_BITS = 22,
    HS_OPENCV_WEIGHT_BITS = 11,
    HS_ROWS_ACROSS = 4,
    HS_TAP_MULTIPLE = 4, /* pixels in the widest vector */
};

/* The pixels that make one pixel of the output. */
typedef struct hs_taps {
    size_t first, count;
    const int32_t
        *weights; /* each HS_PIXEL_BYTES times, and then zeros up to a multiple of HS_TAP_MULTIPLE */
} hs_taps;

/* One of OpenCV's pixels: the offsets of two others, in bytes, and their weights. */
typedef struct hs_tap_pair {
    ptrdiff_t at[2];
    int32_t weights[2];
} hs_tap_pair;

typedef struct hs_resample_loops {
    /* Makes `count` pixels in each of HS_ROWS_ACROSS rows, which need not be different ones. */
    void (*across)(const hs_taps *taps, size_t count, const uint8_t *const *from, uint8_t *const *to);
    /* Makes one row. `from` is in the row of the first tap. */
    void (*down)(const hs_taps *taps, size_t bytes, const uint8_t *from, size_t stride, uint8_t *to);
    void (*pairs_across)(const hs_tap_pair *taps, size_t count, const uint8_t *from, int32_t *to);
    void (*pair_down)(const hs_tap_pair *taps, size_t bytes, const int32_t *const *from, uint8_t *to);
} hs_resample_loops;

#endif
