/* winograd_axis.c - Winograd's F(4, r) along a convolution's outer axis alone. It serves what F(4x4, 3x3)
 * cannot: signals, larger windows, strides, and images of few channels.
 *
 * The taps along that axis are cut into chunks of up to r, each a whole stride apart. Every chunk has the
 * same points, so each point is one product, whose depth runs over the chunks, the other axes' taps and the
 * channels. The filters are transformed afresh in each run, so the model holds them once, as the GEMM has
 * them. */
#include "engine/base/block.h"
#include "engine/kernels/conv.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/patches.h"
#include "engine/kernels/pitch.h"
#include "engine/kernels/winograd_axis_isa.h"
#include "engine/ops/axes.h"

enum {
    TILE = HS_WINOGRAD_TILE,
    LINE = HS_CACHE_LINE / sizeof(float),
    MOST_CHUNKS = 12,
    MOST_SEGMENTS = 64,
    MOST_DEPTH = 2048,
    MOST_TILES = 192,            /* in a band */
    MOST_ROWS = 96,              /* that are multiplied at once */
    LEAST_ROWS = 24,             /* for each thread */
    BAND_BYTES = 96 << 10,       /* of transformed lines */
    MOST_BAND_BYTES = 4 << 20,   /* likewise */
    CACHED_BYTES = 256 << 10,    /* of transformed filters, which every band reads */
    MOST_FILTER_BYTES = 32 << 20 /* likewise */
};

typedef struct chunk {
    size_t first, taps;
} chunk;

typedef struct axis_params {
    hs_window window;
    hs_window_axis axis; /* the outer one */
    hs_panels weights;
    /* The whole chunks come first. The others are zero at infinity, so that product leaves them out. */
    chunk chunks[MOST_CHUNKS];
    size_t chunk_count, whole_chunks, points;
    size_t line_pixels;   /* of the output */
    size_t segments;      /* in one line of a window */
    size_t bands, rounds; /* in an image; a round is as many tiles as interleave, which is the dilation */
    size_t band_lines;    /* staged for the longest band */
    /* In floats, from one point to the next. */
    size_t filter_stride, line_stride, product_stride;
    size_t thread_floats, gemm_floats;
} axis_params;
HS_CHECK_PARAMS(axis_params);

static const hs_winograd_axis_loops *loops_of(const hs_call *call)
{
    return &call->isa->winograd
                ->along_axis[((const axis_params *)call->params)->points - TILE + 1 - HS_LEAST_CHUNK_TAPS];
}

/* The depth that one tap of the outer axis adds. */
static size_t tap_depth(const axis_params *p)
{
    return p->weights.taps / (size_t)p->axis.size * p->weights.depth;
}

/* Within a point's matrix. */
static size_t panel_at(const axis_params *p, size_t panel)
{
    return hs_panel_start(&p->weights, panel) * p->chunk_count * tap_depth(p);
}

static void filters_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const axis_params *p = call->params;

    (void)thread;
    for (size_t item = begin; item < end; item++) {
        const size_t panel = item / p->chunk_count, index = item % p->chunk_count;
        const size_t length = tap_depth(p) * hs_panel_bounds_of(&p->weights, 0, panel).width;

        loops_of(call)->transform_filters(&(hs_axis_transform){
            .x = call->in[HS_WEIGHTS_INPUT].data,
            .x_at = &(size_t){hs_panel_offset(&p->weights, 0, panel) + p->chunks[index].first * length},
            .x_step = (size_t)p->axis.stride * length,
            .taps = p->chunks[index].taps,
            .count = 1,
            .length = length,
            .out = (float *)call->scratch + panel_at(p, panel) + index * length,
            .point_stride = p->filter_stride});
    }
}

