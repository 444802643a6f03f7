/* qlinear_ops.c - the ops of ONNX Runtime's own domain that its quantisers leave in a model. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/import/onnx/quantized_ops.h"
#include "engine/import/onnx/schema.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/packed.h"
#include "engine/ops/recurrent.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

/* Ops that compute in floats */

static hs_value *real_input(hs_onnx_node *n, int first)
{
    if (!n->in[first] || !n->in[first + 1])
        return hs_builder_fail(n->b, HS_INVALID, "input %d is missing", n->in[first] ? first + 1 : first);
    return hs_emit_dequantize(n->b, NULL, hs_onnx_quantized(n, first));
}

/* Input `scale` and the next say how. Without a zero point, the type is the first input's. */
static hs_value *quantized_result(hs_onnx_node *n, hs_value *y, int scale)
{
    hs_value *zero = n->in[scale + 1];

    if (!n->in[scale])
        return hs_builder_fail(n->b, HS_INVALID, "input %d is missing", scale);
    return hs_emit_quantize(n->b, NULL, y, n->in[scale],
                            zero ? zero : hs_emit_scalar(n->b, n->in[0]->dtype, 0));
}

/* QLinearX is X, on as many quantised inputs as the row's code says. */
static hs_value *in_floats(hs_onnx_node *n)
{
    const hs_pb type = hs_pb_bytes(n->proto, ONNX_NODE_OP_TYPE);
    hs_value *inputs[HS_ONNX_INPUT_SLOTS] = {real_input(n, 0), n->code == 2 ? real_input(n, 3) : NULL};
    hs_onnx_node namesake = *n;
    char name[32];

    hs_onnx_refuse_attr(n, "channels_last");
    namesake.in = inputs;
    namesake.input_count = n->code;
    snprintf(name, sizeof name, "%.*s", HS_PB_TEXT(type));
    return quantized_result(n, hs_onnx_translate_as(&namesake, name + strlen("QLinear")), 3 * n->code);
}

static hs_value *softmax(hs_onnx_node *n)
{
    const int64_t opset = hs_onnx_required_int(n, "opset");

    n->opset = (int)HS_MIN(HS_MAX(opset, HS_ONNX_OLDEST_OPSET), HS_ONNX_NEWEST_OPSET);
    return in_floats(n);
}

static hs_value *where(hs_onnx_node *n)
{
    hs_value *yes = real_input(n, 1), *no = real_input(n, 4);

    return quantized_result(n, hs_emit(n->b, &hs_op_where, NULL, n->in[0], yes, no), 7);
}

static hs_value *concat(hs_onnx_node *n)
{
    const int count = n->input_count / 3;

    if (count == 0 || n->input_count % 3 != 2)
        return hs_builder_fail(n->b, HS_INVALID,
                               "it has %d inputs; it needs two for the result, then three for each part",
                               n->input_count);

    const hs_axis_attrs along = {hs_onnx_required_int(n, "axis")};

    /* Each part takes the place of an input that has been read. */
    for (int i = 0; i < count; i++)
        n->in[2 + i] = real_input(n, 2 + 3 * i);
    return quantized_result(n, hs_emit_list(n->b, &hs_op_concat, &along, n->in + 2, count), 0);
}

/* Integer products */

static hs_value *with_bias(hs_builder *b, hs_value *y, hs_value *bias)
{
    return bias ? hs_emit_binary(b, HS_ADD, y, hs_emit_cast(b, bias, y->dtype)) : y;
}

static hs_value *gemm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_matmul_attrs attrs = {.transpose_b = hs_onnx_int(n, "transB", 0)};
    hs_quantized_product product = {.x = hs_onnx_quantized(n, 0),
                                    .weights = hs_onnx_quantized(n, 3),
                                    .bias = n->in[6],
                                    .result_scale = n->in[7],
                                    .result_zero = n->in[8]};

    product.x.values = hs_emit(b, &hs_op_matrix, NULL, product.x.values);
    product.weights.values = hs_emit(b, &hs_op_matrix, NULL, product.weights.values);
    if (hs_onnx_int(n, "transA", 0))
        product.x.values = hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, product.x.values);
    product.x.scale = hs_emit_with_number(b, HS_MUL, product.x.scale, hs_onnx_float(n, "alpha", 1));
    return hs_emit_quantized_product(b, &hs_op_quantized_matmul, &attrs, &product);
}

