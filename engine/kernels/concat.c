/* concat.c - copies those pieces of a Concat that were not written in their places. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/pitch.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"

enum {
    PART_BYTES = 16 << 10
};

/* An item of work is a few short rows of the result, or a part of a long one. */
typedef struct concat_params {
    size_t rows, row_bytes;
    size_t item_rows, row_parts;
    size_t unit_bytes; /* for each index on the axis */
    int axis;
} concat_params;
HS_CHECK_PARAMS(concat_params);

/* Inlined with a constant size, memcpy is one move. Two of them, which may overlap, copy a short row. */
static inline __attribute__((always_inline)) void copy_ends(char *to, size_t to_step, const char *from,
                                                            size_t from_step, size_t rows, size_t bytes,
                                                            const size_t size)
{
    for (; rows > 0; rows--, to += to_step, from += from_step) {
        memcpy(to, from, size);
        memcpy(to + bytes - size, from + bytes - size, size);
    }
}

static void copy_rows(char *to, size_t to_step, const char *from, size_t from_step, size_t rows, size_t bytes)
{
    if (bytes > 32)
        for (size_t row = 0; row < rows; row++)
            memcpy(to + row * to_step, from + row * from_step, bytes);
    else if (bytes >= 16)
        copy_ends(to, to_step, from, from_step, rows, bytes, 16);
    else if (bytes >= 8)
        copy_ends(to, to_step, from, from_step, rows, bytes, 8);
    else if (bytes >= 4)
        copy_ends(to, to_step, from, from_step, rows, bytes, 4);
    else if (bytes >= 2)
        copy_ends(to, to_step, from, from_step, rows, bytes, 2);
    else
        copy_ends(to, to_step, from, from_step, rows, 1, 1);
}

/* The bytes from `begin` to `end` of some rows. */
static void copy_block(const hs_call *call, size_t row, size_t rows, size_t begin, size_t end)
{
    const concat_params *p = call->params;
    const size_t y_step = call->pitches ? hs_output_pitch(call) * p->unit_bytes : p->row_bytes;
    char *y = call->out[0].data;
    size_t start = 0;

    for (int i = 0; i < call->input_count && start < end; i++) {
        const size_t bytes = (size_t)call->in[i].shape.dims[p->axis] * p->unit_bytes;
        const size_t first = HS_MAX(begin, start), last = HS_MIN(end, start + bytes);
        const size_t x_step = call->pitches ? hs_input_pitch(call, i) * p->unit_bytes : bytes;
        const char *x = call->in[i].data;

        if (first < last && x != y + start)
            copy_rows(y + row * y_step + first, y_step, x + row * x_step + first - start, x_step, rows,
                      last - first);
        start += bytes;
    }
}

static void concat_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const concat_params *p = call->params;

    (void)thread;
    for (size_t parts; begin < end; begin += parts) {
        const size_t row = begin / p->row_parts * p->item_rows, part = begin % p->row_parts;

        parts = HS_MIN(end - begin, p->row_parts - part);
        copy_block(call, row, HS_MIN(p->item_rows, p->rows - row), part * PART_BYTES,
                   (part + parts) * PART_BYTES);
    }
}

static hs_status concat_run(const hs_call *call, hs_error *err)
{
    const concat_params *p = call->params;

    (void)err;
    hs_parallel_for(&call->team, hs_divide_up(p->rows, p->item_rows) * p->row_parts, 0.04 * PART_BYTES,
                    concat_range, call);
    return HS_OK;
}

static bool concat_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    concat_params *p = (concat_params *)plan->params;

    (void)constants;
    if (call->op != &hs_op_concat)
        return false;
    p->axis = hs_call_axis(call);

    const hs_fibers fibers = hs_fibers_along(&call->out[0].shape, p->axis);

    p->rows = fibers.outer;
    p->unit_bytes = fibers.inner * hs_dtype_size(call->out[0].dtype);
    p->row_bytes = fibers.length * p->unit_bytes;
    p->item_rows = hs_divide_up(PART_BYTES, p->row_bytes);
    p->row_parts = hs_divide_up(p->row_bytes, PART_BYTES);
    plan->pitched_output = p->axis == call->out[0].shape.rank - 1;
    plan->pitched_inputs = plan->pitched_output ? ~0u : 0;
    return true;
}

const hs_kernel hs_kernel_concat = {
    .name = "concat", .params_size = sizeof(concat_params), .prepare = concat_prepare, .run = concat_run};
