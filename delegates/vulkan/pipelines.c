#include "delegates/vulkan/pipelines.h"

#include <stdlib.h>
#include <string.h>

static hs_status create_layouts(hs_delegate_device *device, hs_vk_pipelines *all, hs_error *err)
{
    VkDescriptorSetLayoutBinding bindings[HS_VK_BINDINGS + HS_VK_TEXEL_INPUTS];
    const VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = HS_COUNT_OF(bindings),
                                                 .pBindings = bindings};
    const VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1, .pSetLayouts = &all->bindings};

    for (uint32_t i = 0; i < set.bindingCount; i++)
        bindings[i] = (VkDescriptorSetLayoutBinding){
            i,
            i < HS_VK_BINDINGS ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER : VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER,
            1, VK_SHADER_STAGE_COMPUTE_BIT};
    HS_VK_TRY(vkCreateDescriptorSetLayout, device->handle, &set, NULL, &all->bindings);
    HS_VK_TRY(vkCreatePipelineLayout, device->handle, &layout, NULL, &all->layout);
    return HS_OK;
}

hs_status hs_vk_pipelines_open(hs_delegate_device *device, const char *cache_folder, hs_error *err)
{
    hs_vk_pipelines *all = device->pipelines = calloc(1, sizeof *all);

    if (!all)
        return hs_vk_out_of_memory(device, err);
    pthread_mutex_init(&all->lock, NULL);
    HS_TRY(hs_vk_cache_open(device, cache_folder, &all->cache, err));
    return create_layouts(device, all, err);
}

void hs_vk_pipelines_close(hs_delegate_device *device)
{
    hs_vk_pipelines *all = device->pipelines;

    if (!all)
        return;
    hs_vk_cache_close(device, &all->cache);
    vkDestroyPipelineLayout(device->handle, all->layout, NULL);
    vkDestroyDescriptorSetLayout(device->handle, all->bindings, NULL);
    pthread_mutex_destroy(&all->lock);
    free(all);
}

static hs_status build(hs_delegate_device *device, hs_vk_pipeline *pipeline, hs_error *err)
{
    const hs_vk_shader *shader = pipeline->shader;
    const VkShaderModuleCreateInfo module = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                             .codeSize = shader->code_bytes, .pCode = shader->code};
    VkSpecializationMapEntry entries[HS_VK_MOST_CONSTANTS];
    const VkSpecializationInfo constants = {shader->constant_bytes / HS_VK_WORD, entries,
                                            shader->constant_bytes, pipeline->constants};
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                                                  .pSpecializationInfo = &constants},
                                        .layout = device->pipelines->layout};

    for (uint32_t i = 0; i < constants.mapEntryCount; i++)
        entries[i] = (VkSpecializationMapEntry){i, i * HS_VK_WORD, HS_VK_WORD};
    HS_VK_TRY(vkCreateShaderModule, device->handle, &module, NULL, &info.stage.module);

    const VkResult result = vkCreateComputePipelines(
        device->handle, hs_vk_cache_handle(&device->pipelines->cache), 1, &info, NULL, &pipeline->handle);

    vkDestroyShaderModule(device->handle, info.stage.module, NULL);
    return hs_vk_check(device, result, "vkCreateComputePipelines", err);
}

static hs_vk_pipeline *share(hs_vk_pipelines *all, const hs_vk_shader *shader, const int32_t *constants)
{
    pthread_mutex_lock(&all->lock);

    hs_vk_pipeline *found = all->first;

    while (found &&
           (found->shader != shader || memcmp(found->constants, constants, shader->constant_bytes) != 0))
        found = found->next;
    if (found)
        found->users++;
    pthread_mutex_unlock(&all->lock);
    return found;
}

/* Building is slow, so it is done outside the lock. At worst two models then make the same pipeline. */
hs_status hs_vk_pipeline_acquire(hs_delegate_device *device, const hs_vk_shader *shader,
                                 const int32_t *constants, hs_vk_pipeline **out, hs_error *err)
{
    hs_vk_pipelines *all = device->pipelines;

    *out = share(all, shader, constants);
    if (*out)
        return HS_OK;

    hs_vk_pipeline *pipeline = malloc(sizeof *pipeline + shader->constant_bytes);

    if (!pipeline)
        return hs_vk_out_of_memory(device, err);
    *pipeline = (hs_vk_pipeline){.users = 1, .shader = shader};
    memcpy(pipeline->constants, constants, shader->constant_bytes);

    const hs_status status = build(device, pipeline, err);

    if (status != HS_OK) {
        free(pipeline);
        return status;
    }
    pthread_mutex_lock(&all->lock);
    pipeline->next = all->first;
    *out = all->first = pipeline;
    pthread_mutex_unlock(&all->lock);
    return HS_OK;
}

void hs_vk_pipeline_release(hs_delegate_device *device, hs_vk_pipeline *pipeline)
{
    hs_vk_pipelines *all = device->pipelines;

    pthread_mutex_lock(&all->lock);
    if (--pipeline->users == 0) {
        hs_vk_pipeline **link = &all->first;

        while (*link != pipeline)
            link = &(*link)->next;
        *link = pipeline->next;
        vkDestroyPipeline(device->handle, pipeline->handle, NULL);
        free(pipeline);
    }
    pthread_mutex_unlock(&all->lock);
}
