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

/* A test may have the engine's. */
#ifndef HS_TRY
#define HS_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HS_TRY(call)                                                                                         \
    do {                                                                                                     \
        const hs_status tried_ = (call);                                                                     \
        if (tried_ != HS_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)
#endif

enum {
    HS_VK_MOST_QUEUES = 4,
    HS_VK_WIDTH = 128, /* of a workgroup, unless a shader asks for more; Vulkan guarantees this many */
    HS_VK_WORD = 4,    /* bytes; every element on the device is one word */
    HS_VK_MOST_OVERDUE = 64
};

/* Every shader's bindings: storage buffers, and after those the first inputs again, as texels. */
enum {
    HS_VK_INPUTS = 4,
    HS_VK_OUTPUT = HS_VK_INPUTS,
    HS_VK_RECORD, /* zeroed before each run */
    HS_VK_SCRATCH,
    HS_VK_BINDINGS,
    HS_VK_TEXEL_INPUTS = 2
};

typedef struct hs_vk_queue {
    VkQueue handle;
    pthread_mutex_t lock;
} hs_vk_queue;

struct hs_delegate_device {
    const hs_host *host;
    hs_device *owner;
    hs_device_log *log;
    VkPhysicalDevice physical;
    VkDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceMemoryProperties memory;
    size_t largest_buffer, largest_tensor; /* in bytes */
    size_t alignment;                      /* of a tensor in a buffer */
    int64_t most_trips;                    /* of one thread's loops */
    bool has_subgroups;                    /* with arithmetic, in compute shaders */
    bool keeps_specials;                   /* it can be asked to keep NaN, infinities and signed zeros */
    uint32_t family, queue_count, timestamp_bits;
    hs_vk_queue queues[HS_VK_MOST_QUEUES];

    /* The options */
    bool shares_memory;  /* with the host, so no staging buffer is needed */
    bool prefers_texels; /* products read their operands as texels, not through shared memory */
    uint64_t timeout_ns; /* for one submission */
    size_t memory_limit;

    atomic_uint allocations;
    atomic_size_t memory_used;
    _Atomic uint64_t contexts_made;
    struct hs_vk_pipelines *pipelines;
    struct hs_vk_timings *timings;

    /* See loss.h. */
    atomic_bool is_lost, is_abandoned;
    pthread_mutex_t overdue_lock;
    VkFence overdue[HS_VK_MOST_OVERDUE];
    int overdue_count;
};

/* Starts a device that is zeroed except for its host, owner, log and lock. Stop it even if this fails. */
hs_status hs_vk_device_start(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err);
void hs_vk_device_stop(hs_delegate_device *device);

static inline bool hs_vk_is_software(const hs_delegate_device *device)
{
    return device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
}

/* Fills `err` and gives `status`. It is a macro so that static analysis sees that the result is not HS_OK. */
#define hs_vk_fail(device, err, status, ...)                                                                 \
    ((device)->host->report(err, status, __VA_ARGS__), (hs_status)(status))
#define hs_vk_out_of_memory(device, err) hs_vk_fail(device, err, HS_NO_MEMORY, "out of memory")
#define hs_vk_log(device, is_warning, ...) (device)->log(is_warning, "vulkan: " __VA_ARGS__)

/* Converts a Vulkan result. Running out of memory is HS_NO_MEMORY, and any other failure is
 * HS_UNAVAILABLE. */
hs_status hs_vk_check(const hs_delegate_device *device, VkResult result, const char *function, hs_error *err);
/* Calls a Vulkan function, and returns from the caller if it fails. It uses the variables `device`
 * and `err`. */
#define HS_VK_TRY(function, ...) HS_TRY(hs_vk_check(device, function(__VA_ARGS__), #function, err))

static inline int64_t hs_vk_divide_up(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline int64_t hs_vk_round_up(int64_t value, int64_t multiple)
{
    return hs_vk_divide_up(value, multiple) * multiple;
}

static inline size_t hs_vk_aligned(const hs_delegate_device *device, size_t bytes)
{
    return (size_t)hs_vk_round_up((int64_t)bytes, (int64_t)device->alignment);
}

#endif
