/* loss.h - a device that hangs. Nothing that its unfinished work may use can be destroyed, and a driver may
 * block for ever on the attempt. So while that work is outstanding, objects are abandoned.
 *
 * Threads: any. */
#ifndef HS_VULKAN_LOSS_H
#define HS_VULKAN_LOSS_H

#include "delegates/vulkan/device.h"

/* Takes over the fence of a submission that may still be running. */
void hs_vk_note_overdue(hs_delegate_device *device, VkFence *fence);
/* Whether no such submission is left. If one is, the device counts as abandoned from then on. */
bool hs_vk_may_destroy(hs_delegate_device *device);
/* Fails once several devices have been abandoned, since each keeps its memory until the process ends. */
hs_status hs_vk_check_abandoned(const hs_delegate_device *device, hs_error *err);

/* It uses the variable `device`. */
#define HS_VK_DESTROY(function, object)                                                                      \
    (hs_vk_may_destroy(device) ? function(device->handle, object, NULL) : (void)0)

#endif
