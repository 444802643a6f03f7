/* recurrent_products.c - a recurrent layer whose every step is one ordinary product, and then the gates. That
 * suits 8-bit weights, and a batch that is large enough for the product's own blocking to pay. */
#include <assert.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/gates.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"

enum {
    LEAST_FLOAT_BATCH = 16
};

/* What one step needs: each sequence's state, perhaps rounded to bytes, times the weights. */
typedef struct job {
    hs_tensor states, bytes[3], operands[HS_INTEGER_INPUTS], sums;
    hs_call rounding, product;
    float *room, *spares;
    size_t own_bytes; /* at the start of the scratch. The two calls have the rest. */
    hs_gates gates;
    size_t step;
} job;

static bool is_quantized(const hs_call *call)
{
    return hs_has_input(call, HS_RECURRENCE_SCALE_INPUT);
}

static hs_tensor take(const hs_call *call, job *work, hs_dtype dtype, size_t rows, size_t columns)
{
    const hs_tensor tensor = {.dtype = dtype,
                              .shape = {2, {(int64_t)rows, (int64_t)columns}},
                              .data = call->scratch ? (char *)call->scratch + work->own_bytes : NULL};

    work->own_bytes += hs_round_up(hs_tensor_bytes(&tensor), HS_CACHE_LINE);
    return tensor;
}

static void describe(const hs_call *call, job *work)
{
    static const hs_matmul_attrs by_rows = {.transpose_b = true};
    static const hs_axis_attrs each_row = {1};
    const hs_recurrence sizes = hs_call_recurrence(call);
    const size_t width = sizes.gates * sizes.hidden;
    hs_tensor *in = work->operands;

    *work = (job){.product = *call};
    work->states = in[0] = take(call, work, HS_F32, sizes.batch, sizes.hidden);
    work->sums = take(call, work, HS_F32, sizes.batch, width);
    work->room = take(call, work, HS_F32, 1, hs_gates_room(call)).data;
    work->spares = take(call, work, HS_F32, sizes.batch, sizes.hidden).data;
    in[HS_WEIGHTS_INPUT] = call->in[HS_RECURRENCE_INPUT];
    in[HS_WEIGHTS_INPUT].shape = (hs_shape){2, {(int64_t)width, (int64_t)sizes.hidden}};
    if (hs_has_input(call, HS_RECURRENT_BIAS_INPUT)) {
        in[HS_BIAS_INPUT] = call->in[HS_RECURRENT_BIAS_INPUT];
        in[HS_BIAS_INPUT].shape = (hs_shape){1, {(int64_t)width}};
    }
    if (is_quantized(call)) {
        work->bytes[0] = in[0] = take(call, work, HS_I8, sizes.batch, sizes.hidden);
        work->bytes[1] = in[HS_ROW_SCALE_INPUT] = take(call, work, HS_F32, sizes.batch, 1);
        work->bytes[2] = in[HS_ZERO_INPUT] = take(call, work, HS_I8, sizes.batch, 1);
        in[HS_SCALE_INPUT] = call->in[HS_RECURRENCE_SCALE_INPUT];
        if (hs_has_input(call, HS_RECURRENCE_ZERO_INPUT))
            in[HS_WEIGHTS_ZERO_INPUT] = call->in[HS_RECURRENCE_ZERO_INPUT];
    }
    work->product.op = is_quantized(call) ? &hs_op_integer_matmul : &hs_op_matmul;
    work->product.attrs = &by_rows;
    work->product.in = in;
    work->product.input_count = is_quantized(call) ? HS_INTEGER_INPUTS : HS_EPILOGUE_INPUTS;
    work->product.out = &work->sums;
    work->product.output_count = 1;
    work->product.scratch = call->scratch ? (char *)call->scratch + work->own_bytes : NULL;

    work->rounding = work->product;
    work->rounding.op = &hs_op_quantize_rows;
    work->rounding.attrs = &each_row;
    work->rounding.in = &work->states;
    work->rounding.input_count = 1;
    work->rounding.out = work->bytes;
    work->rounding.output_count = HS_COUNT_OF(work->bytes);
}

