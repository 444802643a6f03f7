/* gather.h - ops that pick by index. Each takes data and indices. A negative index counts from the end, and
 * one out of range is HS_INVALID. */
#ifndef HS_OPS_GATHER_H
#define HS_OPS_GATHER_H

#include "engine/ir/op.h"

typedef struct hs_gather_nd_attrs {
    int64_t batch_dims;
} hs_gather_nd_attrs;

extern const hs_op hs_op_gather;          /* whole slices, along hs_axis_attrs */
extern const hs_op hs_op_gather_elements; /* one element for each index, along hs_axis_attrs */
extern const hs_op hs_op_gather_nd;       /* the indices' last axis holds coordinates */

/* Checks element i of input 1 against the (i % period)-th axis of input 0 from `first_axis`. */
hs_status hs_check_indices(const hs_call *call, int first_axis, size_t period, hs_error *err);
/* Checks all the indices of a Gather or GatherElements. */
hs_status hs_gather_check_indices(const hs_call *call, hs_error *err);

enum {
    HS_FOUND_AT_ONCE = 512
};

/* Says which slices of input 0 are meant by `count` checked indices or rows of them, from `first` on. */
typedef void hs_slice_finder(const hs_call *call, size_t first, size_t count, size_t *places);
/* For GatherElements and ScatterElements, and for GatherND and ScatterND. */
hs_slice_finder hs_find_elements, hs_find_by_coordinates;

static inline int64_t hs_index_at(const hs_tensor *indices, size_t at)
{
    return indices->dtype == HS_I64 ? ((const int64_t *)indices->data)[at]
                                    : ((const int32_t *)indices->data)[at];
}

/* An index that has been checked against `size`. */
static inline size_t hs_checked_index(const hs_tensor *indices, size_t at, size_t size)
{
    const int64_t index = hs_index_at(indices, at);

    return (size_t)index + (index < 0 ? size : 0);
}

#endif
