#include "engine/import/pte/coreml/values.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/import/pte/aten.h"
#include "engine/import/pte/coreml/schema.h"
#include "engine/ops/packed.h"

enum {
    STRING = 2
};

/* By the program's number. A file of weights numbers the types differently. */
static const struct {
    hs_dtype dtype;
    int bits;
    uint32_t in_file;
} element_types[] = {
    [1] = {HS_BOOL},        [10] = {HS_F16, 0, 1}, [11] = {HS_F32, 0, 2}, [12] = {HS_F64},
    [13] = {HS_BF16, 0, 5}, [21] = {HS_I8, 0, 4},  [22] = {HS_I16, 0, 6}, [23] = {HS_I32, 0, 14},
    [24] = {HS_I64},        [25] = {HS_I8, 4, 8},  [31] = {HS_U8, 0, 3},  [32] = {HS_U16, 0, 7},
    [33] = {HS_U32, 0, 15}, [34] = {HS_U64},       [35] = {HS_U8, 4, 11}, [36] = {HS_U8, 2, 10},
    [37] = {HS_U8, 1, 9},   [38] = {HS_U8, 6, 13}, [39] = {HS_U8, 3, 12},
};

/* What a value's offset points at. */
typedef struct record {
    uint32_t mark, type;
    uint64_t size, offset;
} record;

static hs_status read_tensor_type(hs_pb tensor, hs_mil_type *out, hs_error *err)
{
    const uint64_t code = hs_pb_number(tensor, MIL_TENSOR_DTYPE, 0);
    const int64_t rank = (int64_t)hs_pb_number(tensor, MIL_TENSOR_RANK, 0);

    if (code != STRING && (code >= HS_COUNT_OF(element_types) || !element_types[code].dtype))
        return hs_fail(err, HS_UNSUPPORTED, "data type %" PRIu64 " is not supported", code);
    if (rank < 0)
        return hs_fail(err, HS_UNSUPPORTED, "a tensor has no fixed rank, which is not supported");
    HS_TRY(hs_check_rank((int64_t)hs_pb_count(tensor, MIL_TENSOR_DIMS), err));
    out->dtype = element_types[code].dtype;
    out->bits = element_types[code].bits;
    for (hs_pb dim; hs_pb_next_bytes(&tensor, MIL_TENSOR_DIMS, &dim);) {
        const hs_pb constant = hs_pb_bytes(dim, MIL_DIM_CONSTANT);
        const uint64_t size = hs_pb_number(constant, COREML_CONTENT, 0);

        if (size > INT32_MAX)
            return hs_fail(err, HS_INVALID, "a dim of %" PRIu64 " is out of range", size);
        out->shape.dims[out->shape.rank++] = constant.data ? (int64_t)size : HS_UNKNOWN;
    }
    return HS_OK;
}

hs_mil_type hs_mil_type_of(hs_builder *b, hs_pb typed)
{
    const hs_pb type = hs_pb_bytes(typed, MIL_TYPE), state = hs_pb_bytes(type, MIL_TYPE_STATE);
    const hs_pb tensor = hs_pb_bytes(state.data ? hs_pb_bytes(state, COREML_CONTENT) : type, MIL_TYPE_TENSOR);
    hs_mil_type found = {.is_state = state.data != NULL};

    if (tensor.data && !b->failed)
        hs_builder_check(b, read_tensor_type(tensor, &found, b->err));
    return b->failed ? (hs_mil_type){0} : found;
}

hs_dtype hs_mil_computed_dtype(hs_dtype stored)
{
    if (hs_dtype_is_float(stored))
        return HS_F32;
    return stored && hs_dtype_size(stored) > 1 ? HS_I64 : stored;
}

hs_pb hs_mil_immediate(hs_pb value)
{
    return hs_pb_bytes(hs_pb_bytes(value, MIL_VALUE_IMMEDIATE), MIL_IMMEDIATE_TENSOR);
}

hs_pb hs_mil_string(hs_pb value)
{
    return hs_pb_bytes(hs_pb_bytes(hs_mil_immediate(value), MIL_DATA_STRINGS), COREML_CONTENT);
}

/* Constants */

static hs_status find_weights(hs_coreml_model *model, hs_pb place, const hs_mil_type *type, size_t bytes,
                              hs_pte_extent *out, hs_error *err)
{
    static const char prefix[] = "@model_path/";
    const hs_pb name = hs_pb_bytes(place, MIL_FILE_NAME);
    const size_t skipped = sizeof prefix - 1;
    char path[PATH_MAX];
    hs_pte_extent file, head;
    record found;

    if (name.size <= skipped || name.size > NAME_MAX || memcmp(name.data, prefix, skipped) != 0)
        return hs_fail(err, HS_INVALID, "its file, \"%.*s\", is not in the package", HS_PB_TEXT(name));
    snprintf(path, sizeof path, "%s/%.*s", model->home, (int)(name.size - skipped), name.data + skipped);
    HS_TRY(hs_coreml_find_file(&model->folder, path, &file, err));
    if (hs_pte_part(&file, hs_pb_number(place, MIL_FILE_OFFSET, 0), sizeof found, &head, err) != HS_OK ||
        hs_file_read(head.file, head.offset, sizeof found, &found, err) != HS_OK)
        return hs_error_prefix(err, "%.200s", path);

    bool has_type = false;

    for (size_t i = 0; i < HS_COUNT_OF(element_types); i++)
        has_type |= element_types[i].in_file == found.type && element_types[i].dtype == type->dtype &&
                    element_types[i].bits == type->bits;
    if (found.mark != 0xdeadbeef || !has_type || found.size != bytes)
        return hs_fail(
            err, HS_INVALID, "%.200s has no %s%s at byte %zu: it is damaged, or belongs to another model",
            path, hs_dtype_name(type->dtype), hs_shape_text(&type->shape).text, head.offset - file.offset);
    return hs_pte_part(&file, found.offset, found.size, out, err) == HS_OK
               ? HS_OK
               : hs_error_prefix(err, "%.200s", path);
}

