/* weights.h - the weight store: each constant's bytes, held once in every layout that a kernel has asked for.
 *
 * A constant starts with plain data. Once it has a packed form that can be unpacked exactly, and nothing runs
 * on the plain data, the plain data is freed. It is unpacked again if a later compile needs it. A deferred
 * constant starts with a recipe instead (recipe.h), which serves as such a form until there is another.
 *
 * Ownership: graphs hold references to constants. A store outlives its constants.
 * Threads:   any. The store's lock is held only briefly, and a compilation waits only for one that is packing
 *            or unpacking the very constant that it needs. Packed and pinned data never move, so workers read
 *            them with no lock. */
#ifndef HS_IR_WEIGHTS_H
#define HS_IR_WEIGHTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "hotshape/base.h"
#include "hotshape/delegate.h"

typedef struct hs_origin hs_origin;

typedef struct hs_constant hs_constant;

typedef struct hs_recipe hs_recipe;

typedef struct hs_store {
    uint64_t longest_compile_ns; /* 0 for no limit */
    atomic_size_t bytes;
    _Atomic uint64_t constants_made;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t turn_ended;
    struct hs_compilation *compilations; /* those in progress */
    uint64_t compilations_begun;
    hs_constant *untrimmed; /* those whose plain data may go once no compilation can be reading it */
    bool is_in_delegate;    /* a turn, since delegates expect one call at a time for a model */
    hs_origin **buckets;    /* see origin.h */
    size_t bucket_count, origin_count;
} hs_store;

/* Frees the plain data that was unpacked, or kept, for compilations that have ended. */
void hs_store_trim(hs_store *store);

/* The caller fills *out_data. NULL if there is no memory. */
hs_constant *hs_constant_create(hs_store *store, size_t bytes, void **out_data);
/* Takes over `recipe`, even if it returns NULL for want of memory. A small constant is not deferred: it is
 * given *out_data, which the caller fills. For any other, that is NULL. */
hs_constant *hs_constant_defer(hs_store *store, size_t bytes, hs_recipe *recipe, void **out_data);
hs_constant *hs_constant_retain(hs_constant *constant);
void hs_constant_release(hs_constant *constant);

/* A new reference to the constant that has this origin, or NULL if it no longer exists. `origin` may be
 * NULL. */
hs_constant *hs_constant_from(hs_origin *origin);
/* Records the origin of a constant that has just been filled. `origin` may be NULL. */
void hs_constant_set_origin(hs_constant *constant, hs_origin *origin);
const hs_origin *hs_constant_origin(const hs_constant *constant);
/* A new reference to its recipe, or NULL. */
hs_recipe *hs_constant_recipe(hs_constant *constant);
/* That of its recipe, or 0. */
int hs_constant_recipe_depth(const hs_constant *constant);
/* How many constants its store had made before it. */
uint64_t hs_constant_serial(const hs_constant *constant);

enum {
    HS_SMALL_CONSTANT_BYTES = 4096
};

/* The data of a small or pinned constant, which always stays plain; NULL for any other. */
const void *hs_constant_peek(const hs_constant *constant);
/* Gives the plain data, which is valid until this compilation packs the constant, or ends. */
hs_status hs_constant_read(hs_constant *constant, const void **out, hs_error *err);

typedef struct hs_loan {
    const void *data;
    void *own; /* NULL if the data is the constant's */
    size_t bytes;
} hs_loan;

/* As hs_constant_read, but data that has to be made lasts only until hs_loan_end, so that a pass over all the
 * weights never holds them all. The loan must be ended even if this fails. */
hs_status hs_constant_borrow(hs_constant *constant, hs_loan *out, hs_error *err);
void hs_loan_end(hs_loan *loan);

/* For FP32 data: BF16 or FP16 if that type holds every element exactly, and otherwise FP32. */
hs_status hs_constant_narrowest(hs_constant *constant, hs_dtype *out, hs_error *err);

/* Gives the plain data, and keeps it for as long as the constant lives. */
hs_status hs_constant_pin(hs_constant *constant, const void **out, hs_error *err);
/* Gives the packed form with this layout, making it if it is new. It is valid for as long as the constant
 * lives. */
hs_status hs_constant_pack(hs_constant *constant, const hs_packer *packer, const void *layout, size_t bytes,
                           const void **out, hs_error *err);
/* As hs_constant_pack, but unless `source` is NULL the packer is given that, and no plain data is made. */
hs_status hs_constant_pack_from(hs_constant *constant, const hs_packer *packer, const void *layout,
                                size_t bytes, const void *source, const void **out, hs_error *err);
const void *hs_constant_held_layout(const hs_constant *constant, const hs_packer *packer);
/* The memory that the constant holds in all its forms, if this thread's compilation made it. Otherwise 0. */
size_t hs_constant_bytes_if_own(const hs_constant *constant);

#endif
