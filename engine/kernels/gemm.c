#include "engine/kernels/gemm.h"

#include <assert.h>

#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/paired_gemm.h"
#include "engine/ops/axes.h"

/* A unit's block of A, and a slice of its panel, stay in the second level cache while its tiles go by. */
enum {
    BLOCK_BYTES = 256 << 10, /* of A */
    LEAST_BLOCK_ROWS = 48,   /* so that streaming B from memory is hidden behind the arithmetic */
    MOST_SEGMENTS = 64,      /* in a slice */
};

static size_t depth_of(const hs_gemm *gemm)
{
    return gemm->b.taps * gemm->b.depth;
}

static size_t row_step(const hs_gemm *gemm)
{
    return (size_t)gemm->rows.strides[0].at[gemm->rows.shape.rank - 1];
}

static size_t choose_row_blocks(const hs_gemm *gemm, size_t threads)
{
    const hs_panels *b = &gemm->b;
    const size_t rows = hs_shape_count(&gemm->rows.shape), products = hs_shape_count(&gemm->products.shape);
    /* Windows overlap, so a row adds less to the block than it reads. */
    const size_t fresh = HS_MIN(depth_of(gemm), 2 * row_step(gemm) + 1);
    const size_t fitting = BLOCK_BYTES / (fresh * sizeof(float));
    const size_t blocks = hs_divide_up(rows, HS_MIN(HS_MAX(fitting, LEAST_BLOCK_ROWS), HS_MOST_BLOCK_ROWS));
    const bool equal_panels = hs_panel_start(b, b->count) / b->lanes % b->count == 0;
    const size_t equal_units = products * blocks * (equal_panels ? b->count : 1);

    if (equal_units % threads == 0 || products * blocks * b->count >= 16 * threads)
        return blocks;
    /* More blocks even out the threads, unless they would be so thin that reading B is all that they do. */
    return rows >= hs_round_up(blocks, threads) * 2 * HS_TILE_ROWS ? hs_round_up(blocks, threads) : blocks;
}

