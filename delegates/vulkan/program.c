#include "delegates/vulkan/program.h"

#include <stdlib.h>

#include "delegates/vulkan/recordings.h"

/* Memory */

static void place_next(const hs_delegate_device *device, hs_delegate_program *program, int tensor)
{
    hs_vk_tensor *each = &program->tensors[tensor];

    if (each->is_placed)
        return;
    each->is_placed = true;
    each->extent.offset = program->arena_bytes;
    program->arena_bytes += hs_vk_aligned(device, each->extent.bytes);
}

static void place_records(const hs_delegate_device *device, hs_delegate_program *program, bool of_faults)
{
    for (int i = 0; i < program->dispatch_count; i++)
        if (program->dispatches[i].pipeline->shader->finds_faults == of_faults)
            place_next(device, program, program->dispatches[i].bindings[HS_VK_RECORD].tensor);
}

static void place_edges(const hs_delegate_device *device, hs_delegate_program *program)
{
    for (int i = 0; i < program->input_count; i++)
        place_next(device, program, program->ports[i].tensor);
    program->counters_start = program->arena_bytes;
    place_records(device, program, false);
    program->faults_start = program->arena_bytes;
    place_records(device, program, true);
    program->faults_end = program->arena_bytes;
    for (int i = 0; i < program->output_count; i++)
        place_next(device, program, program->ports[program->input_count + i].tensor);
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

static bool overlap(const hs_vk_tensor *a, const hs_vk_tensor *b)
{
    return !a->weight && !b->weight &&
           MAX(a->extent.offset, b->extent.offset) <
               MIN(a->extent.offset + a->extent.bytes, b->extent.offset + b->extent.bytes);
}

static bool writes_what_it_uses(const hs_delegate_program *program, const hs_vk_dispatch *writer,
                                const hs_vk_dispatch *user)
{
    for (int written = HS_VK_OUTPUT; written < HS_VK_BINDINGS; written++)
        for (int used = 0; used < HS_VK_BINDINGS; used++)
            if (overlap(&program->tensors[writer->bindings[written].tensor],
                        &program->tensors[user->bindings[used].tensor]))
                return true;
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

/* The whole */

hs_status hs_vk_program_create(hs_delegate_model *model, int input_count, int output_count,
                               hs_delegate_program **out, hs_error *err)
{
    hs_delegate_program *program = malloc(sizeof *program);

    if (!program)
        return hs_vk_out_of_memory(model->device, err);
    *program = (hs_delegate_program){
        .model = model,
        .tensors = calloc(1, sizeof *program->tensors),
        .ports = calloc((size_t)input_count + (size_t)output_count + 1, sizeof *program->ports),
        .input_count = input_count,
        .output_count = output_count,
        .recordings = hs_vk_recordings_create()};
    if (!program->tensors || !program->ports || !program->recordings) {
        hs_vk_program_free(program);
        return hs_vk_out_of_memory(model->device, err);
    }
    program->tensors[program->tensor_count++].is_placed = true;
    *out = program;
    return HS_OK;
}

hs_status hs_vk_program_finish(hs_delegate_program *program, hs_error *err)
{
    place_edges(program->model->device, program);
    HS_TRY(place_intermediates(program->model->device, program, err));
    place_barriers(program);
    return HS_OK;
}

void hs_vk_program_free(hs_delegate_program *program)
{
    hs_vk_recordings_free(program->model->device, program->recordings);
    for (int i = 0; i < program->tensor_count; i++)
        if (program->tensors[i].weight)
            hs_vk_weight_release(&program->model->weights, program->tensors[i].weight);
    free(program->tensors);
    free(program->dispatches);
    free(program->ports);
    free(program);
}
