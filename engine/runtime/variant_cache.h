/* variant_cache.h - the variant cache, which holds the compiled variants of one graph. A model has one for
 * its head and one for each late stage.
 *
 * The first `kept` variants are never evicted. Among the others, the least recently used is evicted when its
 * cache has too many variants, or when all of the model's caches together hold too much memory. While at
 * least half of those variants have been used only once, one of these is evicted first, so that a flood of
 * new shapes does not push out the shapes in regular use.
 *
 * All models' cached variants also share the process's memory budget. When they hold a quarter of it, or when
 * anything else needs the room, one that has not been used for long is evicted, whichever model it is of.
 *
 * Threads: any. No lock is held during a compile, or for long. */
#ifndef HS_RUNTIME_VARIANT_CACHE_H
#define HS_RUNTIME_VARIANT_CACHE_H

#include <pthread.h>

#include "engine/compile/variant.h"

/* The limits and the clock that all of a model's variant caches share. */
typedef struct hs_variant_budget {
    size_t most_variants; /* in each cache */
    size_t most_bytes, bytes;
    atomic_size_t record_bytes; /* of the kept variants too */
    size_t being_released;      /* variants that have been evicted, and are still being freed */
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
    struct hs_pending_shapes *pending;
    pthread_mutex_t lock;
    pthread_cond_t has_compiled;
} hs_variant_cache;

void hs_variant_cache_init(hs_variant_cache *cache, const hs_graph *graph, hs_variant_budget *budget);
/* Releases the variants. It also accepts a zeroed cache. */
void hs_variant_cache_free(hs_variant_cache *cache);

/* A new reference to the variant for these shapes, or NULL. */
hs_variant *hs_variant_cache_find(hs_variant_cache *cache, const hs_input_shapes *input_shapes);

typedef hs_status hs_variant_maker(const void *context, const hs_input_shapes *input_shapes, hs_variant **out,
                                   hs_error *err);

/* Gives a new reference to the variant for these shapes, which `make` compiles if the cache lacks it. If
 * another thread is compiling it, this one waits, and compiles for itself if the other fails. The caller has
 * begun a compilation. All kept variants must come before any other. */
hs_status hs_variant_cache_get(hs_variant_cache *cache, const hs_input_shapes *input_shapes, bool is_kept,
                               hs_variant_maker *make, const void *context, hs_variant **out, hs_error *err);
/* A NULL-ended list of new references to all the variants, the kept ones first. Returns NULL if there is no
 * memory. */
hs_variant **hs_variant_cache_list(hs_variant_cache *cache);
/* One of the kept variants. The reference is borrowed. */
hs_variant *hs_variant_cache_kept(hs_variant_cache *cache, size_t index);

#endif
