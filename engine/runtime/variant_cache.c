#include "engine/runtime/variant_cache.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/budget.h"
#include "engine/base/hash.h"
#include "engine/ir/compilation.h"

enum {
    SHARE_OF_BUDGET = 4 /* all cached variants together hold at most a quarter */
};

typedef struct hs_variant_cache_entry {
    hs_variant *variant;
    uint64_t hash, last_used, uses;
} entry;

/* Shapes that some thread is compiling. */
typedef struct hs_pending_shapes {
    struct hs_pending_shapes *next;
    const hs_input_shapes *input_shapes;
} pending;

/* The cached variants of all models, in the order in which they came or were last passed over. Its lock is
 * held to add or remove an entry, and is taken before a cache's. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_released;
    hs_variant *first, *last;
    size_t count;
    atomic_size_t bytes;
} all = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_released = PTHREAD_COND_INITIALIZER};

static void enqueue(hs_variant *variant)
{
    variant->cached.before = all.last;
    variant->cached.after = NULL;
    *(all.last ? &all.last->cached.after : &all.first) = variant;
    all.last = variant;
    all.count++;
    all.bytes += variant->own_bytes;
}

static void dequeue(const hs_variant *variant)
{
    hs_variant *before = variant->cached.before, *after = variant->cached.after;

    *(before ? &before->cached.after : &all.first) = after;
    *(after ? &after->cached.before : &all.last) = before;
    all.count--;
    all.bytes -= variant->own_bytes;
}

/* Looking up */

/* Values are only compared: they seldom differ unless a shape does. */
static uint64_t hash_shapes(const hs_variant_cache *cache, const hs_shape *shapes)
{
    uint64_t hash = 0;

    for (int i = 0; i < cache->graph->input_count; i++)
        for (int axis = 0; axis < shapes[i].rank; axis++)
            hash = hs_hash_word(hash, (uint64_t)shapes[i].dims[axis]);
    return hash;
}

static bool is_input(const hs_tensor *input, const hs_input_shapes *input_shapes, int index)
{
    return hs_shape_equal(&input->shape, &input_shapes->shapes[index]) &&
           (!input->data ||
            memcmp(input->data, input_shapes->shape_tensors[index], hs_tensor_bytes(input)) == 0);
}

static bool matches(const hs_variant_cache *cache, const hs_variant *variant,
                    const hs_input_shapes *input_shapes)
{
    for (int i = 0; i < cache->graph->input_count; i++)
        if (!is_input(&variant->info.inputs[i], input_shapes, i))
            return false;
    return true;
}

static bool are_same(const hs_variant_cache *cache, const hs_input_shapes *a, const hs_input_shapes *b)
{
    for (int i = 0; i < cache->graph->input_count; i++) {
        const hs_tensor input = {.dtype = cache->graph->inputs[i]->dtype,
                                 .shape = a->shapes[i],
                                 .data = a->shape_tensors ? (void *)a->shape_tensors[i] : NULL};

        if (!is_input(&input, b, i))
            return false;
    }
    return true;
}

static bool is_pending(const hs_variant_cache *cache, const hs_input_shapes *input_shapes)
{
    for (const pending *each = cache->pending; each; each = each->next)
        if (are_same(cache, each->input_shapes, input_shapes))
            return true;
    return false;
}

/* With the cache's lock held. */
static hs_variant *find(hs_variant_cache *cache, const hs_input_shapes *input_shapes)
{
    const uint64_t hash = hash_shapes(cache, input_shapes->shapes);

    for (size_t i = 0; i < cache->count; i++) {
        entry *each = &cache->entries[i];

        if (each->hash == hash && matches(cache, each->variant, input_shapes)) {
            each->last_used = ++cache->budget->clock;
            each->uses++;
            atomic_store_explicit(&each->variant->cached.was_used, true, memory_order_relaxed);
            each->variant->references++;
            return each->variant;
        }
    }
    return NULL;
}

