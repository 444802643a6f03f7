/* recurrent_ops.c - an ML Program's RNN, GRU and LSTM. */
#include <math.h>

#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/recurrent.h"

enum {
    FORWARD,
    REVERSE,
    BOTH
};

static hs_gate_function read_function(hs_mil_operation *o, const char *name, hs_unary usual)
{
    static const char *const names[] = {"sigmoid", "tanh", "relu", "linear", NULL};
    static const hs_gate_function functions[] = {{.kind = HS_SIGMOID},
                                                 {.kind = HS_TANH},
                                                 {.kind = HS_RELU},
                                                 {.kind = HS_AFFINE, .attrs = {.alpha = 1}}};

    return hs_mil_has(o, name) ? functions[hs_mil_choice(o, name, names)] : (hs_gate_function){.kind = usual};
}

static hs_recurrent_attrs read_attrs(hs_mil_operation *o)
{
    static const int last_function[] = {
        [HS_RNN] = HS_OF_GATES, [HS_GRU] = HS_OF_CANDIDATE, [HS_LSTM] = HS_OF_CELL};
    const int direction =
        hs_mil_choice(o, "direction", (const char *[]){"forward", "reverse", "bidirectional", NULL});
    hs_recurrent_attrs attrs = {.directions = direction == BOTH ? 2 : 1,
                                .clip = INFINITY,
                                .reverse = direction == REVERSE,
                                .resets_product = o->code == HS_GRU};

    for (int i = 0; i < attrs.directions; i++) {
        hs_gate_function *functions = attrs.functions[i];

        functions[last_function[o->code]] = read_function(o, "activation", HS_TANH);
        if (o->code != HS_RNN)
            functions[HS_OF_GATES] = read_function(o, "recurrent_activation", HS_SIGMOID);
        if (o->code == HS_LSTM)
            functions[HS_OF_CANDIDATE] = read_function(o, "cell_activation", HS_TANH);
    }
    return attrs;
}

/* Stacks a parameter's directions. The file has an LSTM's forget gate before its output gate, and a GRU's
 * update gate last. */
static hs_value *read_gates(hs_mil_operation *o, const char *name, int gates, int64_t directions)
{
    static const int64_t orders[HS_CELL_COUNT][HS_MOST_GATES] = {
        [HS_GRU] = {2, 0, 1}, [HS_LSTM] = {0, 2, 1, 3}};
    hs_builder *b = o->b;
    hs_value *both = NULL;

    for (int i = 0; i < directions && hs_mil_has(o, name); i++) {
        char own_name[32];

        snprintf(own_name, sizeof own_name, "%s%s", name, i > 0 ? "_back" : "");

        hs_value *x = hs_mil_tensor(o, own_name);
        hs_value *by_gate = hs_aten_reshape(b, x, hs_aten_list(b, &(hs_ints){2, {gates, -1}}));

        by_gate =
            hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, by_gate, hs_emit_ints(b, orders[o->code], gates));
        both = hs_emit_concat(b, 0, both,
                              hs_aten_add_axes(b, hs_aten_reshape(b, by_gate, hs_emit_shape(b, x)), 0, 1));
    }
    return both;
}

static hs_value *keeping_zeros(hs_builder *b, hs_value *x, const hs_ints *sizes)
{
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){.zero_copies = true}, x, hs_aten_list(b, sizes));
}

/* The file's states are [batch, directions * hidden]. */
static hs_value *read_first_state(hs_mil_operation *o, const char *name, int64_t directions)
{
    hs_value *state = keeping_zeros(o->b, hs_mil_tensor(o, name), &(hs_ints){3, {0, directions, -1}});

    return hs_aten_permute(o->b, state, &(hs_ints){3, {1, 0, 2}});
}

static hs_value *as_last_state(hs_builder *b, hs_value *state)
{
    return keeping_zeros(b, hs_aten_permute(b, state, &(hs_ints){3, {1, 0, 2}}), &(hs_ints){2, {0, -1}});
}

static hs_value *recurrent(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_recurrent_attrs attrs = read_attrs(o);
    const bool is_lstm = o->code == HS_LSTM;
    const int gates = (int)hs_gate_count(&hs_recurrent_ops[o->code]);
    hs_value *weights = read_gates(o, "weight_ih", gates, attrs.directions);
    hs_value *bias = read_gates(o, "bias", gates, attrs.directions);
    hs_value *inputs[HS_RECURRENT_INPUTS] = {0}, *results[HS_CELL_OUTPUT + 1];

    inputs[HS_RECURRENCE_INPUT] = read_gates(o, "weight_hh", gates, attrs.directions);
    if (!weights || !inputs[HS_RECURRENCE_INPUT])
        return hs_builder_fail(b, HS_INVALID, "it needs \"weight_ih\" and \"weight_hh\"");
    weights = hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){2}, weights);

    hs_value *projected =
        hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, hs_mil_tensor(o, "x"), weights);

    inputs[HS_PROJECTED_INPUT] =
        bias ? hs_emit_binary(b, HS_ADD, projected, hs_emit_flat(b, bias)) : projected;
    inputs[HS_FIRST_HIDDEN_INPUT] = read_first_state(o, "initial_h", attrs.directions);
    if (is_lstm) {
        inputs[HS_FIRST_CELL_INPUT] = read_first_state(o, "initial_c", attrs.directions);
        inputs[HS_PEEPHOLES_INPUT] = read_gates(o, "peephole", gates - 1, attrs.directions);
    }

    const hs_node draft = {.op = &hs_recurrent_ops[o->code],
                           .attrs = &attrs,
                           .input_count = HS_RECURRENT_INPUTS,
                           .output_count = is_lstm ? 3 : 2,
                           .inputs = inputs};

    hs_emit_node(b, &draft, results);
    for (int i = HS_HIDDEN_OUTPUT; i < draft.output_count; i++)
        hs_mil_set_output(o, i, as_last_state(b, results[i]));
    if (!hs_mil_int(o, "output_sequence", false))
        return hs_aten_add_axes(b, as_last_state(b, results[HS_HIDDEN_OUTPUT]), 0, 1);
    return keeping_zeros(b, hs_aten_permute(b, results[HS_HISTORY_OUTPUT], &(hs_ints){4, {0, 2, 1, 3}}),
                         &(hs_ints){3, {0, 0, -1}});
}

#define ACTIVATIONS "The activations are `sigmoid`, `tanh`, `relu` or `linear`"

static const hs_mil_op ops[] = {
    {"gru", recurrent, HS_GRU, ACTIVATIONS},
    {"lstm", recurrent, HS_LSTM, ACTIVATIONS ". No `clip`"},
    {"rnn", recurrent, HS_RNN, ACTIVATIONS},
    {0},
};

const hs_mil_family hs_mil_recurrent_ops = {.title = "Recurrent layers", .ops = ops};
