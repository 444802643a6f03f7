/* print.h - numbers as JSON text. Each function returns the end of its text, and writes no terminator. */
#ifndef HS_API_NUMBER_PRINT_H
#define HS_API_NUMBER_PRINT_H

#include "api/json/number/float_format.h"

enum {
    HS_PRINT_OVERRUN = 16, /* text is stored by whole words, so this many bytes past its end may change */
};

char *hs_print_integer(bool negative, uint64_t magnitude, char *out);

/* Prints floats, with a comma after each, in the fewest digits that read back as the same value: 0.1, -0.0,
 * 25.0, 1.5e-7. There is always a point or an exponent, so that no reader takes a float for an integer and
 * drops the sign of a zero. `strict` writes null for NaN, Infinity and -Infinity. */
char *hs_print_floats(const void *data, hs_dtype dtype, size_t count, bool strict, char *out);

#endif
