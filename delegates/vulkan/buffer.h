/* buffer.h - a buffer with an allocation of its own. Few are needed, because tensors are ranges within
 * them. */
#ifndef HS_VULKAN_BUFFER_H
#define HS_VULKAN_BUFFER_H

#include "delegates/vulkan/device.h"

typedef enum hs_vk_home {
    HS_VK_ON_DEVICE, /* mapped only where the device shares the host's memory */
    HS_VK_ON_HOST    /* always mapped */
} hs_vk_home;

typedef struct hs_vk_buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    size_t bytes;
    char *mapped;                    /* coherent, or NULL */
    size_t device_bytes, host_bytes; /* as counted against the device's limit and the server's budget */
} hs_vk_buffer;

/* Makes sure that the buffer has at least `bytes`. A smaller or zeroed one is replaced, and its contents are
 * lost. A failure leaves the struct zeroed. It may free programs to make room. */
hs_status hs_vk_buffer_reserve(hs_delegate_device *device, hs_vk_buffer *buffer, hs_vk_home home,
                               size_t bytes, hs_error *err);
void hs_vk_buffer_free(hs_delegate_device *device, hs_vk_buffer *buffer);

#endif
