/* indicator.h - decompositions for BOOL tensors that mark one place in each fiber. */
#ifndef HS_OPS_INDICATOR_H
#define HS_OPS_INDICATOR_H

#include "engine/ir/builder.h"

/* Indices and a depth; hs_axis_attrs places the new axis. A negative index counts from the end, and one out
 * of range marks nothing. */
extern const hs_op hs_op_one_hot;
/* Marks the first maximum along hs_axis_attrs. */
extern const hs_op hs_op_hardmax;

typedef struct hs_eye_attrs {
    int64_t diagonal; /* above the main one, if positive */
} hs_eye_attrs;
extern const hs_op hs_op_eye_like; /* has the shape of its input, a matrix */

#endif
