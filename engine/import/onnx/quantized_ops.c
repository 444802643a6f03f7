/* quantized_ops.c - ONNX's ops on quantised and packed tensors. */
#include "engine/import/onnx/quantized_ops.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/window_ops.h"
#include "engine/ops/matmul.h"
#include "engine/ops/packed.h"

static hs_quantize_attrs granularity(hs_onnx_node *n)
{
    return (hs_quantize_attrs){.axis = hs_onnx_int(n, "axis", 1), .block = hs_onnx_int(n, "block_size", 0)};
}

/* These attributes are 0 when they are not set. */
static hs_dtype optional_dtype(hs_onnx_node *n, const char *name, hs_dtype otherwise)
{
    return hs_onnx_int(n, name, 0) ? hs_onnx_dtype_attr(n, name, otherwise) : otherwise;
}

static hs_dtype float_dtype(hs_onnx_node *n, const char *name, hs_dtype otherwise)
{
    const hs_dtype dtype = optional_dtype(n, name, otherwise);

    if (!hs_dtype_is_float(dtype))
        hs_builder_fail(n->b, HS_INVALID, "its %s is %s; it must be a float", name, hs_dtype_name(dtype));
    return dtype;
}

hs_onnx_narrow hs_onnx_narrow_input(const hs_onnx_node *n, int input)
{
    return hs_onnx_narrow_type(hs_pb_number(hs_onnx_input_proto(n, input), ONNX_TENSOR_TYPE, 0));
}

static hs_value *saturated(hs_builder *b, hs_value *bytes, int bits)
{
    const int lowest = bytes->dtype == HS_I8 ? -(1 << (bits - 1)) : 0;

    return hs_emit_with_number(b, HS_MINIMUM, hs_emit_with_number(b, HS_MAXIMUM, bytes, lowest),
                               lowest + (1 << bits) - 1);
}

hs_value *hs_onnx_quantize_linear(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    hs_value *scale = n->in[1], *zero = n->in[2];
    const hs_onnx_narrow asked = hs_onnx_narrow_type((uint64_t)hs_onnx_int(n, "output_dtype", 0));
    const int bits = asked.bits ? asked.bits : hs_onnx_narrow_input(n, 2).bits;
    const hs_dtype to =
        asked.bits ? asked.held_as : optional_dtype(n, "output_dtype", zero ? zero->dtype : HS_U8);
    const hs_dtype precision = float_dtype(n, "precision", HS_F32);
    hs_quantize_attrs attrs = granularity(n);

    attrs.precision = precision == HS_F32 ? HS_NO_DTYPE : precision;
    if (zero && zero->dtype != to)
        return hs_builder_fail(b, HS_INVALID, "its output_dtype is %s, but its zero point is %s",
                               hs_dtype_name(to), hs_dtype_name(zero->dtype));

    hs_value *y =
        hs_emit_quantize(b, &attrs, n->in[0], scale, zero ? zero : hs_emit_zero_point(b, to, 0, scale));

    return bits ? saturated(b, y, bits) : y;
}

hs_value *hs_onnx_dequantize_linear(hs_onnx_node *n)
{
    const hs_quantize_attrs attrs = granularity(n);
    const hs_dtype to = float_dtype(n, "output_dtype", n->in[1]->dtype);

    return hs_emit_cast(n->b, hs_emit_dequantize(n->b, &attrs, hs_onnx_quantized(n, 0)), to);
}

static hs_value *dynamic_quantize_linear(hs_onnx_node *n)
{
    const hs_quantized y = hs_emit_dynamic_quantize(n->b, n->in[0]);

    hs_onnx_set_output(n, 1, y.scale);
    hs_onnx_set_output(n, 2, y.zero);
    return y.values;
}

/* Products */

enum {
    MULTIPLIES,
    CONVOLVES
};

static hs_value *emit_product(hs_onnx_node *n, const hs_quantized_product *product)
{
    if (n->code == MULTIPLIES)
        return hs_emit_quantized_product(n->b, &hs_op_quantized_matmul, &(hs_matmul_attrs){0}, product);

    const hs_window_attrs attrs = hs_onnx_window_attrs(n);

    return hs_emit_quantized_product(n->b, &hs_op_quantized_conv, &attrs, product);
}

