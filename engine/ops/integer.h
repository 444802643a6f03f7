/* integer.h - MatMul and Conv of 8-bit integers, each less its zero point. Sums wrap at 32 bits.
 *
 * The core ops have the attributes and the first four inputs of their float namesakes. What they give depends
 * on which other inputs they have:
 *
 *     INT32   sum
 *     FP32    activation(sum * scale + bias + residual)                with a scale
 *     8 bits  saturate(round(activation(sum * scale + bias)) + zero)   with a zero point for the result too
 *
 * For 8 bits, the activation can only be a clip, and a residual has 8 bits too. The product is then rounded
 * and saturated first, as it would be in a tensor of its own, so fusing an addition changes no result:
 *
 *     product = saturate(round(sum * scale + bias) + product_zero)
 *     real    = (product - product_zero) * product_scale + (residual - residual_zero) * residual_scale
 *     result  = saturate(round(activation(real)) + zero)
 *
 * An FP32 result can also have a row scale: one more factor, for each row of A or each image. The input's
 * zero point may then vary likewise. With a row scale, and INT8 weights that have no zero point, MatMul's
 * scale may be [groups, columns]: the sum is cut into equal groups of terms, and each is scaled by itself. */
#ifndef HS_OPS_INTEGER_H
#define HS_OPS_INTEGER_H

#include "engine/ops/epilogue.h"
#include "engine/ops/quantize.h"

/* The further inputs, each of which is optional. The weights' zero point and the scale may have an element
 * for each column or filter; the other zero points have one. */
enum {
    HS_ZERO_INPUT = HS_EPILOGUE_INPUTS,
    HS_WEIGHTS_ZERO_INPUT,
    HS_SCALE_INPUT,
    HS_RESULT_ZERO_INPUT,
    HS_ROW_SCALE_INPUT,
    /* All four come with an 8-bit residual, and have one element. The scales count steps of the result. */
    HS_PRODUCT_SCALE_INPUT,
    HS_PRODUCT_ZERO_INPUT,
    HS_RESIDUAL_SCALE_INPUT,
    HS_RESIDUAL_ZERO_INPUT,
    HS_INTEGER_INPUTS
};

extern const hs_op hs_op_integer_matmul, hs_op_integer_conv;

/* Decompositions, for hs_emit_quantized_product. Conv is channels-first. MatMul also takes a scale and a zero
 * point for each row of A, and for each matrix of a batch. */
extern const hs_op hs_op_quantized_matmul, hs_op_quantized_conv;

typedef struct hs_quantized_product {
    hs_quantized x, weights;              /* without scales, the result is INT32 */
    hs_value *bias;                       /* INT32, added to the sums; may be NULL; needs the scales */
    hs_value *result_scale, *result_zero; /* without them, the result is FP32 */
} hs_quantized_product;

/* `op` is one of the decompositions. */
hs_value *hs_emit_quantized_product(hs_builder *b, const hs_op *op, const void *attrs,
                                    const hs_quantized_product *product);
/* The FP32 product of the real matrices that the two stand for. */
hs_value *hs_emit_quantized_matmul(hs_builder *b, hs_quantized x, hs_quantized weights);

/* For a call that has passed the shape rule. */
static inline bool hs_scales_groups(const hs_call *call)
{
    return hs_has_input(call, HS_ROW_SCALE_INPUT) && call->in[HS_SCALE_INPUT].shape.rank == 2;
}

/* The elements of the result from one row of A, or one image, to the next. */
static inline size_t hs_rows_apart(const hs_call *call)
{
    const hs_shape *y = &call->out[0].shape;

    return hs_span(y, call->op == &hs_op_integer_conv ? 1 : y->rank - 1, y->rank);
}

/* For kernels: one of the inputs above, at a row, column or filter. An absent one is 0. */
static inline double hs_integer_parameter(const hs_call *call, int input, size_t channel)
{
    if (!hs_has_input(call, input))
        return 0;
    return hs_load_real(call->in[input].dtype, call->in[input].data,
                        hs_shape_count(&call->in[input].shape) > 1 ? channel : 0);
}

#endif
