/* integer_epilogue.h - reads the further inputs of IntegerMatMul and IntegerConv for the inner loops. */
#ifndef HS_KERNELS_INTEGER_EPILOGUE_H
#define HS_KERNELS_INTEGER_EPILOGUE_H

#include "engine/kernels/integer_isa.h"

hs_integer_epilogue hs_integer_epilogue_of(const hs_call *call, size_t y_stride);

/* The bits to invert in each byte of the first input, so that it has the sign that the loops take. */
static inline uint8_t hs_input_flip(const hs_call *call)
{
    return (call->in[0].dtype == HS_I8) == call->isa->integer->signs_a ? 0 : 0x80;
}

/* The first input's zero point for a row or an image, once it is flipped. */
int32_t hs_flipped_zero(const hs_call *call, size_t row);

#endif
