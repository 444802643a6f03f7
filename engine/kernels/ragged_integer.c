/* ragged_integer.c - RaggedIntegerMatMul, which is planned again in each run as in ragged.c. */
#include "engine/kernels/kernel.h"
#include "engine/ops/integer_layers.h"

static const hs_kernel *const ordinary_kernel = &hs_kernel_integer_matmul;

static bool ragged_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (call->op != &hs_op_ragged_integer_matmul || !(constants & HS_BIT(HS_WEIGHTS_INPUT)))
        return false;

    hs_tensor tensors[HS_RAGGED_INTEGER_TENSORS];
    const hs_call ordinary = hs_ragged_integer_call(call, (size_t)call->in[0].shape.dims[0], tensors);

    return ordinary_kernel->prepare(&ordinary, HS_BIT(HS_WEIGHTS_INPUT), plan);
}

static hs_status ragged_run(const hs_call *call, hs_error *err)
{
    if (hs_ragged_integer_count(call) == 0)
        return HS_OK;

    hs_tensor tensors[HS_RAGGED_INTEGER_TENSORS];
    hs_call ordinary = hs_ragged_integer_call(call, hs_ragged_integer_count(call), tensors);
    hs_plan plan = {.kernel = ordinary_kernel};

    plan.kernel->prepare(&ordinary, HS_BIT(HS_WEIGHTS_INPUT), &plan);
    ordinary.params = plan.params;
    return plan.kernel->run(&ordinary, err);
}

const hs_kernel hs_kernel_ragged_integer = {
    .name = "ragged", .params_size = 0, .prepare = ragged_prepare, .run = ragged_run};
