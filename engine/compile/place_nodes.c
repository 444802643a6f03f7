/* place_nodes.c - decides where each node runs, and makes the steps.
 *
 * A node goes to the first delegate that takes it, and otherwise to the engine. Neighbours in running order
 * that go to one delegate form a region, which therefore never makes a cycle. A region that fails to compile
 * is placed again without that delegate. */
#include <string.h>

#include "engine/compile/variant.h"
#include "engine/ops/epilogue.h"

typedef struct placer {
    hs_variant *variant;
    const hs_graph *graph;
    const hs_target *target;
    hs_node_info *infos;
    int *backend_of; /* by node; backend_count means the engine */
    int *inner_uses; /* by value, while a region is being formed; otherwise 0 */
    bool *leftovers; /* by node: composites that no delegate takes */
    bool has_leftovers;
    hs_error *err;
} placer;

bool hs_backend_keeps(const hs_backend *backend, const hs_op *op)
{
    for (const char *const *name = backend->delegate->keeps; name && *name; name++)
        if (strcmp(*name, op->name) == 0)
            return true;
    return false;
}

static hs_status record_reason(placer *p, int index, const char *what, const char *why)
{
    hs_node_info *info = &p->infos[index];

    info->reason =
        hs_pool_printf(&p->variant->pool, "%s%s%s: %s%s", info->reason ? info->reason : "",
                       info->reason ? "; " : "", p->target->backends[p->backend_of[index]].name, what, why);
    return info->reason ? HS_OK : hs_out_of_memory(p->err);
}

/* Moves a node on, from its present back end, to the first that takes it. */
static hs_status offer(placer *p, int index)
{
    const hs_node *node = p->graph->nodes[index];

    for (; p->backend_of[index] < p->target->backend_count; p->backend_of[index]++) {
        const hs_backend *backend = &p->target->backends[p->backend_of[index]];
        const hs_delegate *delegate = backend->delegate;
        hs_error why_not;

        if (hs_is_composite(node->op) && !hs_backend_keeps(backend, node->op))
            continue;
        why_not.message[0] = '\0';
        if (delegate->supports(backend->device, node, &why_not) != HS_OK)
            HS_TRY(record_reason(p, index, "", why_not.message));
        else if (p->target->only_where_faster &&
                 !(delegate->is_faster && delegate->is_faster(backend->device, node)))
            HS_TRY(record_reason(p, index, "", "the engine is at least as fast"));
        else
            return HS_OK;
    }
    p->leftovers[index] = hs_is_composite(node->op);
    p->has_leftovers |= p->leftovers[index];
    return HS_OK;
}

/* Adds the step for nodes [first, end). */
static hs_status add_step(placer *p, int first, int end, hs_step *step)
{
    hs_variant *variant = p->variant;
    const int count = step->call.input_count + step->call.output_count;

    step->node = p->graph->nodes[first];
    step->places = hs_pool_new(&variant->pool, hs_place, (size_t)count);
    variant->most_operands = HS_MAX(variant->most_operands, count);
    for (int i = first; i < end; i++)
        p->infos[i].step = variant->step_count;
    variant->steps[variant->step_count++] = *step;
    return step->places ? HS_OK : hs_out_of_memory(p->err);
}

static hs_status start_step(placer *p, const hs_value **operands, int input_count, int output_count,
                            hs_step *out, hs_tensor **out_tensors)
{
    hs_tensor *tensors =
        hs_pool_new(&p->variant->pool, hs_tensor, (size_t)input_count + (size_t)output_count);

    if (!tensors)
        return hs_out_of_memory(p->err);
    for (int i = 0; i < input_count + output_count; i++)
        tensors[i] = hs_value_tensor(operands[i]);
    *out = (hs_step){.operands = operands,
                     .call = {.input_count = input_count,
                              .output_count = output_count,
                              .in = tensors,
                              .out = tensors + input_count,
                              .team.threads = p->target->threads,
                              .isa = hs_isa_current()}};
    *out_tensors = tensors;
    return HS_OK;
}

/* The engine */

