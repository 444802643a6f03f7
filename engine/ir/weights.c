#include "engine/ir/weights.h"

#include <stdalign.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/base/budget.h"
#include "engine/base/halves.h"
#include "engine/ir/compilation.h"
#include "engine/ir/origin.h"
#include "engine/ir/recipe.h"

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
    uint64_t serial, maker; /* the second is the serial number of a compilation */
    size_t bytes;
    hs_origin *origin; /* or NULL */

    /* These change only in the constant's turn, or under the store's lock while nobody has the turn. */
    void *plain;      /* NULL while only forms hold the data */
    uint64_t read_at; /* how many compilations had begun when one last read the plain data */
    form *_Atomic forms;
    atomic_bool pinned;
    hs_recipe *recipe; /* or NULL; it is taken away under the store's lock too */

    atomic_int recipe_depth;
    _Atomic hs_dtype narrowest; /* HS_NO_DTYPE until it is asked for */

    bool is_taken, is_untrimmed; /* under the store's lock */
    hs_constant *next_untrimmed;
};

/* Guards each origin's link to its constant, whose last reference may go on any thread. */
static pthread_mutex_t origin_lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t own_serial(void)
{
    return hs_compilation_current() ? hs_compilation_current()->serial : 0;
}

/* A small model stays in the cache, and would waste much of a huge page. */
static void *take(hs_store *store, size_t bytes, bool is_lasting)
{
    const size_t large_store = 16 << 20;
    void *data =
        is_lasting && store->bytes >= large_store ? hs_block_alloc_lasting(bytes) : hs_block_alloc(bytes);

    if (!data)
        return NULL;
    store->bytes += bytes;
    hs_block_prefault(data, bytes);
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
    hs_counted_free(held);
}

hs_constant *hs_constant_defer(hs_store *store, size_t bytes, hs_recipe *recipe, void **out_data)
{
    const bool is_plain = !recipe || bytes <= HS_SMALL_CONSTANT_BYTES;
    hs_constant *constant = hs_counted_array(1, sizeof *constant);

    if (!constant) {
        hs_recipe_release(recipe);
        return NULL;
    }
    *constant = (hs_constant){.references = 1,
                              .store = store,
                              .serial = store->constants_made++,
                              .maker = own_serial(),
                              .bytes = bytes,
                              .plain = is_plain ? take(store, bytes, false) : NULL,
                              .recipe = recipe,
                              .recipe_depth = recipe ? recipe->depth : 0};
    if (is_plain && !constant->plain) {
        hs_constant_release(constant);
        return NULL;
    }
    *out_data = constant->plain;
    return constant;
}

