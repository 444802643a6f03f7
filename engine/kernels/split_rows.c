/* split_rows.c - QuantizeSplitRows: a few rows at a time are split into the cache, and quantised from there.
 */
#include "engine/base/block.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/outliers.h"

enum {
    BLOCK_FLOATS = 4096
};

static size_t row_length(const hs_call *call)
{
    return (size_t)call->out[0].shape.dims[call->out[0].shape.rank - 1];
}

static size_t block_bytes(const hs_call *call)
{
    return hs_round_up(HS_MAX(row_length(call), BLOCK_FLOATS) * sizeof(float), HS_CACHE_LINE);
}

static void rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    float *buffer = (float *)((char *)call->scratch + (size_t)thread * block_bytes(call));
    hs_plan plan = {.kernel = &hs_kernel_quantize_rows};
    hs_error unused;

    for (size_t count; begin < end; begin += count) {
        hs_tensor tensors[4];

        count = HS_MIN(end - begin, HS_MAX(BLOCK_FLOATS / row_length(call), 1));

        hs_call ordinary = hs_split_rows(call, begin, count, buffer, tensors);

        plan.kernel->prepare(&ordinary, 0, &plan);
        ordinary.params = plan.params;
        (void)plan.kernel->run(&ordinary, &unused);
    }
}

static hs_status split_run(const hs_call *call, hs_error *err)
{
    (void)err;
    hs_parallel_for(&call->team, hs_split_rows_in_use(call), 30 + 0.15 * (double)row_length(call), rows_range,
                    call);
    return HS_OK;
}

static bool split_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_quantize_split_rows)
        return false;
    plan->scratch_bytes = block_bytes(call) * (size_t)call->team.threads;
    return true;
}

const hs_kernel hs_kernel_split_rows = {
    .name = "quantize", .params_size = 0, .prepare = split_prepare, .run = split_run};