/* One thread's work on a band. */
typedef struct job {
    const hs_call *call;
    const axis_params *p;
    hs_gemm line; /* says where the windows lie in a line, and their segments */
    size_t offsets[MOST_SEGMENTS], segments, length;
    float *staged, *lines, *products; /* the lines are [points][tiles][chunks][floats of a line] */
    hs_band band;
    size_t tiles, starts[MOST_TILES]; /* the first line of each tile, in the band */
} job;

static void transform_lines(const job *work)
{
    const axis_params *p = work->p;
    const size_t floats = hs_line_floats(&p->window), stride = (size_t)p->axis.stride;
    const size_t dilation = (size_t)p->axis.dilation;
    size_t x_at[MOST_TILES];

    for (size_t tile = 0; tile < work->tiles; tile++)
        x_at[tile] = work->starts[tile] * stride * floats;
    for (size_t i = 0; i < p->chunk_count; i++)
        loops_of(work->call)
            ->transform_input(&(hs_axis_transform){.x = work->staged + p->chunks[i].first * dilation * floats,
                                                   .x_at = x_at,
                                                   .x_step = stride * dilation * floats,
                                                   .count = work->tiles,
                                                   .length = floats,
                                                   .out = work->lines + i * floats,
                                                   .out_step = p->chunk_count * floats,
                                                   .point_stride = p->line_stride});
}

static void multiply_point(const job *work, size_t point, const float *const *rows, size_t count)
{
    const axis_params *p = work->p;
    const size_t chunks = point + 1 < p->points ? p->chunk_count : p->whole_chunks;
    size_t offsets[MOST_SEGMENTS];

    for (size_t i = 0; i < chunks * work->segments; i++)
        offsets[i] = point * p->line_stride + work->offsets[i];
    for (size_t panel = 0, start = 0, end; panel < p->weights.count; panel++, start = end) {
        end = hs_panel_start(&p->weights, panel + 1);
        hs_multiply_rows(work->call->isa,
                         &(hs_gemm_tile){.columns = HS_MIN(end, p->weights.columns) - start,
                                         .a = rows,
                                         .offsets = offsets,
                                         .segments = chunks * work->segments,
                                         .length = work->length,
                                         .b = (const float *)work->call->scratch + point * p->filter_stride +
                                              panel_at(p, panel),
                                         .y = work->products + point * p->product_stride + start,
                                         .y_stride = p->weights.columns,
                                         .finish = HS_PLAIN_SUM},
                         count, NULL, NULL);
    }
}

/* A row is one pixel of a line, in one tile. Gives whether the results are finite. */
static bool convolve_rows(const job *work, size_t first, size_t count)
{
    const axis_params *p = work->p;
    const size_t pitch = hs_output_pitch(work->call), dilation = (size_t)p->axis.dilation;
    const size_t top = work->band.image * (size_t)p->axis.out + work->band.first;
    const size_t tile_floats = p->chunk_count * hs_line_floats(&p->window);
    size_t tile = first / p->line_pixels, pixel = first % p->line_pixels;
    hs_walk_cursor cursor = hs_walk_cursor_at(&work->line.rows, pixel);
    const float *rows[MOST_ROWS];
    hs_tile_pixels pixels[MOST_ROWS];
    hs_axis_output output = {.products = work->products,
                             .point_stride = p->product_stride,
                             .rows = count,
                             .channels = p->weights.columns,
                             .pixels = pixels,
                             .y = work->call->out[0].data,
                             .y_step = dilation * p->line_pixels * pitch};

    for (size_t i = 0; i < count; i++) {
        const size_t left = work->band.count - work->starts[tile];

        rows[i] = work->lines + tile * tile_floats + cursor.offsets[0];
        pixels[i] = (hs_tile_pixels){.y_at = ((top + work->starts[tile]) * p->line_pixels + pixel) * pitch,
                                     .lines = left >= TILE * dilation ? TILE : hs_divide_up(left, dilation)};
        hs_walk_cursor_advance(&work->line.rows, &cursor, 1);
        if (++pixel == p->line_pixels) {
            pixel = 0;
            tile++;
        }
    }
    for (size_t point = 0; point < p->points; point++)
        multiply_point(work, point, rows, count);
    hs_split_epilogue(work->call, &output.finish);
    return loops_of(work->call)->transform_output(&output);
}

