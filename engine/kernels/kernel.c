#include "engine/kernels/kernel.h"

#include "engine/base/block.h"

static bool reference_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    plan->scratch_bytes = call->op->scratch_bytes ? call->op->scratch_bytes(call) : 0;
    return true;
}

static hs_status reference_run(const hs_call *call, hs_error *err)
{
    return call->op->run(call, err);
}

const hs_kernel hs_kernel_reference = {
    .name = "reference", .params_size = 0, .prepare = reference_prepare, .run = reference_run};

/* The first to accept a call gets it. */
static const hs_kernel *const fast_kernels[] = {
    /* Elementwise */
    &hs_kernel_unary,
    &hs_kernel_map,
    &hs_kernel_chain,
    &hs_kernel_quantize,
    &hs_kernel_table_lookup,
    &hs_kernel_byte_arithmetic,
    &hs_kernel_fixed_point,
    /* Movement */
    &hs_kernel_concat,
    &hs_kernel_strided,
    &hs_kernel_scatter,
    /* Along axes */
    &hs_kernel_reduce,
    &hs_kernel_arg,
    &hs_kernel_suppress,
    &hs_kernel_softmax,
    &hs_kernel_layer_norm,
    &hs_kernel_quantize_rows,
    &hs_kernel_split_rows,
    /* Products */
    &hs_kernel_matmul,
    &hs_kernel_wide_matmul,
    &hs_kernel_attention,
    &hs_kernel_recurrent_products,
    &hs_kernel_recurrent,
    &hs_kernel_ragged,
    &hs_kernel_ragged_attention,
    &hs_kernel_ragged_integer,
    /* Windows */
    &hs_kernel_byte_pool,
    &hs_kernel_separable,
    &hs_kernel_stencil,
    &hs_kernel_winograd,
    &hs_kernel_winograd_wide,
    &hs_kernel_winograd_axis,
    &hs_kernel_tapwise,
    &hs_kernel_conv,
    &hs_kernel_overlap_add,
    /* Products of 8-bit integers */
    &hs_kernel_integer_matmul,
    &hs_kernel_integer_depthwise,
    &hs_kernel_integer_winograd,
    &hs_kernel_integer_conv,
    /* Interpolation */
    &hs_kernel_blend,
    &hs_kernel_region_pool,
    /* Decisions */
    &hs_kernel_forest,
};

static bool has_empty_input(const hs_call *call)
{
    for (int i = 0; i < call->input_count; i++)
        if (hs_has_input(call, i) && hs_shape_count(&call->in[i].shape) == 0)
            return true;
    return false;
}

void hs_plan_call(const hs_call *call, unsigned constants, hs_plan *out)
{
    const bool is_plain = has_empty_input(call) || hs_isa_is_reference();

    for (size_t i = 0; i < HS_COUNT_OF(fast_kernels) && !is_plain; i++) {
        *out = (hs_plan){.kernel = fast_kernels[i]};
        if (out->kernel->prepare(call, constants, out))
            return;
    }
    *out = (hs_plan){.kernel = &hs_kernel_reference};
    reference_prepare(call, constants, out);
}

hs_status hs_evaluate(const hs_call *call, hs_error *err)
{
    hs_call planned = *call;
    hs_plan plan;

    hs_plan_call(call, 0, &plan);
    planned.params = plan.params;
    planned.scratch = hs_block_alloc(plan.scratch_bytes);

    hs_status status = planned.scratch ? plan.kernel->run(&planned, err) : hs_out_of_memory(err);

    hs_block_free(planned.scratch, plan.scratch_bytes);
    return status;
}
