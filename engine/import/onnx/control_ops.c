/* control_ops.c - ONNX's If and Loop, and Scan and SequenceMap as loops. */
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/tensor.h"
#include "engine/ops/axes.h"
#include "engine/ops/control.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reshape.h"
#include "engine/ops/sequence.h"
#include "engine/ops/strided.h"

/* Room for what passes into and out of a body. A sequence passes as two tensors. */
typedef struct ports {
    hs_onnx_value *arguments, *results;
    hs_value **flat;
    hs_shape *row_shapes;
} ports;

static bool make_ports(hs_onnx_node *n, ports *out)
{
    hs_zone *zone = &n->scope->zone;
    const size_t most = (size_t)n->input_count + (size_t)n->output_count + HS_LOOP_COUNTERS;

    *out = (ports){.arguments = hs_zone_new(zone, hs_onnx_value, most),
                   .results = hs_zone_new(zone, hs_onnx_value, most),
                   .flat = hs_zone_new(zone, hs_value *, 2 * most),
                   .row_shapes = hs_zone_new(zone, hs_shape, most)};
    if (out->arguments && out->results && out->flat && out->row_shapes)
        return !n->b->failed;
    hs_builder_out_of_memory(n->b);
    return false;
}

static hs_onnx_value carry(hs_nested_builder *nested, hs_value *tensor, hs_value *table)
{
    hs_onnx_value inner = {
        .tensor = tensor ? hs_nested_builder_input(nested, tensor)
                         : hs_builder_fail(&nested->b, HS_INVALID, "a carried value is missing")};

    inner.table = table ? hs_nested_builder_input(nested, table) : NULL;
    return inner;
}

/* Makes the results outputs of the body, and says how many tensors that took. Each must be a sequence if its
 * counterpart in `like` is. NULL there means tensors. */
static int give_results(hs_nested_builder *nested, const hs_onnx_value *results, const hs_onnx_value *like,
                        int count)
{
    int tensors = count;

    for (int i = 0; i < count; i++) {
        if (!results[i].table != !(like && like[i].table))
            hs_builder_fail(&nested->b, HS_INVALID, "a body gives a %s where a %s is due",
                            results[i].table ? "sequence" : "tensor",
                            results[i].table ? "tensor" : "sequence");
        hs_nested_builder_output(nested, results[i].tensor);
        if (results[i].table) {
            hs_nested_builder_output(nested, results[i].table);
            tensors++;
        }
    }
    return tensors;
}

/* Sets the node's outputs from its tensors, which are grouped as `like` is. */
static hs_value *take_outputs(hs_onnx_node *n, hs_value *const *flat, const hs_onnx_value *like)
{
    for (int i = 0; i < n->output_count && !n->b->failed; i++) {
        n->out[i] = *flat++;
        n->out_tables[i] = like[i].table ? *flat++ : NULL;
    }
    return n->out[0];
}

/* What the body declares of one of its ports. A loop of no trips has nothing else to go by. */
static hs_port declared(hs_onnx_node *n, uint64_t field, int index)
{
    hs_pb rest = hs_pb_bytes(hs_onnx_attr(n, "body"), ONNX_ATTRIBUTE_GRAPH), declaration;
    hs_error no_matter;
    hs_port port;

    for (int i = 0; i <= index && hs_pb_next_bytes(&rest, field, &declaration); i++)
        if (i == index && hs_onnx_port(declaration, &n->scope->zone, &port, &no_matter) == HS_OK)
            return port;
    return (hs_port){.shape.rank = HS_UNKNOWN};
}

