/* grid.h - what the passes for 8-bit activations share.
 *
 * A grid is the 256 numbers that a tensor's bytes stand for: (byte - zero) * scale. These passes deal only
 * with grids that are known at compile time. */
#ifndef HS_COMPILE_GRID_H
#define HS_COMPILE_GRID_H

#include "engine/compile/rewrite.h"
#include "engine/ops/bytewise.h"
#include "engine/ops/integer.h"

typedef struct hs_grid {
    hs_dtype dtype;
    float scale; /* positive, and so is its reciprocal */
    int zero;
} hs_grid;

/* The Quantize that made `value`, and its grid; or NULL. */
const hs_node *hs_quantized_to(const hs_value *value, hs_grid *out);
/* The bytes that `value` was dequantised from, and their grid; or NULL. */
hs_value *hs_dequantized_from(const hs_value *value, hs_grid *out);
/* As hs_dequantized_from, but `value` may have been moved since. The bytes are then moved likewise. */
hs_value *hs_bytes_behind(hs_builder *b, const hs_value *value, hs_grid *out);

static inline bool hs_same_grid(const hs_grid *a, const hs_grid *b)
{
    return a->dtype == b->dtype && a->scale == b->scale && a->zero == b->zero;
}

static inline int hs_lowest_byte(hs_dtype dtype)
{
    return dtype == HS_I8 ? INT8_MIN : 0;
}

/* The integer product that made `value`, or NULL. */
static inline const hs_node *hs_integer_product_of(const hs_value *value)
{
    return hs_made_by(value, &hs_op_integer_conv) ? value->producer
                                                  : hs_made_by(value, &hs_op_integer_matmul);
}

/* With more terms, a sum of products of bytes could pass 32 bits. */
enum {
    HS_MOST_INTEGER_TERMS = INT32_MAX / (UINT8_MAX * UINT8_MAX)
};

/* Whether the op's results are elements of its first input, whatever their type. */
bool hs_only_moves(const hs_op *op);
/* Whether the graph has a Quantize, a Dequantize or an integer product. */
bool hs_has_quantized_tensors(const hs_graph *graph);

#endif
