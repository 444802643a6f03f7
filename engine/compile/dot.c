/* dot.c - a variant's graph for Graphviz. */
#include <string.h>

#include "engine/compile/variant.h"

static void print_escaped(const char *text, FILE *out)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        fputc((unsigned char)*text < ' ' ? ' ' : *text, out);
    }
}

/* The engine is white, and delegates get a colour each, in the order in which they turn up. */
static const char *colour_of(const char *delegate, const char *seen[HS_MAX_DEVICES])
{
    static const char *const colours[HS_MAX_DEVICES] = {"lightblue", "palegreen", "khaki",      "lightpink",
                                                        "plum",      "wheat",     "aquamarine", "salmon"};
    int index = 0;

    if (strcmp(delegate, "engine") == 0)
        return "white";
    while (seen[index] && seen[index] != delegate)
        index++;
    seen[index] = delegate;
    return colours[index];
}

/* A node is drawn under the id of its first output. */
static void print_edge(const hs_value *value, char to_kind, int to, FILE *out)
{
    if (value && !value->constant)
        fprintf(out, "  v%d -> %c%d [label=\" %s\"];\n",
                value->producer ? value->producer->outputs[0]->id : value->id, to_kind, to,
                hs_shape_text(&value->shape).text);
}

void hs_variant_print_dot(const hs_variant *variant, FILE *out)
{
    const hs_graph *graph = variant->graph;
    const char *seen[HS_MAX_DEVICES] = {0};

    fputs("digraph \"", out);
    print_escaped(variant->info.name, out);
    fputs("\" {\n  node [shape=box, style=filled, fillcolor=white];\n", out);
    for (int i = 0; i < graph->input_count; i++)
        fprintf(out, "  v%d [shape=ellipse, label=\"input %d\"];\n", graph->inputs[i]->id, i);
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node_info *info = &variant->info.nodes[i];
        const hs_node *node = graph->nodes[i];

        fprintf(out, "  v%d [fillcolor=%s, label=\"%s%s%s\\n%s\", tooltip=\"", node->outputs[0]->id,
                colour_of(info->delegate, seen), info->op, info->fused ? "+" : "",
                info->fused ? info->fused : "", info->delegate);
        print_escaped(info->name, out);
        fputs("\"];\n", out);
        for (int k = 0; k < node->input_count; k++)
            print_edge(node->inputs[k], 'v', node->outputs[0]->id, out);
    }
    for (int i = 0; i < graph->output_count; i++) {
        fprintf(out, "  o%d [shape=ellipse, label=\"output %d\"];\n", i, i);
        print_edge(graph->outputs[i], 'o', i, out);
    }
    fputs("}\n", out);
}
