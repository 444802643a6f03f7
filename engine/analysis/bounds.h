/* bounds.h - what can be said of some elements of a value for every request. It comes from constants, from
 * the padding's values, and from what the ops make of those. */
#ifndef HS_ANALYSIS_BOUNDS_H
#define HS_ANALYSIS_BOUNDS_H

#include "engine/analysis/claim.h"

typedef struct hs_bounds {
    double least, most;
    /* It is a mask's large negative number plus a score from data. The score is taken to be small beside it,
     * as the model itself takes it to be. */
    bool is_masked;
    /* Masks of inputs: those whose padding it comes from, and those that were taken to hold lengths. */
    uint64_t fillers, lengths;
} hs_bounds;

/* Of the elements that the claim names on one side. */
hs_bounds hs_bounds_of(hs_proof *proof, const hs_claim *claim, hs_side side);

static inline bool hs_bounds_are(const hs_bounds *bounds, double number)
{
    return !bounds->is_masked && bounds->least == number && bounds->most == number;
}

hs_bounds hs_bounds_negated(hs_bounds bounds);
/* Whether the elements count for nothing in a softmax or a maximum, beside one that is not hidden. */
bool hs_bounds_are_hidden(const hs_bounds *bounds);

/* These record the premises of bounds that the proof has used. The second is for elements that are hidden. */
void hs_rely_on(hs_proof *proof, const hs_bounds *bounds);
void hs_rely_on_mask(hs_proof *proof, const hs_bounds *bounds);
/* Records that an input's values must be within these. */
void hs_rely_on_range(hs_proof *proof, int input, int64_t least, int64_t most);

/* -1 if the value is no input. */
int hs_input_index(const hs_graph *graph, const hs_value *value);
/* Whether the input is of integers and is not padded, though others are. */
bool hs_may_hold_positions(const hs_proof *proof, int input);

#endif
