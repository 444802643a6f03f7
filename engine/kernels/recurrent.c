/* recurrent.c - RNN, GRU and LSTM, a step at a time.
 *
 * Each gate's weights are a matrix of their own, and all are cut into the same panels. A unit of work is one
 * panel of hidden units, in every gate, for a few sequences. A thread can therefore finish those hidden units
 * by itself, and keeps its share of the weights in its cache from step to step. */
#include "engine/ops/recurrent.h"

#include <math.h>

#include "engine/base/block.h"
#include "engine/kernels/gates.h"
#include "engine/kernels/gemm.h"

enum {
    BLOCK_ROWS = 4 * HS_TILE_ROWS
};

typedef struct recurrent_params {
    hs_recurrence sizes;
    hs_panels weights;
    size_t row_blocks, widest;   /* of the batch; floats across a panel */
    bool is_packed;              /* else each run packs the weights into the scratch */
    size_t states_at, packed_at; /* in the scratch, in floats; it starts with each thread's sums */
} recurrent_params;
HS_CHECK_PARAMS(recurrent_params);

typedef struct job {
    const hs_call *call;
    const float *weights;
    hs_gates gates;
    size_t step;
} job;

/* A unit of work. Its sums are [gates][BLOCK_ROWS][widest], with one spare row after them. */
typedef struct block {
    size_t direction, panel, start, columns, rows;
    hs_recurrent_step moments[BLOCK_ROWS];
    float *sums;
} block;

static size_t sums_floats(const recurrent_params *params)
{
    return hs_round_up((HS_MOST_GATES * BLOCK_ROWS + 1) * params->widest, HS_CACHE_LINE / sizeof(float));
}

static void multiply(const job *work, const block *unit)
{
    const hs_call *call = work->call;
    const recurrent_params *params = call->params;
    const float *bias = hs_optional_data(call, HS_RECURRENT_BIAS_INPUT), *states[BLOCK_ROWS];
    const size_t first = work->gates.pass == HS_GRU_CANDIDATE_PASS ? HS_GRU_CANDIDATE : 0;
    const size_t end = work->gates.pass == HS_GRU_GATES_PASS ? HS_GRU_CANDIDATE : params->sizes.gates;

    for (size_t i = 0; i < unit->rows; i++) {
        const hs_recurrent_step *now = &unit->moments[i];

        states[i] = work->gates.pass == HS_GRU_CANDIDATE_PASS
                        ? work->gates.resets + now->state
                        : (const float *)now->before->data + now->before_at;
    }
    for (size_t gate = first; gate < end; gate++) {
        const size_t matrix = unit->direction * params->sizes.gates + gate;
        hs_gemm_tile tile = {
            .columns = unit->columns,
            .a = states,
            .offsets = &(size_t){0},
            .segments = 1,
            .length = params->sizes.hidden,
            .b = work->weights + hs_panel_offset(&params->weights, matrix, unit->panel),
            .y = unit->sums + gate * BLOCK_ROWS * params->widest,
            .y_stride = params->widest,
            .finish = {.bias = bias ? bias + matrix * params->sizes.hidden + unit->start : NULL,
                       .addend = NULL,
                       .low = -INFINITY,
                       .high = INFINITY}};

        hs_multiply_rows(call->isa, &tile, unit->rows, NULL, NULL);
    }
}

static void finish_rows(const job *work, const block *unit)
{
    const size_t widest = ((const recurrent_params *)work->call->params)->widest;
    hs_gate_sums sums = {.direction = unit->direction,
                         .start = unit->start,
                         .count = unit->columns,
                         .first = unit->sums,
                         .apart = BLOCK_ROWS * widest,
                         .spare = unit->sums + HS_MOST_GATES * BLOCK_ROWS * widest};

    for (size_t i = 0; i < unit->rows; i++, sums.first += widest)
        hs_finish_gates(&work->gates, &unit->moments[i], &sums);
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const recurrent_params *params = work->call->params;
    block unit;

    unit.sums = (float *)work->call->scratch + (size_t)thread * sums_floats(params);
    for (size_t done = 0; done < end - begin; done++) {
        /* Back and forth, so that a step starts on the weights that the last one left in the cache. */
        const size_t index = work->step % 2 ? end - 1 - done : begin + done;
        const size_t first = index % params->row_blocks * BLOCK_ROWS;

        unit.direction = index / params->row_blocks / params->weights.count;
        unit.panel = index / params->row_blocks % params->weights.count;
        unit.start = hs_panel_start(&params->weights, unit.panel);
        unit.columns =
            HS_MIN(hs_panel_start(&params->weights, unit.panel + 1), params->sizes.hidden) - unit.start;
        unit.rows = 0;
        for (size_t sequence = first; sequence < HS_MIN(first + BLOCK_ROWS, params->sizes.batch); sequence++)
            unit.rows += hs_recurrence_step(work->call, work->step, unit.direction, sequence,
                                            &unit.moments[unit.rows]);
        if (unit.rows > 0)
            multiply(work, &unit);
        finish_rows(work, &unit);
    }
}

