/* move.c - kernels that only move elements: transposes, slices, expansions and gathers. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/kernel.h"
#include "engine/kernels/walk.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"

/* Inlined with a constant size, memcpy is one move. */
static inline __attribute__((always_inline)) void pick(char *to, const char *from, size_t count,
                                                       ptrdiff_t stride, const size_t size)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + (ptrdiff_t)(i * size) * stride, size);
}

static void copy_run(const hs_isa *isa, char *to, const void *from, size_t count, ptrdiff_t stride,
                     size_t size)
{
    if (stride == 1)
        memcpy(to, from, count * size);
    else if (stride == 0)
        isa->map->fill[size](count, &from, to);
    else if (size == 1)
        pick(to, from, count, stride, 1);
    else if (size == 2)
        pick(to, from, count, stride, 2);
    else if (size == 4)
        pick(to, from, count, stride, 4);
    else
        pick(to, from, count, stride, 8);
}

/* When the input is dense along an axis other than the last, the two are transposed in blocks that stay in
 * the cache. The walk then steps from block to block, with the output as its second operand. */
typedef struct strided_params {
    hs_walk walk;
    int dense_axis; /* or -1 */
    size_t rows, columns, block_rows, block_columns, y_stride;
    ptrdiff_t x_stride;
} strided_params;
HS_CHECK_PARAMS(strided_params);

static void runs_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_walk *walk = &((const strided_params *)call->params)->walk;
    const size_t size = hs_dtype_size(call->out[0].dtype);
    hs_walk_cursor cursor = hs_walk_cursor_at(walk, begin);

    (void)thread;
    for (size_t count; begin < end; begin += count) {
        count = HS_MIN(end - begin, hs_walk_cursor_run(walk, &cursor));
        copy_run(call->isa, (char *)call->out[0].data + begin * size,
                 (const char *)call->in[0].data + (size_t)cursor.offsets[0] * size, count,
                 walk->strides[0].at[walk->shape.rank - 1], size);
        hs_walk_cursor_advance(walk, &cursor, count);
    }
}

static void blocks_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const strided_params *p = call->params;
    hs_walk_cursor cursor = hs_walk_cursor_at(&p->walk, begin);

    (void)thread;
    for (; begin < end; begin++, hs_walk_cursor_advance(&p->walk, &cursor, 1)) {
        const size_t row = (size_t)cursor.at[p->walk.shape.rank - 1] * p->block_rows;
        const size_t column = (size_t)cursor.at[p->dense_axis] * p->block_columns;

        call->isa->axis->transpose(HS_MIN(p->block_rows, p->rows - row),
                                   HS_MIN(p->block_columns, p->columns - column),
                                   (const uint32_t *)call->in[0].data + cursor.offsets[0], p->x_stride,
                                   (uint32_t *)call->out[0].data + cursor.offsets[1], p->y_stride);
    }
}

static hs_status strided_run(const hs_call *call, hs_error *err)
{
    const strided_params *params = call->params;
    const size_t count = hs_shape_count(&params->walk.shape);

    (void)err;
    if (params->dense_axis < 0)
        hs_parallel_for(&call->team, count, 0.15, runs_range, call);
    else
        hs_parallel_for(&call->team, count, 0.3 * (double)(params->block_rows * params->block_columns),
                        blocks_range, call);
    return HS_OK;
}

static void cut_axis(hs_walk *walk, int axis, size_t block)
{
    walk->shape.dims[axis] = (int64_t)hs_divide_up((size_t)walk->shape.dims[axis], block);
    for (int i = 0; i < walk->input_count; i++)
        walk->strides[i].at[axis] *= (ptrdiff_t)block;
}

static void plan_blocks(strided_params *p)
{
    const size_t side = 32, area = side * side;
    hs_walk *walk = &p->walk;
    const int last = walk->shape.rank - 1;

    walk->strides[walk->input_count++] = hs_dense_strides(&walk->shape);
    p->rows = (size_t)walk->shape.dims[last];
    p->columns = (size_t)walk->shape.dims[p->dense_axis];
    p->x_stride = walk->strides[0].at[last];
    p->y_stride = (size_t)walk->strides[1].at[p->dense_axis];
    p->block_rows = HS_MIN(p->rows, area / HS_MIN(p->columns, side));
    p->block_columns = HS_MIN(p->columns, area / p->block_rows);
    cut_axis(walk, last, p->block_rows);
    cut_axis(walk, p->dense_axis, p->block_columns);
}

static bool strided_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    strided_params *params = (strided_params *)plan->params;
    hs_strides strides;

    (void)constants;
    if (!call->op->source_strides)
        return false;
    call->op->source_strides(call, &strides);
    params->walk = hs_walk_plan(&call->out[0].shape, &strides, 1);
    params->dense_axis = -1;

    const ptrdiff_t *steps = params->walk.strides[0].at;
    const int last = params->walk.shape.rank - 1;

    for (int axis = 0; axis < last; axis++)
        if (steps[axis] == 1 && steps[last] != 0 && hs_dtype_size(call->out[0].dtype) == sizeof(uint32_t))
            params->dense_axis = axis;
    if (params->dense_axis >= 0)
        plan_blocks(params);
    return true;
}

const hs_kernel hs_kernel_strided = {
    .name = "strided", .params_size = sizeof(strided_params), .prepare = strided_prepare, .run = strided_run};

static void gather_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers *fibers = call->params;
    const size_t count = hs_shape_count(&call->in[1].shape),
                 bytes = fibers->inner * hs_dtype_size(call->in[0].dtype);
    const char *table = (const char *)call->in[0].data + begin / count * fibers->length * bytes;
    char *to = (char *)call->out[0].data + begin * bytes;

    (void)thread;
    for (size_t i = begin % count; begin < end; begin++, i++, to += bytes) {
        if (i == count) {
            i = 0;
            table += fibers->length * bytes;
        }

        const char *from = table + hs_checked_index(&call->in[1], i, fibers->length) * bytes;

        if (bytes == sizeof(float))
            memcpy(to, from, sizeof(float));
        else
            memcpy(to, from, bytes);
    }
}

static hs_status gather_run(const hs_call *call, hs_error *err)
{
    const hs_fibers *fibers = call->params;

    HS_TRY(hs_gather_check_indices(call, err));
    hs_parallel_for(&call->team, fibers->outer * hs_shape_count(&call->in[1].shape),
                    2 + 0.2 * (double)fibers->inner, gather_range, call);
    return HS_OK;
}

static bool gather_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_gather)
        return false;
    *(hs_fibers *)plan->params = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    return true;
}

const hs_kernel hs_kernel_gather = {
    .name = "gather", .params_size = sizeof(hs_fibers), .prepare = gather_prepare, .run = gather_run};
