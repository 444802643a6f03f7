#include "delegates/vulkan/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/recordings.h"
#include "delegates/vulkan/words.h"

hs_status hs_vk_context_open(hs_delegate_device *device, hs_delegate_context **out, hs_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hs_vk_out_of_memory(device, err);
    **out = (hs_delegate_context){.device = device, .id = device->contexts_made++};
    return HS_OK;
}

void hs_vk_context_close(hs_delegate_context *context)
{
    hs_vk_buffer_free(context->device, &context->arena);
    hs_vk_buffer_free(context->device, &context->staging);
    free(context);
}

static hs_status grow(hs_delegate_context *context, hs_vk_buffer *buffer, hs_vk_home home, size_t bytes,
                      hs_error *err)
{
    context->generation += buffer->bytes < bytes;
    return hs_vk_buffer_reserve(context->device, buffer, home, bytes, err);
}

/* Gives the start of the arena, as the host sees it. */
static hs_status make_room(const hs_delegate_program *program, hs_delegate_context *context, char **out,
                           hs_error *err)
{
    HS_TRY(grow(context, &context->arena, HS_VK_ON_DEVICE, program->arena_bytes, err));
    if (!context->arena.mapped)
        HS_TRY(grow(context, &context->staging, HS_VK_ON_HOST, MAX(program->outputs_end, 1), err));
    *out = context->arena.mapped ? context->arena.mapped : context->staging.mapped;
    return HS_OK;
}

/* The first fault counts: what followed it was computed from nonsense. */
static hs_status check_faults(const hs_delegate_program *program, const hs_delegate_device *device,
                              const char *edges, hs_error *err)
{
    for (int i = 0; i < program->dispatch_count; i++) {
        const hs_vk_dispatch *dispatch = &program->dispatches[i];
        hs_vk_fault fault = {0};

        if (dispatch->pipeline->shader->finds_faults)
            memcpy(&fault, edges + program->tensors[dispatch->bindings[HS_VK_RECORD].tensor].extent.offset,
                   sizeof fault);
        if (fault.kind == HS_VK_BAD_INDEX)
            return hs_vk_fail(device, err, HS_INVALID,
                              "%s: index %d is out of range: it must be from %d to %d", dispatch->op,
                              fault.value, fault.least, fault.most);
        if (fault.kind == HS_VK_ZERO_DIVISOR)
            return hs_vk_fail(device, err, HS_INVALID, "%s: integer division by zero", dispatch->op);
        if (fault.kind != 0)
            return hs_vk_fail(device, err, HS_UNSUPPORTED, "a result of %s does not fit INT32", dispatch->op);
    }
    return HS_OK;
}

static hs_status report_times(const hs_delegate_program *program, const hs_delegate_device *device,
                              VkQueryPool timestamps, const hs_buffers *buffers, hs_error *err)
{
    for (int i = 0; i < program->dispatch_count; i++) {
        const hs_vk_dispatch *dispatch = &program->dispatches[i];
        uint64_t ticks[2];
        char name[128];

        HS_VK_TRY(vkGetQueryPoolResults, device->handle, timestamps, (uint32_t)i, 2, sizeof ticks, ticks,
                  sizeof *ticks, VK_QUERY_RESULT_64_BIT);
        snprintf(name, sizeof name, "%s: %s, %d workgroups", dispatch->op, dispatch->detail,
                 dispatch->workgroups);
        device->host->report_dispatch(
            buffers, name,
            (double)((ticks[1] - ticks[0]) & UINT64_MAX >> (64 - device->timestamp_bits)) *
                device->properties.limits.timestampPeriod);
    }
    return HS_OK;
}

static hs_status run_pieces(const hs_delegate_context *context, hs_vk_commands *commands,
                            const hs_buffers *buffers, hs_error *err)
{
    hs_delegate_device *device = context->device;

    for (int piece = 0; piece < commands->piece_count; piece++) {
        if (device->host->is_cancelled(buffers))
            return hs_vk_fail(device, err, HS_CANCELLED, "the run was cancelled");
        HS_TRY(hs_vk_commands_run(device, commands, piece, &device->queues[context->id % device->queue_count],
                                  err));
    }
    return HS_OK;
}

static int32_t *words_of(const hs_delegate_program *program, const hs_vk_port *port, char *edges)
{
    return (int32_t *)(edges + program->tensors[port->tensor].extent.offset);
}

hs_status hs_vk_run(const hs_delegate_program *program, hs_delegate_context *context,
                    const hs_buffers *buffers, hs_error *err)
{
    hs_delegate_device *device = context->device;
    const hs_vk_port *inputs = program->ports, *outputs = inputs + program->input_count;
    hs_vk_recorded *recorded;
    char *edges;

    HS_TRY(make_room(program, context, &edges, err));
    HS_TRY(
        hs_vk_record(program, context, buffers->is_profiled && device->timestamp_bits > 0, &recorded, err));
    for (int i = 0; i < program->input_count; i++)
        if (!hs_vk_to_words(buffers->inputs[i].dtype, buffers->inputs[i].data, 0, 1, inputs[i].count,
                            words_of(program, &inputs[i], edges)))
            return hs_vk_fail(device, err, HS_UNSUPPORTED, "an input does not fit INT32");
    memset(edges + program->counters_start, 0, program->faults_end - program->counters_start);
    HS_TRY(run_pieces(context, &recorded->commands, buffers, err));
    HS_TRY(check_faults(program, device, edges, err));
    for (int i = 0; i < program->output_count; i++)
        hs_vk_from_words(buffers->outputs[i].dtype, words_of(program, &outputs[i], edges), outputs[i].count,
                         buffers->outputs[i].data);
    return recorded->timestamps ? report_times(program, device, recorded->timestamps, buffers, err) : HS_OK;
}
