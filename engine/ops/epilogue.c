#include "engine/ops/epilogue.h"

const char *hs_activation_name(int kind)
{
    return hs_unary_ops[kind].name;
}

static size_t last_dim(const hs_shape *shape)
{
    return shape->rank > 0 ? (size_t)shape->dims[shape->rank - 1] : 1;
}

hs_status hs_epilogue_check(const hs_call *call, hs_error *err)
{
    const hs_shape *shape = &call->out[0].shape;
    const hs_shape vector = {1, {(int64_t)last_dim(shape)}};

    if (hs_has_input(call, HS_BIAS_INPUT) && !hs_shape_equal(&call->in[HS_BIAS_INPUT].shape, &vector))
        return hs_fail(err, HS_INVALID, "the bias has shape %s; it must be %s",
                       hs_shape_text(&call->in[HS_BIAS_INPUT].shape).text, hs_shape_text(&vector).text);
    if (hs_has_input(call, HS_RESIDUAL_INPUT) && !hs_shape_equal(&call->in[HS_RESIDUAL_INPUT].shape, shape))
        return hs_fail(err, HS_INVALID, "the residual has shape %s; it must be %s",
                       hs_shape_text(&call->in[HS_RESIDUAL_INPUT].shape).text, hs_shape_text(shape).text);
    if (call->input_count > HS_BIAS_INPUT && !hs_dtype_is_float(call->in[0].dtype))
        return hs_fail(err, HS_INVALID, "only floats take a bias or a residual");
    return HS_OK;
}

void hs_epilogue_store(const hs_call *call, size_t index, double product)
{
    const hs_activation *activation = call->attrs;
    const hs_tensor *y = &call->out[0];

    if (hs_has_input(call, HS_BIAS_INPUT))
        product += hs_load_real(y->dtype, call->in[HS_BIAS_INPUT].data, index % last_dim(&y->shape));
    if (hs_has_input(call, HS_RESIDUAL_INPUT))
        product += hs_load_real(y->dtype, call->in[HS_RESIDUAL_INPUT].data, index);
    hs_store_real(y->dtype, y->data, index, hs_unary_apply(activation->kind, &activation->attrs, product));
}
