#include "engine/kernels/integer_gemm.h"

#include <string.h>

#include "engine/kernels/finish.h"
#include "engine/kernels/integer_isa.h"
#include "engine/ops/integer.h"

static size_t depth_of(const hs_gemm *gemm)
{
    return gemm->b.taps * gemm->b.depth;
}

/* Groups of one channel and one filter become the columns of a single product. */
static bool merge_groups(hs_gemm *gemm)
{
    if (gemm->b.matrices == 1 || gemm->b.depth > 1 || gemm->b.columns > 1)
        return false;
    gemm->b.columns = gemm->b.matrices;
    gemm->b.matrices = 1;
    gemm->products.shape.dims[0] = 1;
    return true;
}

void hs_integer_gemm_plan(hs_integer_gemm *product, const hs_call *call, unsigned constants, hs_plan *plan)
{
    hs_gemm *gemm = &product->gemm;

    product->is_depthwise = call->op == &hs_op_integer_conv && merge_groups(gemm);
    hs_gemm_cut(gemm, call);
    product->b = (hs_byte_panels){.cut = gemm->b,
                                  .step = product->is_depthwise ? 1 : call->isa->integer->step,
                                  .flip = call->in[HS_WEIGHTS_INPUT].dtype == HS_U8 ? 0x80 : 0};

    const size_t rows =
        HS_MIN(hs_shape_count(&gemm->rows.shape), HS_MOST_BLOCK_ROWS) + hs_scales_groups(call);
    const size_t packed_a = product->is_depthwise ? 0 : rows * hs_byte_panel_steps(&product->b);

    product->offsets_bytes = hs_round_up(hs_shape_count(&gemm->segments) * sizeof(size_t), HS_CACHE_LINE);
    product->thread_bytes = product->block_bytes = hs_round_up(packed_a * sizeof(uint32_t), HS_CACHE_LINE);
    gemm->is_packed = constants & HS_BIT(HS_WEIGHTS_INPUT);
    if (gemm->is_packed)
        hs_plan_byte_panels(plan, &product->b);
    else
        product->thread_bytes += hs_byte_column_size(&product->b) * HS_STRIP_COLUMNS;
    plan->scratch_bytes += product->offsets_bytes + product->thread_bytes * (size_t)call->team.threads;
    plan->may_overwrite = hs_overwritable_residual(call);
}

typedef struct job {
    const hs_integer_gemm *product;
    const hs_call *call;
    hs_byte_rows a; /* all but where the rows are */
    hs_strip whole; /* what all strips share, with its pointers at the first column and element */
    hs_unary_fn *activate;
    bool needs_row_sums, scales_rows;
} job;

typedef struct block {
    hs_row_block rows;
    uint32_t *packed_a; /* with groups, a row of ones follows */
    uint32_t row_sums[HS_MOST_BLOCK_ROWS], row_zeros[HS_MOST_BLOCK_ROWS];
    float row_scales[HS_MOST_BLOCK_ROWS];
} block;

static hs_byte_rows rows_of(const job *work, const block *a, size_t first, size_t count)
{
    hs_byte_rows rows = work->a;

    rows.starts = a->rows.a_at + first;
    rows.count = count;
    return rows;
}

static uint32_t zero_of_a(const job *work, size_t row)
{
    const int32_t zero = (int32_t)hs_integer_parameter(work->call, HS_ZERO_INPUT, row);

    return (uint32_t)(work->call->in[0].dtype == HS_I8 ? zero + work->a.flip : zero - work->a.flip);
}

static void load_row_parameters(const job *work, block *a)
{
    const size_t apart = hs_rows_apart(work->call);

    for (size_t i = 0; i < a->rows.count; i++) {
        const size_t row = (a->rows.y_at + i * work->whole.y_stride) / apart;

        a->row_zeros[i] = zero_of_a(work, row);
        a->row_scales[i] = (float)hs_integer_parameter(work->call, HS_ROW_SCALE_INPUT, row);
    }
}

