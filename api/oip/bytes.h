/* bytes.h - the binary forms of a BYTES tensor. In the raw form, each element is its length in four bytes,
 * and then its bytes. In gRPC's typed form, each is a field of the tensor's contents. */
#ifndef HS_API_OIP_BYTES_H
#define HS_API_OIP_BYTES_H

#include "api/json/cursor.h"
#include "hotshape/protobuf.h"

enum {
    HS_BYTES_CONTENTS = 8, /* the number of that field */
};

/* The elements that have not been taken yet. One of the two is empty. */
typedef struct hs_elements {
    hs_cursor raw;
    hs_pb typed;
} hs_elements;

static inline hs_elements hs_raw_elements(hs_string bytes)
{
    return (hs_elements){.raw = {bytes.bytes, bytes.bytes + bytes.length}};
}

bool hs_elements_remain(hs_elements rest);
/* Steps over one element, which is borrowed and has no terminator. */
hs_status hs_elements_take(hs_elements *rest, hs_string *out, hs_error *err);
/* Fills a tensor with the elements' numbers in `table`. There must be exactly enough. */
hs_status hs_elements_read(hs_elements elements, const hs_tensor *tensor, hs_strings *table, hs_error *err);

/* These write the raw form. */
void hs_bytes_append(hs_buffer *out, hs_string element);
size_t hs_bytes_size(const hs_tensor *tensor, const hs_strings *table);
void hs_bytes_write(hs_buffer *out, const hs_tensor *tensor, const hs_strings *table);

#endif
