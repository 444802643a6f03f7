#include "api/oip/bytes.h"

static hs_status take_raw(hs_cursor *rest, hs_string *out, hs_error *err)
{
    const size_t left = (size_t)(rest->end - rest->at);
    uint32_t length = 0;

    if (left >= sizeof length)
        memcpy(&length, rest->at, sizeof length);
    if (left < sizeof length || length > left - sizeof length)
        return hs_fail(
            err, HS_INVALID,
            "it runs past the end of its data; each element is its length in 4 bytes, and its bytes");
    *out = (hs_string){rest->at + sizeof length, length};
    rest->at += sizeof length + length;
    return HS_OK;
}

bool hs_elements_remain(hs_elements rest)
{
    return rest.raw.at != rest.raw.end || hs_pb_next_bytes(&rest.typed, HS_BYTES_CONTENTS, &(hs_pb){0});
}

hs_status hs_elements_take(hs_elements *rest, hs_string *out, hs_error *err)
{
    hs_pb element;

    if (!rest->typed.data)
        return take_raw(&rest->raw, out, err);
    if (!hs_pb_next_bytes(&rest->typed, HS_BYTES_CONTENTS, &element))
        return hs_fail(err, HS_INVALID, "bytes_contents ends before it");
    *out = (hs_string){(const char *)element.data, element.size};
    return HS_OK;
}

hs_status hs_elements_read(hs_elements elements, const hs_tensor *tensor, hs_strings *table, hs_error *err)
{
    const size_t count = hs_shape_count(&tensor->shape);
    hs_string element;

    for (size_t i = 0; i < count; i++) {
        if (hs_elements_take(&elements, &element, err) != HS_OK)
            return hs_error_prefix(err, "element %zu", i);
        HS_TRY(hs_strings_add(table, element, (int64_t *)tensor->data + i, err));
    }
    if (!hs_elements_remain(elements))
        return HS_OK;
    if (elements.typed.data)
        return hs_fail(err, HS_INVALID, "bytes_contents has more than the %zu elements of shape %s", count,
                       hs_shape_text(&tensor->shape).text);
    return hs_fail(err, HS_INVALID, "%td bytes are left after the %zu elements of shape %s",
                   elements.raw.end - elements.raw.at, count, hs_shape_text(&tensor->shape).text);
}

void hs_bytes_append(hs_buffer *out, hs_string element)
{
    const uint32_t length = (uint32_t)element.length;

    out->failed |= length != element.length;
    hs_buffer_append(out, &length, sizeof length);
    hs_buffer_append(out, element.bytes, length);
}

size_t hs_bytes_size(const hs_tensor *tensor, const hs_strings *table)
{
    size_t size = 0;

    for (size_t i = 0, count = hs_shape_count(&tensor->shape); i < count; i++)
        size += sizeof(uint32_t) + hs_strings_at(table, ((const int64_t *)tensor->data)[i]).length;
    return size;
}

void hs_bytes_write(hs_buffer *out, const hs_tensor *tensor, const hs_strings *table)
{
    for (size_t i = 0, count = hs_shape_count(&tensor->shape); i < count && !out->failed; i++)
        hs_bytes_append(out, hs_strings_at(table, ((const int64_t *)tensor->data)[i]));
}
