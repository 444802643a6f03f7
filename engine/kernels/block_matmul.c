#include "engine/kernels/block_matmul.h"

#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/block_isa.h"
#include "engine/kernels/finish.h"
#include "engine/ops/integer.h"

enum {
    BLOCK_BYTES = 256 << 10, /* of A, which stay in the second level cache while the panels go by */
};

typedef struct block_params {
    hs_block_panels layout;
    hs_row_form form;
    size_t rows, block_rows;
    size_t row_bytes;
    /* In the scratch, after the copies: one row of floats, the rows' offsets, and whether each is finite. */
    size_t spare_at, offsets_at, marks_at;
} block_params;
HS_CHECK_PARAMS(block_params);

/* Some rows in one form. */
typedef struct job {
    const hs_call *call;
    const block_params *params;
    hs_row_form form;
    size_t first, rows;
    char *copies;
    float *row_offsets; /* NULL unless the rows are integers */
    bool *is_copied;    /* by row, from `first` */
    hs_finish finish;
    hs_unary_fn *activate;
} job;

/* The tile that starts with this many rows left, as an index of the heights. */
static int choose_tile(const hs_block_loops *loops, size_t rows)
{
    return rows > loops->heights[2] - loops->heights[1] ? 2 : rows > 1;
}

/* A row of integers is multiplied with its zero point still in it, and its offset takes that out again. */
static hs_block_row integer_row(const job *work, size_t row)
{
    const hs_call *call = work->call;
    const size_t depth = work->params->layout.depth;
    const int zero = (int)hs_integer_parameter(call, HS_ZERO_INPUT, row);
    hs_block_row a = {.bytes = (const uint8_t *)call->in[0].data + row * depth,
                      .is_signed = call->in[0].dtype == HS_I8,
                      .scale = (float)hs_integer_parameter(call, HS_ROW_SCALE_INPUT, row)};

    /* A row of zeros may have any scale, and would be left with rounding errors of that size. */
    if (a.bytes[0] == (uint8_t)zero && memcmp(a.bytes, a.bytes + 1, depth - 1) == 0)
        a.scale *= 0;
    work->row_offsets[row] = a.scale * (float)((a.is_signed ? 0 : 128) - zero);
    return a;
}

static hs_block_row find_row(const job *work, size_t row)
{
    if (row >= work->rows)
        return (hs_block_row){0};
    if (work->row_offsets)
        return integer_row(work, row);
    return (hs_block_row){.floats = (const float *)work->call->in[0].data +
                                    (work->first + row) * work->params->layout.depth};
}

static void copy_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_block_loops *loops = work->call->isa->blocks;
    const size_t tallest = loops->heights[2];

    (void)thread;
    for (size_t first = begin * tallest, height; first < HS_MIN(end * tallest, work->rows); first += height) {
        char *tile = work->copies + first * work->params->row_bytes;

        height = loops->heights[choose_tile(loops, work->rows - first)];
        for (size_t row = first; row < first + height; row++) {
            const hs_block_row a = find_row(work, row);

            work->is_copied[row] =
                loops->copy_row[work->form](&work->params->layout, &a, row - first, height, tile) &&
                row < work->rows;
        }
    }
}

static void activate_rows(const job *work, const hs_block_tile *tile)
{
    for (unsigned rows = tile->stored_rows; rows;) {
        const size_t first = (size_t)__builtin_ctz(rows), count = (size_t)__builtin_ctz(~(rows >> first));
        float *y = tile->y + first * tile->y_stride;

        work->activate(count, tile->columns, tile->y_stride, y, y,
                       &((const hs_activation *)work->call->attrs)->attrs);
        rows &= ~0u << (first + count);
    }
}

static void multiply_panel(const job *work, hs_block_tile *tile, size_t first, size_t column)
{
    const hs_block_loops *loops = work->call->isa->blocks;
    const size_t end = HS_MIN(first + work->params->block_rows, work->rows);
    const size_t chunks = tile->parts.groups * (tile->layout->group / HS_BLOCK_CHUNK);

    tile->columns = HS_MIN(loops->width, tile->layout->columns - column);
    tile->prefetch = (uintptr_t)tile->panel + tile->parts.bytes;
    tile->prefetch_step =
        hs_divide_up(tile->parts.bytes, chunks * hs_divide_up(end - first, loops->heights[2]));
    for (size_t height; first < end; first += height) {
        const int size = choose_tile(loops, work->rows - first);
        const size_t at = (work->first + first) * tile->y_stride + column;

        height = loops->heights[size];
        tile->stored_rows = 0;
        for (size_t row = 0; row < height; row++)
            tile->stored_rows |= (unsigned)work->is_copied[first + row] << row;
        tile->a = work->copies + first * work->params->row_bytes;
        tile->row_offsets = work->row_offsets ? work->row_offsets + first : NULL;
        tile->y = (float *)work->call->out[0].data + at;
        tile->finish = hs_finish_from(&work->finish, at, column);
        loops->tile[work->form][tile->layout->bits / 8][size](tile);
        if (work->activate)
            activate_rows(work, tile);
        tile->prefetch += chunks * tile->prefetch_step;
    }
}

