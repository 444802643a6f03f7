/* synthetic_inputs.h - the tensors of a run that no client asked for, such as a warm-up, a benchmark or a
 * command.
 *
 * Ownership: an hs_run_tensors owns its tensors, and needs hs_run_tensors_free even if hs_run_tensors_init
 *            fails.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_SYNTHETIC_INPUTS_H
#define HS_DAEMON_SYNTHETIC_INPUTS_H

#include "daemon/model/runner.h"

typedef struct hs_run_tensors {
    hs_tensor_list inputs, outputs;
} hs_run_tensors;

hs_status hs_run_tensors_init(hs_run_tensors *tensors, const hs_model *model, hs_error *err);
/* Fills a tensor with its input's categories, or else with noise if it is of floats, and ones if it is not.
 */
void hs_fill_synthetic(const hs_tensor *tensor, const hs_port *port, unsigned short seed[3]);
/* Synthesises each input that has no data yet. The values are the same every time. */
hs_status hs_synthesise_inputs(hs_run_tensors *tensors, const hs_model *model, const hs_variant *variant,
                               hs_error *err);
void hs_run_tensors_free(hs_run_tensors *tensors);

/* Runs each listed variant once, so that its first request finds the arena grown and the weights paged in. A
 * model that rejects the synthetic values does not make this fail. */
hs_status hs_warm_up(const hs_runner *runner, hs_model *model, hs_error *err);

#endif
