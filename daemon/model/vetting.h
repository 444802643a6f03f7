/* vetting.h - decides at load whether a model's padding and batching are used. It has many shapes proved, and
 * probes a few. A setting that fails either is withheld, and the model is served without it.
 *
 * Threads: the one that is setting the model up. */
#ifndef HS_DAEMON_VETTING_H
#define HS_DAEMON_VETTING_H

#include "daemon/model/runner.h"
#include "daemon/model/variant_selector.h"

/* It also finds the batch's axis in each output. `given` holds the probe's own inputs; the others have no
 * type.
 */
hs_status hs_vet(hs_variant_selector *selector, const hs_tensor_list *given, const hs_runner *runner,
                 hs_error *err);

#endif
