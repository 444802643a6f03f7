/* late.h - the part of a model that follows its head (see compile/stages.h), and the stages compiled so far.
 * All variants share it.
 *
 * Threads: any thread may ask for a stage. Those that ask for the same shapes share one compile. */
#ifndef HS_RUNTIME_LATE_H
#define HS_RUNTIME_LATE_H

#include "engine/ops/control.h"
#include "engine/runtime/variant_cache.h"

typedef struct hs_stage {
    hs_variant_cache compiled;
    bool *is_shape_tensor; /* by input: whether the stage is compiled for its value */
} hs_stage;

typedef struct hs_late {
    hs_graph *rest;
    hs_stage *stages; /* by the id of a subgraph */
    int subgraph_count;
    hs_target target;    /* with no delegates */
    hs_node_info *nodes; /* of all late steps, numbered from 0 */
    int node_count;
    hs_zone zone;
} hs_late;

/* Takes `rest`, even if it fails. The subgraphs and the budget must outlive the result. */
hs_status hs_late_create(hs_graph *rest, const hs_subgraph *subgraphs, const hs_target *target,
                         hs_variant_budget *budget, hs_late **out, hs_error *err);
void hs_late_free(hs_late *late);
/* Its memory, without the subgraphs and the compiled stages. */
size_t hs_late_bytes(const hs_late *late);

/* Attaches the late steps to a variant of the head, which then runs the whole model. */
hs_status hs_late_attach(const hs_late *late, hs_variant *variant, hs_error *err);
/* A new reference to a stage, compiled for `input_shapes`. */
hs_status hs_late_get_stage(const hs_late *late, hs_stage *stage, const hs_input_shapes *input_shapes,
                            const atomic_bool *cancel, hs_variant **out, hs_error *err);

#endif
