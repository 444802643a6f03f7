/* nonzero.h - the op whose shape is decided by all of its data. Others of that kind are built on it: they
 * mark what they keep in a tensor of fixed shape, and gather it. */
#ifndef HS_OPS_NONZERO_H
#define HS_OPS_NONZERO_H

#include "engine/ir/op.h"

/* BOOL to INT64 [rank, count]: the coordinates of what is true, in row-major order. A scalar has rank 1 here.
 */
extern const hs_op hs_op_nonzero;

#endif
