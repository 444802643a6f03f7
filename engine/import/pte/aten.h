/* aten.h - what the translations of ATen's ops share: PyTorch's rules for types and dims, and arithmetic on
 * sizes that are not known yet. */
#ifndef HS_IMPORT_PTE_ATEN_H
#define HS_IMPORT_PTE_ATEN_H

#include "engine/import/pte/call.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"
#include "engine/ops/spans.h"

/* Types */

/* An argument that is a tensor or a Scalar. */
hs_value *hs_aten_operand(hs_pte_call *c, int arg);
/* A tensor or Scalar argument cast to `dtype`, or NULL for None. */
hs_value *hs_aten_optional_as(hs_pte_call *c, int arg, hs_dtype dtype);

static inline hs_value *hs_aten_as(hs_pte_call *c, int arg, hs_dtype dtype)
{
    return hs_emit_cast(c->b, hs_aten_operand(c, arg), dtype);
}

static inline hs_value *hs_aten_as_result(hs_pte_call *c, int arg)
{
    return hs_aten_as(c, arg, c->declared->dtype);
}

/* torch.result_type of two operands. Only an op whose result does not show that type needs it. */
hs_dtype hs_aten_common_dtype(hs_pte_call *c, int first, int second);
/* Whether a Scalar is a literal with this value. */
bool hs_aten_is(hs_pte_call *c, int arg, double number);
/* x times a Scalar, which is usually 1. */
hs_value *hs_aten_scaled(hs_pte_call *c, hs_value *x, int arg);

/* Clamps x by the two optional bounds from `first_arg`. */
hs_value *hs_aten_clamp(hs_pte_call *c, hs_value *x, int first_arg);

/* Dims. A tensor of rank 0 takes 0 and -1, as if it were a vector. */

/* Resolves a dim that may count from the end. The result is never negative, and is 0 after a failure. */
int hs_aten_wrap_dim(hs_pte_call *c, int64_t dim, int rank);

static inline int hs_aten_dim(hs_pte_call *c, int arg, int rank)
{
    return hs_aten_wrap_dim(c, hs_pte_int(c, arg), rank);
}

/* An argument that is one dim, a list of them or None. It gives no axes for rank 0. */
hs_ints hs_aten_dims(hs_pte_call *c, int arg, int rank);

/* A list with an item for each of `count` spatial axes. One item stands for all. */
hs_ints hs_aten_per_axis(hs_pte_call *c, int arg, int count);

/* The tensor, as a vector if its rank is 0. */
static inline hs_value *hs_aten_with_axis(hs_builder *b, const hs_pte_tensor *x)
{
    return x->rank == 0 ? hs_emit_flat(b, x->value) : x->value;
}

/* Undoes hs_aten_with_axis: if x has rank 0, it turns `result` from a vector back into a scalar. */
static inline hs_value *hs_aten_without_axis(hs_builder *b, const hs_pte_tensor *x, hs_value *result)
{
    return x->rank == 0 ? hs_emit_reshape(b, result, &(hs_shape){0}) : result;
}

/* Sizes, as INT64 vectors */

static inline hs_value *hs_aten_int(hs_builder *b, int64_t value)
{
    return hs_emit_ints(b, &value, 1);
}

static inline hs_value *hs_aten_list(hs_builder *b, const hs_ints *values)
{
    return hs_emit_ints(b, values->at, values->count);
}

/* A SymInt. */
hs_value *hs_aten_size(hs_pte_call *c, int arg);
/* The dims of x in [start, end). */
hs_value *hs_aten_sizes(hs_builder *b, hs_value *x, int start, int end);
hs_value *hs_aten_product(hs_builder *b, hs_value *sizes);
/* 0, 1, ... up to `end`. */
hs_value *hs_aten_count_to(hs_builder *b, hs_value *end);

/* Shapes */

hs_value *hs_aten_reshape(hs_builder *b, hs_value *x, hs_value *sizes);
/* Adds `count` axes of size 1. `axis` is the position of the first new axis or, if negative, the position of
 * the last one counted from the end. */
hs_value *hs_aten_add_axes(hs_builder *b, hs_value *x, int axis, int count);
hs_value *hs_aten_drop_axis(hs_builder *b, hs_value *x, int axis);
hs_value *hs_aten_permute(hs_builder *b, hs_value *x, const hs_ints *perm);
hs_value *hs_aten_merge_last_two(hs_builder *b, hs_value *x);
/* Slices x by the three arguments from `first_arg`: an optional start, an optional end and a step. */
hs_value *hs_aten_slice(hs_pte_call *c, hs_value *x, int axis, int first_arg);
/* The leading part of x that has the shape of `like`. Both have this rank. */
hs_value *hs_aten_corner(hs_builder *b, hs_value *x, hs_value *like, int rank);
/* A tensor argument that is to be written over `like`. It is cast to that value's type, and broadcast to its
 * shape and rank. */
hs_value *hs_aten_spread(hs_pte_call *c, int arg, hs_value *like, int rank);

#endif
