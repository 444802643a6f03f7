#include "delegates/vulkan/recordings.h"

#include <stdlib.h>

#include "delegates/vulkan/loss.h"
#include "delegates/vulkan/tiles.h"

/* By the estimate, which may be out several times over, and the device may have other work. */
static const double piece_ns = 50e6;

typedef struct recording {
    struct recording *next;
    uint64_t context, generation; /* a generation of 0 is no context's */
    bool is_timed;
    hs_vk_recorded recorded;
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
    hs_vk_commands_free(device, &r->recorded.commands);
    HS_VK_DESTROY(vkDestroyQueryPool, r->recorded.timestamps);
    HS_VK_DESTROY(vkDestroyDescriptorPool, r->sets);
    r->recorded.timestamps = VK_NULL_HANDLE;
    r->sets = VK_NULL_HANDLE;
    for (; r->buffer_view_count > 0; r->buffer_view_count--)
        HS_VK_DESTROY(vkDestroyBufferView, r->buffer_views[r->buffer_view_count - 1]);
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

/* Descriptors */

static VkDescriptorBufferInfo range_of(const hs_delegate_program *program, const hs_vk_dispatch *dispatch,
                                       uint32_t index, const hs_delegate_context *context)
{
    /* A binding that is not used must still be valid. */
    const uint32_t stand_in = index < HS_VK_OUTPUT ? 0 : HS_VK_OUTPUT;
    const hs_vk_binding *binding = &dispatch->bindings[dispatch->bindings[index].tensor ? index : stand_in];
    const hs_vk_tensor *tensor = &program->tensors[binding->tensor];
    const size_t start = (size_t)binding->start * HS_VK_WORD;
    const VkDescriptorBufferInfo whole =
        tensor->weight
            ? hs_vk_weight_range(tensor->weight)
            : (VkDescriptorBufferInfo){context->arena.handle, tensor->extent.offset, tensor->extent.bytes};

    return (VkDescriptorBufferInfo){whole.buffer, whole.offset + start, whole.range - start};
}

static hs_status bind_texels(const hs_delegate_device *device, const VkDescriptorBufferInfo *range,
                             VkWriteDescriptorSet write, recording *r, hs_error *err)
{
    const VkBufferViewCreateInfo buffer_view = {
        VK_STRUCTURE_TYPE_BUFFER_VIEW_CREATE_INFO, .buffer = range->buffer,
        .format = VK_FORMAT_R32G32B32A32_SFLOAT, .offset = range->offset, .range = range->range};

    HS_VK_TRY(vkCreateBufferView, device->handle, &buffer_view, NULL, &r->buffer_views[r->buffer_view_count]);
    write.dstBinding += HS_VK_BINDINGS;
    write.descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER;
    write.pTexelBufferView = &r->buffer_views[r->buffer_view_count++];
    vkUpdateDescriptorSets(device->handle, 1, &write, 0, NULL);
    return HS_OK;
}

static hs_status describe(const hs_delegate_program *program, const hs_vk_dispatch *dispatch,
                          const hs_delegate_context *context, recording *r, VkDescriptorSet *out,
                          hs_error *err)
{
    const hs_delegate_device *device = context->device;
    const VkDescriptorSetAllocateInfo one = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, r->sets, 1,
                                             &device->pipelines->bindings};
    VkDescriptorBufferInfo ranges[HS_VK_BINDINGS];
    VkWriteDescriptorSet writes[HS_VK_BINDINGS];

    HS_VK_TRY(vkAllocateDescriptorSets, device->handle, &one, out);
    for (uint32_t i = 0; i < HS_VK_BINDINGS; i++) {
        ranges[i] = range_of(program, dispatch, i, context);
        writes[i] = (VkWriteDescriptorSet){VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                           .dstSet = *out,
                                           .dstBinding = i,
                                           .descriptorCount = 1,
                                           .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                           .pBufferInfo = &ranges[i]};
    }
    vkUpdateDescriptorSets(device->handle, HS_VK_BINDINGS, writes, 0, NULL);
    for (int i = 0; i < HS_VK_TEXEL_INPUTS && dispatch->uses_texels; i++)
        HS_TRY(bind_texels(device, &ranges[i], writes[i], r, err));
    return HS_OK;
}

/* Commands */

typedef struct recorder {
    hs_delegate_device *device;
    hs_vk_commands *commands;
    double piece_work, work_left; /* that a piece may hold, and that the present one still may */
    hs_error *err;
} recorder;

static void record_workgroups(const recorder *rec, const hs_vk_dispatch *dispatch, VkDescriptorSet set,
                              int32_t first, int32_t count)
{
    VkCommandBuffer buffer = rec->commands->buffer;
    VkPipelineLayout layout = rec->device->pipelines->layout;
    const struct {
        int32_t first_workgroup;
        hs_vk_sizes sizes;
    } pushed = {first, dispatch->sizes};

    vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch->pipeline->handle);
    vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
    vkCmdPushConstants(buffer, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed, &pushed);
    vkCmdDispatch(buffer, (uint32_t)count, 1, 1);
}

