#include "engine/ops/recurrent.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/integer.h"
#include "engine/ops/reshape.h"

double hs_gate_apply(const hs_gate_function *function, double x)
{
    const hs_unary_attrs *attrs = &function->attrs;

    switch (function->kind) {
    case HS_AFFINE:
        return attrs->alpha * x + attrs->beta;
    case HS_SCALED_TANH:
        return attrs->alpha * tanh(attrs->beta * x);
    case HS_SOFTSIGN:
        return x / (1 + fabs(x));
    case HS_THRESHOLD:
        return x > attrs->alpha ? x : 0;
    default:
        return hs_unary_apply(function->kind, attrs, x);
    }
}

/* Shapes */

hs_recurrence hs_call_recurrence(const hs_call *call)
{
    const int64_t *projected = call->in[HS_PROJECTED_INPUT].shape.dims;

    return (hs_recurrence){.steps = (size_t)projected[0],
                           .directions = (size_t)((const hs_recurrent_attrs *)call->attrs)->directions,
                           .batch = (size_t)projected[1],
                           .hidden = (size_t)call->in[HS_RECURRENCE_INPUT].shape.dims[2],
                           .gates = hs_gate_count(call->op)};
}

static hs_status recurrent_dtypes(const hs_call *call, hs_error *err)
{
    const hs_dtype weights = call->in[HS_RECURRENCE_INPUT].dtype;

    if (!hs_has_input(call, HS_RECURRENCE_SCALE_INPUT))
        return weights == call->in[0].dtype && !hs_has_input(call, HS_RECURRENCE_ZERO_INPUT)
                   ? HS_OK
                   : hs_fail(err, HS_INVALID, "the recurrent weights must have the input's type");
    if ((weights != HS_I8 && weights != HS_U8) || call->in[0].dtype != HS_F32 ||
        (hs_has_input(call, HS_RECURRENCE_ZERO_INPUT) && call->in[HS_RECURRENCE_ZERO_INPUT].dtype != weights))
        return hs_fail(err, HS_INVALID,
                       "quantised weights and their zero point must be INT8 or UINT8, and the input FP32");
    return HS_OK;
}

static hs_status recurrent_infer(const hs_call *call, hs_error *err)
{
    if (call->in[HS_PROJECTED_INPUT].shape.rank != 3 || call->in[HS_RECURRENCE_INPUT].shape.rank != 3)
        return hs_fail(err, HS_INVALID, "the input and the recurrent weights must have rank 3");

    const hs_recurrence r = hs_call_recurrence(call);
    const int64_t steps = (int64_t)r.steps, directions = (int64_t)r.directions, batch = (int64_t)r.batch;
    const int64_t hidden = (int64_t)r.hidden, width = (int64_t)r.gates * hidden;
    const hs_shape state = {3, {directions, batch, hidden}};
    const struct {
        const char *name;
        hs_shape shape;
    } wanted[HS_RECURRENT_INPUTS] = {
        {"the input times its weights", {3, {steps, batch, directions * width}}},
        {"the recurrent weights", {3, {directions, width, hidden}}},
        {"the recurrent bias", {2, {directions, width}}},
        {"the lengths", {1, {batch}}},
        {"the first hidden state", state},
        {"the first cell state", state},
        {"the peepholes", {2, {directions, 3 * hidden}}},
        {"the recurrent weights' scale", {1, {width}}},
        {"the recurrent weights' zero point", {1, {width}}},
    };

    if (call->op->code != HS_LSTM &&
        (hs_has_input(call, HS_FIRST_CELL_INPUT) || hs_has_input(call, HS_PEEPHOLES_INPUT)))
        return hs_fail(err, HS_INVALID, "only an LSTM has a cell state or peepholes");
    if (hs_has_input(call, HS_RECURRENCE_SCALE_INPUT) && directions > 1)
        return hs_fail(err, HS_INVALID, "a quantised layer must have one direction");
    for (int i = 0; i < call->input_count; i++)
        if (hs_has_input(call, i) && !hs_shape_equal(&call->in[i].shape, &wanted[i].shape) &&
            !(i >= HS_RECURRENCE_SCALE_INPUT && hs_shape_count(&call->in[i].shape) == 1))
            return hs_fail(err, HS_INVALID, "the shape of %s is %s; it must be %s", wanted[i].name,
                           hs_shape_text(&call->in[i].shape).text, hs_shape_text(&wanted[i].shape).text);
    call->out[HS_HISTORY_OUTPUT].shape = (hs_shape){4, {steps, directions, batch, hidden}};
    for (int i = HS_HIDDEN_OUTPUT; i < call->output_count; i++)
        call->out[i].shape = state;
    return HS_OK;
}