/* A unit of work is one block of rows by one panel. */
static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_block_panels *layout = &work->params->layout;
    const size_t panels = hs_divide_up(layout->columns, layout->width);
    hs_block_tile tile = {.layout = layout, .parts = hs_block_parts_of(layout), .y_stride = layout->columns};

    (void)thread;
    for (size_t unit = begin; unit < end; unit++) {
        tile.panel = (const char *)work->call->in[HS_WEIGHTS_INPUT].data + unit % panels * tile.parts.bytes;
        multiply_panel(work, &tile, unit / panels * work->params->block_rows, unit % panels * layout->width);
    }
}

static void multiply(const job *work)
{
    const hs_block_panels *layout = &work->params->layout;
    const size_t tallest = work->call->isa->blocks->heights[2], block_rows = work->params->block_rows;
    const double weights = (double)(layout->depth * layout->width),
                 rows = (double)HS_MIN(work->rows, block_rows);

    hs_parallel_for(&work->call->team, hs_divide_up(work->rows, tallest),
                    0.15 * (double)(HS_MIN(work->rows, tallest) * layout->depth), copy_range, work);
    if (hs_team_cancelled(&work->call->team))
        return;
    hs_parallel_for(&work->call->team,
                    hs_divide_up(work->rows, block_rows) * hs_divide_up(layout->columns, layout->width),
                    30 + weights * (0.005 * (double)layout->bits + 0.003 * (1 << work->form) * rows),
                    units_range, work);
}

static hs_status block_run(const hs_call *call, hs_error *err)
{
    const block_params *params = call->params;
    bool *is_copied = (bool *)call->scratch + params->marks_at, is_spare_copied;
    job work = {.call = call,
                .params = params,
                .form = params->form,
                .rows = params->rows,
                .copies = call->scratch,
                .row_offsets =
                    params->layout.scales_key ? (void *)((char *)call->scratch + params->offsets_at) : NULL,
                .is_copied = is_copied};

    (void)err;
    work.activate = hs_split_epilogue(call, &work.finish);
    multiply(&work);
    work.form = HS_FLOAT_ROWS;
    work.rows = 1;
    work.copies = (char *)call->scratch + params->spare_at;
    work.is_copied = &is_spare_copied;
    for (; work.first < params->rows && !hs_team_cancelled(&call->team); work.first++)
        if (!is_copied[work.first])
            multiply(&work);
    return HS_OK;
}

static hs_row_form choose_form(const hs_block_loops *loops, const hs_block_panels *layout, size_t rows)
{
    if (layout->row_type == HS_I8 && loops->tile[HS_BYTE_ROWS][layout->bits / 8][0] &&
        layout->group <= loops->longest_byte_group)
        return HS_BYTE_ROWS;
    if (layout->scales_key)
        return HS_SHORT_ROWS;
    return layout->row_type != HS_F32 && rows <= loops->most_short_rows ? HS_SHORT_ROWS : HS_FLOAT_ROWS;
}

void hs_plan_block_matmul(const hs_call *call, const hs_block_matrix *weights, hs_plan *plan)
{
    const hs_block_loops *loops = call->isa->blocks;
    const hs_block_panels *layout = &weights->layout;

    if (layout->width != loops->width || !hs_can_activate(call))
        return;

    block_params *params = (block_params *)plan->params;
    const size_t rows = hs_shape_count(&call->in[0].shape) / layout->depth, tallest = loops->heights[2];
    const size_t groups = hs_block_parts_of(layout).groups;

    *plan = (hs_plan){.kernel = &hs_kernel_block_matmul};
    *params = (block_params){.layout = *layout, .form = choose_form(loops, layout, rows), .rows = rows};
    params->row_bytes = groups * hs_row_group_bytes(params->form, layout->group);

    const size_t blocks = hs_divide_up(rows, HS_MAX(BLOCK_BYTES / params->row_bytes, 4 * tallest));

    params->block_rows = hs_round_up(hs_divide_up(rows, blocks), tallest);
    params->spare_at = hs_round_up(rows, tallest) * params->row_bytes;
    params->offsets_at = params->spare_at + groups * hs_row_group_bytes(HS_FLOAT_ROWS, layout->group);
    params->marks_at = params->offsets_at + rows * sizeof(float);
    plan->scratch_bytes = params->marks_at + hs_round_up(rows, tallest);
    plan->may_overwrite = hs_overwritable_residual(call);
    hs_plan_block_panels(plan, HS_WEIGHTS_INPUT, weights);
}

const hs_kernel hs_kernel_block_matmul = {
    .name = "blocks", .params_size = sizeof(block_params), .run = block_run};
