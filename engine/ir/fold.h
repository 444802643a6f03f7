/* fold.h - constant folding, for the builder. */
#ifndef HS_IR_FOLD_H
#define HS_IR_FOLD_H

#include "engine/ir/builder.h"

/* Computes a static node now if it can and the budget allows, and returns whether it was dealt with.
 * `tensors` describes its inputs, then its outputs. */
bool hs_fold(hs_builder *b, const hs_node *node, hs_tensor *tensors, hs_value **outputs);

#endif
