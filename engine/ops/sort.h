/* sort.h - ops that order elements. NaN is above every number and equal to itself, the zeros are equal, and
 * of equals the one with the lower index comes first. */
#ifndef HS_OPS_SORT_H
#define HS_OPS_SORT_H

#include "engine/ir/op.h"

typedef struct hs_top_k_attrs {
    int64_t axis;
    bool largest;
} hs_top_k_attrs;

/* x and k, to the k values, best first, and their indices. */
extern const hs_op hs_op_top_k;

typedef struct hs_search_attrs {
    bool counts_equals;
} hs_search_attrs;

/* x and an ascending vector. Gives, as INT64, how many of the vector's elements are below each of x's. */
extern const hs_op hs_op_search;

typedef struct hs_distinct_attrs {
    int64_t axis;
    bool sorted; /* otherwise they are numbered as they first appear */
} hs_distinct_attrs;

/* Numbers the distinct slices along an axis. Its outputs are INT64 vectors as long as the axis: where each
 * distinct slice first is, the number of each slice, and how often each distinct one occurs. The first and
 * the last are filled up with zeros. */
extern const hs_op hs_op_distinct;

#endif