/* The order of the steps */

static int64_t length_of(const hs_call *call, size_t sequence)
{
    if (!hs_has_input(call, HS_LENGTHS_INPUT))
        return call->in[HS_PROJECTED_INPUT].shape.dims[0];
    return hs_load_int(call->in[HS_LENGTHS_INPUT].dtype, call->in[HS_LENGTHS_INPUT].data, sequence);
}

static void *element(const hs_tensor *tensor, size_t index)
{
    return (char *)tensor->data + index * hs_dtype_size(tensor->dtype);
}

hs_status hs_recurrence_start(const hs_call *call, hs_error *err)
{
    const hs_recurrence r = hs_call_recurrence(call);
    const size_t sweeps = r.directions * r.batch, bytes = r.hidden * hs_dtype_size(call->out[0].dtype);

    for (size_t sweep = 0; sweep < sweeps; sweep++) {
        const int64_t length = length_of(call, sweep % r.batch);

        if (length < 0 || length > (int64_t)r.steps)
            return hs_fail(err, HS_INVALID,
                           "sequence %zu has length %" PRId64 ", which is out of range for %zu steps", sweep,
                           length, r.steps);
        for (int i = HS_HIDDEN_OUTPUT; i < call->output_count; i++) {
            const int first = HS_FIRST_HIDDEN_INPUT + i - HS_HIDDEN_OUTPUT;

            if (length > 0 && hs_has_input(call, first))
                memcpy(element(&call->out[i], sweep * r.hidden), element(&call->in[first], sweep * r.hidden),
                       bytes);
            else
                memset(element(&call->out[i], sweep * r.hidden), 0, bytes);
        }
        for (size_t time = (size_t)length; time < r.steps; time++)
            memset(element(&call->out[HS_HISTORY_OUTPUT], (time * sweeps + sweep) * r.hidden), 0, bytes);
    }
    return HS_OK;
}

bool hs_recurrence_step(const hs_call *call, size_t step, size_t direction, size_t sequence,
                        hs_recurrent_step *out)
{
    const hs_recurrence r = hs_call_recurrence(call);
    const size_t length = (size_t)length_of(call, sequence), each_time = r.directions * r.batch * r.hidden;
    const bool backwards = direction == 1 || ((const hs_recurrent_attrs *)call->attrs)->reverse;

    if (step >= length)
        return false;

    const size_t time = backwards ? length - 1 - step : step;

    out->projected = ((time * r.batch + sequence) * r.directions + direction) * r.gates * r.hidden;
    out->state = (direction * r.batch + sequence) * r.hidden;
    out->history = time * each_time + out->state;
    out->before = &call->out[step == 0 ? HS_HIDDEN_OUTPUT : HS_HISTORY_OUTPUT];
    out->before_at = step == 0 ? out->state : backwards ? out->history + each_time : out->history - each_time;
    return true;
}

void hs_recurrence_finish(const hs_call *call)
{
    const hs_recurrence r = hs_call_recurrence(call);
    const hs_tensor *hidden = &call->out[HS_HIDDEN_OUTPUT];
    hs_recurrent_step last;

    for (size_t sweep = 0; sweep < r.directions * r.batch; sweep++) {
        const size_t length = (size_t)length_of(call, sweep % r.batch);

        if (length > 0 && hs_recurrence_step(call, length - 1, sweep / r.batch, sweep % r.batch, &last))
            memcpy(element(hidden, last.state), element(&call->out[HS_HISTORY_OUTPUT], last.history),
                   r.hidden * hs_dtype_size(hidden->dtype));
    }
}

/* The reference kernel */

typedef struct stepper {
    const hs_call *call;
    hs_recurrence sizes;
    size_t direction;
    hs_recurrent_step now;
    double *before, *reset; /* the hidden state, and for a GRU that times the reset gate */
} stepper;

static double load(const hs_call *call, int input, size_t index)
{
    return hs_has_input(call, input) ? hs_load_real(call->in[input].dtype, call->in[input].data, index) : 0;
}

static double recurrent_sum(const stepper *s, size_t gate, size_t unit, const double *state)
{
    const size_t hidden = s->sizes.hidden, row = (s->direction * s->sizes.gates + gate) * hidden + unit;
    const double zero = hs_integer_parameter(s->call, HS_RECURRENCE_ZERO_INPUT, row);
    double sum = 0;

    for (size_t i = 0; i < hidden; i++)
        sum += state[i] * (load(s->call, HS_RECURRENCE_INPUT, row * hidden + i) - zero);
    if (hs_has_input(s->call, HS_RECURRENCE_SCALE_INPUT))
        sum *= hs_integer_parameter(s->call, HS_RECURRENCE_SCALE_INPUT, row);
    return sum + load(s->call, HS_RECURRENT_BIAS_INPUT, row);
}

