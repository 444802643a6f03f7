/* bytes.h - the binary form of a BYTES tensor. Each element is its length in four bytes, and then its bytes.
 */
#ifndef HS_API_OIP_BYTES_H
#define HS_API_OIP_BYTES_H

#include "api/json/cursor.h"

/* Steps over one element, which is borrowed and has no terminator. */
hs_status hs_bytes_take(hs_cursor *rest, hs_string *out, hs_error *err);
void hs_bytes_append(hs_buffer *out, hs_string element);

/* Fills a tensor with the elements' numbers in `table`. They must take up `bytes` exactly. */
hs_status hs_bytes_read(hs_cursor bytes, const hs_tensor *tensor, hs_strings *table, hs_error *err);
size_t hs_bytes_size(const hs_tensor *tensor, const hs_strings *table);
void hs_bytes_write(hs_buffer *out, const hs_tensor *tensor, const hs_strings *table);

#endif
