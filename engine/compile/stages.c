#include "engine/compile/stages.h"

#include <stdlib.h>

#include "engine/ops/assemble.h"

/* Which values come from data. The others come from shapes and constants, and a compile folds them. */

typedef struct origins {
    bool *from_data; /* by value */
    bool *is_late;   /* by node: it must be a late step of its own */
    bool needs_cut;
} origins;

static hs_status trace_origins(const hs_graph *graph, const bool *inputs_from_data, hs_zone *zone,
                               origins *out, hs_error *err);

static bool is_shaped_by_data(const hs_node *node, const bool *from_data)
{
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && hs_is_shape_tensor(node->op, i) && from_data[node->inputs[i]->id])
            return true;
    return false;
}

bool hs_reads_data(const hs_node *node, const bool *from_data)
{
    for (int i = 0; i < node->input_count && !(node->op->traits & HS_OP_READS_NO_DATA); i++)
        if (node->inputs[i] && from_data[node->inputs[i]->id])
            return true;
    return node->op->traits & HS_OP_RANDOM;
}

/* An If is left to the compile if shapes decide it, and neither branch would need a cut in its place. */
static hs_status trace_branches(const hs_node *node, hs_zone *zone, bool *from_data, bool *is_late,
                                hs_error *err)
{
    bool *given = hs_zone_new(zone, bool, (size_t)node->input_count);

    if (!given)
        return hs_out_of_memory(err);
    for (int i = 0; i < node->input_count; i++)
        given[i] = from_data[node->inputs[i]->id];
    *is_late = given[0];
    for (int condition = 0, first; condition < 2 && !*is_late; condition++) {
        const hs_graph *branch = hs_branch(hs_control_attrs_of(node), condition, &first)->graph;
        origins inner;

        HS_TRY(trace_origins(branch, given + first, zone, &inner, err));
        *is_late = inner.needs_cut;
        for (int i = 0; i < node->output_count; i++)
            from_data[node->outputs[i]->id] |= inner.from_data[branch->outputs[i]->id];
    }
    return HS_OK;
}

/* NULL for `inputs_from_data` means all of them. */
static hs_status trace_origins(const hs_graph *graph, const bool *inputs_from_data, hs_zone *zone,
                               origins *out, hs_error *err)
{
    *out = (origins){.from_data = hs_zone_new(zone, bool, (size_t)graph->value_count),
                     .is_late = hs_zone_new(zone, bool, (size_t)graph->node_count),
                     .needs_cut = false};
    if (!out->from_data || !out->is_late)
        return hs_out_of_memory(err);
    for (int i = 0; i < graph->input_count; i++)
        out->from_data[graph->inputs[i]->id] = !inputs_from_data || inputs_from_data[i];
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node *node = graph->nodes[i];
        const bool is_shaped = is_shaped_by_data(node, out->from_data), is_if = node->op == &hs_op_if;

        out->is_late[i] = node->op == &hs_op_loop || (is_shaped && node->op->traits & HS_OP_PREPARES_LATE);
        if (is_if)
            HS_TRY(trace_branches(node, zone, out->from_data, &out->is_late[i], err));
        out->needs_cut |= out->is_late[i] || is_shaped;
        for (int k = 0; k < node->output_count; k++)
            out->from_data[node->outputs[k]->id] |=
                out->is_late[i] || (!is_if && hs_reads_data(node, out->from_data));
    }
    return HS_OK;
}

/* Each node takes the earliest turn that it can. Even turns are stages, the head first, and odd ones hold the
 * late steps between them. */

typedef struct cutter {
    const hs_graph *graph;
    hs_subgraph **subgraphs;
    origins origins;
    int *made_at, *last_read_at;    /* by value: turns */
    int *order;                     /* the nodes, by turn */
    hs_value **in_rest, **in_stage; /* by value: what stands for it there */
    int *seen_at;                   /* by value: the turn for which `in_stage` holds, plus 1 */
    hs_builder rest;
    hs_zone zone;
} cutter;

static int turn_of(const cutter *c, int node)
{
    return c->made_at[c->graph->nodes[node]->outputs[0]->id];
}

