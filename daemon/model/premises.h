/* premises.h - checks that a padded request's data meets the assumptions (premises) under which padding was
 * proved safe.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_PREMISES_H
#define HS_DAEMON_PREMISES_H

#include "daemon/model/inference.h"

/* Whether one input meets its premise. The match must have premises. */
bool hs_input_meets_premise(const hs_variant_selector *selector, const hs_match *match,
                            const hs_tensor *tensor, int input);
/* Whether padding may have changed the outcome of a run that ended with `status`. If so, the request must be
 * run again on its exact shapes. */
bool hs_needs_exact_run(const hs_variant_selector *selector, const hs_inference *inference, hs_status status);

#endif
