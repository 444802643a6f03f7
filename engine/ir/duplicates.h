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

/* An equal node that has been remembered, or NULL. */
hs_node *hs_recall_node(const hs_duplicates *table, const hs_node *wanted);
/* An equal constant that has been remembered, or NULL. */
hs_value *hs_recall_constant(const hs_duplicates *table, const hs_value *wanted);
/* Adds a node to the table. Returns false if there is no memory. */
bool hs_remember_node(hs_duplicates *table, hs_node *node);
/* Adds a constant to the table. Returns false if there is no memory. */
bool hs_remember_constant(hs_duplicates *table, hs_value *value);
void hs_duplicates_free(hs_duplicates *table);

/* The data of a constant that is compared by content, such as a shape, a list of axes or a scalar. Returns
 * NULL for weights, which are compared by identity. */
const void *hs_comparable_data(const hs_value *value);

#endif
