/* tuning.h - gives a device its timings: measured on it, read from the cache folder, or guessed from its
 * kind. */
#ifndef HS_VULKAN_TUNING_H
#define HS_VULKAN_TUNING_H

#include "delegates/vulkan/device.h"

/* For a device whose pipelines are open. Close it even if this fails. */
hs_status hs_vk_tuning_open(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err);
void hs_vk_tuning_close(hs_delegate_device *device);

#endif
