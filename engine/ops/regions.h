/* regions.h - pools boxes of an image to a fixed size.
 *
 * Each op takes a 2-D image, boxes [count, 4] as x1, y1, x2, y2, and the place in the batch of each box's
 * image. A box may reach past the image by any distance. The core ops are channels-last. */
#ifndef HS_OPS_REGIONS_H
#define HS_OPS_REGIONS_H

#include "engine/ops/blend.h"

typedef enum hs_region_pooling {
    HS_MEAN_OF_SAMPLES, /* which are interpolated */
    HS_MAX_OF_TERMS,    /* the greatest weighted corner of any sample */
    HS_MAX_OF_PIXELS,   /* with the box rounded to whole pixels */
} hs_region_pooling;

typedef struct hs_region_attrs {
    int64_t pooling;       /* an hs_region_pooling */
    int64_t height, width; /* in bins */
    int64_t samples;       /* along each side of a bin; 0 for about one to a pixel */
    float scale;           /* from the boxes' units to pixels */
    bool half_pixel;       /* a pixel's centre is at 0.5; without it, a box is at least one pixel each way */
} hs_region_attrs;

extern const hs_op hs_op_region_pool, hs_op_region_pool_channels_first;

/* For kernels. */

/* The samples of a bin along one axis. Those outside [first, end) lie off the image, and are 0. */
typedef struct hs_bin_side {
    double start, step, count;
    int64_t first, end, size;
} hs_bin_side;

typedef struct hs_bin {
    int64_t image;
    hs_bin_side rows, columns;
} hs_bin;

hs_status hs_region_check_images(const hs_call *call, hs_error *err);
/* `index` counts through all the boxes' bins. */
hs_bin hs_region_bin(const hs_call *call, size_t index);

enum {
    HS_CORNERS = 4
};

/* The pixels around one sample, counting through the whole batch. False if it is off the image. */
bool hs_bin_sample(const hs_bin *bin, int64_t row, int64_t column, int64_t pixels[HS_CORNERS],
                   double weights[HS_CORNERS]);

#endif
