/* rearrange.h - ops that move the parts of images and sequences about. */
#ifndef HS_OPS_REARRANGE_H
#define HS_OPS_REARRANGE_H

#include "engine/ops/strided.h"

/* x, whose first two axes are time and batch, and a length for each sequence: that many steps are reversed.
 * hs_axis_attrs says which of the two is time. */
extern const hs_op hs_op_reverse_sequence;

/* Decompositions */
extern const hs_op hs_op_space_to_depth; /* undoes hs_op_depth_to_space, given the same attributes */
/* x, sizes, optional axes. Each is cropped, or padded with zeros, at both ends; if the difference is odd, the
 * extra element is at the far end. */
extern const hs_op hs_op_center_crop_pad;

#endif
