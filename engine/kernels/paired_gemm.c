#include "engine/kernels/paired_gemm.h"

#include <assert.h>
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/paired_summary.h"
#include "engine/ops/axes.h"

enum {
    /* With less, scaling the rows and finishing the sums would cost more than pairing saves. */
    LEAST_DEPTH = 96,
    LEAST_COLUMNS = 96,
    LEAST_SEGMENT = 16,
    LEAST_ROWS = 7, /* with fewer, all the time goes on reading the panels */

    LEAST_SHARED_ROWS = 4 * HS_PAIRED_TILE_ROWS, /* for a thread that reads all the panels */
    BLOCK_BYTES = 336 << 10, /* of A, which stays in the second level cache with two panels */
    GROUP_PANELS = 12,       /* enough to repay scaling the rows again */
    MOST_PIECES = HS_PAIRED_DEPTH / LEAST_SEGMENT + 1,
};

static size_t depth_of(const hs_gemm *gemm)
{
    return gemm->b.taps * gemm->b.depth;
}

static size_t most_block_rows(const hs_gemm *gemm)
{
    const size_t slice = HS_MAX(hs_paired_slice_depth(&gemm->b), (size_t)HS_PAIRED_DEPTH * 2 / 3);

    return HS_MIN(hs_shape_count(&gemm->rows.shape), BLOCK_BYTES / sizeof(float) / slice);
}

/* A thread's scratch has a block of rows, and then room to widen a slice of a panel of halves. */
static size_t thread_bytes(const hs_gemm *gemm)
{
    const size_t widened = gemm->b.half_type ? hs_paired_slice_depth(&gemm->b) * 4 * gemm->b.lanes : 0;

    return most_block_rows(gemm) * sizeof(hs_paired_row) + widened * sizeof(float);
}

size_t hs_paired_gemm_plan(hs_gemm *gemm, const hs_call *call)
{
    gemm->b.has_summary = hs_paired_loops_for(call->isa) && gemm->b.matrices == 1 &&
                          hs_shape_count(&gemm->products.shape) == 1 && depth_of(gemm) >= LEAST_DEPTH &&
                          gemm->b.columns >= LEAST_COLUMNS && gemm->length >= LEAST_SEGMENT;
    if (!gemm->b.has_summary || hs_shape_count(&gemm->rows.shape) < LEAST_ROWS)
        return 0;
    return thread_bytes(gemm);
}

/* An item of work is one block of rows by one group of panels. */
typedef struct job {
    const hs_gemm *gemm;
    const hs_call *call;
    const float *a;
    const hs_paired_summary *summary;
    size_t rows, blocks, groups;
    hs_finish finish;
    hs_unary_fn *activate; /* or NULL */
} job;

/* One slice of a block of rows. The rows that are paired come first. */
typedef struct block {
    size_t first, count, paired, done;
    hs_paired_slice slice;
    hs_paired_row *rows;
} block;

/* The part of a segment that is in a slice. */
typedef struct piece {
    size_t at, length;
} piece;

static size_t find_pieces(const hs_gemm *gemm, const block *left, piece pieces[MOST_PIECES])
{
    size_t count = 0;

    for (size_t k = left->done, end = k + left->slice.length; k < end; k += pieces[count++].length)
        pieces[count] = (piece){.at = hs_locate(k / gemm->length, &gemm->segments, &gemm->segment_strides) +
                                      k % gemm->length,
                                .length = HS_MIN(gemm->length - k % gemm->length, end - k)};
    return count;
}

static const float *join_pieces(const float *row, const piece *pieces, size_t count, float *room)
{
    if (count == 1)
        return row + pieces->at;
    for (size_t i = 0, done = 0; i < count; done += pieces[i++].length)
        memcpy(room + done, row + pieces[i].at, pieces[i].length * sizeof *room);
    return room;
}

static void scale_rows(const job *work, block *left)
{
    const hs_gemm *gemm = work->gemm;
    const size_t ahead = 4 * (size_t)gemm->rows.strides[0].at[gemm->rows.shape.rank - 1] * sizeof(float);
    hs_walk_cursor cursor = hs_walk_cursor_at(&gemm->rows, left->first);
    alignas(HS_CACHE_LINE) float joined[HS_PAIRED_DEPTH];
    piece pieces[MOST_PIECES];
    const size_t piece_count = find_pieces(gemm, left, pieces);
    hs_paired_row *paired = left->rows, *plain = left->rows + left->count;

    assert(piece_count > 0);
    for (size_t i = 0; i < left->count; i++, hs_walk_cursor_advance(&gemm->rows, &cursor, 1)) {
        const float *row = work->a + cursor.offsets[0];
        const bool is_paired =
            work->summary->loops->scale_row(&left->slice, join_pieces(row, pieces, piece_count, joined),
                                            (uintptr_t)(row + pieces->at) + ahead, paired, plain - 1);

        (is_paired ? paired++ : --plain)->y_at = (left->first + i) * gemm->y_stride;
    }
    left->paired = (size_t)(paired - left->rows);
}

static const void *panel_slice(const job *work, size_t panel, size_t done)
{
    return hs_panel_row(&work->gemm->b, work->call->in[HS_WEIGHTS_INPUT].data, 0, panel, done);
}

static const float *slice_in_floats(const job *work, const block *left, size_t panel, size_t width)
{
    const hs_dtype half_type = (hs_dtype)work->gemm->b.half_type;
    const void *slice = panel_slice(work, panel, left->done);
    float *room = (float *)(left->rows + most_block_rows(work->gemm));

    if (!half_type)
        return slice;
    work->call->isa->gemm->widen(half_type, left->slice.length * width, slice, room);
    return room;
}

