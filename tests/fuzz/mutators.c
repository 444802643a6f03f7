/* mutators.c - changes that keep an input's framing whole, so that most of them get past the reader. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "hotshape/protobuf.h"
#include "tests/fuzz/fuzz.h"

static size_t below(size_t count)
{
    return (size_t)lrand48() % count;
}

/* A neighbour of the value, a small number, or one near a power of two. */
static uint64_t awkward(uint64_t value)
{
    const int powers[] = {7, 8, 15, 16, 20, 24, 30, 31, 32, 40, 61, 62, 63};
    const uint64_t power = UINT64_C(1) << powers[below(HS_COUNT_OF(powers))];

    switch (below(8)) {
    case 0:
    case 1:
        return value + below(5) - 2;
    case 2:
    case 3:
        return below(7) - 2;
    case 4:
        return below(70);
    case 5:
        return -power + below(2);
    default:
        return power - below(2);
    }
}

/* Overwrites an aligned number of any usual type. */
static void change_word(uint8_t *data, size_t size)
{
    const double reals[] = {0, -1, 0.5, 1e-38, 1e-300, 3e9, -3e9, 1e19, 3e38, INFINITY, -INFINITY, NAN};
    const double real = reals[below(HS_COUNT_OF(reals))];
    const float single = (float)real;
    const size_t widths[] = {1, 2, 4, 4, 4, 4, 8, 8}, width = widths[below(HS_COUNT_OF(widths))];
    uint64_t word = 0;

    if (size < width)
        return;
    data += below(size / width) * width;
    memcpy(&word, data, width);
    word = awkward(word);
    memcpy(data, width < 4 || below(6) ? (void *)&word : width == 4 ? (void *)&single : (void *)&real, width);
}

static size_t replace(uint8_t *data, size_t size, size_t room, size_t at, size_t length, hs_bytes with)
{
    if (size - length + with.size > room)
        return size;
    memmove(data + at + with.size, data + at + length, size - at - length);
    memcpy(data + at, with.data, with.size);
    return size - length + with.size;
}

/* Text */

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

size_t hs_mutate_json(uint8_t *data, size_t size, size_t room)
{
    const char *const values[] = {"null", "true", "[]", "{}", "[[]]", "\"\"", "NaN", "1e400", "-0.0", "0.5"};
    size_t at = below(size + 1), length = 0;
    char text[24];

    while (at < size && !is_digit(data[at]))
        at++;
    while (at + length < size && is_digit(data[at + length]))
        length++;
    if (length == 0 || below(3))
        return LLVMFuzzerMutate(data, size, room);
    if (below(4))
        snprintf(text, sizeof text, "%" PRId64, (int64_t)awkward(data[at] - '0'));
    else
        snprintf(text, sizeof text, "%s", values[below(HS_COUNT_OF(values))]);
    return replace(data, size, room, at, length, (hs_bytes){.data = text, .size = strlen(text)});
}

/* Protocol Buffers */

static void append_varint(hs_buffer *out, uint64_t value)
{
    for (; value >= 128; value >>= 7)
        hs_buffer_append(out, &(uint8_t){(uint8_t)(value | 128)}, 1);
    hs_buffer_append(out, &(uint8_t){(uint8_t)value}, 1);
}

/* Picks a field, with a leaning to long ones and away from names. `out_whole` has its tag too. */
static bool pick_field(hs_pb message, hs_pb_field *out, hs_pb *out_whole)
{
    hs_pb_document document = {0};
    hs_pb_field field;
    double total = 0;

    message.document = &document;
    for (const uint8_t *start = message.data; hs_pb_next(&message, &field); start = message.data) {
        const bool is_name = field.bytes.size > 0 && field.bytes.data[0] > 'z' - 26;
        const double weight = is_name ? 0.3 : 2 + sqrt((double)HS_MIN(field.bytes.size, 400));

        if (drand48() * (total += weight) <= weight) {
            *out = field;
            *out_whole = (hs_pb){.data = start, .size = (size_t)(message.data - start)};
        }
    }
    return total > 0 && !document.damage;
}

static void append_changed_bytes(hs_buffer *out, hs_pb bytes)
{
    const size_t room = bytes.size + 8;
    uint8_t *copy = (uint8_t *)hs_buffer_reserve(out, room);

    memcpy(copy, bytes.data, bytes.size);
    if (below(3)) {
        change_word(copy, bytes.size);
        out->length += bytes.size;
    } else {
        out->length += LLVMFuzzerMutate(copy, bytes.size, room);
    }
}

static void append_changed_message(hs_buffer *out, hs_pb message, int depth);

static void append_changed_field(hs_buffer *out, const hs_pb_field *field, int depth)
{
    hs_buffer inner = {0};

    append_varint(out, field->number << 3 | field->wire);
    if (field->wire == HS_PB_VARINT) {
        append_varint(out, awkward(field->value));
    } else if (field->wire == HS_PB_BYTES) {
        append_changed_message(&inner, field->bytes, depth + 1);
        append_varint(out, inner.length);
        hs_buffer_append(out, inner.data, inner.length);
    } else {
        const size_t width = field->wire == HS_PB_FIXED32 ? 4 : 8;
        uint64_t value = field->value;

        change_word((uint8_t *)&value, width);
        hs_buffer_append(out, &value, width);
    }
    hs_buffer_free(&inner);
}

static void append_changed_message(hs_buffer *out, hs_pb message, int depth)
{
    hs_pb_field field = {0};
    hs_pb whole = message;

    if (!pick_field(message, &field, &whole) || depth > 32) {
        append_changed_bytes(out, message);
        return;
    }

    const size_t before = (size_t)(whole.data - message.data), choice = below(depth < 2 ? 40 : 12);

    hs_buffer_append(out, message.data, before);
    if (choice == 0)
        hs_buffer_append(out, whole.data, whole.size);
    if (choice != 1)
        append_changed_field(out, &field, depth);
    hs_buffer_append(out, whole.data + whole.size, message.size - before - whole.size);
}

size_t hs_mutate_protobuf(uint8_t *data, size_t size, size_t room)
{
    hs_buffer changed = {0};

    if (below(16) == 0)
        return LLVMFuzzerMutate(data, size, room);
    append_changed_message(&changed, (hs_pb){.data = data, .size = size}, 0);
    if (changed.data)
        size = replace(data, size, room, 0, size, (hs_bytes){.data = changed.data, .size = changed.length});
    hs_buffer_free(&changed);
    return size;
}

/* FlatBuffers are made of offsets, so nothing may move. */

size_t hs_mutate_program(uint8_t *data, size_t size, size_t room)
{
    hs_program_trailer trailer;

    if (size <= sizeof trailer)
        return LLVMFuzzerMutate(data, size, room);
    memcpy(&trailer, data + size - sizeof trailer, sizeof trailer);

    const bool is_aimed = trailer.begin < trailer.end && trailer.end <= size && below(16);
    const size_t begin = is_aimed ? trailer.begin / 8 * 8 : 0;
    const size_t length = (is_aimed ? trailer.end : size - sizeof trailer) - begin;

    if (below(8)) {
        change_word(data + begin, length);
    } else {
        const size_t at = below(length), span = HS_MIN(length - at, 16);

        LLVMFuzzerMutate(data + begin + at, span, span);
    }
    return size;
}
