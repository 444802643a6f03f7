#include "engine/runtime/late.h"

#include <stdlib.h>

#include "engine/base/budget.h"
#include "engine/compile/fallback.h"
#include "engine/compile/stages.h"
#include "engine/ir/compilation.h"

typedef struct surveyor {
    hs_late *late;
    hs_variant_budget *budget;
    bool has_delegates;
    const char *reason; /* of the step that is being listed */
    int step, capacity;
    hs_error *err;
} surveyor;

static hs_status list_node(surveyor *s, const hs_node *node)
{
    hs_late *late = s->late;

    if (late->node_count == s->capacity) {
        hs_node_info *nodes = hs_counted_grow(late->nodes, 2 * (size_t)s->capacity + 16, sizeof *nodes);

        if (!nodes)
            return hs_out_of_memory(s->err);
        late->nodes = nodes;
        s->capacity = 2 * s->capacity + 16;
    }
    late->nodes[late->node_count++] =
        (hs_node_info){.op = node->op->name,
                       .name = node->name,
                       .delegate = "engine",
                       .kernel = "late",
                       .reason = s->reason,
                       .fallback = s->reason ? HS_FALLBACK_LATE_SHAPE : HS_NO_FALLBACK,
                       .dtype = node->outputs[0]->dtype,
                       .shape = &node->outputs[0]->shape,
                       .step = s->step};
    return HS_OK;
}

/* Arithmetic on shapes is left out of the list, as it is folded before the stage runs. */
static hs_status list_stage(surveyor *s, const hs_graph *graph, const hs_stage *stage)
{
    bool *from_data = calloc((size_t)graph->value_count + 1, sizeof *from_data);
    hs_status status = from_data ? HS_OK : hs_out_of_memory(s->err);

    for (int i = 0; i < graph->input_count && status == HS_OK; i++)
        from_data[graph->inputs[i]->id] = !stage->is_shape_tensor[i];
    for (int i = 0; i < graph->node_count && status == HS_OK; i++) {
        const hs_node *node = graph->nodes[i];

        if (!hs_reads_data(node, from_data))
            continue;
        for (int k = 0; k < node->output_count; k++)
            from_data[node->outputs[k]->id] = true;
        status = list_node(s, node);
    }
    free(from_data);
    return status;
}

static hs_status add_stage(surveyor *s, const hs_subgraph *subgraph)
{
    hs_stage *stage = &s->late->stages[subgraph->id];

    stage->is_shape_tensor = hs_zone_new(&s->late->zone, bool, (size_t)subgraph->graph->input_count);
    if (!stage->is_shape_tensor)
        return hs_out_of_memory(s->err);
    hs_variant_cache_init(&stage->compiled, subgraph->graph, s->budget);
    HS_TRY(hs_find_shape_tensors(subgraph->graph, stage->is_shape_tensor, s->err));
    return list_stage(s, subgraph->graph, stage);
}

/* The op behind a late step: itself; or for a stage, the first that it comes from, if there is one. */
static const hs_node *find_cause(const hs_node *step)
{
    while (step && step->op == &hs_op_stage) {
        const hs_node *source = NULL;

        for (int i = 0; i < step->input_count && (!source || source->op == &hs_op_stage); i++)
            source = step->inputs[i]->producer ? step->inputs[i]->producer : source;
        step = source;
    }
    return step;
}

static hs_status explain(surveyor *s, const hs_node *step)
{
    const hs_node *cause = find_cause(step);

    s->reason = cause ? hs_zone_printf(&s->late->zone,
                                       "late shape: it depends on the data, through node \"%.200s\" (%s)",
                                       cause->name, cause->op->name)
                      : "late shape: it depends on the data, through a tensor that is read as a shape";
    return s->reason ? HS_OK : hs_out_of_memory(s->err);
}

/* Late steps read their constants as they are, with no lock. */
static hs_status survey(surveyor *s, const hs_graph *steps)
{
    const void *data;

    for (int i = 0; i < steps->value_count; i++)
        if (steps->values[i]->constant)
            HS_TRY(hs_constant_pin(steps->values[i]->constant, &data, s->err));
    for (int i = 0; i < steps->node_count; i++) {
        const hs_node *node = steps->nodes[i];

        s->step = steps == s->late->rest ? i : s->step;
        if (steps == s->late->rest && s->has_delegates)
            HS_TRY(explain(s, node));
        HS_TRY(node->op == &hs_op_stage ? add_stage(s, hs_control_attrs_of(node)->body) : list_node(s, node));
        if (node->op == &hs_op_loop || node->op == &hs_op_late_if)
            HS_TRY(survey(s, hs_control_attrs_of(node)->body->graph));
        if (node->op == &hs_op_late_if)
            HS_TRY(survey(s, hs_control_attrs_of(node)->otherwise->graph));
    }
    return HS_OK;
}

