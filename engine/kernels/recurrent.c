/* recurrent.c - RNN, GRU and LSTM, a step at a time.
 *
 * Each gate's weights are a matrix of their own, and all are cut into the same panels. A unit of work is one
 * panel of hidden units, in every gate, for a few sequences. A thread can therefore finish those hidden units
 * by itself, and keeps its share of the weights in its cache from step to step. */
#include "engine/ops/recurrent.h"

#include <math.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/gemm.h"
#include "engine/kernels/recurrent_isa.h"

enum {
    BLOCK_ROWS = 4 * HS_TILE_ROWS
};

typedef struct recurrent_params {
    hs_recurrence sizes;
    hs_panels weights;
    size_t row_blocks, widest;   /* of the batch; floats across a panel */
    bool is_packed;              /* else each run packs the weights into the scratch */
    bool is_usual;               /* its gates have a loop of their own */
    size_t states_at, packed_at; /* in the scratch, in floats; it starts with each thread's sums */
} recurrent_params;
HS_CHECK_PARAMS(recurrent_params);

/* A GRU that resets its state needs all of the reset gate before any of the candidate, so two passes. */
typedef enum pass {
    WHOLE_STEP,
    GRU_GATES,
    GRU_CANDIDATE
} pass;

typedef struct job {
    const hs_call *call;
    const float *weights;
    float *updates, *resets; /* between a GRU's passes, laid out as the hidden state */
    size_t step;
    pass pass;
} job;

/* One panel of one sequence, for gates of any kind. */
typedef struct row {
    hs_gate_row at;
    const hs_call *call;
    const hs_gate_function *functions;
    const float *peepholes;
    float *spare;
} row;

static void combine(const row *r, hs_binary kind, const float *x, const float *y, float *out)
{
    r->call->isa->map->binary[kind][HS_F32](r->at.count, (const void *[]){x, y}, out);
}

static void apply(const row *r, const hs_gate_function *function, const float *x, float *y)
{
    hs_unary_fn *loop = function->kind < HS_UNARY_COUNT ? r->call->isa->unary->of[function->kind] : NULL;

    if (loop)
        loop(1, r->at.count, 0, x, y, &function->attrs);
    else
        for (size_t i = 0; i < r->at.count; i++)
            y[i] = (float)hs_gate_apply(function, x[i]);
}

/* Turns a gate's recurrent sum into its value, in place. */
static float *open_gate(const row *r, int function, size_t gate)
{
    const float clip = ((const hs_recurrent_attrs *)r->call->attrs)->clip;
    float *sum = r->at.sums[gate];

    combine(r, HS_ADD, sum, r->at.projected + gate * r->at.hidden, sum);
    if (clip < INFINITY)
        apply(r, &(hs_gate_function){.kind = HS_CLIP, .attrs = {.alpha = -clip, .beta = clip}}, sum, sum);
    apply(r, &r->functions[function], sum, sum);
    return sum;
}

/* out = from + share * (to - from) */
static void mix(const row *r, const float *from, const float *to, const float *share, float *out)
{
    combine(r, HS_SUB, to, from, r->spare);
    combine(r, HS_MUL, r->spare, share, r->spare);
    combine(r, HS_ADD, r->spare, from, out);
}

static float *open_peeping_gate(const row *r, size_t gate)
{
    if (r->peepholes) {
        combine(r, HS_MUL, r->peepholes + gate * r->at.hidden, r->at.cell, r->spare);
        combine(r, HS_ADD, r->at.sums[gate], r->spare, r->at.sums[gate]);
    }
    return open_gate(r, HS_OF_GATES, gate);
}

static void finish_lstm(const row *r)
{
    float *input = open_peeping_gate(r, HS_INPUT_GATE),
          *candidate = open_gate(r, HS_OF_CANDIDATE, HS_LSTM_CANDIDATE);

    if (((const hs_recurrent_attrs *)r->call->attrs)->couples_gates) {
        mix(r, r->at.cell, candidate, input, r->at.cell);
    } else {
        combine(r, HS_MUL, open_peeping_gate(r, HS_FORGET_GATE), r->at.cell, r->at.cell);
        combine(r, HS_MUL, input, candidate, candidate);
        combine(r, HS_ADD, r->at.cell, candidate, r->at.cell);
    }
    apply(r, &r->functions[HS_OF_CELL], r->at.cell, candidate);
    combine(r, HS_MUL, open_peeping_gate(r, HS_OUTPUT_GATE), candidate, r->at.after);
}

