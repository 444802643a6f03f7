/* proofs.h - whether a request may be run as part of a larger one: padded, or among other requests' rows.
 *
 * A proof reasons from the graph, and so holds for all data. It costs part of a compile, and `cancel` is as
 * for one. The model must be able to run on the shapes. A proof that fails gives HS_UNSUPPORTED
 * and names the node at fault. `port_names` has the names for that message: each input's, then each output's.
 *
 * Threads: any, once the model is set up. */
#ifndef HOTSHAPE_PROOFS_H
#define HOTSHAPE_PROOFS_H

#include "hotshape/engine.h"

/* Which values of a mask a model that hides the fill value may hide. Each includes those before it. */
typedef enum hs_hidden_values {
    HS_HIDES_FILLER,       /* it tests for that very value, as it would for a padding token */
    HS_HIDES_BY_SIZE,      /* it compares the mask with a threshold, or multiplies it by a huge number */
    HS_HIDES_ALL_BUT_FLAG, /* it tests for 1 where the fill value is 0, or the reverse */
} hs_hidden_values;

/* What a proof of padding assumes about one input. The caller checks it for each request. */
typedef struct hs_premise {
    /* The input is a mask whose fill value hides the padding from a softmax or a maximum. The request's own
     * mask must then not hide the first position too. */
    bool is_mask;
    hs_hidden_values hides;
    /* It holds lengths or positions, which must not reach into the padding. */
    bool has_range;
    int64_t least, most;
} hs_premise;

/* Proves that padding the inputs from `shapes` to `padded` changes no answer: cutting each output back to its
 * unpadded shape gives the unpadded result. Each input is padded with the one element of its filler. Gives a
 * premise for each input. The caller must also check that the answer holds no NaN, because the proof takes
 * zero times any value to be zero. */
hs_status hs_model_prove_padding(hs_model *model, const hs_shape *shapes, const hs_shape *padded,
                                 const hs_tensor *fillers, const char *const *port_names,
                                 const atomic_bool *cancel, hs_premise *out_premises, hs_error *err);

/* Proves that each row of a batch with `shapes` gets the answer that it would get alone, with the shapes
 * `one_row`, whatever the other rows hold. The arrays give each port's batch axis, or -1 for a port that all
 * rows share. */
hs_status hs_model_prove_rows(hs_model *model, const hs_shape *one_row, const hs_shape *shapes,
                              const int *input_axes, const int *output_axes, const char *const *port_names,
                              const atomic_bool *cancel, hs_error *err);

#endif
