/* trial.h - the tensors of a run that no client asked for: a warm-up, a benchmark, a command.
 *
 * Ownership: a trial owns its tensors, and needs hs_trial_free even if hs_trial_init fails.
 * Threads:   one at a time. */
#ifndef HS_DAEMON_TRIAL_H
#define HS_DAEMON_TRIAL_H

#include "api/tensor_list.h"

typedef struct hs_trial {
    hs_tensor_list inputs, outputs;
} hs_trial;

hs_status hs_trial_init(hs_trial *trial, const hs_model *model, hs_error *err);
/* Fills each input that has no data yet: floats with noise, the same every time, and the rest with ones. */
hs_status hs_trial_make_up(hs_trial *trial, const hs_variant *variant, hs_error *err);
void hs_trial_free(hs_trial *trial);

/* Runs each listed variant once, so that its first request finds the arena grown and the weights paged in.
 * It is no failure if the model objects to the made-up values. `cancel` may be NULL. */
hs_status hs_warm_up(hs_worker *worker, hs_model *model, const atomic_bool *cancel, hs_error *err);

#endif
