/* values.c - a blob's tensors: their types, constants and quantisation, and the blob's inputs and outputs. */
#include <inttypes.h>
#include <math.h>

#include "engine/import/pte/blobs.h"
#include "engine/import/pte/xnnpack/blob.h"
#include "engine/ops/packed.h"
#include "engine/ops/reshape.h"

/* Slots, by table */

enum {
    GRAPH_VALUES = 2,
    GRAPH_BUFFERS = 6,
    GRAPH_CONSTANTS = 8
};

enum {
    TENSOR_TYPE,
    TENSOR_DIMS = 2,
    TENSOR_CONSTANT,
    TENSOR_EXTERNAL_ID,
    TENSOR_FLAGS,
    TENSOR_ID,
    TENSOR_OLD_DYNAMIC_TYPE
};

enum {
    CONSTANT_OFFSET,
    CONSTANT_SIZE,
    CONSTANT_KEY
};

enum {
    SCALES,
    SCALES_AXIS,
    CHANNEL_SCALES_CONSTANT,
    GROUP_SIZE = 2,
    GROUP_OLD_SCALES,
    GROUP_SCALES_CONSTANT
};

/* A value's tags, and a tensor's flags */

enum {
    PLAIN_TENSOR = 1,
    QUANTIZED_TENSOR
};

enum {
    IS_INPUT = 1,
    IS_OUTPUT = 2
};

/* By the file's number. Each type goes with one scheme. */
static const struct {
    hs_dtype dtype;
    hs_xnn_scheme scheme;
    bool has_nibbles;
} types[] = {
    [1] = {HS_F32},
    [2] = {HS_F16},
    [3] = {HS_I8, HS_XNN_PER_TENSOR},
    [4] = {HS_U8, HS_XNN_PER_TENSOR},
    [5] = {HS_I32, HS_XNN_PER_TENSOR},
    [6] = {HS_I8, HS_XNN_PER_CHANNEL},
    [7] = {HS_I32, HS_XNN_PER_CHANNEL},
    [8] = {HS_I8, HS_XNN_PER_CHANNEL, true},
    [9] = {HS_I8, HS_XNN_PER_ROW},
    [10] = {HS_I8, HS_XNN_PER_GROUP, true},
    [11] = {HS_I8, HS_XNN_PER_ROW},
    [12] = {HS_I32},
    [14] = {HS_BF16},
};

static uint64_t tensor_field(const hs_xnn_value *value, int slot)
{
    return hs_fb_uint(value->tensor, slot, sizeof(uint32_t));
}

static double lowest(hs_dtype dtype)
{
    return hs_dtype_is_signed(dtype) ? -1 - (double)hs_dtype_most(dtype) : 0;
}

/* Declarations */

static hs_status read_type(hs_xnn_value *value, uint64_t scheme, hs_error *err)
{
    const uint64_t type = hs_fb_uint(value->tensor, TENSOR_TYPE, 2);

    if (type >= HS_COUNT_OF(types) || !types[type].dtype)
        return hs_fail(err, HS_UNSUPPORTED, "its data type %" PRIu64 " is not supported", type);
    if (scheme != types[type].scheme)
        return hs_fail(err, HS_UNSUPPORTED,
                       "its data type %" PRIu64 " is not supported with quantisation of kind %" PRIu64, type,
                       scheme);
    if (hs_fb_uint(value->tensor, TENSOR_OLD_DYNAMIC_TYPE, 2))
        return hs_fail(err, HS_UNSUPPORTED,
                       "the dynamic quantisation of 2023 is not supported; export it again");
    value->dtype = types[type].dtype;
    value->scheme = types[type].scheme;
    value->has_nibbles = types[type].has_nibbles;
    return HS_OK;
}

