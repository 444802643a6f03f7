/* winograd.c - 3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
 *
 * A 4x4 tile of the output comes from a 6x6 patch of the input. Patches and filters are transformed so that
 * the convolution becomes 36 independent matrix products, and the products are transformed back. A thread
 * does all three for a few tiles at a time, so that what lies between them stays in its cache.
 *
 * The transformed weights are four times the size, and the plain ones must be kept as well. So this is only
 * for layers with few channels and many pixels, where that costs little and gains most. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/gemm.h"
#include "engine/ops/window.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    POINTS = PATCH * PATCH,
    BLOCK_TILES = 4 * HS_TILE_ROWS,
    LEAST_TILES = 32,
    LEAST_CHANNELS = 32, /* with fewer, the transforms cost more than the products save */
    MOST_FILTERS = 128 * 128,
    MOST_CHANNELS = MOST_FILTERS / LEAST_CHANNELS,
};

typedef struct winograd_params {
    hs_window window;
    hs_panels weights;
    size_t tiles_down, tiles_across, tiles, blocks;
    size_t patch_stride, product_stride; /* floats from one point's matrix to the next */
} winograd_params;
HS_CHECK_PARAMS(winograd_params);

/* Weights */

/* The filter, as a polynomial, at each point, over the product of that point's distances from the others. */
static void spread_filter(const double *g, size_t g_step, double *out, size_t out_step)
{
    const double a = HS_WINOGRAD_A, b = HS_WINOGRAD_B, points[] = {a, -a, b, -b};

    out[0] = g[0] / (a * a * b * b);
    for (size_t i = 0; i < HS_COUNT_OF(points); i++) {
        const double p = points[i];

        out[(1 + i) * out_step] =
            (g[0] + p * g[g_step] + p * p * g[2 * g_step]) / (2 * p * p * (2 * p * p - a * a - b * b));
    }
    out[5 * out_step] = g[2 * g_step];
}

static void transform_filter(const float *filter, float *out, size_t stride)
{
    double taps[3 * 3], tall[PATCH * 3], square[POINTS];

    for (size_t i = 0; i < HS_COUNT_OF(taps); i++)
        taps[i] = filter[i];
    for (size_t column = 0; column < 3; column++)
        spread_filter(taps + column, 3, tall + column, 3);
    for (size_t row = 0; row < PATCH; row++)
        spread_filter(tall + row * 3, 1, square + row * PATCH, 1);
    for (size_t point = 0; point < POINTS; point++)
        out[point * stride] = (float)square[point];
}

static hs_status pack(const void *given, const void *plain, void *packed, hs_error *err)
{
    const hs_panels *layout = given;
    const size_t stride = hs_panel_offset(layout, 1, 0);

    (void)err;
    memset(packed, 0, POINTS * stride * sizeof(float));
    for (size_t panel = 0; panel < layout->count; panel++) {
        const size_t start = hs_panel_start(layout, panel), end = hs_panel_start(layout, panel + 1);
        float *row = (float *)packed + hs_panel_offset(layout, 0, panel);

        for (size_t k = 0; k < layout->depth; k++, row += end - start)
            for (size_t column = start; column < HS_MIN(end, layout->columns); column++)
                transform_filter((const float *)plain + (column * layout->depth + k) * 3 * 3,
                                 row + column - start, stride);
    }
    return HS_OK;
}

/* Running */

typedef struct corner {
    size_t image;
    int64_t y, x; /* in the output */
} corner;

static corner corner_of(const winograd_params *params, size_t tile)
{
    const size_t row = tile / params->tiles_across;

    return (corner){row / params->tiles_down, (int64_t)(row % params->tiles_down) * TILE,
                    (int64_t)(tile % params->tiles_across) * TILE};
}

static void transform_patch(const hs_call *call, corner at, float *out)
{
    static const float zeros[MOST_CHANNELS];
    const winograd_params *params = call->params;
    const hs_window *window = &params->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const float *image = (const float *)call->in[0].data + at.image * window->in_pixels * window->in_channels;
    const float *pixels[POINTS], **pixel = pixels;

    for (int64_t y = at.y - height->before; y < at.y - height->before + PATCH; y++)
        for (int64_t x = at.x - width->before; x < at.x - width->before + PATCH; x++)
            *pixel++ = y < 0 || y >= height->in || x < 0 || x >= width->in
                           ? zeros
                           : image + (size_t)(y * width->in + x) * window->in_channels;
    call->isa->winograd->transform_input(pixels, window->in_channels, out, params->patch_stride);
}

static void multiply_point(const hs_call *call, size_t point, size_t count, const float *patches,
                           float *products)
{
    const hs_panels *layout = &((const winograd_params *)call->params)->weights;
    const float *rows[BLOCK_TILES];
    hs_tile tile = {
        .offsets = &(size_t){0}, .segments = 1, .length = layout->depth, .y_stride = layout->columns};

    for (size_t i = 0; i < count; i++)
        rows[i] = patches + i * layout->depth;
    for (size_t panel = 0, start = 0, end; panel < layout->count; panel++, start = end) {
        end = hs_panel_start(layout, panel + 1);
        tile.columns = HS_MIN(end, layout->columns) - start;
        tile.a = rows;
        tile.b = (const float *)call->in[HS_WEIGHTS_INPUT].data + hs_panel_offset(layout, point, panel);
        tile.y = products + start;
        tile.finish = (hs_finish){.low = -INFINITY, .high = INFINITY};
        hs_multiply_rows(call->isa, &tile, count, NULL, NULL);
    }
}

