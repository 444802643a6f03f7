/* state.h - what the parts of a state share: state_match.c finds its variants, and state.c runs them. */
#ifndef HS_RUNTIME_STATE_H
#define HS_RUNTIME_STATE_H

#include "engine/runtime/model.h"
#include "engine/state/capacity.h"
#include "hotshape/state.h"

/* How a variant is run with a state. It lies in the variant's zone. */
typedef struct hs_state_plan {
    hs_model *model;
    hs_split_graph split; /* all zero unless the variant's caches have room to spare */
    bool *is_in_place;    /* by port: its next value is written over it */
    int first_overwrite;  /* the first step that writes over what cannot be put back, or INT_MAX */
} hs_state_plan;

typedef struct hs_state_slot {
    hs_tensor now; /* a cache may have more places than the state's length, and those are zeros */
    void *next;    /* where a run that is not in place leaves its result; or NULL */
    size_t next_bytes;
    hs_shape next_shape;
    bool has_next;
} hs_state_slot;

struct hs_state {
    hs_model *model;
    bool has_begun; /* a run has been committed */
    int64_t length;
    bool is_ragged; /* its caches differ in length, and have no room to spare */
    /* It takes variants for its exact length if the model allows no other, or if this run does not. */
    char why_always_exact[200];
    bool is_exact_once;

    /* Since the last commit. */
    int64_t growth; /* of a run whose caches have room to spare; otherwise 0 */
    bool is_spoiled;

    hs_state_slot slots[];
};

/* Gives a shape for each of the graph's inputs, for the first run of a sequence. The caller frees them.
 * Unless a compilation has begun, it may fail with HS_NOT_FOUND. */
hs_status hs_first_shapes(hs_model *model, const hs_shape *shapes, hs_shape **out, hs_error *err);
/* Fails if a first run shows that a port grows, although it did not start empty. */
hs_status hs_check_first_shapes(const hs_state_layout *layout, const hs_tensor *inputs,
                                const hs_tensor *outputs, hs_error *err);

/* Gives a variant of the model's own graph its plan. */
hs_status hs_plan_state(hs_model *model, hs_variant *variant, hs_error *err);
/* hs_run, for a variant that has a plan. */
hs_status hs_run_with_state(hs_workspace *workspace, hs_variant *variant, const hs_run_args *args,
                            hs_error *err);

#endif
