/* integer_layers.h - the forms in which a model holds its integer products before its shapes are known, and
 * those for packed texts. */
#ifndef HS_OPS_INTEGER_LAYERS_H
#define HS_OPS_INTEGER_LAYERS_H

#include "engine/ops/integer.h"

/* A decomposition: IntegerConv with an FP32 result and no residual, on channels-first tensors. If its input
 * is FP32, each image is quantised by itself first; or each pixel, for a deep filter of one pixel. */
extern const hs_op hs_op_integer_conv_channels_first;

/* IntegerMatMul with a row scale, on only the rows in use, as in ragged.h. Its last input is their count. */
extern const hs_op hs_op_ragged_integer_matmul;

enum {
    HS_RAGGED_INTEGER_COUNT_INPUT = HS_ROW_SCALE_INPUT + 1,
    HS_RAGGED_INTEGER_TENSORS
};

/* The call of IntegerMatMul for its first `rows` rows. It points into `tensors`. */
hs_call hs_ragged_integer_call(const hs_call *call, size_t rows,
                               hs_tensor tensors[HS_RAGGED_INTEGER_TENSORS]);

static inline size_t hs_ragged_integer_count(const hs_call *call)
{
    return (size_t) * (const int32_t *)call->in[HS_RAGGED_INTEGER_COUNT_INPUT].data;
}

#endif
