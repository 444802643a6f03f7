/* recurrent_ops.c - ONNX's RNN, GRU and LSTM. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "engine/import/onnx/quantized_ops.h"
#include "engine/import/onnx/schema.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/recurrent.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

/* Takes the next float off a list, if there is one. */
static void take_float(hs_pb_numbers *list, float *out)
{
    uint64_t number;

    if (hs_pb_next_number(list, &number))
        memcpy(out, &(uint32_t){(uint32_t)number}, sizeof *out);
}

/* Only the functions that have an alpha or a beta take one from the lists. */
static hs_gate_function read_function(hs_builder *b, hs_pb name, hs_pb_numbers *alphas, hs_pb_numbers *betas)
{
    static const struct {
        const char *name;
        int parameters;
        hs_gate_function function;
    } known[] = {
        {"Affine", 2, {.kind = HS_AFFINE, .attrs = {.alpha = 1, .beta = 0}}},
        {"Elu", 1, {.kind = HS_ELU, .attrs = {.alpha = 1, .beta = 0}}},
        {"HardSigmoid", 2, {.kind = HS_HARD_SIGMOID, .attrs = {.alpha = 0.2f, .beta = 0.5f}}},
        {"LeakyRelu", 1, {.kind = HS_LEAKY_RELU, .attrs = {.alpha = 0.01f, .beta = 0}}},
        {"Relu", 0, {.kind = HS_RELU}},
        {"ScaledTanh", 2, {.kind = HS_SCALED_TANH, .attrs = {.alpha = 1, .beta = 1}}},
        {"Sigmoid", 0, {.kind = HS_SIGMOID}},
        {"Softplus", 0, {.kind = HS_SOFTPLUS}},
        {"Softsign", 0, {.kind = HS_SOFTSIGN}},
        {"Tanh", 0, {.kind = HS_TANH}},
        {"ThresholdedRelu", 1, {.kind = HS_THRESHOLD, .attrs = {.alpha = 1, .beta = 0}}},
    };

    for (size_t i = 0; i < HS_COUNT_OF(known); i++) {
        hs_gate_function function = known[i].function;

        if (name.size != strlen(known[i].name) ||
            strncasecmp((const char *)name.data, known[i].name, name.size) != 0)
            continue;
        if (known[i].parameters > 0)
            take_float(alphas, &function.attrs.alpha);
        if (known[i].parameters > 1)
            take_float(betas, &function.attrs.beta);
        return function;
    }
    hs_builder_fail(b, HS_UNSUPPORTED, "the activation \"%.*s\" is unknown", HS_PB_TEXT(name));
    return (hs_gate_function){0};
}

static void read_functions(hs_onnx_node *n, hs_recurrent_attrs *attrs)
{
    const int each = n->code == HS_RNN ? 1 : n->code == HS_GRU ? 2 : 3, count = each * (int)attrs->directions;
    hs_pb_numbers alphas = {.message = hs_onnx_attr(n, "activation_alpha"),
                            .number = ONNX_ATTRIBUTE_FLOATS,
                            .wire = HS_PB_FIXED32};
    hs_pb_numbers betas = {.message = hs_onnx_attr(n, "activation_beta"),
                           .number = ONNX_ATTRIBUTE_FLOATS,
                           .wire = HS_PB_FIXED32};
    hs_pb names = hs_onnx_attr(n, "activations"), name;
    const size_t given = hs_pb_count(names, ONNX_ATTRIBUTE_STRINGS);

    /* An RNN's default is written as two, even for one direction. */
    if (given != 0 && given != (size_t)count && !(n->code == HS_RNN && given == 2))
        hs_builder_fail(n->b, HS_INVALID, "there are %zu activations; it takes %d", given, count);
    for (int i = 0; i < count; i++) {
        hs_gate_function *function = &attrs->functions[i / each][i % each];

        if (hs_pb_next_bytes(&names, ONNX_ATTRIBUTE_STRINGS, &name))
            *function = read_function(n->b, name, &alphas, &betas);
        else
            function->kind = i % each == HS_OF_GATES && n->code != HS_RNN ? HS_SIGMOID : HS_TANH;
    }
}

static hs_recurrent_attrs read_attrs(hs_onnx_node *n)
{
    enum {
        FORWARD,
        REVERSE,
        BOTH
    };
    const int direction =
        hs_onnx_choice(n, "direction", (const char *[]){"forward", "reverse", "bidirectional", NULL});
    hs_recurrent_attrs attrs = {.directions = direction == BOTH ? 2 : 1,
                                .clip = hs_onnx_float(n, "clip", INFINITY),
                                .reverse = direction == REVERSE,
                                .resets_product = hs_onnx_int(n, "linear_before_reset", 0),
                                .couples_gates = hs_onnx_int(n, "input_forget", 0)};

    if (!(attrs.clip > 0))
        hs_builder_fail(n->b, HS_INVALID, "attribute \"clip\" is %g; it must be above 0", attrs.clip);
    read_functions(n, &attrs);
    return attrs;
}

