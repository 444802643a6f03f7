/* faulty_driver.c - preloaded, it makes the Vulkan driver misbehave as the file that $FAULT_FILE names says:
 *
 *   hang     submissions never end, and a wait for one passes its deadline at once if it has any
 *   reset    submissions fail, and those that hung have been thrown away
 *   drop     submissions signal their fences, and do nothing
 *   gone     as after a reset, and no device can be opened either
 *   idle     dispatches are left out, so that a large model can be profiled at once
 *
 * It also adds a line to the file $CALLS_FILE for each pipeline, device and submission. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

#define REAL(name) ((PFN_##name)dlsym(dlopen("libvulkan.so.1", RTLD_NOW), #name))

static bool has(const char *fault)
{
    FILE *file = fopen(getenv("FAULT_FILE"), "re");
    char word[16] = "";

    if (!file)
        return false;

    const bool is_so = fgets(word, sizeof word, file) && strcmp(word, fault) == 0;

    fclose(file);
    return is_so;
}

static void note(const char *call)
{
    FILE *file = fopen(getenv("CALLS_FILE"), "ae");

    if (!file)
        abort();
    fprintf(file, "%s\n", call);
    fclose(file);
}

VkResult vkCreateDevice(VkPhysicalDevice physicalDevice, const VkDeviceCreateInfo *pCreateInfo,
                        const VkAllocationCallbacks *pAllocator, VkDevice *pDevice)
{
    if (has("gone"))
        return VK_ERROR_INITIALIZATION_FAILED;
    note(pCreateInfo->pEnabledFeatures && pCreateInfo->pEnabledFeatures->robustBufferAccess ? "open robust"
                                                                                            : "open");
    return REAL(vkCreateDevice)(physicalDevice, pCreateInfo, pAllocator, pDevice);
}

void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *pAllocator)
{
    note("close");
    REAL(vkDestroyDevice)(device, pAllocator);
}

VkResult vkCreateComputePipelines(VkDevice device, VkPipelineCache pipelineCache, uint32_t createInfoCount,
                                  const VkComputePipelineCreateInfo *pCreateInfos,
                                  const VkAllocationCallbacks *pAllocator, VkPipeline *pPipelines)
{
    note("pipeline");
    return REAL(vkCreateComputePipelines)(device, pipelineCache, createInfoCount, pCreateInfos, pAllocator,
                                          pPipelines);
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t submitCount, const VkSubmitInfo *pSubmits, VkFence fence)
{
    note("submit");
    if (has("hang"))
        return VK_SUCCESS;
    if (has("reset") || has("gone"))
        return VK_ERROR_DEVICE_LOST;
    return REAL(vkQueueSubmit)(queue, has("drop") ? 0 : submitCount, pSubmits, fence);
}

VkResult vkWaitForFences(VkDevice device, uint32_t fenceCount, const VkFence *pFences, VkBool32 waitAll,
                         uint64_t timeout)
{
    return REAL(vkWaitForFences)(device, fenceCount, pFences, waitAll,
                                 has("hang") && timeout < UINT64_MAX ? 0 : timeout);
}

VkResult vkGetFenceStatus(VkDevice device, VkFence fence)
{
    return has("reset") || has("gone") ? VK_ERROR_DEVICE_LOST : REAL(vkGetFenceStatus)(device, fence);
}

void vkCmdDispatch(VkCommandBuffer commandBuffer, uint32_t groupCountX, uint32_t groupCountY,
                   uint32_t groupCountZ)
{
    if (!has("idle"))
        REAL(vkCmdDispatch)(commandBuffer, groupCountX, groupCountY, groupCountZ);
}