static void finish_gru(const job *work, const row *r)
{
    float *update = r->at.update, *candidate = r->at.sums[HS_GRU_CANDIDATE];

    if (work->pass != GRU_CANDIDATE) {
        const float *reset = open_gate(r, HS_OF_GATES, HS_RESET_GATE);

        memcpy(update, open_gate(r, HS_OF_GATES, HS_UPDATE_GATE), r->at.count * sizeof *update);
        if (work->pass == GRU_GATES) {
            combine(r, HS_MUL, reset, r->at.before, r->at.reset);
            return;
        }
        combine(r, HS_MUL, reset, candidate, candidate);
    }
    mix(r, open_gate(r, HS_OF_CANDIDATE, HS_GRU_CANDIDATE), r->at.before, update, r->at.after);
}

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
    const size_t first = work->pass == GRU_CANDIDATE ? HS_GRU_CANDIDATE : 0;
    const size_t end = work->pass == GRU_GATES ? HS_GRU_CANDIDATE : params->sizes.gates;

    for (size_t i = 0; i < unit->rows; i++) {
        const hs_recurrent_step *now = &unit->moments[i];

        states[i] = work->pass == GRU_CANDIDATE ? work->resets + now->state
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

static void finish_row(const job *work, const block *unit, size_t index)
{
    const hs_call *call = work->call;
    const recurrent_params *params = call->params;
    const hs_recurrent_step *now = &unit->moments[index];
    const float *peepholes = hs_optional_data(call, HS_PEEPHOLES_INPUT);
    const hs_recurrent_loops *loops = call->isa->recurrent;
    const size_t state = now->state + unit->start, hidden = params->sizes.hidden;
    const bool is_lstm = call->op->code == HS_LSTM, is_gru = call->op->code == HS_GRU;
    row r = {
        .at = {.count = unit->columns,
               .projected = (const float *)call->in[HS_PROJECTED_INPUT].data + now->projected + unit->start,
               .hidden = hidden,
               .before = (const float *)now->before->data + now->before_at + unit->start,
               .cell = is_lstm ? (float *)call->out[HS_CELL_OUTPUT].data + state : NULL,
               .after = (float *)call->out[HS_HISTORY_OUTPUT].data + now->history + unit->start,
               .update = is_gru ? work->updates + state : NULL,
               .reset = work->resets ? work->resets + state : NULL},
        .call = call,
        .functions = ((const hs_recurrent_attrs *)call->attrs)->functions[unit->direction],
        .peepholes = peepholes ? peepholes + unit->direction * 3 * hidden + unit->start : NULL,
        .spare = unit->sums + HS_MOST_GATES * BLOCK_ROWS * params->widest};

    for (size_t gate = 0; gate < HS_MOST_GATES; gate++)
        r.at.sums[gate] = unit->sums + (gate * BLOCK_ROWS + index) * params->widest;
    if (params->is_usual && is_lstm)
        loops->lstm(&r.at);
    else if (params->is_usual)
        (work->pass == WHOLE_STEP  ? loops->gru
         : work->pass == GRU_GATES ? loops->gru_gates
                                   : loops->gru_candidate)(&r.at);
    else if (is_lstm)
        finish_lstm(&r);
    else if (is_gru)
        finish_gru(work, &r);
    else
        memcpy(r.at.after, open_gate(&r, HS_OF_GATES, 0), r.at.count * sizeof *r.at.after);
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
        for (size_t i = 0; i < unit.rows; i++)
            finish_row(work, &unit, i);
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
    const bool has_two_passes =
        call->op->code == HS_GRU && !((const hs_recurrent_attrs *)call->attrs)->resets_product;
    const size_t units = sizes->directions * params->weights.count * params->row_blocks;
    /* As for any product. */
    const double unit_ns = 100 + (double)(sizes->gates * sizes->hidden * params->widest) *
                                     (0.1 + 0.01 * (double)HS_MIN(sizes->batch, BLOCK_ROWS));
    job work = {
        .call = call, .weights = packed_weights(call), .updates = (float *)call->scratch + params->states_at};

    HS_TRY(hs_recurrence_start(call, err));
    if (has_two_passes)
        work.resets = work.updates + hs_shape_count(&call->out[HS_HIDDEN_OUTPUT].shape);
    for (; work.step < sizes->steps && !hs_team_cancelled(&call->team); work.step++) {
        if (has_two_passes) {
            work.pass = GRU_GATES;
            hs_parallel_for(&call->team, units, unit_ns, units_range, &work);
            work.pass = GRU_CANDIDATE;
        }
        hs_parallel_for(&call->team, units, unit_ns, units_range, &work);
    }
    hs_recurrence_finish(call);
    return HS_OK;
}

static bool has_usual_gates(const hs_call *call)
{
    const hs_recurrent_attrs *attrs = call->attrs;

    for (int64_t direction = 0; direction < attrs->directions; direction++) {
        const hs_gate_function *functions = attrs->functions[direction];

        if (functions[HS_OF_GATES].kind != HS_SIGMOID || functions[HS_OF_CANDIDATE].kind != HS_TANH ||
            (call->op->code == HS_LSTM && functions[HS_OF_CELL].kind != HS_TANH))
            return false;
    }
    return call->op->code != HS_RNN && attrs->clip == INFINITY && !attrs->couples_gates &&
           !hs_has_input(call, HS_PEEPHOLES_INPUT);
}

static bool recurrent_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (!hs_is_recurrent(call->op) || call->in[0].dtype != HS_F32)
        return false;

    const hs_gemm_loops *loops = call->isa->gemm;
    const hs_recurrence sizes = hs_call_recurrence(call);
    const size_t state_floats =
        call->op->code == HS_GRU ? 2 * hs_shape_count(&call->out[HS_HIDDEN_OUTPUT].shape) : 0;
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
        .is_usual = has_usual_gates(call),
        .is_packed = constants & HS_BIT(HS_RECURRENCE_INPUT)};
    hs_panels_cut(&params->weights, loops->lanes, loops->panel_vectors);
    params->states_at = sums_floats(params) * (size_t)call->team.threads;
    params->packed_at = params->states_at + hs_round_up(state_floats, HS_CACHE_LINE / sizeof(float));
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
