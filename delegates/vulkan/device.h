/* device.h - one Vulkan device: its choice, its limits and its queues.
 *
 * Threads: an open device does not change, except for its counters and the parts that have locks of their
 *          own. */
#ifndef HS_VULKAN_DEVICE_H
#define HS_VULKAN_DEVICE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <vulkan/vulkan.h>

#include "hotshape/delegate.h"

#define HS_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HS_TRY(call)                                                                                         \
    do {                                                                                                     \
        const hs_status tried_ = (call);                                                                     \
        if (tried_ != HS_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

enum {
    HS_VK_MOST_QUEUES = 4,
    HS_VK_WIDTH = 128, /* of a workgroup, unless a shader asks for more; Vulkan guarantees this many */
    HS_VK_WORD = 4     /* bytes; every element on the device is one word */
};

/* Every shader's bindings: storage buffers, and after those the first inputs again, as texels. */
enum {
    HS_VK_INPUTS = 4,
    HS_VK_OUTPUT = HS_VK_INPUTS,
    HS_VK_FAULT,
    HS_VK_BINDINGS,
    HS_VK_TEXEL_INPUTS = 2
};

typedef struct hs_vk_queue {
    VkQueue handle;
    pthread_mutex_t lock;
} hs_vk_queue;

struct hs_delegate_device {
    const hs_host *host;
    void (*log)(bool is_warning, const char *format, ...) __attribute__((format(printf, 2, 3))); /* or NULL */
    VkPhysicalDevice physical;
    VkDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    size_t largest_buffer, largest_tensor; /* in bytes */
    size_t alignment;                      /* of a tensor in a buffer */
    bool shares_memory;                    /* with the host, so no staging buffer is needed */
    /* Products read their operands as texels, not through shared memory. */
    bool prefers_texels;
    uint32_t family, queue_count;
    hs_vk_queue queues[HS_VK_MOST_QUEUES];
    atomic_uint allocations;
    _Atomic uint64_t contexts_made;
    struct hs_vk_pipelines *pipelines;
};

/* Starts a device that is zeroed except for its host and log. Stop it even if this fails. */
hs_status hs_vk_device_start(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err);
void hs_vk_device_stop(hs_delegate_device *device);

/* Fills `err` and gives `status`. It is a macro so that static analysis sees that the result is not HS_OK. */
#define hs_vk_fail(device, err, status, ...)                                                                 \
    ((device)->host->report(err, status, __VA_ARGS__), (hs_status)(status))
#define hs_vk_out_of_memory(device, err) hs_vk_fail(device, err, HS_NO_MEMORY, "out of memory")
#define hs_vk_log(device, is_warning, ...)                                                                   \
    ((device)->log ? (device)->log(is_warning, "vulkan: " __VA_ARGS__) : (void)0)

/* Converts a Vulkan result. Running out of memory is HS_NO_MEMORY, and any other failure is
 * HS_UNAVAILABLE. */
hs_status hs_vk_check(const hs_delegate_device *device, VkResult result, const char *function, hs_error *err);
/* Calls a Vulkan function, and returns from the caller if it fails. It uses the variables `device`
 * and `err`. */
#define HS_VK_TRY(function, ...) HS_TRY(hs_vk_check(device, function(__VA_ARGS__), #function, err))

static inline size_t hs_vk_divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t hs_vk_aligned(const hs_delegate_device *device, size_t bytes)
{
    return hs_vk_divide_up(bytes, device->alignment) * device->alignment;
}

#endif
