#include "api/grpc/contents.h"

#include <inttypes.h>

#include "api/oip/ports.h"

typedef struct field {
    const char *name;
    hs_pb_wire wire;
} field;

/* By number. */
static const field fields[] = {
    [1] = {"bool_contents", HS_PB_VARINT},   [2] = {"int_contents", HS_PB_VARINT},
    [3] = {"int64_contents", HS_PB_VARINT},  [4] = {"uint_contents", HS_PB_VARINT},
    [5] = {"uint64_contents", HS_PB_VARINT}, [6] = {"fp32_contents", HS_PB_FIXED32},
    [7] = {"fp64_contents", HS_PB_FIXED64},  [HS_BYTES_CONTENTS] = {"bytes_contents", HS_PB_BYTES},
};

/* 0 for a type that has no typed contents. */
static uint64_t number_for(const hs_served_port *port)
{
    const hs_dtype dtype = port->dtype;
    const bool is_wide = hs_dtype_size(dtype) == sizeof(int64_t);

    if (port->is_text)
        return HS_BYTES_CONTENTS;
    if (hs_dtype_is_float(dtype))
        return is_wide ? 7 : dtype == HS_F32 ? 6 : 0;
    return dtype == HS_BOOL ? 1 : (hs_dtype_is_signed(dtype) ? 2U : 4U) + is_wide;
}

static size_t count_in(const hs_pb_field *found, hs_pb_wire wire)
{
    size_t count = 0;

    if (found->wire != HS_PB_BYTES || wire == HS_PB_BYTES)
        return found->wire == wire;
    if (wire != HS_PB_VARINT)
        return found->bytes.size / (wire == HS_PB_FIXED32 ? 4 : 8);
    for (size_t i = 0; i < found->bytes.size; i++)
        count += found->bytes.data[i] < 0x80;
    return count;
}

static hs_status check_count(const hs_served_port *port, const hs_tensor *tensor, hs_pb contents,
                             hs_error *err)
{
    const uint64_t number = number_for(port);
    size_t count = 0;

    for (hs_pb_field found; hs_pb_next(&contents, &found);) {
        if (found.number >= HS_COUNT_OF(fields) ||
            (found.wire == HS_PB_BYTES && found.bytes.size == 0 && found.number != HS_BYTES_CONTENTS))
            continue;
        if (found.number != number)
            return hs_fail(err, HS_INVALID, "it has %s, but %s goes in %s", fields[found.number].name,
                           hs_datatype_of(port), number ? fields[number].name : "raw_input_contents");
        count += count_in(&found, fields[number].wire);
    }
    if (count == hs_shape_count(&tensor->shape))
        return HS_OK;
    return hs_fail(err, HS_INVALID, "shape %s needs %zu elements, but %s has %zu",
                   hs_shape_text(&tensor->shape).text, hs_shape_count(&tensor->shape),
                   number ? fields[number].name : "raw_input_contents", count);
}

static hs_status store_integer(const hs_tensor *tensor, size_t index, uint64_t bits, hs_error *err)
{
    const hs_dtype dtype = tensor->dtype;
    /* Some writers give a negative int32 only its own 32 bits. */
    const bool is_narrow = hs_dtype_is_signed(dtype) && dtype != HS_I64 && bits <= UINT32_MAX;
    const int64_t value = dtype == HS_BOOL ? bits != 0 : is_narrow ? (int32_t)bits : (int64_t)bits;

    hs_store_int(dtype, tensor->data, index, value);
    if (hs_load_int(dtype, tensor->data, index) == value)
        return HS_OK;
    return hs_fail(err, HS_INVALID, "element %zu is %" PRId64 ", which is out of range for %s", index, value,
                   hs_dtype_name(dtype));
}

hs_status hs_grpc_read_contents(hs_request *request, const hs_served_port *port, int index, hs_pb contents,
                                hs_error *err)
{
    const hs_tensor *tensor = &request->inputs.tensors[index];
    const size_t count = hs_shape_count(&tensor->shape), size = hs_dtype_size(tensor->dtype);
    const uint64_t number = number_for(port);
    hs_pb_numbers values = {.message = contents, .number = number, .wire = fields[number].wire};
    uint64_t bits;

    HS_TRY(check_count(port, tensor, contents, err));
    if (port->is_text)
        return hs_oip_take_strings(request, index, (hs_elements){.typed = contents}, err);
    HS_TRY(hs_tensor_list_allocate(&request->inputs, index, err));
    for (size_t i = 0; i < count; i++) {
        /* The caller reports the damage. */
        if (!hs_pb_next_number(&values, &bits))
            return hs_fail(err, HS_INVALID, "element %zu is malformed", i);
        if (values.wire == HS_PB_VARINT) {
            HS_TRY(store_integer(tensor, i, bits, err));
            continue;
        }

        /* Packed floats are already as the model wants them. */
        const size_t following = HS_MIN(values.packed.size / size, count - i - 1);
        char *out = mempcpy((char *)tensor->data + i * size, &bits, size);

        if (following == 0)
            continue;
        memcpy(out, values.packed.data, following * size);
        values.packed.data += following * size;
        values.packed.size -= following * size;
        i += following;
    }
    return hs_pb_next_number(&values, &bits) ? hs_fail(err, HS_INVALID, "element %zu is malformed", count)
                                             : HS_OK;
}