static void activate_band(const job *work)
{
    const hs_call *call = work->call;
    const axis_params *p = work->p;
    const size_t pitch = hs_output_pitch(call);
    hs_unary_fn *activate = hs_split_activation(call->isa, call->attrs, &(hs_finish){0});
    float *y = (float *)call->out[0].data +
               (work->band.image * p->window.out_pixels + work->band.first * p->line_pixels) * pitch;

    if (activate)
        activate(work->band.count * p->line_pixels, p->weights.columns, pitch, y, y,
                 &((const hs_activation *)call->attrs)->attrs);
}

static void convolve_band(job *work, void *gemm_scratch)
{
    const axis_params *p = work->p;
    const size_t dilation = (size_t)p->axis.dilation;
    bool is_finite = true;

    work->tiles = 0;
    for (size_t round = 0; round < work->band.count; round += TILE * dilation)
        for (size_t line = round; line < HS_MIN(round + dilation, work->band.count); line++)
            work->starts[work->tiles++] = line;
    hs_stage_lines(work->call, &p->window,
                   (hs_band){.image = work->band.image,
                             .first = work->band.first * (size_t)p->axis.stride,
                             .count = p->band_lines},
                   work->staged);
    transform_lines(work);

    const size_t rows = work->tiles * p->line_pixels;
    const size_t part = hs_round_up(hs_divide_up(rows, hs_divide_up(rows, MOST_ROWS)), HS_TILE_ROWS);

    for (size_t done = 0; done < rows && is_finite && !hs_team_cancelled(&work->call->team); done += part)
        is_finite = convolve_rows(work, done, HS_MIN(part, rows - done));
    /* The transforms would spread an infinity or a NaN over its whole tile. */
    if (is_finite)
        activate_band(work);
    else
        hs_convolve_band(work->call, &p->window, HS_BIT(HS_WEIGHTS_INPUT), work->band, work->staged,
                         gemm_scratch);
}

static void find_segments(job *work)
{
    const axis_params *p = work->p;
    const size_t floats = hs_line_floats(&p->window);

    work->segments = p->segments;
    work->length = tap_depth(p) / p->segments;
    for (size_t i = 0; i < p->chunk_count * p->segments; i++)
        work->offsets[i] = i / p->segments * floats +
                           hs_locate(i % p->segments, &work->line.segments, &work->line.segment_strides);
}

/* The GEMM for one line of the output and one of its window. */
static void describe_line(const hs_call *call, const hs_window *window, hs_gemm *out)
{
    hs_window line = *window;
    hs_window_axis *axis = &line.axes[hs_outer_axis(window)];

    line.batch = 1;
    line.taps /= (size_t)axis->size;
    axis->out = axis->size = 1;
    hs_describe_conv(call, &line, window->in_channels, out);
}

static void bands_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const axis_params *p = call->params;
    const size_t round_lines = TILE * (size_t)p->axis.dilation;
    const size_t each = p->rounds / p->bands, longer = p->rounds % p->bands;
    float *own = (float *)call->scratch + p->points * p->filter_stride + (size_t)thread * p->thread_floats;
    job work = {.call = call, .p = p, .lines = own + p->gemm_floats};

    work.products = work.lines + p->points * p->line_stride;
    work.staged = work.products + p->points * p->product_stride;
    describe_line(call, &p->window, &work.line);
    find_segments(&work);
    for (size_t item = begin; item < end; item++) {
        const size_t index = item % p->bands, first = (index * each + HS_MIN(index, longer)) * round_lines;

        work.band =
            (hs_band){.image = item / p->bands,
                      .first = first,
                      .count = HS_MIN((each + (index < longer)) * round_lines, (size_t)p->axis.out - first)};
        convolve_band(&work, own);
    }
}