static hs_value *if_then_else(hs_onnx_node *n)
{
    static const char *const names[] = {"then_branch", "else_branch"};
    const hs_tensor known = hs_value_tensor(n->in[0]);
    hs_nested_builder branches[2];
    int count = 0;
    ports p;

    if (!make_ports(n, &p))
        return NULL;
    /* Exporters leave nonsense in a branch that cannot be taken. */
    if (known.data && known.dtype == HS_BOOL && hs_shape_count(&known.shape) == 1) {
        hs_onnx_translate_subgraph(n, names[!*(const bool *)known.data], n->b, NULL, 0, p.results,
                                   n->output_count);
        for (int i = 0; i < n->output_count; i++) {
            n->out[i] = p.results[i].tensor;
            n->out_tables[i] = p.results[i].table;
        }
        return n->out[0];
    }
    for (int i = 0; i < 2; i++) {
        hs_onnx_value *results = i == 0 ? p.results : p.arguments;

        hs_nested_builder_open(&branches[i], n->b);
        hs_onnx_translate_subgraph(n, names[i], &branches[i].b, NULL, 0, results, n->output_count);
        count = give_results(&branches[i], results, p.results, n->output_count);
        n->b->failed |= branches[i].b.failed;
    }
    hs_if_close(branches, n->scope->model->subgraphs, n->in[0], count, p.flat);
    return take_outputs(n, p.flat, p.results);
}

static hs_value *loop(hs_onnx_node *n)
{
    const int carried = HS_MAX(n->input_count - HS_LOOP_COUNTERS, 0), stacks = n->output_count - carried;
    hs_value *most_trips = n->in[0] ? n->in[0] : hs_emit_scalar(n->b, HS_I64, (double)INT64_MAX);
    hs_value *counters[HS_LOOP_COUNTERS];
    hs_nested_builder nested;
    ports p;

    if (stacks < 0 || n->in_tables[0] || n->in_tables[1])
        return hs_builder_fail(
            n->b, HS_INVALID,
            "it must take a count, a condition and carried values, and give each of the last");
    if (!make_ports(n, &p))
        return NULL;
    counters[0] = hs_loop_open(&nested, n->b, most_trips,
                               n->in[1] ? n->in[1] : hs_emit_scalar(n->b, HS_BOOL, true), &counters[1]);
    for (int i = HS_LOOP_COUNTERS; i < n->input_count; i++)
        p.arguments[i] = carry(&nested, n->in[i], n->in_tables[i]);
    /* Either may be a scalar or a vector of one, as the body likes. */
    for (int i = 0; i < HS_LOOP_COUNTERS; i++)
        p.arguments[i].tensor = hs_emit_reshape(
            &nested.b, counters[i], &(hs_shape){declared(n, ONNX_GRAPH_INPUT, i).shape.rank == 1, {1}});
    hs_onnx_translate_subgraph(n, "body", &nested.b, p.arguments, HS_LOOP_COUNTERS + carried, p.results,
                               1 + n->output_count);

    const int count = give_results(&nested, p.results, p.arguments + 1, 1 + n->output_count) - 1;

    for (int i = 0; i < stacks; i++)
        p.row_shapes[i] = declared(n, ONNX_GRAPH_OUTPUT, 1 + carried + i).shape;
    hs_loop_close(&nested, n->scope->model->subgraphs, count - stacks, p.row_shapes, stacks, p.flat);
    return take_outputs(n, p.flat, p.results + 1);
}

/* Scan */

static hs_value *open_counted_loop(hs_nested_builder *nested, hs_builder *outer, hs_value *trips)
{
    hs_value *condition,
        *trip = hs_loop_open(nested, outer, trips, hs_emit_scalar(outer, HS_BOOL, true), &condition);

    hs_nested_builder_output(nested, condition);
    return trip;
}

