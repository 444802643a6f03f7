/* table.h - the variants of one graph. The first `kept` stay for good. The others are cached: the one least
 * recently used makes way when its table has too many, or when all of a model's tables hold too much memory.
 * While half of a table were used only once, one of those goes, so a flood of new shapes spares the regulars.
 *
 * Threads: any may look up, and the lock is never held for long. One at a time inserts in a model's tables.
 */
#ifndef HS_RUNTIME_TABLE_H
#define HS_RUNTIME_TABLE_H

#include <pthread.h>

#include "engine/compile/variant.h"

/* What a model's tables share. */
typedef struct hs_cache {
    size_t most_variants; /* in each table */
    size_t most_bytes, bytes;
    struct hs_table *tables;
    _Atomic uint64_t clock; /* ticks at each use */
} hs_cache;

typedef struct hs_table {
    const hs_graph *graph;
    hs_cache *cache;
    struct hs_table *next;
    struct hs_table_entry *entries;
    size_t kept; /* not written after set-up, so it is read with no lock */
    size_t count;
    pthread_mutex_t lock;
} hs_table;

void hs_table_init(hs_table *table, const hs_graph *graph, hs_cache *cache);
/* A zeroed table may be freed too. */
void hs_table_free(hs_table *table);

/* A new reference, or NULL. */
hs_variant *hs_table_find(hs_table *table, const hs_givens *givens);
/* Takes the variant's one reference, even if it fails. Those that are kept must come first. */
hs_status hs_table_insert(hs_table *table, hs_variant *variant, const hs_givens *givens, bool is_kept,
                          hs_error *err);
/* As hs_model_variants. */
hs_variant **hs_table_variants(hs_table *table);
/* Borrowed. */
hs_variant *hs_table_kept(hs_table *table, size_t index);

#endif
