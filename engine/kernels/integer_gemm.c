#include "engine/kernels/integer_gemm.h"

#include "engine/kernels/finish.h"
#include "engine/kernels/integer_epilogue.h"
#include "engine/ops/axes.h"
#include "engine/ops/integer.h"

/* A unit of work is one block of rows by one panel. */
enum {
    WHOLE_TILES = 24, /* a multiple of every tile's height */
    /* If the weights stay in the second level cache, short blocks go through A and the result more nearly in
     * order. Otherwise long ones read the weights fewer times. */
    CACHED_WEIGHTS_BYTES = 160 << 10,
    SHORT_BLOCK_ROWS = 4 * WHOLE_TILES,
    MOST_BLOCK_ROWS = 17 * WHOLE_TILES,
    LISTED_ROWS = MOST_BLOCK_ROWS + HS_MOST_INTEGER_ROWS,
};

static size_t choose_block_rows(const hs_integer_gemm *gemm, bool is_packed, size_t threads)
{
    const size_t rows = hs_shape_count(&gemm->rows.shape), products = hs_shape_count(&gemm->products.shape);
    const size_t weights = gemm->b.columns * gemm->b.segments * gemm->b.length;
    const bool is_cached = is_packed && weights <= CACHED_WEIGHTS_BYTES;
    size_t blocks = hs_divide_up(rows, is_cached ? SHORT_BLOCK_ROWS : MOST_BLOCK_ROWS);
    const size_t units = products * blocks * gemm->b.count;

    /* More blocks even out the threads. */
    if (units % threads != 0 && units < 8 * threads)
        blocks = hs_round_up(blocks, threads);
    return hs_round_up(hs_divide_up(rows, blocks), rows > 2 * WHOLE_TILES * blocks ? WHOLE_TILES : 2);
}

void hs_integer_gemm_plan(hs_integer_gemm *gemm, const hs_call *call, unsigned constants, hs_plan *plan)
{
    const size_t threads = (size_t)call->team.threads;
    const bool has_exceptions = call->isa->integer->has_exceptions && !hs_scales_groups(call);
    const size_t offsets = gemm->b.segments + (has_exceptions ? hs_byte_panel_steps(&gemm->b) : 0);

    gemm->panel_bytes = hs_plan_byte_panels(&gemm->b, call, constants, has_exceptions, plan);
    gemm->block_rows = choose_block_rows(gemm, gemm->panel_bytes == 0, threads);
    gemm->offsets_bytes = hs_round_up(offsets * sizeof(size_t), HS_CACHE_LINE);
    /* Ragged products rely on fewer rows never needing more memory, though they may have longer blocks. */
    if (gemm->copies_blocks)
        gemm->block_bytes = hs_round_up(
            HS_MIN(hs_shape_count(&gemm->rows.shape), MOST_BLOCK_ROWS) * gemm->b.length + HS_WORD_BYTES,
            HS_CACHE_LINE);
    plan->scratch_bytes += gemm->offsets_bytes + (gemm->block_bytes + gemm->panel_bytes) * threads;
    plan->may_overwrite = hs_overwritable_residual(call);
}

typedef struct job {
    const hs_integer_gemm *gemm;
    const hs_call *call;
    const uint8_t *data;
    hs_integer_epilogue epilogue;
    hs_byte_rows a; /* what all blocks share */
    size_t rows, blocks, groups;
} job;

typedef struct block {
    hs_byte_rows a;
    size_t matrix, y_at;
    const uint8_t *at[LISTED_ROWS];
    float scales[LISTED_ROWS];
    uint32_t zeros[LISTED_ROWS], sums[LISTED_ROWS];
} block;

static void list_rows(const hs_walk *rows, const uint8_t *data, size_t first, block *out)
{
    const size_t step = (size_t)rows->strides[0].at[rows->shape.rank - 1], count = out->a.count;
    hs_walk_cursor row = hs_walk_cursor_at(rows, first);

    for (size_t done = 0; done < count;) {
        const size_t run = HS_MIN(count - done, hs_walk_cursor_run(rows, &row));
        const uint8_t *start = data + row.offsets[0];

        for (size_t i = 0; i < run; i++)
            out->at[done++] = start + i * step;
        hs_walk_cursor_advance(rows, &row, run);
    }
}

static void list_row_parameters(const job *work, block *out)
{
    const hs_call *call = work->call;
    const hs_tensor *scales = &call->in[HS_ROW_SCALE_INPUT];
    const size_t each = hs_rows_apart(call) / work->gemm->y_stride, first = out->y_at / work->gemm->y_stride;
    const bool scale_varies = hs_shape_count(&scales->shape) > 1;

    for (size_t i = 0, row = first / each, left = each - first % each; i < out->a.count; row++, left = each) {
        const uint32_t zero = (uint32_t)hs_flipped_zero(call, row);
        const float scale = ((const float *)scales->data)[scale_varies ? row : 0];

        for (; left > 0 && i < out->a.count; left--, i++) {
            out->zeros[i] = zero;
            out->scales[i] = scale;
        }
    }
    out->a.zeros = out->zeros;
    out->a.scales = out->scales;
}

