#include "api/protobuf/writer.h"

#include <stdlib.h>

#include "api/base/text.h"
#include "api/protobuf/schema.h"

enum {
    LONGEST_VARINT = 10,
};

static size_t put_varint(char *out, uint64_t value)
{
    size_t length = 0;

    for (; value >= 0x80; value >>= 7)
        out[length++] = (char)(value | 0x80);
    out[length] = (char)value;
    return length + 1;
}

void hs_pb_write_varint(hs_buffer *out, uint64_t value)
{
    char *end = hs_buffer_reserve(out, LONGEST_VARINT);

    if (end)
        out->length += put_varint(end, value);
}

void hs_pb_write_key(hs_buffer *out, int number, hs_pb_wire wire)
{
    hs_pb_write_varint(out, (uint64_t)number << 3 | wire);
}

void hs_pb_write_number(hs_buffer *out, int number, uint64_t value)
{
    hs_pb_write_key(out, number, HS_PB_VARINT);
    hs_pb_write_varint(out, value);
}

void hs_pb_write_length(hs_buffer *out, int number, size_t length)
{
    hs_pb_write_key(out, number, HS_PB_BYTES);
    hs_pb_write_varint(out, length);
}

void hs_pb_write_bytes(hs_buffer *out, int number, const char *bytes, size_t length)
{
    hs_pb_write_length(out, number, length);
    hs_buffer_append(out, bytes, length);
}

void hs_pb_write_text(hs_buffer *out, int number, const char *text)
{
    const size_t length = strlen(text);

    if (hs_needs_no_escape(text, length)) {
        hs_pb_write_bytes(out, number, text, length);
        return;
    }

    json_t *mended = hs_json_text(text);

    out->failed |= !mended;
    hs_pb_write_bytes(out, number, json_string_value(mended), json_string_length(mended));
    json_decref(mended);
}

size_t hs_pb_begin(hs_buffer *out, int number)
{
    hs_pb_write_length(out, number, 0);
    return out->length;
}

void hs_pb_end(hs_buffer *out, size_t start)
{
    char varint[LONGEST_VARINT];
    const size_t length = out->length - start, extra = put_varint(varint, length) - 1;

    if (!hs_buffer_reserve(out, extra))
        return;
    if (extra > 0)
        memmove(out->data + start + extra, out->data + start, length);
    memcpy(out->data + start - 1, varint, extra + 1);
    out->length += extra;
}

/* From JSON */

static uint64_t whole_number(const hs_pb_member *member, const json_t *value)
{
    if (!json_is_string(value))
        return json_is_boolean(value) ? json_is_true(value) : (uint64_t)json_integer_value(value);
    if (member->kind != HS_PB_ENUM)
        return strtoull(json_string_value(value), NULL, 10);
    for (uint64_t i = 0; member->values[i]; i++)
        if (strcmp(member->values[i], json_string_value(value)) == 0)
            return i;
    return 0;
}

static void write_real(hs_buffer *out, const hs_pb_member *member, const json_t *value)
{
    const double wide =
        json_is_string(value) ? strtod(json_string_value(value), NULL) : json_number_value(value);
    const bool is_wide = member->kind == HS_PB_DOUBLE;

    hs_pb_write_key(out, member->number, is_wide ? HS_PB_FIXED64 : HS_PB_FIXED32);
    if (is_wide)
        hs_buffer_append(out, &wide, sizeof wide);
    else
        hs_buffer_append(out, &(float){(float)wide}, sizeof(float));
}

static void write_value(hs_buffer *out, const hs_pb_member *member, json_t *value)
{
    if (member->kind == HS_PB_MESSAGE) {
        const size_t start = hs_pb_begin(out, member->number);

        hs_pb_write_json(out, member->type, value);
        hs_pb_end(out, start);
    } else if (member->kind == HS_PB_STRING) {
        hs_pb_write_bytes(out, member->number, json_string_value(value), json_string_length(value));
    } else if (member->kind == HS_PB_FLOAT || member->kind == HS_PB_DOUBLE) {
        write_real(out, member, value);
    } else {
        hs_pb_write_number(out, member->number, whole_number(member, value));
    }
}

static void write_map(hs_buffer *out, const hs_pb_member *member, json_t *map)
{
    const hs_pb_member *entry = member->type;
    const char *key;
    json_t *value;

    json_object_foreach (map, key, value) {
        const size_t start = hs_pb_begin(out, member->number);

        if (entry[0].kind == HS_PB_STRING)
            hs_pb_write_text(out, entry[0].number, key);
        else
            hs_pb_write_number(out, entry[0].number, strtoull(key, NULL, 10));
        write_value(out, &entry[1], value);
        hs_pb_end(out, start);
    }
}

void hs_pb_write_json(hs_buffer *out, const hs_pb_member *type, json_t *object)
{
    for (const hs_pb_member *member = type; member->name; member++) {
        json_t *value = hs_json_field(object, member->name);

        if (member->kind == HS_PB_MAP)
            write_map(out, member, value);
        else if (value && !member->is_repeated)
            write_value(out, member, value);
        for (size_t i = 0; member->is_repeated && i < json_array_size(value); i++)
            write_value(out, member, json_array_get(value, i));
    }
}
