/* weights.h - a model's constants on the device. Each is uploaded once, and shared by all the programs that
 * need it. They are cut from a few large buffers.
 *
 * Threads: only the thread that is compiling acquires a weight; any thread may release one. */
#ifndef HS_VULKAN_WEIGHTS_H
#define HS_VULKAN_WEIGHTS_H

#include "delegates/vulkan/device.h"
#include "delegates/vulkan/walk.h"

typedef struct hs_vk_weight hs_vk_weight;

hs_status hs_vk_model_open(hs_delegate_device *device, hs_delegate_model **out, hs_error *err);
void hs_vk_model_close(hs_delegate_model *model);
hs_delegate_device *hs_vk_model_device(const hs_delegate_model *model);

/* The constant's elements, in the order in which the first strides of `order` visit them. */
hs_status hs_vk_weight_acquire(hs_delegate_model *model, const hs_value *constant, const hs_vk_walk *order,
                               hs_vk_weight **out, hs_error *err);
/* Frees what uploads need. Call it at the end of a compile. */
void hs_vk_uploads_end(hs_delegate_model *model);
void hs_vk_weight_release(hs_delegate_model *model, hs_vk_weight *weight);
VkDescriptorBufferInfo hs_vk_weight_range(const hs_vk_weight *weight);

#endif
