/* quantized_ops.h - the parts of the `quantized_decomposed` ops that Vulkan's quantised ops are built of too.
 */
#ifndef HS_IMPORT_PTE_QUANTIZED_OPS_H
#define HS_IMPORT_PTE_QUANTIZED_OPS_H

#include "engine/import/pte/call.h"
#include "engine/ops/quantize.h"

/* PyTorch's zero point is usually INT64, and must not wrap on the way to the tensor's type. */
hs_value *hs_pte_narrow_zero(hs_builder *b, hs_value *zero, hs_dtype dtype);
/* As hs_emit_dequantize, with a zero point of any type. */
hs_value *hs_pte_dequantize(hs_builder *b, const hs_quantize_attrs *attrs, hs_quantized x);
/* Clamps integers, by those of the bounds that lie inside their type. */
hs_value *hs_pte_limit(hs_builder *b, hs_value *x, double least, double most);

typedef struct hs_pte_range {
    hs_value *low, *high, *scale; /* FP32; the range takes in 0 */
} hs_pte_range;

/* Over the axes from `first_axis` on, which are kept. */
hs_pte_range hs_pte_find_range(hs_builder *b, hs_value *x, int64_t first_axis, double steps,
                               double least_scale);
/* The FP32 zero point that puts the low end of the range at `least`. */
hs_value *hs_pte_fit_zero(hs_builder *b, const hs_pte_range *range, double least, double most);

/* A matrix, whose rows are cut into groups. Packed codes are stored plus half their range. */
typedef struct hs_pte_weights {
    hs_quantized held; /* the scales and zero points are [rows, groups] */
    hs_quantize_attrs groups;
    int64_t columns;
    int bits;
    bool starts_high; /* the first of a byte's two 4-bit codes is its high half */
} hs_pte_weights;

/* The UINT8 codes in some rows of packed weights. */
hs_value *hs_pte_unpack(hs_builder *b, hs_value *bytes, const hs_pte_weights *layout);
/* Dequantises only the rows that are asked for. */
hs_value *hs_pte_embed(hs_builder *b, const hs_pte_weights *table, hs_value *indices);

#endif
