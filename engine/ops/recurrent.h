/* recurrent.h - RNN, GRU and LSTM layers.
 *
 * The ops are only the recurrence. The input's share of every gate, at every step, comes from one MatMul
 * before them. A sequence's outputs past its length are zero, as are the final states of an empty one.
 *
 * In a layer of one direction, the recurrent weights may be 8-bit integers with a scale. A kernel may then
 * round each sequence's state to 8 bits before it multiplies. */
#ifndef HS_OPS_RECURRENT_H
#define HS_OPS_RECURRENT_H

#include "engine/ops/epilogue.h"
#include "engine/ops/quantize.h"

typedef enum hs_cell {
    HS_RNN,
    HS_GRU,
    HS_LSTM,
    HS_CELL_COUNT
} hs_cell;

/* The order of the gates in weights and biases. Peepholes have the first three of an LSTM's. */
enum {
    HS_UPDATE_GATE,
    HS_RESET_GATE,
    HS_GRU_CANDIDATE
};
enum {
    HS_INPUT_GATE,
    HS_OUTPUT_GATE,
    HS_FORGET_GATE,
    HS_LSTM_CANDIDATE,
    HS_MOST_GATES
};

enum {
    HS_PROJECTED_INPUT,        /* [steps, batch, directions * gates * hidden] */
    HS_RECURRENCE_INPUT,       /* [directions, gates * hidden, hidden]; the rest are optional */
    HS_RECURRENT_BIAS_INPUT,   /* [directions, gates * hidden] */
    HS_LENGTHS_INPUT,          /* [batch] */
    HS_FIRST_HIDDEN_INPUT,     /* [directions, batch, hidden] */
    HS_FIRST_CELL_INPUT,       /* [directions, batch, hidden], for an LSTM */
    HS_PEEPHOLES_INPUT,        /* [directions, 3 * hidden], for an LSTM */
    HS_RECURRENCE_SCALE_INPUT, /* one element, or [gates * hidden]; and likewise */
    HS_RECURRENCE_ZERO_INPUT,
    HS_RECURRENT_INPUTS
};

enum {
    HS_HISTORY_OUTPUT, /* [steps, directions, batch, hidden] */
    HS_HIDDEN_OUTPUT,  /* [directions, batch, hidden] */
    HS_CELL_OUTPUT     /* [directions, batch, hidden]; only an LSTM has it */
};

/* A gate's function is an hs_unary or one of these. */
enum {
    HS_AFFINE = HS_UNARY_COUNT, /* alpha * x + beta */
    HS_SCALED_TANH,             /* alpha * tanh(beta * x) */
    HS_SOFTSIGN,
    HS_THRESHOLD, /* x if it is above alpha, else 0 */
};

typedef struct hs_gate_function {
    int64_t kind;
    hs_unary_attrs attrs;
} hs_gate_function;

/* What each function is for. An RNN has only the first, and a GRU the first two. */
enum {
    HS_OF_GATES,
    HS_OF_CANDIDATE,
    HS_OF_CELL,
    HS_GATE_FUNCTIONS
};

typedef struct hs_recurrent_attrs {
    hs_gate_function functions[2][HS_GATE_FUNCTIONS]; /* for each direction */
    int64_t directions;                               /* with 2, the second runs backwards */
    float clip;                                       /* bounds each gate before its function */
    bool reverse;                                     /* a lone direction runs backwards */
    bool resets_product; /* GRU: the reset gate scales the recurrent product and its bias, not the state */
    bool couples_gates;  /* LSTM: the forget gate is 1 less the input gate */
} hs_recurrent_attrs;

extern const hs_op hs_recurrent_ops[HS_CELL_COUNT];

/* Emits `draft` as a layer for each direction, with that direction's own projected input and its own
 * quantised weights of [gates * hidden, hidden]. */
void hs_emit_quantized_recurrence(hs_builder *b, const hs_node *draft, hs_value *const *projected,
                                  const hs_quantized *weights, hs_value **outputs);

/* For kernels. */

static inline bool hs_is_recurrent(const hs_op *op)
{
    return op->code < HS_CELL_COUNT && op == &hs_recurrent_ops[op->code];
}

static inline size_t hs_gate_count(const hs_op *op)
{
    return op->code == HS_LSTM ? 4 : op->code == HS_GRU ? 3 : 1;
}

static inline bool hs_resets_state(const hs_op *op, const hs_recurrent_attrs *attrs)
{
    return op->code == HS_GRU && !attrs->resets_product;
}

typedef struct hs_recurrence {
    size_t steps, directions, batch, hidden, gates;
} hs_recurrence;

/* One step of one sequence in one direction. The offsets count elements. */
typedef struct hs_recurrent_step {
    size_t projected, history, state;
    const hs_tensor *before; /* holds the hidden state that the step starts from */
    size_t before_at;
} hs_recurrent_step;

hs_recurrence hs_call_recurrence(const hs_call *call);
double hs_gate_apply(const hs_gate_function *function, double x);
/* Checks the lengths, sets the state outputs to the first states, and clears what no step will write. */
hs_status hs_recurrence_start(const hs_call *call, hs_error *err);
/* False if the sequence has ended. */
bool hs_recurrence_step(const hs_call *call, size_t step, size_t direction, size_t sequence,
                        hs_recurrent_step *out);
/* Copies each sequence's last hidden state from the history. */
void hs_recurrence_finish(const hs_call *call);

#endif
