/* sequence_inputs.h - the inputs that the server fills in for a request of a sequence: a mask and positions,
 * which follow from its length, and the control inputs of a config.pbtxt.
 *
 * Ownership: the inputs borrow from the settings. They start as {0}, and need hs_sequence_inputs_free.
 * Threads:   any thread, once they have been found. */
#ifndef HS_DAEMON_SEQUENCE_INPUTS_H
#define HS_DAEMON_SEQUENCE_INPUTS_H

#include "api/base/tensor_list.h"
#include "api/sequence_mark.h"
#include "daemon/model/signature.h"

typedef struct hs_sequence_inputs {
    struct hs_sequence_input *roles; /* by input; NULL for a model that has no sequences */
    int tokens;                      /* the input that is [batch, tokens, ...], or -1 */
} hs_sequence_inputs;

/* Where a sequence has got to. */
typedef struct hs_sequence_place {
    int64_t length, rows; /* of the tokens so far */
    /* A request has sent a mask or positions that do not follow from the length, so later ones cannot be told
     * from it either. */
    bool is_irregular;
} hs_sequence_place;

/* Sets `has_default` on the inputs that it can fill in. */
hs_status hs_sequence_inputs_find(hs_sequence_inputs *inputs, hs_signature_draft *draft,
                                  const hs_model_settings *settings, hs_error *err);
void hs_sequence_inputs_free(hs_sequence_inputs *inputs);

/* Fills in what the request has left out, and moves `place` on past it. */
hs_status hs_sequence_inputs_fill(const hs_sequence_inputs *inputs, const hs_served_signature *signature,
                                  const hs_sequence_mark *mark, hs_sequence_place *place,
                                  hs_tensor_list *tensors, hs_error *err);
/* Whether the input is a mask or positions. */
bool hs_follows_length(const hs_sequence_inputs *inputs, int index);

#endif
