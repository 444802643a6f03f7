/* normalize.h - softmax, and the normalisations. */
#ifndef HS_OPS_NORMALIZE_H
#define HS_OPS_NORMALIZE_H

#include "engine/ir/builder.h"

typedef struct hs_norm_attrs {
    int64_t axis;
    float epsilon;
} hs_norm_attrs;

extern const hs_op hs_op_softmax, hs_op_log_softmax; /* along hs_axis_attrs */

/* A row that is all minus infinity has no softmax, and attention wants zeros for it. */
typedef enum hs_softmax_guard {
    HS_UNGUARDED,
    HS_ZERO_IF_MASKED, /* for such a row alone, as in PyTorch */
    HS_ZERO_IF_NAN,    /* for any row whose result would be NaN, as PyTorch's ONNX exporters have it */
} hs_softmax_guard;

typedef struct hs_safe_softmax_attrs {
    int64_t axis;  /* the last */
    int64_t guard; /* an hs_softmax_guard */
} hs_safe_softmax_attrs;
extern const hs_op hs_op_safe_softmax;
hs_softmax_guard hs_softmax_guard_of(const hs_op *op, const void *attrs);

/* Over `axis` and all after it: x, optional scale, optional bias, each with one element per
 * position there. */
extern const hs_op hs_op_layer_norm;
extern const hs_op hs_op_rms_norm; /* as layer norm, but does not subtract the mean */

/* 1 / sqrt(variance + epsilon) */
hs_value *hs_emit_inverse_deviation(hs_builder *b, hs_value *variance, double epsilon);

typedef struct hs_norm_statistics {
    hs_value *mean, *inverse_deviation; /* FP32, with the normalised axes kept; an RMS norm's mean is zero */
} hs_norm_statistics;
/* The mean that a layer or RMS norm subtracts, and the factor that it multiplies by. */
hs_norm_statistics hs_emit_norm_statistics(hs_builder *b, const hs_op *op, const hs_norm_attrs *attrs,
                                           hs_value *x);

/* Decompositions. Channels are on axis 1. */

/* x * scale + shift, where both have one element for each channel: batch norm at inference. */
extern const hs_op hs_op_channel_affine;
/* The parameters of hs_emit_batch_norm, which emits hs_op_channel_affine. They are in this order, and share a
 * type that is FP32 or wider. */
enum {
    HS_NORM_SCALE,
    HS_NORM_BIAS,
    HS_NORM_MEAN,
    HS_NORM_VARIANCE,
    HS_NORM_PARAMETERS
};
hs_value *hs_emit_batch_norm(hs_builder *b, hs_value *x, hs_value *const *parameters, double epsilon);

/* Two outputs: each channel's mean, and its variance about that. */
extern const hs_op hs_op_channel_moments;

typedef struct hs_group_norm_attrs {
    int64_t groups; /* 0 for as many as there are channels: instance norm */
    float epsilon;
    bool affine_by_group;
} hs_group_norm_attrs;
/* x, scale, bias. The scale and the bias have one element for each channel, or for each group. */
extern const hs_op hs_op_group_norm;

typedef struct hs_local_norm_attrs {
    int64_t size;
    float alpha, beta, bias;
} hs_local_norm_attrs;
/* x / (bias + alpha * m) ^ beta, where m is the mean square of the `size` channels around each. */
extern const hs_op hs_op_local_norm;

#endif
