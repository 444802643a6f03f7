/* model.h - what a model's variants share on the device: its weights and its pipelines.
 *
 * Threads: only the thread that is compiling adds to it. */
#ifndef HS_VULKAN_MODEL_H
#define HS_VULKAN_MODEL_H

#include "delegates/vulkan/pipelines.h"
#include "delegates/vulkan/weights.h"

struct hs_delegate_model {
    hs_delegate_device *device;
    hs_vk_weights weights;
    hs_vk_pipeline **pipelines;
    int pipeline_count;
};

hs_status hs_vk_model_open(hs_delegate_device *device, hs_delegate_model **out, hs_error *err);
void hs_vk_model_close(hs_delegate_model *model);

/* Gives a pipeline that lasts as long as the model, so no later variant has to build it again. */
hs_status hs_vk_model_pipeline(hs_delegate_model *model, const hs_vk_shader *shader,
                               hs_vk_constants constants, hs_vk_pipeline **out, hs_error *err);

#endif