static void load_block(const job *work, size_t index, block *out)
{
    const hs_integer_loops *loops = work->call->isa->integer;
    const size_t steps = hs_byte_panel_steps(&work->product->b);

    hs_gemm_find_block(&work->product->gemm, index, &out->rows);
    if (work->scales_rows)
        load_row_parameters(work, out);
    if (work->product->is_depthwise)
        return;

    const hs_byte_rows rows = rows_of(work, out, 0, out->rows.count);

    loops->pack_rows(&rows, steps, out->packed_a, work->needs_row_sums ? out->row_sums : NULL);
    if (work->whole.groups)
        loops->pack_ones(steps, out->packed_a + rows.count * steps);
}

static void multiply_panel(const job *work, const block *a, size_t panel, const int8_t *b)
{
    const hs_integer_loops *loops = work->call->isa->integer;
    const hs_byte_panels *layout = &work->product->b;
    const hs_panel_bounds bounds = hs_panel_bounds_of(&layout->cut, 0, panel);
    const size_t steps = hs_byte_panel_steps(layout), element_size = hs_dtype_size(work->whole.dtype);
    const size_t column = a->rows.bias_at + bounds.start;
    const bool is_one_pass = work->whole.groups && a->rows.count < HS_TILE_ROWS;
    alignas(HS_CACHE_LINE) uint32_t sums[HS_STRIP_ROWS][HS_STRIP_COLUMNS], scaled_sums[HS_STRIP_COLUMNS];
    hs_strip strip = work->whole;

    strip.columns = bounds.columns;
    strip.sums = sums;
    strip.b = b;
    strip.column_sums = (const uint32_t *)(b + steps * layout->step * bounds.width);
    if (strip.b_zero_varies)
        strip.b_zero += column;
    if (strip.scale_varies)
        strip.scale += column;
    /* The panel's own sums know nothing of the scales. Those that do are its product with the row of ones,
     * which goes with the others if a tile has room, so that a few tokens read the weights only once. */
    if (strip.groups) {
        const size_t first = is_one_pass ? 0 : a->rows.count;

        strip.rows = a->rows.count + 1 - first;
        loops->multiply(&strip, steps, a->packed_a + first * steps);
        strip.column_sums = memcpy(scaled_sums, sums[strip.rows - 1], sizeof scaled_sums);
    }
    for (size_t row = 0; row < a->rows.count; row += strip.rows) {
        const size_t y_at = a->rows.y_at + row * strip.y_stride + bounds.start;

        strip.rows = HS_MIN(a->rows.count - row, HS_STRIP_ROWS);
        strip.row_sums = work->needs_row_sums ? a->row_sums + row : NULL;
        strip.row_scales = work->scales_rows ? a->row_scales + row : NULL;
        strip.row_zeros = a->row_zeros + row;
        strip.finish = hs_finish_from(&work->whole.finish, y_at, column);
        strip.y = (char *)work->whole.y + y_at * element_size;
        if (work->product->is_depthwise) {
            const hs_byte_rows windows = rows_of(work, a, row, strip.rows);

            loops->multiply_depthwise(&strip, &windows, column);
        } else if (!is_one_pass) {
            loops->multiply(&strip, steps, a->packed_a + row * steps);
        }
        loops->finish(&strip);
        if (work->activate)
            work->activate(strip.rows, strip.columns, strip.y_stride, strip.y, strip.y,
                           &((const hs_activation *)work->call->attrs)->attrs);
    }
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_integer_gemm *product = work->product;
    const size_t panels = product->b.cut.count;
    const void *weights = work->call->in[HS_WEIGHTS_INPUT].data;
    int8_t *own =
        (int8_t *)work->call->scratch + product->offsets_bytes + (size_t)thread * product->thread_bytes;
    block a;

    a.packed_a = (uint32_t *)own;
    load_block(work, begin / panels, &a);
    for (size_t unit = begin; unit < end; unit++) {
        const size_t panel = unit % panels;

        if (panel == 0 && unit > begin)
            load_block(work, unit / panels, &a);
        if (product->gemm.is_packed) {
            multiply_panel(work, &a, panel,
                           (const int8_t *)weights + hs_byte_panel_offset(&product->b, a.rows.matrix, panel));
        } else {
            hs_byte_panel_pack(&product->b, a.rows.matrix, panel, weights, own + product->block_bytes);
            multiply_panel(work, &a, panel, own + product->block_bytes);
        }
    }
}

