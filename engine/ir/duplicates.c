#include "engine/ir/duplicates.h"

#include <string.h>

#include "engine/base/budget.h"
#include "engine/base/hash.h"

typedef struct hs_duplicates_slot {
    void *known; /* a constant, or a node */
    uint32_t hash;
    bool is_node;
} slot;

/* Likeness */

static uint64_t hash_node(const hs_node *node)
{
    uint64_t hash = hs_hash_word(0, (uintptr_t)node->op);

    for (int i = 0; i < node->input_count; i++)
        hash = hs_hash_word(hash, (uintptr_t)node->inputs[i]);
    for (const hs_attr *attr = node->op->attrs; attr && attr->name; attr++) {
        size_t size;
        const void *bytes = hs_attr_bytes(attr, node->attrs, &size);

        hash = hs_hash_bytes(hash, bytes, size);
    }
    return hash;
}

static bool same_node(const hs_node *a, const hs_node *b)
{
    if (a->op != b->op || a->input_count != b->input_count || a->output_count != b->output_count ||
        memcmp(a->inputs, b->inputs, (size_t)a->input_count * sizeof *a->inputs) != 0)
        return false;
    for (const hs_attr *attr = a->op->attrs; attr && attr->name; attr++)
        if (!hs_attr_equal(attr, a->attrs, b->attrs))
            return false;
    return true;
}

const void *hs_comparable_data(const hs_value *value)
{
    return hs_shape_count(&value->shape) <= 2 * HS_MAX_RANK ? hs_constant_peek(value->constant) : NULL;
}

static uint64_t hash_constant(const hs_value *value)
{
    const void *data = hs_comparable_data(value);

    return data ? hs_hash_bytes(value->dtype, data, hs_value_bytes(value))
                : hs_hash_word(0, (uintptr_t)value->constant);
}

static bool same_constant(const hs_value *known, const hs_value *other)
{
    const void *data = hs_comparable_data(other);

    if (known->dtype != other->dtype || !hs_shape_equal(&known->shape, &other->shape))
        return false;
    return data ? memcmp(hs_comparable_data(known), data, hs_value_bytes(known)) == 0
                : known->constant == other->constant;
}

/* The table */

static void *recall(const hs_duplicates *table, uint64_t hash, bool is_node, const void *wanted)
{
    for (size_t at = hash; table->slots; at++) {
        const slot *each = &table->slots[at & (table->capacity - 1)];

        if (!each->known || (each->hash == (uint32_t)hash && each->is_node == is_node &&
                             (is_node ? same_node(each->known, wanted) : same_constant(each->known, wanted))))
            return each->known;
    }
    return NULL;
}

static void put(slot *slots, size_t capacity, slot entry)
{
    size_t at = entry.hash;

    while (slots[at & (capacity - 1)].known)
        at++;
    slots[at & (capacity - 1)] = entry;
}

static bool remember(hs_duplicates *table, uint64_t hash, bool is_node, void *known)
{
    if (table->count * 2 >= table->capacity) {
        const size_t capacity = HS_MAX(table->capacity * 4, 256);
        slot *slots = hs_counted_array(capacity, sizeof *slots);

        if (!slots)
            return false;
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].known)
                put(slots, capacity, table->slots[i]);
        hs_counted_free(table->slots);
        table->slots = slots;
        table->capacity = capacity;
    }
    put(table->slots, table->capacity, (slot){.known = known, .hash = (uint32_t)hash, .is_node = is_node});
    table->count++;
    return true;
}

/* Most nodes are the first to read their newest input. That value holds them, which spares a large graph a
 * miss of the cache for each. */
static hs_node **home_of(const hs_node *node)
{
    hs_value *newest = NULL;

    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && (!newest || node->inputs[i]->id > newest->id))
            newest = node->inputs[i];
    return newest ? &newest->first_reader : NULL;
}

hs_node *hs_recall_node(const hs_duplicates *table, const hs_node *wanted)
{
    hs_node *const *home = home_of(wanted);

    return home && (!*home || same_node(*home, wanted)) ? *home
                                                        : recall(table, hash_node(wanted), true, wanted);
}

bool hs_remember_node(hs_duplicates *table, hs_node *node)
{
    hs_node **home = home_of(node);

    if (!home || *home)
        return remember(table, hash_node(node), true, node);
    *home = node;
    return true;
}

hs_value *hs_recall_constant(const hs_duplicates *table, const hs_value *wanted)
{
    return recall(table, hash_constant(wanted), false, wanted);
}

bool hs_remember_constant(hs_duplicates *table, hs_value *value)
{
    return remember(table, hash_constant(value), false, value);
}

void hs_duplicates_free(hs_duplicates *table)
{
    hs_counted_free(table->slots);
}
