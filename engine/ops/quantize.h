/* quantize.h - between FP32 and integers that stand for real numbers: real = (integer - zero) * scale.
 *
 * Each op takes a tensor, the scale and the zero point. Quantising rounds to even and saturates, gives the
 * zero point's type, and takes NaN to the lowest integer. */
#ifndef HS_OPS_QUANTIZE_H
#define HS_OPS_QUANTIZE_H

#include "engine/ir/builder.h"
#include "engine/ops/axes.h"

typedef struct hs_quantize_attrs {
    /* With a block of 0, the scale and the zero point are vectors along the axis. Otherwise they have the
     * tensor's shape, except that the axis has one entry for each block. A scale or zero point of one element
     * applies to the whole tensor. */
    int64_t axis, block;
    hs_dtype precision; /* of Quantize's division; HS_NO_DTYPE means FP32 */
} hs_quantize_attrs;

extern const hs_op hs_op_quantize, hs_op_dequantize; /* with a scalar scale, so any layout suits them */
extern const hs_op hs_op_quantize_along, hs_op_dequantize_along;

/* Takes only an FP32 tensor, and gives INT8 values with a scale and a zero point for each row. A row is the
 * axes from hs_axis_attrs on. The scale and the zero point keep those axes, with size 1. */
extern const hs_op hs_op_quantize_rows;

/* Chooses a scale and a zero point with which INT8 covers [least, greatest] and 0. Returns the scale. */
float hs_fit_int8(float least, float greatest, int8_t *out_zero);

typedef struct hs_quantized {
    hs_value *values;
    hs_value *scale; /* of any float type */
    hs_value *zero;  /* NULL is 0 */
} hs_quantized;

/* NULL `attrs` ask for one scale and one zero point. `x` may be of any type. */
hs_value *hs_emit_quantize(hs_builder *b, const hs_quantize_attrs *attrs, hs_value *x, hs_value *scale,
                           hs_value *zero);
/* Gives FP32. The zero point has the values' type, or is FP32. */
hs_value *hs_emit_dequantize(hs_builder *b, const hs_quantize_attrs *attrs, hs_quantized x);
/* To UINT8, over the range of `x` and 0. */
hs_quantized hs_emit_dynamic_quantize(hs_builder *b, hs_value *x);
hs_quantized hs_emit_quantize_rows(hs_builder *b, hs_value *x, int64_t axis);
/* Gives FP32. The scale and the zero point may have any types, and broadcast to the values. */
hs_value *hs_emit_dequantize_broadcast(hs_builder *b, hs_quantized x);
/* The zero point that goes with `scale` if all of its elements are `value`. */
hs_value *hs_emit_zero_point(hs_builder *b, hs_dtype dtype, double value, hs_value *scale);

static inline bool hs_quantizes(const hs_op *op)
{
    return op == &hs_op_quantize || op == &hs_op_quantize_along;
}

static inline bool hs_dequantizes(const hs_op *op)
{
    return op == &hs_op_dequantize || op == &hs_op_dequantize_along;
}

/* Which scale each element has. */
typedef struct hs_scaling {
    hs_fibers fibers;
    size_t block;
    size_t outer_stride, block_stride, inner_stride; /* among the scales */
} hs_scaling;

/* For a call that has passed the shape rule, and is not empty. */
hs_scaling hs_call_scaling(const hs_call *call);

static inline size_t hs_scale_index(const hs_scaling *scaling, size_t element)
{
    const size_t row = element / scaling->fibers.inner;

    return row / scaling->fibers.length * scaling->outer_stride +
           row % scaling->fibers.length / scaling->block * scaling->block_stride +
           element % scaling->fibers.inner * scaling->inner_stride;
}

#endif
