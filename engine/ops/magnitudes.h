/* magnitudes.h - what a constant's numbers tell of the arithmetic that may be rearranged around it. */
#ifndef HS_OPS_MAGNITUDES_H
#define HS_OPS_MAGNITUDES_H

#include "engine/ir/builder.h"

/* Infinity for a value that holds a NaN, or is no constant. */
double hs_largest_magnitude(hs_builder *b, const hs_value *value);

/* Whether a term may be added sooner or later than the model says. A larger one rounds away digits that the
 * tolerance counts on, and some models add one for that purpose. */
static inline bool hs_is_modest(hs_builder *b, const hs_value *addend)
{
    return hs_largest_magnitude(b, addend) <= 256;
}

/* Whether numbers were written rather than learned: all are multiples of 1/256, or they differ only by signs
 * and powers of two. Sums of their products are often exact, and a model may rely on that. */
bool hs_are_round(const float *numbers, size_t count);

#endif
