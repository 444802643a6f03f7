/* outlier_channels.h - guesses, from a model's weights alone, which inputs of a linear layer are far larger
 * than the rest. A wrong guess costs a little speed and accuracy, and never the meaning of the result. */
#ifndef HS_COMPILE_OUTLIER_CHANNELS_H
#define HS_COMPILE_OUTLIER_CHANNELS_H

#include "engine/ops/outliers.h"

/* For a product of `x` and a constant FP32 matrix, whose outputs are along `axis`. It looks at the nodes that
 * `b` has so far. */
hs_split_attrs hs_find_outlier_channels(hs_builder *b, const hs_value *x, const hs_value *weights, int axis);

#endif