static hs_status read_dims(hs_xnn_value *value, hs_error *err)
{
    const hs_fb_vector dims = hs_fb_numbers(value->tensor, TENSOR_DIMS, sizeof(uint32_t));

    HS_TRY(hs_check_rank((int64_t)dims.count, err));
    value->dims.rank = (int)dims.count;
    for (size_t axis = 0; axis < dims.count; axis++)
        value->dims.dims[axis] = (int64_t)hs_fb_uint_at(dims, axis);
    return HS_OK;
}

static hs_status read_quantization(hs_xnn_value *value, hs_error *err)
{
    const hs_fb table = value->quantization;
    const int rank = value->dims.rank;

    if (value->scheme == HS_XNN_PER_TENSOR) {
        value->scale = hs_fb_float(table, 0);
        value->zero = hs_fb_int(table, 1, 4);
        if (!(value->scale > 0) || isinf(value->scale) || (double)value->zero < lowest(value->dtype) ||
            value->zero > (int64_t)hs_dtype_most(value->dtype))
            return hs_fail(err, HS_INVALID, "its scale %g or its zero point %" PRId64 " is out of range",
                           (double)value->scale, value->zero);
    } else if (value->scheme == HS_XNN_PER_ROW) {
        value->axis = -hs_fb_int(table, 0, 4);
        if (value->axis >= 0 || value->axis < -rank)
            return hs_fail(err, HS_INVALID, "its rows have %" PRId64 " of its %d axes", -value->axis, rank);
    } else if (value->scheme == HS_XNN_PER_CHANNEL) {
        HS_TRY(hs_check_axis(hs_fb_int(table, SCALES_AXIS, 4), rank, err));
        value->axis = hs_axis(hs_fb_int(table, SCALES_AXIS, 4), rank);
    } else if (value->scheme == HS_XNN_PER_GROUP) {
        value->axis = 1;
        value->group = hs_fb_int(table, GROUP_SIZE, 4);
        if (rank != 2 || hs_fb_int(table, SCALES_AXIS, 4) != 0 || value->group < 1 ||
            value->dims.dims[1] % value->group != 0)
            return hs_fail(err, HS_INVALID, "the rows of %s cannot be cut into groups of %" PRId64,
                           hs_shape_text(&value->dims).text, value->group);
    }
    return HS_OK;
}

static hs_status declare(hs_xnn_blob *blob, hs_fb entry, hs_error *err)
{
    const uint64_t tag = hs_fb_uint(entry, 0, 1);
    const hs_fb outer = hs_fb_table(entry, 1);
    hs_xnn_value value = {.tensor = outer};

    if (tag != PLAIN_TENSOR && tag != QUANTIZED_TENSOR)
        return hs_fail(err, HS_UNSUPPORTED, "it is of kind %" PRIu64 ", which is not supported", tag);
    if (tag == QUANTIZED_TENSOR)
        value = (hs_xnn_value){.tensor = hs_fb_table(outer, 0), .quantization = hs_fb_table(outer, 2)};
    HS_TRY(read_type(&value, tag == QUANTIZED_TENSOR ? hs_fb_uint(outer, 1, 1) : HS_XNN_PLAIN, err));
    HS_TRY(read_dims(&value, err));
    HS_TRY(read_quantization(&value, err));

    const uint64_t id = tensor_field(&value, TENSOR_ID);

    if (id >= blob->value_count || blob->values[id].dtype)
        return hs_fail(err, HS_INVALID, "its id %" PRIu64 " is out of range, or taken", id);
    blob->values[id] = value;
    return HS_OK;
}

/* Constants */

