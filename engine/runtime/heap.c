#include "engine/runtime/heap.h"

#include "engine/base/asan.h"

/* It heads its block, whose data is a power of two long. Pages that are never written cost nothing. */
struct hs_lease {
    hs_lease *next, *next_idle;
    size_t bytes, references;
    int size_class;
};
_Static_assert(sizeof(hs_lease) <= HS_CACHE_LINE, "a lease must fit before its data");

static size_t block_bytes(int size_class)
{
    return HS_CACHE_LINE + ((size_t)1 << size_class);
}

static void free_idle_blocks(hs_heap *heap)
{
    for (hs_lease **link = &heap->all, *lease; (lease = *link);) {
        if (lease->references > 0) {
            link = &lease->next;
            continue;
        }
        *link = lease->next;
        heap->idle[lease->size_class] = NULL;
        heap->held -= block_bytes(lease->size_class);
        hs_block_free(lease, block_bytes(lease->size_class));
    }
}

static hs_lease *new_block(hs_heap *heap, int size_class, size_t limit)
{
    if (heap->held + block_bytes(size_class) > limit)
        free_idle_blocks(heap);

    hs_lease *lease = hs_block_alloc(block_bytes(size_class));

    if (lease) {
        *lease = (hs_lease){.next = heap->all, .size_class = size_class};
        hs_asan_set_accessible(hs_lease_data(lease), (size_t)1 << size_class, false);
        heap->all = lease;
        heap->held += block_bytes(size_class);
    }
    return lease;
}

hs_status hs_heap_take(hs_heap *heap, size_t bytes, size_t others, size_t limit, hs_lease **out,
                       hs_error *err)
{
    const size_t taken = heap->used + others;
    int size_class = 6;

    if (bytes > SIZE_MAX / 4 || taken + bytes > limit)
        return hs_fail(err, HS_TOO_LARGE,
                       "it needs %zu bytes of memory on top of %zu, and the limit for a run is %zu", bytes,
                       taken, limit);
    while ((size_t)1 << size_class < bytes)
        size_class++;

    hs_lease *lease = heap->idle[size_class];

    if (lease)
        heap->idle[size_class] = lease->next_idle;
    else
        lease = new_block(heap, size_class, limit - others);
    if (!lease)
        return hs_fail(err, HS_NO_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
    hs_asan_set_accessible(hs_lease_data(lease), bytes, true);
    lease->bytes = bytes;
    lease->references = 1;
    heap->used += bytes;
    *out = lease;
    return HS_OK;
}

void *hs_lease_data(hs_lease *lease)
{
    return (char *)lease + HS_CACHE_LINE;
}

void hs_lease_retain(hs_lease *lease)
{
    if (lease)
        lease->references++;
}

void hs_lease_release(hs_heap *heap, hs_lease *lease)
{
    if (!lease || --lease->references > 0)
        return;
    hs_asan_spoil(hs_lease_data(lease), lease->bytes);
    heap->used -= lease->bytes;
    lease->next_idle = heap->idle[lease->size_class];
    heap->idle[lease->size_class] = lease;
}

void hs_heap_reset(hs_heap *heap)
{
    for (hs_lease *lease = heap->all; lease; lease = lease->next) {
        if (lease->references > 0) {
            lease->references = 1;
            hs_lease_release(heap, lease);
        }
    }
}

void hs_heap_free(hs_heap *heap)
{
    hs_heap_reset(heap);
    free_idle_blocks(heap);
}
