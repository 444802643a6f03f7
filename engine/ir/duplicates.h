/* duplicates.h - the nodes and constants of a graph that is being built, found by what they compute.
 *
 * Ownership: a table starts as {0}, and borrows what it remembers.
 * Threads:   one at a time. */
#ifndef HS_IR_DUPLICATES_H
#define HS_IR_DUPLICATES_H

#include "engine/ir/graph.h"

typedef struct hs_duplicates {
    struct hs_duplicates_slot *slots;
    size_t count, capacity;
} hs_duplicates;

/* NULL if there is none like it. */
hs_node *hs_recall_node(const hs_duplicates *table, const hs_node *wanted);
hs_value *hs_recall_constant(const hs_duplicates *table, const hs_value *wanted);
/* False if there is no memory. */
bool hs_remember_node(hs_duplicates *table, hs_node *node);
bool hs_remember_constant(hs_duplicates *table, hs_value *value);
void hs_duplicates_free(hs_duplicates *table);

/* Shapes, axes and scalars are compared by content. For weights, which go by identity, this is NULL. */
const void *hs_comparable_data(const hs_value *value);

#endif
