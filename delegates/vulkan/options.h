/* options.h - a profile's options, and their defaults for each kind of device. */
#ifndef HS_VULKAN_OPTIONS_H
#define HS_VULKAN_OPTIONS_H

#include "delegates/vulkan/device.h"

/* For a device whose limits have been read. "device" and "tiles" are read where they are used. */
hs_status hs_vk_read_options(hs_delegate_device *device, const hs_device_setup *setup, hs_error *err);

#endif
