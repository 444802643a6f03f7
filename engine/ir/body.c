#include "engine/ir/body.h"

#include <stdlib.h>
#include <string.h>

/* Takes `graph`, even if there is no memory and it returns NULL. */
static hs_body *add_body(hs_body **list, hs_graph *graph)
{
    hs_body *body = malloc(sizeof *body);

    if (!body) {
        hs_graph_free(graph);
        return NULL;
    }
    *body = (hs_body){.next = *list, .graph = graph, .id = *list ? (*list)->id + 1 : 0};
    return *list = body;
}

void hs_bodies_free(hs_body *list)
{
    for (hs_body *next; list; list = next) {
        next = list->next;
        hs_graph_free(list->graph);
        free(list);
    }
}

void hs_nest_open(hs_nest *nest, hs_builder *outer)
{
    *nest = (hs_nest){.outer = outer};
    hs_builder_start(&nest->b, outer->failed ? NULL : outer->graph->store, 0, 0, outer->fold_budget,
                     outer->err);
    nest->b.name = outer->name;
    nest->b.failed |= outer->failed;
}

hs_value *hs_nest_input(hs_nest *nest, hs_value *operand)
{
    const int count = nest->operand_count;

    nest->b.failed |= nest->outer->failed;
    if (nest->b.failed)
        return &nest->b.placeholder;
    if ((count & (count - 1)) == 0) {
        hs_value **operands = reallocarray(nest->operands, 2 * (size_t)count + 1, sizeof *operands);

        if (!operands)
            return hs_builder_out_of_memory(&nest->b);
        nest->operands = operands;
    }
    nest->operands[nest->operand_count++] = operand;
    return hs_builder_input(&nest->b, count, operand->dtype, &(hs_shape){.rank = HS_UNKNOWN});
}

hs_value *hs_nest_capture(hs_nest *nest, hs_value *outer)
{
    nest->b.failed |= nest->outer->failed;
    if (nest->b.failed)
        return &nest->b.placeholder;
    if (outer->id >= nest->capture_capacity) {
        const int capacity = nest->outer->graph->value_capacity;
        hs_value **captures = reallocarray(nest->captures, (size_t)capacity, sizeof *captures);

        if (!captures)
            return hs_builder_out_of_memory(&nest->b);
        memset(captures + nest->capture_capacity, 0,
               (size_t)(capacity - nest->capture_capacity) * sizeof *captures);
        nest->captures = captures;
        nest->capture_capacity = capacity;
    }

    hs_value **inner = &nest->captures[outer->id];

    if (!*inner && outer->constant) {
        /* So that weights can be cast or transposed in the body, however large they are. */
        nest->b.fold_budget += 4 * hs_value_bytes(outer);
        *inner = hs_emit_constant(&nest->b, outer->dtype, &outer->shape, outer->constant);
    } else if (!*inner) {
        *inner = hs_nest_input(nest, outer);
    }
    return *inner;
}

void hs_nest_output(hs_nest *nest, hs_value *value)
{
    if (!nest->b.failed)
        hs_builder_output(&nest->b, nest->b.graph->output_count, value);
}

hs_body *hs_nest_finish(hs_nest *nest, hs_body **list)
{
    hs_graph *graph = NULL;

    nest->outer->fold_budget = HS_MIN(nest->outer->fold_budget, nest->b.fold_budget);
    nest->b.failed |= nest->outer->failed;
    if (!hs_builder_check(nest->outer, hs_builder_finish(&nest->b, &graph)))
        return NULL;

    hs_body *body = add_body(list, graph);

    if (!body)
        hs_builder_out_of_memory(nest->outer);
    return body;
}

void hs_nest_close(hs_nest *nest)
{
    free(nest->operands);
    free(nest->captures);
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
