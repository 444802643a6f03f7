/* pipelines.h - a pipeline for each shader and set of constants, shared by all the models that need it.
 *
 * Threads: any thread may acquire and release. */
#ifndef HS_VULKAN_PIPELINES_H
#define HS_VULKAN_PIPELINES_H

#include "delegates/vulkan/cache.h"
#include "delegates/vulkan/shaders.h"

typedef struct hs_vk_pipeline {
    struct hs_vk_pipeline *next;
    VkPipeline handle;
    size_t users;
    const hs_vk_shader *shader;
    hs_vk_constants constants;
} hs_vk_pipeline;

typedef struct hs_vk_pipelines {
    VkDescriptorSetLayout bindings;
    VkPipelineLayout layout;
    hs_vk_cache cache;
    pthread_mutex_t lock; /* for the list, and its counts of users */
    hs_vk_pipeline *first;
} hs_vk_pipelines;

/* Sets up the device's pipelines. Close them even if this fails. */
hs_status hs_vk_pipelines_open(hs_delegate_device *device, const char *cache_folder, hs_error *err);
void hs_vk_pipelines_close(hs_delegate_device *device);

bool hs_vk_pipeline_is(const hs_vk_pipeline *pipeline, const hs_vk_shader *shader,
                       const hs_vk_constants *constants);
hs_status hs_vk_pipeline_acquire(hs_delegate_device *device, const hs_vk_shader *shader,
                                 const hs_vk_constants *constants, hs_vk_pipeline **out, hs_error *err);
void hs_vk_pipeline_release(hs_delegate_device *device, hs_vk_pipeline *pipeline);

#endif
