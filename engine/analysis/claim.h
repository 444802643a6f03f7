/* claim.h - claims, which are the steps of a proof, and the state that this folder's files share. proof.h
 * explains the method. */
#ifndef HS_ANALYSIS_CLAIM_H
#define HS_ANALYSIS_CLAIM_H

#include "engine/analysis/proof.h"

/* A claim that two values, one in each graph, are equal at each of these pairs of elements. */
typedef struct hs_claim {
    struct hs_claim *next;
    const hs_value *values[HS_SIDES];
    hs_pairs pairs;
} hs_claim;

/* A proof in progress. It keeps its first failure, and later steps do nothing. */
typedef struct hs_proof {
    const hs_embedding *embedding;
    hs_premise *premises;
    hs_pair_zone zone;
    hs_claim **pending;            /* by the large value's id */
    int *depths[HS_SIDES];         /* by id: the longest path from an input */
    int visits_left, search_depth; /* of the search for bounds that is under way */
    hs_error *err;
    bool failed;
} hs_proof;

static inline bool hs_proof_goes_on(const hs_proof *proof)
{
    return !proof->failed && proof->zone.status == HS_OK;
}

static inline const hs_node *hs_claim_node(const hs_claim *claim, hs_side side)
{
    return claim->values[side]->producer;
}

static inline int64_t hs_claim_size(const hs_claim *claim, hs_side side, int axis)
{
    return claim->values[side]->shape.dims[axis];
}

static inline bool hs_claim_grows(const hs_claim *claim, int axis)
{
    return hs_claim_size(claim, HS_SMALL, axis) != hs_claim_size(claim, HS_LARGE, axis);
}

/* Fails the proof. The message names the current node and then gives this reason. */
void hs_give_up(hs_proof *proof, const char *format, ...) HS_PRINTF(2, 3);
/* Adds a claim to those that must still be shown. */
void hs_require(hs_proof *proof, const hs_claim *claim);
/* A constant's data, or NULL if the proof has failed. */
const void *hs_proof_read(hs_proof *proof, const hs_value *constant);
/* A claim about the elements of one side alone. It only names them, and asserts nothing. */
hs_claim hs_claim_on_side(hs_proof *proof, const hs_claim *claim, hs_side side);

/* Whether both values are the same result of the same op, on operands of the same types and ranks. */
bool hs_made_alike(const hs_claim *claim);
/* Whether the two values' nodes have the same attributes, ignoring any whose name starts with `ignored`. */
bool hs_same_attrs(const hs_claim *claim, const char *ignored);

/* For each axis of an operand, the axis of the result whose positions it shares; or HS_WHOLE_AXIS. */
typedef struct hs_axis_map {
    int at[HS_MAX_RANK];
} hs_axis_map;

enum {
    HS_WHOLE_AXIS = -1 /* each position of the small operand is paired with itself */
};

/* Maps axis i to axis i + shift of the result. The axes in the mask `whole` map to HS_WHOLE_AXIS. */
hs_axis_map hs_axis_map_of(int shift, unsigned whole);
/* Turns a claim on a result into the claim on one operand that it needs. An axis of size 1 is broadcast. */
hs_claim hs_claim_on_operand(hs_proof *proof, const hs_claim *claim, int operand, hs_axis_map map);
/* Turns a claim on a result into the claim on an operand whose last axes align with the result's, as in an
 * elementwise op. */
hs_claim hs_claim_on_broadcast(hs_proof *proof, const hs_claim *claim, int operand);
/* For MatMul and its integer form: the claim on operand 0 or 1, and which of its axes is summed over. */
hs_claim hs_claim_on_factor(hs_proof *proof, const hs_claim *claim, int operand, int *out_summed_axis);

#endif
