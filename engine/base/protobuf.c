#include "hotshape/protobuf.h"

#include <string.h>

static void skip(hs_pb *from, size_t count)
{
    from->data += count;
    from->size -= count;
}

static bool take_varint(hs_pb *from, uint64_t *out)
{
    const size_t longest = 10;

    *out = 0;
    for (size_t i = 0; i < from->size && i < longest; i++) {
        *out |= (uint64_t)(from->data[i] & 0x7f) << 7 * i;
        if (from->data[i] < 0x80) {
            skip(from, i + 1);
            return true;
        }
    }
    return false;
}

static bool take_number(hs_pb *from, hs_pb_wire wire, uint64_t *out)
{
    const size_t size = wire == HS_PB_FIXED64 ? 8 : 4;

    if (wire == HS_PB_VARINT)
        return take_varint(from, out);
    if ((wire != HS_PB_FIXED64 && wire != HS_PB_FIXED32) || from->size < size)
        return false;
    *out = 0;
    for (size_t i = 0; i < size; i++)
        *out |= (uint64_t)from->data[i] << 8 * i;
    skip(from, size);
    return true;
}

static bool take_field(hs_pb *from, hs_pb_field *out)
{
    uint64_t key, size;

    if (!take_varint(from, &key) || key >> 3 == 0)
        return false;
    *out = (hs_pb_field){.number = key >> 3, .wire = key & 7, .bytes.document = from->document};
    if (out->wire != HS_PB_BYTES)
        return take_number(from, out->wire, &out->value);
    if (!take_varint(from, &size) || size > from->size)
        return false;
    out->bytes.data = from->data;
    out->bytes.size = size;
    skip(from, size);
    return true;
}

static bool damaged(hs_pb *pb, const uint8_t *at)
{
    if (!pb->document->damage)
        pb->document->damage = at;
    pb->size = 0;
    return false;
}

bool hs_pb_next(hs_pb *message, hs_pb_field *out)
{
    const uint8_t *start = message->data;

    return message->size > 0 && (take_field(message, out) || damaged(message, start));
}

bool hs_pb_next_bytes(hs_pb *message, uint64_t number, hs_pb *out)
{
    for (hs_pb_field field; hs_pb_next(message, &field);) {
        if (field.number == number && field.wire == HS_PB_BYTES) {
            *out = field.bytes;
            return true;
        }
    }
    return false;
}

size_t hs_pb_count(hs_pb message, uint64_t number)
{
    size_t count = 0;

    for (hs_pb bytes; hs_pb_next_bytes(&message, number, &bytes);)
        count++;
    return count;
}

hs_pb hs_pb_bytes(hs_pb message, uint64_t number)
{
    hs_pb last = {.document = message.document};

    while (hs_pb_next_bytes(&message, number, &last))
        continue;
    return last;
}

uint64_t hs_pb_number(hs_pb message, uint64_t number, uint64_t otherwise)
{
    for (hs_pb_field field; hs_pb_next(&message, &field);)
        if (field.number == number && field.wire != HS_PB_BYTES)
            otherwise = field.value;
    return otherwise;
}

bool hs_pb_next_number(hs_pb_numbers *numbers, uint64_t *out)
{
    for (hs_pb_field field; numbers->packed.size == 0;) {
        if (!hs_pb_next(&numbers->message, &field))
            return false;
        if (field.number != numbers->number)
            continue;
        if (field.wire == numbers->wire) {
            *out = field.value;
            return true;
        }
        numbers->packed = field.bytes;
    }
    return take_number(&numbers->packed, numbers->wire, out) ||
           damaged(&numbers->packed, numbers->packed.data);
}

bool hs_pb_equal(hs_pb a, hs_pb b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool hs_pb_is(hs_pb text, const char *expected)
{
    return hs_pb_equal(
        text, (hs_pb){.data = (const uint8_t *)expected, .size = strlen(expected), .document = NULL});
}
