/* runner.h - a way to run variants: on a worker that this thread holds, or by handing them to one that does.
 *
 * Threads: one at a time. */
#ifndef HS_DAEMON_RUNNER_H
#define HS_DAEMON_RUNNER_H

#include "api/base/tensor_list.h"

typedef struct hs_runner {
    hs_workspace *workspace; /* or NULL, and then: */
    hs_status (*hand_over)(void *context, hs_variant *variant, const hs_run_args *args, hs_error *err);
    void *context;

    /* All are optional. All but `longest_loop_ns` are as in hs_run_args. */
    const atomic_bool *cancel;
    uint64_t *step_ns;
    uint64_t seed;
    bool is_alone, is_shared;
    uint64_t longest_loop_ns;
} hs_runner;

/* A second run into the same list reuses the outputs' storage. */
hs_status hs_runner_run(const hs_runner *runner, hs_variant *variant, const hs_tensor_list *inputs,
                        hs_tensor_list *outputs, hs_error *err);

#endif