static const float *packed_weights(const hs_call *call)
{
    const recurrent_params *params = call->params;
    const hs_panels *layout = &params->weights;
    const float *given = call->in[HS_RECURRENCE_INPUT].data;
    float *packed = (float *)call->scratch + params->packed_at;

    if (params->is_packed)
        return given;
    for (size_t matrix = 0; matrix < layout->matrices; matrix++)
        for (size_t panel = 0; panel < layout->count; panel++)
            hs_panel_pack(layout, matrix, panel, given, packed + hs_panel_offset(layout, matrix, panel));
    return packed;
}

static hs_status recurrent_run(const hs_call *call, hs_error *err)
{
    const recurrent_params *params = call->params;
    const hs_recurrence *sizes = &params->sizes;
    const size_t units = sizes->directions * params->weights.count * params->row_blocks;
    /* As for any product. */
    const double unit_ns = 100 + (double)(sizes->gates * sizes->hidden * params->widest) *
                                     (0.1 + 0.01 * (double)HS_MIN(sizes->batch, BLOCK_ROWS));
    job work = {.call = call,
                .weights = packed_weights(call),
                .gates = hs_gates_of(call, (float *)call->scratch + params->states_at)};

    HS_TRY(hs_recurrence_start(call, err));
    for (; work.step < sizes->steps && !hs_team_cancelled(&call->team); work.step++) {
        if (work.gates.resets) {
            work.gates.pass = HS_GRU_GATES_PASS;
            hs_parallel_for(&call->team, units, unit_ns, units_range, &work);
            work.gates.pass = HS_GRU_CANDIDATE_PASS;
        }
        hs_parallel_for(&call->team, units, unit_ns, units_range, &work);
    }
    hs_recurrence_finish(call);
    return HS_OK;
}

static bool recurrent_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (!hs_is_recurrent(call->op) || call->in[HS_RECURRENCE_INPUT].dtype != HS_F32)
        return false;

    const hs_gemm_loops *loops = call->isa->gemm;
    const hs_recurrence sizes = hs_call_recurrence(call);
    recurrent_params *params = (recurrent_params *)plan->params;

    *params = (recurrent_params){
        .sizes = sizes,
        .weights = {.matrices = sizes.directions * sizes.gates,
                    .taps = 1,
                    .depth = sizes.hidden,
                    .columns = sizes.hidden,
                    .depth_stride = 1,
                    .column_stride = sizes.hidden},
        .row_blocks = hs_divide_up(sizes.batch, BLOCK_ROWS),
        .widest = HS_MIN(loops->lanes * loops->panel_vectors, hs_round_up(sizes.hidden, loops->lanes)),
        .is_packed = constants & HS_BIT(HS_RECURRENCE_INPUT)};
    hs_panels_cut(&params->weights, loops->lanes, loops->panel_vectors);
    params->states_at = sums_floats(params) * (size_t)call->team.threads;
    params->packed_at = params->states_at + hs_gates_room(call);
    plan->scratch_bytes = params->packed_at * sizeof(float);
    if (params->is_packed)
        hs_plan_panels(plan, HS_RECURRENCE_INPUT, &params->weights);
    else
        plan->scratch_bytes += hs_panel_offset(&params->weights, params->weights.matrices, 0) * sizeof(float);
    return true;
}

const hs_kernel hs_kernel_recurrent = {.name = "recurrent",
                                       .params_size = sizeof(recurrent_params),
                                       .prepare = recurrent_prepare,
                                       .run = recurrent_run};
