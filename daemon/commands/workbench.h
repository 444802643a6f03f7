/* workbench.h - one model with no server around it, for the commands that take a MODEL.
 *
 * Ownership: the workbench owns all that is in it, and lasts as long as the call to `use`.
 * Threads:   only the main thread, which also runs the model. */
#ifndef HS_DAEMON_WORKBENCH_H
#define HS_DAEMON_WORKBENCH_H

#include "daemon/commands/command.h"
#include "daemon/model/synthetic_inputs.h"

typedef struct hs_workbench {
    const hs_invocation *invocation;
    hs_loaded_model loaded;
    const hs_served_signature *signature;
    hs_workspace *workspace;
    hs_run_tensors tensors; /* an input has a type if a flag gave its shape, and data if a flag gave a file */
    hs_match chosen;        /* set by hs_workbench_choose, unless it chose the listed variants */
} hs_workbench;

/* Loads the invocation's model and its --input files, and calls `use`. */
hs_status hs_with_workbench(const hs_invocation *invocation, hs_status (*use)(hs_workbench *, hs_error *),
                            hs_error *err);

/* Chooses the variant that --shape and --input describe, or else the listed variants. A dynamic dim that the
 * flags leave open takes the size that the same dim has in another input. Failing that, it takes its bound or
 * 1, with a warning. */
hs_status hs_workbench_choose(hs_workbench *bench, hs_error *err);
/* Returns a runner with the time limit that a request would have. */
hs_runner hs_workbench_runner(const hs_workbench *bench);
/* If a setting caused a run's failure, adds that setting to the message. Returns the error's status. */
hs_status hs_workbench_explain(const hs_workbench *bench, hs_error *err);
/* Returns the chosen variant at `index`, or NULL after the last. */
hs_variant *hs_workbench_variant(const hs_workbench *bench, size_t index);

#endif
