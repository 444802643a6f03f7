/* execute.h - runs matched inferences on a loaded model, for the server and for the commands alike.
 *
 * Threads: any thread that the runner allows. */
#ifndef HS_DAEMON_EXECUTE_H
#define HS_DAEMON_EXECUTE_H

#include "daemon/model/inference.h"
#include "daemon/model/loaded_model.h"
#include "daemon/model/runner.h"

/* Fills in the inferences' defaults, runs them together on `variant`, and sets `ran_on` in each. If there are
 * several and the run fails, `ran_on` stays unset. Each must then be run again alone, to find which one was
 * at fault. */
hs_status hs_execute(const hs_loaded_model *loaded, hs_inference *const *inferences, size_t count,
                     hs_variant *variant, const hs_runner *runner, hs_error *err);
/* Call this after a run that ended with `status`. If padding may have changed the outcome, or a state needs
 * another variant, it undoes the match and returns true. The inference must then be matched and run again. */
bool hs_start_over_if_spoiled(const hs_loaded_model *loaded, hs_inference *inference, hs_status status);
/* Matches and runs one inference on this thread, and waits for any compile. */
hs_status hs_match_and_execute(hs_loaded_model *loaded, hs_inference *inference, const hs_runner *runner,
                               hs_error *err);

#endif
