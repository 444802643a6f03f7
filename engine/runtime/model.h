/* model.h - a loaded model: its graph, its weights, and the variants made from them. */
#ifndef HS_RUNTIME_MODEL_H
#define HS_RUNTIME_MODEL_H

#include "engine/import/import.h"
#include "engine/runtime/late.h"
#include "engine/runtime/weight_cache.h"
#include "engine/state/layout.h"

struct hs_model {
    hs_zone names;
    hs_weight_cache *weight_cache;
    hs_imported imported;
    hs_signature signature;
    hs_state_layout *state; /* NULL unless it keeps state */
    hs_target target;
    _Atomic uint64_t fallback_counts[HS_FALLBACK_KINDS];
    hs_late *late;      /* NULL if nothing is late; otherwise the imported graph is only the head */
    size_t graph_bytes; /* of all the above but the weights */

    hs_variant_budget cache_budget;
    hs_variant_cache variants; /* the listed ones are never evicted */
    _Atomic uint64_t compile_count;
};

/* Makes the graph in `source`, with its names in `names` and its constants in `store`. */
typedef hs_status hs_importer(const void *source, hs_zone *names, hs_store *store, hs_imported *out,
                              hs_error *err);

hs_status hs_model_create(hs_importer *import, const void *source, const hs_model_options *options,
                          hs_model **out, hs_error *err);
hs_status hs_check_input_shapes(const hs_signature *signature, const hs_shape *shapes, hs_error *err);

/* These two take a shape for each input of the graph, and so for the state's too. */

/* As hs_model_compile. The caller has begun a compilation. */
hs_status hs_model_get_variant(hs_model *model, const hs_shape *shapes, const char *name, hs_keeping keeping,
                               hs_variant **out, hs_error *err);
/* Builds the model's graph for these shapes, and runs no other pass. If the model has late steps, it builds
 * only the head. The caller has begun a compilation. */
hs_status hs_model_specialise(hs_model *model, const hs_shape *shapes, hs_graph **out, hs_error *err);

#endif
