#include "engine/state/capacity.h"

#include <math.h>

#include "engine/ops/assemble.h"
#include "engine/ops/attention.h"
#include "engine/ops/axes.h"
#include "engine/ops/heads.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"
#include "engine/state/lengths.h"

typedef struct splitter {
    hs_lengths lengths;
    const hs_state_layout *layout;
    int64_t capacity;
    hs_builder prelude, body;
    hs_value *prelude_length, *body_length;
    hs_value **in_prelude, **in_body; /* by value */
    bool *ends_in_zeros;              /* by value: its unfilled places are zero */
    int *cache_axes;                  /* by value: 1 more than its axis, for a cache's next value */
    hs_prelude_output *outputs;       /* of the prelude */
} splitter;

static hs_value *refuse(splitter *s, const char *what)
{
    return hs_builder_fail(&s->body, HS_UNSUPPORTED,
                           "%s, at node \"%.100s\", depends on their length in an unknown way", what,
                           s->body.name);
}

static int axis_of(const splitter *s, const hs_value *value)
{
    return hs_length_axis(&s->lengths, value);
}

static const hs_shape *sample_shape(const splitter *s, const hs_value *value)
{
    return value->constant ? &value->shape : &s->lengths.samples[0][value->id]->shape;
}

static hs_shape shape_in_body(const splitter *s, const hs_value *value)
{
    hs_shape shape = *sample_shape(s, value);

    if (axis_of(s, value) >= 0)
        shape.dims[axis_of(s, value)] = s->capacity;
    return shape;
}

/* The prelude */

static hs_value *emit_line(splitter *s, const hs_line *line)
{
    hs_builder *b = &s->prelude;
    hs_value *base = hs_emit_tensor(b, &(hs_tensor){HS_I64, line->shape, (void *)line->base});

    if (line->is_flat)
        return base;

    hs_value *slope = hs_emit_tensor(b, &(hs_tensor){HS_I64, line->shape, (void *)line->slope});

    return hs_emit_binary(b, HS_ADD, base, hs_emit_binary(b, HS_MUL, slope, s->prelude_length));
}

static void add_to_prelude(splitter *s, const hs_node *node)
{
    hs_line line;

    if (hs_dependence_of(&s->lengths, node->inputs[0]) == HS_ON_DATA) {
        const bool is_line =
            node->op == &hs_op_shape && hs_line_through(&s->lengths, node->outputs[0], &line);

        s->in_prelude[node->outputs[0]->id] = is_line ? emit_line(s, &line) : refuse(s, node->op->name);
        return;
    }
    for (int i = 0; i < node->input_count; i++) {
        const hs_value *input = node->inputs[i];

        if (!input || input->constant || hs_dependence_of(&s->lengths, input) != HS_ON_NOTHING)
            continue;

        const hs_value *known = s->lengths.samples[0][input->id];

        s->in_prelude[input->id] =
            known->constant ? hs_emit_constant(&s->prelude, known->dtype, &known->shape, known->constant)
                            : refuse(s, node->op->name);
    }
    if (!s->body.failed)
        hs_emit_mapped(&s->prelude, node, s->in_prelude);
}

/* Every layer asks for the same few. */
static hs_prelude_output *find_output(splitter *s, hs_value *value, hs_prelude_output wanted,
                                      bool *out_is_new)
{
    const hs_graph *prelude = s->prelude.graph;
    int at = 0;

    while (at < prelude->output_count &&
           (prelude->outputs[at] != value || (s->outputs[at].input < 0) != (wanted.input < 0)))
        at++;
    *out_is_new = at == prelude->output_count;
    if (*out_is_new) {
        s->outputs[at] = wanted;
        hs_builder_output(&s->prelude, at, value);
    }
    return &s->outputs[at];
}

/* Has the prelude check that the value is on the line. */
static void assume(splitter *s, const hs_value *value, const hs_line *line)
{
    hs_builder *b = &s->prelude;

    if (hs_dependence_of(&s->lengths, value) != HS_ON_LENGTH) {
        refuse(s, "a place in a cache");
        return;
    }

    hs_value *excess =
        hs_emit_binary(b, HS_SUB, hs_emit_cast(b, s->in_prelude[value->id], HS_I64), emit_line(s, line));

    if (!b->failed)
        find_output(s, excess, (hs_prelude_output){.input = -1}, &(bool){0});
}

/* What the body takes from the prelude */

