#include "engine/runtime/table.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"

typedef struct hs_table_entry {
    hs_variant *variant;
    uint64_t hash, last_used, uses;
} entry;

void hs_table_init(hs_table *table, const hs_graph *graph, hs_cache *cache)
{
    *table =
        (hs_table){.graph = graph, .cache = cache, .next = cache->tables, .lock = PTHREAD_MUTEX_INITIALIZER};
    cache->tables = table;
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
            each->last_used = ++table->cache->clock;
            each->uses++;
            found = each->variant;
            found->references++;
        }
    }
    pthread_mutex_unlock(&table->lock);
    return found;
}

/* The cached entry that should go first, and when it was last used; or UINT64_MAX if there is none. */
static uint64_t find_oldest(hs_table *table, size_t *out_index)
{
    uint64_t oldest = UINT64_MAX;
    size_t used_once = 0;

    pthread_mutex_lock(&table->lock);
    for (size_t i = table->kept; i < table->count; i++)
        used_once += table->entries[i].uses <= 1;

    const uint64_t most_uses = 2 * used_once >= table->count - table->kept ? 1 : UINT64_MAX;

    for (size_t i = table->kept; i < table->count; i++) {
        if (table->entries[i].uses <= most_uses && table->entries[i].last_used < oldest) {
            oldest = table->entries[i].last_used;
            *out_index = i;
        }
    }
    pthread_mutex_unlock(&table->lock);
    return oldest;
}

static void evict(hs_table *table, size_t index)
{
    pthread_mutex_lock(&table->lock);

    hs_variant *variant = table->entries[index].variant;

    table->entries[index] = table->entries[--table->count];
    pthread_mutex_unlock(&table->lock);
    table->cache->bytes -= variant->own_bytes;
    hs_variant_release(variant);
}

/* A variant that is over the limit by itself is left alone in the cache. */
static void make_room(hs_table *table, size_t bytes)
{
    hs_cache *cache = table->cache;
    size_t index = 0;

    if (table->count - table->kept >= cache->most_variants && find_oldest(table, &index) != UINT64_MAX)
        evict(table, index);
    while (cache->bytes > 0 && cache->bytes + bytes > cache->most_bytes) {
        uint64_t oldest = UINT64_MAX;

        for (hs_table *each = cache->tables; each; each = each->next) {
            size_t at = 0;
            const uint64_t last_used = find_oldest(each, &at);

            if (last_used < oldest)
                oldest = last_used, table = each, index = at;
        }
        evict(table, index);
    }
}

hs_status hs_table_insert(hs_table *table, hs_variant *variant, const hs_givens *givens, bool is_kept,
                          hs_error *err)
{
    variant->info.is_listed = is_kept;
    if (!is_kept)
        make_room(table, variant->own_bytes);
    pthread_mutex_lock(&table->lock);

    entry *entries = reallocarray(table->entries, table->count + 1, sizeof *entries);

    if (entries) {
        entries[table->count++] = (entry){.variant = variant,
                                          .hash = hash_shapes(table, givens->shapes),
                                          .last_used = ++table->cache->clock};
        table->entries = entries;
        if (is_kept)
            table->kept++;
        else
            table->cache->bytes += variant->own_bytes;
    }
    pthread_mutex_unlock(&table->lock);
    if (!entries)
        hs_variant_release(variant);
    return entries ? HS_OK : hs_out_of_memory(err);
}

hs_variant **hs_table_variants(hs_table *table)
{
    pthread_mutex_lock(&table->lock);

    hs_variant **variants = calloc(table->count + 1, sizeof *variants);

    for (size_t i = 0; variants && i < table->count; i++) {
        variants[i] = table->entries[i].variant;
        variants[i]->references++;
    }
    pthread_mutex_unlock(&table->lock);
    return variants;
}

hs_variant *hs_table_kept(hs_table *table, size_t index)
{
    pthread_mutex_lock(&table->lock);

    hs_variant *variant = table->entries[index].variant;

    pthread_mutex_unlock(&table->lock);
    return variant;
}
