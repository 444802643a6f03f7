/* ragged.c - RaggedMatMul and RaggedLayerNorm. Each run plans the ordinary op's kernel again for the rows in
 * use, which takes next to no time and allocates nothing. The packed weights do not depend on the rows. */
#include "engine/ops/ragged.h"
#include "engine/kernels/kernel.h"

static const hs_kernel *ordinary_kernel(const hs_call *call)
{
    return call->op == &hs_op_ragged_matmul ? &hs_kernel_matmul : &hs_kernel_layer_norm;
}

static bool ragged_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if ((call->op != &hs_op_ragged_matmul && call->op != &hs_op_ragged_layer_norm) ||
        !(constants & HS_BIT(HS_WEIGHTS_INPUT)))
        return false;

    hs_tensor tensors[HS_RAGGED_CALL_TENSORS];
    const hs_call ordinary = hs_ragged_rows_call(call, (size_t)call->in[0].shape.dims[0], tensors);

    return ordinary_kernel(call)->prepare(&ordinary, HS_BIT(HS_WEIGHTS_INPUT), plan);
}

static hs_status ragged_run(const hs_call *call, hs_error *err)
{
    if (hs_ragged_count(call) == 0)
        return HS_OK;

    hs_tensor tensors[HS_RAGGED_CALL_TENSORS];
    hs_call ordinary = hs_ragged_rows_call(call, hs_ragged_count(call), tensors);
    hs_plan plan = {.kernel = ordinary_kernel(call)};

    plan.kernel->prepare(&ordinary, HS_BIT(HS_WEIGHTS_INPUT), &plan);
    ordinary.params = plan.params;
    return plan.kernel->run(&ordinary, err);
}

const hs_kernel hs_kernel_ragged = {
    .name = "ragged", .params_size = 0, .prepare = ragged_prepare, .run = ragged_run};
