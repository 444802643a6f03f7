/* late.h - the part of a model that follows its head (see compile/stages.h), and the stages compiled so far.
 * All variants share it.
 *
 * Threads: any may ask for a stage. One that has to be compiled waits for the model's other compiles. */
#ifndef HS_RUNTIME_LATE_H
#define HS_RUNTIME_LATE_H

#include "engine/ops/control.h"
#include "engine/runtime/table.h"

typedef struct hs_stage {
    hs_table compiled;
    bool *is_shaping; /* by input: it is compiled for that one's value */
} hs_stage;

typedef struct hs_late {
    hs_graph *rest;
    hs_stage *stages; /* by the id of a body */
    int body_count;
    hs_target target;    /* with no delegates */
    hs_node_info *nodes; /* of all late steps, numbered from 0 */
    int node_count;
    hs_pool pool;
} hs_late;

/* Takes `rest`, even if it fails. The bodies and the cache outlive the result. */
hs_status hs_late_create(hs_graph *rest, const hs_body *bodies, const hs_target *target, hs_cache *cache,
                         hs_late **out, hs_error *err);
void hs_late_free(hs_late *late);

/* Makes a variant of the head into one of the whole model. */
hs_status hs_late_attach(const hs_late *late, hs_variant *variant, hs_error *err);
/* A new reference to a stage, compiled for `givens`. */
hs_status hs_late_get_stage(const hs_late *late, hs_stage *stage, const hs_givens *givens, hs_variant **out,
                            hs_error *err);

#endif
