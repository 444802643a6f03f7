/* winograd.c - Winograd with filters that are transformed ahead of time.
 *
 * A thread takes a few tiles through both transforms and the products, so that what lies between them stays
 * in its cache. The transformed weights are four times the size, and the plain ones must be kept as well. So
 * this is only for layers with few channels and many pixels, where that costs little and gains most. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/ir/compilation.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/gemm.h"
#include "engine/kernels/patches.h"
#include "engine/kernels/pitch.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    POINTS = HS_WINOGRAD_POINTS,
    BLOCK_TILES = 4 * HS_TILE_ROWS,
    LEAST_TILES = 32,
    MOST_FILTERS = 128 * 128,
};

/* In the packed weights, the second follows the first. */
typedef struct filter_forms {
    hs_panels transformed, plain;
} filter_forms;

typedef struct winograd_params {
    hs_tiling tiling;
    filter_forms weights;
    size_t blocks;
    size_t patch_stride, product_stride; /* floats from one point's matrix to the next */
} winograd_params;
HS_CHECK_PARAMS(winograd_params);

/* Weights */

static void spread_filter(const double *g, size_t g_step, double *out, size_t out_step)
{
    for (int point = 0; point < PATCH; point++) {
        const double p = hs_winograd_point(point);

        out[(size_t)point * out_step] =
            hs_winograd_scale(point) *
            (point == PATCH - 1 ? g[2 * g_step] : g[0] + p * g[g_step] + p * p * g[2 * g_step]);
    }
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

static size_t plain_offset(const filter_forms *forms)
{
    return hs_panel_offset(&forms->transformed, POINTS, 0);
}

static hs_status pack(const void *given, const void *plain, void *packed, hs_error *err)
{
    const filter_forms *forms = given;
    const hs_panels *layout = &forms->transformed;
    const size_t stride = hs_panel_offset(layout, 1, 0);

    memset(packed, 0, POINTS * stride * sizeof(float));
    for (size_t panel = 0; panel < layout->count; panel++) {
        const size_t start = hs_panel_start(layout, panel), end = hs_panel_start(layout, panel + 1);
        float *row = (float *)packed + hs_panel_offset(layout, 0, panel);

        HS_TRY(hs_compilation_check(err));
        for (size_t k = 0; k < layout->depth; k++, row += end - start)
            for (size_t column = start; column < HS_MIN(end, layout->columns); column++)
                transform_filter((const float *)plain + (column * layout->depth + k) * 3 * 3,
                                 row + column - start, stride);
    }
    hs_panels_pack(&forms->plain, plain, (float *)packed + plain_offset(forms));
    return HS_OK;
}

static hs_status unpack(const void *given, const void *packed, void *plain, hs_error *err)
{
    const filter_forms *forms = given;

    return hs_panels_unpack(&forms->plain, (const float *)packed + plain_offset(forms), plain, err);
}

/* Running */

static size_t scratch_floats(const winograd_params *params)
{
    return POINTS * (params->patch_stride + params->product_stride);
}

static void blocks_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const winograd_params *params = call->params;
    const hs_tiling *tiling = &params->tiling;
    const hs_panels *layout = &params->weights.transformed;
    const size_t each = tiling->count / params->blocks, longer = tiling->count % params->blocks;
    const float *weights = call->in[HS_WEIGHTS_INPUT].data;
    float *patches = (float *)call->scratch + (size_t)thread * scratch_floats(params);
    float *products = patches + POINTS * params->patch_stride;

    for (size_t block = begin; block < end; block++) {
        const size_t first = block * each + HS_MIN(block, longer), count = each + (block < longer);

        for (size_t i = 0; i < count; i++)
            hs_transform_patch(call, tiling, first + i,
                               (hs_winograd_points){.data = patches + i * layout->depth,
                                                    .stride = params->patch_stride,
                                                    .vector_stride = layout->lanes});
        for (size_t point = 0; point < POINTS; point++)
            hs_multiply_packed(
                call->isa, count,
                (hs_matrix){.data = patches + point * params->patch_stride, .stride = layout->depth}, layout,
                weights + hs_panel_offset(layout, point, 0),
                (hs_matrix){.data = products + point * params->product_stride, .stride = layout->columns},
                &HS_PLAIN_SUM);
        for (size_t i = 0; i < count; i++)
            hs_finish_tile(call, tiling, first + i, 0, layout->columns, products + i * layout->columns,
                           params->product_stride,
                           (hs_filters){.data = weights + plain_offset(&params->weights)});
    }
}

static hs_status winograd_run(const hs_call *call, hs_error *err)
{
    const winograd_params *params = call->params;
    const hs_panels *layout = &params->weights.transformed;
    const double products = (double)(BLOCK_TILES * POINTS * layout->depth * layout->columns);

    (void)err;
    hs_parallel_for(&call->team, params->blocks, 0.015 * products, blocks_range, call);
    return HS_OK;
}

/* One line more than the matrix, or the 36 of them would all compete for the same few sets of the cache. */
static size_t matrix_stride(size_t channels)
{
    const size_t line = HS_CACHE_LINE / sizeof(float);

    return hs_round_up(BLOCK_TILES * channels, line) + line;
}

static bool winograd_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    static const hs_packer packer = {.layout_size = sizeof(filter_forms), .pack = pack, .unpack = unpack};
    winograd_params *params = (winograd_params *)plan->params;
    const hs_window *window = &params->tiling.window;

    if (!hs_tiling_plan(call, constants, &params->tiling) || params->tiling.count < LEAST_TILES ||
        window->in_channels * window->out_channels > MOST_FILTERS)
        return false;
    /* Weights that fit two bytes would grow tenfold here, so only a narrow layer takes them. */
    if (call->in[HS_WEIGHTS_INPUT].dtype != HS_F32)
        return false;
    plan->may_halve_weights = window->in_channels * window->out_channels > MOST_FILTERS / 4;

    const size_t tiles = params->tiling.count, threads = (size_t)call->team.threads;
    const size_t fewest = hs_divide_up(tiles, BLOCK_TILES);

    params->blocks = HS_MAX(fewest, HS_MIN(hs_round_up(fewest, threads), tiles / HS_TILE_ROWS));
    params->patch_stride = matrix_stride(window->in_channels);
    params->product_stride = matrix_stride(window->out_channels);
    params->weights.transformed = (hs_panels){
        .matrices = POINTS, .taps = 1, .depth = window->in_channels, .columns = window->out_channels};
    hs_panels_cut(&params->weights.transformed, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
    params->weights.plain = hs_filter_panels(&params->tiling, call->isa->gemm->lanes);

    const size_t floats = plain_offset(&params->weights) + hs_panel_offset(&params->weights.plain, 1, 0);

    plan->forms[plan->form_count++] = (hs_form){.input = HS_WEIGHTS_INPUT,
                                                .packer = &packer,
                                                .layout = &params->weights,
                                                .bytes = floats * sizeof(float)};
    plan->scratch_bytes = threads * scratch_floats(params) * sizeof(float);
    plan->may_overwrite = hs_overwritable_residual(call);
    hs_plan_pitched_image(call, plan);
    return true;
}

const hs_kernel hs_kernel_winograd = {.name = "winograd",
                                      .params_size = sizeof(winograd_params),
                                      .prepare = winograd_prepare,
                                      .run = winograd_run};