static hs_value *as_data(splitter *s, const hs_value *value)
{
    const hs_shape shape = shape_in_body(s, value);
    bool is_new;

    if (axis_of(s, value) == HS_ODD_LENGTH_AXES || s->prelude.failed || s->body.failed)
        return refuse(s, "a mask");

    const hs_prelude_output wanted = {.input = s->body.graph->input_count, .axis = axis_of(s, value)};
    const int input = find_output(s, s->in_prelude[value->id], wanted, &is_new)->input;

    s->ends_in_zeros[value->id] = true;
    return is_new ? hs_builder_input(&s->body, input, value->dtype, &shape) : s->body.graph->inputs[input];
}

/* Only a node that already has the length's axis may be given a shape that follows the length. */
static hs_value *as_shape(splitter *s, const hs_node *node, const hs_value *value)
{
    hs_line line;

    if (!hs_line_through(&s->lengths, value, &line) || (!line.is_flat && axis_of(s, node->inputs[0]) < 0))
        return refuse(s, node->op->name);
    assume(s, value, &line);
    for (size_t i = 0; i < hs_shape_count(&line.shape); i++)
        line.base[i] += line.slope[i] * (s->capacity - s->lengths.growth);
    return hs_emit_cast(&s->body, hs_emit_tensor(&s->body, &(hs_tensor){HS_I64, line.shape, line.base}),
                        value->dtype);
}

static void take_operands(splitter *s, const hs_node *node)
{
    for (int i = 0; i < node->input_count; i++) {
        const hs_value *input = node->inputs[i];

        if (hs_dependence_of(&s->lengths, input) == HS_ON_LENGTH)
            s->in_body[input->id] =
                hs_is_shape_tensor(node->op, i) ? as_shape(s, node, input) : as_data(s, input);
    }
}

/* The body */

static hs_value *operand(splitter *s, const hs_node *node, int index)
{
    return hs_mapped(&s->body, hs_input(node, index), s->in_body);
}

static hs_value *write_tokens(splitter *s, const hs_node *node, int axis)
{
    hs_builder *b = &s->body;

    if (axis == 0 || axis_of(s, node->inputs[1]) != HS_NO_LENGTH_AXIS ||
        sample_shape(s, node->inputs[1])->dims[axis] != s->lengths.growth)
        return refuse(s, "what joins a cache");
    if (node->op == &hs_op_update_cache) {
        assume(s, node->inputs[2], &(hs_line){.slope = {1}});
        assume(s, node->inputs[3], &(hs_line){.base = {s->lengths.growth}, .slope = {1}});
    }

    hs_value *cache = operand(s, node, 0);
    hs_value *fresh = hs_dependence_of(&s->lengths, node->inputs[1]) == HS_ON_LENGTH
                          ? as_data(s, node->inputs[1])
                          : operand(s, node, 1);
    hs_value *starts = hs_emit(b, &hs_op_expand, NULL, s->body_length, hs_emit_ints(b, cache->shape.dims, 1));

    s->ends_in_zeros[node->outputs[0]->id] = true;
    return hs_emit(b, &hs_op_write_cache, &(hs_write_cache_attrs){.axis = axis}, cache, starts, fresh);
}

/* Adds minus infinity at the unfilled places of the last axis. `scores` may be NULL, for zeros. */
static hs_value *hide_unfilled(splitter *s, hs_value *scores, hs_dtype dtype)
{
    hs_builder *b = &s->body;
    hs_value *places = hs_emit(b, &hs_op_range, NULL, hs_emit_scalar(b, HS_I64, (double)-s->lengths.growth),
                               hs_emit_scalar(b, HS_I64, (double)(s->capacity - s->lengths.growth)),
                               hs_emit_scalar(b, HS_I64, 1));

    dtype = scores ? scores->dtype : dtype;

    hs_value *bias = hs_emit_where(b, hs_emit_binary(b, HS_LESS, places, s->body_length),
                                   hs_emit_scalar(b, dtype, 0), hs_emit_scalar(b, dtype, -INFINITY));

    return scores ? hs_emit_binary(b, HS_ADD, scores, bias) : bias;
}

static bool is_at(const splitter *s, const hs_value *value, int from_end)
{
    return axis_of(s, value) >= 0 && axis_of(s, value) == sample_shape(s, value)->rank - from_end;
}

static hs_value *softmax(splitter *s, const hs_node *node)
{
    hs_value *scores = operand(s, node, 0);

    if (!is_at(s, node->inputs[0], 1) ||
        hs_axis(((const hs_axis_attrs *)node->attrs)->axis, scores->shape.rank) != scores->shape.rank - 1)
        return refuse(s, node->op->name);
    return hs_emit(&s->body, node->op, node->attrs, hide_unfilled(s, scores, HS_NO_DTYPE));
}

