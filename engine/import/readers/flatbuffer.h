/* flatbuffer.h - reads FlatBuffers in place, checking each offset as it is followed.
 *
 * A read that would leave the buffer marks the buffer as damaged, and gives zero, an absent table or an empty
 * vector. Callers can therefore read on, and call hs_fb_check before they trust a result or report some other
 * fault. An absent field reads the same way, which suits schemas whose defaults are all zero.
 *
 * Ownership: tables, vectors and text borrow their buffer, which borrows its bytes. */
#ifndef HS_IMPORT_READERS_FLATBUFFER_H
#define HS_IMPORT_READERS_FLATBUFFER_H

#include "hotshape/base.h"

typedef struct hs_fb_buffer {
    const uint8_t *data;
    size_t size;
    bool is_damaged;
    size_t damaged_at; /* the first byte that was found to point out of the buffer */
} hs_fb_buffer;

/* A table. A zeroed one is absent. */
typedef struct hs_fb {
    hs_fb_buffer *buffer;
    size_t at, slots_at, slot_count;
} hs_fb;

/* All its items lie within the buffer. They may be unaligned. */
typedef struct hs_fb_vector {
    hs_fb_buffer *buffer;
    size_t at, count, item_size;
} hs_fb_vector;

/* Not ended by a zero byte. `data` is never NULL. */
typedef struct hs_fb_text {
    const char *data;
    size_t size;
} hs_fb_text;

/* For "%.*s". */
#define HS_FB_TEXT(text) (int)HS_MIN((text).size, 200), (text).data

/* HS_INVALID, with the place, if any read so far has met damage. */
hs_status hs_fb_check(const hs_fb_buffer *buffer, hs_error *err);
/* Whether bytes 4 to 7 are these four. */
bool hs_fb_has_identifier(const hs_fb_buffer *buffer, const char *identifier);
hs_fb hs_fb_root(hs_fb_buffer *buffer);

/* Fields. An integer's `size` is 1, 2, 4 or 8 bytes. A union is a one-byte tag, then a table in the next
 * slot. */
uint64_t hs_fb_uint(hs_fb table, int slot, size_t size);
int64_t hs_fb_int(hs_fb table, int slot, size_t size);
float hs_fb_float(hs_fb table, int slot);
hs_fb hs_fb_table(hs_fb table, int slot);
hs_fb_text hs_fb_string(hs_fb table, int slot);
hs_fb_vector hs_fb_numbers(hs_fb table, int slot, size_t item_size);
hs_fb_vector hs_fb_tables(hs_fb table, int slot);

/* Items. An index past the end gives zero or an absent table, and is not counted as damage. */
uint64_t hs_fb_uint_at(hs_fb_vector vector, size_t index);
int64_t hs_fb_int_at(hs_fb_vector vector, size_t index);
double hs_fb_real_at(hs_fb_vector vector, size_t index); /* a float or a double */
hs_fb hs_fb_table_at(hs_fb_vector vector, size_t index);
hs_fb_text hs_fb_string_at(hs_fb_vector vector, size_t index); /* of a vector that hs_fb_tables gave */

static inline bool hs_fb_is_present(hs_fb table)
{
    return table.buffer != NULL;
}

bool hs_fb_text_equal(hs_fb_text a, hs_fb_text b);
bool hs_fb_text_is(hs_fb_text text, const char *string);

#endif
