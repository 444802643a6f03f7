/* finish.h - splits a call's epilogue between what the loops do in registers and what is done just after. */
#ifndef HS_KERNELS_FINISH_H
#define HS_KERNELS_FINISH_H

#include <math.h>

#include "engine/kernels/isa.h"
#include "engine/ops/epilogue.h"

static inline bool hs_can_activate(const hs_call *call)
{
    const hs_activation *activation = call->attrs;

    return activation->kind == HS_NO_ACTIVATION || call->isa->unary->of[activation->kind];
}

/* For a plan: each element of the residual is read before the same element of the output is written. */
static inline unsigned hs_overwritable_residual(const hs_call *call)
{
    return hs_has_input(call, HS_RESIDUAL_INPUT) ? HS_BIT(HS_RESIDUAL_INPUT) : 0;
}

/* Gives the finish for the whole output, and the loop that must follow it, if any. */
static inline hs_unary_fn *hs_split_epilogue(const hs_call *call, hs_finish *out)
{
    const hs_activation *activation = call->attrs;

    *out = (hs_finish){hs_optional_data(call, HS_BIAS_INPUT), hs_optional_data(call, HS_RESIDUAL_INPUT),
                       -INFINITY, INFINITY};
    switch (activation->kind) {
    case HS_RELU:
        out->low = 0;
        return NULL;
    case HS_CLIP:
        out->low = activation->attrs.alpha;
        out->high = activation->attrs.beta;
        return NULL;
    default:
        return call->isa->unary->of[activation->kind];
    }
}

/* The finish for a part of the output that starts at element `at`, in column `column`. */
static inline hs_finish hs_finish_from(const hs_finish *whole, size_t at, size_t column)
{
    return (hs_finish){whole->bias ? whole->bias + column : NULL, whole->addend ? whole->addend + at : NULL,
                       whole->low, whole->high};
}

#endif
