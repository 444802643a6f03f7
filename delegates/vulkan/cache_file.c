#include "delegates/vulkan/cache_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* FNV-1a */
uint64_t hs_vk_checksum(const void *data, size_t bytes)
{
    uint64_t sum = 0xcbf29ce484222325;

    for (size_t i = 0; i < bytes; i++)
        sum = (sum ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    return sum;
}

hs_status hs_vk_cache_file_name(const hs_delegate_device *device, const char *folder, const char *extension,
                                char **out_path, hs_error *err)
{
    const VkPhysicalDeviceProperties *about = &device->properties;

    *out_path = NULL;
    if (!folder ||
        asprintf(out_path, "%s/vulkan-%04x-%04x-%016" PRIx64 ".%s", folder, about->vendorID, about->deviceID,
                 hs_vk_checksum(about->pipelineCacheUUID, VK_UUID_SIZE), extension) >= 0)
        return HS_OK;
    *out_path = NULL;
    return hs_vk_out_of_memory(device, err);
}

static void *read_contents(int fd, size_t limit, size_t *out_bytes)
{
    struct stat about;
    uint64_t checksum;

    if (fstat(fd, &about) != 0 || about.st_size <= (off_t)sizeof checksum || about.st_size >= (off_t)limit)
        return NULL;

    const size_t bytes = (size_t)about.st_size - sizeof checksum;
    void *data = malloc(bytes);

    if (!data || read(fd, &checksum, sizeof checksum) != sizeof checksum ||
        read(fd, data, bytes) != (ssize_t)bytes || checksum != hs_vk_checksum(data, bytes)) {
        free(data);
        return NULL;
    }
    *out_bytes = bytes;
    return data;
}

void *hs_vk_cache_file_read(const hs_delegate_device *device, const char *path, size_t limit,
                            size_t *out_bytes)
{
    const int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;

    if (fd < 0)
        return NULL;

    void *data = read_contents(fd, limit, out_bytes);

    close(fd);
    if (!data)
        hs_vk_log(device, true, "%s is damaged or full, and will be replaced", path);
    return data;
}

/* Other servers may share the folder, so the file changes in one step. */
static bool replace_file(const char *path, const void *data, size_t bytes)
{
    const uint64_t checksum = hs_vk_checksum(data, bytes);
    char draft[PATH_MAX];
    const int fd = snprintf(draft, sizeof draft, "%s.XXXXXX", path) < (int)sizeof draft
                       ? mkostemp(draft, O_CLOEXEC)
                       : -1;

    if (fd < 0)
        return false;

    const bool is_written =
        write(fd, &checksum, sizeof checksum) == sizeof checksum && write(fd, data, bytes) == (ssize_t)bytes;

    if (close(fd) == 0 && is_written && rename(draft, path) == 0)
        return true;

    const int cause = errno;

    unlink(draft);
    errno = cause;
    return false;
}

void hs_vk_cache_file_write(const hs_delegate_device *device, const char *path, const void *data,
                            size_t bytes)
{
    if (path && !replace_file(path, data, bytes))
        hs_vk_log(device, true, "cannot write %s: %s", path, strerror(errno));
}
