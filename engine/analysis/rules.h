/* rules.h - how a claim on the result of an op that computes comes down to claims on its operands. Each call
 * takes a claim whose values are made alike. */
#ifndef HS_ANALYSIS_RULES_H
#define HS_ANALYSIS_RULES_H

#include "engine/analysis/bounds.h"

void hs_apply_rule(hs_proof *proof, const hs_claim *claim);

/* For the rules. An operand that is absent is passed over. */

/* Gives up, because elements along the dim are combined. */
void hs_refuse_mixing(hs_proof *proof);
/* These axes of the result must have the same size on both sides, and the claim must not shift along them. */
void hs_require_in_place(hs_proof *proof, const hs_claim *claim, unsigned axes);
/* An axis that is taken whole must have the same size on both sides. */
void hs_require_operand(hs_proof *proof, const hs_claim *claim, int operand, hs_axis_map map);
void hs_require_whole_operands(hs_proof *proof, const hs_claim *claim, int first);
/* The bias, the residual, and the zero points and scales of an integer product. A row of its result is the
 * first `row_rank` axes. */
void hs_require_epilogue(hs_proof *proof, const hs_claim *claim, int row_rank);
/* What a product takes for zero in operand 0 or 1; or NaN if that is not known. */
double hs_zero_of_factor(hs_proof *proof, const hs_claim *claim, int operand);
/* Of the large side of `claim`, but with these positions along one axis. */
hs_bounds hs_bounds_at(hs_proof *proof, const hs_claim *claim, int axis, int64_t start, int64_t end);
/* Whether an operand holds lengths that stay within `most`, by a premise if need be. */
bool hs_holds_lengths(hs_proof *proof, const hs_claim *claim, int operand, int64_t most);

/* Rules for ops that read a neighbourhood. False if the op is none of them. */
bool hs_apply_spatial_rule(hs_proof *proof, const hs_claim *claim);

#endif