static int earliest_turn(const cutter *c, const hs_node *node, bool is_late, int first_turn)
{
    int turn = first_turn;

    for (int i = 0; i < node->input_count; i++) {
        const hs_value *input = node->inputs[i];

        if (input)
            turn = HS_MAX(turn, c->made_at[input->id] + (hs_is_shape_tensor(node->op, i) && !is_late &&
                                                         c->origins.from_data[input->id]));
    }
    return turn % 2 == is_late ? turn : turn + 1;
}

static int by_turn(const void *a, const void *b, void *context)
{
    const int first = *(const int *)a, second = *(const int *)b;
    const int difference = turn_of(context, first) - turn_of(context, second);

    return difference ? difference : first - second;
}

static void assign_turns(cutter *c, int first_turn)
{
    const hs_graph *graph = c->graph;

    for (int i = 0; i < graph->input_count; i++)
        c->made_at[graph->inputs[i]->id] = first_turn;
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node *node = graph->nodes[i];
        const int turn = earliest_turn(c, node, c->origins.is_late[i], first_turn);

        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                c->last_read_at[node->inputs[k]->id] = HS_MAX(c->last_read_at[node->inputs[k]->id], turn);
        for (int k = 0; k < node->output_count; k++)
            c->made_at[node->outputs[k]->id] = turn;
        c->order[i] = i;
    }
    for (int i = 0; i < graph->output_count; i++)
        c->last_read_at[graph->outputs[i]->id] = INT32_MAX;
    qsort_r(c->order, (size_t)graph->node_count, sizeof *c->order, by_turn, c);
}

static bool leaves_its_turn(const cutter *c, const hs_value *value)
{
    return c->last_read_at[value->id] > c->made_at[value->id];
}

static void take_input(cutter *c, hs_nested_builder *stage, const hs_value *value, int turn)
{
    if (!value || value->constant || c->seen_at[value->id] == turn + 1 ||
        (value->producer && c->made_at[value->id] == turn))
        return;
    c->seen_at[value->id] = turn + 1;
    c->in_stage[value->id] = hs_nested_builder_input(stage, c->in_rest[value->id]);
}

/* Puts nodes [first, end) of the order in a body. `results` gets the values that are its outputs. */
static void fill_stage(cutter *c, hs_nested_builder *stage, int first, int end, const hs_value **results)
{
    for (int at = first; at < end && !stage->b.failed; at++) {
        const hs_node *node = c->graph->nodes[c->order[at]];

        for (int i = 0; i < node->input_count; i++)
            take_input(c, stage, node->inputs[i], turn_of(c, c->order[at]));
        hs_emit_mapped(&stage->b, node, c->in_stage);
        for (int i = 0; i < node->output_count; i++) {
            if (leaves_its_turn(c, node->outputs[i])) {
                *results++ = node->outputs[i];
                hs_nested_builder_output(stage, c->in_stage[node->outputs[i]->id]);
            }
        }
    }
}

/* The head takes all the graph's inputs, and the rest takes its outputs. */
static hs_subgraph *add_stage(cutter *c, int first, int end, bool is_head)
{
    size_t most = 0;
    hs_nested_builder stage;

    for (int at = first; at < end; at++)
        most += (size_t)c->graph->nodes[c->order[at]]->output_count;

    const hs_value **results = hs_zone_new(&c->zone, const hs_value *, most);
    hs_value **outputs = hs_zone_new(&c->zone, hs_value *, most);

    if (!results || !outputs) {
        hs_builder_out_of_memory(&c->rest);
        return NULL;
    }
    hs_nested_builder_open(&stage, &c->rest);
    for (int i = 0; is_head && i < c->graph->input_count; i++)
        take_input(c, &stage, c->graph->inputs[i], 0);
    fill_stage(c, &stage, first, end, results);

    hs_subgraph *subgraph = hs_nested_builder_finish(&stage, c->subgraphs);
    const int count = subgraph ? subgraph->graph->output_count : 0;

    for (int i = 0; is_head && i < count; i++)
        outputs[i] = hs_builder_input(&c->rest, c->graph->input_count + i, results[i]->dtype,
                                      &(hs_shape){.rank = HS_UNKNOWN});
    if (subgraph && !is_head) {
        c->rest.name = c->graph->nodes[c->order[first]]->name;
        hs_emit_node(&c->rest,
                     &(hs_node){.op = &hs_op_stage,
                                .attrs = &(hs_control_attrs){.body = subgraph},
                                .input_count = stage.operand_count,
                                .output_count = count,
                                .inputs = stage.operands},
                     outputs);
    }
    for (int i = 0; i < count; i++)
        c->in_rest[results[i]->id] = outputs[i];
    hs_nested_builder_close(&stage);
    return subgraph;
}

