#include "engine/ir/weights.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/ir/origin.h"

typedef struct form {
    struct form *next;
    const hs_packer *packer;
    void *data;
    size_t bytes;
    alignas(max_align_t) char layout[];
} form;

struct hs_constant {
    atomic_size_t references;
    hs_store *store;
    uint64_t serial;
    size_t bytes;
    void *plain; /* NULL while only forms hold the data */
    bool pinned;
    form *forms;
    hs_origin *origin; /* or NULL */
};

/* Guards each origin's link to its constant, whose last reference may go on any thread. */
static pthread_mutex_t origin_lock = PTHREAD_MUTEX_INITIALIZER;

void hs_store_lock(hs_store *store)
{
    pthread_mutex_lock(&store->lock);
    store->deadline_ns = store->longest_compile_ns ? hs_now_ns() + store->longest_compile_ns : 0;
}

void hs_store_unlock(hs_store *store)
{
    store->deadline_ns = 0;
    pthread_mutex_unlock(&store->lock);
}

hs_status hs_store_check_time(const hs_store *store, hs_error *err)
{
    if (store->deadline_ns == 0 || hs_now_ns() < store->deadline_ns)
        return HS_OK;
    return hs_fail(err, HS_CANCELLED, "compiling took more than the limit of %g s",
                   (double)store->longest_compile_ns / 1e9);
}

static void *take(hs_store *store, size_t bytes)
{
    void *data = hs_block_alloc(bytes);

    if (data)
        store->bytes += bytes;
    return data;
}

static void give_back(hs_store *store, void *data, size_t bytes)
{
    if (data)
        store->bytes -= bytes;
    hs_block_free(data, bytes);
}

static void drop_plain(hs_constant *constant)
{
    give_back(constant->store, constant->plain, constant->bytes);
    constant->plain = NULL;
}

static void free_form(hs_store *store, form *held)
{
    give_back(store, held->data, held->bytes);
    free(held);
}

hs_constant *hs_constant_create(hs_store *store, size_t bytes, void **out_data)
{
    hs_constant *constant = malloc(sizeof *constant);

    if (!constant)
        return NULL;
    *constant = (hs_constant){.references = 1,
                              .store = store,
                              .serial = store->constants_made++,
                              .bytes = bytes,
                              .plain = take(store, bytes)};
    if (!constant->plain) {
        free(constant);
        return NULL;
    }
    *out_data = constant->plain;
    return constant;
}

hs_constant *hs_constant_retain(hs_constant *constant)
{
    constant->references++;
    return constant;
}

void hs_constant_release(hs_constant *constant)
{
    if (!constant || --constant->references > 0)
        return;
    if (constant->origin) {
        pthread_mutex_lock(&origin_lock);
        if (constant->origin->constant == constant)
            constant->origin->constant = NULL;
        pthread_mutex_unlock(&origin_lock);
    }
    for (form *held = constant->forms, *next; held; held = next) {
        next = held->next;
        free_form(constant->store, held);
    }
    drop_plain(constant);
    free(constant);
}

hs_constant *hs_constant_from(hs_origin *origin)
{
    if (!origin)
        return NULL;
    pthread_mutex_lock(&origin_lock);

    hs_constant *constant = origin->constant;
    size_t references = constant ? constant->references : 0;

    /* One that has no references left is about to be freed. */
    while (references > 0 &&
           !atomic_compare_exchange_weak(&constant->references, &references, references + 1))
        continue;
    pthread_mutex_unlock(&origin_lock);
    return references > 0 ? constant : NULL;
}

void hs_constant_set_origin(hs_constant *constant, hs_origin *origin)
{
    if (!origin)
        return;
    constant->origin = origin;
    pthread_mutex_lock(&origin_lock);
    origin->constant = constant;
    pthread_mutex_unlock(&origin_lock);
}

const hs_origin *hs_constant_origin(const hs_constant *constant)
{
    return constant->origin;
}

uint64_t hs_constant_serial(const hs_constant *constant)
{
    return constant->serial;
}

const void *hs_constant_peek(const hs_constant *constant)
{
    return constant->bytes <= HS_SMALL_CONSTANT_BYTES || constant->pinned ? constant->plain : NULL;
}

static const form *exact_form(const hs_constant *constant)
{
    const form *held = constant->forms;

    while (held && !held->packer->unpack)
        held = held->next;
    return held;
}

hs_status hs_constant_read(hs_constant *constant, const void **out, hs_error *err)
{
    if (!constant->plain) {
        const form *source = exact_form(constant);

        constant->plain = take(constant->store, constant->bytes);
        if (!constant->plain)
            return hs_out_of_memory(err);

        hs_status status = source->packer->unpack(source->layout, source->data, constant->plain, err);

        if (status != HS_OK) {
            drop_plain(constant);
            return status;
        }
    }
    *out = constant->plain;
    return HS_OK;
}

hs_status hs_constant_pin(hs_constant *constant, const void **out, hs_error *err)
{
    HS_TRY(hs_constant_read(constant, out, err));
    /* Only once, since late steps read it with no lock. */
    if (!constant->pinned)
        constant->pinned = true;
    return HS_OK;
}

size_t hs_constant_bytes_if_since(const hs_constant *constant, uint64_t constants_made)
{
    size_t bytes = sizeof *constant + (constant->plain ? constant->bytes : 0);

    for (const form *held = constant->forms; held; held = held->next)
        bytes += held->bytes;
    return constant->serial >= constants_made ? bytes : 0;
}

void hs_constant_trim(hs_constant *constant)
{
    if (!constant->pinned && constant->bytes > HS_SMALL_CONSTANT_BYTES && exact_form(constant))
        drop_plain(constant);
}

static hs_status add_form(hs_constant *constant, const hs_packer *packer, const void *layout, size_t bytes,
                          hs_error *err)
{
    const void *plain;

    HS_TRY(hs_constant_read(constant, &plain, err));

    form *made = malloc(sizeof *made + packer->layout_size);

    if (!made)
        return hs_out_of_memory(err);
    *made = (form){
        .next = constant->forms, .packer = packer, .data = take(constant->store, bytes), .bytes = bytes};
    memcpy(made->layout, layout, packer->layout_size);

    hs_status status = made->data ? packer->pack(layout, plain, made->data, err) : hs_out_of_memory(err);

    if (status != HS_OK) {
        free_form(constant->store, made);
        return status;
    }
    constant->forms = made;
    /* At once, so that a load never holds all the weights twice. */
    hs_constant_trim(constant);
    return HS_OK;
}

hs_status hs_constant_pack(hs_constant *constant, const hs_packer *packer, const void *layout, size_t bytes,
                           const void **out, hs_error *err)
{
    for (const form *held = constant->forms; held; held = held->next) {
        if (held->packer == packer && memcmp(held->layout, layout, packer->layout_size) == 0) {
            *out = held->data;
            return HS_OK;
        }
    }
    HS_TRY(add_form(constant, packer, layout, bytes, err));
    *out = constant->forms->data;
    return HS_OK;
}

const void *hs_constant_held_layout(const hs_constant *constant, const hs_packer *packer)
{
    for (const form *held = constant->forms; held; held = held->next)
        if (held->packer == packer)
            return held->layout;
    return NULL;
}