static void load_block(const job *work, size_t index, uint8_t *copy, block *out)
{
    const hs_integer_gemm *gemm = work->gemm;
    const hs_walk_cursor product = hs_walk_cursor_at(&gemm->products, index / work->blocks);
    const size_t first = index % work->blocks * gemm->block_rows;
    const size_t count = HS_MIN(gemm->block_rows, work->rows - first);
    const uint8_t *data = work->data + product.offsets[0];

    out->a = work->a;
    out->a.count = count;
    out->a.at = out->at;
    out->matrix = (size_t)product.offsets[1];
    out->y_at = (size_t)product.offsets[2] + first * gemm->y_stride;
    if (gemm->copies_blocks)
        gemm->b.loops->flip(count * gemm->b.length, data + first * gemm->b.length, hs_input_flip(work->call),
                            copy);
    list_rows(&gemm->rows, gemm->copies_blocks ? copy : data, gemm->copies_blocks ? 0 : first, out);
    for (size_t i = count; i < count + HS_MOST_INTEGER_ROWS; i++) {
        out->at[i] = out->at[0];
        out->zeros[i] = out->sums[i] = 0;
    }
    if (hs_has_input(work->call, HS_ROW_SCALE_INPUT))
        list_row_parameters(work, out);
    if (work->epilogue.b_zero) {
        gemm->b.loops->sum_rows(&out->a, out->sums);
        out->a.sums = out->sums;
    }
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_integer_gemm *gemm = work->gemm;
    uint8_t *own = (uint8_t *)work->call->scratch + gemm->offsets_bytes +
                   (size_t)thread * (gemm->block_bytes + gemm->panel_bytes);
    hs_panel_part part = {.epilogue = &work->epilogue};
    block rows;

    load_block(work, begin / gemm->b.count, own, &rows);
    for (size_t unit = begin; unit < end; unit++) {
        const size_t panel = unit % gemm->b.count;

        if (panel == 0 && unit > begin)
            load_block(work, unit / gemm->b.count, own, &rows);
        hs_find_byte_panel(&gemm->b, work->call->in[HS_WEIGHTS_INPUT].data, rows.matrix, panel,
                           gemm->panel_bytes ? own + gemm->block_bytes : NULL, &part);
        part.y_at = rows.y_at + part.column;
        part.column = part.y_at % gemm->y_stride; /* a convolution's groups lie side by side */
        if (work->groups)
            gemm->b.loops->multiply_groups(&part, &rows.a, work->groups);
        else
            gemm->b.loops->multiply(&part, &rows.a);
    }
}

void hs_integer_gemm_run(const hs_integer_gemm *gemm, const hs_call *call, const uint8_t *a)
{
    const hs_byte_panels *b = &gemm->b;
    const size_t rows = hs_shape_count(&gemm->rows.shape), run = hs_words_in(b->length);
    size_t *offsets = call->scratch, *step_offsets = offsets + b->segments;
    const job work = {.gemm = gemm,
                      .call = call,
                      .data = a,
                      .epilogue = hs_integer_epilogue_of(call, gemm->y_stride),
                      .a = {.offsets = offsets,
                            .segments = b->segments,
                            .length = b->length,
                            .step_offsets = step_offsets,
                            .zero = (uint32_t)hs_flipped_zero(call, 0)},
                      .rows = rows,
                      .blocks = hs_divide_up(rows, gemm->block_rows),
                      .groups = hs_scales_groups(call) ? (size_t)call->in[HS_SCALE_INPUT].shape.dims[0] : 0};
    const double columns = (double)hs_byte_panel_start(b, 1), depth = (double)(b->segments * b->length);

    for (size_t i = 0; i < b->segments; i++) {
        offsets[i] = hs_locate(i, &gemm->segments, &gemm->segment_strides);
        for (size_t step = 0; b->spare && step < run; step++)
            step_offsets[i * run + step] = offsets[i] + step * HS_WORD_BYTES;
    }
    /* In nanoseconds: 0.03 to read a weight, 0.004 for a multiply-add, and 0.05 to finish an element. */
    hs_parallel_for(&call->team, hs_shape_count(&gemm->products.shape) * work.blocks * b->count,
                    100 + columns * (0.03 * depth + (double)gemm->block_rows * (0.05 + 0.004 * depth)),
                    units_range, &work);
}
