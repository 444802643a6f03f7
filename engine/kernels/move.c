/* move.c - kernels that only move elements: transposes, slices, expansions and scatters. */
#include "engine/base/block.h"
#include "engine/kernels/kernel.h"
#include "engine/kernels/walk.h"
#include "engine/ops/axes.h"
#include "engine/ops/scatter.h"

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
        count = hs_walk_cursor_piece(walk, &cursor, end - begin);
        hs_walk_copy(walk, 0, call->isa, (const char *)call->in[0].data + (size_t)cursor.offsets[0] * size,
                     count, size, (char *)call->out[0].data + begin * size);
        hs_walk_cursor_advance(walk, &cursor, count);
    }
}

static void blocks_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const strided_params *p = call->params;
    const size_t size = hs_dtype_size(call->out[0].dtype);
    hs_walk_cursor cursor = hs_walk_cursor_at(&p->walk, begin);

    (void)thread;
    for (; begin < end; begin++, hs_walk_cursor_advance(&p->walk, &cursor, 1)) {
        const size_t row = (size_t)cursor.at[p->walk.shape.rank - 1] * p->block_rows;
        const size_t column = (size_t)cursor.at[p->dense_axis] * p->block_columns;

        call->isa->transpose->of[size](
            HS_MIN(p->block_rows, p->rows - row), HS_MIN(p->block_columns, p->columns - column),
            (const char *)call->in[0].data + (size_t)cursor.offsets[0] * size, p->x_stride,
            (char *)call->out[0].data + (size_t)cursor.offsets[1] * size, p->y_stride);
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

static void plan_blocks(strided_params *p, size_t size)
{
    const size_t side = size < 4 ? 64 : 32, area = side * side;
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
        if (steps[axis] == 1 && steps[last] != 0)
            params->dense_axis = axis;
    if (params->dense_axis >= 0)
        plan_blocks(params, hs_dtype_size(call->out[0].dtype));
    return true;
}

const hs_kernel hs_kernel_strided = {
    .name = "strided", .params_size = sizeof(strided_params), .prepare = strided_prepare, .run = strided_run};

static bool scatter_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    plan->may_overwrite = HS_BIT(0);
    return call->op == &hs_op_scatter_elements || call->op == &hs_op_scatter_nd ||
           call->op == &hs_op_write_cache;
}

static hs_status scatter_run(const hs_call *call, hs_error *err)
{
    return call->op->run(call, err);
}

/* The op's own kernel, which need not copy data that nothing else reads. */
const hs_kernel hs_kernel_scatter = {
    .name = "scatter", .params_size = 0, .prepare = scatter_prepare, .run = scatter_run};
