/* workbench.h - one model with no server around it, for the commands that take a MODEL.
 *
 * Ownership: the workbench owns all that is in it, and lasts as long as the call to `use`.
 * Threads:   the main one, which is the only worker. */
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
    hs_match chosen;        /* by hs_workbench_choose, unless it chose the listed ones */
} hs_workbench;

/* Loads the invocation's model and its --input files, and calls `use`. */
hs_status hs_with_workbench(const hs_invocation *invocation, hs_status (*use)(hs_workbench *, hs_error *),
                            hs_error *err);

/* Chooses the variant that --shape and --input describe, else the listed ones. A dynamic dim that is left
 * open takes the size given to its like, else its bound or 1, with a warning. */
hs_status hs_workbench_choose(hs_workbench *bench, hs_error *err);
/* With the time limit that a request would have. */
hs_runner hs_workbench_runner(const hs_workbench *bench);
/* Adds to a run's failure the setting behind it, if there is one. Returns the error's status. */
hs_status hs_workbench_explain(const hs_workbench *bench, hs_error *err);
/* The chosen variants in turn, and then NULL. */
hs_variant *hs_workbench_variant(const hs_workbench *bench, size_t index);

#endif
