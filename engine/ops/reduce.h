/* reduce.h - ops that combine the elements along axes. */
#ifndef HS_OPS_REDUCE_H
#define HS_OPS_REDUCE_H

#include "engine/ir/builder.h"

typedef enum hs_reduction {
    HS_REDUCE_SUM,
    HS_REDUCE_MEAN,
    HS_REDUCE_MAX,
    HS_REDUCE_MIN,
    HS_REDUCE_PROD,
    HS_REDUCTION_COUNT,
} hs_reduction;

typedef struct hs_reduce_attrs {
    hs_ints axes; /* ascending; each is kept, with size 1 */
} hs_reduce_attrs;

extern const hs_op hs_reduce_ops[HS_REDUCTION_COUNT];

static inline bool hs_is_reduction(const hs_op *op)
{
    return op->code < HS_REDUCTION_COUNT && op == &hs_reduce_ops[op->code];
}

/* Over a mask of axes. */
hs_value *hs_emit_reduce(hs_builder *b, hs_reduction kind, hs_value *x, unsigned axes);

/* The decomposition for a reduction as files write it: x, optional axes. */
typedef struct hs_reduce_listed_attrs {
    int64_t kind;         /* an hs_reduction */
    int64_t default_from; /* with no axes listed, this one and all after it; it may count from the end */
    bool keep_dims;
} hs_reduce_listed_attrs;
extern const hs_op hs_op_reduce_listed;

typedef struct hs_arg_attrs {
    int64_t axis;
    bool keep_dims, last_of_ties;
    bool nan_wins; /* otherwise NaN wins only if it is met first */
} hs_arg_attrs;
extern const hs_op hs_op_arg_max, hs_op_arg_min;
/* Their reference kernel, on some fibers of the call that is its context. */
hs_range_fn hs_arg_range;

typedef struct hs_cumsum_attrs {
    bool exclusive, reverse;
} hs_cumsum_attrs;
extern const hs_op hs_op_cumsum, hs_op_cumprod, hs_op_log_cumsum_exp; /* x, axis */
/* Along hs_axis_attrs: where the least element so far is. NaN is the least, and the last of equals wins. */
extern const hs_op hs_op_running_arg_min;

#endif
