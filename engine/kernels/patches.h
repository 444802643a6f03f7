/* patches.h - the input and output transforms of Winograd's F(4x4, 3x3), which needs a quarter of the
 * multiplications.
 *
 * A 4x4 tile of the output comes from a 6x6 patch of the input. Patches and filters are transformed so that
 * the convolution becomes 36 independent matrix products, and the products are transformed back. */
#ifndef HS_KERNELS_PATCHES_H
#define HS_KERNELS_PATCHES_H

#include "engine/kernels/panels.h"
#include "engine/kernels/winograd_isa.h"
#include "engine/ops/window.h"

typedef struct hs_tiling {
    hs_window window;
    size_t down, across, count; /* tiles in an image, and in the batch */
} hs_tiling;

/* Along one axis. The pixels of a tile are a dilation apart, so that many tiles interleave. */
size_t hs_count_tiles(const hs_window_axis *axis);

/* False if the call is no plain 3x3 convolution with constant weights, or too much of its tiles would be
 * outside the image. */
bool hs_tiling_plan(const hs_call *call, unsigned constants, hs_tiling *out);

/* The layout of the untransformed filters, with one vector of filters in each panel:
 * [channels][3][3][lanes]. */
hs_panels hs_filter_panels(const hs_tiling *tiling, size_t lanes);

/* Transforms one tile's patch of the input. A tile past the last has a patch of zeros. */
void hs_transform_patch(const hs_call *call, const hs_tiling *tiling, size_t tile, hs_winograd_points out);
/* Transforms one tile's products back and applies the call's epilogue, for `channels` output channels
 * starting at `first`. The transforms would spread an infinity or a NaN over the whole tile, so a tile that
 * is not finite is computed again directly from `filters`, the panels for those channels. */
void hs_finish_tile(const hs_call *call, const hs_tiling *tiling, size_t tile, size_t first, size_t channels,
                    const float *products, size_t stride, hs_filters filters);

#endif
