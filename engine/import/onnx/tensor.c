#include "engine/import/onnx/tensor.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/import/onnx/schema.h"
#include "engine/ops/axes.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensor data is copied as it is, and files are little-endian"
#endif

hs_status hs_onnx_dtype(uint64_t code, hs_dtype *out, hs_error *err)
{
    static const hs_dtype dtypes[] = {
        [1] = HS_F32,  [2] = HS_U8,   [3] = HS_I8,    [4] = HS_U16,  [5] = HS_I16,
        [6] = HS_I32,  [7] = HS_I64,  [9] = HS_BOOL,  [10] = HS_F16, [11] = HS_F64,
        [12] = HS_U32, [13] = HS_U64, [16] = HS_BF16,
    };
    static const char *const others[] = {
        [8] = "STRING (BYTES)", [14] = "COMPLEX64", [15] = "COMPLEX128", [17] = "FLOAT8", [18] = "FLOAT8",
        [19] = "FLOAT8",        [20] = "FLOAT8",    [21] = "UINT4",      [22] = "INT4",   [23] = "FLOAT4",
        [24] = "FLOAT8",        [25] = "UINT2",     [26] = "INT2",       [27] = "FLOAT6", [28] = "FLOAT6",
    };

    *out = code < HS_COUNT_OF(dtypes) ? dtypes[code] : HS_NO_DTYPE;
    if (*out)
        return HS_OK;
    if (code < HS_COUNT_OF(others) && others[code])
        return hs_fail(err, HS_UNSUPPORTED, "type %s is not supported", others[code]);
    return hs_fail(err, HS_UNSUPPORTED, "element type %" PRIu64 " is not supported", code);
}

hs_onnx_narrow hs_onnx_narrow_type(uint64_t code)
{
    static const hs_onnx_narrow types[] = {
        [21] = {HS_U8, 4}, [22] = {HS_I8, 4}, [25] = {HS_U8, 2}, [26] = {HS_I8, 2}};

    return code < HS_COUNT_OF(types) ? types[code] : (hs_onnx_narrow){0};
}

/* Where a tensor's elements are: as bytes in the model's file or in an external one, or else as numbers. */
typedef struct source {
    hs_tensor like;
    size_t bytes; /* as they are stored */
    size_t bits;  /* of an element that is narrower than a byte, or 0 */
    const hs_file *file;
    size_t file_offset;
    hs_file external;
    hs_pb_numbers numbers;
} source;

static size_t count_numbers(hs_pb_numbers numbers)
{
    size_t count = 0;

    for (uint64_t number; hs_pb_next_number(&numbers, &number);)
        count++;
    return count;
}

static hs_pb_numbers typed_numbers(hs_pb tensor, hs_dtype dtype)
{
    switch (dtype) {
    case HS_F32:
        return (hs_pb_numbers){.message = tensor, .number = ONNX_TENSOR_FLOATS, .wire = HS_PB_FIXED32};
    case HS_F64:
        return (hs_pb_numbers){.message = tensor, .number = ONNX_TENSOR_DOUBLES, .wire = HS_PB_FIXED64};
    case HS_I64:
        return (hs_pb_numbers){.message = tensor, .number = ONNX_TENSOR_INT64S, .wire = HS_PB_VARINT};
    case HS_U32:
    case HS_U64:
        return (hs_pb_numbers){.message = tensor, .number = ONNX_TENSOR_UINT64S, .wire = HS_PB_VARINT};
    default: /* 16-bit floats too, as their bits */
        return (hs_pb_numbers){.message = tensor, .number = ONNX_TENSOR_INT32S, .wire = HS_PB_VARINT};
    }
}

static bool parse_size(hs_pb text, size_t *out)
{
    *out = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < '0' || text.data[i] > '9' || __builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, text.data[i] - '0', out))
            return false;
    return text.size > 0;
}

