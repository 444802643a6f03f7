/* cache.h - the driver's pipeline cache, and its file.
 *
 * Threads: between opening and closing, any threads may call these at the same time. */
#ifndef HS_VULKAN_CACHE_H
#define HS_VULKAN_CACHE_H

#include "delegates/vulkan/device.h"

typedef struct hs_vk_cache {
    VkPipelineCache handle;
    char *path; /* or NULL */
    pthread_mutex_t lock;
    size_t saved_bytes;
    atomic_bool is_full;
} hs_vk_cache;

/* `folder` may be NULL. A file that is missing, damaged or cannot be written is no error. The cache must be
 * closed even if this fails. */
hs_status hs_vk_cache_open(hs_delegate_device *device, const char *folder, hs_vk_cache *cache, hs_error *err);
/* The cache to make a pipeline with. It is a null handle once the cache is full, because models can come
 * without end. */
VkPipelineCache hs_vk_cache_handle(const hs_vk_cache *cache);
/* Writes the file if the cache has grown substantially since it was last saved. */
void hs_vk_cache_update(hs_delegate_device *device, hs_vk_cache *cache);
void hs_vk_cache_close(hs_delegate_device *device, hs_vk_cache *cache);

#endif