static int64_t entry_of(const hs_onnx_node *n, const char *name, int index)
{
    hs_pb_numbers numbers = {
        .message = hs_onnx_attr(n, name), .number = ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    uint64_t number;

    for (int i = 0; hs_pb_next_number(&numbers, &number); i++)
        if (i == index)
            return (int64_t)number;
    return 0;
}

/* The greatest, so that an input that is shorter than another is an error. */
static hs_value *longest(hs_onnx_node *n, hs_builder *b, hs_value *const *inputs, int count, const char *axes)
{
    hs_value *most = NULL;

    for (int i = 0; i < count; i++) {
        hs_value *shape = hs_emit_shape(b, inputs[i]);
        hs_value *length = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, shape,
                                   hs_emit_scalar(b, HS_I64, (double)entry_of(n, axes, i)));

        most = most ? hs_emit_binary(b, HS_MAXIMUM, most, length) : length;
    }
    return most;
}

static hs_value *finish_stack(hs_onnx_node *n, hs_builder *b, hs_value *stack, int index)
{
    const hs_axis_attrs to = {entry_of(n, "scan_output_axes", index)};
    const int64_t last = -1, before_first = INT64_MIN;

    if (entry_of(n, "scan_output_directions", index))
        stack = hs_emit(b, &hs_op_slice, NULL, stack, hs_emit_ints(b, &last, 1),
                        hs_emit_ints(b, &before_first, 1), NULL, hs_emit_ints(b, &last, 1));
    return to.axis == 0 ? stack : hs_emit(b, &hs_op_move_first_axis, &to, stack);
}

/* `values` holds the states and then the scanned inputs, and gets the outputs. */
static void emit_scan(hs_onnx_node *n, hs_builder *b, const ports *p, int states, int scanned,
                      hs_value **values)
{
    const int stacks = n->output_count - states;
    hs_nested_builder nested;
    hs_value *trip =
        open_counted_loop(&nested, b, longest(n, b, values + states, scanned, "scan_input_axes"));

    for (int i = 0; i < states; i++)
        p->arguments[i] = carry(&nested, values[i], NULL);
    for (int i = 0; i < scanned; i++) {
        const bool backwards = entry_of(n, n->opset < 9 ? "directions" : "scan_input_directions", i);
        hs_value *at =
            backwards ? hs_emit_binary(&nested.b, HS_SUB, hs_emit_scalar(&nested.b, HS_I64, -1), trip) : trip;

        p->arguments[states + i].tensor =
            hs_emit(&nested.b, &hs_op_gather, &(hs_axis_attrs){entry_of(n, "scan_input_axes", i)},
                    hs_nested_builder_capture(&nested, values[states + i]), at);
    }
    hs_onnx_translate_subgraph(n, "body", &nested.b, p->arguments, states + scanned, p->results,
                               n->output_count);
    give_results(&nested, p->results, NULL, n->output_count);
    for (int i = 0; i < stacks; i++)
        p->row_shapes[i] = declared(n, ONNX_GRAPH_OUTPUT, states + i).shape;
    hs_loop_close(&nested, n->scope->model->subgraphs, states, p->row_shapes, stacks, values);
    for (int i = 0; i < stacks; i++)
        values[states + i] = finish_stack(n, b, values[states + i], i);
}

/* In opset 8 every input and output has a batch axis first. */
static void emit_batched_scan(hs_onnx_node *n, const ports *p, int states, int scanned)
{
    hs_nested_builder nested;
    hs_value *trip = open_counted_loop(&nested, n->b, longest(n, n->b, p->flat, states + scanned, ""));

    for (int i = 0; i < states + scanned; i++)
        p->flat[i] = hs_emit(&nested.b, &hs_op_gather, &(hs_axis_attrs){0},
                             hs_nested_builder_capture(&nested, p->flat[i]), trip);
    emit_scan(n, &nested.b, p, states, scanned, p->flat);
    for (int i = 0; i < n->output_count; i++) {
        hs_nested_builder_output(&nested, p->flat[i]);
        p->row_shapes[i].rank = HS_UNKNOWN;
    }
    hs_loop_close(&nested, n->scope->model->subgraphs, 0, p->row_shapes, n->output_count, p->flat);
}

