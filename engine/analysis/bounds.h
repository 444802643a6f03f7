/* bounds.h - the range that some elements of a value stay within, for every request. It is derived from
 * constants, from the padding's values, and from what the ops compute from those. */
#ifndef HS_ANALYSIS_BOUNDS_H
#define HS_ANALYSIS_BOUNDS_H

#include "engine/analysis/claim.h"

typedef struct hs_bounds {
    double least, most;
    /* The value is an attention mask's large negative number plus a score from data. The proof assumes that
     * the score is small in comparison, as the model itself does. */
    bool is_masked;
    /* Bit masks of the inputs whose padding the bounds come from, and of those assumed to hold lengths. */
    uint64_t fillers, lengths;
    /* Those of `fillers` whose masks are of the kinds HS_HIDES_FILLER and HS_HIDES_ALL_BUT_FLAG. */
    uint64_t matched, flags;
} hs_bounds;

/* The bounds of the elements that the claim names on one side. */
hs_bounds hs_bounds_of(hs_proof *proof, const hs_claim *claim, hs_side side);

static inline bool hs_bounds_are(const hs_bounds *bounds, double number)
{
    return !bounds->is_masked && bounds->least == number && bounds->most == number;
}

hs_bounds hs_bounds_negated(hs_bounds bounds);
/* Whether the elements are hidden: so negative that they have no effect on a softmax or a maximum that also
 * has an ordinary element. */
bool hs_bounds_are_hidden(const hs_bounds *bounds);

/* Records the premises of bounds that the proof has used. */
void hs_rely_on(hs_proof *proof, const hs_bounds *bounds);
/* Records the premises of bounds that the proof has used to show that elements are hidden. */
void hs_rely_on_mask(hs_proof *proof, const hs_bounds *bounds);
/* Records the premise that an input's values are from `least` to `most`. */
void hs_rely_on_range(hs_proof *proof, int input, int64_t least, int64_t most);

/* The value's position among the graph's inputs, or -1 if it is not an input. */
int hs_input_index(const hs_graph *graph, const hs_value *value);
/* Whether the input may hold lengths or positions: it has integers and is not padded, while other inputs
 * are. */
bool hs_may_hold_positions(const hs_proof *proof, int input);

#endif
