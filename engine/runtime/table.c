#include "engine/runtime/table.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"

typedef struct hs_table_entry {
    hs_variant *variant;
    uint64_t hash, last_used;
} entry;

void hs_table_init(hs_table *table, const hs_graph *graph, size_t most_cached)
{
    *table =
        (hs_table){.graph = graph, .most_cached = HS_MAX(most_cached, 1), .lock = PTHREAD_MUTEX_INITIALIZER};
}

void hs_table_free(hs_table *table)
{
    if (!table->graph)
        return;
    for (size_t i = 0; i < table->count; i++)
        hs_variant_release(table->entries[i].variant);
    free(table->entries);
    pthread_mutex_destroy(&table->lock);
}

/* Values are only compared: they seldom differ unless a shape does. */
static uint64_t hash_shapes(const hs_table *table, const hs_shape *shapes)
{
    uint64_t hash = 0;

    for (int i = 0; i < table->graph->input_count; i++)
        for (int axis = 0; axis < shapes[i].rank; axis++)
            hash = hs_hash_word(hash, (uint64_t)shapes[i].dims[axis]);
    return hash;
}

static bool matches(const hs_variant *variant, const hs_givens *givens)
{
    for (int i = 0; i < variant->graph->input_count; i++) {
        const hs_tensor *input = &variant->info.inputs[i];

        if (!hs_shape_equal(&input->shape, &givens->shapes[i]) ||
            (input->data && memcmp(input->data, givens->values[i], hs_tensor_bytes(input)) != 0))
            return false;
    }
    return true;
}

hs_variant *hs_table_find(hs_table *table, const hs_givens *givens)
{
    const uint64_t hash = hash_shapes(table, givens->shapes);
    hs_variant *found = NULL;

    pthread_mutex_lock(&table->lock);
    for (size_t i = 0; i < table->count && !found; i++) {
        entry *each = &table->entries[i];

        if (each->hash == hash && matches(each->variant, givens)) {
            each->last_used = ++table->clock;
            found = each->variant;
            found->references++;
        }
    }
    pthread_mutex_unlock(&table->lock);
    return found;
}

/* A new entry; or if the cache is full the one least recently used; or NULL if there is no memory. */
static entry *make_room(hs_table *table)
{
    if (table->count - table->kept < table->most_cached) {
        entry *entries = reallocarray(table->entries, table->count + 1, sizeof *entries);

        if (!entries)
            return NULL;
        table->entries = entries;
        entries[table->count].variant = NULL;
        return &entries[table->count++];
    }

    entry *oldest = &table->entries[table->kept];

    for (entry *each = oldest; each < table->entries + table->count; each++)
        if (each->last_used < oldest->last_used)
            oldest = each;
    return oldest;
}

hs_status hs_table_insert(hs_table *table, hs_variant *variant, const hs_givens *givens, hs_error *err)
{
    pthread_mutex_lock(&table->lock);

    entry *room = make_room(table);
    hs_variant *dropped = room ? room->variant : variant;

    if (room)
        *room = (entry){variant, hash_shapes(table, givens->shapes), ++table->clock};
    pthread_mutex_unlock(&table->lock);
    hs_variant_release(dropped);
    return room ? HS_OK : hs_out_of_memory(err);
}

hs_variant *hs_table_kept(hs_table *table, size_t index)
{
    pthread_mutex_lock(&table->lock);

    hs_variant *variant = table->entries[index].variant;

    pthread_mutex_unlock(&table->lock);
    return variant;
}
