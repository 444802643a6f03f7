/* dot.c - a variant's graph for Graphviz. */
#include <string.h>

#include "engine/runtime/late.h"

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

/* A node is drawn under the id of its first output. Late steps have ids of their own, and take the model's
 * inputs and the head's outputs. */
static void print_edge(const hs_variant *variant, const hs_value *value, bool is_late, char to_kind, int to,
                       FILE *out)
{
    const hs_graph *head = variant->graph;

    for (int i = 0; is_late && i < variant->late->rest->input_count; i++) {
        if (variant->late->rest->inputs[i] == value) {
            value = i < head->input_count ? head->inputs[i] : head->outputs[i - head->input_count];
            is_late = false;
        }
    }
    if (value && !value->constant)
        fprintf(out, "  %c%d -> %c%d [label=\" %s\"];\n", is_late ? 'l' : 'v',
                value->producer ? value->producer->outputs[0]->id : value->id, to_kind, to,
                hs_shape_text(&value->shape).text);
}

static void print_node(const hs_node *node, char kind, const hs_node_info *info, const char *colour,
                       FILE *out)
{
    fprintf(out, "  %c%d [fillcolor=%s, label=\"%s%s%s\\n%s\", tooltip=\"", kind, node->outputs[0]->id,
            colour, node->op->name, info->fused ? "+" : "", info->fused ? info->fused : "", info->delegate);
    print_escaped(node->name, out);
    fputs(info->reason ? "\\n" : "", out);
    print_escaped(info->reason ? info->reason : "", out);
    fputs("\"];\n", out);
}

/* A region of several nodes gets a frame. They are neighbours in the list. */
static void print_static_nodes(const hs_variant *variant, FILE *out)
{
    const hs_node_info *infos = variant->info.nodes;
    const char *seen[HS_MAX_DEVICES] = {0};

    for (int first = 0, end, count = variant->graph->node_count; first < count; first = end) {
        for (end = first + 1; end < count && infos[end].step >= 0 && infos[end].step == infos[first].step;)
            end++;
        if (end - first > 1)
            fprintf(out, "  subgraph cluster_%d { style=\"rounded,dashed\"; color=grey50;\n",
                    infos[first].step);
        for (int i = first; i < end; i++)
            print_node(variant->graph->nodes[i], 'v', &infos[i], colour_of(infos[i].delegate, seen), out);
        if (end - first > 1)
            fputs("  }\n", out);
    }
}

static void print_edges(const hs_variant *variant, const hs_graph *graph, bool is_late, FILE *out)
{
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node *node = graph->nodes[i];

        for (int k = 0; k < node->input_count; k++)
            print_edge(variant, node->inputs[k], is_late, is_late ? 'l' : 'v', node->outputs[0]->id, out);
    }
}

void hs_variant_print_dot(const hs_variant *variant, FILE *out)
{
    const hs_graph *graph = variant->graph, *last = variant->late ? variant->late->rest : graph;

    fputs("digraph \"", out);
    print_escaped(variant->info.name, out);
    fputs("\" {\n  ranksep=0.3;\n  node [shape=box, style=filled, fillcolor=white, fontname=Helvetica, "
          "fontsize=11];\n"
          "  edge [fontname=Helvetica, fontsize=9];\n",
          out);
    for (int i = 0; i < graph->input_count; i++)
        fprintf(out, "  v%d [shape=ellipse, label=\"input %d\"];\n", graph->inputs[i]->id, i);
    print_static_nodes(variant, out);
    print_edges(variant, graph, false, out);
    for (int i = 0; variant->late && i < last->node_count; i++)
        print_node(last->nodes[i], 'l', &(hs_node_info){.delegate = "late"}, "lightgrey", out);
    if (variant->late)
        print_edges(variant, last, true, out);
    for (int i = 0; i < last->output_count; i++) {
        fprintf(out, "  o%d [shape=ellipse, label=\"output %d\"];\n", i, i);
        print_edge(variant, last->outputs[i], variant->late, 'o', i, out);
    }
    fputs("}\n", out);
}