static hs_value *attention(splitter *s, const hs_node *node)
{
    if (axis_of(s, node->inputs[0]) >= 0 || axis_of(s, node->outputs[0]) >= 0 ||
        !is_at(s, node->inputs[1], 2) || !is_at(s, node->inputs[2], 2) ||
        !s->ends_in_zeros[node->inputs[2]->id])
        return refuse(s, node->op->name);
    return hs_emit(&s->body, node->op, node->attrs, operand(s, node, 0), operand(s, node, 1),
                   operand(s, node, 2), hide_unfilled(s, operand(s, node, 3), node->inputs[0]->dtype),
                   operand(s, node, 4));
}

/* Whether the node's result is its first input's elements, each still at its own place along the axis. */
static bool rearranges(const splitter *s, const hs_node *node)
{
    const hs_op *op = node->op;
    const hs_value *x = node->inputs[0], *y = node->outputs[0];

    if (axis_of(s, x) < 0 || axis_of(s, y) < 0)
        return false;
    if (op == &hs_op_reshape || op == &hs_op_squeeze || op == &hs_op_unsqueeze)
        return hs_span(sample_shape(s, x), 0, axis_of(s, x)) == hs_span(sample_shape(s, y), 0, axis_of(s, y));
    return op == &hs_op_transpose || op == &hs_op_expand || op == &hs_op_cast || op == &hs_op_copy;
}

/* Whether what lies in the unfilled places can neither reach a filled one, nor become NaN. */
static bool keeps_places_apart(const splitter *s, const hs_node *node)
{
    const hs_op *op = node->op;
    const hs_value *first = node->inputs[0], *second = hs_input(node, 1);

    if (op == &hs_op_matmul && axis_of(s, node->outputs[0]) < 0)
        return is_at(s, first, 1) && axis_of(s, second) >= 0 && s->ends_in_zeros[second->id];
    if (op == &hs_op_matmul)
        return (axis_of(s, first) < 0) != (axis_of(s, second) < 0);
    if (!hs_is_binary(op))
        return op == &hs_op_where || op == &hs_unary_ops[HS_TANH] || op == &hs_unary_ops[HS_NEG];
    if (op->code == HS_DIV)
        return axis_of(s, second) < 0;
    return op->code < HS_DIV || op->code == HS_MAXIMUM || op->code == HS_MINIMUM || op->code >= HS_AND;
}

/* HS_ODD_LENGTH_AXES if any operand has those, and otherwise a length's axis if any has one. */
static int any_length_axis(const splitter *s, const hs_node *node)
{
    int most = HS_NO_LENGTH_AXIS;

    for (int i = 0; i < node->input_count + node->output_count; i++) {
        const int axis =
            axis_of(s, i < node->input_count ? node->inputs[i] : node->outputs[i - node->input_count]);

        if (axis == HS_ODD_LENGTH_AXES)
            return axis;
        most = HS_MAX(most, axis);
    }
    return most;
}

static void add_to_body(splitter *s, const hs_node *node)
{
    const int id = node->outputs[0]->id, axis = any_length_axis(s, node);
    const hs_op *op = node->op;

    if (s->cache_axes[id]) {
        s->in_body[id] = write_tokens(s, node, s->cache_axes[id] - 1);
        return;
    }
    if (axis == HS_ODD_LENGTH_AXES)
        refuse(s, op->name);
    take_operands(s, node);
    if (s->body.failed)
        return;
    if (axis >= 0 && (op == &hs_op_softmax || op == &hs_op_safe_softmax))
        s->in_body[id] = softmax(s, node);
    else if (axis >= 0 && (op == &hs_op_attention || op == &hs_op_head_attention))
        s->in_body[id] = attention(s, node);
    else if (axis < 0 || rearranges(s, node) || keeps_places_apart(s, node))
        hs_emit_mapped(&s->body, node, s->in_body);
    else
        refuse(s, op->name);
    s->ends_in_zeros[id] = axis >= 0 && rearranges(s, node) && s->ends_in_zeros[node->inputs[0]->id];
}

/* The whole */

static void add_inputs(splitter *s, const hs_shape *shapes)
{
    const hs_graph *graph = s->lengths.graph;
    const hs_state_layout *layout = s->layout;

    s->prelude_length = hs_builder_input(&s->prelude, HS_PRELUDE_LENGTH, HS_I64, &(hs_shape){0});
    for (int i = 0; i < graph->input_count; i++) {
        const hs_value *input = graph->inputs[i];
        const int axis = hs_growing_axis(layout, i);
        hs_shape shape = i == hs_length_input(layout) ? (hs_shape){1, {1}} : shapes[i];

        if (axis >= 0)
            shape.dims[axis] = s->capacity;
        if (i == layout->mask)
            s->in_prelude[input->id] =
                hs_builder_input(&s->prelude, HS_PRELUDE_MASK, input->dtype, &input->shape);
        else if (axis >= 0)
            s->cache_axes[graph->outputs[layout->first_output + i - layout->first_input]->id] = axis + 1;
        s->body_length = s->in_body[input->id] = hs_builder_input(&s->body, i, input->dtype, &shape);
    }
}

