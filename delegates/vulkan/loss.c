#include "delegates/vulkan/loss.h"

enum {
    MOST_ABANDONED = 4
};

static atomic_int abandoned_count;

void hs_vk_note_overdue(hs_delegate_device *device, VkFence *fence)
{
    pthread_mutex_lock(&device->overdue_lock);
    if (device->overdue_count < HS_VK_MOST_OVERDUE)
        device->overdue[device->overdue_count] = *fence;
    device->overdue_count++;
    pthread_mutex_unlock(&device->overdue_lock);
    *fence = VK_NULL_HANDLE;
}

bool hs_vk_may_destroy(hs_delegate_device *device)
{
    pthread_mutex_lock(&device->overdue_lock);
    while (device->overdue_count > 0 && device->overdue_count <= HS_VK_MOST_OVERDUE) {
        VkFence last = device->overdue[device->overdue_count - 1];
        const VkResult state = vkGetFenceStatus(device->handle, last);

        if (state != VK_SUCCESS && state != VK_ERROR_DEVICE_LOST)
            break;
        vkDestroyFence(device->handle, last, NULL);
        device->overdue_count--;
    }

    const bool is_idle = device->overdue_count == 0;

    pthread_mutex_unlock(&device->overdue_lock);
    if (!is_idle && !atomic_exchange(&device->is_abandoned, true))
        abandoned_count++;
    return is_idle;
}

hs_status hs_vk_check_abandoned(const hs_delegate_device *device, hs_error *err)
{
    if (abandoned_count >= MOST_ABANDONED)
        return hs_vk_fail(device, err, HS_UNAVAILABLE,
                          "the device has hung %d times, and only a restart frees what it held",
                          MOST_ABANDONED);
    return HS_OK;
}
