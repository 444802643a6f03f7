#include "engine/ops/fixed_point.h"

#include "engine/ops/axes.h"

static hs_status scale_dtypes(const hs_call *call, hs_error *err)
{
    const hs_fixed_point_attrs *attrs = call->attrs;

    if (!(HS_BIT(attrs->to) & HS_INTEGERS) || hs_dtype_size(attrs->to) > sizeof(int32_t))
        return hs_fail(err, HS_INVALID, "it cannot give %s", hs_dtype_name(attrs->to));
    if (call->in[1].dtype != HS_I32 || call->in[2].dtype != HS_I32)
        return hs_fail(err, HS_INVALID, "the multiplier and the shift must be INT32");
    if (attrs->zero < INT32_MIN || attrs->zero > UINT32_MAX)
        return hs_fail(err, HS_INVALID, "the result's zero point does not fit 32 bits");
    call->out[0].dtype = attrs->to;
    return HS_OK;
}

hs_fixed_point_scaling hs_fixed_point_scaling_of(const hs_fixed_point_attrs *attrs)
{
    const int64_t most = (int64_t)hs_dtype_most(attrs->to);

    return (hs_fixed_point_scaling){.input_zero = attrs->input_zero,
                                    .zero = attrs->zero,
                                    .least = hs_dtype_is_signed(attrs->to) ? -most - 1 : 0,
                                    .most = most,
                                    .nudge = attrs->rounds_twice ? 1 << 30 : 0};
}

static void scale_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fixed_point_scaling how = hs_fixed_point_scaling_of(call->attrs);
    const hs_tensor *y = &call->out[0];
    hs_strides strides[3];
    int64_t in[3];

    (void)thread;
    for (int k = 0; k < 3; k++)
        strides[k] = hs_broadcast_strides(&call->in[k].shape, &y->shape);
    for (size_t i = begin; i < end; i++) {
        for (int k = 0; k < 3; k++)
            in[k] = hs_load_int(call->in[k].dtype, call->in[k].data, hs_locate(i, &y->shape, &strides[k]));

        const uint64_t x = (uint64_t)in[0] - (uint64_t)how.input_zero;

        hs_store_int(y->dtype, y->data, i,
                     hs_fixed_point_finish(&how, x * (uint64_t)in[1], (int64_t)x < 0, (int32_t)in[2]));
    }
}

static hs_status scale_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), 3, scale_range);
}

const hs_op hs_op_fixed_point_scale = {
    .name = "FixedPointScale",
    .traits = HS_OP_ELEMENTWISE,
    .inputs = {.min = 3, .max = 3, .untyped = HS_BIT(1) | HS_BIT(2)},
    .dtypes = HS_INTEGERS,
    .result_dtypes = scale_dtypes,
    HS_ATTRS(hs_fixed_point_attrs, HS_ATTR(INT, hs_fixed_point_attrs, input_zero),
             HS_ATTR(INT, hs_fixed_point_attrs, zero),
             {"to", HS_ATTR_CHOICE, offsetof(hs_fixed_point_attrs, to), hs_dtype_choice_name},
             HS_ATTR(FLAG, hs_fixed_point_attrs, rounds_twice)),
    .infer = hs_infer_broadcast,
    .run = scale_run,
};
