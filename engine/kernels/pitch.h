/* pitch.h - operands whose rows have gaps between them, because they lie inside a wider tensor.
 *
 * A row is a run of the last axis, such as one pixel's channels. The pitch is the number of elements from the
 * start of one row to the next. A kernel's plan says which operands may have one, and the kernel learns it
 * only when it runs. The gaps belong to other tensors. */
#ifndef HS_KERNELS_PITCH_H
#define HS_KERNELS_PITCH_H

#include "engine/kernels/kernel.h"
#include "engine/ops/epilogue.h"

static inline size_t hs_row_width(const hs_shape *shape)
{
    return shape->rank > 0 ? (size_t)shape->dims[shape->rank - 1] : 1;
}

static inline size_t hs_input_pitch(const hs_call *call, int input)
{
    return call->pitches && call->pitches[input] ? call->pitches[input]
                                                 : hs_row_width(&call->in[input].shape);
}

static inline size_t hs_output_pitch(const hs_call *call)
{
    const size_t pitch = call->pitches ? call->pitches[call->input_count] : 0;

    return pitch ? pitch : hs_row_width(&call->out[0].shape);
}

/* For a kernel with an epilogue, whose residual must lie as its output does. */
static inline void hs_plan_pitched_image(const hs_call *call, hs_plan *plan)
{
    plan->pitched_inputs = HS_BIT(0);
    plan->pitched_output = !hs_has_input(call, HS_RESIDUAL_INPUT);
}

#endif
