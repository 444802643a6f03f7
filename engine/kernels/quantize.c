/* quantize.c - drives the loops that quantise and dequantise. */
#include "engine/ops/quantize.h"
#include "engine/kernels/integer_isa.h"
#include "engine/kernels/kernel.h"

typedef struct quantize_params {
    hs_quantize_fn *loop;
    hs_scaling scaling;
    bool varies; /* from each element to the next */
} quantize_params;
HS_CHECK_PARAMS(quantize_params);

/* How many elements from this one share a scale, or have scales that lie side by side. */
static size_t run_length(const quantize_params *params, size_t element)
{
    const hs_fibers *fibers = &params->scaling.fibers;
    const size_t row = element / fibers->inner % fibers->length, block = params->scaling.block;

    if (params->varies)
        return fibers->inner > 1 ? fibers->inner - element % fibers->inner : fibers->length - row;
    return HS_MIN(block - row % block, fibers->length - row) * fibers->inner - element % fibers->inner;
}

static void *element_at(const hs_tensor *tensor, size_t index)
{
    return (char *)tensor->data + index * hs_dtype_size(tensor->dtype);
}

static void quantize_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const quantize_params *params = call->params;

    (void)thread;
    for (size_t count; begin < end; begin += count) {
        const size_t at = hs_scale_index(&params->scaling, begin);

        count = HS_MIN(end - begin, run_length(params, begin));
        params->loop(count, element_at(&call->in[0], begin), element_at(&call->in[1], at),
                     element_at(&call->in[2], at), params->varies, element_at(&call->out[0], begin));
    }
}

static hs_status quantize_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[0].shape), 0.2, quantize_range, call);
    return HS_OK;
}

static bool quantize_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    quantize_params *params = (quantize_params *)plan->params;
    const hs_scaling *scaling = &params->scaling;

    (void)constants;
    if (hs_quantizes(call->op) && !((const hs_quantize_attrs *)call->attrs)->precision)
        params->loop = call->isa->quantize->to[call->out[0].dtype];
    else if (hs_dequantizes(call->op) && call->in[2].dtype == call->in[0].dtype)
        params->loop = call->isa->quantize->from[call->in[0].dtype];
    if (!params->loop)
        return false;
    params->scaling = hs_call_scaling(call);
    params->varies = scaling->fibers.inner > 1 ? scaling->inner_stride > 0
                                               : scaling->block == 1 && scaling->block_stride > 0;
    return true;
}

const hs_kernel hs_kernel_quantize = {.name = "quantize",
                                      .params_size = sizeof(quantize_params),
                                      .prepare = quantize_prepare,
                                      .run = quantize_run};

/* Rows. The parameter is their length. */

static void rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const size_t length = *(const size_t *)call->params;

    (void)thread;
    for (size_t row = begin; row < end; row++) {
        const float *x = element_at(&call->in[0], row * length);
        float *scale = element_at(&call->out[1], row);
        int8_t *zero = element_at(&call->out[2], row);

        *scale = hs_fit_int8(call->isa->axis->reduce_row(HS_REDUCE_MIN, length, x),
                             call->isa->axis->reduce_row(HS_REDUCE_MAX, length, x), zero);
        call->isa->quantize->to[HS_I8](length, x, scale, zero, false,
                                       element_at(&call->out[0], row * length));
    }
}

static hs_status rows_run(const hs_call *call, hs_error *err)
{
    const size_t length = *(const size_t *)call->params;

    (void)err;
    hs_parallel_for(&call->team, hs_shape_count(&call->out[1].shape), 30 + 0.4 * (double)length, rows_range,
                    call);
    return HS_OK;
}

static bool rows_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_quantize_rows)
        return false;
    *(size_t *)plan->params = hs_span(&call->in[0].shape, hs_call_axis(call), call->in[0].shape.rank);
    return true;
}

const hs_kernel hs_kernel_quantize_rows = {
    .name = "quantize", .params_size = sizeof(size_t), .prepare = rows_prepare, .run = rows_run};
