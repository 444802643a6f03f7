/* search_isa.h - the loops that look for something among floats. */
#ifndef HS_KERNELS_SEARCH_ISA_H
#define HS_KERNELS_SEARCH_ISA_H

#include "engine/ops/suppress.h"

/* Fibers in which to find the greatest element. Element i of fiber f is x[f * fiber_stride + i * stride], and
 * one of the strides is 1. */
typedef struct hs_arg_search {
    const float *x;
    size_t fibers, length, fiber_stride, stride;
    bool finds_least, last_of_ties;
    int64_t *y;
} hs_arg_search;

typedef struct hs_search_loops {
    /* Each returns false if there may be a NaN, and its results then mean nothing. */
    bool (*arg_of_rows)(const hs_arg_search *search);
    bool (*arg_of_columns)(const hs_arg_search *search);
    hs_overlap_fn *overlaps_any;
} hs_search_loops;

#endif
