#include "delegates/vulkan/compile.h"

#include <stdlib.h>

#include "delegates/vulkan/copies.h"

static void count_reads(hs_vk_lowering *l, const hs_region *region)
{
    const hs_value *value;

    for (int i = 0; i < region->node_count; i++) {
        for (int k = 0; (value = l->host->input(region->nodes[i], k)) || k < HS_VK_INPUTS; k++) {
            if (!value)
                continue;
            l->slots[l->host->id(value)].reader = region->nodes[i];
            l->slots[l->host->id(value)].reads++;
        }
    }
    for (int i = 0; i < region->output_count; i++)
        l->slots[l->host->id(region->outputs[i])].reads += 2;
}

static hs_status add_input(hs_vk_lowering *l, const hs_value *value, hs_vk_port *out)
{
    hs_vk_view view;

    HS_TRY(hs_vk_add_tensor(l, l->host->shape(value), &view));
    hs_vk_define(l, value, &view);
    *out = (hs_vk_port){view.tensor, (size_t)hs_vk_count(&view.shape)};
    return HS_OK;
}

/* The whole of an output's tensor is brought back. */
static hs_status add_output(hs_vk_lowering *l, const hs_value *value, hs_vk_port *out)
{
    const int64_t count = hs_vk_count(l->host->shape(value));
    hs_vk_view view;

    HS_TRY(hs_vk_view_of(l, value, &view));

    const hs_vk_tensor *tensor = &l->program->tensors[view.tensor];

    if (tensor->weight || view.offset != 0 || !hs_vk_is_dense(&view) ||
        tensor->extent.bytes != (size_t)hs_vk_round_up(count, 4) * HS_VK_WORD)
        HS_TRY(hs_vk_detach(l, &view));
    *out = (hs_vk_port){view.tensor, (size_t)count};
    return HS_OK;
}

static hs_status lower_region(hs_vk_lowering *l, const hs_region *region)
{
    hs_vk_port *ports = l->program->ports;

    count_reads(l, region);
    HS_TRY(hs_vk_prepare(l, &hs_vk_copy_shader, &(hs_vk_constants){0}));
    for (int i = 0; i < region->input_count; i++)
        HS_TRY(add_input(l, region->inputs[i], ports++));
    l->end = region->nodes + region->node_count;
    for (l->later = region->nodes; l->later < l->end;)
        HS_TRY(hs_vk_lower(l, *l->later++));
    l->op = "an output";
    for (int i = 0; i < region->output_count; i++)
        HS_TRY(add_output(l, region->outputs[i], ports++));
    return HS_OK;
}

static hs_status build(hs_delegate_program *program, const hs_region *region, hs_error *err)
{
    hs_delegate_device *device = program->model->device;
    hs_vk_lowering l = {.device = device,
                        .host = device->host,
                        .err = err,
                        .program = program,
                        .slots = calloc((size_t)region->id_limit, sizeof *l.slots)};
    const hs_status status = l.slots ? lower_region(&l, region) : hs_vk_out_of_memory(device, err);

    free(l.slots);
    hs_vk_uploads_end(&program->model->weights);
    HS_TRY(status);
    hs_vk_cache_update(device, &device->pipelines->cache);
    return hs_vk_program_finish(program, err);
}

hs_status hs_vk_compile(hs_delegate_model *model, const hs_region *region, hs_delegate_program **out,
                        hs_memory_needs *out_needs, hs_error *err)
{
    hs_delegate_program *program;

    HS_TRY(hs_vk_program_create(model, region->input_count, region->output_count, &program, err));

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
