#include "engine/ops/nonzero.h"

#include <string.h>

#include "engine/ops/axes.h"

/* Marks are read eight at a time, as a little-endian word. */
static uint64_t read_word(const uint8_t *marks)
{
    uint64_t word;

    memcpy(&word, marks, sizeof word);
    return word;
}

static size_t count_marks(const uint8_t *marks, size_t size)
{
    const size_t block = 128; /* whose count fits a byte */
    size_t count = 0, at = 0;

    for (; at + block <= size; at += block) {
        uint64_t sums = 0;

        for (size_t i = 0; i < block; i += 8)
            sums += read_word(marks + at + i);
        count += sums * UINT64_C(0x0101010101010101) >> 56;
    }
    for (; at < size; at++)
        count += marks[at];
    return count;
}

/* A bit for each of up to 64 marks. */
static uint64_t as_bits(const uint8_t *marks, size_t count)
{
    uint64_t bits = 0;
    size_t at = 0;

    for (; at + 8 <= count; at += 8)
        bits |= read_word(marks + at) * UINT64_C(0x0102040810204080) >> 56 << at;
    for (; at < count; at++)
        bits |= (uint64_t)marks[at] << at;
    return bits;
}

static hs_status nonzero_infer(const hs_call *call, hs_error *err)
{
    const int64_t count = (int64_t)count_marks(call->in[0].data, hs_shape_count(&call->in[0].shape));

    (void)err;
    call->out[0].shape = (hs_shape){2, {HS_MAX(call->in[0].shape.rank, 1), count}};
    return HS_OK;
}

/* Splits ascending positions into rows, which go in `rows`, and columns, which stay. */
static void split_positions(const hs_call *call, int64_t *positions, int64_t *rows, size_t count,
                            int64_t width)
{
    int64_t row = 0, start = 0;

    for (size_t i = 0; i < count && hs_goes_on(call, i); i++) {
        if (positions[i] - start >= width) {
            row = positions[i] / width;
            start = row * width;
        }
        rows[i] = row;
        positions[i] -= start;
    }
}

static hs_status nonzero_run(const hs_call *call, hs_error *err)
{
    const hs_shape *shape = &call->in[0].shape;
    const uint8_t *marks = call->in[0].data;
    const size_t size = hs_shape_count(shape), count = (size_t)call->out[0].shape.dims[1];
    int64_t *positions = (int64_t *)call->out[0].data + (size_t)(call->out[0].shape.dims[0] - 1) * count;
    int64_t *next = positions;

    (void)err;
    for (size_t at = 0; at < size && hs_goes_on(call, at / 64); at += 64)
        for (uint64_t bits = as_bits(marks + at, HS_MIN(size - at, 64)); bits; bits &= bits - 1)
            *next++ = (int64_t)at + __builtin_ctzll(bits);
    for (int axis = shape->rank - 1; axis > 0 && !hs_team_cancelled(&call->team); axis--, positions -= count)
        split_positions(call, positions, positions - count, count, shape->dims[axis]);
    return HS_OK;
}

const hs_op hs_op_nonzero = {
    .name = "NonZero",
    .traits = HS_OP_PREPARES_LATE,
    .inputs = {.min = 1, .max = 1, .bools = HS_BIT(0), .shape_tensors = HS_BIT(0)},
    .result_dtypes = hs_gives_int64,
    .infer = nonzero_infer,
    .run = nonzero_run,
};