static size_t count_of(const hs_call *call, int input)
{
    return hs_has_input(call, input) ? hs_shape_count(&call->in[input].shape) : 1;
}

static void describe_strips(job *work)
{
    static const uint8_t absent = 0;
    const hs_call *call = work->call;
    const uint8_t *b_zero = hs_optional_data(call, HS_WEIGHTS_ZERO_INPUT);
    const size_t zeros = count_of(call, HS_WEIGHTS_ZERO_INPUT);
    hs_strip *strip = &work->whole;

    *strip = (hs_strip){
        .depth = (uint32_t)depth_of(&work->product->gemm),
        .a_zero = zero_of_a(work, 0),
        .b_zero = b_zero ? b_zero : &absent,
        .b_flip = (uint8_t)work->product->b.flip,
        .b_zero_varies = zeros > 1,
        .scale_varies = count_of(call, HS_SCALE_INPUT) > 1,
        .groups = hs_scales_groups(call) ? (size_t)call->in[HS_SCALE_INPUT].shape.dims[0] : 0,
        .scale_stride = work->product->gemm.y_stride,
        .dtype = call->out[0].dtype,
        .scale = hs_optional_data(call, HS_SCALE_INPUT),
        .y_zero = (int32_t)hs_integer_parameter(call, HS_RESULT_ZERO_INPUT, 0),
        .y = call->out[0].data,
        .y_stride = work->product->gemm.y_stride,
    };
    work->needs_row_sums =
        !work->product->is_depthwise &&
        (strip->b_zero[0] != strip->b_flip || memcmp(strip->b_zero, strip->b_zero + 1, zeros - 1) != 0);
    work->scales_rows = hs_has_input(call, HS_ROW_SCALE_INPUT);
    work->activate = hs_split_epilogue(call, &strip->finish);
    if (hs_has_input(call, HS_RESULT_ZERO_INPUT)) {
        const float most = (float)hs_dtype_most(strip->dtype) - (float)strip->y_zero,
                    least = most - UINT8_MAX;

        strip->finish.low = fminf(fmaxf(strip->finish.low, least), most);
        strip->finish.high = fmaxf(fminf(strip->finish.high, most), least);
    }
}

void hs_integer_gemm_run(const hs_integer_gemm *product, const hs_call *call, const uint8_t *a)
{
    const hs_gemm *gemm = &product->gemm;
    const double rows = (double)hs_shape_count(&gemm->rows.shape) / (double)gemm->row_blocks;
    const double columns = (double)hs_panel_start(&gemm->b, 1), depth = (double)depth_of(gemm);
    const bool signs_a = call->isa->integer->signs_a && !product->is_depthwise;
    size_t *offsets = call->scratch;
    job work = {.product = product,
                .call = call,
                .a = {.data = a,
                      .offsets = offsets,
                      .segments = hs_shape_count(&gemm->segments),
                      .length = gemm->length,
                      .flip = (call->in[0].dtype == HS_I8) == signs_a ? 0 : 0x80}};

    for (size_t i = 0; i < work.a.segments; i++)
        offsets[i] = hs_locate(i, &gemm->segments, &gemm->segment_strides);
    describe_strips(&work);
    /* In nanoseconds: 0.03 to read a weight, 0.004 for a multiply-add, and 0.1 to finish an element. */
    hs_parallel_for(&call->team, hs_shape_count(&gemm->products.shape) * gemm->row_blocks * gemm->b.count,
                    100 + columns * (0.03 * depth + rows * (0.1 + 0.004 * depth)), units_range, &work);
}
