/* separable.h - a depthwise convolution, alone or with the pointwise ones before and after it, a row at a
 * time. Groups of a few channels, as in ResNeXt, count as depthwise too.
 *
 * The widest tensors of such a block lie between the three. Here only a few of their rows exist at once, and
 * those stay in the cache. */
#ifndef HS_KERNELS_SEPARABLE_H
#define HS_KERNELS_SEPARABLE_H

#include "engine/ops/window.h"

typedef struct hs_separable {
    hs_window_attrs depthwise;
    hs_activation expansion, projection;
} hs_separable;

/* The op's inputs. The first four are a Conv's, except that x is the input of the expansion, and the residual
 * belongs to the projection, where the block has those. */
enum {
    HS_EXPANSION_INPUT = HS_EPILOGUE_INPUTS, /* weights, then bias */
    HS_PROJECTION_INPUT = HS_EXPANSION_INPUT + 2,
    HS_SEPARABLE_INPUTS = HS_PROJECTION_INPUT + 2
};

/* Kernel fusion makes this op from a group of nodes, and it is never in a graph. All its weights are
 * constant. */
extern const hs_op hs_op_separable;

/* Whether a Conv with constant weights of this shape can be the depthwise convolution of such a block. */
bool hs_is_plain_depthwise(const hs_window_attrs *attrs, const hs_shape *weights);

#endif
