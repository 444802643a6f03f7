/* plain.h - reads a list of numbers quickly, for as long as they are written in the usual way.
 *
 * The usual way has no exponent, at most 18 significant digits, and at most one space after each comma. Any
 * other text, valid or not, is left to the general reader. Any thread may call this. */
#ifndef HS_API_NUMBER_PLAIN_H
#define HS_API_NUMBER_PLAIN_H

#include "api/json/number/float_format.h"

/* The size and the range of an element type. */
typedef struct hs_number_type {
    size_t size;
    bool is_float;
    hs_float_format format;
    uint64_t most_negative, most_positive; /* an integer type's magnitudes */
} hs_number_type;

/* Reads up to `most` elements into `data`, and returns how many. If there were any, *at is left on the comma
 * or the closing bracket after the last. */
size_t hs_read_plain_numbers(const char **at, const char *end, const hs_number_type *type, void *data,
                             size_t most);

#endif
