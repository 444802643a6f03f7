/* join.h - runs requests on a variant that is larger than they are: pads them, joins them along the batch's
 * dim, and cuts each one's answer back out.
 *
 * Threads: any. */
#ifndef HS_DAEMON_JOIN_H
#define HS_DAEMON_JOIN_H

#include "daemon/models/fitting.h"
#include "daemon/models/runner.h"

/* One request's share of a run. */
typedef struct hs_part {
    const hs_tensor_list *inputs;
    const hs_match *match;  /* its own, as if it were alone */
    hs_tensor_list outputs; /* starts as {0}; the caller frees it, even after a failure */
} hs_part;

/* Inputs that have no batch axis must be the same in all parts. */
hs_status hs_run_parts(const hs_fitting *fitting, hs_variant *variant, hs_part *const *parts, size_t count,
                       const hs_runner *runner, hs_error *err);
/* Matches a batch: the shapes of the first part's variant, with all the rows. As hs_match_batch. */
hs_status hs_match_parts(hs_fitting *fitting, hs_part *const *parts, size_t count, bool may_compile,
                         hs_match *out, hs_error *err);

#endif
