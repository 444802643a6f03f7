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

/* A plan's `may_overwrite`, for a kernel that reads each element of the residual before it writes the same
 * element of the output. */
static inline unsigned hs_overwritable_residual(const hs_call *call)
{
    return hs_has_input(call, HS_RESIDUAL_INPUT) ? HS_BIT(HS_RESIDUAL_INPUT) : 0;
}

/* Sets the bounds that `finish` clamps to. Returns the loop that must then apply the activation, or NULL if
 * the clamp is enough. */
static inline hs_unary_fn *hs_split_activation(const hs_isa *isa, const hs_activation *activation,
                                               hs_finish *finish)
{
    const bool clips = activation->kind == HS_CLIP;

    finish->low = clips ? activation->attrs.alpha : activation->kind == HS_RELU ? 0 : -INFINITY;
    finish->high = clips ? activation->attrs.beta : INFINITY;
    return clips || activation->kind == HS_RELU ? NULL : isa->unary->of[activation->kind];
}

/* Fills `out` with the call's bias, residual and bounds, for its whole output. Returns the loop that must
 * then apply the activation, or NULL. */
static inline hs_unary_fn *hs_split_epilogue(const hs_call *call, hs_finish *out)
{
    *out = (hs_finish){.bias = hs_optional_data(call, HS_BIAS_INPUT),
                       .addend = hs_optional_data(call, HS_RESIDUAL_INPUT)};
    return hs_split_activation(call->isa, call->attrs, out);
}

/* The finish for a part of the output that starts at element `at`, in column `column`. */
static inline hs_finish hs_finish_from(const hs_finish *whole, size_t at, size_t column)
{
    return (hs_finish){.bias = whole->bias ? whole->bias + column : NULL,
                       .addend = whole->addend ? whole->addend + at : NULL,
                       .low = whole->low,
                       .high = whole->high};
}

#endif
