#include "engine/kernels/gates.h"

#include <math.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/isa.h"
#include "engine/kernels/recurrent_isa.h"

/* For gates of any kind. */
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

static void finish_gru(hs_gate_pass pass, const row *r)
{
    float *update = r->at.update, *candidate = r->at.sums[HS_GRU_CANDIDATE];

    if (pass != HS_GRU_CANDIDATE_PASS) {
        const float *reset = open_gate(r, HS_OF_GATES, HS_RESET_GATE);

        memcpy(update, open_gate(r, HS_OF_GATES, HS_UPDATE_GATE), r->at.count * sizeof *update);
        if (pass == HS_GRU_GATES_PASS) {
            combine(r, HS_MUL, reset, r->at.before, r->at.reset);
            return;
        }
        combine(r, HS_MUL, reset, candidate, candidate);
    }
    mix(r, open_gate(r, HS_OF_CANDIDATE, HS_GRU_CANDIDATE), r->at.before, update, r->at.after);
}

void hs_finish_gates(const hs_gates *gates, const hs_recurrent_step *now, const hs_gate_sums *sums)
{
    const hs_call *call = gates->call;
    const float *peepholes = hs_optional_data(call, HS_PEEPHOLES_INPUT);
    const hs_recurrent_loops *loops = call->isa->recurrent;
    const hs_shape *projected = &call->in[HS_PROJECTED_INPUT].shape;
    const size_t start = sums->start, state = now->state + start;
    const bool is_lstm = call->op->code == HS_LSTM, is_gru = call->op->code == HS_GRU;
    row r = {
        .at = {.count = sums->count,
               .projected = (const float *)call->in[HS_PROJECTED_INPUT].data + now->projected + start,
               .hidden = gates->hidden,
               .bytes_ahead = projected->dims[1] > 1 ? 2 * (size_t)projected->dims[2] * sizeof(float) : 0,
               .before = (const float *)now->before->data + now->before_at + start,
               .cell = is_lstm ? (float *)call->out[HS_CELL_OUTPUT].data + state : NULL,
               .after = (float *)call->out[HS_HISTORY_OUTPUT].data + now->history + start,
               .update = is_gru ? gates->updates + state : NULL,
               .reset = gates->resets ? gates->resets + state : NULL},
        .call = call,
        .functions = ((const hs_recurrent_attrs *)call->attrs)->functions[sums->direction],
        .peepholes = peepholes ? peepholes + sums->direction * 3 * gates->hidden + start : NULL,
        .spare = sums->spare};

    for (size_t gate = 0; gate < hs_gate_count(call->op); gate++)
        r.at.sums[gate] = sums->first + gate * sums->apart;
    if (gates->are_usual && is_lstm)
        loops->lstm(&r.at);
    else if (gates->are_usual)
        (gates->pass == HS_WHOLE_STEP       ? loops->gru
         : gates->pass == HS_GRU_GATES_PASS ? loops->gru_gates
                                            : loops->gru_candidate)(&r.at);
    else if (is_lstm)
        finish_lstm(&r);
    else if (is_gru)
        finish_gru(gates->pass, &r);
    else
        memcpy(r.at.after, open_gate(&r, HS_OF_GATES, 0), r.at.count * sizeof *r.at.after);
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

size_t hs_gates_room(const hs_call *call)
{
    const size_t floats = 2 * hs_shape_count(&call->out[HS_HIDDEN_OUTPUT].shape);

    return call->op->code == HS_GRU ? hs_round_up(floats, HS_CACHE_LINE / sizeof(float)) : 0;
}

hs_gates hs_gates_of(const hs_call *call, float *room)
{
    const size_t states = hs_shape_count(&call->out[HS_HIDDEN_OUTPUT].shape);

    return (hs_gates){.call = call,
                      .hidden = hs_call_recurrence(call).hidden,
                      .are_usual = has_usual_gates(call),
                      .updates = room,
                      .resets = hs_resets_state(call->op, call->attrs) ? room + states : NULL};
}
