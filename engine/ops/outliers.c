#include "engine/ops/outliers.h"

#include <math.h>
#include <string.h>

static hs_status check_channels(const hs_split_attrs *attrs, int64_t size, hs_error *err)
{
    for (int i = 0; i < attrs->channels.count; i++)
        if (attrs->channels.at[i] < (i > 0 ? attrs->channels.at[i - 1] + 1 : 0) ||
            attrs->channels.at[i] >= size)
            return hs_fail(err, HS_INVALID, "a split channel is out of range or of order");
    return HS_OK;
}

static const hs_attr split_attrs[] = {
    HS_ATTR(INT, hs_split_attrs, axis),
    HS_ATTR(INTS, hs_split_attrs, channels),
    HS_ATTR(FLOAT, hs_split_attrs, divisor),
    {0},
};

/* Weights */

static hs_status scales_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *weights = &call->in[0].shape;

    HS_TRY(hs_infer_along_axis(call, err));
    call->out[0].shape = (hs_shape){1, {weights->dims[hs_call_axis(call)]}};
    return check_channels(call->attrs, weights->rank == 2 ? weights->dims[1 - hs_call_axis(call)] : 0, err);
}

static float share_of(const hs_split_attrs *attrs, size_t channel)
{
    for (int i = 0; i < attrs->channels.count; i++)
        if ((size_t)attrs->channels.at[i] == channel)
            return attrs->divisor / HS_SPLIT_COPIES;
    return 1;
}

/* In the order of memory, whichever axis has the outputs. */
static hs_status scales_run(const hs_call *call, hs_error *err)
{
    const float least_scale = 0x1p-100f; /* for a channel of zeros */
    const hs_fibers fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    const float *weight = call->in[0].data;
    float *scales = memset(call->out[0].data, 0, fibers.length * sizeof *scales);

    (void)err;
    for (size_t outer = 0; outer < fibers.outer; outer++) {
        for (size_t output = 0; output < fibers.length && !hs_team_cancelled(&call->team); output++) {
            float most = scales[output];

            for (size_t inner = 0; inner < fibers.inner; inner++, weight++)
                if (fabsf(*weight) > most)
                    most = fmaxf(most, fabsf(*weight) * share_of(call->attrs, outer + inner));
            scales[output] = most;
        }
    }
    for (size_t output = 0; output < fibers.length; output++)
        scales[output] = fmaxf(scales[output] / INT8_MAX, least_scale);
    return HS_OK;
}

const hs_op hs_op_weight_scales = {
    .name = "WeightScales",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_BIT(HS_F32),
    .attrs_size = sizeof(hs_split_attrs),
    .attrs = split_attrs,
    .infer = scales_infer,
    .run = scales_run,
};

/* Rows */

static const hs_axis_attrs last_axis = {-1};

static hs_status rows_dtypes(const hs_call *call, hs_error *err)
{
    return hs_op_quantize_rows.result_dtypes(call, err);
}

static hs_status rows_infer(const hs_call *call, hs_error *err)
{
    const hs_split_attrs *attrs = call->attrs;
    hs_shape *values = &call->out[0].shape;
    hs_call ordinary = *call;

    ordinary.attrs = &last_axis;
    HS_TRY(hs_op_quantize_rows.infer(&ordinary, err));
    HS_TRY(check_channels(attrs, values->dims[values->rank - 1], err));
    values->dims[values->rank - 1] += (int64_t)attrs->channels.count * HS_SPLIT_COPIES;
    return HS_OK;
}

static size_t row_length(const hs_tensor *tensor)
{
    return (size_t)tensor->shape.dims[tensor->shape.rank - 1];
}

size_t hs_split_rows_in_use(const hs_call *call)
{
    return hs_has_input(call, 1) ? (size_t)hs_load_int(call->in[1].dtype, call->in[1].data, 0)
                                 : hs_shape_count(&call->out[1].shape);
}

static void split_row(const hs_split_attrs *attrs, size_t length, const float *x, float *y)
{
    float *copies = y + length;

    memcpy(y, x, length * sizeof *y);
    for (int i = 0; i < attrs->channels.count; i++) {
        y[attrs->channels.at[i]] = 0;
        for (int copy = 0; copy < HS_SPLIT_COPIES; copy++)
            *copies++ = x[attrs->channels.at[i]] / attrs->divisor;
    }
}

hs_call hs_split_rows(const hs_call *call, size_t first, size_t count, float *buffer, hs_tensor tensors[4])
{
    const size_t length = row_length(&call->in[0]), longer = row_length(&call->out[0]);
    float *x = (float *)call->in[0].data + first * length;

    for (size_t row = 0; row < count && longer > length; row++)
        split_row(call->attrs, length, x + row * length, buffer + row * longer);
    tensors[0] = (hs_tensor){.dtype = HS_F32,
                             .shape = {2, {(int64_t)count, (int64_t)longer}},
                             .data = longer > length ? buffer : x};
    for (int i = 0; i < 3; i++) {
        const hs_tensor *out = &call->out[i];

        tensors[1 + i] =
            (hs_tensor){.dtype = out->dtype,
                        .shape = {2, {(int64_t)count, (int64_t)row_length(out)}},
                        .data = (char *)out->data + first * row_length(out) * hs_dtype_size(out->dtype)};
    }
    return (hs_call){.op = &hs_op_quantize_rows,
                     .attrs = &last_axis,
                     .input_count = 1,
                     .output_count = 3,
                     .in = tensors,
                     .out = tensors + 1,
                     .team = {.threads = 1, .cancel = call->team.cancel},
                     .isa = call->isa};
}

static size_t rows_scratch_bytes(const hs_call *call)
{
    return row_length(&call->out[0]) * sizeof(float);
}

static hs_status rows_run(const hs_call *call, hs_error *err)
{
    for (size_t row = 0; row < hs_split_rows_in_use(call) && !hs_team_cancelled(&call->team); row++) {
        hs_tensor tensors[4];
        const hs_call ordinary = hs_split_rows(call, row, 1, call->scratch, tensors);

        HS_TRY(ordinary.op->run(&ordinary, err));
    }
    return HS_OK;
}

const hs_op hs_op_quantize_split_rows = {
    .name = "QuantizeSplitRows",
    .inputs = {.min = 1, .max = 2, .indexes = HS_BIT(1)},
    .dtypes = HS_BIT(HS_F32),
    .result_dtypes = rows_dtypes,
    .attrs_size = sizeof(hs_split_attrs),
    .attrs = split_attrs,
    .infer = rows_infer,
    .run = rows_run,
    .scratch_bytes = rows_scratch_bytes,
};
