#include "engine/kernels/integer_epilogue.h"

#include <string.h>

#include "engine/kernels/finish.h"
#include "engine/ops/integer.h"

static size_t count_of(const hs_call *call, int input)
{
    return hs_has_input(call, input) ? hs_shape_count(&call->in[input].shape) : 1;
}

static uint8_t unsigning_flip(const hs_call *call, int input)
{
    return call->in[input].dtype == HS_I8 ? 0x80 : 0;
}

static int32_t unsigned_zero(const hs_call *call, int input)
{
    return *(const uint8_t *)call->in[input].data ^ unsigning_flip(call, input);
}

static void describe_bytes(const hs_call *call, hs_integer_epilogue *out)
{
    out->y_flip = unsigning_flip(call, HS_RESULT_ZERO_INPUT);
    out->y_zero = unsigned_zero(call, HS_RESULT_ZERO_INPUT);

    const float least = (float)-out->y_zero, most = least + UINT8_MAX;

    out->high = fmaxf(fminf(out->high, most), least);
    out->low = fminf(fmaxf(out->low, least), out->high);
    if (!out->residual)
        return;
    out->product_low = (float)-unsigned_zero(call, HS_PRODUCT_ZERO_INPUT);
    out->product_high = out->product_low + UINT8_MAX;
    out->product_scale = *(const float *)call->in[HS_PRODUCT_SCALE_INPUT].data;
    out->residual_flip = unsigning_flip(call, HS_RESIDUAL_INPUT);
    out->residual_scale = *(const float *)call->in[HS_RESIDUAL_SCALE_INPUT].data;
    out->residual_offset = (float)-unsigned_zero(call, HS_RESIDUAL_ZERO_INPUT) * out->residual_scale;
}

hs_integer_epilogue hs_integer_epilogue_of(const hs_call *call, size_t y_stride)
{
    static const uint8_t absent = 0;
    const hs_activation *activation = call->attrs;
    const uint8_t *b_zero = hs_optional_data(call, HS_WEIGHTS_ZERO_INPUT);
    const size_t zeros = count_of(call, HS_WEIGHTS_ZERO_INPUT);
    hs_finish bounds;
    hs_integer_epilogue out = {.dtype = call->out[0].dtype,
                               .y = call->out[0].data,
                               .y_stride = y_stride,
                               .b_zero = b_zero ? b_zero : &absent,
                               .b_flip = unsigning_flip(call, HS_WEIGHTS_INPUT) ^ 0x80,
                               .scale = hs_optional_data(call, HS_SCALE_INPUT),
                               .bias = hs_optional_data(call, HS_BIAS_INPUT),
                               .b_zero_varies = zeros > 1,
                               .scale_varies = count_of(call, HS_SCALE_INPUT) > 1,
                               .residual = hs_optional_data(call, HS_RESIDUAL_INPUT),
                               .activate = hs_split_activation(call->isa, activation, &bounds),
                               .attrs = &activation->attrs};

    out.low = bounds.low;
    out.high = bounds.high;
    if (out.b_zero[0] == out.b_flip && memcmp(out.b_zero, out.b_zero + 1, zeros - 1) == 0)
        out.b_zero = NULL;
    if (hs_has_input(call, HS_RESULT_ZERO_INPUT))
        describe_bytes(call, &out);
    return out;
}

int32_t hs_flipped_zero(const hs_call *call, size_t row)
{
    const uint8_t *zeros = hs_optional_data(call, HS_ZERO_INPUT);
    const uint8_t zero = zeros ? zeros[count_of(call, HS_ZERO_INPUT) > 1 ? row : 0] : 0;
    const uint8_t flipped = zero ^ hs_input_flip(call);

    return call->isa->integer->signs_a ? (int8_t)flipped : flipped;
}
