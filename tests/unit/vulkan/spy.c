#include "tests/unit/vulkan/spy.h"

#include <check.h>
#include <string.h>

hs_spy hs_vulkan_spy;
static hs_spy *const spy = &hs_vulkan_spy;

/* The linker sends the delegate's calls of NAME to __wrap_NAME. */
#define WRAP(type, name, ...)                                                                                \
    __typeof__(name) __real_##name, __wrap_##name;                                                           \
    type __wrap_##name(__VA_ARGS__)

static bool fails_now(void)
{
    return ++spy->creations == spy->creations_until_failure;
}

static VkResult counted(VkResult result, int *count)
{
    *count += result == VK_SUCCESS;
    return result;
}

#define DESTRUCTION(name, Type, count)                                                                       \
    WRAP(void, name, VkDevice device, Type object, const VkAllocationCallbacks *allocator)                   \
    {                                                                                                        \
        spy->count -= object != VK_NULL_HANDLE;                                                              \
        __real_##name(device, object, allocator);                                                            \
    }

#define CREATION(name, Info, Type, count)                                                                    \
    WRAP(VkResult, name, VkDevice device, const Info *info, const VkAllocationCallbacks *allocator,          \
         Type(*out))                                                                                         \
    {                                                                                                        \
        return fails_now() ? VK_ERROR_OUT_OF_DEVICE_MEMORY                                                   \
                           : counted(__real_##name(device, info, allocator, out), &spy->count);              \
    }

#define OBJECT(Name)                                                                                         \
    CREATION(vkCreate##Name, Vk##Name##CreateInfo, Vk##Name, live_objects)                                   \
    DESTRUCTION(vkDestroy##Name, Vk##Name, live_objects)

OBJECT(Buffer)
OBJECT(CommandPool)
OBJECT(DescriptorPool)
OBJECT(Event)
OBJECT(Fence)
DESTRUCTION(vkDestroyShaderModule, VkShaderModule, live_objects)
CREATION(vkAllocateMemory, VkMemoryAllocateInfo, VkDeviceMemory, live_allocations)
DESTRUCTION(vkFreeMemory, VkDeviceMemory, live_allocations)
DESTRUCTION(vkDestroyPipeline, VkPipeline, live_objects)

WRAP(VkResult, vkCreateShaderModule, VkDevice device, const VkShaderModuleCreateInfo *info,
     const VkAllocationCallbacks *allocator, VkShaderModule *out)
{
    static const char name[] = "SPV_KHR_float_controls";

    if (fails_now())
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    spy->modules_that_keep_specials += memmem(info->pCode, info->codeSize, name, sizeof name) != NULL;
    return counted(__real_vkCreateShaderModule(device, info, allocator, out), &spy->live_objects);
}

WRAP(VkResult, vkCreateComputePipelines, VkDevice device, VkPipelineCache cache, uint32_t count,
     const VkComputePipelineCreateInfo *infos, const VkAllocationCallbacks *allocator, VkPipeline *out)
{
    if (fails_now())
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    spy->pipelines++;
    return counted(__real_vkCreateComputePipelines(device, cache, count, infos, allocator, out),
                   &spy->live_objects);
}

WRAP(void, vkGetPhysicalDeviceProperties, VkPhysicalDevice device, VkPhysicalDeviceProperties *out)
{
    __real_vkGetPhysicalDeviceProperties(device, out);
    strcpy(out->deviceName, "a GPU");
    out->deviceType = spy->has_no_cached_memory ? VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU
                                                : VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
    if (spy->most_workgroups)
        out->limits.maxComputeWorkGroupCount[0] = out->limits.maxComputeWorkGroupCount[1] =
            spy->most_workgroups;
    if (spy->largest_range)
        out->limits.maxStorageBufferRange = spy->largest_range;
    if (spy->most_allocations)
        out->limits.maxMemoryAllocationCount = spy->most_allocations;
}

WRAP(void, vkGetPhysicalDeviceMemoryProperties, VkPhysicalDevice device,
     VkPhysicalDeviceMemoryProperties *out)
{
    __real_vkGetPhysicalDeviceMemoryProperties(device, out);
    for (uint32_t i = 0; spy->has_no_cached_memory && i < out->memoryTypeCount; i++)
        out->memoryTypes[i].propertyFlags &= ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
}

WRAP(VkResult, vkQueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence)
{
    if (++spy->submissions == spy->dropped_submission)
        return __real_vkQueueSubmit(queue, 0, NULL, fence);
    return spy->submission_result ? spy->submission_result : __real_vkQueueSubmit(queue, count, infos, fence);
}

WRAP(void, vkCmdDispatch, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z)
{
    ck_assert(!spy->most_workgroups || (x <= spy->most_workgroups && y <= spy->most_workgroups));
    spy->dispatches++;
    __real_vkCmdDispatch(commands, x, y, z);
}

WRAP(void, vkCmdPipelineBarrier, VkCommandBuffer commands, VkPipelineStageFlags earlier,
     VkPipelineStageFlags later, VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers,
     uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
     const VkImageMemoryBarrier *images)
{
    spy->barriers += earlier == later;
    __real_vkCmdPipelineBarrier(commands, earlier, later, flags, count, barriers, buffer_count, buffers,
                                image_count, images);
}
