/* print.c - a graph as text. */
#include <inttypes.h>

#include "engine/ir/graph.h"

static void print_type(const hs_value *value, FILE *out)
{
    fprintf(out, "%s%s", hs_dtype_name(value->dtype), hs_shape_text(&value->shape).text);
}

static void print_operand(const hs_value *value, FILE *out)
{
    const hs_tensor tensor = hs_value_tensor(value);

    if (!value) {
        fputc('_', out);
    } else if (!value->constant) {
        fprintf(out, "%%%d", value->id);
    } else {
        print_type(value, out);
        if (hs_shape_count(&tensor.shape) == 1)
            fprintf(out, "=%g", hs_load_real(tensor.dtype, tensor.data, 0));
    }
}

static void print_operands(hs_value *const *values, int count, FILE *out)
{
    for (int i = 0; i < count; i++) {
        fputs(i > 0 ? ", " : "", out);
        print_operand(values[i], out);
    }
}

static bool is_zero(const char *bytes, size_t size)
{
    while (size > 0 && bytes[size - 1] == 0)
        size--;
    return size == 0;
}

/* Attributes that are zero or empty are left out. */
static void print_attr(const hs_attr *attr, const void *attrs, FILE *out)
{
    size_t size;
    const void *field = hs_attr_bytes(attr, attrs, &size);

    if (attr->kind == HS_ATTR_INTS ? size == 0 : is_zero(field, size))
        return;
    fprintf(out, " %s", attr->name);
    switch (attr->kind) {
    case HS_ATTR_FLAG:
    case HS_ATTR_SUBGRAPH:
        break;
    case HS_ATTR_INT:
        fprintf(out, "=%" PRId64, *(const int64_t *)field);
        break;
    case HS_ATTR_FLOAT:
        fprintf(out, "=%g", *(const float *)field);
        break;
    case HS_ATTR_CHOICE:
        fprintf(out, "=%s", attr->choice_name(*(const int *)field));
        break;
    case HS_ATTR_INTS:
        for (size_t i = 0; i < size / sizeof(int64_t); i++)
            fprintf(out, "%s%" PRId64, i > 0 ? "," : "=[", ((const int64_t *)field)[i]);
        fputc(']', out);
    }
}

static void print_node(const hs_node *node, FILE *out)
{
    print_operands(node->outputs, node->output_count, out);
    fprintf(out, " = %s(", node->op->name);
    print_operands(node->inputs, node->input_count, out);
    fputc(')', out);
    for (const hs_attr *attr = node->op->attrs; attr && attr->name; attr++)
        print_attr(attr, node->attrs, out);
    for (int i = 0; i < node->output_count; i++) {
        fputs(i > 0 ? ", " : " : ", out);
        print_type(node->outputs[i], out);
    }
    fputc('\n', out);
}

void hs_graph_print(const hs_graph *graph, FILE *out)
{
    for (int i = 0; i < graph->input_count; i++) {
        fprintf(out, "%%%d = input : ", graph->inputs[i]->id);
        print_type(graph->inputs[i], out);
        fputc('\n', out);
    }
    for (int i = 0; i < graph->node_count; i++)
        print_node(graph->nodes[i], out);
    fputs("return ", out);
    print_operands(graph->outputs, graph->output_count, out);
    fputc('\n', out);
}
