#include "engine/compile/steps.h"

#include <string.h>

#include "engine/compile/block_weights.h"
#include "engine/compile/narrow.h"
#include "engine/compile/small_weights.h"
#include "engine/ir/compilation.h"
#include "engine/kernels/panels.h"
#include "engine/ops/epilogue.h"

/* The builder folds empty results away, but the copies made for outputs do not pass through it. */
bool hs_computes_nothing(const hs_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (hs_value_bytes(node->outputs[i]) > 0)
            return node->op->traits & HS_OP_VIEW;
    return true;
}

static hs_status start_step(hs_variant *variant, const hs_node *first, const hs_value **operands,
                            int input_count, int output_count, hs_draft_step *out, hs_error *err)
{
    const int count = input_count + output_count;
    hs_tensor *tensors = hs_zone_new(&variant->draft->zone, hs_tensor, (size_t)count);
    hs_place *places = hs_zone_new(&variant->draft->zone, hs_place, (size_t)count);

    if (!tensors || !places)
        return hs_out_of_memory(err);
    for (int i = 0; i < count; i++)
        tensors[i] = hs_value_tensor(operands[i]);
    variant->most_operands = HS_MAX(variant->most_operands, count);
    *out = (hs_draft_step){.node = first,
                           .operands = operands,
                           .places = places,
                           .call = {.input_count = input_count,
                                    .output_count = output_count,
                                    .in = tensors,
                                    .out = tensors + input_count,
                                    .team.threads = variant->threads,
                                    .isa = hs_isa_current()}};
    return HS_OK;
}

static hs_status bind_constants(const hs_node *node, const hs_plan *plan, hs_tensor *tensors, hs_error *err)
{
    /* These come first, while the plain data is still there. */
    for (const hs_form *form = plan->forms; form < plan->forms + plan->form_count; form++)
        if (form->destination)
            HS_TRY(hs_constant_pack(node->inputs[form->input]->constant, form->packer, form->layout,
                                    form->bytes, form->destination, err));
    for (int i = 0; i < node->input_count; i++) {
        hs_constant *constant = node->inputs[i] ? node->inputs[i]->constant : NULL;
        const hs_form *form = plan->forms, *end = form + plan->form_count;
        const void *data = NULL;

        while (form < end && (form->input != i || form->destination))
            form++;
        if (constant && form < end)
            HS_TRY(hs_constant_pack_from(constant, form->packer, form->layout, form->bytes, form->source,
                                         &data, err));
        else if (constant)
            HS_TRY(hs_constant_pin(constant, &data, err));
        tensors[i].data = (void *)data;
    }
    return HS_OK;
}

static hs_status plan_step(const hs_node *node, const hs_call *call, hs_block_matrix *codes, hs_plan *out,
                           hs_error *err)
{
    unsigned constants = 0;

    out->kernel = NULL;
    HS_TRY(hs_plan_small_weights(node, call, codes, out, err));
    if (out->kernel)
        return HS_OK;
    for (int i = 0; i < HS_MIN(node->input_count, 32); i++)
        constants |= node->inputs[i] && node->inputs[i]->constant ? HS_BIT(i) : 0;
    hs_plan_call(call, constants, out);
    if (!out->may_halve_weights || !node->inputs[HS_WEIGHTS_INPUT])
        return HS_OK;

    hs_tensor *weights = (hs_tensor *)&call->in[HS_WEIGHTS_INPUT];

    HS_TRY(hs_panels_choose_type(node->inputs[HS_WEIGHTS_INPUT]->constant, hs_shape_count(&weights->shape),
                                 &weights->dtype, err));
    if (weights->dtype != HS_F32)
        hs_plan_call(call, constants, out);
    return HS_OK;
}

static hs_status plan_and_bind(const hs_node *node, const hs_call *call, hs_plan *out, hs_error *err)
{
    hs_block_matrix codes = {0};
    hs_status status = plan_step(node, call, &codes, out, err);

    if (status == HS_OK)
        status = bind_constants(node, out, (hs_tensor *)call->in, err);
    hs_block_matrix_free(&codes);
    return status;
}

hs_status hs_add_kernel_step(hs_variant *variant, const hs_node *node, hs_error *err)
{
    const hs_value **operands = hs_zone_new(&variant->draft->zone, const hs_value *,
                                            (size_t)(node->input_count + node->output_count));
    hs_draft_step *step = &variant->draft->steps[variant->draft->step_count];
    hs_plan plan;

    if (!operands)
        return hs_out_of_memory(err);
    memcpy(operands, node->inputs, (size_t)node->input_count * sizeof *operands);
    memcpy(operands + node->input_count, node->outputs, (size_t)node->output_count * sizeof *operands);
    HS_TRY(start_step(variant, node, operands, node->input_count, node->output_count, step, err));
    step->call.op = node->op;
    step->call.attrs = node->attrs;
    HS_TRY(plan_and_bind(node, &step->call, &plan, err));
    step->kernel = plan.kernel;
    step->needs = (hs_memory_needs){.scratch_bytes = plan.scratch_bytes, .may_overwrite = plan.may_overwrite};
    step->pitched_inputs = plan.pitched_inputs;
    step->pitched_output = plan.pitched_output;
    step->call.params = hs_zone_copy(&variant->draft->zone, plan.params, plan.kernel->params_size);
    if (!step->call.params)
        return hs_out_of_memory(err);
    variant->draft->step_count++;
    return HS_OK;
}

static hs_status compile_program(hs_store *store, hs_draft_step *step, const hs_region *region, hs_error *err)
{
    const hs_delegate *delegate = step->backend->delegate;

    HS_TRY(hs_take_turn(store, &store->is_in_delegate, err));

    const hs_status status =
        delegate->compile(step->backend->model, region, &step->program, &step->needs, err);

    hs_end_turn(store, &store->is_in_delegate);
    if (status != HS_OK || hs_memory_take(step->needs.held_bytes))
        return status;
    delegate->program_free(step->program);
    return hs_out_of_memory(err);
}

hs_status hs_add_program_step(hs_variant *variant, const hs_backend *backend, const hs_region *region,
                              hs_error *err)
{
    hs_draft_step *step = &variant->draft->steps[variant->draft->step_count];
    hs_region shown = *region;

    HS_TRY(start_step(variant, region->nodes[0], (const hs_value **)region->inputs, region->input_count,
                      region->output_count, step, err));
    step->backend = backend;
    if (backend->delegate->narrows_int64)
        HS_TRY(hs_narrow_region(variant->graph, &shown, &step->narrowed, err));

    const hs_status status = compile_program(variant->graph->store, step, &shown, err);

    if (status == HS_OK)
        variant->draft->step_count++;
    else
        hs_graph_free(step->narrowed);
    return status;
}

void hs_drop_steps(hs_variant *variant)
{
    for (int i = 0; i < variant->draft->step_count; i++) {
        const hs_draft_step *step = &variant->draft->steps[i];

        if (step->backend)
            step->backend->delegate->program_free(step->program);
        hs_memory_give(step->needs.held_bytes);
        hs_graph_free(step->narrowed);
    }
    variant->draft->step_count = 0;
}
