/* premises.h - checks, for one padded request, what the proof of its padding took for granted of the data.
 *
 * Threads: any. */
#ifndef HS_DAEMON_PREMISES_H
#define HS_DAEMON_PREMISES_H

#include "daemon/models/join.h"

/* For a match that has premises. */
bool hs_input_meets_premise(const hs_fitting *fitting, const hs_match *match, const hs_tensor *tensor,
                            int input);
/* After a run of the part that ended with `status`: whether padding may have changed the outcome, so that the
 * request must be run again on its exact shapes. */
bool hs_needs_exact_run(const hs_fitting *fitting, const hs_part *part, hs_status status);

#endif
