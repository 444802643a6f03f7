#include "engine/ops/integer_layers.h"

#include <string.h>

#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/window.h"

/* Convolutions */

static hs_status gives_floats(const hs_call *call, hs_error *err)
{
    (void)err;
    call->out[0].dtype = HS_F32;
    return HS_OK;
}

/* A shorter row does not repay the search for its range. */
static bool has_deep_pixels(const hs_window_attrs *attrs, const hs_shape *weights)
{
    const int64_t least_depth = 128;

    for (int i = 0; i < attrs->size.count; i++)
        if (attrs->size.at[i] != 1 || attrs->strides.at[i] != 1 || attrs->pads_before.at[i] != 0 ||
            attrs->pads_after.at[i] != 0)
            return false;
    return attrs->groups == 1 && weights->dims[1] >= least_depth && hs_span(weights, 2, weights->rank) == 1;
}

static hs_value *conv_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_shape *weights = &node->inputs[HS_WEIGHTS_INPUT]->shape;
    hs_window_attrs attrs = *(const hs_window_attrs *)node->attrs;
    hs_value *in[HS_INTEGER_INPUTS] = {NULL};

    (void)output;
    if (!hs_builder_check(b, hs_window_complete(&attrs, &node->inputs[0]->shape, weights, b->err)))
        return NULL;
    memcpy(in, node->inputs, (size_t)node->input_count * sizeof *in);
    in[0] = hs_emit_channels_last(b, in[0]);

    const bool is_dynamic = in[0]->dtype == HS_F32;
    const bool by_pixel =
        is_dynamic && weights->rank == in[0]->shape.rank && has_deep_pixels(&attrs, weights);

    if (is_dynamic) {
        const hs_quantized x = hs_emit_quantize_rows(b, in[0], by_pixel ? -1 : 1);

        in[0] = x.values;
        in[HS_ZERO_INPUT] = x.zero;
        in[HS_ROW_SCALE_INPUT] = x.scale;
    }
    if (by_pixel)
        in[HS_WEIGHTS_INPUT] =
            hs_emit_reshape(b, in[HS_WEIGHTS_INPUT], &(hs_shape){2, {weights->dims[0], weights->dims[1]}});

    const hs_matmul_attrs matmul = {.activation = attrs.activation, .transpose_b = true};
    hs_value *y = by_pixel ? hs_emit_list(b, &hs_op_integer_matmul, &matmul, in, HS_INTEGER_INPUTS)
                           : hs_emit_list(b, &hs_op_integer_conv, &attrs, in, HS_INTEGER_INPUTS);

    return b->failed ? NULL : hs_emit_channels_first(b, y);
}

const hs_op hs_op_integer_conv_channels_first = {
    .name = "IntegerConv",
    .inputs = {.min = 2,
               .max = HS_SCALE_INPUT + 1,
               .untyped = ~(HS_BIT(HS_BIAS_INPUT) | HS_BIT(HS_SCALE_INPUT))},
    .dtypes = HS_BIT(HS_F32),
    .result_dtypes = gives_floats,
    HS_ATTRS(hs_window_attrs, HS_WINDOW_ATTRS, HS_ATTR(INT, hs_window_attrs, groups), HS_ACTIVATION_ATTRS),
    .expand = conv_expand,
};

/* Packed texts */

static hs_call ordinary_call(const hs_call *call)
{
    hs_call ordinary = *call;

    ordinary.op = &hs_op_integer_matmul;
    ordinary.input_count = HS_MIN(call->input_count, HS_RAGGED_INTEGER_COUNT_INPUT);
    return ordinary;
}

hs_call hs_ragged_integer_call(const hs_call *call, size_t rows, hs_tensor tensors[HS_RAGGED_INTEGER_TENSORS])
{
    static const int by_row[] = {0, HS_RESIDUAL_INPUT, HS_ZERO_INPUT, HS_ROW_SCALE_INPUT};
    hs_call ordinary = ordinary_call(call);

    ordinary.in = memcpy(tensors, call->in, HS_RAGGED_INTEGER_COUNT_INPUT * sizeof *tensors);
    ordinary.out = memcpy(tensors + HS_RAGGED_INTEGER_COUNT_INPUT, call->out, sizeof *tensors);
    for (size_t i = 0; i < HS_COUNT_OF(by_row); i++)
        tensors[by_row[i]].shape.dims[0] = (int64_t)rows;
    ordinary.out->shape.dims[0] = (int64_t)rows;
    return ordinary;
}

static hs_status ragged_dtypes(const hs_call *call, hs_error *err)
{
    const hs_call ordinary = ordinary_call(call);

    return hs_check_types(&ordinary, err);
}

static hs_status ragged_infer(const hs_call *call, hs_error *err)
{
    const hs_call ordinary = ordinary_call(call);

    if (call->in[0].shape.rank != 2 || !hs_has_input(call, HS_RAGGED_INTEGER_COUNT_INPUT))
        return hs_fail(err, HS_INVALID, "it takes a matrix and a count of its rows");
    return ordinary.op->infer(&ordinary, err);
}

static hs_status ragged_run(const hs_call *call, hs_error *err)
{
    hs_tensor tensors[HS_RAGGED_INTEGER_TENSORS];
    const hs_call ordinary = hs_ragged_integer_call(call, hs_ragged_integer_count(call), tensors);

    return hs_ragged_integer_count(call) > 0 ? ordinary.op->run(&ordinary, err) : HS_OK;
}

const hs_op hs_op_ragged_integer_matmul = {
    .name = "RaggedIntegerMatMul",
    .inputs = {.min = 2, .max = HS_RAGGED_INTEGER_COUNT_INPUT + 1, .untyped = ~0U},
    .result_dtypes = ragged_dtypes,
    HS_ATTRS(hs_matmul_attrs, HS_ACTIVATION_ATTRS, HS_ATTR(FLAG, hs_matmul_attrs, transpose_b)),
    .infer = ragged_infer,
    .run = ragged_run,
};
