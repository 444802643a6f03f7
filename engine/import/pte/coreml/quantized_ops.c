/* quantized_ops.c - an ML Program's quantised activations and compressed weights.
 *
 * Integer weights become a Dequantize of constants, which the engine can keep small. Palettes and sparse
 * weights are expanded at load, in the type that their entries have. */
#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/compressed.h"
#include "engine/ops/gather.h"
#include "engine/ops/quantize.h"
#include "engine/ops/strided.h"

/* By tensor or by channel */

/* Either of the scale and the zero point may be one number where the other has one for each channel. */
static hs_quantized read_scaling(hs_mil_operation *o, hs_dtype integers)
{
    hs_builder *b = o->b;
    hs_value *scale = hs_mil_tensor(o, "scale"), *zero = hs_mil_optional(o, "zero_point");

    zero = hs_emit(b, &hs_op_expand, NULL, zero ? zero : hs_emit_scalar(b, integers, 0),
                   hs_emit_shape(b, scale));
    scale = hs_emit(b, &hs_op_expand, NULL, scale, hs_emit_shape(b, zero));
    return (hs_quantized){.scale = hs_emit_flat(b, scale), .zero = hs_emit_flat(b, zero)};
}

static hs_value *quantize(hs_mil_operation *o)
{
    const hs_dtype integers = o->outputs[0].type.dtype;
    const hs_quantize_attrs attrs = {.axis = hs_mil_int(o, "axis", 0)};

    if (integers != HS_I8 && integers != HS_U8)
        return hs_builder_fail(o->b, HS_INVALID, "it can give only INT8 or UINT8");

    const hs_quantized scaling = read_scaling(o, integers);

    hs_mil_has(o, "output_dtype");
    return hs_emit_quantize(o->b, &attrs, hs_mil_tensor(o, "input"), scaling.scale, scaling.zero);
}

/* The row's code says whether it is for weights. */
static hs_value *dequantize(hs_mil_operation *o)
{
    const hs_quantize_attrs attrs = {.axis = hs_mil_int(o, "axis", 0)};
    hs_value *values = hs_mil_tensor(o, o->code ? "quantized_data" : "input");
    hs_quantized x = read_scaling(o, values->dtype);

    x.values = values;
    return hs_emit_dequantize(o->b, &attrs, x);
}

/* Weights */

/* This also lets what is made from the constant be folded. */
static hs_value *weights_arg(hs_mil_operation *o, const char *name)
{
    const size_t most_bytes_each = 48;
    hs_value *value = hs_mil_stored(o, name);

    if (!value->constant)
        return hs_builder_fail(o->b, HS_INVALID, "\"%s\" must be a constant", name);
    o->b->fold_budget += most_bytes_each * hs_shape_count(&value->shape);
    return value;
}

static hs_shape read_shape(hs_mil_operation *o)
{
    const hs_ints dims = hs_mil_ints(o, "shape");
    hs_shape shape = {.rank = dims.count};

    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dims.at[axis];
    return shape;
}

static bool divides(hs_builder *b, const hs_shape *blocks, const hs_shape *whole)
{
    return !b->failed && hs_builder_check(b, hs_check_blocks(blocks, 0, whole, b->err));
}

/* The block that each position of an axis is in. */
static hs_value *block_numbers(hs_builder *b, int64_t size, int64_t blocks)
{
    return hs_emit_binary(b, HS_DIV, hs_aten_count_to(b, hs_aten_int(b, size)),
                          hs_aten_int(b, size / blocks));
}

/* Dequantize has blocks along one axis only. This repeats a parameter along the others. */
static hs_value *repeat_except(hs_builder *b, hs_value *parameter, const hs_shape *whole, int kept_axis)
{
    const hs_shape blocks = parameter->shape;

    for (int axis = 0; axis < blocks.rank; axis++)
        if (axis != kept_axis && blocks.dims[axis] != whole->dims[axis])
            parameter = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, parameter,
                                block_numbers(b, whole->dims[axis], blocks.dims[axis]));
    return parameter;
}

static hs_value *shift_and_scale(hs_mil_operation *o, hs_value *data)
{
    hs_builder *b = o->b;
    hs_quantized x = {.values = data, .scale = weights_arg(o, "scale"), .zero = hs_mil_optional(o, "offset")};
    const hs_shape blocks = x.scale->shape, *whole = &data->shape;
    hs_quantize_attrs attrs = {0};

    if (!divides(b, &blocks, whole) || (x.zero && !hs_expect_shape(b, "the offset", x.zero, &blocks)))
        return data;
    for (int axis = 0; axis < blocks.rank; axis++) {
        const int64_t block = whole->dims[axis] / blocks.dims[axis];

        if ((size_t)blocks.dims[axis] == hs_shape_count(&blocks) && block == 1) {
            attrs = (hs_quantize_attrs){.axis = axis};
            break;
        }
        if (block > attrs.block && hs_shape_count(&blocks) > 1)
            attrs = (hs_quantize_attrs){.axis = axis, .block = block};
    }
    if (hs_dtype_is_float(data->dtype))
        attrs = (hs_quantize_attrs){.axis = -1, .block = 1};
    x.scale = attrs.block ? repeat_except(b, x.scale, whole, (int)attrs.axis) : hs_emit_flat(b, x.scale);
    if (x.zero)
        x.zero = attrs.block ? repeat_except(b, x.zero, whole, (int)attrs.axis) : hs_emit_flat(b, x.zero);
    return hs_dtype_is_float(data->dtype) ? hs_emit_dequantize_broadcast(b, x)
                                          : hs_emit_dequantize(b, &attrs, x);
}

