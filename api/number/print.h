/* print.h - numbers as JSON text. Each function returns the end of its text, and writes no terminator. */
#ifndef HS_API_NUMBER_PRINT_H
#define HS_API_NUMBER_PRINT_H

#include "api/number/float_format.h"

enum {
    HS_PRINT_OVERRUN = 8, /* text is stored by whole words, so this many bytes past its end may change */
};

char *hs_print_integer(bool negative, uint64_t magnitude, char *out);

/* A finite float, in the fewest digits that read back as it: 0.1, -0.0, 25.0, 1.5e-7. There is always a point
 * or an exponent, so that no reader takes it for an integer and drops the sign of a zero. */
char *hs_print_float(uint64_t bits, const hs_float_format *format, char *out);

#endif
