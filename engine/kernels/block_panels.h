/* block_panels.h - an FP32 matrix that is held as the 4-bit or 8-bit codes that it was dequantised from:
 *
 *     weight = (code - zero) * scale
 *
 * Each column is cut along the depth into groups, which have a scale and a zero point each. A panel has the
 * scales of its columns, [groups][width], then their zero points likewise, then the codes, [words][width].
 * Byte i of a 32-bit word holds the word's term i. With 4 bits, it has term i + 4 in its upper half. */
#ifndef HS_KERNELS_BLOCK_PANELS_H
#define HS_KERNELS_BLOCK_PANELS_H

#include "engine/ir/weights.h"
#include "engine/kernels/kernel.h"

enum {
    HS_BLOCK_CHUNK = 16,    /* terms; a group is a whole number of these */
    HS_LONGEST_GROUP = 128, /* whose sum fits 32 bits, whatever the types */
};

/* Every field is a size_t, so the struct has no padding and memcmp can compare it. */
typedef struct hs_block_panels {
    size_t depth, columns;
    size_t is_depth_last; /* in the plain data */
    size_t group, bits, width;
    size_t scale_type; /* FP32, FP16 or BF16 */
    size_t zero_type;  /* UINT8 or FP32; none if they are all half the codes' range */
    size_t rounded_to; /* FP16 or BF16 if the plain data has been through that type; or none */
    size_t row_type;   /* the narrowest to which a product may round its rows: INT8, INT16 or FP32 */
    /* Not 0 if the plain data is INT8 codes, for an IntegerMatMul. It then identifies that op's scales, and
     * each panel ends with the sums of its columns. */
    size_t scales_key;
} hs_block_panels;

/* What the panels are packed from. It has no arrays if the constant has been packed already. */
typedef struct hs_block_matrix {
    hs_block_panels layout;
    uint8_t *codes;        /* [columns][depth] */
    float *scales, *zeros; /* [columns][groups] */
} hs_block_matrix;

/* Offsets count bytes from the panel's start. */
typedef struct hs_block_parts {
    size_t groups, zeros_at, codes_at, sums_at, bytes;
} hs_block_parts;

hs_block_parts hs_block_parts_of(const hs_block_panels *layout);

/* Dequantises one column. `step` is from one of its weights to the next in `out`. */
void hs_block_column(const hs_block_panels *layout, const void *packed, size_t column, float *out,
                     size_t step);

/* The layout in which the constant has been packed, or NULL. */
const hs_block_panels *hs_held_block_panels(const hs_constant *constant);
/* Asks for a constant input as panels. The matrix must last until the plan's forms are packed. */
void hs_plan_block_panels(hs_plan *plan, int input, const hs_block_matrix *matrix);

#endif
