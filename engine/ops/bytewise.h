/* bytewise.h - the ops between the integer products of a quantised model, on tensors of UINT8 or INT8.
 *
 * A table may come from a file. Only the requantise pass makes the others, after a variant's shapes are
 * known. Their scales and zero points are therefore attributes, and neither a proof nor a named delegate
 * meets them. */
#ifndef HS_OPS_BYTEWISE_H
#define HS_OPS_BYTEWISE_H

#include "engine/ops/window.h"

enum {
    HS_BYTE_VALUES = 256
};

static inline bool hs_is_byte(hs_dtype dtype)
{
    return dtype == HS_U8 || dtype == HS_I8;
}

/* x, table [256]: the entry at each byte of x, read as unsigned. */
extern const hs_op hs_op_table_lookup;

/* y = round(clip((a - a_zero) * a_scale OP (b - b_zero) * b_scale)) + zero
 *
 * `a` is 8-bit and has the result's shape. `b` is 8-bit or FP32, and broadcasts to it. The bounds are whole
 * numbers that keep y within its type, and NaN goes to the lower one. */
typedef struct hs_quantized_binary_attrs {
    float a_scale, b_scale, low, high;
    int64_t a_zero, b_zero, zero;
    hs_dtype to;
} hs_quantized_binary_attrs;

extern const hs_op hs_op_quantized_add, hs_op_quantized_mul;

/* The FP32 averages of (x - zero) * scale. */
typedef struct hs_quantized_pool_attrs {
    hs_window_attrs window;
    float scale;
    int64_t zero;
} hs_quantized_pool_attrs;

extern const hs_op hs_op_quantized_average_pool;

#endif