static bool find_constant(hs_xnn_blob *blob, uint64_t index, hs_pte_extent *out)
{
    const hs_fb entry = hs_fb_table_at(hs_fb_tables(blob->graph, GRAPH_CONSTANTS), index);
    const hs_fb buffer = hs_fb_table_at(hs_fb_tables(blob->graph, GRAPH_BUFFERS), index);
    const hs_fb_text key = hs_fb_string(entry, CONSTANT_KEY);
    hs_builder *b = blob->b;

    if (key.size > 0)
        return hs_pte_named_data(blob->call, key, out);
    if (hs_fb_is_present(entry))
        return hs_builder_check(b, hs_pte_part(&blob->constants, hs_fb_uint(entry, CONSTANT_OFFSET, 8),
                                               hs_fb_uint(entry, CONSTANT_SIZE, 8), out, b->err));
    if (!hs_fb_is_present(buffer)) {
        hs_builder_fail(b, HS_INVALID, "there is no constant %" PRIu64, index);
        return false;
    }
    *out = hs_pte_vector_extent(&blob->flatbuffer, hs_fb_numbers(buffer, 0, 1));
    return true;
}

static hs_value *read_constant(hs_xnn_blob *blob, uint64_t index, hs_dtype dtype, const hs_shape *shape)
{
    hs_pte_extent extent;

    return !blob->b->failed && find_constant(blob, index, &extent)
               ? hs_pte_constant(blob->b, &extent, dtype, shape)
               : &blob->b->placeholder;
}

/* Each is stored plus 8, and each row is a whole number of bytes. */
static hs_value *read_nibbles(hs_xnn_blob *blob, uint64_t index, const hs_shape *shape)
{
    const hs_packing_attrs packing = {.axis = -1, .radix = 16, .group = 1};
    const int last = shape->rank - 1;
    hs_builder *b = blob->b;
    hs_shape packed = *shape;

    packed.dims[last] = (shape->dims[last] + 1) / 2;

    hs_value *codes = hs_emit(b, &hs_op_unpack, &packing, read_constant(blob, index, HS_U8, &packed),
                              hs_emit_ints(b, &shape->dims[last], 1));

    return hs_emit(b, &hs_op_bit_cast, &(hs_cast_attrs){.to = HS_I8},
                   hs_emit_with_number(b, HS_SUB, codes, 8));
}

/* Before release 0.7 they were in the table itself. */
static hs_value *read_scales(hs_xnn_blob *blob, const hs_xnn_value *value)
{
    const bool has_groups = value->scheme == HS_XNN_PER_GROUP;
    const int64_t *dims = value->dims.dims;
    const hs_shape shape =
        has_groups ? (hs_shape){2, {dims[0], dims[1] / value->group}} : (hs_shape){1, {dims[value->axis]}};
    const uint64_t index =
        hs_fb_uint(value->quantization, has_groups ? GROUP_SCALES_CONSTANT : CHANNEL_SCALES_CONSTANT, 4);

    if (index > 0)
        return read_constant(blob, index, has_groups ? HS_BF16 : HS_F32, &shape);

    hs_fb_vector scales = hs_fb_numbers(value->quantization, SCALES, sizeof(float));

    if (scales.count == 0 && has_groups)
        scales = hs_fb_numbers(value->quantization, GROUP_OLD_SCALES, sizeof(uint16_t));

    const hs_pte_extent extent = hs_pte_vector_extent(&blob->flatbuffer, scales);

    return hs_pte_constant(blob->b, &extent, scales.item_size == sizeof(float) ? HS_F32 : HS_BF16, &shape);
}

/* Contents */

/* `stored` is in the value's own form. */
static void hold(hs_xnn_blob *blob, hs_xnn_value *value, hs_value *stored)
{
    hs_builder *b = blob->b;

    value->held = (hs_quantized){.values = hs_emit_widened(b, stored)};
    if (value->scheme == HS_XNN_PLAIN)
        return;
    if (value->scheme == HS_XNN_PER_ROW || stored->dtype != value->dtype) {
        value->held.scale = hs_builder_fail(b, HS_INVALID, "a tensor of %s does not fit its quantisation",
                                            hs_dtype_name(stored->dtype));
    } else if (value->scheme == HS_XNN_PER_TENSOR) {
        value->held.scale = hs_emit_scalar(b, HS_F32, value->scale);
        value->held.zero = hs_emit_scalar(b, value->dtype, (double)value->zero);
    } else {
        value->held.scale = hs_emit_cast(b, read_scales(blob, value), HS_F32);
    }
}

