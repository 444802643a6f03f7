/* model.h - a loaded model: its graph, its weights, and the variants made from them. */
#ifndef HS_RUNTIME_MODEL_H
#define HS_RUNTIME_MODEL_H

#include <pthread.h>

#include "engine/compile/variant.h"
#include "engine/import/import.h"

typedef struct hs_variant_entry {
    hs_variant *variant;
    uint64_t shapes_hash, last_used;
} hs_variant_entry;

struct hs_model {
    hs_pool names;
    hs_store store;
    hs_imported imported;
    hs_signature signature;
    hs_target target;

    /* The listed variants, then those compiled on demand. */
    hs_variant_entry *entries;
    size_t listed_count, entry_count, max_cached;
    bool rejects_unlisted;
    uint64_t clock; /* ticks at each use */
    _Atomic uint64_t compile_count;
    pthread_mutex_t entries_lock; /* never held for long */
    pthread_mutex_t compile_lock; /* guards the weight store too */
};

/* Makes the graph in `source`, with its names in `names` and its constants in `store`. */
typedef hs_status hs_importer(const void *source, hs_pool *names, hs_store *store, hs_imported *out,
                              hs_error *err);

hs_status hs_model_create(hs_importer *import, const void *source, const hs_model_options *options,
                          hs_model **out, hs_error *err);

#endif
