/* overlap.h - the reverse of sliding a window: blocks are laid on an image, and added where they overlap. */
#ifndef HS_OPS_OVERLAP_H
#define HS_OPS_OVERLAP_H

#include "engine/ops/window.h"

/* Takes blocks as [batch, spatial..., groups * taps * channels / groups], the image's spatial sizes, and an
 * epilogue; gives a channels-last image. Along each axis, tap t of block p falls on
 * p * stride + t * dilation - pad before, and is dropped if that is outside. It has hs_window_attrs. */
extern const hs_op hs_op_overlap_add;

/* For a call that has passed the shape rule. An axis's `in` counts blocks, and its `out` the
 * image's pixels. */
hs_window hs_overlap_window(const hs_call *call);

/* The block whose tap `tap` falls on `pixel`, or -1. */
static inline int64_t hs_overlap_block(const hs_window_axis *axis, int64_t pixel, int64_t tap)
{
    const int64_t start = pixel + axis->before - tap * axis->dilation;

    return start >= 0 && start % axis->stride == 0 && start / axis->stride < axis->in ? start / axis->stride
                                                                                      : -1;
}

/* Decompositions, all channels-first */

typedef struct hs_conv_transpose_attrs {
    hs_window_attrs window;
    hs_ints extra_after; /* more pixels at the end of each axis; may be empty */
    hs_ints out_size;    /* if it is not empty, it decides the pads */
} hs_conv_transpose_attrs;

/* Its weights are rearranged, so it is made by the function below. */
extern const hs_op hs_op_conv_transpose;

/* `weights` is [in, out / groups, spatial...], and `bias` may be NULL. */
hs_value *hs_emit_conv_transpose(hs_builder *b, const hs_conv_transpose_attrs *attrs, hs_value *x,
                                 hs_value *weights, hs_value *bias);

/* [batch, channels * taps, blocks], the image's spatial sizes, a block's sizes. It has hs_window_attrs. */
extern const hs_op hs_op_columns_to_image;

/* The reverse of a max pool: x, the indices that ArgMaxPool gave, an optional shape for the result. It has
 * hs_window_attrs. Of two values for one place, the later stays. */
extern const hs_op hs_op_max_unpool;

#endif