static void activate_tile(const job *work, const hs_paired_tile *tile)
{
    const size_t stride = work->gemm->y_stride;
    const bool is_one_run =
        tile->surpluses && tile->a[tile->rows - 1].y_at == tile->a->y_at + (tile->rows - 1) * stride;
    const size_t run = is_one_run ? tile->rows : 1;

    for (size_t row = 0; row < tile->rows; row += run)
        work->activate(run, tile->columns, stride, tile->y + tile->a[row].y_at, tile->y + tile->a[row].y_at,
                       &((const hs_activation *)work->call->attrs)->attrs);
}

/* The tiles share the rows evenly, since a short one cannot keep the multipliers busy. */
static void multiply_rows(const job *work, hs_paired_tile *tile, size_t rows, bool activates)
{
    const size_t tiles = hs_divide_up(rows, HS_PAIRED_TILE_ROWS), each = rows / HS_MAX(tiles, 1);

    for (size_t i = 0; i < tiles; i++, tile->a += tile->rows) {
        tile->rows = each + (i < rows - each * tiles);
        work->summary->loops->tile(tile);
        if (activates)
            activate_tile(work, tile);
        tile->prefetch += tile->length / 3 * 6 * tile->prefetch_step;
    }
}

static void multiply_panel(const job *work, const block *left, size_t panel, const void *next_b)
{
    const hs_panel_bounds bounds = hs_panel_bounds_of(&work->gemm->b, 0, panel);
    const size_t paired = work->summary->panels[panel].is_paired ? left->paired : 0;
    const size_t tiles = hs_divide_up(left->count, HS_PAIRED_TILE_ROWS);
    const size_t row_bytes = bounds.width * hs_panel_element_size(&work->gemm->b);
    const bool is_last = left->done + left->slice.length == depth_of(work->gemm);
    hs_paired_tile tile = {.columns = bounds.columns,
                           .length = left->slice.length,
                           .a = left->rows,
                           .b = slice_in_floats(work, left, panel, bounds.width),
                           .surpluses = left->slice.surpluses + bounds.start,
                           .resumes = left->done > 0,
                           .y = (float *)work->call->out[0].data + bounds.start,
                           .finish = is_last ? hs_finish_from(&work->finish, bounds.start, bounds.start)
                                             : HS_PLAIN_SUM,
                           .prefetch = (uintptr_t)next_b,
                           .prefetch_step = HS_MIN(hs_divide_up(row_bytes, 2 * tiles), HS_CACHE_LINE)};

    multiply_rows(work, &tile, paired, is_last && work->activate);
    tile.surpluses = NULL;
    multiply_rows(work, &tile, left->count - paired, is_last && work->activate);
}

static void multiply_item(const job *work, size_t item, hs_paired_row *scratch)
{
    const hs_panels *b = &work->gemm->b;
    const size_t depth = depth_of(work->gemm), index = item / work->groups, group = item % work->groups;
    const size_t begin = b->count * group / work->groups, end = b->count * (group + 1) / work->groups;
    block left = {.first = work->rows * index / work->blocks, .rows = scratch};

    left.count = work->rows * (index + 1) / work->blocks - left.first;
    for (; left.done < depth; left.done += left.slice.length) {
        left.slice = hs_paired_slice_from(work->summary, b, left.done);
        scale_rows(work, &left);

        const size_t next = left.done + left.slice.length;
        const void *after =
            next < depth ? panel_slice(work, begin, next) : panel_slice(work, end % b->count, 0);

        for (size_t panel = begin; panel < end && !hs_team_cancelled(&work->call->team); panel++)
            multiply_panel(work, &left, panel,
                           panel + 1 < end ? panel_slice(work, panel + 1, left.done) : after);
    }
}

static void items_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;

    for (size_t item = begin; item < end; item++)
        multiply_item(work, item,
                      (void *)((char *)work->call->scratch + (size_t)thread * thread_bytes(work->gemm)));
}

/* Threads that share a block each scale its rows, so they do that only if blocks would be too thin. */
static void cut(job *work, size_t threads)
{
    const size_t panels = work->gemm->b.count;

    work->blocks = hs_divide_up(work->rows, most_block_rows(work->gemm));
    work->groups = 1;
    if (threads == 1)
        return;
    if (panels >= threads * GROUP_PANELS)
        work->groups = panels / (threads * GROUP_PANELS) * threads;
    else if (work->rows >= hs_round_up(work->blocks, threads) * LEAST_SHARED_ROWS)
        work->blocks = hs_round_up(work->blocks, threads);
    else
        work->groups = HS_MIN(threads, panels);
}

bool hs_paired_gemm_run(const hs_gemm *gemm, const hs_call *call, const float *a)
{
    job work = {.gemm = gemm, .call = call, .a = a, .rows = hs_shape_count(&gemm->rows.shape)};

    if (!gemm->b.has_summary || work.rows < LEAST_ROWS)
        return false;
    work.summary = (const void *)((const char *)call->in[HS_WEIGHTS_INPUT].data + hs_panels_bytes(&gemm->b));
    if (3 * work.summary->paired_panels < gemm->b.count)
        return false;
    work.activate = hs_split_epilogue(call, &work.finish);
    cut(&work, (size_t)hs_team_width(&call->team));

    const size_t items = work.blocks * work.groups;
    const double weights = (double)depth_of(gemm) * (double)gemm->b.columns;

    hs_parallel_for(&call->team, items,
                    weights * (0.1 * (double)work.blocks + 0.007 * (double)work.rows) / (double)items,
                    items_range, &work);
    return true;
}
