#include "delegates/vulkan/commands.h"

static hs_status create(hs_delegate_device *device, hs_vk_commands *commands, hs_error *err)
{
    const VkCommandPoolCreateInfo command_pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                  .queueFamilyIndex = device->family};
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    const VkEventCreateInfo event = {VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
    VkCommandBufferAllocateInfo buffer = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                          .commandBufferCount = 1};

    hs_vk_commands_free(device, commands);
    HS_VK_TRY(vkCreateCommandPool, device->handle, &command_pool, NULL, &commands->command_pool);
    HS_VK_TRY(vkCreateFence, device->handle, &fence, NULL, &commands->fence);
    HS_VK_TRY(vkCreateEvent, device->handle, &event, NULL, &commands->has_run);
    buffer.commandPool = commands->command_pool;
    HS_VK_TRY(vkAllocateCommandBuffers, device->handle, &buffer, &commands->buffer);
    return HS_OK;
}

hs_status hs_vk_commands_begin(hs_delegate_device *device, hs_vk_commands *commands, hs_error *err)
{
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};

    if (commands->buffer)
        HS_VK_TRY(vkResetCommandPool, device->handle, commands->command_pool, 0);
    else
        HS_TRY(create(device, commands, err));
    HS_VK_TRY(vkBeginCommandBuffer, commands->buffer, &info);
    return HS_OK;
}

static VkAccessFlags accesses_of(VkPipelineStageFlags pipeline_stages)
{
    return (pipeline_stages & HS_VK_COPIES ? VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT : 0) |
           (pipeline_stages & HS_VK_SHADERS ? VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT : 0) |
           (pipeline_stages & HS_VK_HOST ? VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT : 0);
}

void hs_vk_record_barrier(const hs_vk_commands *commands, VkPipelineStageFlags earlier,
                          VkPipelineStageFlags later)
{
    const VkAccessFlags writes = VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_SHADER_WRITE_BIT;
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, accesses_of(earlier) & writes,
                                     accesses_of(later)};

    vkCmdPipelineBarrier(commands->buffer, earlier, later, 0, 1, &barrier, 0, NULL, 0, NULL);
}

hs_status hs_vk_commands_end(hs_delegate_device *device, const hs_vk_commands *commands, hs_error *err)
{
    vkCmdSetEvent(commands->buffer, commands->has_run, HS_VK_COPIES | HS_VK_SHADERS);
    HS_VK_TRY(vkEndCommandBuffer, commands->buffer);
    return HS_OK;
}

hs_status hs_vk_commands_run(hs_delegate_device *device, const hs_vk_commands *commands, hs_vk_queue *queue,
                             hs_error *err)
{
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &commands->buffer};

    HS_VK_TRY(vkResetFences, device->handle, 1, &commands->fence);
    HS_VK_TRY(vkResetEvent, device->handle, commands->has_run);
    pthread_mutex_lock(&queue->lock);

    const VkResult submitted = vkQueueSubmit(queue->handle, 1, &info, commands->fence);

    pthread_mutex_unlock(&queue->lock);
    HS_TRY(hs_vk_check(device, submitted, "vkQueueSubmit", err));

    /* A device that hangs is declared lost by its driver, which ends the wait. After any failure here the
     * commands may still be running, so it must not pass for one that can be tried again. */
    const VkResult waited = vkWaitForFences(device->handle, 1, &commands->fence, VK_TRUE, UINT64_MAX);

    HS_TRY(hs_vk_check(device, waited == VK_SUCCESS ? waited : VK_ERROR_DEVICE_LOST, "vkWaitForFences", err));
    /* A reset may signal the fences of work that it has dropped. The memory then holds an earlier run's
     * results. */
    if (vkGetEventStatus(device->handle, commands->has_run) != VK_EVENT_SET)
        return hs_vk_fail(device, err, HS_UNAVAILABLE, "the device is lost: it did not run a submission");
    return HS_OK;
}

void hs_vk_commands_free(hs_delegate_device *device, hs_vk_commands *commands)
{
    vkDestroyCommandPool(device->handle, commands->command_pool, NULL);
    vkDestroyFence(device->handle, commands->fence, NULL);
    vkDestroyEvent(device->handle, commands->has_run, NULL);
    *commands = (hs_vk_commands){0};
}
