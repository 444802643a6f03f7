/* state.h - what one run of a model leaves for the next. A caller keeps one hs_state for each sequence of
 * runs:
 *
 *     hs_state_match -> hs_run, with the state in its arguments -> hs_state_commit or hs_state_roll_back
 *
 * A run that is given no state starts from the initial one, and keeps nothing.
 *
 * Ownership: a model outlives its states. A state's memory counts against the budget, and is wiped when it is
 *            freed.
 * Threads:   one thread at a time for each state. */
#ifndef HOTSHAPE_STATE_H
#define HOTSHAPE_STATE_H

#include "hotshape/engine.h"

/* For a model whose signature has `keeps_state`. Returns NULL if there is no memory. */
hs_state *hs_state_create(hs_model *model);
void hs_state_free(hs_state *state);
size_t hs_state_bytes(const hs_state *state);
/* How many tokens the state's caches hold, or -1 if the model has no cache that grows. */
int64_t hs_state_length(const hs_state *state);

/* Gives a new reference to the variant for the state's next run. If `name` is NULL it never waits, and
 * HS_NOT_FOUND means that a compile is needed.
 *
 * The run may then fail with HS_NOT_FOUND too, if these inputs prove to need another variant. The caller must
 * match again, with no roll-back in between. */
hs_status hs_state_match(hs_state *state, const hs_shape *shapes, const char *name, const atomic_bool *cancel,
                         hs_variant **out, hs_error *err);

/* Why the state's caches are copied, and each length needs a variant of its own; or NULL. Only a compile
 * finds this out. */
const char *hs_state_why_copied(const hs_state *state);

/* Makes what the last run left the start of the next. That run must have succeeded. */
void hs_state_commit(hs_state *state);
/* Undoes any run since the last commit. Returns false if that has written over a buffer, and the state is
 * then fit only to be freed. */
bool hs_state_roll_back(hs_state *state);

#endif
