/* ensemble.h - an ensemble of decision trees, as a file describes it. */
#ifndef HS_OPS_ENSEMBLE_H
#define HS_OPS_ENSEMBLE_H

#include "engine/ir/builder.h"

/* What a node asks of its feature. */
typedef enum hs_test {
    HS_IS_AT_MOST,
    HS_IS_BELOW,
    HS_IS_AT_LEAST,
    HS_IS_ABOVE,
    HS_IS_EQUAL,
    HS_IS_UNEQUAL, /* true of NaN, unlike the others */
    HS_IS_MEMBER,
    HS_LEAF,
} hs_test;

typedef struct hs_decision {
    hs_test test;
    bool passes_nan;
    int64_t tree, id; /* for messages; the tree may be HS_UNKNOWN */
    int64_t feature;
    double threshold;
    size_t yes, no;      /* indices of nodes; subtrees may be shared */
    size_t first, count; /* a leaf's votes, or the set of HS_IS_MEMBER */
} hs_decision;

typedef struct hs_vote {
    int64_t target;
    double weight;
} hs_vote;

typedef enum hs_aggregate {
    HS_AGGREGATE_AVERAGE,
    HS_AGGREGATE_SUM,
    HS_AGGREGATE_MIN,
    HS_AGGREGATE_MAX,
} hs_aggregate;

/* The indices into `nodes`, `votes` and `members` are in range. All else is checked. */
typedef struct hs_ensemble {
    hs_decision *nodes;
    size_t *roots;
    hs_vote *votes;
    double *members;
    size_t node_count, tree_count, vote_count;
    int64_t target_count;
    const double *bases; /* one for each target, added last; or NULL */
    hs_aggregate aggregate;
} hs_ensemble;

/* From x [rows, features] to scores [rows, targets] of type `result`. Integers are compared as FP32. */
hs_value *hs_emit_ensemble(hs_builder *b, hs_value *x, const hs_ensemble *ensemble, hs_dtype result);

#endif
