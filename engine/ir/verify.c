/* verify.c - checks that a pass left a well-formed graph. */
#include <stdlib.h>

#include "engine/ir/graph.h"

typedef struct tally {
    bool defined;
    int uses;
} tally;

static bool belongs(const hs_graph *graph, const hs_value *value)
{
    return value && value->id < graph->value_count && graph->values[value->id] == value;
}

static hs_status use(const hs_graph *graph, const hs_value *value, tally *tallies, hs_error *err)
{
    if (!belongs(graph, value))
        return hs_fail(err, HS_INTERNAL, "it uses a value that is not in the graph");
    if (!value->constant && !tallies[value->id].defined)
        return hs_fail(err, HS_INTERNAL, "%%%d is used before it is defined", value->id);
    tallies[value->id].uses++;
    return HS_OK;
}

static hs_status define(const hs_graph *graph, const hs_value *value, const hs_node *producer, tally *tallies,
                        hs_error *err)
{
    if (!belongs(graph, value) || value->producer != producer || value->constant ||
        tallies[value->id].defined)
        return hs_fail(err, HS_INTERNAL, "it defines a value that is not its own");
    tallies[value->id].defined = true;
    return HS_OK;
}

static hs_status check_results(const hs_node *node, hs_tensor *tensors, hs_error *err)
{
    const hs_call call = hs_node_call(node, tensors);

    HS_TRY(hs_check_types(&call, err));
    for (int i = 0; i < node->output_count; i++)
        call.out[i].shape.rank = HS_UNKNOWN;
    if (node->op->infer && hs_node_is_static(node))
        HS_TRY(node->op->infer(&call, err));
    for (int i = 0; i < node->output_count; i++) {
        const hs_value *output = node->outputs[i];

        if (output->dtype != call.out[i].dtype || !hs_shape_equal(&output->shape, &call.out[i].shape))
            return hs_fail(err, HS_INTERNAL, "output %d is %s%s, but its rules give %s%s", i,
                           hs_dtype_name(output->dtype), hs_shape_text(&output->shape).text,
                           hs_dtype_name(call.out[i].dtype), hs_shape_text(&call.out[i].shape).text);
    }
    return HS_OK;
}

static hs_status check_node(const hs_graph *graph, const hs_node *node, tally *tallies, hs_error *err)
{
    if ((node->op->expand || node->op->expand_all) && hs_node_is_static(node) &&
        !hs_graph_keeps(graph, node->op))
        return hs_fail(err, HS_INTERNAL,
                       hs_is_composite(node->op) ? "a composite is left that the graph does not keep"
                                                 : "a shorthand is left though its shapes are known");
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            HS_TRY(use(graph, node->inputs[i], tallies, err));
    for (int i = 0; i < node->output_count; i++)
        HS_TRY(define(graph, node->outputs[i], node, tallies, err));

    hs_tensor *tensors = calloc((size_t)node->input_count + (size_t)node->output_count, sizeof *tensors);
    hs_status status = tensors ? check_results(node, tensors, err) : hs_out_of_memory(err);

    free(tensors);
    return status;
}

static hs_status check_graph(const hs_graph *graph, tally *tallies, hs_error *err)
{
    for (int i = 0; i < graph->input_count; i++)
        if (define(graph, graph->inputs[i], NULL, tallies, err) != HS_OK)
            return hs_error_prefix(err, "input %d", i);
    for (int i = 0; i < graph->node_count; i++)
        if (check_node(graph, graph->nodes[i], tallies, err) != HS_OK)
            return hs_node_blame(graph->nodes[i], err);
    for (int i = 0; i < graph->output_count; i++)
        if (use(graph, graph->outputs[i], tallies, err) != HS_OK)
            return hs_error_prefix(err, "output %d", i);
    for (int i = 0; i < graph->value_count; i++)
        if (graph->values[i]->uses != tallies[i].uses)
            return hs_fail(err, HS_INTERNAL, "%%%d has %d uses, but %d are recorded", i, tallies[i].uses,
                           graph->values[i]->uses);
    return HS_OK;
}

hs_status hs_graph_verify(const hs_graph *graph, hs_error *err)
{
    tally *tallies = calloc((size_t)graph->value_count + 1, sizeof *tallies);
    hs_status status = tallies ? check_graph(graph, tallies, err) : hs_out_of_memory(err);

    free(tallies);
    if (status == HS_OK || status == HS_NO_MEMORY)
        return status;
    err->status = HS_INTERNAL;
    return hs_error_prefix(err, "the graph is malformed");
}