static hs_status open_external(hs_pb tensor, const hs_file *model, source *from, hs_error *err)
{
    char name[PATH_MAX] = "";
    size_t length = from->bytes;

    for (hs_pb entry; hs_pb_next_bytes(&tensor, ONNX_TENSOR_EXTERNAL, &entry);) {
        const hs_pb key = hs_pb_bytes(entry, ONNX_ENTRY_KEY), value = hs_pb_bytes(entry, ONNX_ENTRY_VALUE);
        bool is_valid = hs_pb_is(key, "checksum") || hs_pb_is(key, "basepath");

        if (hs_pb_is(key, "location") && value.size > 0 && value.size < sizeof name)
            is_valid = snprintf(name, sizeof name, "%.*s", (int)value.size, value.data) == (int)value.size;
        else if (hs_pb_is(key, "offset") || hs_pb_is(key, "length"))
            is_valid = parse_size(value, hs_pb_is(key, "offset") ? &from->file_offset : &length);
        if (!is_valid)
            return hs_fail(err, HS_INVALID, "its external data has a bad entry, \"%.*s\": \"%.*s\"",
                           HS_PB_TEXT(key), HS_PB_TEXT(value));
    }
    if (!name[0])
        return hs_fail(err, HS_INVALID, "its external data has no location");
    if (length != from->bytes)
        return hs_fail(err, HS_INVALID, "its external data has %zu bytes, but its shape needs %zu", length,
                       from->bytes);
    if (hs_file_open_beside(model, name, &from->external, err) != HS_OK)
        return hs_error_prefix(err, "external data \"%.300s\"", name);
    from->file = &from->external;
    if (from->file_offset > from->file->size || length > from->file->size - from->file_offset)
        return hs_fail(err, HS_INVALID,
                       "external data \"%.300s\" has %zu bytes, too few for %zu at offset %zu", name,
                       from->file->size, length, from->file_offset);
    return HS_OK;
}

/* Sets the shape of `like`, which has its type. */
static hs_status read_dims(hs_pb message, uint64_t field, hs_tensor *like, size_t *out_bytes, hs_error *err)
{
    hs_pb_numbers dims = {.message = message, .number = field, .wire = HS_PB_VARINT};

    HS_TRY(hs_check_rank((int64_t)count_numbers(dims), err));
    for (uint64_t dim; hs_pb_next_number(&dims, &dim);)
        like->shape.dims[like->shape.rank++] = (int64_t)dim;
    return hs_shape_bytes(&like->shape, like->dtype, out_bytes, err);
}

/* Makes sure that the elements are really there, before any memory is taken for them. */
static hs_status find_source(hs_pb tensor, const hs_onnx_file *onnx, source *out, hs_error *err)
{
    const uint64_t type = hs_pb_number(tensor, ONNX_TENSOR_TYPE, 0);
    const hs_onnx_narrow narrow = hs_onnx_narrow_type(type);
    const hs_shape *shape = &out->like.shape;

    out->like.dtype = narrow.held_as;
    out->bits = (size_t)narrow.bits;
    if (!narrow.bits)
        HS_TRY(hs_onnx_dtype(type, &out->like.dtype, err));
    HS_TRY(read_dims(tensor, ONNX_TENSOR_DIMS, &out->like, &out->bytes, err));
    if (narrow.bits)
        out->bytes = hs_divide_up(out->bytes, 8 / out->bits);
    if (hs_pb_number(tensor, ONNX_TENSOR_IS_EXTERNAL, 0))
        return open_external(tensor, onnx->file, out, err);

    const hs_pb raw = hs_pb_bytes(tensor, ONNX_TENSOR_RAW);

    out->numbers = typed_numbers(tensor, out->like.dtype);
    if (raw.size > 0) {
        out->file = onnx->file;
        out->file_offset = (size_t)(raw.data - onnx->bytes);
    }

    const size_t present = raw.size ? raw.size : count_numbers(out->numbers) * hs_dtype_size(out->like.dtype);

    if (present != out->bytes)
        return hs_fail(err, HS_INVALID, "it has %zu bytes of data, but %s%s needs %zu", present,
                       hs_dtype_name(out->like.dtype), hs_shape_text(shape).text, out->bytes);
    return HS_OK;
}

/* In place, from the last element, so that each byte is read before it is overwritten. */
static void widen(const source *from, uint8_t *data)
{
    const size_t bits = from->bits;
    const unsigned mask = (1u << bits) - 1, sign = from->like.dtype == HS_I8 ? 1u << (bits - 1) : 0;

    for (size_t i = hs_shape_count(&from->like.shape); i-- > 0;)
        data[i] = (uint8_t)(((data[i * bits / 8] >> i * bits % 8 & mask) ^ sign) - sign);
}

