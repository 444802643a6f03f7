/* commands.h - commands that can be submitted again and again, in one piece or several.
 *
 * Threads: each has its own command pool and fence, so any thread may use or free it, one at a time. */
#ifndef HS_VULKAN_COMMANDS_H
#define HS_VULKAN_COMMANDS_H

#include "delegates/vulkan/device.h"

typedef struct hs_vk_commands {
    VkCommandPool command_pool;
    VkCommandBuffer *pieces;
    int piece_count;
    VkCommandBuffer buffer; /* the last piece */
    VkFence fence;
    VkEvent has_run; /* set by the last command of each piece */
} hs_vk_commands;

/* The kinds of memory access that a barrier can order. */
enum {
    HS_VK_COPIES = VK_PIPELINE_STAGE_TRANSFER_BIT,
    HS_VK_SHADERS = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    HS_VK_HOST = VK_PIPELINE_STAGE_HOST_BIT
};

/* Starts recording one more piece. `commands` starts zeroed. Free it even if this fails. */
hs_status hs_vk_commands_begin(hs_delegate_device *device, hs_vk_commands *commands, hs_error *err);
void hs_vk_record_barrier(const hs_vk_commands *commands, VkPipelineStageFlags earlier,
                          VkPipelineStageFlags later);
hs_status hs_vk_commands_end(hs_delegate_device *device, const hs_vk_commands *commands, hs_error *err);
/* Submits a finished piece and waits for it. If that passes the device's timeout, or `has_run` is not set
 * afterwards, the device is lost. */
hs_status hs_vk_commands_run(hs_delegate_device *device, hs_vk_commands *commands, int piece,
                             hs_vk_queue *queue, hs_error *err);
void hs_vk_commands_free(hs_delegate_device *device, hs_vk_commands *commands);

#endif
