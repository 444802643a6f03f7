/* quantized_ops.h - what ONNX's quantised ops share with ONNX Runtime's. */
#ifndef HS_IMPORT_ONNX_QUANTIZED_OPS_H
#define HS_IMPORT_ONNX_QUANTIZED_OPS_H

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/tensor.h"
#include "engine/ops/integer.h"

/* Three inputs in a row: the values, their scale and their zero point. */
static inline hs_quantized hs_onnx_quantized(const hs_onnx_node *n, int first)
{
    return (hs_quantized){.values = n->in[first], .scale = n->in[first + 1], .zero = n->in[first + 2]};
}

/* The type that an input had in the file, if it has been widened. */
hs_onnx_narrow hs_onnx_narrow_input(const hs_onnx_node *n, int input);

hs_value *hs_onnx_quantize_linear(hs_onnx_node *n);
hs_value *hs_onnx_dequantize_linear(hs_onnx_node *n);
hs_value *hs_onnx_quantized_lstm(hs_onnx_node *n);

#endif
