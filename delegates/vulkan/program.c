#include "delegates/vulkan/program.h"

#include <stdlib.h>

#include "delegates/vulkan/lower.h"
#include "delegates/vulkan/recordings.h"

/* Memory */

static void place_next(const hs_delegate_device *device, hs_delegate_program *program, int tensor)
{
    hs_vk_tensor *each = tensor == HS_VK_NO_TENSOR ? NULL : &program->tensors[tensor];

    if (!each || each->is_placed)
        return;
    each->is_placed = true;
    each->extent.offset = program->arena_bytes;
    program->arena_bytes += hs_vk_aligned(device, each->extent.bytes);
}

static void place_edges(const hs_delegate_device *device, hs_delegate_program *program)
{
    for (int i = 0; i < program->input_count; i++)
        place_next(device, program, program->ports[i]);
    program->faults_start = program->arena_bytes;
    for (int i = 0; i < program->dispatch_count; i++)
        place_next(device, program, program->dispatches[i].tensors[HS_VK_FAULT]);
    program->faults_end = program->arena_bytes;
    for (int i = 0; i < program->output_count; i++)
        place_next(device, program, program->ports[program->input_count + i]);
    program->outputs_end = program->arena_bytes;
}

static hs_status place_intermediates(const hs_delegate_device *device, hs_delegate_program *program,
                                     hs_error *err)
{
    hs_extent *extents = calloc((size_t)program->tensor_count + 1, sizeof *extents);
    size_t bytes = 0;

    if (!extents)
        return hs_vk_out_of_memory(device, err);
    /* An offset is a sum of sizes, and so is aligned as they are. */
    for (int i = 0; i < program->tensor_count; i++) {
        const hs_vk_tensor *tensor = &program->tensors[i];

        if (!tensor->is_placed)
            extents[i] = (hs_extent){.bytes = hs_vk_aligned(device, tensor->extent.bytes),
                                     .first = tensor->extent.first,
                                     .last = tensor->extent.last};
    }

    const hs_status status = device->host->plan_memory(extents, (size_t)program->tensor_count, &bytes, err);

    for (int i = 0; i < program->tensor_count; i++)
        if (!program->tensors[i].is_placed)
            program->tensors[i].extent.offset = program->outputs_end + extents[i].offset;
    free(extents);
    HS_TRY(status);
    program->arena_bytes += bytes;
    if (program->arena_bytes > device->largest_buffer)
        return hs_vk_fail(device, err, HS_TOO_LARGE,
                          "its tensors need a buffer of %zu bytes, and the device's limit is %zu",
                          program->arena_bytes, device->largest_buffer);
    return HS_OK;
}

/* Barriers */

static bool writes_what_it_uses(const hs_delegate_program *program, const hs_vk_dispatch *writer,
                                const hs_vk_dispatch *user)
{
    const hs_extent *written = &program->tensors[writer->tensors[HS_VK_OUTPUT]].extent;

    for (int i = 0; i <= HS_VK_OUTPUT; i++) {
        const hs_vk_tensor *used =
            user->tensors[i] == HS_VK_NO_TENSOR ? NULL : &program->tensors[user->tensors[i]];

        if (used && !used->weight && used->extent.offset < written->offset + written->bytes &&
            written->offset < used->extent.offset + used->extent.bytes)
            return true;
    }
    return false;
}

/* Dispatches that have no barrier between them run side by side. */
static void place_barriers(hs_delegate_program *program)
{
    hs_vk_dispatch *unfinished = program->dispatches;

    for (int i = 0; i < program->dispatch_count; i++) {
        hs_vk_dispatch *next = &program->dispatches[i];

        for (const hs_vk_dispatch *earlier = unfinished; earlier < next && !next->waits; earlier++)
            next->waits =
                writes_what_it_uses(program, earlier, next) || writes_what_it_uses(program, next, earlier);
        if (next->waits)
            unfinished = next;
    }
}

/* Compiling */

static hs_status lower_region(hs_vk_lowering *l, const hs_region *region)
{
    int *ports = l->program->ports;

    for (int i = 0; i < region->input_count; i++)
        HS_TRY(hs_vk_tensor_of(l, region->inputs[i], ports++));
    for (int i = 0; i < region->node_count; i++)
        HS_TRY(hs_vk_lower(l, region->nodes[i]));
    for (int i = 0; i < region->output_count; i++)
        HS_TRY(hs_vk_tensor_of(l, region->outputs[i], ports++));
    return HS_OK;
}

static hs_status build(hs_delegate_program *program, const hs_region *region, hs_error *err)
{
    hs_delegate_device *device = hs_vk_model_device(program->model);
    hs_vk_lowering l = {.device = device,
                        .host = device->host,
                        .err = err,
                        .program = program,
                        .tensor_of = reallocarray(NULL, (size_t)region->id_limit, sizeof *l.tensor_of)};

    program->ports =
        calloc((size_t)region->input_count + (size_t)region->output_count, sizeof *program->ports);
    program->recordings = hs_vk_recordings_create();
    for (int i = 0; l.tensor_of && i < region->id_limit; i++)
        l.tensor_of[i] = HS_VK_NO_TENSOR;

    const hs_status status = l.tensor_of && program->ports && program->recordings
                                 ? lower_region(&l, region)
                                 : hs_vk_out_of_memory(device, err);

    free(l.tensor_of);
    hs_vk_uploads_end(program->model);
    HS_TRY(status);
    hs_vk_cache_update(device, &device->pipelines->cache);
    place_edges(device, program);
    HS_TRY(place_intermediates(device, program, err));
    place_barriers(program);
    return HS_OK;
}

hs_status hs_vk_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                        hs_memory_needs *out_needs, hs_error *err)
{
    hs_delegate_program *program = malloc(sizeof *program);

    if (!program)
        return hs_vk_out_of_memory(hs_vk_model_device(model), err);
    *program = (hs_delegate_program){
        .model = model, .input_count = region->input_count, .output_count = region->output_count};

    const hs_status status = build(program, region, err);

    /* What the driver holds for it cannot be known. */
    out_needs->held_bytes = (size_t)program->tensor_count * sizeof *program->tensors +
                            (size_t)program->dispatch_count * sizeof *program->dispatches;
    if (status == HS_OK)
        *out = program;
    else
        hs_vk_program_free(program);
    return status;
}

void hs_vk_program_free(hs_delegate_program *program)
{
    hs_delegate_device *device = hs_vk_model_device(program->model);

    hs_vk_recordings_free(device, program->recordings);
    for (int i = 0; i < program->dispatch_count; i++)
        hs_vk_pipeline_release(device, program->dispatches[i].pipeline);
    for (int i = 0; i < program->tensor_count; i++)
        if (program->tensors[i].weight)
            hs_vk_weight_release(program->model, program->tensors[i].weight);
    free(program->tensors);
    free(program->dispatches);
    free(program->ports);
    free(program);
}
