/* profile.h - where the time of some runs went, within late stages, branches and loops too.
 *
 * Ownership: a profile borrows names from the model, which must outlive it.
 * Threads:   one at a time. */
#ifndef HOTSHAPE_PROFILE_H
#define HOTSHAPE_PROFILE_H

#include "hotshape/engine.h"

/* One of a region's dispatches, as its device timed it. */
typedef struct hs_profiled_dispatch {
    const char *name;
    double ns; /* over all calls */
    struct hs_profiled_dispatch *next;
} hs_profiled_dispatch;

/* Its figures are totals over all of its calls. A stage, an If or a Loop has only the time that the steps
 * within it leave over, which includes any compiling. */
typedef struct hs_profiled_step {
    const hs_node_info *nodes; /* with the shapes of its first call */
    int node_count;
    int depth; /* how many late steps it lies within */
    uint64_t calls, ns;
    double multiply_adds; /* as the model writes them, whatever a kernel saves */
    double bytes;         /* read and written, apart from constants */
    double constant_bytes;
    bool is_integer; /* it multiplies 8-bit numbers */
    hs_profiled_dispatch *dispatches;
} hs_profiled_step;

hs_status hs_profile_create(hs_profile **out, hs_error *err);
void hs_profile_free(hs_profile *profile);

/* The steps come in the order in which they first ran. Gives NULL after the last. */
const hs_profiled_step *hs_profile_next(const hs_profile *profile, const hs_profiled_step *previous);

/* The time that the step's calls would take if each thread multiplied, or read memory, as fast as one core
 * can. `model_bytes` is what a whole run reads of constants, which decides the cache that they come from. The
 * first calls measure the core, which takes a moment. */
double hs_profile_least_ns(hs_profile *profile, const hs_profiled_step *step, double model_bytes);

#endif
