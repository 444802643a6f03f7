#include "delegates/vulkan/buffer.h"

#include "delegates/vulkan/loss.h"

enum {
    FOR_SHADERS = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT,
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = MAPPED | VK_MEMORY_PROPERTY_HOST_CACHED_BIT /* the host reads any other kind very slowly */
};

/* A driver lists its plainest and fastest types first. */
static int find_type(const hs_delegate_device *device, const VkMemoryRequirements *needs,
                     VkMemoryPropertyFlags flags)
{
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        const VkMemoryType *type = &device->memory.memoryTypes[i];

        if (needs->memoryTypeBits >> i & 1 && (type->propertyFlags & flags) == flags &&
            needs->size <= device->memory.memoryHeaps[type->heapIndex].size)
            return (int)i;
    }
    return -1;
}

static bool has_one_memory(const hs_delegate_device *device)
{
    for (uint32_t i = 0; i < device->memory.memoryHeapCount; i++)
        if (!(device->memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT))
            return false;
    return true;
}

static VkMemoryPropertyFlags choose_flags(const hs_delegate_device *device, const VkMemoryRequirements *needs,
                                          hs_vk_home home)
{
    if (home == HS_VK_ON_HOST)
        return find_type(device, needs, CACHED) >= 0 ? CACHED : MAPPED;
    if (device->shares_memory && find_type(device, needs, LOCAL | CACHED) >= 0)
        return LOCAL | CACHED;
    /* As on a Raspberry Pi, where a staging buffer would be no faster to read. */
    if (device->shares_memory && has_one_memory(device) && find_type(device, needs, LOCAL | MAPPED) >= 0)
        return LOCAL | MAPPED;
    return LOCAL;
}

static hs_status count_memory(hs_delegate_device *device, hs_vk_buffer *buffer, hs_vk_home home, size_t bytes,
                              hs_error *err)
{
    if (home == HS_VK_ON_DEVICE) {
        const size_t used = atomic_fetch_add(&device->memory_used, bytes);

        buffer->device_bytes = bytes;
        device->host->report_memory(device->owner, (int64_t)bytes, device->memory_limit);
        if (used + bytes > device->memory_limit)
            return hs_vk_fail(
                device, err, HS_NO_MEMORY,
                "the device holds %zu bytes, and %zu more would pass its max_memory_bytes of %zu", used,
                bytes, device->memory_limit);
    }
    if (home == HS_VK_ON_DEVICE && device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
        return HS_OK;
    if (!device->host->take_memory(bytes))
        return hs_vk_fail(device, err, HS_NO_MEMORY, "the server's memory budget has no room for %zu bytes",
                          bytes);
    buffer->host_bytes = bytes;
    return HS_OK;
}

static hs_status allocate(hs_delegate_device *device, const VkMemoryAllocateInfo *info, hs_vk_buffer *buffer,
                          hs_error *err)
{
    const uint32_t most = device->properties.limits.maxMemoryAllocationCount;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    const VkResult result = device->allocations++ < most
                                ? vkAllocateMemory(device->handle, info, NULL, &memory)
                                : VK_ERROR_TOO_MANY_OBJECTS;

    if (result == VK_SUCCESS)
        buffer->memory = memory;
    else
        device->allocations--;
    return hs_vk_check(device, result, "vkAllocateMemory", err);
}

static hs_status create(hs_delegate_device *device, hs_vk_buffer *buffer, hs_vk_home home, hs_error *err)
{
    const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = buffer->bytes,
                                     .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                              VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                              (home == HS_VK_ON_DEVICE ? FOR_SHADERS : 0)};
    VkMemoryRequirements needs;
    VkBuffer handle;

    HS_VK_TRY(vkCreateBuffer, device->handle, &info, NULL, &handle);
    buffer->handle = handle;
    vkGetBufferMemoryRequirements(device->handle, handle, &needs);

    const VkMemoryPropertyFlags flags = choose_flags(device, &needs, home);
    const int type = find_type(device, &needs, flags);

    if (type < 0)
        return hs_vk_fail(device, err, HS_NO_MEMORY, "the device has no heap for %zu bytes", buffer->bytes);
    HS_TRY(count_memory(device, buffer, home, needs.size, err));
    HS_TRY(allocate(
        device,
        &(VkMemoryAllocateInfo){VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, (uint32_t)type},
        buffer, err));
    HS_VK_TRY(vkBindBufferMemory, device->handle, handle, buffer->memory, 0);
    if (flags & MAPPED)
        HS_VK_TRY(vkMapMemory, device->handle, buffer->memory, 0, VK_WHOLE_SIZE, 0, (void **)&buffer->mapped);
    return HS_OK;
}

hs_status hs_vk_buffer_reserve(hs_delegate_device *device, hs_vk_buffer *buffer, hs_vk_home home,
                               size_t bytes, hs_error *err)
{
    if (buffer->bytes >= bytes)
        return HS_OK;
    hs_vk_buffer_free(device, buffer);
    buffer->bytes = bytes;

    const hs_status status = create(device, buffer, home, err);

    if (status != HS_OK)
        hs_vk_buffer_free(device, buffer);
    return status;
}

void hs_vk_buffer_free(hs_delegate_device *device, hs_vk_buffer *buffer)
{
    HS_VK_DESTROY(vkDestroyBuffer, buffer->handle);
    HS_VK_DESTROY(vkFreeMemory, buffer->memory);
    device->memory_used -= buffer->device_bytes;
    device->host->report_memory(device->owner, -(int64_t)buffer->device_bytes, device->memory_limit);
    device->host->give_memory(buffer->host_bytes);
    if (buffer->memory)
        device->allocations--;
    *buffer = (hs_vk_buffer){0};
}