static void gather_states(const hs_call *call, const job *work)
{
    const size_t hidden = work->gates.hidden;
    float *to = work->states.data;
    hs_recurrent_step now;

    for (int64_t sequence = 0; sequence < work->states.shape.dims[0]; sequence++, to += hidden)
        if (hs_recurrence_step(call, work->step, 0, (size_t)sequence, &now))
            memcpy(to, (const float *)now.before->data + now.before_at, hidden * sizeof *to);
        else
            memset(to, 0, hidden * sizeof *to);
}

static void gates_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const size_t hidden = work->gates.hidden, width = (size_t)work->sums.shape.dims[1];
    hs_recurrent_step now;

    (void)thread;
    for (size_t sequence = begin; sequence < end; sequence++)
        if (hs_recurrence_step(work->gates.call, work->step, 0, sequence, &now))
            hs_finish_gates(&work->gates, &now,
                            &(hs_gate_sums){.count = hidden,
                                            .first = (float *)work->sums.data + sequence * width,
                                            .apart = hidden,
                                            .spare = work->spares + sequence * hidden});
}

/* The two calls are planned again in each run, since their plans would not fit in this kernel's own. */
static hs_status products_run(const hs_call *call, hs_error *err)
{
    const hs_recurrence sizes = hs_call_recurrence(call);
    hs_plan rounding, product;
    job work;

    assert(call->scratch);
    describe(call, &work);
    work.gates = hs_gates_of(call, work.room);
    if (is_quantized(call))
        hs_plan_call(&work.rounding, 0, &rounding);
    hs_plan_call(&work.product, HS_BIT(HS_WEIGHTS_INPUT), &product);
    work.rounding.params = rounding.params;
    work.product.params = product.params;
    HS_TRY(hs_recurrence_start(call, err));
    for (; work.step < sizes.steps && !hs_team_cancelled(&call->team); work.step++) {
        gather_states(call, &work);
        if (is_quantized(call))
            HS_TRY(rounding.kernel->run(&work.rounding, err));
        HS_TRY(product.kernel->run(&work.product, err));
        hs_parallel_for(&call->team, sizes.batch, 0.5 * (double)(sizes.gates * sizes.hidden), gates_range,
                        &work);
    }
    hs_recurrence_finish(call);
    return HS_OK;
}

static bool products_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    _Static_assert((int)HS_RECURRENCE_INPUT == (int)HS_WEIGHTS_INPUT, "the product's plan names the input");
    if (!hs_is_recurrent(call->op) || call->in[0].dtype != HS_F32 || hs_resets_state(call->op, call->attrs) ||
        !(constants & HS_BIT(HS_RECURRENCE_INPUT)))
        return false;

    const hs_recurrence sizes = hs_call_recurrence(call);
    const hs_kernel *self = plan->kernel;
    hs_plan rounding = {0};
    job work;

    if (sizes.directions > 1 || (!is_quantized(call) && sizes.batch < LEAST_FLOAT_BATCH))
        return false;
    describe(call, &work);
    if (is_quantized(call))
        hs_plan_call(&work.rounding, 0, &rounding);
    hs_plan_call(&work.product, HS_BIT(HS_WEIGHTS_INPUT), plan);
    for (int i = 0; i < plan->form_count; i++)
        if (plan->forms[i].destination) /* it is among parameters that are not kept */
            return false;
    plan->kernel = self;
    plan->scratch_bytes = work.own_bytes + HS_MAX(plan->scratch_bytes, rounding.scratch_bytes);
    plan->may_overwrite = plan->pitched_inputs = 0;
    plan->pitched_output = false;
    return true;
}

const hs_kernel hs_kernel_recurrent_products = {
    .name = "recurrent products", .params_size = 0, .prepare = products_prepare, .run = products_run};
