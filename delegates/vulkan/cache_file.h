/* cache_file.h - a file in the cache folder that belongs to one device and driver. Drivers trust what they
 * are given, so it starts with a checksum. A `path` may be NULL, for a server that has no cache folder. */
#ifndef HS_VULKAN_CACHE_FILE_H
#define HS_VULKAN_CACHE_FILE_H

#include "delegates/vulkan/device.h"

uint64_t hs_vk_checksum(const void *data, size_t bytes);

/* The caller frees the path. */
hs_status hs_vk_cache_file_name(const hs_delegate_device *device, const char *folder, const char *extension,
                                char **out_path, hs_error *err);
/* Gives the contents, for the caller to free, or NULL unless the file is whole and under `limit`. */
void *hs_vk_cache_file_read(const hs_delegate_device *device, const char *path, size_t limit,
                            size_t *out_bytes);
/* A failure is only logged. */
void hs_vk_cache_file_write(const hs_delegate_device *device, const char *path, const void *data,
                            size_t bytes);

#endif
