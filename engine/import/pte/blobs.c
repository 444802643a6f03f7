#include "engine/import/pte/blobs.h"

#include "engine/import/pte/aten.h"
#include "engine/ops/strided.h"

/* Where the header's fields are. It is packed. */
enum {
    FLATBUFFER_OFFSET = 10,
    FLATBUFFER_SIZE = 14,
    CONSTANTS_OFFSET = 18,
    CONSTANTS_SIZE = 22,
    HEADER_SIZE = 30
};

static uint64_t header_field(hs_fb_buffer *header, size_t at, size_t size)
{
    return hs_fb_uint_at((hs_fb_vector){.buffer = header, .at = at, .count = 1, .item_size = size}, 0);
}

static hs_status split(const hs_pte_extent *whole, const char *magic, hs_pte_extent *flatbuffer,
                       hs_pte_extent *constants, hs_error *err)
{
    uint8_t bytes[HEADER_SIZE];
    hs_fb_buffer header = {.data = bytes, .size = sizeof bytes};
    hs_pte_extent start;

    HS_TRY(hs_pte_part(whole, 0, HEADER_SIZE, &start, err));
    HS_TRY(hs_file_read(start.file, start.offset, start.size, bytes, err));
    if (!hs_fb_has_identifier(&header, magic))
        return HS_OK;
    HS_TRY(hs_pte_part(whole, header_field(&header, FLATBUFFER_OFFSET, 4),
                       header_field(&header, FLATBUFFER_SIZE, 4), flatbuffer, err));

    const uint64_t size = header_field(&header, CONSTANTS_SIZE, 8);

    return size ? hs_pte_part(whole, header_field(&header, CONSTANTS_OFFSET, 4), size, constants, err)
                : HS_OK;
}

hs_status hs_pte_split_blob(const hs_pte_extent *whole, const char *magic, hs_pte_extent *out_flatbuffer,
                            hs_pte_extent *out_constants, hs_error *err)
{
    *out_flatbuffer = *whole;
    *out_constants = (hs_pte_extent){.file = whole->file};
    return split(whole, magic, out_flatbuffer, out_constants, err) == HS_OK
               ? HS_OK
               : hs_error_prefix(err, "the blob's header");
}

void hs_pte_blame_damage(hs_builder *b, const hs_fb_buffer *buffer)
{
    if (buffer->is_damaged && !hs_builder_check(b, hs_fb_check(buffer, b->err)))
        hs_error_prefix(b->err, "the blob's graph");
}

static hs_ints order_in_blob(const hs_shape *dims, const hs_pte_tensor *tensor)
{
    hs_shape ordered = {.rank = tensor->rank};

    for (int axis = 0; axis < tensor->rank; axis++)
        ordered.dims[axis] = tensor->sizes.dims[tensor->dim_order.at[axis]];
    if (!hs_shape_equal(dims, &ordered) && hs_shape_equal(dims, &tensor->sizes))
        return hs_first_axes(tensor->rank);
    return tensor->dim_order;
}

hs_value *hs_pte_in_memory_order(hs_builder *b, const hs_pte_tensor *tensor, const hs_shape *dims)
{
    const hs_ints order = order_in_blob(dims, tensor);

    return hs_aten_permute(b, tensor->value, &order);
}

hs_value *hs_pte_from_memory_order(hs_builder *b, hs_value *y, const hs_shape *dims,
                                   const hs_pte_tensor *tensor)
{
    const hs_ints order = order_in_blob(dims, tensor), back = hs_invert_perm(&order);

    return hs_aten_permute(b, y, &back);
}

void hs_pte_write_output(hs_pte_call *c, int arg, hs_value *y)
{
    const hs_dtype to = y->dtype == HS_F32 ? hs_pte_declaration(c, arg).dtype : y->dtype;

    if (y->dtype == HS_F32 && (to == HS_F16 || to == HS_BF16))
        y = hs_emit(c->b, &hs_op_cast, &((hs_cast_attrs){to, .may_be_skipped = true}), y);
    hs_pte_write(c, arg, y);
}
