#include "engine/import/pte/extent.h"

#include <inttypes.h>

#include "engine/ir/origin.h"

hs_status hs_pte_part(const hs_pte_extent *whole, uint64_t offset, uint64_t size, hs_pte_extent *out,
                      hs_error *err)
{
    if (offset > whole->size || size > whole->size - offset)
        return hs_fail(err, HS_INVALID,
                       "it is damaged or cut short: %" PRIu64 " bytes at offset %" PRIu64
                       " do not fit in the %zu that start at byte %zu",
                       size, offset, whole->size, whole->offset);
    *out = (hs_pte_extent){.file = whole->file, .offset = whole->offset + offset, .size = size};
    return HS_OK;
}

hs_pte_extent hs_pte_vector_extent(const hs_pte_extent *whole, hs_fb_vector vector)
{
    return (hs_pte_extent){
        .file = whole->file, .offset = whole->offset + vector.at, .size = vector.count * vector.item_size};
}

hs_status hs_pte_read(const hs_pte_extent *extent, hs_zone *zone, hs_fb_buffer *out, hs_error *err)
{
    uint8_t *data = hs_zone_new(zone, uint8_t, extent->size);

    if (!data)
        return hs_out_of_memory(err);
    *out = (hs_fb_buffer){.data = data, .size = extent->size};
    return hs_file_read(extent->file, extent->offset, extent->size, data, err);
}

/* A new reference, or NULL if the builder has failed. */
static hs_constant *read_once(hs_builder *b, const hs_pte_extent *extent, bool is_bool)
{
    const struct {
        hs_file_identity file;
        uint64_t offset, size, is_bool;
    } key = {
        .file = extent->file->identity, .offset = extent->offset, .size = extent->size, .is_bool = is_bool};
    hs_origin *origin = hs_origin_named(b->graph->store, &key, sizeof key);
    hs_constant *constant = hs_constant_from(origin);
    void *data;

    if (constant)
        return constant;
    constant = hs_constant_create(b->graph->store, extent->size, &data);
    if (!constant) {
        hs_builder_out_of_memory(b);
        return NULL;
    }
    if (!hs_builder_check(b, hs_file_read(extent->file, extent->offset, extent->size, data, b->err))) {
        hs_constant_release(constant);
        return NULL;
    }
    for (uint8_t *byte = data; is_bool && byte < (uint8_t *)data + extent->size; byte++)
        *byte = *byte != 0;
    hs_constant_set_origin(constant, origin);
    return constant;
}

hs_value *hs_pte_constant(hs_builder *b, const hs_pte_extent *extent, hs_dtype dtype, const hs_shape *shape)
{
    hs_pte_extent used = *extent;
    size_t bytes;

    if (b->failed || !hs_builder_check(b, hs_shape_bytes(shape, dtype, &bytes, b->err)) ||
        !hs_builder_check(b, hs_pte_part(extent, 0, bytes, &used, b->err)))
        return &b->placeholder;

    hs_constant *constant = read_once(b, &used, dtype == HS_BOOL);
    hs_value *value = hs_emit_constant(b, dtype, shape, constant);

    /* So that weights can be cast or transposed, however large they are. One byte may stand for two floats.
     */
    b->fold_budget += (hs_dtype_size(dtype) == 1 ? 32 : 4) * bytes;
    hs_constant_release(constant);
    return value;
}