static hs_status cut(const hs_graph *graph, hs_subgraph **subgraphs, hs_graph **out_head, hs_graph **out_rest,
                     hs_error *err);

static hs_status cut_subgraph(hs_subgraph *subgraph, hs_subgraph **subgraphs, hs_error *err)
{
    hs_graph *rest = NULL;

    HS_TRY(cut(subgraph->graph, subgraphs, NULL, &rest, err));
    hs_graph_free(subgraph->graph);
    subgraph->graph = rest;
    return HS_OK;
}

static void add_late_step(cutter *c, const hs_node *node)
{
    hs_node step = *node;

    if (node->op == &hs_op_if || node->op == &hs_op_loop)
        hs_builder_check(&c->rest, cut_subgraph(hs_control_attrs_of(node)->body, c->subgraphs, c->rest.err));
    if (node->op == &hs_op_if && !c->rest.failed) {
        hs_builder_check(&c->rest,
                         cut_subgraph(hs_control_attrs_of(node)->otherwise, c->subgraphs, c->rest.err));
        step.op = &hs_op_late_if;
    }
    hs_emit_mapped(&c->rest, &step, c->in_rest);
}

static int end_of_turn(const cutter *c, int at, int turn)
{
    while (at < c->graph->node_count && turn_of(c, c->order[at]) == turn)
        at++;
    return at;
}

static hs_status build_rest(cutter *c, hs_graph **out_head, hs_graph **out_rest, hs_error *err)
{
    const hs_graph *graph = c->graph;
    const int head_end = end_of_turn(c, 0, 0);

    hs_builder_start(&c->rest, graph->store, 0, graph->output_count, 0, err);
    c->rest.defers_folding = true; /* cutting only regroups the nodes */
    for (int i = 0; i < graph->input_count; i++)
        c->in_rest[graph->inputs[i]->id] =
            hs_builder_input(&c->rest, i, graph->inputs[i]->dtype, &(hs_shape){.rank = HS_UNKNOWN});

    hs_subgraph *head = out_head && !c->rest.failed ? add_stage(c, 0, head_end, true) : NULL;

    for (int at = head_end, end; at < graph->node_count && !c->rest.failed; at = end) {
        const int turn = turn_of(c, c->order[at]);

        end = turn % 2 ? at + 1 : end_of_turn(c, at, turn);
        if (turn % 2)
            add_late_step(c, graph->nodes[c->order[at]]);
        else
            add_stage(c, at, end, false);
    }
    for (int i = 0; i < graph->output_count; i++)
        hs_builder_output(&c->rest, i, hs_mapped(&c->rest, graph->outputs[i], c->in_rest));
    HS_TRY(hs_builder_finish(&c->rest, out_rest));
    if (head) {
        *out_head = head->graph;
        head->graph = NULL;
    }
    return HS_OK;
}

/* A body that appends to what it is given, and reads no more of it, should not be compiled for each length.
 */
static void set_appends_apart(const hs_graph *subgraph, bool *is_late)
{
    for (int i = 0; i < subgraph->node_count; i++) {
        const hs_node *node = subgraph->nodes[i];

        if (node->op != &hs_op_concat || node->inputs[0]->producer || node->inputs[0]->constant ||
            node->outputs[0]->uses > 1)
            continue;
        for (int k = 0; k < subgraph->output_count; k++)
            is_late[i] |= subgraph->outputs[k] == node->outputs[0];
    }
}