static hs_status record_dispatch(recorder *rec, const hs_vk_dispatch *dispatch, VkDescriptorSet set)
{
    const double each = (double)dispatch->work / dispatch->workgroups;
    /* Fewer than one for each unit would take no less time. */
    const double most = MIN(MAX(each > 0 ? rec->piece_work / each : INT32_MAX, rec->device->timings->units),
                            rec->device->properties.limits.maxComputeWorkGroupCount[0]);

    for (int32_t first = 0, count; first < dispatch->workgroups; first += count) {
        count = (int32_t)MIN(most, dispatch->workgroups - first);
        if (count * each > rec->work_left && rec->work_left < rec->piece_work) {
            HS_TRY(hs_vk_commands_end(rec->device, rec->commands, rec->err));
            HS_TRY(hs_vk_commands_begin(rec->device, rec->commands, rec->err));
            rec->work_left = rec->piece_work;
        }
        /* The parts of a split product may meet in its scratch. */
        if (first > 0 || dispatch->waits)
            hs_vk_record_barrier(rec->commands, HS_VK_SHADERS, HS_VK_SHADERS);
        record_workgroups(rec, dispatch, set, first, count);
        rec->work_left -= count * each;
    }
    return HS_OK;
}

static void record_copy(const hs_vk_commands *commands, const hs_vk_buffer *from, const hs_vk_buffer *to,
                        size_t start, size_t end)
{
    if (start < end)
        vkCmdCopyBuffer(commands->buffer, from->handle, to->handle, 1,
                        &(VkBufferCopy){start, start, end - start});
}

static void record_timestamp(const hs_vk_recorded *recorded, int index)
{
    if (!recorded->timestamps)
        return;
    hs_vk_record_barrier(&recorded->commands, HS_VK_SHADERS, HS_VK_SHADERS);
    vkCmdWriteTimestamp(recorded->commands.buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, recorded->timestamps,
                        (uint32_t)index);
}

static hs_status begin(hs_delegate_device *device, uint32_t dispatch_count, recording *r, hs_error *err)
{
    const uint32_t count = dispatch_count + 1;
    const VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * HS_VK_BINDINGS},
        {VK_DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, count * HS_VK_TEXEL_INPUTS}};
    const VkDescriptorPoolCreateInfo sets = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = count,
                                             .poolSizeCount = HS_COUNT_OF(sizes), .pPoolSizes = sizes};
    const VkQueryPoolCreateInfo timestamps = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                              .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = count};

    clear(device, r);
    HS_VK_TRY(vkCreateDescriptorPool, device->handle, &sets, NULL, &r->sets);
    HS_TRY(hs_vk_commands_begin(device, &r->recorded.commands, err));
    if (!r->is_timed)
        return HS_OK;
    HS_VK_TRY(vkCreateQueryPool, device->handle, &timestamps, NULL, &r->recorded.timestamps);
    vkCmdResetQueryPool(r->recorded.commands.buffer, r->recorded.timestamps, 0, count);
    return HS_OK;
}

static hs_status record(const hs_delegate_program *program, const hs_delegate_context *context, recording *r,
                        hs_error *err)
{
    hs_delegate_device *device = context->device;
    hs_vk_commands *commands = &r->recorded.commands;
    const double piece_work = piece_ns * hs_vk_multiply_adds_per_ns(device->timings);
    recorder rec = {device, commands, piece_work, piece_work, err};
    const bool is_staged = !context->arena.mapped;

    HS_TRY(begin(device, (uint32_t)program->dispatch_count, r, err));
    if (is_staged) {
        record_copy(commands, &context->staging, &context->arena, 0, program->faults_end);
        hs_vk_record_barrier(commands, HS_VK_COPIES, HS_VK_SHADERS | HS_VK_COPIES);
    }
    record_timestamp(&r->recorded, 0);
    for (int i = 0; i < program->dispatch_count; i++) {
        VkDescriptorSet set;

        HS_TRY(describe(program, &program->dispatches[i], context, r, &set, err));
        HS_TRY(record_dispatch(&rec, &program->dispatches[i], set));
        record_timestamp(&r->recorded, i + 1);
    }
    if (is_staged) {
        hs_vk_record_barrier(commands, HS_VK_SHADERS, HS_VK_COPIES);
        record_copy(commands, &context->arena, &context->staging, program->faults_start,
                    program->outputs_end);
    }
    hs_vk_record_barrier(commands, is_staged ? HS_VK_COPIES : HS_VK_SHADERS, HS_VK_HOST);
    HS_TRY(hs_vk_commands_end(device, commands, err));
    r->generation = context->generation;
    return HS_OK;
}

static recording *find_or_add(const hs_delegate_program *program, uint64_t context, bool is_timed)
{
    const size_t most_buffer_views = (size_t)program->dispatch_count * HS_VK_TEXEL_INPUTS;
    hs_vk_recordings *recordings = program->recordings;

    pthread_mutex_lock(&recordings->lock);

    recording **link = &recordings->first;

    while (*link && ((*link)->context != context || (*link)->is_timed != is_timed))
        link = &(*link)->next;
    if (!*link && (*link = malloc(sizeof **link + most_buffer_views * sizeof(VkBufferView))))
        **link = (recording){.context = context, .is_timed = is_timed};

    recording *found = *link;

    pthread_mutex_unlock(&recordings->lock);
    return found;
}

hs_status hs_vk_record(const hs_delegate_program *program, const hs_delegate_context *context, bool is_timed,
                       hs_vk_recorded **out, hs_error *err)
{
    recording *r = find_or_add(program, context->id, is_timed);

    if (!r)
        return hs_vk_out_of_memory(context->device, err);
    *out = &r->recorded;
    return r->generation == context->generation ? HS_OK : record(program, context, r, err);
}
