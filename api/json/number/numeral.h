/* numeral.h - a JSON number as it was written, and the integer or float that it stands for. */
#ifndef HS_API_NUMBER_NUMERAL_H
#define HS_API_NUMBER_NUMERAL_H

#include "api/json/number/float_format.h"

/* The magnitude is digits * 10^exponent. The text is borrowed. */
typedef struct hs_numeral {
    bool negative;
    const char *digits, *digits_end; /* may include a decimal point, which is skipped */
    int64_t exponent;
    /* The magnitude cut to at most 19 significant digits, which is nearly always enough. */
    uint64_t head;
    int64_t head_exponent;
} hs_numeral;

/* Returns the end of the number that starts at `at`, or NULL if JSON's grammar finds none. */
const char *hs_numeral_scan(const char *at, const char *end, hs_numeral *out);

/* Gives the exact magnitude. Fails with HS_INVALID if it has a fraction, and with HS_TOO_LARGE if it needs
 * more than 64 bits. */
hs_status hs_numeral_to_integer(const hs_numeral *numeral, uint64_t *out);

/* Returns the bits of the nearest float, or of the even one on a tie. As with strtod, the result may be an
 * infinity. */
uint64_t hs_numeral_to_float(const hs_numeral *numeral, const hs_float_format *format);

#endif