static hs_status axis_run(const hs_call *call, hs_error *err)
{
    const axis_params *p = call->params;
    const size_t items = p->weights.count * p->chunk_count;
    const double filters = (double)(p->points * p->filter_stride);

    (void)err;
    hs_parallel_for(&call->team, items, 0.1 * filters / (double)items, filters_range, call);
    hs_parallel_for(&call->team, p->window.batch * p->bands,
                    0.01 * filters * (double)p->window.out_pixels / (double)(TILE * p->bands), bands_range,
                    call);
    return HS_OK;
}

/* Planning */

static bool cut_chunks(axis_params *p, size_t most_taps)
{
    const size_t size = (size_t)p->axis.size, stride = (size_t)p->axis.stride;

    p->points = most_taps + TILE - 1;
    p->chunk_count = 0;
    for (size_t taps = most_taps; taps > 0; taps--) {
        for (size_t phase = 0; phase < stride; phase++) {
            for (size_t first = phase; first < size; first += most_taps * stride) {
                if (HS_MIN(hs_divide_up(size - first, stride), most_taps) != taps)
                    continue;
                if (p->chunk_count == MOST_CHUNKS)
                    return false;
                p->chunks[p->chunk_count++] = (chunk){.first = first, .taps = taps};
            }
        }
        if (taps == most_taps)
            p->whole_chunks = p->chunk_count;
    }
    return p->whole_chunks > 0;
}

/* The multiplications that make a tile, for each element of a tap's depth. */
static size_t count_terms(const axis_params *p)
{
    return (p->points - 1) * p->chunk_count + p->whole_chunks;
}

static bool choose_chunks(axis_params *p)
{
    size_t best = 0, fewest = SIZE_MAX;

    for (size_t taps = HS_LEAST_CHUNK_TAPS; taps <= HS_MOST_CHUNK_TAPS; taps++) {
        if (cut_chunks(p, taps) && count_terms(p) < fewest) {
            best = taps;
            fewest = count_terms(p);
        }
    }
    return best > 0 && cut_chunks(p, best);
}

/* The costs are in multiplications for each filter. They were measured with AVX2 and AVX-512. */
static bool is_faster(const axis_params *p, size_t threads)
{
    const double tiles = (double)hs_count_tiles(&p->axis);
    const double pixels = (double)(p->window.batch * p->line_pixels), rows = pixels * tiles;
    const double depth = (double)tap_depth(p), transformed = (double)(p->points * p->chunk_count);
    const double input = 5 * transformed * (double)hs_line_floats(&p->window) / (double)p->line_pixels /
                         (double)p->weights.columns;
    const double cost =
        rows * ((double)count_terms(p) * depth + input + 6 * (double)p->points) + 8 * transformed * depth;
    /* A GEMM that pairs its terms, or leaves out the pads, is harder to beat. */
    const double direct = pixels * (double)p->axis.out * (double)p->axis.size * depth *
                          HS_MIN(p->weights.has_summary ? 0.82 : 1, 1.15 * hs_share_inside(&p->window));

    return rows >= (double)(LEAST_ROWS * threads) && cost < 0.95 * direct;
}

/* One line more than it needs, or the points would all compete for the same few sets of the cache. */
static size_t point_stride(size_t floats)
{
    return (hs_divide_up(floats, LINE) | 1) * LINE;
}

