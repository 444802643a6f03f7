/* compressed.h - weights that a file stores as indices into tables, or without their zeros. */
#ifndef HS_OPS_COMPRESSED_H
#define HS_OPS_COMPRESSED_H

#include "engine/ir/builder.h"

/* UINT8 indices, and tables of shape [blocks along each axis of the indices..., entries, the length of an
 * entry]. The blocks cut each axis into equal parts. Gives [the indices' dims..., the length of an entry]. */
extern const hs_op hs_op_palette;

/* A UINT8 mask, and a vector with an entry for each of its elements that is not 0. Gives those entries in
 * their places, and zeros in the rest. */
extern const hs_op hs_op_densify;

/* Checks that the leading dims of `blocks`, all but `extra_axes` of them, cut `whole` into equal parts. */
hs_status hs_check_blocks(const hs_shape *blocks, int extra_axes, const hs_shape *whole, hs_error *err);

#endif
