/* premises.h - checks, for one padded request, what the proof of its padding took for granted of the data.
 *
 * Threads: any. */
#ifndef HS_DAEMON_PREMISES_H
#define HS_DAEMON_PREMISES_H

#include "daemon/model/inference.h"

/* For a match that has premises. */
bool hs_input_meets_premise(const hs_variant_selector *selector, const hs_match *match,
                            const hs_tensor *tensor, int input);
/* After a run of the inference that ended with `status`: whether padding may have changed the outcome, so
 * that the request must be run again on its exact shapes. */
bool hs_needs_exact_run(const hs_variant_selector *selector, const hs_inference *inference, hs_status status);

#endif
