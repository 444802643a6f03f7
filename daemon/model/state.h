/* state.h - a sequence's state, on its way through one request. Also refuses the requests whose callers would
 * count on state that is not kept.
 *
 * Ownership: an hs_sequence_state starts as {0}, and needs hs_sequence_state_free before its model is freed.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_STATE_H
#define HS_DAEMON_STATE_H

#include "api/request.h"
#include "daemon/model/inference.h"
#include "daemon/model/loaded_model.h"
#include "daemon/model/runner.h"
#include "hotshape/state.h"

typedef struct hs_sequence_state {
    hs_state *kept; /* NULL before the first request, and for a model that has only control inputs */
    hs_sequence_place place, next_place;
    hs_sequence_mark mark; /* of the request */
} hs_sequence_state;

static inline bool hs_has_sequences(const hs_loaded_model *loaded)
{
    return loaded->sequence_inputs.roles != NULL;
}

/* Refuses every request to a model whose state can be neither kept nor reset. */
hs_status hs_check_state(const hs_loaded_model *loaded, hs_error *err);
/* Checks a request against its sequence, which may be NULL, and fills in the inputs that follow from that. */
hs_status hs_prepare_in_sequence(const hs_loaded_model *loaded, hs_sequence_state *sequence,
                                 hs_request *request, hs_error *err);
/* Call this when an inference has failed. If it would not have failed as the first of its sequence, this says
 * that the sequence is full. `runner` is NULL if it failed before it ran. */
void hs_explain_if_full(hs_loaded_model *loaded, const hs_inference *inference, const hs_runner *runner,
                        const atomic_bool *cancel, hs_error *err);

/* For a request that has been answered with its outputs. */
void hs_sequence_state_commit(hs_sequence_state *sequence);
/* For any other. Returns false if the state is lost. */
bool hs_sequence_state_roll_back(hs_sequence_state *sequence);
void hs_sequence_state_free(hs_sequence_state *sequence);

#endif