static hs_status bind_constants(const hs_node *node, const hs_plan *plan, hs_tensor *tensors, hs_error *err)
{
    for (int i = 0; i < node->input_count; i++) {
        hs_constant *constant = node->inputs[i] ? node->inputs[i]->constant : NULL;
        const void *data = NULL;

        if (constant && plan->form.packer && plan->form.input == i)
            HS_TRY(hs_constant_pack(constant, plan->form.packer, plan->form.layout, plan->form.bytes, &data,
                                    err));
        else if (constant)
            HS_TRY(hs_constant_pin(constant, &data, err));
        tensors[i].data = (void *)data;
    }
    return HS_OK;
}

/* The builder folds empty results away, but the copies made for outputs do not pass through it. */
static bool computes_nothing(const hs_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (hs_value_bytes(node->outputs[i]) > 0)
            return node->op->traits & HS_OP_VIEW;
    return true;
}

static hs_status place_on_engine(placer *p, int index)
{
    const hs_node *node = p->graph->nodes[index];
    hs_pool *pool = &p->variant->pool;
    unsigned constants = 0;
    hs_tensor *tensors;
    hs_step step;
    hs_plan plan;

    p->infos[index].delegate = "engine";
    p->infos[index].kernel = "view";
    if (computes_nothing(node))
        return HS_OK;

    const hs_value **operands =
        hs_pool_new(pool, const hs_value *, (size_t)(node->input_count + node->output_count));

    if (!operands)
        return hs_out_of_memory(p->err);
    memcpy(operands, node->inputs, (size_t)node->input_count * sizeof *operands);
    memcpy(operands + node->input_count, node->outputs, (size_t)node->output_count * sizeof *operands);
    HS_TRY(start_step(p, operands, node->input_count, node->output_count, &step, &tensors));
    step.call.op = node->op;
    step.call.attrs = node->attrs;
    for (int i = 0; i < HS_MIN(node->input_count, 32); i++)
        constants |= node->inputs[i] && node->inputs[i]->constant ? HS_BIT(i) : 0;
    hs_plan_call(&step.call, constants, &plan);
    HS_TRY(bind_constants(node, &plan, tensors, p->err));
    step.kernel = plan.kernel;
    step.needs = (hs_memory_needs){plan.scratch_bytes, plan.may_overwrite};
    step.call.params = hs_pool_copy(pool, plan.params, plan.kernel->params_size);
    p->infos[index].kernel = plan.kernel->name;
    return step.call.params ? add_step(p, index, index + 1, &step) : hs_out_of_memory(p->err);
}

/* Delegates */

static hs_status describe_region(placer *p, int first, int end, hs_region *out)
{
    hs_node *const *nodes = p->graph->nodes + first;
    const int count = end - first;
    size_t most = 0;
    int found = 0;

    for (int i = 0; i < count; i++)
        most += (size_t)nodes[i]->input_count + (size_t)nodes[i]->output_count;

    const hs_value **edge = hs_pool_new(&p->variant->pool, const hs_value *, most);

    if (!edge)
        return hs_out_of_memory(p->err);
    /* What the region makes starts at 1, so a count that is still 0 marks a value from outside. */
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < nodes[i]->input_count; k++) {
            const hs_value *input = nodes[i]->inputs[k];

            if (input && !input->constant && p->inner_uses[input->id]++ == 0)
                edge[found++] = input;
        }
        for (int k = 0; k < nodes[i]->output_count; k++)
            p->inner_uses[nodes[i]->outputs[k]->id] = 1;
    }
    *out = (hs_region){(const hs_node *const *)nodes,
                       edge,
                       edge + found,
                       count,
                       found,
                       0,
                       p->graph->value_count,
                       p->target->threads};
    for (int i = 0; i < out->input_count; i++)
        p->inner_uses[edge[i]->id] = 0;
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < nodes[i]->output_count; k++) {
            const hs_value *output = nodes[i]->outputs[k];

            if (output->uses >= p->inner_uses[output->id])
                edge[found + out->output_count++] = output;
            p->inner_uses[output->id] = 0;
        }
    }
    return HS_OK;
}

