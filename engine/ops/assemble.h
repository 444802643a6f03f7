/* assemble.h - ops that put a tensor together from pieces and filler. */
#ifndef HS_OPS_ASSEMBLE_H
#define HS_OPS_ASSEMBLE_H

#include "engine/ir/op.h"

typedef enum hs_pad_mode {
    HS_PAD_CONSTANT,
    HS_PAD_EDGE,
    HS_PAD_REFLECT,
    HS_PAD_WRAP,
} hs_pad_mode;

typedef struct hs_pad_attrs {
    hs_pad_mode mode;
} hs_pad_attrs;

typedef struct hs_trilu_attrs {
    bool upper;
} hs_trilu_attrs;

extern const hs_op hs_op_concat; /* along hs_axis_attrs */
/* x, pads (all before, then all after; a negative one crops), optional filler, optional axes */
extern const hs_op hs_op_pad;
extern const hs_op hs_op_trilu; /* x, optional diagonal; the other triangle becomes zero */
extern const hs_op hs_op_range; /* start, limit, step */

typedef struct hs_padding {
    int64_t before[HS_MAX_RANK], after[HS_MAX_RANK];
} hs_padding;

/* For a Pad that has passed the shape rule. */
hs_padding hs_call_padding(const hs_call *call);
/* The input coordinate behind an output coordinate, or -1 for the filler. */
int64_t hs_pad_source(const hs_call *call, const hs_padding *pads, int axis, int64_t at);

#endif
