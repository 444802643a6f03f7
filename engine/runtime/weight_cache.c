#include "engine/runtime/weight_cache.h"

#include <stdlib.h>
#include <string.h>

#include "engine/ir/origin.h"
#include "engine/runtime/device.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static hs_weight_cache *open_shelves;

static bool is_same(const hs_weight_cache *a, const hs_weight_cache *b)
{
    return a->is_shared && b->is_shared && memcmp(&a->file, &b->file, sizeof a->file) == 0 &&
           memcmp(a->devices, b->devices, sizeof a->devices) == 0;
}

hs_weight_cache *hs_weight_cache_open(const hs_file_identity *file, const hs_model_options *options)
{
    hs_weight_cache *fresh = malloc(sizeof *fresh), *weight_cache;

    if (!fresh)
        return NULL;
    *fresh = (hs_weight_cache){.store = {.lock = PTHREAD_MUTEX_INITIALIZER,
                                         .turn_ended = PTHREAD_COND_INITIALIZER,
                                         .longest_compile_ns = options->longest_compile_ns},
                               .is_shared = file != NULL};
    if (file)
        fresh->file = *file;
    memcpy(fresh->devices, options->devices, (size_t)options->device_count * sizeof *fresh->devices);

    pthread_mutex_lock(&list_lock);
    for (weight_cache = open_shelves; weight_cache && !is_same(weight_cache, fresh);)
        weight_cache = weight_cache->next;
    if (weight_cache) {
        free(fresh);
    } else {
        fresh->next = open_shelves;
        weight_cache = open_shelves = fresh;
        for (int i = 0; i < options->device_count; i++)
            hs_device_retain(options->devices[i]);
    }
    weight_cache->users++;
    pthread_mutex_unlock(&list_lock);
    return weight_cache;
}

void hs_weight_cache_close(hs_weight_cache *weight_cache)
{
    pthread_mutex_lock(&list_lock);

    const bool is_last = --weight_cache->users == 0;

    for (hs_weight_cache **link = &open_shelves; is_last && *link; link = &(*link)->next) {
        if (*link == weight_cache) {
            *link = weight_cache->next;
            break;
        }
    }
    pthread_mutex_unlock(&list_lock);
    if (!is_last)
        return;
    for (int i = 0; i < weight_cache->model_count; i++)
        weight_cache->devices[i]->delegate->model_close(weight_cache->models[i]);
    hs_origins_free(&weight_cache->store);
    for (int i = 0; i < HS_MAX_DEVICES; i++)
        hs_device_release(weight_cache->devices[i]);
    pthread_cond_destroy(&weight_cache->store.turn_ended);
    pthread_mutex_destroy(&weight_cache->store.lock);
    free(weight_cache);
}
