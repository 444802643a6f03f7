/* integer.h - MatMul and Conv of 8-bit integers, each less its zero point. Sums wrap at 32 bits.
 *
 * The core ops have the attributes and the first four inputs of their float namesakes. What they give depends
 * on which other inputs they have:
 *
 *     INT32   sum
 *     FP32    activation(sum * scale + bias + residual)       with a scale
 *     8 bits  saturate(round(sum * scale + bias) + zero)      with a zero point for the result too */
#ifndef HS_OPS_INTEGER_H
#define HS_OPS_INTEGER_H

#include "engine/ops/epilogue.h"
#include "engine/ops/quantize.h"

/* Each is optional. The weights' zero point and the scale may have an element for each column or filter; the
 * others have one. */
enum {
    HS_ZERO_INPUT = HS_EPILOGUE_INPUTS,
    HS_WEIGHTS_ZERO_INPUT,
    HS_SCALE_INPUT,
    HS_RESULT_ZERO_INPUT,
    HS_INTEGER_INPUTS
};

extern const hs_op hs_op_integer_matmul, hs_op_integer_conv;

/* Shorthands, for hs_emit_quantized_product. Conv is channels-first. MatMul also takes a scale and a zero
 * point for each row of A, and for each matrix of a batch. */
extern const hs_op hs_op_quantized_matmul, hs_op_quantized_conv;

typedef struct hs_quantized_product {
    hs_quantized x, weights;              /* without scales, the result is INT32 */
    hs_value *bias;                       /* INT32, added to the sums; may be NULL; needs the scales */
    hs_value *result_scale, *result_zero; /* without them, the result is FP32 */
} hs_quantized_product;

/* `op` is one of the shorthands. */
hs_value *hs_emit_quantized_product(hs_builder *b, const hs_op *op, const void *attrs,
                                    const hs_quantized_product *product);
/* The FP32 product of the real matrices that the two stand for. */
hs_value *hs_emit_quantized_matmul(hs_builder *b, hs_quantized x, hs_quantized weights);

/* For kernels: one of the inputs above, at a column or filter. An absent one is 0. */
static inline double hs_integer_parameter(const hs_call *call, int input, size_t channel)
{
    if (!hs_has_input(call, input))
        return 0;
    return hs_load_real(call->in[input].dtype, call->in[input].data,
                        hs_shape_count(&call->in[input].shape) > 1 ? channel : 0);
}

#endif
