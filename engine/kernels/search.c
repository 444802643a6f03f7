/* search.c - drives the loops of ArgMax, ArgMin and non-maximum suppression. */
#include "engine/kernels/kernel.h"
#include "engine/kernels/search_isa.h"
#include "engine/ops/axes.h"

static void arg_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers *fibers = call->params;
    const bool are_rows = fibers->inner == 1;
    hs_arg_search search = {.length = fibers->length,
                            .fiber_stride = are_rows ? fibers->length : 1,
                            .stride = fibers->inner,
                            .finds_least = call->op == &hs_op_arg_min,
                            .last_of_ties = ((const hs_arg_attrs *)call->attrs)->last_of_ties};

    for (; begin < end; begin += search.fibers) {
        search.fibers = are_rows ? end - begin : hs_adjacent_fibers(fibers, begin, end);
        search.x = (const float *)call->in[0].data + hs_fiber_start(fibers, begin);
        search.y = (int64_t *)call->out[0].data + begin;
        if (!(are_rows ? call->isa->search->arg_of_rows : call->isa->search->arg_of_columns)(&search))
            hs_arg_range(call, begin, begin + search.fibers, thread);
    }
}

static hs_status arg_run(const hs_call *call, hs_error *err)
{
    const hs_fibers *fibers = call->params;

    (void)err;
    hs_parallel_for(&call->team, fibers->outer * fibers->inner, 2 + 0.1 * (double)fibers->length, arg_range,
                    call);
    return HS_OK;
}

static bool arg_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    hs_fibers *fibers = (hs_fibers *)plan->params;

    (void)constants;
    if ((call->op != &hs_op_arg_max && call->op != &hs_op_arg_min) || call->in[0].dtype != HS_F32)
        return false;
    *fibers = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    return fibers->length <= INT32_MAX;
}

const hs_kernel hs_kernel_arg = {
    .name = "search", .params_size = sizeof(hs_fibers), .prepare = arg_prepare, .run = arg_run};

static hs_status suppress_run(const hs_call *call, hs_error *err)
{
    return hs_suppress(call, call->isa->search->overlaps_any, err);
}

static bool suppress_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    return call->op == &hs_op_suppress && hs_kernel_reference.prepare(call, constants, plan);
}

const hs_kernel hs_kernel_suppress = {
    .name = "search", .params_size = 0, .prepare = suppress_prepare, .run = suppress_run};
