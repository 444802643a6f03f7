/* proofs.h - whether a request may be run as part of a larger one: padded, or among other requests' rows.
 *
 * A proof reasons from the graph, and so holds for all data. It costs part of a compile, and waits for one.
 * HS_UNSUPPORTED names the node at which it fails. The shapes are ones that the model can run on.
 * `port_names` has what to call each input in that message, and then each output.
 *
 * Threads: any, once the model is set up. */
#ifndef HOTSHAPE_PROOFS_H
#define HOTSHAPE_PROOFS_H

#include "hotshape/engine.h"

/* What a proof of padding takes for granted of one input. The caller checks it for each request. */
typedef struct hs_premise {
    /* Its filler hides the padding from a softmax or a maximum, so it must not hide the first position too.
     */
    bool is_mask;
    /* It holds lengths or positions, which must not reach into the padding. */
    bool has_range;
    int64_t least, most;
} hs_premise;

/* That each output for `shapes` is the leading corner of that for `padded`, if the rest of each input holds
 * the one element of its filler. Gives a premise for each input. One more is that the answer holds no NaN:
 * the proof takes zero times any value to be zero. */
hs_status hs_model_prove_padding(hs_model *model, const hs_shape *shapes, const hs_shape *padded,
                                 const hs_tensor *fillers, const char *const *port_names,
                                 hs_premise *out_premises, hs_error *err);

/* That each row of `shapes` gets the answer that it would get alone, as `one_row`, whatever the others hold.
 * The arrays give each port's axis of rows, or -1 for one that all rows share. */
hs_status hs_model_prove_rows(hs_model *model, const hs_shape *one_row, const hs_shape *shapes,
                              const int *input_axes, const int *output_axes, const char *const *port_names,
                              hs_error *err);

#endif
