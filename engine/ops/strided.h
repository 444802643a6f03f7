/* strided.h - ops whose output is a strided walk over their input. They share one kernel. */
#ifndef HS_OPS_STRIDED_H
#define HS_OPS_STRIDED_H

#include "engine/ir/builder.h"

typedef struct hs_transpose_attrs {
    hs_ints perm; /* output axis i is input axis perm[i]; empty reverses them */
} hs_transpose_attrs;

typedef struct hs_depth_to_space_attrs {
    int64_t block;
    bool channels_first; /* the depth is [channel, row, column], not [row, column, channel] */
} hs_depth_to_space_attrs;

extern const hs_op hs_op_copy;
extern const hs_op hs_op_transpose;
extern const hs_op hs_op_expand; /* x, shape; the two broadcast together */
extern const hs_op hs_op_slice;  /* x, starts, ends, optional axes, optional steps; bounds are clamped */

extern const hs_op hs_op_depth_to_space; /* a composite */

/* Decompositions */
extern const hs_op hs_op_tile;            /* x, repeats */
extern const hs_op hs_op_move_first_axis; /* to hs_axis_attrs */
/* Along hs_axis_attrs: x, optional sizes. Without them the outputs are equal, but for a shorter last one. */
extern const hs_op hs_op_split;

/* For an `x` of known rank. Merges with a transpose that made x, and emits nothing for the identity. */
hs_value *hs_emit_transpose(hs_builder *b, hs_value *x, const hs_ints *perm);
hs_ints hs_transpose_perm(const hs_transpose_attrs *attrs, int rank);
hs_ints hs_swap_last_two(int rank); /* for a rank of 2 or more */
hs_ints hs_invert_perm(const hs_ints *perm);

#endif
