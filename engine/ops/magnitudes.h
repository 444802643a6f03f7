/* magnitudes.h - looks at a constant's numbers to decide whether the arithmetic around it may be
 * rearranged. */
#ifndef HS_OPS_MAGNITUDES_H
#define HS_OPS_MAGNITUDES_H

#include "engine/ir/builder.h"

/* The largest absolute value in a constant. It is infinity if the value holds a NaN or is not a constant. */
double hs_largest_magnitude(hs_builder *b, const hs_value *value);

/* Whether a term is small enough to be added earlier or later than the model says. A larger term rounds away
 * digits that the tolerance depends on, and some models add one for that very purpose. */
static inline bool hs_is_modest(hs_builder *b, const hs_value *addend)
{
    return hs_largest_magnitude(b, addend) <= 256;
}

/* Whether numbers were written rather than learned: all are multiples of 1/256, or they differ only by signs
 * and powers of two. Sums of their products are often exact, and a model may rely on that. */
bool hs_are_round(const float *numbers, size_t count);

#endif