static hs_status plan_and_cut(cutter *c, hs_graph **out_head, hs_graph **out_rest, hs_error *err)
{
    const size_t values = (size_t)c->graph->value_count;

    HS_TRY(trace_origins(c->graph, NULL, &c->zone, &c->origins, err));
    if (out_head && !c->origins.needs_cut)
        return HS_OK;
    c->made_at = hs_zone_new(&c->zone, int, values);
    c->last_read_at = hs_zone_new(&c->zone, int, values);
    c->seen_at = hs_zone_new(&c->zone, int, values);
    c->order = hs_zone_new(&c->zone, int, (size_t)c->graph->node_count);
    c->in_rest = hs_zone_new(&c->zone, hs_value *, values);
    c->in_stage = hs_zone_new(&c->zone, hs_value *, values);
    if (!c->made_at || !c->last_read_at || !c->seen_at || !c->order || !c->in_rest || !c->in_stage)
        return hs_out_of_memory(err);
    if (!out_head)
        set_appends_apart(c->graph, c->origins.is_late);
    /* A body's inputs are at hand before its first stage is compiled, as if a late step had made them. */
    assign_turns(c, out_head ? 0 : 1);
    return build_rest(c, out_head, out_rest, err);
}

static hs_status cut(const hs_graph *graph, hs_subgraph **subgraphs, hs_graph **out_head, hs_graph **out_rest,
                     hs_error *err)
{
    cutter c = {.graph = graph, .subgraphs = subgraphs};
    const hs_status status = plan_and_cut(&c, out_head, out_rest, err);

    hs_zone_free(&c.zone);
    return status;
}

hs_status hs_cut_into_stages(const hs_graph *graph, hs_subgraph **subgraphs, hs_graph **out_head,
                             hs_graph **out_rest, hs_error *err)
{
    *out_head = *out_rest = NULL;
    return cut(graph, subgraphs, out_head, out_rest, err);
}

/* Which values a compile must know */

static hs_status mark_shape_tensors(const hs_graph *graph, const hs_node *owner, const bool *owner_marks,
                                    bool **out, hs_zone *zone, hs_error *err);

static hs_status mark_through_branches(const hs_node *node, bool *marks, hs_zone *zone, hs_error *err)
{
    marks[node->inputs[0]->id] = true;
    for (int condition = 0, first; condition < 2; condition++) {
        const hs_graph *branch = hs_branch(hs_control_attrs_of(node), condition, &first)->graph;
        bool *inner = NULL;

        HS_TRY(mark_shape_tensors(branch, node, marks, &inner, zone, err));
        for (int i = 0; i < branch->input_count; i++)
            marks[node->inputs[first + i]->id] |= inner[branch->inputs[i]->id];
    }
    return HS_OK;
}

/* Gives a mark for each value. `owner` is the If that the graph is a branch of, or NULL. */
static hs_status mark_shape_tensors(const hs_graph *graph, const hs_node *owner, const bool *owner_marks,
                                    bool **out, hs_zone *zone, hs_error *err)
{
    bool *marks = *out = hs_zone_new(zone, bool, (size_t)graph->value_count);

    if (!marks)
        return hs_out_of_memory(err);
    for (int i = 0; owner && i < graph->output_count; i++)
        marks[graph->outputs[i]->id] |= owner_marks[owner->outputs[i]->id];
    for (int i = graph->node_count - 1; i >= 0; i--) {
        const hs_node *node = graph->nodes[i];
        bool is_folded = false;

        if (node->op == &hs_op_if) {
            HS_TRY(mark_through_branches(node, marks, zone, err));
            continue;
        }
        for (int k = 0; k < node->output_count && !(node->op->traits & HS_OP_READS_NO_DATA); k++)
            is_folded |= marks[node->outputs[k]->id];
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k])
                marks[node->inputs[k]->id] |= is_folded || hs_is_shape_tensor(node->op, k);
    }
    return HS_OK;
}

hs_status hs_find_shape_tensors(const hs_graph *stage, bool *out, hs_error *err)
{
    hs_zone zone = {0};
    bool *marks = NULL;
    const hs_status status = mark_shape_tensors(stage, NULL, NULL, &marks, &zone, err);

    for (int i = 0; i < stage->input_count && status == HS_OK; i++)
        out[i] = marks[stage->inputs[i]->id];
    hs_zone_free(&zone);
    return status;
}