static hs_value *scan(hs_onnx_node *n)
{
    const int first = n->opset < 9, count = n->input_count - first;
    const int64_t scanned = hs_onnx_required_int(n, "num_scan_inputs");
    ports p;

    if (first && n->in[0])
        return hs_builder_fail(n->b, HS_UNSUPPORTED,
                               "sequence_lens is not supported: convert the model to opset 9 or later");
    if (scanned < 1 || scanned > count || n->output_count < count - scanned)
        return hs_builder_fail(n->b, HS_INVALID, "num_scan_inputs does not fit %d inputs and %d outputs",
                               count, n->output_count);
    if (!make_ports(n, &p))
        return NULL;
    for (int i = 0; i < count; i++)
        p.flat[i] = n->in[first + i] ? n->in[first + i]
                                     : hs_builder_fail(n->b, HS_INVALID, "input %d is missing", first + i);
    if (first)
        emit_batched_scan(n, &p, count - (int)scanned, (int)scanned);
    else
        emit_scan(n, n->b, &p, count - (int)scanned, (int)scanned, p.flat);
    return take_outputs(n, p.flat, p.results);
}

static hs_value *sequence_map(hs_onnx_node *n)
{
    hs_onnx_value *mapped = hs_zone_new(&n->scope->zone, hs_onnx_value, (size_t)n->output_count);
    hs_nested_builder nested;
    ports p;

    if (!n->in_tables[0])
        return hs_builder_fail(n->b, HS_INVALID, "input 0 must be a sequence");
    if (!mapped || !make_ports(n, &p))
        return hs_builder_out_of_memory(n->b);

    hs_value *trip = open_counted_loop(
        &nested, n->b,
        hs_sequence_length(n->b, (hs_sequence){.elements = n->in[0], .table = n->in_tables[0]}));

    for (int i = 0; i < n->output_count; i++) {
        const hs_dtype dtype = declared(n, ONNX_GRAPH_OUTPUT, i).dtype;
        const hs_sequence none = hs_sequence_empty(n->b, dtype ? dtype : n->in[0]->dtype);

        mapped[i] = carry(&nested, none.elements, none.table);
    }
    for (int i = 0; i < n->input_count; i++) {
        hs_value *whole = hs_nested_builder_capture(&nested, n->in[i]);

        p.arguments[i].tensor =
            n->in_tables[i]
                ? hs_sequence_at(&nested.b,
                                 (hs_sequence){.elements = whole,
                                               .table = hs_nested_builder_capture(&nested, n->in_tables[i])},
                                 trip)
                : whole;
    }
    hs_onnx_translate_subgraph(n, "body", &nested.b, p.arguments, n->input_count, p.results, n->output_count);
    for (int i = 0; i < n->output_count && !nested.b.failed; i++) {
        const hs_sequence longer = hs_sequence_insert(
            &nested.b, (hs_sequence){.elements = mapped[i].tensor, .table = mapped[i].table},
            p.results[i].tensor, NULL);

        if (p.results[i].table)
            hs_builder_fail(&nested.b, HS_INVALID, "the body must give tensors");
        mapped[i] = (hs_onnx_value){.tensor = longer.elements, .table = longer.table};
    }
    hs_loop_close(&nested, n->scope->model->subgraphs, give_results(&nested, mapped, mapped, n->output_count),
                  NULL, 0, p.flat);
    return take_outputs(n, p.flat, mapped);
}

/* HS_VARIADIC itself would demand every input. */
static const hs_onnx_op ops[] = {
    {"If", if_then_else, 1, 1, 0},
    {"Loop", loop, 0, HS_VARIADIC - 1, .takes_sequences = true},
    {"Scan", scan, 0, HS_VARIADIC - 1, .limits = "Not opset 8's `sequence_lens`"},
    {"SequenceMap", sequence_map, 1, HS_VARIADIC, .takes_sequences = true},
    {0},
};

const hs_onnx_family hs_onnx_control_ops = {.title = "Control flow", .domain = "", .ops = ops};
