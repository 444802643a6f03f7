/* run.h - what the executor's two halves share: run.c runs static steps, and run_late.c late ones. */
#ifndef HS_RUNTIME_RUN_H
#define HS_RUNTIME_RUN_H

#include "engine/compile/variant.h"
#include "engine/runtime/heap.h"

struct hs_workspace {
    char *arena;
    size_t arena_bytes;
    hs_heap heap;
    hs_intra_op_thread_pool *thread_pool;
    hs_tensor *operands; /* of the step that is running */
    int operand_capacity;
    struct hs_open_context *contexts;
    uint64_t next_seed;
};

/* One call of hs_run. */
typedef struct hs_execution {
    hs_workspace *workspace;
    const hs_run_args *args;
    uint64_t seed, draws;
    uint64_t working_since_ns; /* since its last rest, while it has no CPU */
    hs_error *err;
    bool is_undelegated, has_forked;
    int steps_begun; /* of the last list of static steps */
} hs_execution;

/* hs_run, with all of the variant's inputs and outputs. */
hs_status hs_run_variant(hs_workspace *workspace, hs_variant *variant, const hs_run_args *args,
                         int *out_steps_begun, hs_error *err);

hs_team hs_team_for(const hs_execution *run, int threads);

/* Runs a variant's static steps, or those of its CPU fallback variant if a delegate fails. The outputs
 * already have their memory. */
hs_status hs_run_steps(hs_execution *run, hs_variant *variant, const hs_tensor *inputs,
                       const hs_tensor *outputs);
/* Runs a variant that has late steps, and places its outputs. */
hs_status hs_run_late(hs_execution *run, hs_variant *variant);

/* Asks the caller for the memory of an output. */
hs_status hs_place_output(const hs_execution *run, int index, const hs_tensor *like);
/* Gives HS_CANCELLED once the cancel flag is set. A kernel that sees the flag stops early, so no later step
 * may run on its output. */
hs_status hs_check_cancelled(const hs_execution *run);

#endif
