/* table.h - the variants of one graph. The first `kept` stay for good; of the others, the one least recently
 * used makes way for a new one.
 *
 * Threads: any may look up. Its lock is never held for long. */
#ifndef HS_RUNTIME_TABLE_H
#define HS_RUNTIME_TABLE_H

#include <pthread.h>

#include "engine/compile/variant.h"

typedef struct hs_table {
    const hs_graph *graph;
    struct hs_table_entry *entries;
    size_t kept, count, most_cached;
    uint64_t clock; /* ticks at each use */
    pthread_mutex_t lock;
} hs_table;

void hs_table_init(hs_table *table, const hs_graph *graph, size_t most_cached);
/* A zeroed table may be freed too. */
void hs_table_free(hs_table *table);

/* A new reference, or NULL. */
hs_variant *hs_table_find(hs_table *table, const hs_givens *givens);
/* Takes the variant's one reference, even if it fails. */
hs_status hs_table_insert(hs_table *table, hs_variant *variant, const hs_givens *givens, hs_error *err);
/* Borrowed. */
hs_variant *hs_table_kept(hs_table *table, size_t index);

#endif
