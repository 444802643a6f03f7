/* axes.h - arithmetic on axes and strides that shape rules and kernels share. */
#ifndef HS_OPS_AXES_H
#define HS_OPS_AXES_H

#include "engine/ir/op.h"

/* For ops that work along one axis. A negative one counts from the end. */
typedef struct hs_axis_attrs {
    int64_t axis;
} hs_axis_attrs;

hs_status hs_check_axis(int64_t axis, int rank, hs_error *err);
hs_status hs_check_rank(int64_t rank, hs_error *err);

/* For an axis that has passed hs_check_axis. */
static inline int hs_axis(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

/* For an op whose attributes start with its axis. */
static inline int hs_call_axis(const hs_call *call)
{
    return hs_axis(*(const int64_t *)call->attrs, call->in[0].shape.rank);
}

/* Reads a vector, or a scalar, of at most HS_MAX_RANK integers. An absent tensor gives none. */
hs_status hs_read_ints(const hs_tensor *tensor, const char *what, hs_ints *out, hs_error *err);
/* Makes the axes non-negative, and refuses one that is out of range or repeated. */
hs_status hs_resolve_axes(hs_ints *axes, int rank, unsigned *out_mask, hs_error *err);
/* 0, 1, ..., count - 1 */
hs_ints hs_first_axes(int count);
bool hs_ints_equal(const hs_ints *a, const hs_ints *b);

/* The number of elements in axes [first, end). */
size_t hs_span(const hs_shape *shape, int first, int end);

/* A tensor seen as [outer, length, inner] around one axis. A fiber is the `length` elements that differ only
 * in their position on that axis. */
typedef struct hs_fibers {
    size_t outer, length, inner;
} hs_fibers;
hs_fibers hs_fibers_along(const hs_shape *shape, int axis);

/* Where fiber `fiber` starts. Its elements are `inner` apart. */
static inline size_t hs_fiber_start(const hs_fibers *fibers, size_t fiber)
{
    return fiber / fibers->inner * fibers->length * fibers->inner + fiber % fibers->inner;
}

/* How many fibers lie side by side from `fiber`, and come before `end`. */
static inline size_t hs_adjacent_fibers(const hs_fibers *fibers, size_t fiber, size_t end)
{
    return HS_MIN(end - fiber, fibers->inner - fiber % fibers->inner);
}

hs_strides hs_dense_strides(const hs_shape *shape);
/* Strides over `target` that read a dense tensor of `shape`, repeating it where it is smaller. */
hs_strides hs_broadcast_strides(const hs_shape *shape, const hs_shape *target);
/* Grows `result` so that `shape` broadcasts to it. */
hs_status hs_broadcast(hs_shape *result, const hs_shape *shape, hs_error *err);
/* The offset of the index-th element of `shape`, in row-major order. */
size_t hs_locate(size_t index, const hs_shape *shape, const hs_strides *strides);

/* A `result_dtypes` for an op whose last output is INT64. */
hs_status hs_gives_int64(const hs_call *call, hs_error *err);
/* A `result_dtypes` for an op whose last output is BOOL. */
hs_status hs_gives_bool(const hs_call *call, hs_error *err);
hs_status hs_infer_like_input(const hs_call *call, hs_error *err);
hs_status hs_infer_along_axis(const hs_call *call, hs_error *err);
hs_status hs_infer_broadcast(const hs_call *call, hs_error *err);

/* Runs a reference kernel's `fn` over items, with the call as its context. */
hs_status hs_run_items(const hs_call *call, size_t count, double elements_each, hs_range_fn *fn);

#endif
