/* runner.h - runs variants, either in the calling thread's workspace or by handing them to a worker.
 *
 * Threads: one thread at a time. */
#ifndef HS_DAEMON_RUNNER_H
#define HS_DAEMON_RUNNER_H

#include "api/base/tensor_list.h"

typedef struct hs_runner {
    hs_workspace *workspace; /* if this is NULL, `hand_over` does each run */
    hs_status (*hand_over)(void *context, hs_variant *variant, const hs_run_args *args, hs_error *err);
    void *context;

    /* `cancel`, `cpus`, `profile`, `seed`, `is_shared` and `state` are optional, and are as in hs_run_args.
     */
    const atomic_bool *cancel;
    const atomic_int *cpus;
    hs_profile *profile;
    uint64_t seed;
    bool is_shared;
    hs_state *state;
    /* Unless this is 0, each run gets a `deadline_ns` this long after it starts. */
    uint64_t longest_loop_ns;
} hs_runner;

/* Runs the variant. A second run into the same list reuses the outputs' storage. */
hs_status hs_runner_run(const hs_runner *runner, hs_variant *variant, const hs_tensor_list *inputs,
                        hs_tensor_list *outputs, hs_error *err);

#endif