static hs_value *dynamic_quantize_matmul(hs_onnx_node *n)
{
    const hs_quantized x = hs_emit_dynamic_quantize(n->b, n->in[0]);

    return with_bias(n->b, hs_emit_quantized_matmul(n->b, x, hs_onnx_quantized(n, 1)), n->in[4]);
}

static hs_value *matmul_integer_to_float(hs_onnx_node *n)
{
    hs_value *const *in = n->in;
    hs_value *y =
        hs_emit_quantized_matmul(n->b, (hs_quantized){.values = in[0], .scale = in[2], .zero = in[4]},
                                 (hs_quantized){.values = in[1], .scale = in[3], .zero = in[5]});

    return hs_emit_cast(n->b, with_bias(n->b, y, in[6]), in[2]->dtype);
}

/* Weights that are quantised in blocks */

static int64_t size_attr(hs_onnx_node *n, const char *name, int64_t otherwise)
{
    const int64_t size = otherwise ? hs_onnx_int(n, name, otherwise) : hs_onnx_required_int(n, name);

    if (size < 1 || size > INT32_MAX)
        hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" is %" PRId64 ", which is out of range", name,
                        size);
    return n->b->failed ? 1 : size;
}

static int bits_attr(hs_onnx_node *n)
{
    const int64_t bits = hs_onnx_int(n, "bits", 4);

    if (bits != 2 && bits != 4 && bits != 8)
        hs_builder_fail(n->b, HS_UNSUPPORTED, "\"bits\" must be 2, 4 or 8, not %" PRId64, bits);
    return n->b->failed ? 8 : (int)bits;
}

static hs_value *unpacked(hs_builder *b, hs_value *bytes, int bits, int64_t count)
{
    const hs_packing_attrs attrs = {.axis = -1, .radix = 1 << bits, .group = 1};

    if (bits == 8 && bytes->shape.rank > 0 && bytes->shape.dims[bytes->shape.rank - 1] == count)
        return bytes;
    return hs_emit(b, &hs_op_unpack, &attrs, bytes, hs_emit_ints(b, &count, 1));
}

static hs_value *as_matrix(hs_builder *b, hs_value *value, int64_t rows, int64_t columns)
{
    return hs_emit_reshape(b, value, &(hs_shape){2, {rows, columns}});
}

static hs_dtype allowed_rounding(hs_onnx_node *n)
{
    const int64_t level = hs_onnx_int(n, "accuracy_level", 0);

    return level == 4 ? HS_I8 : level == 1 ? HS_F32 : HS_NO_DTYPE;
}

static hs_value *matmul_n_bits(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const int bits = bits_attr(n);
    const int64_t depth = size_attr(n, "K", 0), columns = size_attr(n, "N", 0);
    const int64_t block = size_attr(n, "block_size", 0), blocks = (depth + block - 1) / block;
    hs_value *zero = n->in[3], *block_of_row = n->in[4];
    hs_quantized weights = {.values = as_matrix(b, n->in[1], columns, blocks * block * bits / 8),
                            .scale = as_matrix(b, n->in[2], columns, blocks)};

    hs_onnx_only_attrs(n,
                       HS_ONNX_NAMES("K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"));
    hs_onnx_refuse_attr(n, "weight_prepacked");
    weights.values = unpacked(b, weights.values, bits, depth);
    if (!zero)
        weights.zero = hs_emit_zero_point(b, HS_U8, 1 << (bits - 1), weights.scale);
    else if (hs_dtype_is_float(zero->dtype))
        weights.zero = hs_emit_cast(b, as_matrix(b, zero, columns, blocks), HS_F32);
    else
        weights.zero = unpacked(b, as_matrix(b, zero, columns, (blocks * bits + 7) / 8), bits, blocks);
    if (block_of_row) {
        block_of_row = hs_emit(b, &hs_op_slice, NULL, block_of_row, hs_emit_ints(b, &(int64_t){0}, 1),
                               hs_emit_ints(b, &depth, 1));
        weights.scale = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, weights.scale, block_of_row);
        weights.zero = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, weights.zero, block_of_row);
    }

    const hs_quantize_attrs blocked = {
        .axis = 1, .block = block_of_row ? 1 : block, .precision = allowed_rounding(n)};
    hs_value *y = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true},
                          hs_emit_cast(b, n->in[0], HS_F32), hs_emit_dequantize(b, &blocked, weights));

    return hs_emit_cast(b, with_bias(b, y, n->in[5]), n->in[0]->dtype);
}

