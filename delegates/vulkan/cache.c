#include "delegates/vulkan/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FULL_BYTES = 64 << 20
};

/* Drivers trust what they are given, so the file starts with a checksum. */
typedef struct contents {
    uint64_t checksum;
    unsigned char data[];
} contents;

/* FNV-1a */
static uint64_t checksum_of(const unsigned char *data, size_t bytes)
{
    uint64_t sum = 0xcbf29ce484222325;

    for (size_t i = 0; i < bytes; i++)
        sum = (sum ^ data[i]) * 0x100000001b3;
    return sum;
}

/* NULL unless it is whole. A full one is passed over too, so that the cache starts again with what is in use.
 */
static contents *read_contents(int fd, size_t *out_bytes)
{
    struct stat about;

    if (fstat(fd, &about) != 0 || about.st_size <= (off_t)sizeof(contents) || about.st_size >= FULL_BYTES)
        return NULL;

    const size_t bytes = (size_t)about.st_size - sizeof(contents);
    contents *file = malloc((size_t)about.st_size);

    if (!file || read(fd, file, (size_t)about.st_size) != about.st_size ||
        file->checksum != checksum_of(file->data, bytes)) {
        free(file);
        return NULL;
    }
    *out_bytes = bytes;
    return file;
}

static contents *load(const hs_delegate_device *device, hs_vk_cache *cache)
{
    const int fd = cache->path ? open(cache->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    if (fd < 0)
        return NULL;

    contents *file = read_contents(fd, &cache->saved_bytes);

    close(fd);
    if (!file)
        hs_vk_log(device, true, "%s is damaged or full, and will be replaced", cache->path);
    return file;
}

hs_status hs_vk_cache_open(hs_delegate_device *device, const char *folder, hs_vk_cache *cache, hs_error *err)
{
    const VkPhysicalDeviceProperties *about = &device->properties;

    pthread_mutex_init(&cache->lock, NULL);
    if (folder && asprintf(&cache->path, "%s/vulkan-%04x-%04x-%016" PRIx64 ".cache", folder, about->vendorID,
                           about->deviceID, checksum_of(about->pipelineCacheUUID, VK_UUID_SIZE)) < 0) {
        cache->path = NULL;
        return hs_vk_out_of_memory(device, err);
    }

    contents *file = load(device, cache);
    const VkPipelineCacheCreateInfo info = {VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = cache->saved_bytes,
                                            .pInitialData = file ? file->data : NULL};
    const VkResult result = vkCreatePipelineCache(device->handle, &info, NULL, &cache->handle);

    free(file);
    return hs_vk_check(device, result, "vkCreatePipelineCache", err);
}

VkPipelineCache hs_vk_cache_handle(const hs_vk_cache *cache)
{
    return cache->is_full ? VK_NULL_HANDLE : cache->handle;
}

/* Other servers may share the folder, so the file changes in one step. */
static bool replace_file(const char *path, const void *data, size_t bytes)
{
    char draft[PATH_MAX];
    const int fd = snprintf(draft, sizeof draft, "%s.XXXXXX", path) < (int)sizeof draft
                       ? mkostemp(draft, O_CLOEXEC)
                       : -1;

    if (fd < 0)
        return false;

    const bool is_written = write(fd, data, bytes) == (ssize_t)bytes;

    if (close(fd) == 0 && is_written && rename(draft, path) == 0)
        return true;

    const int cause = errno;

    unlink(draft);
    errno = cause;
    return false;
}

static void save(const hs_delegate_device *device, hs_vk_cache *cache, size_t bytes)
{
    contents *file = malloc(sizeof *file + bytes);

    if (file && vkGetPipelineCacheData(device->handle, cache->handle, &bytes, file->data) >= VK_SUCCESS) {
        file->checksum = checksum_of(file->data, bytes);
        cache->saved_bytes = bytes;
        if (!replace_file(cache->path, file, sizeof *file + bytes))
            hs_vk_log(device, true, "cannot write %s: %s", cache->path, strerror(errno));
    }
    free(file);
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