static hs_xnn_value *loaded(hs_xnn_blob *blob, hs_xnn_value *value)
{
    const uint64_t index = tensor_field(value, TENSOR_CONSTANT);
    hs_builder *b = blob->b;

    if (value->held.values || b->failed)
        return b->failed ? &blob->placeholder : value;
    if (index == 0)
        hs_builder_fail(b, HS_INVALID, "nothing has written it");
    else if (value->has_nibbles)
        hold(blob, value, read_nibbles(blob, index, &value->dims));
    else
        hold(blob, value, read_constant(blob, index, value->dtype, &value->dims));
    if (!b->failed)
        return value;
    hs_error_prefix(b->err, "value %td", value - blob->values);
    return &blob->placeholder;
}

static hs_value *real_of(hs_builder *b, const hs_xnn_value *value)
{
    switch (value->scheme) {
    case HS_XNN_PLAIN:
        return value->held.values;
    case HS_XNN_PER_ROW:
        return hs_emit_dequantize_broadcast(b, value->held);
    default:
        return hs_emit_dequantize(b, &(hs_quantize_attrs){.axis = value->axis, .block = value->group},
                                  value->held);
    }
}

bool hs_xnn_has(hs_xnn_node *n, int slot)
{
    return hs_xnn_field(n, slot) != UINT32_MAX;
}

hs_xnn_value *hs_xnn_declared(hs_xnn_node *n, int slot)
{
    const int64_t id = hs_xnn_field(n, slot);

    if ((size_t)id >= n->blob->value_count)
        hs_builder_fail(n->b, HS_INVALID, "there is no value %" PRId64, id);
    return n->b->failed ? &n->blob->placeholder : &n->blob->values[id];
}

hs_xnn_value *hs_xnn_operand(hs_xnn_node *n, int slot)
{
    return loaded(n->blob, hs_xnn_declared(n, slot));
}

hs_value *hs_xnn_real(hs_xnn_node *n, int slot)
{
    return real_of(n->b, hs_xnn_operand(n, slot));
}

static hs_value *quantized_for(hs_builder *b, const hs_xnn_value *value, hs_value *real)
{
    return hs_emit_quantize(b, NULL, real, hs_emit_scalar(b, HS_F32, value->scale),
                            hs_emit_scalar(b, value->dtype, (double)value->zero));
}

hs_value *hs_xnn_like_output(hs_xnn_node *n, int slot)
{
    const hs_xnn_value *from = hs_xnn_operand(n, slot), *to = n->output;

    if (to->scheme != HS_XNN_PER_TENSOR)
        return real_of(n->b, from);
    if (from->scheme == to->scheme && from->dtype == to->dtype && from->scale == to->scale &&
        from->zero == to->zero)
        return from->held.values;
    return quantized_for(n->b, to, real_of(n->b, from));
}

double hs_xnn_represent(const hs_xnn_value *value, float real)
{
    if (value->scheme != HS_XNN_PER_TENSOR)
        return real;
    return fmin(fmax(rintf(real / value->scale) + (double)value->zero, lowest(value->dtype)),
                (double)hs_dtype_most(value->dtype));
}

static hs_value *clamp_reals(hs_xnn_node *n, hs_value *x)
{
    if (n->high == INFINITY && (n->low == 0 || n->low == -INFINITY))
        return n->low == 0 ? hs_emit_unary(n->b, HS_RELU, x) : x;
    return hs_emit(n->b, &hs_unary_ops[HS_CLIP], &((hs_unary_attrs){n->low, n->high}), x);
}