void hs_gemm_cut(hs_gemm *gemm, const hs_call *call)
{
    hs_panels_cut(&gemm->b, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
    gemm->row_blocks = choose_row_blocks(gemm, (size_t)call->team.threads);
}

void hs_gemm_plan(hs_gemm *gemm, const hs_call *call, unsigned constants, hs_plan *plan)
{
    const hs_gemm_loops *loops = call->isa->gemm;

    hs_gemm_cut(gemm, call);
    /* So few columns would leave most lanes idle. */
    if (gemm->b.columns <= loops->lanes / 4 && gemm->length >= 2 * loops->lanes)
        hs_panels_cut(&gemm->b, 1, 1);
    gemm->is_packed = constants & HS_BIT(HS_WEIGHTS_INPUT);

    const hs_dtype type = call->in[HS_WEIGHTS_INPUT].dtype;
    const size_t widest =
        HS_MIN(loops->lanes * loops->panel_vectors, hs_panel_start(&gemm->b, gemm->b.count));
    const size_t own_depth = !gemm->is_packed ? depth_of(gemm)
                             : type != HS_F32 ? HS_MIN(depth_of(gemm), HS_SLICE_DEPTH)
                                              : 0;
    size_t thread_bytes = 0;

    gemm->b.half_type = type == HS_F32 ? 0 : type;
    gemm->panel_floats = hs_round_up(own_depth * widest, HS_CACHE_LINE / sizeof(float));
    if (gemm->is_packed) {
        thread_bytes = hs_paired_gemm_plan(gemm, call);
        hs_plan_panels(plan, HS_WEIGHTS_INPUT, &gemm->b);
        plan->may_halve_weights = gemm->b.lanes > 1;
    }
    plan->scratch_bytes +=
        HS_MAX(thread_bytes, gemm->panel_floats * sizeof(float)) * (size_t)call->team.threads;
    if (depth_of(gemm) <= HS_SLICE_DEPTH && depth_of(gemm) / gemm->length <= MOST_SEGMENTS)
        plan->may_overwrite = hs_overwritable_residual(call);
}

typedef struct job {
    const hs_gemm *gemm;
    const hs_call *call;
    const float *a;
    hs_finish finish;
    hs_unary_fn *activate;
} job;

typedef struct block {
    hs_row_block rows;
    const float *a[HS_MOST_BLOCK_ROWS];
} block;

void hs_gemm_find_block(const hs_gemm *gemm, size_t index, hs_row_block *out)
{
    const size_t rows = hs_shape_count(&gemm->rows.shape), part = index % gemm->row_blocks;
    /* Cut between tiles, so that only the last block has short ones. */
    const size_t tiles = hs_divide_up(rows, HS_TILE_ROWS), each = tiles / gemm->row_blocks;
    const size_t longer = tiles % gemm->row_blocks,
                 first = (part * each + HS_MIN(part, longer)) * HS_TILE_ROWS;
    const hs_walk_cursor product = hs_walk_cursor_at(&gemm->products, index / gemm->row_blocks);
    const size_t step = row_step(gemm);
    hs_walk_cursor row = hs_walk_cursor_at(&gemm->rows, first);

    out->count = HS_MIN((each + (part < longer)) * HS_TILE_ROWS, rows - first);
    out->matrix = (size_t)product.offsets[1];
    out->y_at = (size_t)product.offsets[2] + first * gemm->y_stride;
    out->bias_at = out->y_at % gemm->y_stride;
    for (size_t done = 0; done < out->count;) {
        const size_t run = HS_MIN(out->count - done, hs_walk_cursor_run(&gemm->rows, &row));
        const size_t start = (size_t)(product.offsets[0] + row.offsets[0]);

        for (size_t i = 0; i < run; i++)
            out->a_at[done++] = start + i * step;
        hs_walk_cursor_advance(&gemm->rows, &row, run);
    }
}

static void find_block(const job *work, size_t index, block *out)
{
    hs_gemm_find_block(work->gemm, index, &out->rows);
    for (size_t i = 0; i < out->rows.count; i++)
        out->a[i] = work->a + out->rows.a_at[i];
}

/* Sets the tile to the slice of the depth that starts at `done`: some whole segments, or a part of one. */
static void next_slice(const hs_gemm *gemm, size_t done, size_t offsets[MOST_SEGMENTS], hs_gemm_tile *tile)
{
    const size_t segment = done / gemm->length, within = done % gemm->length;
    const size_t part = hs_divide_up(gemm->length, hs_divide_up(gemm->length, HS_SLICE_DEPTH));

    tile->length = HS_MIN(part, gemm->length - within);
    tile->segments = part < gemm->length ? 1 : HS_MIN(HS_SLICE_DEPTH / part, MOST_SEGMENTS);
    tile->segments = HS_MIN(tile->segments, depth_of(gemm) / gemm->length - segment);
    tile->offsets = offsets;
    for (size_t i = 0; i < tile->segments; i++)
        offsets[i] = hs_locate(segment + i, &gemm->segments, &gemm->segment_strides) + within;
}

/* Meanwhile it fetches, from `next` on, `row_bytes` for each row of B. */
static void multiply_rows(const hs_isa *isa, hs_gemm_tile *tile, size_t rows, hs_unary_fn *activate,
                          const hs_unary_attrs *attrs, const void *next, size_t row_bytes)
{
    const size_t depth = tile->segments * tile->length;
    size_t tiles = hs_divide_up(rows, HS_TILE_ROWS);

    tile->prefetch = (uintptr_t)next;
    tile->prefetch_step = HS_MIN(hs_divide_up(row_bytes, 2 * tiles), HS_CACHE_LINE);
    for (;; tiles--) {
        /* The last two share their rows: a very short tile cannot keep the multipliers busy. */
        tile->rows = tiles > 2 ? HS_TILE_ROWS : tiles == 2 ? (rows + 1) / 2 : rows;
        isa->gemm->tile(tile);
        if (activate)
            activate(tile->rows, tile->columns, tile->y_stride, tile->y, tile->y, attrs);
        if (tiles == 1)
            return;
        rows -= tile->rows;
        tile->a += tile->rows;
        tile->y += tile->rows * tile->y_stride;
        if (tile->finish.addend)
            tile->finish.addend += tile->rows * tile->y_stride;
        tile->prefetch += 2 * depth * tile->prefetch_step;
    }
}

void hs_multiply_rows(const hs_isa *isa, hs_gemm_tile *tile, size_t rows, hs_unary_fn *activate,
                      const hs_unary_attrs *attrs)
{
    const size_t row_bytes = hs_round_up(tile->columns, isa->gemm->lanes) * sizeof(float);

    multiply_rows(isa, tile, rows, activate, attrs,
                  (const char *)tile->b + tile->segments * tile->length * row_bytes, row_bytes);
}

void hs_multiply_packed(const hs_isa *isa, size_t rows, hs_matrix a, const hs_panels *layout, const float *b,
                        hs_matrix y, const hs_finish *finish)
{
    const size_t depth = layout->depth, part = hs_divide_up(depth, hs_divide_up(depth, HS_SLICE_DEPTH));
    const float *starts[HS_MOST_BLOCK_ROWS];
    size_t done;
    hs_gemm_tile tile = {.offsets = &done, .segments = 1, .y_stride = y.stride};

    assert(rows <= HS_MOST_BLOCK_ROWS);
    for (size_t i = 0; i < rows; i++)
        starts[i] = a.data + i * a.stride;
    for (size_t panel = 0, start = 0, end; panel < layout->count; panel++, start = end) {
        end = hs_panel_start(layout, panel + 1);
        tile.columns = HS_MIN(end, layout->columns) - start;
        for (done = 0; done < depth; done += tile.length, b += tile.length * (end - start)) {
            tile.length = HS_MIN(part, depth - done);
            tile.a = starts;
            tile.b = b;
            tile.y = y.data + start;
            tile.resumes = done > 0;
            tile.finish = done + tile.length == depth ? hs_finish_from(finish, start, start) : HS_PLAIN_SUM;
            hs_multiply_rows(isa, &tile, rows, NULL, NULL);
        }
    }
}

/* Halves that serve several tiles are widened once, into `room`. */
static void multiply_panel(const job *work, const block *left, size_t panel, const char *b, float *room)
{
    const hs_gemm *gemm = work->gemm;
    const hs_isa *isa = work->call->isa;
    const size_t start = hs_panel_start(&gemm->b, panel), end = hs_panel_start(&gemm->b, panel + 1);
    const size_t y_at = left->rows.y_at + start, row_bytes = (end - start) * hs_panel_element_size(&gemm->b);
    const hs_dtype half_type = (hs_dtype)gemm->b.half_type;
    const bool widens = half_type && left->rows.count > 2 * HS_TILE_ROWS;
    hs_gemm_tile tile = {.columns = HS_MIN(end, gemm->b.columns) - start,
                         .half_type = widens ? HS_NO_DTYPE : half_type,
                         .is_lone_column = gemm->b.lanes == 1,
                         .y_stride = gemm->y_stride};
    size_t offsets[MOST_SEGMENTS];

    for (size_t done = 0, depth; done < depth_of(gemm); done += depth) {
        next_slice(gemm, done, offsets, &tile);
        depth = tile.segments * tile.length;
        if (widens)
            isa->gemm->widen(half_type, depth * (end - start), (const uint16_t *)b, room);
        tile.a = left->a;
        tile.b = widens ? (const void *)room : b;
        tile.y = (float *)work->call->out[0].data + y_at;
        b += depth * row_bytes;

        const bool is_last = done + depth == depth_of(gemm);

        tile.resumes = done > 0;
        tile.finish =
            is_last ? hs_finish_from(&work->finish, y_at, left->rows.bias_at + start) : HS_PLAIN_SUM;
        multiply_rows(isa, &tile, left->rows.count, is_last ? work->activate : NULL,
                      &((const hs_activation *)work->call->attrs)->attrs, b, row_bytes);
    }
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_gemm *gemm = work->gemm;
    const void *weights = work->call->in[HS_WEIGHTS_INPUT].data;
    float *room =
        gemm->panel_floats ? (float *)work->call->scratch + (size_t)thread * gemm->panel_floats : NULL;
    block left;

    find_block(work, begin / gemm->b.count, &left);
    for (size_t unit = begin; unit < end; unit++) {
        const size_t panel = unit % gemm->b.count;

        if (panel == 0 && unit > begin)
            find_block(work, unit / gemm->b.count, &left);
        if (!gemm->is_packed)
            hs_panel_pack(&gemm->b, left.rows.matrix, panel, weights, room);
        multiply_panel(work, &left, panel,
                       gemm->is_packed ? hs_panel_row(&gemm->b, weights, left.rows.matrix, panel, 0) : room,
                       room);
    }
}

void hs_gemm_run(const hs_gemm *gemm, const hs_call *call, const float *a)
{
    /* A multiply-add takes about 0.01 ns, and reading a weight that serves few rows about ten times that. */
    const double rows = (double)hs_shape_count(&gemm->rows.shape) / (double)gemm->row_blocks;
    const double weights = (double)depth_of(gemm) * (double)hs_panel_start(&gemm->b, 1);
    job work = {.gemm = gemm, .call = call, .a = a};

    if (hs_paired_gemm_run(gemm, call, a))
        return;
    work.activate = hs_split_epilogue(call, &work.finish);
    hs_parallel_for(&call->team, hs_shape_count(&gemm->products.shape) * gemm->row_blocks * gemm->b.count,
                    100 + weights * (0.1 + 0.01 * rows), units_range, &work);
}
