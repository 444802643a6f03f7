/* ragged_attention.c - RaggedAttention. The threads share out the heads of all the sequences. */
#include <string.h>

#include "engine/kernels/attention_isa.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/ragged.h"

typedef struct ragged_attention_params {
    size_t size, thread_floats;
} ragged_attention_params;

static void heads_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_ragged_attention_attrs *attrs = call->attrs;
    const ragged_attention_params *params = call->params;
    const int32_t *offsets = call->in[HS_RAGGED_OFFSETS_INPUT].data;
    const float *bias = hs_optional_data(call, HS_RAGGED_BIAS_INPUT);
    const size_t heads = (size_t)attrs->heads, stride = heads * params->size,
                 reach = (size_t)attrs->longest - 1;

    for (size_t item = begin; item < end; item++) {
        const size_t sequence = item / heads, head = item % heads;
        const size_t length = (size_t)(offsets[sequence + 1] - offsets[sequence]);
        const size_t keys_at = (size_t)offsets[sequence] * stride + head * params->size;
        const size_t queries_at = attrs->has_first_queries_only ? item * params->size : keys_at;

        if (length == 0)
            continue;
        call->isa->attention->attend(
            &(hs_attention_head){.queries = attrs->has_first_queries_only ? 1 : length,
                                 .keys = length,
                                 .size = params->size,
                                 .q = (const float *)call->in[0].data + queries_at,
                                 .k = (const float *)call->in[1].data + keys_at,
                                 .v = (const float *)call->in[2].data + keys_at,
                                 .y = (float *)call->out[0].data + queries_at,
                                 .stride = stride,
                                 .scale = attrs->scale,
                                 .bias = bias ? bias + head * (2 * reach + 1) + reach : NULL,
                                 .scratch = (float *)call->scratch + (size_t)thread * params->thread_floats},
            call->isa->axis);
    }
}

static hs_status ragged_attention_run(const hs_call *call, hs_error *err)
{
    const hs_ragged_attention_attrs *attrs = call->attrs;
    const ragged_attention_params *params = call->params;
    const int32_t *offsets = call->in[HS_RAGGED_OFFSETS_INPUT].data;
    const double score_ns = 0.1 + 0.02 * (double)params->size;
    size_t used = 0;
    double scores = 0;

    (void)err;
    if (attrs->has_first_queries_only)
        memset(call->out[0].data, 0, hs_tensor_bytes(call->out));
    for (size_t i = 1; i < hs_shape_count(&call->in[HS_RAGGED_OFFSETS_INPUT].shape); i++) {
        const double length = offsets[i] - offsets[i - 1];

        used = length > 0 ? i : used;
        scores += length * (HS_MOST_LANES + (attrs->has_first_queries_only ? 0 : length));
    }
    if (used > 0)
        hs_parallel_for(&call->team, used * (size_t)attrs->heads, 100 + score_ns * scores / (double)used,
                        heads_range, call);
    return HS_OK;
}

static bool ragged_attention_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_ragged_attention)
        return false;

    const hs_ragged_attention_attrs *attrs = call->attrs;
    const int64_t *keys = call->in[1].shape.dims;
    ragged_attention_params *params = (ragged_attention_params *)plan->params;

    params->size = (size_t)(keys[1] / attrs->heads);
    params->thread_floats =
        call->isa->attention->scratch_floats((size_t)HS_MIN(attrs->longest, keys[0]), params->size);
    plan->scratch_bytes = params->thread_floats * sizeof(float) * (size_t)call->team.threads;
    return true;
}

const hs_kernel hs_kernel_ragged_attention = {.name = "ragged_attention",
                                              .params_size = sizeof(ragged_attention_params),
                                              .prepare = ragged_attention_prepare,
                                              .run = ragged_attention_run};
