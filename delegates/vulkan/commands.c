#include "delegates/vulkan/commands.h"

#include <stdlib.h>

#include "delegates/vulkan/loss.h"

static hs_status create(hs_delegate_device *device, hs_vk_commands *commands, hs_error *err)
{
    const VkCommandPoolCreateInfo command_pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                  .queueFamilyIndex = device->family};
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    const VkEventCreateInfo event = {VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};

    HS_VK_TRY(vkCreateCommandPool, device->handle, &command_pool, NULL, &commands->command_pool);
    HS_VK_TRY(vkCreateFence, device->handle, &fence, NULL, &commands->fence);
    HS_VK_TRY(vkCreateEvent, device->handle, &event, NULL, &commands->has_run);
    return HS_OK;
}

hs_status hs_vk_commands_begin(hs_delegate_device *device, hs_vk_commands *commands, hs_error *err)
{
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer *pieces =
        reallocarray(commands->pieces, (size_t)commands->piece_count + 1, sizeof(VkCommandBuffer));

    if (!pieces)
        return hs_vk_out_of_memory(device, err);
    commands->pieces = pieces;
    if (commands->piece_count == 0)
        HS_TRY(create(device, commands, err));

    const VkCommandBufferAllocateInfo one = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = commands->command_pool, .commandBufferCount = 1};

    HS_VK_TRY(vkAllocateCommandBuffers, device->handle, &one, &commands->buffer);
    pieces[commands->piece_count++] = commands->buffer;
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

static hs_status submit_and_wait(hs_delegate_device *device, hs_vk_commands *commands, int piece,
                                 hs_vk_queue *queue, hs_error *err)
{
    const VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                               .pCommandBuffers = &commands->pieces[piece]};

    HS_VK_TRY(vkResetFences, device->handle, 1, &commands->fence);
    HS_VK_TRY(vkResetEvent, device->handle, commands->has_run);
    pthread_mutex_lock(&queue->lock);

    const VkResult submitted = vkQueueSubmit(queue->handle, 1, &info, commands->fence);

    pthread_mutex_unlock(&queue->lock);
    HS_TRY(hs_vk_check(device, submitted, "vkQueueSubmit", err));

    const VkResult waited = vkWaitForFences(device->handle, 1, &commands->fence, VK_TRUE, device->timeout_ns);

    /* The commands may still be running, so no failure here must pass for one that can be tried again. */
    if (waited != VK_SUCCESS && waited != VK_ERROR_DEVICE_LOST)
        hs_vk_note_overdue(device, &commands->fence);
    if (waited == VK_TIMEOUT)
        return hs_vk_fail(device, err, HS_UNAVAILABLE,
                          "the device hangs: a submission has not ended after %g s",
                          (double)device->timeout_ns / 1e9);
    HS_TRY(hs_vk_check(device, waited == VK_SUCCESS ? waited : VK_ERROR_DEVICE_LOST, "vkWaitForFences", err));
    /* A reset may signal the fences of work that it has dropped. The memory then holds an earlier run's
     * results. */
    if (vkGetEventStatus(device->handle, commands->has_run) != VK_EVENT_SET)
        return hs_vk_fail(device, err, HS_UNAVAILABLE, "the device is lost: it did not run a submission");
    return HS_OK;
}

hs_status hs_vk_commands_run(hs_delegate_device *device, hs_vk_commands *commands, int piece,
                             hs_vk_queue *queue, hs_error *err)
{
    if (device->is_lost)
        return hs_vk_fail(device, err, HS_UNAVAILABLE, "the device is lost");

    const hs_status status = submit_and_wait(device, commands, piece, queue, err);

    if (status == HS_UNAVAILABLE) {
        device->host->report_loss(device->owner, err->message);
        device->is_lost = true;
    }
    return status;
}

void hs_vk_commands_free(hs_delegate_device *device, hs_vk_commands *commands)
{
    HS_VK_DESTROY(vkDestroyCommandPool, commands->command_pool);
    HS_VK_DESTROY(vkDestroyFence, commands->fence);
    HS_VK_DESTROY(vkDestroyEvent, commands->has_run);
    free(commands->pieces);
    *commands = (hs_vk_commands){0};
}