static void finish_tile(const hs_call *call, corner at, const float *products)
{
    const winograd_params *params = call->params;
    const hs_window *window = &params->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const size_t channels = window->out_channels;
    const size_t start = (at.image * window->out_pixels + (size_t)(at.y * width->out + at.x)) * channels;
    hs_finish whole;
    hs_unary_fn *activate = hs_split_epilogue(call, &whole);
    const hs_winograd_output tile = {.products = products,
                                     .stride = params->product_stride,
                                     .rows = (size_t)HS_MIN(height->out - at.y, TILE),
                                     .columns = (size_t)HS_MIN(width->out - at.x, TILE),
                                     .channels = channels,
                                     .y = (float *)call->out[0].data + start,
                                     .y_stride = (size_t)width->out * channels,
                                     .finish = hs_finish_from(&whole, start, 0)};

    call->isa->winograd->transform_output(&tile);
    if (activate)
        activate(tile.rows, tile.columns * channels, tile.y_stride, tile.y, tile.y,
                 &((const hs_activation *)call->attrs)->attrs);
}

static size_t scratch_floats(const winograd_params *params)
{
    return POINTS * (params->patch_stride + params->product_stride);
}

static void blocks_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const winograd_params *params = call->params;
    const size_t each = params->tiles / params->blocks, longer = params->tiles % params->blocks;
    float *patches = (float *)call->scratch + (size_t)thread * scratch_floats(params);
    float *products = patches + POINTS * params->patch_stride;

    for (size_t block = begin; block < end; block++) {
        const size_t first = block * each + HS_MIN(block, longer), count = each + (block < longer);

        for (size_t i = 0; i < count; i++)
            transform_patch(call, corner_of(params, first + i), patches + i * params->window.in_channels);
        for (size_t point = 0; point < POINTS; point++)
            multiply_point(call, point, count, patches + point * params->patch_stride,
                           products + point * params->product_stride);
        for (size_t i = 0; i < count; i++)
            finish_tile(call, corner_of(params, first + i), products + i * params->window.out_channels);
    }
}

static hs_status winograd_run(const hs_call *call, hs_error *err)
{
    const winograd_params *params = call->params;
    const double products =
        (double)(BLOCK_TILES * POINTS * params->window.in_channels * params->window.out_channels);

    (void)err;
    hs_parallel_for(&call->team, params->blocks, 0.015 * products, blocks_range, call);
    return HS_OK;
}

static bool is_plain_3x3(const hs_window_axis *axis)
{
    return axis->size == 3 && axis->stride == 1 && axis->dilation == 1;
}

/* One line more than the matrix, or the 36 of them would all compete for the same few sets of the cache. */
static size_t matrix_stride(size_t channels)
{
    const size_t line = HS_CACHE_LINE / sizeof(float);

    return hs_round_up(BLOCK_TILES * channels, line) + line;
}

static bool winograd_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    static const hs_packer packer = {sizeof(hs_panels), pack, NULL};
    winograd_params *params = (winograd_params *)plan->params;
    const hs_window *window = &params->window;

    if (call->op != &hs_op_conv || call->in[0].dtype != HS_F32 || call->in[0].shape.rank != 4 ||
        ((const hs_window_attrs *)call->attrs)->groups != 1 || !(constants & HS_BIT(HS_WEIGHTS_INPUT)) ||
        !hs_can_activate(call))
        return false;
    params->window = hs_call_window(call);
    params->tiles_down = hs_divide_up((size_t)window->axes[1].out, TILE);
    params->tiles_across = hs_divide_up((size_t)window->axes[2].out, TILE);
    params->tiles = window->batch * params->tiles_down * params->tiles_across;
    if (!is_plain_3x3(&window->axes[1]) || !is_plain_3x3(&window->axes[2]) || params->tiles < LEAST_TILES ||
        window->out_pixels * 2 < params->tiles_down * params->tiles_across * TILE * TILE ||
        HS_MIN(window->in_channels, window->out_channels) < LEAST_CHANNELS ||
        window->in_channels * window->out_channels > MOST_FILTERS)
        return false;

    const size_t threads = (size_t)call->team.threads, fewest = hs_divide_up(params->tiles, BLOCK_TILES);

    params->blocks = HS_MAX(fewest, HS_MIN(hs_round_up(fewest, threads), params->tiles / HS_TILE_ROWS));
    params->patch_stride = matrix_stride(window->in_channels);
    params->product_stride = matrix_stride(window->out_channels);
    params->weights = (hs_panels){
        .matrices = POINTS, .taps = 1, .depth = window->in_channels, .columns = window->out_channels};
    hs_panels_cut(&params->weights, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
    hs_plan_panels(plan, &params->weights);
    plan->form.packer = &packer;
    plan->scratch_bytes = threads * scratch_floats(params) * sizeof(float);
    plan->may_overwrite = hs_overwritable_residual(call);
    return true;
}

const hs_kernel hs_kernel_winograd = {"winograd", sizeof(winograd_params), winograd_prepare, winograd_run};