static hs_status read_elements(source *from, uint8_t *to, hs_error *err)
{
    const size_t size = hs_dtype_size(from->like.dtype);
    uint64_t number;

    if (from->file)
        HS_TRY(hs_file_read(from->file, from->file_offset, from->bytes, to, err));
    else
        for (size_t at = 0; at < from->bytes && hs_pb_next_number(&from->numbers, &number); at += size)
            memcpy(to + at, &number, size);
    for (size_t i = 0; from->like.dtype == HS_BOOL && i < from->bytes; i++)
        to[i] = to[i] != 0;
    if (from->bits)
        widen(from, to);
    return HS_OK;
}

static hs_value *emit_source(hs_builder *b, source *from)
{
    const size_t bytes = b->failed ? 0 : hs_tensor_bytes(&from->like);
    void *data;
    hs_constant *constant = b->failed ? NULL : hs_constant_create(b->graph->store, bytes, &data);

    if (!constant)
        return hs_builder_out_of_memory(b);
    hs_builder_check(b, read_elements(from, data, b->err));
    /* So that weights can be cast or transposed, however large they are. One byte may stand for four floats.
     */
    b->fold_budget += (hs_dtype_size(from->like.dtype) == 1 ? 32 : 4) * bytes;

    hs_value *value = hs_emit_constant(b, from->like.dtype, &from->like.shape, constant);

    hs_constant_release(constant);
    return value;
}

hs_value *hs_onnx_tensor(hs_builder *b, hs_pb tensor, const hs_onnx_file *onnx)
{
    source from = {0};

    if (!b->failed)
        hs_builder_check(b, find_source(tensor, onnx, &from, b->err));

    hs_value *value = emit_source(b, &from);

    if (from.file == &from.external)
        hs_file_close(&from.external);
    return value;
}

hs_pb hs_onnx_sparse_name(hs_pb sparse)
{
    return hs_pb_bytes(hs_pb_bytes(sparse, ONNX_SPARSE_VALUES), ONNX_TENSOR_NAME);
}

hs_value *hs_onnx_sparse_tensor(hs_builder *b, hs_pb sparse, const hs_onnx_file *onnx)
{
    const size_t sparsest = 100; /* that is sure to be made dense at load, and not in each run */
    hs_value *values = hs_onnx_tensor(b, hs_pb_bytes(sparse, ONNX_SPARSE_VALUES), onnx);
    hs_value *indices = hs_onnx_tensor(b, hs_pb_bytes(sparse, ONNX_SPARSE_INDICES), onnx);
    hs_tensor like = {.dtype = values->dtype};
    size_t bytes = 0;

    if (b->failed || !hs_builder_check(b, read_dims(sparse, ONNX_SPARSE_DIMS, &like, &bytes, b->err)))
        return &b->placeholder;
    b->fold_budget += 2 * HS_MIN(bytes, sparsest * hs_value_bytes(values));

    /* A vector of indices counts through the whole tensor; a matrix has a row of coordinates for each. */
    const bool is_flat = indices->shape.rank == 1;
    const hs_shape shape = is_flat ? (hs_shape){1, {(int64_t)hs_shape_count(&like.shape)}} : like.shape;
    hs_value *dense = hs_emit(b, &hs_op_expand, NULL, hs_emit_scalar(b, like.dtype, 0),
                              hs_emit_ints(b, shape.dims, shape.rank));

    dense = hs_emit(b, is_flat ? &hs_op_scatter_elements : &hs_op_scatter_nd, &(hs_scatter_attrs){0}, dense,
                    indices, values);
    return hs_emit_reshape(b, dense, &like.shape);
}

hs_value *hs_onnx_vector(hs_builder *b, hs_dtype dtype, hs_pb message, uint64_t field)
{
    const hs_pb_numbers numbers = {
        .message = message, .number = field, .wire = dtype == HS_F32 ? HS_PB_FIXED32 : HS_PB_VARINT};
    source from = {.like = {.dtype = dtype, .shape = {1, {(int64_t)count_numbers(numbers)}}, .data = NULL},
                   .numbers = numbers};

    from.bytes = hs_tensor_bytes(&from.like);
    return emit_source(b, &from);
}