/* Adds the input's share to `sum`. */
static double open_gate(const stepper *s, int function, size_t gate, size_t unit, double sum)
{
    const hs_recurrent_attrs *attrs = s->call->attrs;

    sum += load(s->call, HS_PROJECTED_INPUT, s->now.projected + gate * s->sizes.hidden + unit);
    sum = hs_unary_apply(HS_CLIP, &(hs_unary_attrs){.alpha = -attrs->clip, .beta = attrs->clip}, sum);
    return hs_gate_apply(&attrs->functions[s->direction][function], sum);
}

static double plain_gate(const stepper *s, int function, size_t gate, size_t unit)
{
    return open_gate(s, function, gate, unit, recurrent_sum(s, gate, unit, s->before));
}

static double gru_unit(const stepper *s, size_t unit)
{
    const double update = plain_gate(s, HS_OF_GATES, HS_UPDATE_GATE, unit);
    const double sum = ((const hs_recurrent_attrs *)s->call->attrs)->resets_product
                           ? plain_gate(s, HS_OF_GATES, HS_RESET_GATE, unit) *
                                 recurrent_sum(s, HS_GRU_CANDIDATE, unit, s->before)
                           : recurrent_sum(s, HS_GRU_CANDIDATE, unit, s->reset);

    return (1 - update) * open_gate(s, HS_OF_CANDIDATE, HS_GRU_CANDIDATE, unit, sum) +
           update * s->before[unit];
}

static double peeping_gate(const stepper *s, size_t gate, size_t unit, double cell)
{
    const double peephole =
        load(s->call, HS_PEEPHOLES_INPUT, (s->direction * 3 + gate) * s->sizes.hidden + unit);

    return open_gate(s, HS_OF_GATES, gate, unit,
                     recurrent_sum(s, gate, unit, s->before) + (peephole != 0 ? peephole * cell : 0));
}

static double lstm_unit(const stepper *s, size_t unit)
{
    const hs_recurrent_attrs *attrs = s->call->attrs;
    const hs_tensor *cells = &s->call->out[HS_CELL_OUTPUT];
    const double old = hs_load_real(cells->dtype, cells->data, s->now.state + unit);
    const double input = peeping_gate(s, HS_INPUT_GATE, unit, old);
    const double forget = attrs->couples_gates ? 1 - input : peeping_gate(s, HS_FORGET_GATE, unit, old);
    const double cell = forget * old + input * plain_gate(s, HS_OF_CANDIDATE, HS_LSTM_CANDIDATE, unit);

    hs_store_real(cells->dtype, cells->data, s->now.state + unit, cell);
    return peeping_gate(s, HS_OUTPUT_GATE, unit, cell) *
           hs_gate_apply(&attrs->functions[s->direction][HS_OF_CELL], cell);
}

static void take_step(const stepper *s)
{
    const hs_call *call = s->call;
    const hs_tensor *history = &call->out[HS_HISTORY_OUTPUT];
    const hs_cell cell = call->op->code;
    const bool resets_state = hs_resets_state(call->op, call->attrs);

    for (size_t unit = 0; unit < s->sizes.hidden; unit++)
        s->before[unit] = hs_load_real(history->dtype, s->now.before->data, s->now.before_at + unit);
    for (size_t unit = 0; resets_state && unit < s->sizes.hidden; unit++)
        s->reset[unit] = s->before[unit] * plain_gate(s, HS_OF_GATES, HS_RESET_GATE, unit);
    for (size_t unit = 0; unit < s->sizes.hidden; unit++)
        hs_store_real(history->dtype, history->data, s->now.history + unit,
                      cell == HS_LSTM  ? lstm_unit(s, unit)
                      : cell == HS_GRU ? gru_unit(s, unit)
                                       : plain_gate(s, HS_OF_GATES, 0, unit));
}

static void sweeps_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    stepper s = {.call = call, .sizes = hs_call_recurrence(call)};

    s.before = (double *)call->scratch + 2 * s.sizes.hidden * (size_t)thread;
    s.reset = s.before + s.sizes.hidden;
    for (size_t sweep = begin; sweep < end; sweep++) {
        s.direction = sweep / s.sizes.batch;
        for (size_t step = 0; !hs_team_cancelled(&call->team) &&
                              hs_recurrence_step(call, step, s.direction, sweep % s.sizes.batch, &s.now);
             step++)
            take_step(&s);
    }
}

static size_t recurrent_scratch(const hs_call *call)
{
    return 2 * hs_call_recurrence(call).hidden * sizeof(double) * (size_t)call->team.threads;
}