static hs_value *integer_product(hs_onnx_node *n)
{
    return emit_product(n, &(hs_quantized_product){.x = {.values = n->in[0], .zero = n->in[2]},
                                                   .weights = {.values = n->in[1], .zero = n->in[3]}});
}

static hs_value *linear_product(hs_onnx_node *n)
{
    return emit_product(n, &(hs_quantized_product){.x = hs_onnx_quantized(n, 0),
                                                   .weights = hs_onnx_quantized(n, 3),
                                                   .bias = n->in[8],
                                                   .result_scale = n->in[6],
                                                   .result_zero = n->in[7]});
}

/* Packing */

static hs_packing_attrs packing(hs_onnx_node *n)
{
    const bool has_bits = hs_onnx_attr(n, "bits").data;
    const int64_t axis = hs_onnx_int(n, "axis", -1), bits = hs_onnx_int(n, "bits", 0);

    if (!has_bits)
        return (hs_packing_attrs){.axis = axis,
                                  .radix = hs_onnx_required_int(n, "radix"),
                                  .group = hs_onnx_required_int(n, "group_size")};
    if (hs_onnx_attr(n, "radix").data || hs_onnx_attr(n, "group_size").data)
        hs_builder_fail(n->b, HS_INVALID, "it has both \"bits\" and \"radix\" or \"group_size\"");
    if (bits < 1 || bits > 8)
        hs_builder_fail(n->b, HS_INVALID, "\"bits\" must be from 1 to 8, not %" PRId64, bits);
    return (hs_packing_attrs){.axis = axis, .radix = n->b->failed ? 0 : 1 << bits, .group = 1};
}

static hs_value *pack(hs_onnx_node *n)
{
    const hs_dtype word = hs_onnx_dtype_attr(n, "output_type", HS_U8);
    hs_packing_attrs attrs = packing(n);

    attrs.to_words = word == HS_U32;
    if (word != HS_U8 && word != HS_U32)
        return hs_builder_fail(n->b, HS_INVALID, "it packs into UINT8 or UINT32, not %s",
                               hs_dtype_name(word));
    return hs_emit(n->b, &hs_op_pack, &attrs, n->in[0]);
}

static hs_value *unpack(hs_onnx_node *n)
{
    const hs_packing_attrs attrs = packing(n);

    return hs_emit_list(n->b, &hs_op_unpack, &attrs, n->in, 2);
}

static hs_value *dequantize_packed(hs_onnx_node *n)
{
    const hs_pb format = hs_pb_bytes(hs_onnx_attr(n, "format"), ONNX_ATTRIBUTE_STRING);
    const hs_ints shape = hs_onnx_ints(n, "shape");

    for (int i = 0; hs_gguf_formats[i].name; i++) {
        char name[32];

        snprintf(name, sizeof name, "gguf:%s", hs_gguf_formats[i].name);
        if (!hs_pb_is(format, name))
            continue;

        hs_value *y = hs_emit(n->b, &hs_op_decode_gguf, &(hs_gguf_attrs){i}, n->in[0],
                              hs_emit_ints(n->b, shape.at, shape.count));

        return hs_emit_cast(n->b, y, float_dtype(n, "output_dtype", HS_F32));
    }
    return hs_builder_fail(n->b, HS_UNSUPPORTED, "format \"%.*s\" is not supported", HS_PB_TEXT(format));
}

static const hs_onnx_op ops[] = {
    {"ConvInteger", integer_product, 2, 4, CONVOLVES},
    {"DequantizeLinear", hs_onnx_dequantize_linear, 2, 3, .limits = "no floats of 8 bits or fewer"},
    {"DequantizePacked", dequantize_packed, 1, 1, .limits = "no IQ1, IQ2 or IQ3 format"},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1, 1, 0},
    {"MatMulInteger", integer_product, 2, 4, MULTIPLIES},
    {"Pack", pack, 1, 1, 0},
    {"QLinearConv", linear_product, 8, 9, CONVOLVES},
    {"QLinearMatMul", linear_product, 8, 8, MULTIPLIES, .limits = "no 8-bit floats"},
    {"QuantizeLinear", hs_onnx_quantize_linear, 2, 3,
     .limits = "no floats of 8 bits or fewer; divides in FP32 unless `precision` is set"},
    {"Unpack", unpack, 2, 2, 0},
    {0},
};

const hs_onnx_family hs_onnx_quantized_ops = {.title = "Quantisation", .domain = "", .ops = ops};
