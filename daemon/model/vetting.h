/* vetting.h - decides at load whether a model's padding and batching are used. It asks for proofs of many
 * shapes, and probes a few. A setting that fails a proof or a probe is withheld, and the model is served
 * without it.
 *
 * Threads: the thread that is setting the model up. */
#ifndef HS_DAEMON_VETTING_H
#define HS_DAEMON_VETTING_H

#include "daemon/model/runner.h"
#include "daemon/model/variant_selector.h"

/* Vets both settings, and finds the batch axis of each output. `given` holds the inputs that the probe's
 * settings supply; the other inputs have no type. */
hs_status hs_vet(hs_variant_selector *selector, const hs_tensor_list *given, const hs_runner *runner,
                 hs_error *err);

#endif
