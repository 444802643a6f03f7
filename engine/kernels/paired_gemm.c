/* paired_gemm.c - RaggedMatMul by Winograd's inner-product method, which paired_isa.h explains. It reads the
 * same panels as the ordinary product, and a small summary of them. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/paired_isa.h"
#include "engine/ops/ragged.h"

enum {
    LEAST_DEPTH = 96,
    LEAST_ROWS = 32, /* with fewer, the time goes on reading the panels, which is faster in one stream */
    LEAST_BLOCK_ROWS = 8 * HS_PAIRED_TILE_ROWS, /* if there are as many */
    MOST_BLOCK_ROWS = 26 * HS_PAIRED_TILE_ROWS, /* they stay in the second level cache, with two panels */
};

/* The summary of B has, for each slice of the depth: a surplus for each column, a power for each row, and the
 * size of its pairs. */
typedef struct summary_layout {
    size_t depth, columns;
    size_t slice_depth; /* the last may have less */
    const hs_paired_loops *loops;
} summary_layout;

typedef struct paired_params {
    hs_panels b;
    summary_layout layout;
    const void *summary;
    size_t thread_rows;
} paired_params;
HS_CHECK_PARAMS(paired_params);

static size_t summary_at(const summary_layout *layout, size_t done)
{
    return hs_divide_up(done, layout->slice_depth) * (layout->columns + layout->slice_depth + 1);
}

static hs_status summarise(const void *given, const void *plain, void *packed, hs_error *err)
{
    const summary_layout *layout = given;

    (void)err;
    memset(packed, 0, summary_at(layout, layout->depth) * sizeof(float));
    for (size_t done = 0; done < layout->depth; done += layout->slice_depth) {
        const size_t length = HS_MIN(layout->slice_depth, layout->depth - done);
        float *surpluses = (float *)packed + summary_at(layout, done), *powers = surpluses + layout->columns;
        float total = 0;

        for (size_t column = 0; column < layout->columns; column++)
            total += layout->loops->measure_column(
                length, (const float *)plain + column * layout->depth + done, powers, &surpluses[column]);
        for (size_t k = 0; k < length; k++)
            powers[k] /= (float)layout->columns;
        powers[layout->slice_depth] = sqrtf(total / (float)layout->columns);
    }
    return HS_OK;
}

static hs_paired_slice slice_from(const paired_params *params, size_t done)
{
    const summary_layout *layout = &params->layout;
    const float *surpluses = (const float *)params->summary + summary_at(layout, done);

    return (hs_paired_slice){.length = HS_MIN(layout->slice_depth, layout->depth - done),
                             .surpluses = surpluses,
                             .powers = surpluses + layout->columns,
                             .pair_size = surpluses[layout->columns + layout->slice_depth]};
}

/* An item of work is one block of rows by one group of panels. */
typedef struct job {
    const hs_call *call;
    size_t rows, blocks, groups;
    hs_unary_fn *activate; /* or NULL */
} job;

/* Rows that are not paired go through the ordinary loop, from their places in A. */
static void multiply_unpaired(const hs_isa *isa, const hs_paired_tile *tile, const float *a, size_t a_stride)
{
    const float *starts[HS_PAIRED_TILE_ROWS];

    for (size_t row = 0; row < tile->rows; row++)
        starts[row] = a + row * a_stride;
    isa->gemm->tile(&(hs_gemm_tile){
        .rows = tile->rows,
        .columns = HS_PAIRED_COLUMNS,
        .a = starts,
        .offsets = &(size_t){0},
        .segments = 1,
        .length = tile->length,
        .b = tile->b,
        .resumes = tile->resumes,
        .y = tile->y,
        .y_stride = tile->y_stride,
        .finish = {.bias = tile->bias, .addend = tile->addend, .low = -INFINITY, .high = INFINITY},
        .prefetch = tile->prefetch});
}

