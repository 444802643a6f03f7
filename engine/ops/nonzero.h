/* nonzero.h - NonZero, whose output shape depends on all of its data. Other ops with such a shape are built
 * on it: they mark the elements to keep in a tensor of fixed shape, and gather those. */
#ifndef HS_OPS_NONZERO_H
#define HS_OPS_NONZERO_H

#include "engine/ir/op.h"

/* BOOL to INT64 [rank, count]: the coordinates of what is true, in row-major order. A scalar has rank
 * 1 here. */
extern const hs_op hs_op_nonzero;

#endif
