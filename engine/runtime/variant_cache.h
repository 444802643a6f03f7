/* variant_cache.h - the variants of one graph. The first `kept` stay for good. The others are cached: the one
 * least recently used makes way when its table has too many, or when all of a model's tables hold too much
 * memory. While half of a table were used only once, one of those goes, so a flood of new shapes spares the
 * regulars.
 *
 * Threads: any may look up, and the lock is never held for long. One at a time inserts in a model's tables.
 */
#ifndef HS_RUNTIME_VARIANT_CACHE_H
#define HS_RUNTIME_VARIANT_CACHE_H

#include <pthread.h>

#include "engine/compile/variant.h"

/* What a model's tables share. */
typedef struct hs_variant_budget {
    size_t most_variants; /* in each table */
    size_t most_bytes, bytes;
    struct hs_variant_cache *caches;
    _Atomic uint64_t clock; /* ticks at each use */
} hs_variant_budget;

typedef struct hs_variant_cache {
    const hs_graph *graph;
    hs_variant_budget *budget;
    struct hs_variant_cache *next;
    struct hs_variant_cache_entry *entries;
    size_t kept; /* not written after set-up, so it is read with no lock */
    size_t count;
    pthread_mutex_t lock;
} hs_variant_cache;

void hs_variant_cache_init(hs_variant_cache *cache, const hs_graph *graph, hs_variant_budget *budget);
/* A zeroed table may be freed too. */
void hs_variant_cache_free(hs_variant_cache *cache);

/* A new reference, or NULL. */
hs_variant *hs_variant_cache_find(hs_variant_cache *cache, const hs_input_shapes *input_shapes);
/* Takes the variant's one reference, even if it fails. Those that are kept must come first. */
hs_status hs_variant_cache_insert(hs_variant_cache *cache, hs_variant *variant,
                                  const hs_input_shapes *input_shapes, bool is_kept, hs_error *err);
/* As hs_model_variants. */
hs_variant **hs_variant_cache_list(hs_variant_cache *cache);
/* Borrowed. */
hs_variant *hs_variant_cache_kept(hs_variant_cache *cache, size_t index);

#endif