static hs_value *gather_block_quantized(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_shape *shape = &n->in[0]->shape, *scales = &n->in[2]->shape;
    const hs_axis_attrs along = {hs_onnx_int(n, "gather_axis", 0)};
    hs_quantize_attrs blocked = {.axis = hs_onnx_int(n, "quantize_axis", 1),
                                 .block = size_attr(n, "block_size", 128)};
    hs_quantized table = {.values = n->in[0], .scale = n->in[2], .zero = n->in[3]};

    hs_onnx_only_attrs(n, HS_ONNX_NAMES("bits", "block_size", "gather_axis", "quantize_axis"));
    if (!table.values->constant || !table.scale->constant || scales->rank != shape->rank)
        return hs_builder_fail(b, HS_INVALID, "the data and the scales must be constants of one rank");
    if (!hs_builder_check(b, hs_check_axis(along.axis, shape->rank, b->err)) ||
        !hs_builder_check(b, hs_check_axis(blocked.axis, shape->rank, b->err)))
        return NULL;

    const int last = shape->rank - 1, gathered = hs_axis(along.axis, shape->rank);
    const int quantized = hs_axis(blocked.axis, shape->rank);
    /* UINT8 holds packed codes, and the other types one in each element. */
    const bool is_packed = table.values->dtype == HS_U8 && !hs_onnx_narrow_input(n, 0).bits;
    const int bits = is_packed ? bits_attr(n) : 8;
    /* Where it can be, the table is dequantised only after the gather, and so stays small. */
    const bool gathers_first = gathered != quantized && !(is_packed && gathered == last);

    if (is_packed && shape->dims[last] > INT32_MAX)
        return hs_builder_fail(b, HS_TOO_LARGE, "the rows of the data are too long");
    if (!table.zero)
        table.zero = hs_emit_zero_point(b, table.values->dtype, is_packed ? 1 << (bits - 1) : 0, table.scale);
    else if (bits < 8)
        table.zero = unpacked(b, table.zero, bits, scales->dims[last]);
    if (gathers_first) {
        table.values = hs_emit(b, &hs_op_gather, &along, table.values, n->in[1]);
        table.scale = hs_emit(b, &hs_op_gather, &along, table.scale, n->in[1]);
        table.zero = hs_emit(b, &hs_op_gather, &along, table.zero, n->in[1]);
    }
    if (bits < 8)
        table.values = unpacked(b, table.values, bits, shape->dims[last] * 8 / bits);
    blocked.axis = quantized > gathered ? quantized - shape->rank : quantized;

    hs_value *y = hs_emit_dequantize(b, &blocked, table);

    return hs_emit_cast(b, gathers_first ? y : hs_emit(b, &hs_op_gather, &along, y, n->in[1]),
                        n->in[2]->dtype);
}

static const char channels_first_only[] = "no `channels_last`";

static const hs_onnx_op ops[] = {
    {"DequantizeLinear", hs_onnx_dequantize_linear, 2, 3, 0},
    {"DynamicQuantizeLSTM", hs_onnx_quantized_lstm, 3, 12, HS_LSTM,
     .limits = "each row of the input and of the state is quantised by itself"},
    {"DynamicQuantizeMatMul", dynamic_quantize_matmul, 3, 5, 0},
    {"GatherBlockQuantized", gather_block_quantized, 3, 4, .limits = "no floats of 8 bits or fewer"},
    {"MatMulIntegerToFloat", matmul_integer_to_float, 4, 7, 0},
    {"MatMulNBits", matmul_n_bits, 3, 6,
     .limits = "no weights that are empty or prepacked; with `g_idx` they are held in FP32"},
    {"QGemm", gemm, 6, 9, 0},
    {"QLinearAdd", in_floats, 2, 8, 2},
    {"QLinearAveragePool", in_floats, 2, 5, 1, channels_first_only},
    {"QLinearConcat", concat, 5, HS_VARIADIC, 0},
    {"QLinearGlobalAveragePool", in_floats, 5, 5, 1, channels_first_only},
    {"QLinearLeakyRelu", in_floats, 2, 5, 1},
    {"QLinearMul", in_floats, 2, 8, 2},
    {"QLinearSigmoid", in_floats, 2, 5, 1},
    {"QLinearSoftmax", softmax, 2, 5, 1},
    {"QLinearWhere", where, 9, 9, 0},
    {"QuantizeLinear", hs_onnx_quantize_linear, 2, 3, 0},
    {0},
};

const hs_onnx_family hs_onnx_qlinear_ops = {
    .title = "ONNX Runtime's quantisation", .domain = "com.microsoft", .ops = ops};
