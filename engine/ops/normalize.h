/* normalize.h - softmax, and the normalisations. */
#ifndef HS_OPS_NORMALIZE_H
#define HS_OPS_NORMALIZE_H

#include "engine/ir/builder.h"

typedef struct hs_norm_attrs {
    int64_t axis;
    float epsilon;
} hs_norm_attrs;

extern const hs_op hs_op_softmax, hs_op_log_softmax; /* along hs_axis_attrs */
/* Over `axis` and all after it: x, optional scale, optional bias, each with one element per position there.
 */
extern const hs_op hs_op_layer_norm;

/* Shorthand. x * scale + shift, where both are vectors along axis 1: batch norm at inference. */
extern const hs_op hs_op_channel_affine;

#endif
