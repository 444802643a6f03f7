#include "engine/ir/graph.h"

#include <limits.h>

#include "engine/base/budget.h"

hs_graph *hs_graph_create(hs_store *store, int input_count, int output_count)
{
    hs_graph *graph = hs_counted_array(1, sizeof *graph);

    if (!graph)
        return NULL;
    *graph = (hs_graph){.store = store, .input_count = input_count, .output_count = output_count};
    graph->input_capacity = input_count + 1;
    graph->output_capacity = output_count + 1;
    graph->inputs = hs_counted_array((size_t)graph->input_capacity, sizeof(hs_value *));
    graph->outputs = hs_counted_array((size_t)graph->output_capacity, sizeof(hs_value *));
    if (graph->inputs && graph->outputs)
        return graph;
    hs_graph_free(graph);
    return NULL;
}

void hs_graph_free(hs_graph *graph)
{
    if (!graph)
        return;
    for (int i = 0; i < graph->value_count; i++)
        hs_constant_release(graph->values[i]->constant);
    hs_counted_free(graph->values);
    hs_counted_free(graph->nodes);
    hs_counted_free(graph->inputs);
    hs_counted_free(graph->outputs);
    hs_zone_free(&graph->zone);
    hs_counted_free(graph);
}

/* An array of pointers with room for one more, or NULL. */
static void *with_room(void *array, int count, int *capacity)
{
    if (count < *capacity)
        return array;
    if (count > INT_MAX / 4)
        return NULL;
    array = hs_counted_grow(array, (size_t)count * 2 + 64, sizeof(void *));
    if (array)
        *capacity = count * 2 + 64;
    return array;
}

hs_value *hs_graph_add_value(hs_graph *graph, hs_dtype dtype, const hs_shape *shape)
{
    hs_value *value = hs_zone_new(&graph->zone, hs_value, 1);
    hs_value **values = value ? with_room(graph->values, graph->value_count, &graph->value_capacity) : NULL;

    if (!values)
        return NULL;
    *value = (hs_value){.id = graph->value_count, .dtype = dtype, .shape = *shape};
    graph->values = values;
    values[graph->value_count++] = value;
    return value;
}

static bool set_port(hs_value ***ports, int *count, int *capacity, int index, hs_value *value)
{
    hs_value **room = with_room(*ports, index, capacity);

    if (!room)
        return false;
    room[index] = value;
    *ports = room;
    *count = HS_MAX(*count, index + 1);
    return true;
}

bool hs_graph_set_input(hs_graph *graph, int index, hs_value *value)
{
    return set_port(&graph->inputs, &graph->input_count, &graph->input_capacity, index, value);
}

bool hs_graph_set_output(hs_graph *graph, int index, hs_value *value)
{
    return set_port(&graph->outputs, &graph->output_count, &graph->output_capacity, index, value);
}

hs_node *hs_graph_add_node(hs_graph *graph, const hs_node *draft, const hs_tensor *results)
{
    hs_node *node = hs_zone_new(&graph->zone, hs_node, 1);
    hs_node **nodes = node ? with_room(graph->nodes, graph->node_count, &graph->node_capacity) : NULL;

    if (!nodes)
        return NULL;
    graph->nodes = nodes;
    *node = *draft;
    node->attrs = hs_zone_copy(&graph->zone, draft->attrs, draft->op->attrs_size);
    node->inputs = hs_zone_copy(&graph->zone, draft->inputs, (size_t)draft->input_count * sizeof(hs_value *));
    node->outputs = hs_zone_new(&graph->zone, hs_value *, (size_t)draft->output_count);
    if (!node->attrs || !node->inputs || !node->outputs)
        return NULL;
    for (int i = 0; i < node->output_count; i++) {
        node->outputs[i] = hs_graph_add_value(graph, results[i].dtype, &results[i].shape);
        if (!node->outputs[i])
            return NULL;
        node->outputs[i]->producer = node;
    }
    nodes[graph->node_count++] = node;
    return node;
}

bool hs_graph_keeps(const hs_graph *graph, const hs_op *op)
{
    for (const hs_op *const *kept = graph->kept; kept && *kept; kept++)
        if (*kept == op)
            return true;
    return false;
}

static bool is_needed(const hs_node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->uses > 0)
            return true;
    return false;
}

static void count_uses(hs_graph *graph)
{
    for (int i = 0; i < graph->value_count; i++)
        graph->values[i]->uses = 0;
    for (int i = 0; i < graph->output_count; i++)
        graph->outputs[i]->uses++;
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const hs_node *node = graph->nodes[i];

        if (!is_needed(node))
            continue;
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                node->inputs[k]->uses++;
    }
}

size_t hs_graph_bytes(const hs_graph *graph)
{
    const size_t pointers = (size_t)graph->value_capacity + (size_t)graph->node_capacity +
                            (size_t)graph->input_capacity + (size_t)graph->output_capacity;

    return sizeof *graph + graph->zone.bytes + pointers * sizeof(void *);
}

void hs_graph_sweep(hs_graph *graph)
{
    int nodes = 0, values = 0;

    count_uses(graph);
    for (int i = 0; i < graph->node_count; i++)
        if (is_needed(graph->nodes[i]))
            graph->nodes[nodes++] = graph->nodes[i];
    for (int i = 0; i < graph->value_count; i++) {
        hs_value *value = graph->values[i];

        if (value->constant && value->uses == 0) {
            hs_constant_release(value->constant);
        } else if (!value->producer || is_needed(value->producer)) {
            value->id = values;
            graph->values[values++] = value;
        }
    }
    graph->node_count = nodes;
    graph->value_count = values;
}

hs_tensor hs_value_tensor(const hs_value *value)
{
    if (!value)
        return (hs_tensor){0};
    return (hs_tensor){.dtype = value->dtype,
                       .shape = value->shape,
                       .data = value->constant ? (void *)hs_constant_peek(value->constant) : NULL};
}

size_t hs_value_bytes(const hs_value *value)
{
    return hs_shape_count(&value->shape) * hs_dtype_size(value->dtype);
}

bool hs_node_is_static(const hs_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const hs_value *input = node->inputs[i];

        if (input &&
            (!hs_shape_is_known(&input->shape) || (hs_is_shape_tensor(node->op, i) && !input->constant)))
            return false;
    }
    return true;
}

hs_call hs_node_call(const hs_node *node, hs_tensor *tensors)
{
    hs_tensor *out = tensors + node->input_count;

    for (int i = 0; i < node->input_count; i++)
        tensors[i] = hs_value_tensor(node->inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        out[i] = hs_value_tensor(node->outputs ? node->outputs[i] : NULL);
    return (hs_call){.op = node->op,
                     .attrs = node->attrs,
                     .input_count = node->input_count,
                     .output_count = node->output_count,
                     .in = tensors,
                     .out = out,
                     .team = {.threads = 1}};
}

hs_status hs_node_blame(const hs_node *node, hs_error *err)
{
    return hs_blame_op(node->op, node->name, err);
}

hs_status hs_blame_op(const hs_op *op, const char *node_name, hs_error *err)
{
    return hs_error_prefix(err, "node \"%.200s\" (%s)", node_name, op->name);
}
