/* warp.h - decompositions that read a channels-first image at coordinates that are data. A coordinate that is
 * NaN counts as far before the image. */
#ifndef HS_OPS_WARP_H
#define HS_OPS_WARP_H

#include "engine/ops/blend.h"
#include "engine/ops/window.h"

/* What is read past an image's edge. */
typedef enum hs_beyond {
    HS_ZEROS_BEYOND,
    HS_EDGE_BEYOND,
    HS_MIRROR_BEYOND,
} hs_beyond;

/* A grid is [batch, spatial..., one coordinate for each spatial axis], the last axis's first. */
typedef struct hs_grid_attrs {
    bool align_corners; /* -1 and 1 are the centres of the outermost pixels, not their outer edges */
    int64_t filter;     /* GridSample: an hs_interpolation */
    int64_t beyond;     /* GridSample: an hs_beyond */
} hs_grid_attrs;

/* Takes coordinates [batch, points, groups, axes], and an optional scale for each point of each group. It
 * gives Blend's indices, which count through [batch, spatial..., groups], and its weights. */
extern const hs_op hs_op_point_taps;

extern const hs_op hs_op_grid_sample; /* x, grid */
extern const hs_op hs_op_affine_grid; /* matrices [batch, axes, axes + 1], the shape of an image */

typedef struct hs_deform_attrs {
    hs_window_attrs window;
    int64_t offset_groups;
} hs_deform_attrs;

/* x, weights, offsets [batch, offset groups * taps * axes, spatial...], optional bias, optional scale for
 * each tap [batch, offset groups * taps, spatial...] */
extern const hs_op hs_op_deform_conv;

#endif
