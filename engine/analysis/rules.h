/* rules.h - for each op that computes, the rule that turns a claim on its result into claims on its operands.
 * Every function here takes a claim for which hs_made_alike is true. */
#ifndef HS_ANALYSIS_RULES_H
#define HS_ANALYSIS_RULES_H

#include "engine/analysis/bounds.h"

void hs_apply_rule(hs_proof *proof, const hs_claim *claim);

/* Helpers for the rules. They skip an operand that is absent. */

/* Fails the proof, because the op combines elements along the dim that grows. */
void hs_refuse_mixing(hs_proof *proof);
/* Requires that these axes of the result have the same size on both sides, and that the claim does not shift
 * along them. */
void hs_require_in_place(hs_proof *proof, const hs_claim *claim, unsigned axes);
/* Requires the claim on one operand. An axis that is taken whole must have the same size on both sides. */
void hs_require_operand(hs_proof *proof, const hs_claim *claim, int operand, hs_axis_map map);
void hs_require_whole_operands(hs_proof *proof, const hs_claim *claim, int first);
/* Requires the claims on the bias, the residual, and an integer product's zero points and scales. The first
 * `row_rank` axes of the result identify a row. */
void hs_require_epilogue(hs_proof *proof, const hs_claim *claim, int row_rank);
/* The number that a product treats as zero in operand 0 or 1, or NaN if that is not known. */
double hs_zero_of_factor(hs_proof *proof, const hs_claim *claim, int operand);
/* The bounds of the large side of `claim`, with positions [start, end) in place of its own along one axis. */
hs_bounds hs_bounds_at(hs_proof *proof, const hs_claim *claim, int axis, int64_t start, int64_t end);
/* Whether an operand holds lengths of at most `most`. It adds a premise if that is needed to make it so. */
bool hs_holds_lengths(hs_proof *proof, const hs_claim *claim, int operand, int64_t most);

/* Rules for ops that read a neighbourhood. False if the op is none of them. */
bool hs_apply_spatial_rule(hs_proof *proof, const hs_claim *claim);

#endif
