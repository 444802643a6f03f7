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

/* The core op behind that. It gives [batch, classes, most]: the boxes that are kept, and then -1. */
extern const hs_op hs_op_suppress;

typedef struct hs_box {
    float low[2], high[2], area;
} hs_box;

enum {
    HS_GROUP_BOXES = 16
};

/* Boxes side by side. The last group of a list is filled up with zeros, which overlap nothing. */
typedef struct hs_box_group {
    float low[2][HS_GROUP_BOXES], high[2][HS_GROUP_BOXES], area[HS_GROUP_BOXES];
} hs_box_group;

/* Whether the intersection over union of `box` and any of the `count` kept boxes is above `limit`. */
typedef bool hs_overlap_fn(const hs_box *box, const hs_box_group *kept, size_t count, float limit);

/* Runs the core op. Its kernels differ only in `overlaps`. */
hs_status hs_suppress(const hs_call *call, hs_overlap_fn *overlaps, hs_error *err);

#endif