static bool cut_bands(axis_params *p, size_t threads)
{
    const size_t dilation = (size_t)p->axis.dilation, floats = hs_line_floats(&p->window);
    const size_t round_bytes = p->points * p->chunk_count * floats * dilation * sizeof(float);
    const size_t least_rows = p->points * p->filter_stride * sizeof(float) > CACHED_BYTES ? 48 : LEAST_ROWS;
    const size_t wanted =
        HS_MAX(BAND_BYTES / round_bytes, hs_divide_up(least_rows, dilation * p->line_pixels));

    p->rounds = hs_divide_up((size_t)p->axis.out, TILE * dilation);
    p->bands = hs_divide_up(p->rounds, HS_MIN(wanted, MOST_TILES / dilation));
    if (p->window.batch * p->bands < 16 * threads && p->window.batch % threads != 0)
        p->bands = HS_MIN(hs_round_up(p->bands, threads), p->rounds);

    const size_t longest = hs_divide_up(p->rounds, p->bands);
    size_t furthest = 0;

    for (size_t i = 0; i < p->chunk_count; i++)
        furthest = HS_MAX(furthest, p->chunks[i].first);
    p->band_lines = ((longest * TILE + p->points - TILE) * dilation - 1) * (size_t)p->axis.stride +
                    furthest * dilation + 1;
    p->line_stride = point_stride(longest * dilation * p->chunk_count * floats);
    p->product_stride =
        point_stride(HS_MIN(longest * dilation * p->line_pixels, MOST_ROWS) * p->weights.columns);
    return p->window.batch * p->bands >= threads && longest * round_bytes <= MOST_BAND_BYTES;
}

static bool has_plain_axis(const axis_params *p)
{
    const hs_window_axis *axis = &p->axis;
    double line_bytes = (double)(p->window.in_channels * sizeof(float));

    for (int i = hs_outer_axis(&p->window) + 1; i < HS_SPATIAL_AXES; i++)
        line_bytes *= (double)hs_padded_size(&p->window.axes[i]);
    return axis->size > axis->stride && axis->size <= MOST_CHUNKS * HS_MOST_CHUNK_TAPS &&
           (axis->stride == 1 || axis->dilation == 1) && axis->dilation <= MOST_TILES &&
           line_bytes <= MOST_BAND_BYTES;
}

static bool axis_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    axis_params *p = (axis_params *)plan->params;
    const hs_window_attrs *attrs = call->attrs;
    const size_t threads = (size_t)call->team.threads;
    hs_gemm gemm;

    if (!hs_is_float_conv(call) || attrs->groups != 1 || attrs->is_direct ||
        !(constants & HS_BIT(HS_WEIGHTS_INPUT)))
        return false;
    p->window = hs_call_window(call);
    p->axis = p->window.axes[hs_outer_axis(&p->window)];
    if (p->window.out_channels < HS_MOST_LANES || !has_plain_axis(p) || !choose_chunks(p))
        return false;
    p->line_pixels = p->window.out_pixels / (size_t)p->axis.out;
    describe_line(call, &p->window, &gemm);
    p->segments = hs_shape_count(&gemm.segments);
    hs_plan_band(call, &p->window, constants, 1, &gemm);
    p->weights = gemm.b;
    p->filter_stride = point_stride(panel_at(p, p->weights.count));
    if (p->chunk_count * p->segments > MOST_SEGMENTS || p->chunk_count * tap_depth(p) > MOST_DEPTH ||
        p->points * p->filter_stride * sizeof(float) > MOST_FILTER_BYTES || !is_faster(p, threads) ||
        !cut_bands(p, threads))
        return false;

    const size_t longest = hs_divide_up(p->rounds, p->bands) * TILE * (size_t)p->axis.dilation;

    p->gemm_floats =
        hs_round_up(hs_plan_band(call, &p->window, constants, longest, &gemm), HS_CACHE_LINE) / sizeof(float);
    p->thread_floats = p->gemm_floats + p->points * (p->line_stride + p->product_stride) +
                       hs_round_up(p->band_lines * hs_line_floats(&p->window), LINE);
    plan->scratch_bytes = (p->points * p->filter_stride + threads * p->thread_floats) * sizeof(float);
    hs_plan_panels(plan, HS_WEIGHTS_INPUT, &p->weights);
    hs_plan_pitched_image(call, plan);
    return true;
}

const hs_kernel hs_kernel_winograd_axis = {
    .name = "winograd", .params_size = sizeof(axis_params), .prepare = axis_prepare, .run = axis_run};
