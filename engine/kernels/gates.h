/* gates.h - the part of a recurrent step that follows its product. */
#ifndef HS_KERNELS_GATES_H
#define HS_KERNELS_GATES_H

#include "engine/ops/recurrent.h"

/* A GRU that resets its state needs all of the reset gate before any of the candidate, so two passes. */
typedef enum hs_gate_pass {
    HS_WHOLE_STEP,
    HS_GRU_GATES_PASS,
    HS_GRU_CANDIDATE_PASS
} hs_gate_pass;

typedef struct hs_gates {
    const hs_call *call;
    size_t hidden;
    bool are_usual; /* they have a loop of their own */
    hs_gate_pass pass;
    float *updates, *resets; /* a GRU's, laid out as the hidden state; `resets` only for two passes */
} hs_gates;

/* Some hidden units of one sequence. */
typedef struct hs_gate_sums {
    size_t direction, start, count;
    float *first; /* the first gate's recurrent sums, which are overwritten */
    size_t apart; /* from one gate's to the next's */
    float *spare; /* room for `count` more */
} hs_gate_sums;

/* The floats that hs_gates_of needs. */
size_t hs_gates_room(const hs_call *call);
hs_gates hs_gates_of(const hs_call *call, float *room);
void hs_finish_gates(const hs_gates *gates, const hs_recurrent_step *now, const hs_gate_sums *sums);

#endif