static void add_outputs(splitter *s)
{
    const hs_graph *graph = s->lengths.graph;

    for (int i = 0; i < graph->output_count && !s->body.failed; i++) {
        const hs_value *output = graph->outputs[i];
        const int port = i - s->layout->first_output;

        if (axis_of(s, output) != (port >= 0 ? s->layout->ports[port].cache_axis : HS_NO_LENGTH_AXIS))
            refuse(s, "an output");
        hs_builder_output(&s->body, i,
                          hs_dependence_of(&s->lengths, output) == HS_ON_LENGTH
                              ? as_data(s, output)
                              : hs_mapped(&s->body, output, s->in_body));
    }
}

static void add_nodes(splitter *s)
{
    const hs_graph *graph = s->lengths.graph;

    for (int i = 0; i < graph->node_count && !s->body.failed && !s->prelude.failed; i++) {
        const hs_node *node = graph->nodes[i];

        s->body.name = node->name;
        if (hs_dependence_of(&s->lengths, node->outputs[0]) == HS_ON_LENGTH) {
            add_to_prelude(s, node);
            continue;
        }
        add_to_body(s, node);
        for (int k = 0; k < node->output_count && !s->body.failed; k++) {
            const hs_shape due = shape_in_body(s, node->outputs[k]);

            if (!hs_shape_equal(&s->in_body[node->outputs[k]->id]->shape, &due))
                refuse(s, node->op->name);
        }
    }
}

static hs_status split(splitter *s, const hs_shape *shapes, size_t fold_budget, hs_split_graph *out,
                       hs_error *err)
{
    const hs_graph *graph = s->lengths.graph;
    const size_t values = (size_t)graph->value_count;
    hs_zone *zone = &s->lengths.zone;

    s->in_prelude = hs_zone_new(zone, hs_value *, values);
    s->in_body = hs_zone_new(zone, hs_value *, values);
    s->ends_in_zeros = hs_zone_new(zone, bool, values);
    s->cache_axes = hs_zone_new(zone, int, values);
    /* A value may be data, a shape, and each of a cache's two places. */
    s->outputs = hs_zone_new(zone, hs_prelude_output, 4 * values);
    if (!s->in_prelude || !s->in_body || !s->ends_in_zeros || !s->cache_axes || !s->outputs)
        return hs_out_of_memory(err);
    hs_builder_start(&s->prelude, graph->store, 0, 0, fold_budget, err);
    hs_builder_start(&s->body, graph->store, graph->input_count, graph->output_count, fold_budget, err);
    add_inputs(s, shapes);
    add_nodes(s);
    if (!s->prelude.failed)
        add_outputs(s);
    if (!s->prelude.failed)
        out->outputs = hs_zone_copy(&s->prelude.graph->zone, s->outputs,
                                    (size_t)s->prelude.graph->output_count * sizeof *s->outputs);
    if (s->body.failed || s->prelude.failed || !out->outputs) {
        hs_builder_discard(&s->body);
        hs_builder_discard(&s->prelude);
        return s->body.failed || s->prelude.failed ? err->status : hs_out_of_memory(err);
    }
    hs_builder_finish(&s->prelude, &out->prelude);
    return hs_builder_finish(&s->body, &out->body);
}

hs_status hs_split_at_capacity(const hs_graph *graph, const hs_state_layout *layout, const hs_shape *shapes,
                               int64_t length, int64_t capacity, size_t fold_budget, hs_split_graph *out,
                               hs_error *err)
{
    splitter s = {.layout = layout, .capacity = capacity};
    hs_status status = hs_lengths_trace(&s.lengths, graph, layout, shapes, length, fold_budget, err);

    *out = (hs_split_graph){.growth = s.lengths.growth};
    if (status == HS_OK && layout->mask >= 0 && shapes[layout->mask].dims[1] != length + out->growth)
        status = hs_fail(err, HS_INVALID, "the mask is not as long as the caches");
    else if (status == HS_OK && length + out->growth > capacity)
        status = hs_fail(err, HS_TOO_LARGE, "the caches need more room");
    else if (status == HS_OK)
        status = split(&s, shapes, fold_budget, out, err);
    hs_lengths_free(&s.lengths);
    return status;
}