hs_variant *hs_variant_cache_find(hs_variant_cache *cache, const hs_input_shapes *input_shapes)
{
    pthread_mutex_lock(&cache->lock);

    hs_variant *found = find(cache, input_shapes);

    pthread_mutex_unlock(&cache->lock);
    return found;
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

/* Choosing what to evict, with the lock of `all` held */

/* The cached entry that should go first. It has no variant if there is none. */
static entry oldest_in(hs_variant_cache *cache)
{
    entry oldest = {.last_used = UINT64_MAX};
    size_t used_once = 0;

    pthread_mutex_lock(&cache->lock);
    for (size_t i = cache->kept; i < cache->count; i++)
        used_once += cache->entries[i].uses <= 1;

    const uint64_t most_uses = 2 * used_once >= cache->count - cache->kept ? 1 : UINT64_MAX;

    for (size_t i = cache->kept; i < cache->count; i++)
        if (cache->entries[i].uses <= most_uses && cache->entries[i].last_used < oldest.last_used)
            oldest = cache->entries[i];
    pthread_mutex_unlock(&cache->lock);
    return oldest;
}

static hs_variant *oldest_of_model(const hs_variant_budget *budget)
{
    entry oldest = {.last_used = UINT64_MAX};

    for (hs_variant_cache *each = budget->caches; each; each = each->next) {
        const entry own = oldest_in(each);

        if (own.last_used < oldest.last_used)
            oldest = own;
    }
    return oldest.variant;
}

/* The clock algorithm, which spares a look-up the shared lock. Evicting a variant in use frees nothing. */
static hs_variant *oldest_of_all(void)
{
    for (size_t looks = 2 * all.count; looks > 0 && all.first; looks--) {
        hs_variant *variant = all.first;

        if (!atomic_exchange(&variant->cached.was_used, false) && variant->references == 1)
            return variant;
        dequeue(variant);
        enqueue(variant);
    }
    return NULL;
}

/* A variant that is over a limit by itself is left alone in the cache. */
static hs_variant *in_the_way(hs_variant_cache *cache, size_t bytes)
{
    const hs_variant_budget *budget = cache->budget;

    if (cache->count > cache->kept && cache->count - cache->kept >= budget->most_variants)
        return oldest_in(cache).variant;
    if (budget->bytes > 0 && budget->bytes + bytes > budget->most_bytes)
        return oldest_of_model(budget);
    return all.bytes + bytes > hs_memory_limit() / SHARE_OF_BUDGET ? oldest_of_all() : NULL;
}

/* It lets go of the lock of `all` while it frees the variant. */
static void evict(hs_variant *variant)
{
    hs_variant_cache *cache = variant->cached.in;
    hs_variant_budget *budget = cache->budget;
    size_t index = cache->kept;

    pthread_mutex_lock(&cache->lock);
    while (cache->entries[index].variant != variant)
        index++;
    cache->entries[index] = cache->entries[--cache->count];
    pthread_mutex_unlock(&cache->lock);
    dequeue(variant);
    budget->bytes -= variant->own_bytes;
    budget->record_bytes -= variant->record_bytes;
    budget->being_released++;
    pthread_mutex_unlock(&all.lock);
    hs_variant_release(variant);
    pthread_mutex_lock(&all.lock);
    budget->being_released--;
    pthread_cond_broadcast(&all.has_released);
}

static bool evict_any(void)
{
    pthread_mutex_lock(&all.lock);

    hs_variant *variant = oldest_of_all();
    const bool is_found = variant != NULL;

    if (is_found)
        evict(variant);
    pthread_mutex_unlock(&all.lock);
    return is_found;
}

size_t hs_cached_variant_bytes(void)
{
    return all.bytes;
}

/* Adding */

static hs_status insert(hs_variant_cache *cache, hs_variant *variant, const hs_input_shapes *input_shapes,
                        bool is_kept, hs_error *err)
{
    hs_variant_budget *budget = cache->budget;

    variant->info.is_listed = is_kept;
    variant->cached.in = cache;
    pthread_mutex_lock(&all.lock);
    for (hs_variant *old; !is_kept && (old = in_the_way(cache, variant->own_bytes));)
        evict(old);
    pthread_mutex_lock(&cache->lock);

    entry *entries = reallocarray(cache->entries, cache->count + 1, sizeof *entries);

    if (entries) {
        entries[cache->count++] = (entry){.variant = variant,
                                          .hash = hash_shapes(cache, input_shapes->shapes),
                                          .last_used = ++budget->clock,
                                          .uses = 1};
        cache->entries = entries;
        variant->references++;
        budget->record_bytes += variant->record_bytes;
        if (is_kept) {
            cache->kept++;
        } else {
            budget->bytes += variant->own_bytes;
            enqueue(variant);
        }
    }
    pthread_mutex_unlock(&cache->lock);
    pthread_mutex_unlock(&all.lock);
    return entries ? HS_OK : hs_out_of_memory(err);
}

/* Gives the variant if another thread compiles it meanwhile. Otherwise it marks the shapes as pending. */
static hs_status find_or_mark(hs_variant_cache *cache, pending *mark, hs_variant **out, hs_error *err)
{
    hs_status status = HS_OK;

    pthread_mutex_lock(&cache->lock);
    while (status == HS_OK && !(*out = find(cache, mark->input_shapes)) &&
           is_pending(cache, mark->input_shapes))
        status = hs_compilation_wait(&cache->has_compiled, &cache->lock, err);
    if (status == HS_OK && !*out) {
        mark->next = cache->pending;
        cache->pending = mark;
    }
    pthread_mutex_unlock(&cache->lock);
    return status;
}

static void unmark(hs_variant_cache *cache, const pending *mark)
{
    pthread_mutex_lock(&cache->lock);

    pending **link = &cache->pending;

    while (*link != mark)
        link = &(*link)->next;
    *link = mark->next;
    pthread_cond_broadcast(&cache->has_compiled);
    pthread_mutex_unlock(&cache->lock);
}

hs_status hs_variant_cache_get(hs_variant_cache *cache, const hs_input_shapes *input_shapes, bool is_kept,
                               hs_variant_maker *make, const void *context, hs_variant **out, hs_error *err)
{
    pending mark = {.input_shapes = input_shapes};
    hs_variant *variant = NULL;

    HS_TRY(find_or_mark(cache, &mark, out, err));
    if (*out)
        return HS_OK;

    hs_status status = make(context, input_shapes, &variant, err);

    if (status == HS_OK)
        status = insert(cache, variant, input_shapes, is_kept, err);
    unmark(cache, &mark);
    if (status == HS_OK)
        *out = variant;
    else
        hs_variant_release(variant);
    return status;
}

/* Starting and ending */

void hs_variant_cache_init(hs_variant_cache *cache, const hs_graph *graph, hs_variant_budget *budget)
{
    *cache = (hs_variant_cache){.graph = graph,
                                .budget = budget,
                                .next = budget->caches,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_compiled = PTHREAD_COND_INITIALIZER};
    budget->caches = cache;
    hs_memory_set_evictor(evict_any);
}

void hs_variant_cache_free(hs_variant_cache *cache)
{
    if (!cache->graph)
        return;
    pthread_mutex_lock(&all.lock);
    for (size_t i = cache->kept; i < cache->count; i++)
        dequeue(cache->entries[i].variant);
    /* A variant that another thread has just evicted still needs its model. */
    while (cache->budget->being_released > 0)
        pthread_cond_wait(&all.has_released, &all.lock);
    pthread_mutex_unlock(&all.lock);
    for (size_t i = 0; i < cache->count; i++)
        hs_variant_release(cache->entries[i].variant);
    free(cache->entries);
    pthread_cond_destroy(&cache->has_compiled);
    pthread_mutex_destroy(&cache->lock);
}