static double recurrent_terms(const hs_call *call)
{
    return (double)call->in[HS_RECURRENCE_INPUT].shape.dims[1];
}

static hs_status recurrent_run(const hs_call *call, hs_error *err)
{
    const hs_recurrence r = hs_call_recurrence(call);

    HS_TRY(hs_recurrence_start(call, err));
    hs_run_items(call, r.directions * r.batch, (double)(r.steps * r.hidden) * recurrent_terms(call),
                 sweeps_range);
    hs_recurrence_finish(call);
    return HS_OK;
}

#define FUNCTION(direction, index)                                                                           \
    HS_ATTR(INT, hs_recurrent_attrs, functions[direction][index].kind),                                      \
        HS_ATTR(FLOAT, hs_recurrent_attrs, functions[direction][index].attrs.alpha),                         \
        HS_ATTR(FLOAT, hs_recurrent_attrs, functions[direction][index].attrs.beta)

static const hs_attr recurrent_attrs[] = {
    HS_ATTR(INT, hs_recurrent_attrs, directions),
    HS_ATTR(FLOAT, hs_recurrent_attrs, clip),
    HS_ATTR(FLAG, hs_recurrent_attrs, reverse),
    HS_ATTR(FLAG, hs_recurrent_attrs, resets_product),
    HS_ATTR(FLAG, hs_recurrent_attrs, couples_gates),
    FUNCTION(0, 0),
    FUNCTION(0, 1),
    FUNCTION(0, 2),
    FUNCTION(1, 0),
    FUNCTION(1, 1),
    FUNCTION(1, 2),
    {0},
};

#define CELL(cell, op_name)                                                                                  \
    [cell] = {.name = (op_name),                                                                             \
              .code = (cell),                                                                                \
              .inputs = {.min = 2,                                                                           \
                         .max = HS_RECURRENT_INPUTS,                                                         \
                         .indexes = HS_BIT(HS_LENGTHS_INPUT),                                                \
                         .untyped = HS_BIT(HS_RECURRENCE_INPUT) | HS_BIT(HS_RECURRENCE_ZERO_INPUT)},         \
              .result_dtypes = recurrent_dtypes,                                                             \
              .dtypes = HS_FLOATS,                                                                           \
              .attrs_size = sizeof(hs_recurrent_attrs),                                                      \
              .attrs = recurrent_attrs,                                                                      \
              .infer = recurrent_infer,                                                                      \
              .run = recurrent_run,                                                                          \
              .scratch_bytes = recurrent_scratch,                                                            \
              .terms_per_element = recurrent_terms}

const hs_op hs_recurrent_ops[HS_CELL_COUNT] = {
    CELL(HS_RNN, "RNN"),
    CELL(HS_GRU, "GRU"),
    CELL(HS_LSTM, "LSTM"),
};

void hs_emit_quantized_recurrence(hs_builder *b, const hs_node *draft, hs_value *const *projected,
                                  const hs_quantized *weights, hs_value **outputs)
{
    const hs_recurrent_attrs *both = draft->attrs;
    hs_value *results[2][HS_CELL_OUTPUT + 1];

    for (int64_t direction = 0; direction < both->directions; direction++) {
        hs_recurrent_attrs attrs = *both;
        hs_value *in[HS_RECURRENT_INPUTS] = {
            projected[direction],
            hs_emit(b, &hs_op_unsqueeze, NULL, weights[direction].values, hs_emit_ints(b, &(int64_t){0}, 1)),
            [HS_RECURRENCE_SCALE_INPUT] = weights[direction].scale,
            [HS_RECURRENCE_ZERO_INPUT] = weights[direction].zero};

        attrs.directions = 1;
        attrs.reverse |= direction == 1;
        memcpy(attrs.functions[0], both->functions[direction], sizeof attrs.functions[0]);
        for (int i = HS_RECURRENT_BIAS_INPUT; i <= HS_PEEPHOLES_INPUT; i++) {
            in[i] = hs_input(draft, i);
            if (in[i] && i != HS_LENGTHS_INPUT && both->directions > 1)
                in[i] = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, in[i], hs_emit_ints(b, &direction, 1));
        }
        hs_emit_node(b,
                     &(hs_node){.op = draft->op,
                                .attrs = &attrs,
                                .input_count = HS_RECURRENT_INPUTS,
                                .output_count = draft->output_count,
                                .inputs = in},
                     both->directions == 1 ? outputs : results[direction]);
    }
    for (int i = 0; both->directions == 2 && i < draft->output_count; i++)
        outputs[i] =
            hs_emit(b, &hs_op_concat, &(hs_axis_attrs){i == HS_HISTORY_OUTPUT}, results[0][i], results[1][i]);
}
