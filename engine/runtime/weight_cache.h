/* weight_cache.h - a weight store and the delegates' own, which the methods of one program share.
 *
 * Ownership: each model holds a reference.
 * Threads:   any may open or close one. */
#ifndef HS_RUNTIME_WEIGHT_CACHE_H
#define HS_RUNTIME_WEIGHT_CACHE_H

#include "engine/base/file.h"
#include "engine/ir/weights.h"
#include "hotshape/engine.h"

typedef struct hs_weight_cache {
    hs_store store;
    atomic_size_t users;

    bool is_shared;
    hs_file_identity file;
    /* A packed form leads back into the delegate's model, so that is shared too. It is opened under the
     * store's lock, by the first user, and closed with the weight cache. */
    hs_device *devices[HS_MAX_DEVICES];
    hs_delegate_model *models[HS_MAX_DEVICES];
    int model_count;
    struct hs_weight_cache *next;
} hs_weight_cache;

/* The one that is open for this file and these devices, or a new one; always a new one if `file` is NULL.
 * NULL if there is no memory. */
hs_weight_cache *hs_weight_cache_open(const hs_file_identity *file, const hs_model_options *options);
void hs_weight_cache_close(hs_weight_cache *weight_cache);

#endif