/* For a layout with the batch first. `x` may be NULL. */
static hs_value *swap_first_axes(hs_onnx_node *n, hs_value *x)
{
    if (!x || !hs_onnx_int(n, "layout", 0))
        return x;
    return hs_emit(n->b, &hs_op_transpose, &((hs_transpose_attrs){{3, {1, 0, 2}}}), x);
}

/* The input's bias, and then the recurrent one. */
static void split_biases(hs_onnx_node *n, hs_value *biases[2])
{
    biases[0] = biases[1] = NULL;
    if (n->in[3])
        hs_emit_node(n->b,
                     &(hs_node){.op = &hs_op_split,
                                .attrs = &(hs_axis_attrs){1},
                                .input_count = 1,
                                .output_count = 2,
                                .inputs = &n->in[3]},
                     biases);
}

/* With `weights`, there is a projected input for each direction. */
static hs_value *emit_layer(hs_onnx_node *n, const hs_recurrent_attrs *attrs, hs_value *const *projected,
                            const hs_quantized *weights, hs_value *bias)
{
    hs_value *results[HS_CELL_OUTPUT + 1];
    hs_value *inputs[] = {
        *projected, n->in[2], bias, n->in[4], swap_first_axes(n, n->in[5]), swap_first_axes(n, n->in[6]),
        n->in[7]};
    const hs_node draft = {.op = &hs_recurrent_ops[n->code],
                           .attrs = attrs,
                           .input_count = HS_COUNT_OF(inputs),
                           .output_count = n->code == HS_LSTM ? 3 : 2,
                           .inputs = inputs};

    if (weights)
        hs_emit_quantized_recurrence(n->b, &draft, projected, weights, results);
    else
        hs_emit_node(n->b, &draft, results);
    for (int i = HS_HIDDEN_OUTPUT; i < HS_MIN(n->output_count, draft.output_count); i++)
        n->out[i] = swap_first_axes(n, results[i]);
    if (!hs_onnx_int(n, "layout", 0))
        return results[HS_HISTORY_OUTPUT];
    return hs_emit(n->b, &hs_op_transpose, &((hs_transpose_attrs){{4, {2, 0, 1, 3}}}),
                   results[HS_HISTORY_OUTPUT]);
}

static hs_value *recurrent(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_recurrent_attrs attrs = read_attrs(n);
    hs_value *weights = hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){2}, n->in[1]), *biases[2];
    hs_value *projected = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true},
                                  swap_first_axes(n, n->in[0]), weights);

    split_biases(n, biases);
    if (biases[0])
        projected = hs_emit_binary(b, HS_ADD, projected, hs_emit_flat(b, biases[0]));
    return emit_layer(n, &attrs, &projected, NULL, biases[1]);
}

/* `x` may be NULL. */
static hs_value *of_direction(hs_builder *b, hs_value *x, int direction)
{
    return x ? hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, x, hs_emit_scalar(b, HS_I64, direction)) : NULL;
}

/* Weights are [directions, inputs, gates * hidden], with a scale for each direction or for each column. */
static hs_quantized quantized_weights(hs_onnx_node *n, int input, int direction)
{
    const int scale = 6 + 2 * input;

    return (hs_quantized){.values = of_direction(n->b, n->in[input], direction),
                          .scale = of_direction(n->b, n->in[scale], direction),
                          .zero = of_direction(n->b, n->in[scale + 1], direction)};
}

hs_value *hs_onnx_quantized_lstm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_recurrent_attrs attrs = read_attrs(n);
    hs_value *projected[2] = {0}, *biases[2];
    hs_quantized weights[2] = {0};

    for (int i = 8; i < 12; i++)
        if (!n->in[i])
            return hs_builder_fail(b, HS_INVALID, "input %d is missing", i);

    const hs_quantized x = hs_emit_quantize_rows(b, swap_first_axes(n, n->in[0]), -1);

    split_biases(n, biases);
    for (int i = 0; i < attrs.directions; i++) {
        const hs_quantized input_weights = quantized_weights(n, 1, i);
        hs_value *in[HS_INTEGER_INPUTS] = {x.values,
                                           [HS_WEIGHTS_INPUT] = input_weights.values,
                                           [HS_BIAS_INPUT] = of_direction(b, biases[0], i),
                                           [HS_ZERO_INPUT] = x.zero,
                                           [HS_WEIGHTS_ZERO_INPUT] = input_weights.zero,
                                           [HS_SCALE_INPUT] = input_weights.scale,
                                           [HS_ROW_SCALE_INPUT] = x.scale};

        projected[i] = hs_emit_list(b, &hs_op_integer_matmul, &(hs_matmul_attrs){0}, in, HS_INTEGER_INPUTS);
        weights[i] = quantized_weights(n, 2, i);
        weights[i].values = hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, weights[i].values);
    }
    return emit_layer(n, &attrs, projected, weights, biases[1]);
}

static const hs_onnx_op ops[] = {
    {"GRU", recurrent, 3, 6, HS_GRU},
    {"LSTM", recurrent, 3, 8, HS_LSTM},
    {"RNN", recurrent, 3, 6, HS_RNN},
    {0},
};

const hs_onnx_family hs_onnx_recurrent_ops = {.title = "Recurrent layers", .domain = "", .ops = ops};