static hs_value *blockwise(hs_mil_operation *o)
{
    return shift_and_scale(o, weights_arg(o, "data"));
}

/* Puts each of the vectors on the last axis of x along the axis that "vector_axis" names. */
static hs_value *spread_vectors(hs_mil_operation *o, hs_value *x, hs_shape shape, int64_t length)
{
    if (length == 1) {
        hs_mil_has(o, "vector_axis");
        return hs_emit_reshape(o->b, x, &shape);
    }

    const int along = hs_mil_axis(o, "vector_axis", HS_MAX_RANK, shape.rank);
    const hs_shape parts = {
        3, {(int64_t)hs_span(&shape, 0, along + 1), (int64_t)hs_span(&shape, along + 1, shape.rank), length}};

    x = hs_aten_permute(o->b, hs_emit_reshape(o->b, x, &parts), &(hs_ints){3, {0, 2, 1}});
    shape.dims[along] = -1;
    return hs_emit_reshape(o->b, x, &shape);
}

static hs_value *look_up(hs_mil_operation *o, hs_value *indices, hs_value *tables)
{
    hs_value *y = hs_emit(o->b, &hs_op_palette, NULL, indices, tables);

    if (o->b->failed || !hs_shape_is_known(&y->shape))
        return hs_builder_fail(o->b, HS_TOO_LARGE, "its weights are too large to compute ahead");
    return spread_vectors(o, y, indices->shape, y->shape.dims[y->shape.rank - 1]);
}

/* In iOS 16's form the indices are packed bytes, and there is one table. */
static hs_value *palette(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *indices = weights_arg(o, "indices"), *table = weights_arg(o, "lut");

    if (!hs_mil_has(o, "shape") || b->failed)
        return look_up(o, indices, table);

    const hs_shape shape = read_shape(o);
    const size_t entries = hs_shape_count(&table->shape);

    if (entries < 2 || entries > 256 || entries & (entries - 1))
        return hs_builder_fail(b, HS_INVALID, "its table has %zu entries", entries);
    indices = hs_emit_flat(b, hs_mil_emit_unpacked(b, indices, __builtin_ctzl(entries), &shape));
    table = hs_emit_reshape(b, table, &(hs_shape){3, {1, (int64_t)entries, 1}});
    return hs_emit_reshape(b, hs_emit(b, &hs_op_palette, NULL, indices, table), &shape);
}

/* Puts the entries where the mask is 1. The ops from sparse to sparse give their entries already in place. */
static hs_value *make_dense(hs_builder *b, hs_value *entries, hs_value *mask)
{
    return hs_shape_equal(&entries->shape, &mask->shape) ? entries
                                                         : hs_emit(b, &hs_op_densify, NULL, mask, entries);
}

/* In iOS 16's form the mask is packed bytes. */
static hs_value *sparse(hs_mil_operation *o)
{
    hs_value *entries = weights_arg(o, "nonzero_data"), *mask = weights_arg(o, "mask");

    if (hs_mil_has(o, "shape")) {
        const hs_shape shape = read_shape(o);

        mask = hs_mil_emit_unpacked(o->b, mask, 1, &shape);
    }
    return make_dense(o->b, entries, mask);
}

static hs_value *sparse_blockwise(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *mask = weights_arg(o, "data_mask");
    hs_value *y = shift_and_scale(o, make_dense(b, weights_arg(o, "nonzero_data"), mask));

    hs_mil_set_output(o, 1,
                      hs_mil_has(o, "offset") ? hs_emit_masked(b, hs_emit_cast(b, mask, HS_BOOL), y) : y);
    return mask;
}

static hs_value *sparse_palette(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *mask = weights_arg(o, "indices_mask"), *table = weights_arg(o, "lut");
    hs_value *y = look_up(o, make_dense(b, weights_arg(o, "indices_nonzero_data"), mask), table);

    if (!divides(b, &mask->shape, &y->shape))
        return mask;
    mask = repeat_except(b, mask, &y->shape, -1);
    hs_mil_set_output(o, 1, hs_emit_masked(b, hs_emit_cast(b, mask, HS_BOOL), y));
    return mask;
}

static hs_value *cast_weights(hs_mil_operation *o)
{
    hs_mil_has(o, "output_dtype");
    return weights_arg(o, "source_val");
}

static const char expanded[] = "Expanded at load";

static const hs_mil_op ops[] = {
    {"constexpr_affine_dequantize", dequantize, true},
    {"constexpr_blockwise_shift_scale", blockwise, 0},
    {"constexpr_cast", cast_weights, 0},
    {"constexpr_lut_to_dense", palette, 0, expanded},
    {"constexpr_lut_to_sparse", sparse_palette, 0, expanded},
    {"constexpr_sparse_blockwise_shift_scale", sparse_blockwise, 0, expanded},
    {"constexpr_sparse_to_dense", sparse, 0, expanded},
    {"dequantize", dequantize, false},
    {"quantize", quantize, 0},
    {0},
};

const hs_mil_family hs_mil_quantized_ops = {.title = "Quantisation and compression", .ops = ops};
