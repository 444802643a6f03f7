/* weight_cache.h - the shared weight cache: the engine's weight store and the delegates' weights, which the
 * methods of one ExecuTorch program or Hugging Face model share.
 *
 * Ownership: each model holds a reference.
 * Threads:   any thread may open or close one. */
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
    /* A packed form refers to the delegate's model, so the delegates' models are shared too. The first user
     * opens them in the store's turn for delegates, and they are closed with the weight cache. */
    hs_device *devices[HS_MAX_DEVICES];
    hs_delegate_model *models[HS_MAX_DEVICES];
    int model_count;
    struct hs_weight_cache *next;
} hs_weight_cache;

/* Gives the weight cache that is open for this file and these devices, or a new one. If `file` is NULL it is
 * always a new one. Returns NULL if there is no memory. */
hs_weight_cache *hs_weight_cache_open(const hs_file_identity *file, const hs_model_options *options);
void hs_weight_cache_close(hs_weight_cache *weight_cache);

#endif
