#include "engine/runtime/variant_cache.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"

typedef struct hs_variant_cache_entry {
    hs_variant *variant;
    uint64_t hash, last_used, uses;
} entry;

void hs_variant_cache_init(hs_variant_cache *cache, const hs_graph *graph, hs_variant_budget *budget)
{
    *cache = (hs_variant_cache){
        .graph = graph, .budget = budget, .next = budget->caches, .lock = PTHREAD_MUTEX_INITIALIZER};
    budget->caches = cache;
}

void hs_variant_cache_free(hs_variant_cache *cache)
{
    if (!cache->graph)
        return;
    for (size_t i = 0; i < cache->count; i++)
        hs_variant_release(cache->entries[i].variant);
    free(cache->entries);
    pthread_mutex_destroy(&cache->lock);
}

/* Values are only compared: they seldom differ unless a shape does. */
static uint64_t hash_shapes(const hs_variant_cache *cache, const hs_shape *shapes)
{
    uint64_t hash = 0;

    for (int i = 0; i < cache->graph->input_count; i++)
        for (int axis = 0; axis < shapes[i].rank; axis++)
            hash = hs_hash_word(hash, (uint64_t)shapes[i].dims[axis]);
    return hash;
}

static bool matches(const hs_variant *variant, const hs_input_shapes *input_shapes)
{
    for (int i = 0; i < variant->graph->input_count; i++) {
        const hs_tensor *input = &variant->info.inputs[i];

        if (!hs_shape_equal(&input->shape, &input_shapes->shapes[i]) ||
            (input->data && memcmp(input->data, input_shapes->shape_tensors[i], hs_tensor_bytes(input)) != 0))
            return false;
    }
    return true;
}

hs_variant *hs_variant_cache_find(hs_variant_cache *cache, const hs_input_shapes *input_shapes)
{
    const uint64_t hash = hash_shapes(cache, input_shapes->shapes);
    hs_variant *found = NULL;

    pthread_mutex_lock(&cache->lock);
    for (size_t i = 0; i < cache->count && !found; i++) {
        entry *each = &cache->entries[i];

        if (each->hash == hash && matches(each->variant, input_shapes)) {
            each->last_used = ++cache->budget->clock;
            each->uses++;
            found = each->variant;
            found->references++;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return found;
}

/* The cached entry that should go first, and when it was last used; or UINT64_MAX if there is none. */
static uint64_t find_oldest(hs_variant_cache *cache, size_t *out_index)
{
    uint64_t oldest = UINT64_MAX;
    size_t used_once = 0;

    pthread_mutex_lock(&cache->lock);
    for (size_t i = cache->kept; i < cache->count; i++)
        used_once += cache->entries[i].uses <= 1;

    const uint64_t most_uses = 2 * used_once >= cache->count - cache->kept ? 1 : UINT64_MAX;

    for (size_t i = cache->kept; i < cache->count; i++) {
        if (cache->entries[i].uses <= most_uses && cache->entries[i].last_used < oldest) {
            oldest = cache->entries[i].last_used;
            *out_index = i;
        }
    }
    pthread_mutex_unlock(&cache->lock);
    return oldest;
}

static void evict(hs_variant_cache *cache, size_t index)
{
    pthread_mutex_lock(&cache->lock);

    hs_variant *variant = cache->entries[index].variant;

    cache->entries[index] = cache->entries[--cache->count];
    pthread_mutex_unlock(&cache->lock);
    cache->budget->bytes -= variant->own_bytes;
    hs_variant_release(variant);
}

/* A variant that is over the limit by itself is left alone in the cache. */
static void make_room(hs_variant_cache *cache, size_t bytes)
{
    hs_variant_budget *budget = cache->budget;
    size_t index = 0;

    if (cache->count - cache->kept >= budget->most_variants && find_oldest(cache, &index) != UINT64_MAX)
        evict(cache, index);
    while (budget->bytes > 0 && budget->bytes + bytes > budget->most_bytes) {
        uint64_t oldest = UINT64_MAX;

        for (hs_variant_cache *each = budget->caches; each; each = each->next) {
            size_t at = 0;
            const uint64_t last_used = find_oldest(each, &at);

            if (last_used < oldest)
                oldest = last_used, cache = each, index = at;
        }
        evict(cache, index);
    }
}

hs_status hs_variant_cache_insert(hs_variant_cache *cache, hs_variant *variant,
                                  const hs_input_shapes *input_shapes, bool is_kept, hs_error *err)
{
    variant->info.is_listed = is_kept;
    if (!is_kept)
        make_room(cache, variant->own_bytes);
    pthread_mutex_lock(&cache->lock);

    entry *entries = reallocarray(cache->entries, cache->count + 1, sizeof *entries);

    if (entries) {
        entries[cache->count++] = (entry){.variant = variant,
                                          .hash = hash_shapes(cache, input_shapes->shapes),
                                          .last_used = ++cache->budget->clock};
        cache->entries = entries;
        if (is_kept)
            cache->kept++;
        else
            cache->budget->bytes += variant->own_bytes;
    }
    pthread_mutex_unlock(&cache->lock);
    if (!entries)
        hs_variant_release(variant);
    return entries ? HS_OK : hs_out_of_memory(err);
}

hs_variant **hs_variant_cache_list(hs_variant_cache *cache)
{
    pthread_mutex_lock(&cache->lock);

    hs_variant **variants = calloc(cache->count + 1, sizeof *variants);

    for (size_t i = 0; variants && i < cache->count; i++) {
        variants[i] = cache->entries[i].variant;
        variants[i]->references++;
    }
    pthread_mutex_unlock(&cache->lock);
    return variants;
}

hs_variant *hs_variant_cache_kept(hs_variant_cache *cache, size_t index)
{
    pthread_mutex_lock(&cache->lock);

    hs_variant *variant = cache->entries[index].variant;

    pthread_mutex_unlock(&cache->lock);
    return variant;
}
