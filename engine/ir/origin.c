#include "engine/ir/origin.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/hash.h"
#include "engine/ir/compilation.h"

static bool grow(hs_store *store)
{
    const size_t count = HS_MAX(4 * store->bucket_count, 256);
    hs_origin **buckets = calloc(count, sizeof *buckets);

    if (!buckets)
        return false;
    for (size_t i = 0; i < store->bucket_count; i++) {
        for (hs_origin *each = store->buckets[i], *next; each; each = next) {
            next = each->next;
            each->next = buckets[each->hash % count];
            buckets[each->hash % count] = each;
        }
    }
    free(store->buckets);
    store->buckets = buckets;
    store->bucket_count = count;
    return true;
}

static bool is_tracing(void)
{
    return hs_compilation_current() && hs_compilation_current()->is_tracing;
}

static hs_origin *find_or_add(hs_store *store, const void *key, size_t size)
{
    if (store->origin_count == store->bucket_count && !grow(store))
        return NULL;

    const uint64_t hash = hs_hash_bytes(0, key, size);
    hs_origin **bucket = &store->buckets[hash % store->bucket_count];

    for (hs_origin *each = *bucket; each; each = each->next)
        if (each->hash == hash && each->size == size && memcmp(each->key, key, size) == 0)
            return each;

    hs_origin *added = malloc(sizeof *added + size);

    if (!added)
        return NULL;
    *added = (hs_origin){.next = *bucket, .constant = NULL, .hash = hash, .size = size};
    memcpy(added->key, key, size);
    store->origin_count++;
    return *bucket = added;
}

hs_origin *hs_origin_named(hs_store *store, const void *key, size_t size)
{
    if (!is_tracing())
        return NULL;
    pthread_mutex_lock(&store->lock);

    hs_origin *origin = find_or_add(store, key, size);

    pthread_mutex_unlock(&store->lock);
    return origin;
}

/* Each part has its size before it, so that no two lists of parts make one key. */
static void put(FILE *key, const void *data, size_t size)
{
    fwrite(&size, sizeof size, 1, key);
    if (data)
        fwrite(data, 1, size, key);
}

/* A small constant is known by its content, and a large one by its origin. */
static bool put_input(FILE *key, const hs_value *input)
{
    if (!input) {
        put(key, NULL, 0);
        return true;
    }
    if (!input->constant)
        return false;

    const size_t bytes = hs_value_bytes(input);
    const hs_origin *origin = hs_constant_origin(input->constant);

    put(key, &input->dtype, sizeof input->dtype);
    put(key, input->shape.dims, (size_t)input->shape.rank * sizeof *input->shape.dims);
    if (bytes <= HS_SMALL_CONSTANT_BYTES)
        put(key, hs_constant_peek(input->constant), bytes);
    else
        put(key, &origin, sizeof origin);
    return bytes <= HS_SMALL_CONSTANT_BYTES || origin;
}

hs_origin *hs_origin_of_fold(hs_store *store, const hs_node *node, int output)
{
    const int place[] = {output, node->output_count};
    char *bytes = NULL;
    size_t size = 0;
    FILE *key = is_tracing() ? open_memstream(&bytes, &size) : NULL;
    bool is_known = true;

    if (!key)
        return NULL;
    put(key, &node->op, sizeof node->op);
    put(key, place, sizeof place);
    for (const hs_attr *attr = node->op->attrs; attr && attr->name; attr++) {
        size_t attr_size;
        const void *value = hs_attr_bytes(attr, node->attrs, &attr_size);

        put(key, value, attr_size);
    }
    for (int i = 0; i < node->input_count && is_known; i++)
        is_known = put_input(key, node->inputs[i]);
    if (ferror(key) | fclose(key))
        is_known = false;

    hs_origin *origin = is_known ? hs_origin_named(store, bytes, size) : NULL;

    free(bytes);
    return origin;
}

void hs_origins_free(hs_store *store)
{
    for (size_t i = 0; i < store->bucket_count; i++) {
        for (hs_origin *each = store->buckets[i], *next; each; each = next) {
            next = each->next;
            free(each);
        }
    }
    free(store->buckets);
}
