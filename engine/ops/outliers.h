/* outliers.h - quantises a linear layer that has a few channels far larger than the rest.
 *
 * One such channel would set the scale of a whole row, of the input or of the weights. It is therefore split:
 * its own place in the input holds zero, and HS_SPLIT_COPIES smaller copies of it follow the last channel.
 * The weights get as many more rows, which share the channel's weight between them. */
#ifndef HS_OPS_OUTLIERS_H
#define HS_OPS_OUTLIERS_H

#include "engine/ops/quantize.h"

enum {
    HS_SPLIT_COPIES = 4
};

typedef struct hs_split_attrs {
    int64_t axis;     /* WeightScales: that of the output channels */
    hs_ints channels; /* ascending; may be empty */
    float divisor; /* of the input's copies; each weight is then divisor / HS_SPLIT_COPIES of what it was */
} hs_split_attrs;

/* For FP32 weights: a vector of the scales with which INT8 covers each output channel. Only a matrix may have
 * split channels. */
extern const hs_op hs_op_weight_scales;

/* QuantizeRows along the last axis, after splitting. The optional second input is the number of rows in use,
 * as in ragged.h. */
extern const hs_op hs_op_quantize_split_rows;

/* For kernels of that op. */

size_t hs_split_rows_in_use(const hs_call *call);
/* Splits some rows into `buffer`, and gives the call of QuantizeRows for them, on one thread. It points into
 * `tensors`. With no channels to split, the buffer is not used. */
hs_call hs_split_rows(const hs_call *call, size_t first, size_t count, float *buffer, hs_tensor tensors[4]);

#endif