/* One slice of a block of rows. */
typedef struct block {
    size_t first, count, done;
    hs_paired_slice slice;
    hs_paired_row *rows;
} block;

/* As many rows as are all paired, or all not. The last two tiles share their rows evenly. */
static size_t tile_height(const hs_paired_row *rows, size_t left)
{
    const size_t most = left <= HS_PAIRED_TILE_ROWS ? left : HS_MIN((left + 1) / 2, HS_PAIRED_TILE_ROWS);
    size_t height = 1;

    while (height < most && (rows[height].inverse_scale == 0) == (rows[0].inverse_scale == 0))
        height++;
    return height;
}

static const float *panel_slice(const hs_call *call, size_t panel, size_t done)
{
    const paired_params *params = call->params;

    return (const float *)call->in[HS_WEIGHTS_INPUT].data +
           (panel * params->b.depth + done) * HS_PAIRED_COLUMNS;
}

static void multiply_panel(const job *work, const block *left, size_t panel, const float *next_b)
{
    const hs_call *call = work->call;
    const paired_params *params = call->params;
    const size_t depth = params->b.depth, columns = params->b.columns, start = panel * HS_PAIRED_COLUMNS;
    const size_t length = left->slice.length, tiles = hs_divide_up(left->count, HS_PAIRED_TILE_ROWS);
    const bool is_last = left->done + length == depth;
    const float *bias = is_last ? hs_optional_data(call, HS_BIAS_INPUT) : NULL;
    const float *addend = is_last ? hs_optional_data(call, HS_RESIDUAL_INPUT) : NULL;
    hs_paired_tile tile = {
        .length = length,
        .b = panel_slice(call, panel, left->done),
        .surpluses = left->slice.surpluses + start,
        .resumes = left->done > 0,
        .y_stride = columns,
        .bias = bias ? bias + start : NULL,
        .prefetch = (uintptr_t)next_b,
        .prefetch_step =
            HS_MIN(hs_divide_up(3 * HS_PAIRED_COLUMNS * sizeof(float), 2 * tiles), HS_CACHE_LINE)};

    for (size_t row = 0; row < left->count; row += tile.rows) {
        const size_t y_at = (left->first + row) * columns + start;

        tile.a = left->rows + row;
        tile.rows = tile_height(tile.a, left->count - row);
        tile.y = (float *)call->out[0].data + y_at;
        tile.addend = addend ? addend + y_at : NULL;
        if (tile.a->inverse_scale != 0)
            params->layout.loops->tile(&tile);
        else
            multiply_unpaired(call->isa, &tile,
                              (const float *)call->in[0].data + (left->first + row) * depth + left->done,
                              depth);
        if (is_last && work->activate)
            work->activate(tile.rows, HS_PAIRED_COLUMNS, columns, tile.y, tile.y,
                           &((const hs_activation *)call->attrs)->attrs);
        tile.prefetch += length / 3 * 2 * tile.prefetch_step;
    }
}

static void multiply_item(const job *work, size_t item, hs_paired_row *scratch)
{
    const paired_params *params = work->call->params;
    const size_t depth = params->b.depth, index = item / work->groups, group = item % work->groups;
    const size_t tiles = hs_divide_up(work->rows, HS_PAIRED_TILE_ROWS);
    const size_t begin = params->b.count * group / work->groups,
                 end = params->b.count * (group + 1) / work->groups;
    block left = {.first = tiles * index / work->blocks * HS_PAIRED_TILE_ROWS, .rows = scratch};

    left.count = HS_MIN(tiles * (index + 1) / work->blocks * HS_PAIRED_TILE_ROWS, work->rows) - left.first;
    for (; left.done < depth; left.done += left.slice.length) {
        const float *a = (const float *)work->call->in[0].data + left.first * depth + left.done;

        left.slice = slice_from(params, left.done);
        for (size_t row = 0; row < left.count; row++)
            params->layout.loops->scale_row(&left.slice, a + row * depth, depth, &left.rows[row]);
        for (size_t panel = begin; panel < end; panel++)
            multiply_panel(work, &left, panel,
                           panel + 1 < end
                               ? panel_slice(work->call, panel + 1, left.done)
                               : panel_slice(work->call, begin, (left.done + left.slice.length) % depth));
    }
}

