/* trial.h - the tensors of a run that no client asked for: a warm-up, a benchmark, a command.
 *
 * Ownership: a trial owns its tensors, and needs hs_trial_free even if hs_trial_init fails.
 * Threads:   one at a time. */
#ifndef HS_DAEMON_TRIAL_H
#define HS_DAEMON_TRIAL_H

#include "daemon/models/runner.h"

typedef struct hs_trial {
    hs_tensor_list inputs, outputs;
} hs_trial;

hs_status hs_trial_init(hs_trial *trial, const hs_model *model, hs_error *err);
/* Fills floats with noise, and the rest with ones. */
void hs_make_up(const hs_tensor *tensor, unsigned short seed[3]);
/* Makes up each input that has no data yet, the same every time. */
hs_status hs_trial_make_up(hs_trial *trial, const hs_variant *variant, hs_error *err);
void hs_trial_free(hs_trial *trial);

/* Runs each listed variant once, so that its first request finds the arena grown and the weights paged in.
 * It is no failure if the model objects to the made-up values. */
hs_status hs_warm_up(const hs_runner *runner, hs_model *model, hs_error *err);

#endif
