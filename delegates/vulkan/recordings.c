#include "delegates/vulkan/recordings.h"

#include <stdlib.h>

typedef struct recording {
    struct recording *next;
    uint64_t context, generation; /* a generation of 0 is no context's */
    hs_vk_commands commands;
    VkDescriptorPool sets;
    int buffer_view_count;
    VkBufferView buffer_views[]; /* room for all that the dispatches may have */
} recording;

struct hs_vk_recordings {
    pthread_mutex_t lock;
    recording *first;
};

hs_vk_recordings *hs_vk_recordings_create(void)
{
    hs_vk_recordings *recordings = calloc(1, sizeof *recordings);

    if (recordings)
        pthread_mutex_init(&recordings->lock, NULL);
    return recordings;
}

static void clear(hs_delegate_device *device, recording *r)
{
    hs_vk_commands_free(device, &r->commands);
    vkDestroyDescriptorPool(device->handle, r->sets, NULL);
    r->sets = VK_NULL_HANDLE;
    while (r->buffer_view_count > 0)
        vkDestroyBufferView(device->handle, r->buffer_views[--r->buffer_view_count], NULL);
}

void hs_vk_recordings_free(hs_delegate_device *device, hs_vk_recordings *recordings)
{
    if (!recordings)
        return;
    for (recording *r = recordings->first, *next; r; r = next) {
        next = r->next;
        clear(device, r);
        free(r);
    }
    pthread_mutex_destroy(&recordings->lock);
    free(recordings);
}

static VkDescriptorBufferInfo range_of(const hs_vk_tensor *tensor, const hs_delegate_context *context)
{
    if (tensor->weight)
        return hs_vk_weight_range(tensor->weight);
    return (VkDescriptorBufferInfo){context->arena.handle, tensor->extent.offset, tensor->extent.bytes};
}

static hs_status bind_texels(const hs_delegate_device *device, const VkDescriptorBufferInfo *range,
                             VkFormat format, VkWriteDescriptorSet write, recording *r, hs_error *err)
{
    const VkBufferViewCreateInfo buffer_view = {VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO,
                                                .buffer = range->buffer, .format = format,
                                                .offset = range->offset, .range = range->range};

    HS_VK_TRY(vkCreateBufferView, device->handle, &buffer_view, NULL, &r->buffer_views[r->buffer_view_count]);
    write.dstBinding += HS_VK_BINDINGS;
    write.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
    write.pTexelBufferView = &r->buffer_views[r->buffer_view_count++];
    vkUpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
    return HS_OK;
}

static hs_status record_dispatch(const hs_delegate_program *program, const hs_vk_dispatch *dispatch,
                                 const hs_delegate_context *context, recording *r, hs_error *err)
{
    const hs_delegate_device *device = context->device;
    const VkDescriptorSetAllocateInfo one = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, r->sets, 1,
                                             &device->pipelines->bindings};
    VkDescriptorBufferInfo ranges[HS_VK_BINDINGS];
    VkWriteDescriptorSet writes[HS_VK_BINDINGS];
    VkDescriptorSet set;

    HS_VK_TRY(vkAllocateDescriptorSets, device->handle, &one, &set);
    for (uint32_t i = 0; i < HS_VK_BINDINGS; i++) {
        /* A binding that the constants have switched off must still be valid. */
        const int tensor = dispatch->tensors[dispatch->tensors[i] == HS_VK_NO_TENSOR ? 0 : i];

        ranges[i] = range_of(&program->tensors[tensor], context);
        writes[i] = (VkWriteDescriptorSet){VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = set,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           .pBufferInfo = &ranges[i]};
    }
    vkUpdateDescriptorSets(device->handle, HS_VK_BINDINGS, writes, 0, NULL);
    for (int i = 0; i < HS_VK_TEXEL_INPUTS && dispatch->texels[i]; i++)
        HS_TRY(bind_texels(device, &ranges[i], dispatch->texels[i], writes[i], r, err));
    if (dispatch->waits)
        hs_vk_record_barrier(&r->commands, HS_VK_SHADERS, HS_VK_SHADERS);
    vkCmdBindPipeline(r->commands.buffer, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch->pipeline->handle);
    vkCmdBindDescriptorSets(r->commands.buffer, VK_PIPELINE_BIND_POINT_COMPUTE, device->pipelines->layout, 0,
                            1, &set, 0, NULL);
    vkCmdDispatch(r->commands.buffer, dispatch->columns, dispatch->rows, 1);
    return HS_OK;
}

static void record_copy(const recording *r, const hs_vk_buffer *from, const hs_vk_buffer *to, size_t start,
                        size_t end)
{
    if (start < end)
        vkCmdCopyBuffer(r->commands.buffer, from->handle, to->handle, 1,
                        &(VkBufferCopy){start, start, end - start});
}

static hs_status record(const hs_delegate_program *program, const hs_delegate_context *context, recording *r,
                        hs_error *err)
{
    hs_delegate_device *device = context->device;
    const uint32_t set_count = (uint32_t)MAX(program->dispatch_count, 1);
    const VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, set_count * HS_VK_BINDINGS},
        {VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, set_count * HS_VK_TEXEL_INPUTS}};
    const VkDescriptorPoolCreateInfo descriptor_pool = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = set_count,
        .poolSizeCount = HS_COUNT_OF(sizes), .pPoolSizes = sizes};
    const bool is_staged = !context->arena.mapped;

    clear(device, r);
    HS_VK_TRY(vkCreateDescriptorPool, device->handle, &descriptor_pool, NULL, &r->sets);
    HS_TRY(hs_vk_commands_begin(device, &r->commands, err));
    if (is_staged) {
        record_copy(r, &context->staging, &context->arena, 0, program->faults_end);
        hs_vk_record_barrier(&r->commands, HS_VK_COPIES, HS_VK_SHADERS | HS_VK_COPIES);
    }
    for (int i = 0; i < program->dispatch_count; i++)
        HS_TRY(record_dispatch(program, &program->dispatches[i], context, r, err));
    if (is_staged) {
        hs_vk_record_barrier(&r->commands, HS_VK_SHADERS, HS_VK_COPIES);
        record_copy(r, &context->arena, &context->staging, program->faults_start, program->outputs_end);
    }
    hs_vk_record_barrier(&r->commands, is_staged ? HS_VK_COPIES : HS_VK_SHADERS, HS_VK_HOST);
    HS_TRY(hs_vk_commands_end(device, &r->commands, err));
    r->generation = context->generation;
    return HS_OK;
}

static recording *find_or_add(const hs_delegate_program *program, uint64_t context)
{
    const size_t most_buffer_views = (size_t)program->dispatch_count * HS_VK_TEXEL_INPUTS;
    hs_vk_recordings *recordings = program->recordings;

    pthread_mutex_lock(&recordings->lock);

    recording **link = &recordings->first;

    while (*link && (*link)->context != context)
        link = &(*link)->next;
    if (!*link && (*link = malloc(sizeof **link + most_buffer_views * sizeof(VkBufferView))))
        **link = (recording){.context = context};

    recording *found = *link;

    pthread_mutex_unlock(&recordings->lock);
    return found;
}

hs_status hs_vk_recorded(const hs_delegate_program *program, const hs_delegate_context *context,
                         const hs_vk_commands **out, hs_error *err)
{
    recording *r = find_or_add(program, context->id);

    if (!r)
        return hs_vk_out_of_memory(context->device, err);
    *out = &r->commands;
    return r->generation == context->generation ? HS_OK : record(program, context, r, err);
}
