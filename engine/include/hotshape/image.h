/* image.h - photos in memory, and resizing them to the very bytes that Pillow or OpenCV would give.
 *
 * Ownership: an image owns its pixels, which count against the memory budget.
 * Threads:   any thread. */
#ifndef HOTSHAPE_IMAGE_H
#define HOTSHAPE_IMAGE_H

#include <stdatomic.h>

#include "hotshape/base.h"

enum {
    HS_PIXEL_BYTES = 4, /* red, green, blue, and one that means nothing */
    HS_MAX_IMAGE_SIDE = 65535,
};

/* Indices into a pair of sizes or positions. */
enum {
    HS_X,
    HS_Y
};

typedef struct hs_image {
    size_t width, height; /* as it is stored, in dense rows */
    int orientation;      /* how to turn it upright, as in EXIF: from 1 to 8 */
    uint8_t *pixels;
} hs_image;

/* The upright image. The pixel at (x, y) is at origin + x * steps[HS_X] + y * steps[HS_Y]. */
typedef struct hs_upright {
    size_t size[2];
    ptrdiff_t origin, steps[2]; /* in bytes from `pixels` */
} hs_upright;

hs_upright hs_image_upright(const hs_image *image);
/* For an image whose size is set. The pixels are not cleared. */
hs_status hs_image_allocate(hs_image *image, hs_error *err);
void hs_image_free(hs_image *image);

/* The first six are Pillow's, with its numbers. */
typedef enum hs_filter {
    HS_FILTER_NEAREST,
    HS_FILTER_LANCZOS,
    HS_FILTER_BILINEAR,
    HS_FILTER_BICUBIC,
    HS_FILTER_BOX,
    HS_FILTER_HAMMING,
    HS_FILTER_OPENCV, /* its INTER_LINEAR, which does not smooth as it shrinks */
} hs_filter;

/* A window of the upright image, after it is resized to `size`. No count is 0. */
typedef struct hs_resizing {
    hs_filter filter;
    size_t size[2], start[2], count[2];
} hs_resizing;

/* Computes only the window, which may have any orientation. `out` needs hs_image_free even if this fails.
 * `cancel` may be NULL. */
hs_status hs_image_resize(const hs_image *image, const hs_resizing *how, const atomic_bool *cancel,
                          hs_image *out, hs_error *err);

#endif
