/* recurrent_isa.h - the gates of an LSTM or a GRU that has the usual functions, in one pass. The rules at the
 * top of isa.h apply. */
#ifndef HS_KERNELS_RECURRENT_ISA_H
#define HS_KERNELS_RECURRENT_ISA_H

#include "engine/ops/recurrent.h"

/* Some hidden units of one sequence. Each pointer is at the first of them. */
typedef struct hs_gate_row {
    size_t count;
    float *sums[HS_MOST_GATES]; /* the recurrent share of each gate */
    const float *projected;     /* the input's share */
    size_t hidden;              /* from one of its gates to the next */
    size_t bytes_ahead;         /* to the share of a row that comes soon, which is fetched meanwhile */
    const float *before;
    float *cell, *after;
    float *update, *reset; /* kept between a GRU's two passes; `reset` is already times the state */
} hs_gate_row;

typedef void hs_gates_fn(const hs_gate_row *row);

typedef struct hs_recurrent_loops {
    hs_gates_fn *lstm, *gru, *gru_gates, *gru_candidate;
} hs_recurrent_loops;

#endif