/* Calibration usually puts the bounds at the ends of the type, where there is nothing left to do. */
static hs_value *clamp_integers(hs_xnn_node *n, const hs_xnn_value *like, hs_value *x)
{
    const double low = hs_xnn_represent(like, n->low), high = hs_xnn_represent(like, n->high);

    if (low > lowest(like->dtype))
        x = hs_emit_with_number(n->b, HS_MAXIMUM, x, low);
    return high < (double)hs_dtype_most(like->dtype) ? hs_emit_with_number(n->b, HS_MINIMUM, x, high) : x;
}

void hs_xnn_store(hs_xnn_node *n, hs_xnn_value *to, hs_value *result)
{
    hs_builder *b = n->b;

    if (to->held.values || tensor_field(to, TENSOR_CONSTANT) > 0)
        hs_builder_fail(b, HS_INVALID, "its output is an input, a constant, or written twice");
    if (b->failed)
        return;
    if (to->scheme == HS_XNN_PER_ROW)
        to->held = hs_emit_quantize_rows(b, clamp_reals(n, result), to->axis);
    else if (to->scheme != HS_XNN_PER_TENSOR)
        hold(n->blob, to, clamp_reals(n, result));
    else
        hold(n->blob, to,
             clamp_integers(n, to, result->dtype == HS_F32 ? quantized_for(b, to, result) : result));
}

/* The ways in and out */

static int external_arg(const hs_xnn_value *value)
{
    return (int)HS_MIN(tensor_field(value, TENSOR_EXTERNAL_ID), INT32_MAX);
}

/* A scalar is a vector of one element within the blob. */
static void read_input(hs_xnn_blob *blob, hs_xnn_value *value)
{
    const hs_pte_tensor tensor = hs_pte_tensor_arg(blob->call, external_arg(value));

    hold(blob, value,
         tensor.rank == 0 ? hs_emit_flat(blob->b, tensor.value)
                          : hs_pte_in_memory_order(blob->b, &tensor, &value->dims));
}

static void write_output(hs_xnn_blob *blob, hs_xnn_value *value)
{
    hs_builder *b = blob->b;
    const hs_pte_tensor tensor = hs_pte_declaration(blob->call, external_arg(value));
    hs_value *y = loaded(blob, value)->held.values;

    if (value->scheme != HS_XNN_PLAIN && (value->scheme != HS_XNN_PER_TENSOR || value->dtype != tensor.dtype))
        hs_builder_fail(b, HS_INVALID, "an output of %s does not fit its quantisation",
                        hs_dtype_name(tensor.dtype));
    hs_pte_write_output(blob->call, external_arg(value),
                        tensor.rank == 0 ? hs_emit_reshape(b, y, &(hs_shape){0})
                                         : hs_pte_from_memory_order(b, y, &value->dims, &tensor));
}

void hs_xnn_read_values(hs_xnn_blob *blob)
{
    const hs_fb_vector entries = hs_fb_tables(blob->graph, GRAPH_VALUES);
    hs_builder *b = blob->b;

    blob->values = hs_zone_array(blob->call->zone, entries.count, sizeof *blob->values);
    if (!blob->values) {
        hs_builder_out_of_memory(b);
        return;
    }
    blob->value_count = entries.count;
    for (size_t i = 0; i < entries.count && !b->failed; i++)
        if (!hs_builder_check(b, declare(blob, hs_fb_table_at(entries, i), b->err)))
            hs_error_prefix(b->err, "value %zu", i);
    for (size_t id = 0; id < entries.count && !b->failed; id++)
        if (tensor_field(&blob->values[id], TENSOR_FLAGS) & IS_INPUT)
            read_input(blob, &blob->values[id]);
}

void hs_xnn_write_outputs(hs_xnn_blob *blob)
{
    for (size_t id = 0; id < blob->value_count && !blob->b->failed; id++)
        if (tensor_field(&blob->values[id], TENSOR_FLAGS) & IS_OUTPUT)
            write_output(blob, &blob->values[id]);
}
