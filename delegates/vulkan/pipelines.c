#include "delegates/vulkan/pipelines.h"

#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/loss.h"
#include "delegates/vulkan/spirv.h"

static hs_status create_layouts(hs_delegate_device *device, hs_vk_pipelines *all, hs_error *err)
{
    VkDescriptorSetLayoutBinding bindings[HS_VK_BINDINGS + HS_VK_TEXEL_INPUTS];
    const VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                 .bindingCount = HS_COUNT_OF(bindings),
                                                 .pBindings = bindings};
    const VkPushConstantRange sizes = {VK_SHADER_STAGE_COMPUTE_BIT, 0, HS_VK_SIZES_BYTES};
    const VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                               .setLayoutCount = 1, .pSetLayouts = &all->bindings,
                                               .pushConstantRangeCount = 1, .pPushConstantRanges = &sizes};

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
    HS_VK_DESTROY(vkDestroyPipelineLayout, all->layout);
    HS_VK_DESTROY(vkDestroyDescriptorSetLayout, all->bindings);
    pthread_mutex_destroy(&all->lock);
    free(all);
}

static hs_status create_module(const hs_delegate_device *device, const hs_vk_shader *shader,
                               VkShaderModule *out, hs_error *err)
{
    VkShaderModuleCreateInfo info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                     .codeSize = shader->code_bytes};
    uint32_t *changed = device->keeps_specials ? hs_vk_keep_specials(shader->code, &info.codeSize) : NULL;

    if (device->keeps_specials && !changed)
        return hs_vk_out_of_memory(device, err);
    info.pCode = changed ? changed : shader->code;

    const VkResult result = vkCreateShaderModule(device->handle, &info, NULL, out);

    free(changed);
    return hs_vk_check(device, result, "vkCreateShaderModule", err);
}

static hs_status build(hs_delegate_device *device, hs_vk_pipeline *pipeline, hs_error *err)
{
    VkSpecializationMapEntry entries[sizeof pipeline->constants / HS_VK_WORD];
    const VkSpecializationInfo constants = {HS_COUNT_OF(entries), entries, sizeof pipeline->constants,
                                            &pipeline->constants};
    VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main",
                                                  .pSpecializationInfo = &constants},
                                        .layout = device->pipelines->layout};

    for (uint32_t i = 0; i < constants.mapEntryCount; i++)
        entries[i] = (VkSpecializationMapEntry){i, i * HS_VK_WORD, HS_VK_WORD};
    HS_TRY(create_module(device, pipeline->shader, &info.stage.module, err));

    const VkResult result = vkCreateComputePipelines(
        device->handle, hs_vk_cache_handle(&device->pipelines->cache), 1, &info, NULL, &pipeline->handle);

    vkDestroyShaderModule(device->handle, info.stage.module, NULL);
    return hs_vk_check(device, result, "vkCreateComputePipelines", err);
}

bool hs_vk_pipeline_is(const hs_vk_pipeline *pipeline, const hs_vk_shader *shader,
                       const hs_vk_constants *constants)
{
    return pipeline->shader == shader && memcmp(&pipeline->constants, constants, sizeof *constants) == 0;
}

static hs_vk_pipeline *share(hs_vk_pipelines *all, const hs_vk_shader *shader,
                             const hs_vk_constants *constants)
{
    pthread_mutex_lock(&all->lock);

    hs_vk_pipeline *found = all->first;

    while (found && !hs_vk_pipeline_is(found, shader, constants))
        found = found->next;
    if (found)
        found->users++;
    pthread_mutex_unlock(&all->lock);
    return found;
}

/* Building is slow, so it is done outside the lock. At worst two models then make the same pipeline. */
hs_status hs_vk_pipeline_acquire(hs_delegate_device *device, const hs_vk_shader *shader,
                                 const hs_vk_constants *constants, hs_vk_pipeline **out, hs_error *err)
{
    hs_vk_pipelines *all = device->pipelines;

    *out = share(all, shader, constants);
    if (*out)
        return HS_OK;

    hs_vk_pipeline *pipeline = malloc(sizeof *pipeline);

    if (!pipeline)
        return hs_vk_out_of_memory(device, err);
    *pipeline = (hs_vk_pipeline){.users = 1, .shader = shader, .constants = *constants};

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
        HS_VK_DESTROY(vkDestroyPipeline, pipeline->handle);
        free(pipeline);
    }
    pthread_mutex_unlock(&all->lock);
}
