/* reshape.h - ops that read or change a shape and leave the data alone. */
#ifndef HS_OPS_RESHAPE_H
#define HS_OPS_RESHAPE_H

#include "engine/ir/builder.h"

typedef struct hs_reshape_attrs {
    bool zero_copies; /* a 0 in the shape keeps the input's dim */
} hs_reshape_attrs;

/* Bounds of a slice of the dims, as in Python. */
typedef struct hs_shape_attrs {
    int64_t start, end;
} hs_shape_attrs;

extern const hs_op hs_op_reshape; /* x, shape; one dim may be -1 */
extern const hs_op hs_op_shape;

/* Decompositions */
extern const hs_op hs_op_flatten;   /* to a matrix, with the columns starting at hs_axis_attrs */
extern const hs_op hs_op_matrix;    /* x itself, which must have rank 2 */
extern const hs_op hs_op_squeeze;   /* x, optional axes */
extern const hs_op hs_op_unsqueeze; /* x, axes */

hs_value *hs_emit_reshape(hs_builder *b, hs_value *x, const hs_shape *shape);
hs_value *hs_emit_flat(hs_builder *b, hs_value *x); /* as a vector */
hs_value *hs_emit_shape(hs_builder *b, hs_value *x);
/* `number` everywhere, in the shape that the vector `dims` holds. */
hs_value *hs_emit_filled(hs_builder *b, hs_dtype dtype, double number, hs_value *dims);
/* Leaves out the axes in a mask. */
hs_shape hs_shape_without(const hs_shape *shape, unsigned axes);

#endif