static void items_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const paired_params *params = work->call->params;

    for (size_t item = begin; item < end; item++)
        multiply_item(work, item,
                      (hs_paired_row *)work->call->scratch + (size_t)thread * params->thread_rows);
}

static hs_status paired_run(const hs_call *call, hs_error *err)
{
    const paired_params *params = call->params;
    const size_t rows = hs_ragged_count(call), threads = (size_t)hs_team_width(&call->team);

    if (rows < LEAST_ROWS)
        return hs_kernel_ragged.run(call, err);

    job work = {.call = call,
                .rows = rows,
                .blocks = hs_divide_up(rows, MOST_BLOCK_ROWS),
                .groups = 1,
                .activate = call->isa->unary->of[((const hs_activation *)call->attrs)->kind]};

    /* Threads that share a block each scale its rows, so they do that only if blocks would be too thin. */
    if (rows >= hs_round_up(work.blocks, threads) * LEAST_BLOCK_ROWS)
        work.blocks = hs_round_up(work.blocks, threads);
    else
        work.groups = HS_MIN(hs_divide_up(threads, work.blocks), params->b.count);

    const size_t items = work.blocks * work.groups;
    const double weights = (double)params->b.depth * (double)params->b.columns;

    hs_parallel_for(&call->team, items,
                    weights * (0.1 * (double)work.blocks + 0.007 * (double)rows) / (double)items, items_range,
                    &work);
    return HS_OK;
}

static bool paired_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    static const hs_packer summariser = {.layout_size = sizeof(summary_layout), .pack = summarise};
    const hs_paired_loops *loops = call->op == &hs_op_ragged_matmul ? hs_paired_loops_for(call->isa) : NULL;

    if (!loops || !(constants & HS_BIT(HS_WEIGHTS_INPUT)) ||
        !((const hs_matmul_attrs *)call->attrs)->transpose_b || !hs_can_activate(call))
        return false;

    const size_t rows = (size_t)call->in[0].shape.dims[0], depth = (size_t)call->in[0].shape.dims[1];
    const size_t columns = (size_t)call->out[0].shape.dims[1];
    paired_params *params = (paired_params *)plan->params;

    if (depth < LEAST_DEPTH || columns % HS_PAIRED_COLUMNS != 0)
        return false;
    *params =
        (paired_params){.b = {.matrices = 1,
                              .taps = 1,
                              .depth = depth,
                              .columns = columns,
                              .depth_stride = 1,
                              .column_stride = depth},
                        .layout = {.depth = depth,
                                   .columns = columns,
                                   .slice_depth = hs_divide_up(depth, hs_divide_up(depth, HS_SLICE_DEPTH)),
                                   .loops = loops},
                        .thread_rows = HS_MIN(rows, (size_t)MOST_BLOCK_ROWS)};
    hs_panels_cut(&params->b, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
    plan->forms[plan->form_count++] = (hs_form){.input = HS_WEIGHTS_INPUT,
                                                .packer = &summariser,
                                                .layout = &params->layout,
                                                .bytes = summary_at(&params->layout, depth) * sizeof(float),
                                                .destination = &params->summary};
    hs_plan_panels(plan, HS_WEIGHTS_INPUT, &params->b);
    plan->scratch_bytes = params->thread_rows * sizeof(hs_paired_row) * (size_t)call->team.threads;
    plan->may_overwrite = depth <= HS_SLICE_DEPTH ? hs_overwritable_residual(call) : 0;
    return true;
}

const hs_kernel hs_kernel_paired_gemm = {.name = "paired_gemm",
                                         .params_size = sizeof(paired_params),
                                         .prepare = paired_prepare,
                                         .run = paired_run};
