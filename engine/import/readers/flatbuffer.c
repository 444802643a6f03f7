#include "engine/import/readers/flatbuffer.h"

#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "numbers are copied as they are, and files are little-endian"
#endif

enum {
    OFFSET_SIZE = 4,
    SLOT_SIZE = 2,
    VTABLE_HEAD = 4, /* its own size and its table's */
};

/* Whether the bytes are in the buffer. If not, `pointer` is the place to blame. */
static bool reaches(hs_fb_buffer *buffer, uint64_t at, uint64_t bytes, size_t pointer)
{
    if (at <= buffer->size && bytes <= buffer->size - at)
        return true;
    if (!buffer->is_damaged)
        buffer->damaged_at = pointer;
    buffer->is_damaged = true;
    return false;
}

static uint64_t load(const hs_fb_buffer *buffer, size_t at, size_t size)
{
    uint64_t bits = 0;

    memcpy(&bits, buffer->data + at, size);
    return bits;
}

static int64_t with_sign(uint64_t bits, size_t size)
{
    const uint64_t sign = UINT64_C(1) << (8 * size - 1);

    return (int64_t)((bits ^ sign) - sign);
}

static double as_real(uint64_t bits, size_t size)
{
    float narrow;
    double wide;

    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return size == sizeof narrow ? narrow : wide;
}

hs_status hs_fb_check(const hs_fb_buffer *buffer, hs_error *err)
{
    if (!buffer->is_damaged)
        return HS_OK;
    return hs_fail(err, HS_INVALID, "it is damaged: the offset at byte %zu points outside its %zu bytes",
                   buffer->damaged_at, buffer->size);
}

bool hs_fb_has_identifier(const hs_fb_buffer *buffer, const char *identifier)
{
    return buffer->size >= 8 && memcmp(buffer->data + 4, identifier, 4) == 0;
}

/* For a pointer that is itself in the buffer. */
static hs_fb follow_to_table(hs_fb_buffer *buffer, size_t pointer)
{
    const uint64_t at = pointer + load(buffer, pointer, OFFSET_SIZE);

    if (!reaches(buffer, at, OFFSET_SIZE, pointer))
        return (hs_fb){0};

    const uint64_t vtable = at - (uint64_t)with_sign(load(buffer, at, OFFSET_SIZE), OFFSET_SIZE);

    if (!reaches(buffer, vtable, VTABLE_HEAD, at))
        return (hs_fb){0};

    /* A size below that of the head wraps, and so is out of reach. */
    const uint64_t slot_bytes = load(buffer, vtable, SLOT_SIZE) - VTABLE_HEAD;

    if (!reaches(buffer, vtable + VTABLE_HEAD, slot_bytes, vtable))
        return (hs_fb){0};
    return (hs_fb){
        .buffer = buffer, .at = at, .slots_at = vtable + VTABLE_HEAD, .slot_count = slot_bytes / SLOT_SIZE};
}

hs_fb hs_fb_root(hs_fb_buffer *buffer)
{
    return reaches(buffer, 0, OFFSET_SIZE, 0) ? follow_to_table(buffer, 0) : (hs_fb){0};
}

/* Where a field is, or 0. */
static size_t find_field(hs_fb table, int slot, size_t size)
{
    if (!table.buffer || (size_t)slot >= table.slot_count)
        return 0;

    const size_t pointer = table.slots_at + (size_t)slot * SLOT_SIZE;
    const size_t offset = load(table.buffer, pointer, SLOT_SIZE);

    return offset > 0 && reaches(table.buffer, table.at + offset, size, pointer) ? table.at + offset : 0;
}

uint64_t hs_fb_uint(hs_fb table, int slot, size_t size)
{
    const size_t at = find_field(table, slot, size);

    return at ? load(table.buffer, at, size) : 0;
}

int64_t hs_fb_int(hs_fb table, int slot, size_t size)
{
    return with_sign(hs_fb_uint(table, slot, size), size);
}

float hs_fb_float(hs_fb table, int slot)
{
    return (float)as_real(hs_fb_uint(table, slot, sizeof(float)), sizeof(float));
}

hs_fb hs_fb_table(hs_fb table, int slot)
{
    const size_t pointer = find_field(table, slot, OFFSET_SIZE);

    return pointer ? follow_to_table(table.buffer, pointer) : (hs_fb){0};
}

/* A `pointer` of 0 gives an empty one. */
static hs_fb_vector follow_to_vector(hs_fb_buffer *buffer, size_t pointer, size_t item_size)
{
    const hs_fb_vector empty = {.item_size = item_size};

    if (!pointer)
        return empty;

    const uint64_t at = pointer + load(buffer, pointer, OFFSET_SIZE);

    if (!reaches(buffer, at, OFFSET_SIZE, pointer))
        return empty;

    const uint64_t count = load(buffer, at, OFFSET_SIZE);

    if (!reaches(buffer, at + OFFSET_SIZE, count * item_size, at))
        return empty;
    return (hs_fb_vector){.buffer = buffer, .at = at + OFFSET_SIZE, .count = count, .item_size = item_size};
}

hs_fb_vector hs_fb_numbers(hs_fb table, int slot, size_t item_size)
{
    return follow_to_vector(table.buffer, find_field(table, slot, OFFSET_SIZE), item_size);
}

hs_fb_vector hs_fb_tables(hs_fb table, int slot)
{
    return hs_fb_numbers(table, slot, OFFSET_SIZE);
}

static hs_fb_text as_text(hs_fb_vector bytes)
{
    return (hs_fb_text){.data = bytes.buffer ? (const char *)bytes.buffer->data + bytes.at : "",
                        .size = bytes.count};
}

hs_fb_text hs_fb_string(hs_fb table, int slot)
{
    return as_text(hs_fb_numbers(table, slot, 1));
}

uint64_t hs_fb_uint_at(hs_fb_vector vector, size_t index)
{
    return index < vector.count ? load(vector.buffer, vector.at + index * vector.item_size, vector.item_size)
                                : 0;
}

int64_t hs_fb_int_at(hs_fb_vector vector, size_t index)
{
    return index < vector.count ? with_sign(hs_fb_uint_at(vector, index), vector.item_size) : 0;
}

double hs_fb_real_at(hs_fb_vector vector, size_t index)
{
    return as_real(hs_fb_uint_at(vector, index), vector.item_size);
}

hs_fb hs_fb_table_at(hs_fb_vector vector, size_t index)
{
    return index < vector.count ? follow_to_table(vector.buffer, vector.at + index * OFFSET_SIZE)
                                : (hs_fb){0};
}

hs_fb_text hs_fb_string_at(hs_fb_vector vector, size_t index)
{
    return as_text(
        follow_to_vector(vector.buffer, index < vector.count ? vector.at + index * OFFSET_SIZE : 0, 1));
}

bool hs_fb_text_equal(hs_fb_text a, hs_fb_text b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

bool hs_fb_text_is(hs_fb_text text, const char *string)
{
    return hs_fb_text_equal(text, (hs_fb_text){.data = string, .size = strlen(string)});
}
