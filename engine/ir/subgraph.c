#include "engine/ir/subgraph.h"

#include <stdlib.h>
#include <string.h>

/* Takes `graph`, even if there is no memory and it returns NULL. */
static hs_subgraph *add_subgraph(hs_subgraph **list, hs_graph *graph)
{
    hs_subgraph *subgraph = malloc(sizeof *subgraph);

    if (!subgraph) {
        hs_graph_free(graph);
        return NULL;
    }
    *subgraph = (hs_subgraph){.next = *list, .graph = graph, .id = *list ? (*list)->id + 1 : 0};
    return *list = subgraph;
}

void hs_subgraphs_free(hs_subgraph *list)
{
    for (hs_subgraph *next; list; list = next) {
        next = list->next;
        hs_graph_free(list->graph);
        free(list);
    }
}

void hs_nested_builder_open(hs_nested_builder *nested, hs_builder *outer)
{
    *nested = (hs_nested_builder){.outer = outer};
    hs_builder_start(&nested->b, outer->failed ? NULL : outer->graph->store, 0, 0, outer->fold_budget,
                     outer->err);
    nested->b.name = outer->name;
    nested->b.failed |= outer->failed;
}

hs_value *hs_nested_builder_input(hs_nested_builder *nested, hs_value *operand)
{
    const int count = nested->operand_count;

    nested->b.failed |= nested->outer->failed;
    if (nested->b.failed)
        return &nested->b.placeholder;
    if ((count & (count - 1)) == 0) {
        hs_value **operands = reallocarray(nested->operands, 2 * (size_t)count + 1, sizeof *operands);

        if (!operands)
            return hs_builder_out_of_memory(&nested->b);
        nested->operands = operands;
    }
    nested->operands[nested->operand_count++] = operand;
    return hs_builder_input(&nested->b, count, operand->dtype, &(hs_shape){.rank = HS_UNKNOWN});
}

hs_value *hs_nested_builder_capture(hs_nested_builder *nested, hs_value *outer)
{
    nested->b.failed |= nested->outer->failed;
    if (nested->b.failed)
        return &nested->b.placeholder;
    if (outer->id >= nested->capture_capacity) {
        const int capacity = nested->outer->graph->value_capacity;
        hs_value **captures = reallocarray(nested->captures, (size_t)capacity, sizeof *captures);

        if (!captures)
            return hs_builder_out_of_memory(&nested->b);
        memset(captures + nested->capture_capacity, 0,
               (size_t)(capacity - nested->capture_capacity) * sizeof *captures);
        nested->captures = captures;
        nested->capture_capacity = capacity;
    }

    hs_value **inner = &nested->captures[outer->id];

    if (!*inner && outer->constant) {
        /* So that weights can be cast or transposed in the body, however large they are. */
        nested->b.fold_budget += 4 * hs_value_bytes(outer);
        *inner = hs_emit_constant(&nested->b, outer->dtype, &outer->shape, outer->constant);
    } else if (!*inner) {
        *inner = hs_nested_builder_input(nested, outer);
    }
    return *inner;
}

void hs_nested_builder_output(hs_nested_builder *nested, hs_value *value)
{
    if (!nested->b.failed)
        hs_builder_output(&nested->b, nested->b.graph->output_count, value);
}

hs_subgraph *hs_nested_builder_finish(hs_nested_builder *nested, hs_subgraph **list)
{
    hs_graph *graph = NULL;

    nested->outer->fold_budget = HS_MIN(nested->outer->fold_budget, nested->b.fold_budget);
    nested->b.failed |= nested->outer->failed;
    if (!hs_builder_check(nested->outer, hs_builder_finish(&nested->b, &graph)))
        return NULL;

    hs_subgraph *subgraph = add_subgraph(list, graph);

    if (!subgraph)
        hs_builder_out_of_memory(nested->outer);
    return subgraph;
}

void hs_nested_builder_close(hs_nested_builder *nested)
{
    free(nested->operands);
    free(nested->captures);
}

hs_value *hs_mapped(hs_builder *b, const hs_value *value, hs_value *const *new_of)
{
    if (!value)
        return NULL;
    return value->constant ? hs_emit_constant(b, value->dtype, &value->shape, value->constant)
                           : new_of[value->id];
}

void hs_emit_mapped(hs_builder *b, const hs_node *node, hs_value **new_of)
{
    hs_value **operands =
        b->failed ? NULL : calloc((size_t)node->input_count + (size_t)node->output_count, sizeof *operands);
    hs_node draft = *node;

    if (!operands) {
        hs_builder_out_of_memory(b);
        return;
    }
    for (int i = 0; i < node->input_count; i++)
        operands[i] = hs_mapped(b, node->inputs[i], new_of);
    draft.inputs = operands;
    b->name = node->name;
    hs_emit_node(b, &draft, operands + node->input_count);
    for (int i = 0; i < node->output_count; i++)
        new_of[node->outputs[i]->id] = operands[node->input_count + i];
    free(operands);
    if (b->failed)
        hs_node_blame(node, b->err);
}

void hs_emit_graph(hs_builder *b, const hs_graph *graph, hs_value *const *inputs, hs_value **outputs)
{
    hs_value **new_of = calloc((size_t)graph->value_count + 1, sizeof *new_of);

    if (!new_of) {
        hs_builder_out_of_memory(b);
        return;
    }
    for (int i = 0; i < graph->input_count; i++)
        new_of[graph->inputs[i]->id] = inputs[i];
    for (int i = 0; i < graph->node_count && !b->failed; i++)
        hs_emit_mapped(b, graph->nodes[i], new_of);
    for (int i = 0; i < graph->output_count; i++)
        outputs[i] = hs_mapped(b, graph->outputs[i], new_of);
    free(new_of);
}
