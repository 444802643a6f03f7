#include "delegates/vulkan/cache.h"

#include <stdlib.h>

#include "delegates/vulkan/cache_file.h"

enum {
    FULL_BYTES = 64 << 20
};

hs_status hs_vk_cache_open(hs_delegate_device *device, const char *folder, hs_vk_cache *cache, hs_error *err)
{
    pthread_mutex_init(&cache->lock, NULL);
    HS_TRY(hs_vk_cache_file_name(device, folder, "cache", &cache->path, err));

    /* A full one is passed over, so that the cache starts again with what is in use. */
    void *file = hs_vk_cache_file_read(device, cache->path, FULL_BYTES, &cache->saved_bytes);
    const VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = cache->saved_bytes, .pInitialData = file};
    const VkResult result = vkCreatePipelineCache(device->handle, &info, NULL, &cache->handle);

    free(file);
    return hs_vk_check(device, result, "vkCreatePipelineCache", err);
}

VkPipelineCache hs_vk_cache_handle(const hs_vk_cache *cache)
{
    return cache->is_full ? VK_NULL_HANDLE : cache->handle;
}

static void save(const hs_delegate_device *device, hs_vk_cache *cache, size_t bytes)
{
    void *data = malloc(bytes);

    if (data && vkGetPipelineCacheData(device->handle, cache->handle, &bytes, data) >= VK_SUCCESS) {
        cache->saved_bytes = bytes;
        hs_vk_cache_file_write(device, cache->path, data, bytes);
    }
    free(data);
}

static void save_past(const hs_delegate_device *device, hs_vk_cache *cache, size_t threshold)
{
    size_t bytes;

    if (vkGetPipelineCacheData(device->handle, cache->handle, &bytes, NULL) != VK_SUCCESS)
        return;
    cache->is_full = bytes >= FULL_BYTES;
    if (cache->path && bytes > threshold)
        save(device, cache, bytes);
}

void hs_vk_cache_update(hs_delegate_device *device, hs_vk_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    save_past(device, cache, cache->saved_bytes + cache->saved_bytes / 8);
    pthread_mutex_unlock(&cache->lock);
}

void hs_vk_cache_close(hs_delegate_device *device, hs_vk_cache *cache)
{
    if (cache->handle)
        save_past(device, cache, cache->saved_bytes);
    vkDestroyPipelineCache(device->handle, cache->handle, NULL);
    pthread_mutex_destroy(&cache->lock);
    free(cache->path);
}
