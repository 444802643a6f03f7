#include "engine/compile/variant.h"

#include <string.h>

#include "engine/base/budget.h"
#include "engine/compile/fallback.h"
#include "engine/compile/passes.h"
#include "engine/compile/seal.h"
#include "engine/compile/steady_time.h"
#include "engine/compile/steps.h"

static hs_tensor *describe_values(hs_zone *zone, hs_value *const *values, const void *const *data, int count)
{
    hs_tensor *tensors = hs_zone_new(zone, hs_tensor, (size_t)count);

    for (int i = 0; tensors && i < count; i++) {
        tensors[i] = (hs_tensor){.dtype = values[i]->dtype, .shape = values[i]->shape, .data = NULL};
        if (!data || !data[i])
            continue;
        tensors[i].data = hs_zone_copy(zone, data[i], hs_tensor_bytes(&tensors[i]));
        if (!tensors[i].data)
            return NULL;
    }
    return tensors;
}

hs_status hs_check_run_bytes(size_t bytes, const hs_target *target, hs_error *err)
{
    if (bytes > target->max_run_bytes)
        return hs_fail(err, HS_TOO_LARGE, "a run needs at least %zu bytes of memory, and the limit is %zu",
                       bytes, target->max_run_bytes);
    return HS_OK;
}

static hs_status note_refusals(hs_variant *variant, const bool *leftovers, const hs_refusal **list,
                               hs_error *err)
{
    for (int i = 0; i < variant->graph->node_count; i++) {
        hs_node *node = variant->graph->nodes[i];

        if (!leftovers[i])
            continue;

        const hs_refusal refusal = {.next = *list,
                                    .name = hs_zone_printf(&variant->zone, "%s", node->name),
                                    .reason = hs_zone_printf(&variant->draft->zone, "as one %s, %s",
                                                             node->op->name, variant->info.nodes[i].reason)};

        *list = hs_zone_copy(&variant->draft->zone, &refusal, sizeof refusal);
        if (!*list || !refusal.name || !refusal.reason)
            return hs_out_of_memory(err);
        node->name = refusal.name;
    }
    return HS_OK;
}

/* Each round leaves fewer composites. */
static hs_status place_all_nodes(hs_variant *variant, const hs_target *target, size_t fold_budget,
                                 hs_error *err)
{
    const uint64_t most_unstored_bytes = UINT64_C(1) << 44;

    for (const hs_refusal *refusals = NULL;;) {
        bool *leftovers;

        /* Fusion may spare a tensor its memory, but no kernel's arithmetic is made for such sizes. */
        for (int i = 0; i < variant->graph->value_count; i++)
            if (hs_value_bytes(variant->graph->values[i]) > most_unstored_bytes)
                HS_TRY(hs_check_run_bytes(hs_value_bytes(variant->graph->values[i]), target, err));
        HS_TRY(hs_place_nodes(variant, target, refusals, &leftovers, err));
        if (!leftovers)
            return HS_OK;
        hs_drop_steps(variant);
        variant->backends_used = 0;
        HS_TRY(note_refusals(variant, leftovers, &refusals, err));
        HS_TRY(hs_decompose(&variant->graph, leftovers, &fold_budget, err));
    }
}

static hs_status compile(hs_variant *variant, const hs_graph *model, const hs_input_shapes *input_shapes,
                         const hs_target *target, hs_error *err)
{
    size_t fold_budget = target->fold_budget;
    const bool is_delegated = target->backend_count > 0 && !target->only_where_faster;

    HS_TRY(
        hs_specialize(model, input_shapes, target->kept, is_delegated, &fold_budget, &variant->graph, err));
    HS_TRY(place_all_nodes(variant, target, fold_budget, err));
    HS_TRY(hs_check_fallbacks(target, variant->info.nodes, variant->info.node_count, err));
    HS_TRY(hs_place_tensors(variant, err));

    const hs_graph *graph = variant->graph;

    variant->info.inputs =
        describe_values(&variant->zone, graph->inputs, input_shapes->shape_tensors, graph->input_count);
    variant->info.outputs = variant->outputs =
        describe_values(&variant->zone, graph->outputs, NULL, graph->output_count);
    variant->input_count = graph->input_count;
    variant->output_count = graph->output_count;
    variant->info.has_steady_time = hs_has_steady_time(variant);
    if (!variant->info.name || !variant->info.inputs || !variant->info.outputs)
        return hs_out_of_memory(err);

    size_t bytes = variant->info.arena_bytes;

    for (int i = 0; i < graph->output_count && bytes <= SIZE_MAX / 2; i++)
        bytes += hs_value_bytes(graph->outputs[i]);
    HS_TRY(hs_check_run_bytes(bytes, target, err));
    return hs_seal(variant, err);
}

hs_status hs_variant_compile(const hs_graph *model, const hs_input_shapes *input_shapes, const char *name,
                             const hs_target *target, hs_variant **out, hs_error *err)
{
    const uint64_t started = hs_now_ns();
    hs_variant *variant = hs_counted_array(1, sizeof *variant);

    if (!variant)
        return hs_out_of_memory(err);

    hs_draft draft = {0};

    *variant =
        (hs_variant){.draft = &draft, .threads = target->threads, .references = 1, .best_ns = UINT64_MAX};
    variant->info.name = hs_zone_copy(&variant->zone, name, strlen(name));

    const hs_status status = compile(variant, model, input_shapes, target, err);

    hs_drop_steps(variant);
    hs_zone_free(&draft.zone);
    variant->draft = NULL;
    if (!target->keeps_graphs) {
        hs_graph_free(variant->graph);
        variant->graph = NULL;
    }
    if (status != HS_OK) {
        hs_variant_release(variant);
        return status;
    }
    if (variant->backends_used) {
        variant->source = model;
        variant->target = target;
    }
    hs_count_fallbacks(target, variant->info.nodes, variant->info.node_count);
    variant->info.compile_ns = hs_now_ns() - started;
    *out = variant;
    return HS_OK;
}

void hs_variant_adopt(hs_variant *variant, hs_graph *prelude, hs_graph *source)
{
    const size_t bytes = hs_graph_bytes(prelude) + (variant->source ? hs_graph_bytes(source) : 0);

    variant->prelude = prelude;
    variant->record_bytes += bytes;
    variant->own_bytes += bytes;
    if (variant->source)
        variant->own_source = source;
    else
        hs_graph_free(source);
}

void hs_variant_release(hs_variant *variant)
{
    if (!variant || --variant->references > 0)
        return;
    for (const hs_step *step = variant->steps; step && step < variant->steps + variant->step_count; step++)
        if (step->plan->backend)
            step->plan->backend->delegate->program_free(step->program);
    hs_memory_give(variant->program_bytes);
    hs_variant_release(variant->cpu_fallback);
    for (size_t i = 0; i < variant->constant_count; i++)
        hs_constant_release(variant->constants[i]);
    hs_counted_free(variant->constants);
    hs_counted_free(variant->nodes);
    hs_counted_free(variant->steps);
    hs_graph_free(variant->graph);
    hs_graph_free(variant->prelude);
    hs_graph_free(variant->own_source);
    hs_zone_free(&variant->zone);
    hs_counted_free(variant);
}

const hs_variant_info *hs_variant_describe(const hs_variant *variant)
{
    return &variant->info;
}

uint64_t hs_variant_best_ns(const hs_variant *variant)
{
    return atomic_load_explicit(&variant->best_ns, memory_order_relaxed);
}