/* Returns whether the tensor has exactly that many numbers. */
static bool read_numbers(hs_pb tensor, const hs_tensor *out)
{
    const size_t count = hs_shape_count(&out->shape);
    hs_pb_field field = {0};
    size_t done = 0;

    if (!hs_pb_next(&tensor, &field))
        return count == 0;
    if (field.number == MIL_DATA_BYTES) {
        const hs_pb bytes = hs_pb_bytes(field.bytes, COREML_CONTENT);

        if (bytes.size != hs_tensor_bytes(out) || out->dtype == HS_BOOL)
            return false;
        if (bytes.size > 0)
            memcpy(out->data, bytes.data, bytes.size);
        return true;
    }

    hs_pb_numbers numbers = {.message = field.bytes,
                             .number = COREML_CONTENT,
                             .wire = field.number == MIL_DATA_FLOATS    ? HS_PB_FIXED32
                                     : field.number == MIL_DATA_DOUBLES ? HS_PB_FIXED64
                                                                        : HS_PB_VARINT};

    for (uint64_t bits; hs_pb_next_number(&numbers, &bits); done++) {
        if (done == count)
            return false;
        if (numbers.wire == HS_PB_VARINT)
            hs_store_int(out->dtype, out->data, done, (int64_t)bits);
        else if (numbers.wire == HS_PB_FIXED64)
            hs_store_real(out->dtype, out->data, done,
                          (union {
                              uint64_t bits;
                              double real;
                          }){bits}
                              .real);
        else
            hs_store_real(out->dtype, out->data, done,
                          (union {
                              uint32_t bits;
                              float real;
                          }){(uint32_t)bits}
                              .real);
    }
    return done == count;
}

static hs_value *emit_immediate(hs_builder *b, hs_pb tensor, hs_dtype dtype, const hs_shape *shape)
{
    hs_tensor filled = {.dtype = dtype, .shape = *shape};
    /* No element is written in less than a byte, so a false shape cannot ask for much memory. */
    const bool may_fit = hs_shape_count(shape) <= tensor.size;
    hs_constant *constant =
        may_fit ? hs_constant_create(b->graph->store, hs_tensor_bytes(&filled), &filled.data) : NULL;

    if (may_fit && !constant)
        return hs_builder_out_of_memory(b);
    if (!may_fit || !read_numbers(tensor, &filled))
        hs_builder_fail(b, HS_INVALID, "a constant's data does not fit its type, %s%s", hs_dtype_name(dtype),
                        hs_shape_text(shape).text);

    hs_value *value = hs_emit_constant(b, dtype, shape, constant);

    b->fold_budget += 8 * tensor.size;
    hs_constant_release(constant);
    return value;
}

hs_value *hs_mil_emit_unpacked(hs_builder *b, hs_value *bytes, int bits, const hs_shape *shape)
{
    const hs_packing_attrs stream = {.radix = 1 << bits, .group = 1};
    size_t count;

    if (b->failed || !hs_builder_check(b, hs_shape_bytes(shape, HS_U8, &count, b->err)))
        return &b->placeholder;

    hs_value *codes =
        hs_emit(b, &hs_op_unpack, &stream, hs_emit_flat(b, bytes), hs_aten_int(b, (int64_t)count));

    /* Room for the numbers that these stand for. */
    b->fold_budget += b->failed ? 0 : 16 * count;
    return hs_emit_reshape(b, codes, shape);
}

/* The only signed type has 4 bits. With its top bit flipped, it is the number plus 8. */
static hs_value *emit_narrow(hs_builder *b, hs_value *bytes, const hs_mil_type *type)
{
    if (type->dtype == HS_U8)
        return hs_mil_emit_unpacked(b, bytes, type->bits, &type->shape);

    hs_value *codes =
        hs_mil_emit_unpacked(b, hs_emit_with_number(b, HS_XOR, bytes, 0x88), type->bits, &type->shape);

    return hs_emit_with_number(b, HS_SUB, hs_emit_cast(b, codes, HS_I8), 8);
}

hs_value *hs_mil_emit_value(hs_builder *b, hs_coreml_model *model, hs_pb value)
{
    const hs_mil_type type = hs_mil_type_of(b, value);
    const hs_pb place = hs_pb_bytes(value, MIL_VALUE_FILE);
    hs_tensor stored = {.dtype = type.dtype, .shape = type.shape};
    hs_pte_extent extent;
    size_t bytes;

    if (!type.dtype)
        return hs_builder_fail(b, HS_INVALID, "a constant is not a tensor of numbers");
    if (!hs_builder_check(b, hs_shape_bytes(&type.shape, HS_F64, &bytes, b->err)))
        return &b->placeholder;
    if (type.bits)
        stored = (hs_tensor){
            .dtype = HS_U8,
            .shape = {1, {(int64_t)hs_divide_up(hs_shape_count(&type.shape) * (size_t)type.bits, 8)}}};
    if (place.data &&
        !hs_builder_check(b, find_weights(model, place, &type, hs_tensor_bytes(&stored), &extent, b->err)))
        return &b->placeholder;

    hs_value *data = place.data ? hs_pte_constant(b, &extent, stored.dtype, &stored.shape)
                                : emit_immediate(b, hs_mil_immediate(value), stored.dtype, &stored.shape);

    return type.bits ? emit_narrow(b, data, &type) : data;
}