hs_constant *hs_constant_create(hs_store *store, size_t bytes, void **out_data)
{
    return hs_constant_defer(store, bytes, NULL, out_data);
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
    hs_recipe_release(constant->recipe);
    hs_counted_free(constant);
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

hs_recipe *hs_constant_recipe(hs_constant *constant)
{
    pthread_mutex_lock(&constant->store->lock);

    hs_recipe *recipe = constant->recipe ? hs_recipe_retain(constant->recipe) : NULL;

    pthread_mutex_unlock(&constant->store->lock);
    return recipe;
}

int hs_constant_recipe_depth(const hs_constant *constant)
{
    return constant->recipe_depth;
}

uint64_t hs_constant_serial(const hs_constant *constant)
{
    return constant->serial;
}

static bool stays_plain(const hs_constant *constant)
{
    return constant->bytes <= HS_SMALL_CONSTANT_BYTES || constant->pinned;
}

const void *hs_constant_peek(const hs_constant *constant)
{
    return stays_plain(constant) ? constant->plain : NULL;
}

static const form *exact_form(const hs_constant *constant)
{
    const form *held = constant->forms;

    while (held && !held->packer->unpack)
        held = held->next;
    return held;
}

/* Trimming, with the store's lock held */

static bool may_be_read_by_others(const hs_constant *constant)
{
    for (const hs_compilation *each = constant->store->compilations; each; each = each->next)
        if (each != hs_compilation_current() && each->serial <= constant->read_at)
            return true;
    return false;
}

static bool has_spare_plain(const hs_constant *constant)
{
    return constant->plain && !stays_plain(constant) && (constant->recipe || exact_form(constant));
}

static void trim_later(hs_constant *constant)
{
    if (constant->is_untrimmed)
        return;
    constant->is_untrimmed = true;
    constant->next_untrimmed = constant->store->untrimmed;
    constant->store->untrimmed = hs_constant_retain(constant);
}

/* Takes the turn of a constant that may now be trimmed, and its place in the list; or returns NULL. */
static hs_constant *next_to_trim(hs_store *store)
{
    hs_constant *found = NULL;

    pthread_mutex_lock(&store->lock);
    for (hs_constant **link = &store->untrimmed; *link; link = &(*link)->next_untrimmed) {
        if ((*link)->is_taken || may_be_read_by_others(*link))
            continue;
        found = *link;
        *link = found->next_untrimmed;
        found->is_untrimmed = false;
        found->is_taken = true;
        break;
    }
    pthread_mutex_unlock(&store->lock);
    return found;
}

void hs_store_trim(hs_store *store)
{
    for (hs_constant *constant; (constant = next_to_trim(store));) {
        if (has_spare_plain(constant))
            drop_plain(constant);
        hs_end_turn(store, &constant->is_taken);
        hs_constant_release(constant);
    }
    hs_block_end_series();
}

/* Reading and packing, in the constant's turn */

static hs_status make_plain(const hs_constant *constant, void *out, hs_error *err)
{
    const form *source = exact_form(constant);

    return source ? source->packer->unpack(source->layout, source->data, out, err)
                  : hs_recipe_compute(constant->recipe, out, err);
}

/* Once the data is held for good in some other way, so that the recipe's inputs can go. */
static void drop_recipe(hs_constant *constant)
{
    hs_recipe *recipe = constant->recipe;

    if (!recipe || !(constant->pinned || exact_form(constant)))
        return;
    pthread_mutex_lock(&constant->store->lock);
    constant->recipe = NULL;
    pthread_mutex_unlock(&constant->store->lock);
    constant->recipe_depth = 0;
    hs_recipe_release(recipe);
}

static hs_status unpack(hs_constant *constant, hs_error *err)
{
    if (constant->plain)
        return HS_OK;
    constant->plain = take(constant->store, constant->bytes, false);
    if (!constant->plain)
        return hs_out_of_memory(err);

    const hs_status status = make_plain(constant, constant->plain, err);

    if (status != HS_OK)
        drop_plain(constant);
    return status;
}

static void note_read(hs_constant *constant)
{
    hs_store *store = constant->store;

    pthread_mutex_lock(&store->lock);
    constant->read_at = store->compilations_begun;
    if (has_spare_plain(constant))
        trim_later(constant);
    pthread_mutex_unlock(&store->lock);
}

static hs_status read_plain(hs_constant *constant, bool pins, const void **out, hs_error *err)
{
    hs_store *store = constant->store;

    if (stays_plain(constant)) {
        *out = constant->plain;
        return HS_OK;
    }
    HS_TRY(hs_take_turn(store, &constant->is_taken, err));

    const hs_status status = unpack(constant, err);

    *out = constant->plain;
    if (status == HS_OK && pins)
        constant->pinned = true;
    drop_recipe(constant);
    note_read(constant);
    hs_end_turn(store, &constant->is_taken);
    return status;
}

hs_status hs_constant_read(hs_constant *constant, const void **out, hs_error *err)
{
    return read_plain(constant, false, out, err);
}

hs_status hs_constant_pin(hs_constant *constant, const void **out, hs_error *err)
{
    return read_plain(constant, true, out, err);
}

hs_status hs_constant_borrow(hs_constant *constant, hs_loan *out, hs_error *err)
{
    hs_status status = HS_OK;

    *out = (hs_loan){.data = hs_constant_peek(constant), .own = NULL, .bytes = constant->bytes};
    if (out->data)
        return HS_OK;
    HS_TRY(hs_take_turn(constant->store, &constant->is_taken, err));
    if (constant->plain) {
        out->data = constant->plain;
        note_read(constant);
    } else {
        out->data = out->own = hs_block_alloc(constant->bytes);
        if (out->own)
            hs_block_prefault(out->own, constant->bytes);
        status = out->own ? make_plain(constant, out->own, err) : hs_out_of_memory(err);
    }
    hs_end_turn(constant->store, &constant->is_taken);
    return status;
}

void hs_loan_end(hs_loan *loan)
{
    hs_block_free(loan->own, loan->bytes);
    *loan = (hs_loan){0};
}

hs_status hs_constant_narrowest(hs_constant *constant, hs_dtype *out, hs_error *err)
{
    hs_loan loan = {0};
    const hs_status status = constant->narrowest ? HS_OK : hs_constant_borrow(constant, &loan, err);

    if (status == HS_OK && loan.data)
        constant->narrowest = hs_narrowest_float(loan.data, constant->bytes / sizeof(float));
    hs_loan_end(&loan);
    *out = constant->narrowest;
    return status;
}

static const form *find_form(const hs_constant *constant, const hs_packer *packer, const void *layout)
{
    const form *held = constant->forms;

    while (held &&
           (held->packer != packer || (layout && memcmp(held->layout, layout, packer->layout_size) != 0)))
        held = held->next;
    return held;
}

static hs_status add_form(hs_constant *constant, const hs_packer *packer, const void *layout, size_t bytes,
                          const void *source, hs_error *err)
{
    if (!source) {
        HS_TRY(unpack(constant, err));
        source = constant->plain;
    }

    form *made = hs_counted_array(1, sizeof *made + packer->layout_size);

    if (!made)
        return hs_out_of_memory(err);
    *made = (form){.next = constant->forms,
                   .packer = packer,
                   .data = take(constant->store, bytes, true),
                   .bytes = bytes};
    memcpy(made->layout, layout, packer->layout_size);

    const hs_status status =
        made->data ? packer->pack(layout, source, made->data, err) : hs_out_of_memory(err);

    if (status == HS_OK)
        constant->forms = made;
    else
        free_form(constant->store, made);
    return status;
}

/* At once if it can, so that a load never holds all the weights twice. */
static void trim(hs_constant *constant)
{
    if (!has_spare_plain(constant))
        return;
    pthread_mutex_lock(&constant->store->lock);

    const bool must_wait = may_be_read_by_others(constant);

    if (must_wait)
        trim_later(constant);
    pthread_mutex_unlock(&constant->store->lock);
    if (!must_wait)
        drop_plain(constant);
}

hs_status hs_constant_pack_from(hs_constant *constant, const hs_packer *packer, const void *layout,
                                size_t bytes, const void *source, const void **out, hs_error *err)
{
    if (!find_form(constant, packer, layout)) {
        HS_TRY(hs_take_turn(constant->store, &constant->is_taken, err));

        /* Another compilation may have packed it while this one waited. */
        const hs_status status = find_form(constant, packer, layout)
                                     ? HS_OK
                                     : add_form(constant, packer, layout, bytes, source, err);

        drop_recipe(constant);
        trim(constant);
        hs_end_turn(constant->store, &constant->is_taken);
        HS_TRY(status);
    }
    *out = find_form(constant, packer, layout)->data;
    return HS_OK;
}

hs_status hs_constant_pack(hs_constant *constant, const hs_packer *packer, const void *layout, size_t bytes,
                           const void **out, hs_error *err)
{
    return hs_constant_pack_from(constant, packer, layout, bytes, NULL, out, err);
}

const void *hs_constant_held_layout(const hs_constant *constant, const hs_packer *packer)
{
    const form *held = packer ? find_form(constant, packer, NULL) : constant->forms;

    return held ? held->layout : NULL;
}

size_t hs_constant_bytes_if_own(const hs_constant *constant)
{
    if (constant->maker != own_serial())
        return 0;

    size_t bytes = sizeof *constant + HS_CACHE_LINE + (constant->plain ? constant->bytes : 0);

    for (const form *held = constant->forms; held; held = held->next)
        bytes += held->bytes;
    return bytes;
}