bool hs_onnx_holds_strings(hs_pb tensor)
{
    return hs_pb_number(tensor, ONNX_TENSOR_TYPE, 0) == ONNX_STRING_TYPE;
}

hs_value *hs_onnx_string_vector(hs_builder *b, hs_pb message, uint64_t field, hs_strings *table)
{
    const size_t count = hs_pb_count(message, field);
    void *data;
    hs_constant *constant =
        b->failed ? NULL : hs_constant_create(b->graph->store, count * sizeof(int64_t), &data);
    hs_pb text;

    if (!constant)
        return hs_builder_out_of_memory(b);
    for (int64_t *number = data; !b->failed && hs_pb_next_bytes(&message, field, &text); number++)
        hs_builder_check(
            b, hs_strings_add(table, (hs_string){(const char *)text.data, text.size}, number, b->err));

    hs_value *value = hs_emit_constant(b, HS_I64, &(hs_shape){1, {(int64_t)count}}, constant);

    hs_constant_release(constant);
    return value;
}

hs_value *hs_onnx_string_tensor(hs_builder *b, hs_pb tensor, hs_strings *table)
{
    hs_tensor like = {.dtype = HS_I64};
    size_t bytes;

    if (!b->failed)
        hs_builder_check(b, read_dims(tensor, ONNX_TENSOR_DIMS, &like, &bytes, b->err));
    return hs_emit_reshape(b, hs_onnx_string_vector(b, tensor, ONNX_TENSOR_STRINGS, table), &like.shape);
}

static hs_status read_shape(hs_pb shape, hs_zone *names, hs_port *port, hs_error *err)
{
    HS_TRY(hs_check_rank((int64_t)hs_pb_count(shape, ONNX_SHAPE_DIM), err));
    port->shape.rank = shape.data ? 0 : HS_UNKNOWN;
    for (hs_pb dim; hs_pb_next_bytes(&shape, ONNX_SHAPE_DIM, &dim); port->shape.rank++) {
        const int64_t size = (int64_t)hs_pb_number(dim, ONNX_DIM_SIZE, UINT64_MAX);
        const hs_pb name = hs_pb_bytes(dim, ONNX_DIM_NAME);

        port->shape.dims[port->shape.rank] = size < 0 ? HS_UNKNOWN : size;
        /* Some converters call every unknown dim "?", without meaning that they are equal. */
        if (name.size == 0 || hs_pb_is(name, "?"))
            continue;
        port->dim_names[port->shape.rank] = hs_zone_copy(names, name.data, name.size);
        if (!port->dim_names[port->shape.rank])
            return hs_out_of_memory(err);
    }
    return HS_OK;
}

hs_status hs_onnx_port(hs_pb declaration, hs_zone *names, hs_port *out, hs_error *err)
{
    const hs_pb name = hs_pb_bytes(declaration, ONNX_VALUE_NAME),
                type = hs_pb_bytes(declaration, ONNX_VALUE_TYPE);
    /* The protocol cannot leave a tensor out, so an optional one is taken as required. */
    const hs_pb optional = hs_pb_bytes(hs_pb_bytes(type, ONNX_TYPE_OPTIONAL), ONNX_OPTIONAL_TYPE);
    const hs_pb tensor = hs_pb_bytes(optional.data ? optional : type, ONNX_TYPE_TENSOR);
    const uint64_t element = hs_pb_number(tensor, ONNX_TENSOR_TYPE_ELEMENT, 0);

    *out = (hs_port){.name = hs_zone_copy(names, name.data, name.size)};
    if (!out->name)
        return hs_out_of_memory(err);
    if (name.size == 0 || strlen(out->name) != name.size)
        return hs_fail(err, HS_INVALID, "its name is empty or holds a zero byte");
    out->is_text = element == ONNX_STRING_TYPE;
    out->is_map = type.size > 0 && !tensor.data;
    if (out->is_text)
        out->dtype = HS_I64;
    else if (element)
        HS_TRY(hs_onnx_dtype(element, &out->dtype, err));
    return read_shape(hs_pb_bytes(tensor, ONNX_TENSOR_TYPE_SHAPE), names, out, err);
}
