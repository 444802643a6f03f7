#include "engine/ops/nonzero.h"

#include "engine/ops/axes.h"

static hs_status nonzero_infer(const hs_call *call, hs_error *err)
{
    const uint8_t *marks = call->in[0].data;
    const size_t size = hs_shape_count(&call->in[0].shape);
    int64_t count = 0;

    (void)err;
    for (size_t i = 0; i < size; i++)
        count += marks[i];
    call->out[0].shape = (hs_shape){2, {HS_MAX(call->in[0].shape.rank, 1), count}};
    return HS_OK;
}

static hs_status nonzero_run(const hs_call *call, hs_error *err)
{
    const hs_shape *shape = &call->in[0].shape;
    const uint8_t *marks = call->in[0].data;
    const int64_t count = call->out[0].shape.dims[1];
    int64_t *coordinates = call->out[0].data;

    (void)err;
    for (int64_t at = 0, found = 0; found < count && hs_goes_on(call, (size_t)at); at++) {
        int64_t rest = at;

        if (!marks[at])
            continue;
        for (int axis = shape->rank - 1; axis > 0; rest /= shape->dims[axis--])
            coordinates[axis * count + found] = rest % shape->dims[axis];
        coordinates[found++] = rest;
    }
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
