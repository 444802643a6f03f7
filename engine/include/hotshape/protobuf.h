/* protobuf.h - a reader of Protocol Buffers' wire format that copies nothing and never leaves its bounds.
 *
 * It does not recurse: a nested message is a slice, which the caller may read in turn. Reading stops at a
 * damaged field. The document records the place, so the caller checks for damage once, at the end. */
#ifndef HOTSHAPE_PROTOBUF_H
#define HOTSHAPE_PROTOBUF_H

#include "hotshape/base.h"

typedef struct hs_pb_document {
    const uint8_t *damage; /* the first field that could not be read, or NULL */
} hs_pb_document;

/* A message, a string, or packed numbers. `data` is NULL for a field that is absent. */
typedef struct hs_pb {
    const uint8_t *data;
    size_t size;
    hs_pb_document *document;
} hs_pb;

/* For printf's "%.*s". */
#define HS_PB_TEXT(pb) (int)HS_MIN((pb).size, 200), (pb).data ? (const char *)(pb).data : ""

typedef enum hs_pb_wire {
    HS_PB_VARINT = 0,
    HS_PB_FIXED64 = 1,
    HS_PB_BYTES = 2,
    HS_PB_FIXED32 = 5
} hs_pb_wire;

typedef struct hs_pb_field {
    uint64_t number;
    hs_pb_wire wire;
    uint64_t value; /* 0 for bytes */
    hs_pb bytes;    /* absent for a number */
} hs_pb_field;

/* Takes the next field off the front of `message`. */
bool hs_pb_next(hs_pb *message, hs_pb_field *out);
/* Takes fields off the front of `message`, up to the next string or message with this number. */
bool hs_pb_next_bytes(hs_pb *message, uint64_t number, hs_pb *out);
size_t hs_pb_count(hs_pb message, uint64_t number);

/* A string or message field that is not repeated. If it occurs more than once the last one wins, as the
 * format specifies. */
hs_pb hs_pb_bytes(hs_pb message, uint64_t number);
/* A number field that is not repeated, or `otherwise` if it is absent. The last occurrence wins. */
uint64_t hs_pb_number(hs_pb message, uint64_t number, uint64_t otherwise);

/* A repeated number, packed or not. Set `message`, `number` and `wire` to start reading. */
typedef struct hs_pb_numbers {
    hs_pb message;
    uint64_t number;
    hs_pb_wire wire;
    hs_pb packed;
} hs_pb_numbers;

bool hs_pb_next_number(hs_pb_numbers *numbers, uint64_t *out);

bool hs_pb_equal(hs_pb a, hs_pb b);
bool hs_pb_is(hs_pb text, const char *expected);

#endif