/* Sets *next to the first node that is still to be placed. */
static hs_status place_on_delegate(placer *p, int first, int *next)
{
    const hs_backend *backend = &p->target->backends[p->backend_of[first]];
    int end = first + 1;
    hs_tensor *tensors;
    hs_region region;
    hs_error failure;
    hs_step step;

    while (!backend->delegate->single_node_regions && end < p->graph->node_count &&
           p->backend_of[end] == p->backend_of[first])
        end++;
    HS_TRY(describe_region(p, first, end, &region));
    HS_TRY(start_step(p, (const hs_value **)region.inputs, region.input_count, region.output_count, &step,
                      &tensors));
    step.backend = backend;
    failure.message[0] = '\0';
    if (backend->delegate->compile(backend->model, &region, &step.program, &step.needs, &failure) != HS_OK) {
        for (int i = first; i < end; i++) {
            HS_TRY(record_reason(p, i, "it failed to compile: ", failure.message));
            p->backend_of[i]++;
            HS_TRY(offer(p, i));
        }
        return HS_OK;
    }
    for (int i = first; i < end; i++)
        p->infos[i].delegate = backend->name;
    p->variant->info.engine_only = false;
    *next = end;
    return add_step(p, first, end, &step);
}

static hs_status describe_node(placer *p, int index, const hs_refusal *refusals)
{
    const hs_node *node = p->graph->nodes[index];
    hs_node_info *info = &p->infos[index];

    *info = (hs_node_info){node->op->name, node->name, .dtype = node->outputs[0]->dtype,
                           .shape = node->outputs[0]->shape, .step = -1};
    for (; refusals; refusals = refusals->next)
        if (refusals->name == node->name)
            info->reason = refusals->reason;
    if (!(node->op->traits & HS_OP_EPILOGUE))
        return HS_OK;

    const hs_unary activation = ((const hs_activation *)node->attrs)->kind;
    const char *parts =
        hs_pool_printf(&p->variant->pool, "%s%s%s%s", hs_input(node, HS_BIAS_INPUT) ? "+bias" : "",
                       hs_input(node, HS_RESIDUAL_INPUT) ? "+residual" : "", activation ? "+" : "",
                       activation ? hs_activation_name(activation) : "");

    info->fused = parts && *parts ? parts + 1 : NULL;
    return parts ? HS_OK : hs_out_of_memory(p->err);
}

hs_status hs_place_nodes(hs_variant *variant, const hs_target *target, const hs_refusal *refusals,
                         bool **out_leftovers, hs_error *err)
{
    const hs_graph *graph = variant->graph;
    const size_t count = (size_t)graph->node_count;
    placer p = {variant,
                graph,
                target,
                hs_pool_new(&variant->pool, hs_node_info, count),
                hs_pool_new(&variant->pool, int, count),
                hs_pool_new(&variant->pool, int, (size_t)graph->value_count),
                hs_pool_new(&variant->pool, bool, count),
                .err = err};

    variant->steps = hs_pool_new(&variant->pool, hs_step, count);
    if (!variant->steps || !p.infos || !p.backend_of || !p.inner_uses || !p.leftovers)
        return hs_out_of_memory(err);
    variant->info.nodes = p.infos;
    variant->info.node_count = graph->node_count;
    variant->info.engine_only = true;
    for (int i = 0; i < graph->node_count; i++) {
        HS_TRY(describe_node(&p, i, refusals));
        HS_TRY(offer(&p, i));
    }
    /* Nothing is compiled that is already known to be in vain. */
    for (int i = p.has_leftovers ? graph->node_count : 0; i < graph->node_count;) {
        if (p.leftovers[i])
            i++;
        else if (p.backend_of[i] == target->backend_count)
            HS_TRY(place_on_engine(&p, i++));
        else
            HS_TRY(place_on_delegate(&p, i, &i));
    }
    *out_leftovers = p.has_leftovers ? p.leftovers : NULL;
    return HS_OK;
}
