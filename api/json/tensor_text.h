/* tensor_text.h - JSON arrays of numbers, straight to and from a tensor's bytes.
 *
 * These functions bypass jansson, which takes longer to parse an image than a model takes to run on it, and
 * cannot carry NaN or all of UINT64. Floats round-trip bit for bit in their shortest form, and integers digit
 * for digit.
 *
 * Threads: any thread. Nothing here allocates. */
#ifndef HS_API_TENSOR_TEXT_H
#define HS_API_TENSOR_TEXT_H

#include "hotshape/base.h"

/* Reads exactly one JSON value, with optional white space around it, from text[0..length), which needs no
 * terminator. The value is a flat array, one nested as the shape is, or for one element a bare number.
 * `tensor` gives the type, the shape and the storage. Messages name the element; on failure *error_at is the
 * offset of the fault in `text`. */
hs_status hs_tensor_text_read(const char *text, size_t length, const hs_tensor *tensor, size_t *error_at,
                              hs_error *err);

/* Finds the shape of the value that the text starts with, from the first array on each axis. Only
 * hs_tensor_text_read_nested checks that the other arrays agree. */
hs_status hs_tensor_text_measure(const char *text, size_t length, hs_shape *out, hs_error *err);
/* Reads the value that the text starts with, which must be nested as the shape is. *stopped_at is the offset
 * of its end, or of the fault. */
hs_status hs_tensor_text_read_nested(const char *text, size_t length, const hs_tensor *tensor,
                                     size_t *stopped_at, hs_error *err);

/* Returns the number of bytes that hs_tensor_text_write may need. */
size_t hs_tensor_text_bound(const hs_tensor *tensor);

/* Writes a flat array and returns its end, with no terminator. `strict` writes null for NaN and the
 * infinities. */
char *hs_tensor_text_write(const hs_tensor *tensor, bool strict, char *out);
/* Writes a tensor of one element as hs_tensor_text_write does, but without the brackets. */
char *hs_tensor_text_write_bare(const hs_tensor *tensor, bool strict, char *out);

#endif
