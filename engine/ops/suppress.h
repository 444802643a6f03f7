/* suppress.h - non-maximum suppression of FP32 boxes. */
#ifndef HS_OPS_SUPPRESS_H
#define HS_OPS_SUPPRESS_H

#include "engine/ir/builder.h"

typedef struct hs_suppress_attrs {
    bool centred; /* a box is its centre and its sizes, not two opposite corners */
} hs_suppress_attrs;

enum {
    HS_SUPPRESS_INPUTS = 5
};

/* Takes boxes [batch, count, 4], scores [batch, classes, count], and three optional numbers: the most boxes
 * to keep for a class (else none), the greatest overlap allowed as intersection over union (else 0), and a
 * score that a box must be above.
 *
 * Gives INT64 [kept, 3]: image, class and box. Within a class the best score comes first, the earlier box
 * wins a tie, and NaN is the worst. */
hs_value *hs_emit_suppress(hs_builder *b, const hs_suppress_attrs *attrs,
                           hs_value *const inputs[HS_SUPPRESS_INPUTS]);

#endif
