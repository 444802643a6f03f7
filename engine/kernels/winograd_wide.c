/* winograd_wide.c - Winograd for layers with many channels, whose filters are transformed as they are read.
 *
 * Filters that were transformed ahead of time would take four times the memory, and on a small image reading
 * them would take longer than the products. Here the patches of a block of tiles are shared, and the threads
 * divide the filters. */
#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/patches.h"
#include "engine/kernels/pitch.h"

enum {
    POINTS = HS_WINOGRAD_POINTS,
    STRIP = HS_WINOGRAD_STRIP,
    LINE = HS_CACHE_LINE / sizeof(float),
    LEAST_PIXELS = 40,       /* with fewer, transforming the filters costs more than it saves */
    MOST_TILES = 48,         /* in a block */
    PATCHES_BYTES = 2 << 20, /* of a block */
};

typedef struct wide_params {
    hs_tiling tiling;
    hs_panels weights;
    size_t blocks;
    size_t patch_stride, product_stride; /* floats from one point to the next */
} wide_params;
HS_CHECK_PARAMS(wide_params);

typedef struct block {
    const hs_call *call;
    size_t first, count;
    size_t tiles; /* with those of zeros that fill up a very small block */
} block;

static void patches_range(const void *context, size_t begin, size_t end, int thread)
{
    const block *work = context;
    const wide_params *params = work->call->params;
    const size_t lanes = params->weights.lanes;

    (void)thread;
    for (size_t i = begin; i < end; i++)
        hs_transform_patch(work->call, &params->tiling, work->first + i,
                           (hs_winograd_points){.data = (float *)work->call->scratch + i * lanes,
                                                .stride = params->patch_stride,
                                                .vector_stride = work->tiles * lanes});
}

static void strips_range(const void *context, size_t begin, size_t end, int thread)
{
    const block *work = context;
    const hs_call *call = work->call;
    const wide_params *params = call->params;
    const hs_panels *layout = &params->weights;
    const size_t lanes = layout->lanes, panel_floats = layout->depth * lanes, width = STRIP * lanes;
    float *products =
        (float *)call->scratch + POINTS * (params->patch_stride + (size_t)thread * params->product_stride);

    for (size_t strip = begin; strip < end; strip++) {
        const hs_filters filters = {
            .data = hs_panel_row(layout, call->in[HS_WEIGHTS_INPUT].data, 0, strip * STRIP, 0),
            .half_type = (hs_dtype)layout->half_type};
        const size_t channels = HS_MIN(layout->columns - strip * width, width);

        call->isa->winograd->multiply_strip(
            &(hs_winograd_strip){.patches = call->scratch,
                                 .patch_stride = params->patch_stride,
                                 .tiles = work->tiles,
                                 .channels = params->tiling.window.in_channels,
                                 .filters = filters,
                                 .filter_stride = channels > lanes ? panel_floats : 0,
                                 .products = products,
                                 .product_stride = params->product_stride});
        for (size_t i = 0; i < work->count; i++)
            hs_finish_tile(call, &params->tiling, work->first + i, strip * width, channels,
                           products + i * width, params->product_stride, filters);
    }
}

static hs_status wide_run(const hs_call *call, hs_error *err)
{
    const wide_params *params = call->params;
    const size_t each = params->tiling.count / params->blocks, longer = params->tiling.count % params->blocks;
    const double depth = (double)params->tiling.window.in_channels;
    block work = {.call = call};

    (void)err;
    for (size_t i = 0; i < params->blocks && !hs_team_cancelled(&call->team); i++, work.first += work.count) {
        work.count = each + (i < longer);
        work.tiles = HS_MAX(work.count, HS_WINOGRAD_LEAST_TILES);
        hs_parallel_for(&call->team, work.tiles, 4 * depth, patches_range, &work);
        hs_parallel_for(&call->team, hs_divide_up(params->weights.count, STRIP),
                        12 * depth * (double)work.tiles, strips_range, &work);
    }
    return HS_OK;
}

static bool wide_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    wide_params *params = (wide_params *)plan->params;
    const hs_window *window = &params->tiling.window;
    const size_t lanes = call->isa->gemm->lanes;

    if (!hs_tiling_plan(call, constants, &params->tiling) ||
        window->batch * window->out_pixels < LEAST_PIXELS)
        return false;

    const hs_dtype type = call->in[HS_WEIGHTS_INPUT].dtype;
    const size_t depth = hs_round_up(window->in_channels, lanes);
    const size_t fitting = PATCHES_BYTES / sizeof(float) / (POINTS * depth);

    params->blocks = hs_divide_up(params->tiling.count, HS_MIN(HS_MAX(fitting, MOST_TILES / 2), MOST_TILES));

    const size_t tiles = HS_MAX(hs_divide_up(params->tiling.count, params->blocks), HS_WINOGRAD_LEAST_TILES);

    /* An odd number of lines, or the points would all compete for the same few sets of the cache. */
    params->patch_stride = (hs_divide_up(tiles * depth, LINE) | 1) * LINE;
    params->product_stride = (hs_divide_up(tiles * STRIP * lanes, LINE) | 1) * LINE;
    params->weights = hs_filter_panels(&params->tiling, lanes);
    params->weights.half_type = type == HS_F32 ? 0 : type;
    hs_plan_panels(plan, HS_WEIGHTS_INPUT, &params->weights);
    plan->may_halve_weights = true;
    plan->scratch_bytes =
        POINTS * (params->patch_stride + (size_t)call->team.threads * params->product_stride) * sizeof(float);
    plan->may_overwrite = hs_overwritable_residual(call);
    hs_plan_pitched_image(call, plan);
    return true;
}

const hs_kernel hs_kernel_winograd_wide = {
    .name = "winograd", .params_size = sizeof(wide_params), .prepare = wide_prepare, .run = wide_run};
