/* commands.h - a command buffer that can be submitted again and again.
 *
 * Threads: each has its own command pool and fence, so any thread may use or free it, one at a time. */
#ifndef HS_VULKAN_COMMANDS_H
#define HS_VULKAN_COMMANDS_H

#include "delegates/vulkan/device.h"

typedef struct hs_vk_commands {
    VkCommandPool command_pool;
    VkCommandBuffer buffer;
    VkFence fence;
    VkEvent has_run; /* set by the last command */
} hs_vk_commands;

/* The kinds of memory access that a barrier can order. */
enum {
    HS_VK_COPIES = VK_PIPELINE_STAGE_TRANSFER_BIT,
    HS_VK_SHADERS = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    HS_VK_HOST = VK_PIPELINE_STAGE_HOST_BIT
};

/* Starts recording. `commands` is either zeroed or has been used before. Free it even if this fails. */
hs_status hs_vk_commands_begin(hs_delegate_device *device, hs_vk_commands *commands, hs_error *err);
void hs_vk_record_barrier(const hs_vk_commands *commands, VkPipelineStageFlags earlier,
                          VkPipelineStageFlags later);
hs_status hs_vk_commands_end(hs_delegate_device *device, const hs_vk_commands *commands, hs_error *err);
/* Submits a finished recording and waits for it. If `has_run` is not set afterwards, the device counts as
 * lost. */
hs_status hs_vk_commands_run(hs_delegate_device *device, const hs_vk_commands *commands, hs_vk_queue *queue,
                             hs_error *err);
void hs_vk_commands_free(hs_delegate_device *device, hs_vk_commands *commands);

#endif
