#include "engine/kernels/recurrent_isa.h"
#include "engine/kernels/vector/approximate.h"

HS_INLINE hs_vf projected(const hs_gate_row *row, size_t gate, size_t at, size_t count)
{
    const float *from = row->projected + gate * row->hidden + at;

    hs_prefetch_far((uintptr_t)from + row->bytes_ahead);
    return hs_load_first(from, count);
}

HS_INLINE hs_vf gate_sum(const hs_gate_row *row, size_t gate, size_t at, size_t count)
{
    return hs_load_first(row->sums[gate] + at, count) + projected(row, gate, at, count);
}

HS_INLINE void lstm_vector(const hs_gate_row *row, size_t at, size_t count)
{
    const hs_vf candidate = hs_tanh(gate_sum(row, HS_LSTM_CANDIDATE, at, count));
    const hs_vf cell =
        hs_times_sigmoid(hs_load_first(row->cell + at, count), gate_sum(row, HS_FORGET_GATE, at, count)) +
        hs_times_sigmoid(candidate, gate_sum(row, HS_INPUT_GATE, at, count));

    hs_store_first(row->cell + at, count, cell);
}

HS_INLINE void lstm_output_vector(const hs_gate_row *row, size_t at, size_t count)
{
    const hs_vf cell = hs_load_first(row->cell + at, count);

    hs_store_first(row->after + at, count,
                   hs_times_sigmoid(hs_tanh(cell), gate_sum(row, HS_OUTPUT_GATE, at, count)));
}

HS_INLINE void gru_candidate_sum_vector(const hs_gate_row *row, size_t at, size_t count)
{
    float *sum = row->sums[HS_GRU_CANDIDATE] + at;

    hs_store_first(sum, count,
                   hs_times_sigmoid(hs_load_first(sum, count), gate_sum(row, HS_RESET_GATE, at, count)));
    hs_store_first(row->update + at, count,
                   hs_times_sigmoid(hs_splat(1), gate_sum(row, HS_UPDATE_GATE, at, count)));
}

HS_INLINE void gru_gates_vector(const hs_gate_row *row, size_t at, size_t count)
{
    const hs_vf before = hs_load_first(row->before + at, count);

    hs_store_first(row->reset + at, count, hs_times_sigmoid(before, gate_sum(row, HS_RESET_GATE, at, count)));
    hs_store_first(row->update + at, count,
                   hs_times_sigmoid(hs_splat(1), gate_sum(row, HS_UPDATE_GATE, at, count)));
}

HS_INLINE void gru_candidate_vector(const hs_gate_row *row, size_t at, size_t count)
{
    const hs_vf candidate = hs_tanh(gate_sum(row, HS_GRU_CANDIDATE, at, count));

    hs_store_first(row->after + at, count,
                   hs_fma(hs_load_first(row->before + at, count) - candidate,
                          hs_load_first(row->update + at, count), candidate));
}

/* A long chain of functions is split into two such loops, so that the CPU can overlap several vectors. */
HS_INLINE void each_vector(const hs_gate_row *row, void (*body)(const hs_gate_row *, size_t, size_t))
{
    size_t at = 0;

    for (; at + HS_LANES <= row->count; at += HS_LANES)
        body(row, at, HS_LANES);
    if (at < row->count)
        body(row, at, row->count - at);
}

static void lstm(const hs_gate_row *row)
{
    each_vector(row, lstm_vector);
    each_vector(row, lstm_output_vector);
}

static void gru_gates(const hs_gate_row *row)
{
    each_vector(row, gru_gates_vector);
}

static void gru_candidate(const hs_gate_row *row)
{
    each_vector(row, gru_candidate_vector);
}

static void gru(const hs_gate_row *row)
{
    each_vector(row, gru_candidate_sum_vector);
    gru_candidate(row);
}

const hs_recurrent_loops HS_LOOPS(recurrent) = {
    .lstm = lstm, .gru = gru, .gru_gates = gru_gates, .gru_candidate = gru_candidate};