hs_status hs_late_create(hs_graph *rest, const hs_subgraph *subgraphs, const hs_target *target,
                         hs_variant_budget *budget, hs_late **out, hs_error *err)
{
    hs_late *late = malloc(sizeof *late);

    if (!late) {
        hs_graph_free(rest);
        return hs_out_of_memory(err);
    }
    /* A request waits for what a stage folds, and may be the only one to gain from it. */
    *late = (hs_late){.rest = rest,
                      .subgraph_count = subgraphs->id + 1,
                      .target = {.threads = target->threads,
                                 .max_run_bytes = target->max_run_bytes,
                                 .fold_budget = 4 << 20,
                                 .fallback_counts = target->fallback_counts}};
    late->stages = hs_zone_new(&late->zone, hs_stage, (size_t)late->subgraph_count);

    surveyor s = {.late = late,
                  .budget = budget,
                  .has_delegates = target->backend_count > 0 && !target->only_where_faster,
                  .err = err};
    hs_status status = late->stages ? survey(&s, rest) : hs_out_of_memory(err);

    if (status == HS_OK)
        status = hs_check_fallbacks(target, late->nodes, late->node_count, err);
    if (status == HS_OK)
        *out = late;
    else
        hs_late_free(late);
    return status;
}

void hs_late_free(hs_late *late)
{
    if (!late)
        return;
    for (int i = 0; late->stages && i < late->subgraph_count; i++)
        hs_variant_cache_free(&late->stages[i].compiled);
    hs_graph_free(late->rest);
    hs_zone_free(&late->zone);
    hs_counted_free(late->nodes);
    free(late);
}

size_t hs_late_bytes(const hs_late *late)
{
    return hs_graph_bytes(late->rest) + late->zone.bytes + (size_t)late->node_count * sizeof *late->nodes;
}

static hs_tensor describe_output(const hs_graph *rest, const hs_value *output, const hs_variant *head)
{
    const int model_inputs = head->input_count;

    for (int i = 0; i < rest->input_count; i++)
        if (rest->inputs[i] == output)
            return i < model_inputs ? head->info.inputs[i] : head->outputs[i - model_inputs];
    return (hs_tensor){.dtype = output->dtype, .shape = output->shape, .data = NULL};
}

hs_status hs_late_attach(const hs_late *late, hs_variant *variant, hs_error *err)
{
    hs_variant_info *info = &variant->info;
    hs_tensor *outputs = hs_zone_new(&variant->zone, hs_tensor, (size_t)late->rest->output_count);
    hs_node_info *nodes =
        hs_counted_grow(variant->nodes, (size_t)info->node_count + (size_t)late->node_count, sizeof *nodes);

    if (nodes)
        info->nodes = variant->nodes = nodes;
    if (!outputs || !nodes)
        return hs_out_of_memory(err);
    for (int i = 0; i < late->rest->output_count; i++)
        outputs[i] = describe_output(late->rest, late->rest->outputs[i], variant);
    for (int i = 0; i < late->node_count; i++, info->node_count++) {
        nodes[info->node_count] = late->nodes[i];
        nodes[info->node_count].step += variant->step_count;
    }
    info->outputs = outputs;
    info->step_count += late->rest->node_count;
    info->engine_only = info->has_steady_time = false;
    variant->late = late;
    hs_count_fallbacks(&late->target, late->nodes, late->node_count);
    variant->own_bytes += (size_t)late->node_count * sizeof *nodes;
    variant->record_bytes += (size_t)late->node_count * sizeof *nodes;
    return HS_OK;
}

typedef struct order {
    const hs_graph *graph;
    const hs_target *target;
} order;

static hs_status compile_stage(const void *context, const hs_input_shapes *input_shapes, hs_variant **out,
                               hs_error *err)
{
    const size_t largest_shape_tensor = 4 << 20;
    const order *o = context;

    for (int i = 0; i < o->graph->input_count; i++)
        if (input_shapes->shape_tensors[i] &&
            hs_shape_count(&input_shapes->shapes[i]) * hs_dtype_size(o->graph->inputs[i]->dtype) >
                largest_shape_tensor)
            return hs_fail(err, HS_TOO_LARGE, "a tensor of shape %s is too large to describe a shape",
                           hs_shape_text(&input_shapes->shapes[i]).text);
    return hs_variant_compile(o->graph, input_shapes, "", o->target, out, err);
}

hs_status hs_late_get_stage(const hs_late *late, hs_stage *stage, const hs_input_shapes *input_shapes,
                            const atomic_bool *cancel, hs_variant **out, hs_error *err)
{
    const order o = {.graph = stage->compiled.graph, .target = &late->target};
    hs_compilation compilation;

    *out = hs_variant_cache_find(&stage->compiled, input_shapes);
    if (*out)
        return HS_OK;
    hs_compilation_begin(&compilation, late->rest->store, cancel);

    const hs_status status =
        hs_variant_cache_get(&stage->compiled, input_shapes, false, compile_stage, &o, out, err);

    return hs_compilation_end(&compilation, status, err);
}
