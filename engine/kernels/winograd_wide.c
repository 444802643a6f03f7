/* winograd_wide.c - Winograd for layers with many channels, whose filters are transformed in registers as
 * they are read.
 *
 * Filters that were transformed ahead of time would take four times the memory, and on a small image reading
 * them would take longer than the products. Here the patches of a few tiles are shared, and the threads
 * divide the filters. */
#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/patches.h"

enum {
    GROUP = HS_WINOGRAD_GROUP,
    PATCHES_BYTES = 600 << 10, /* a block's stay in the second level cache while the filters go by */
};

typedef struct wide_params {
    hs_tiling tiling;
    hs_panels weights;
    size_t group_floats, block_groups;
} wide_params;
HS_CHECK_PARAMS(wide_params);

typedef struct block {
    const hs_call *call;
    size_t first_tile, groups;
} block;

static void patches_range(const void *context, size_t begin, size_t end, int thread)
{
    const block *work = context;
    const wide_params *params = work->call->params;
    const size_t lanes = params->weights.lanes;

    (void)thread;
    for (size_t i = begin; i < end; i++)
        hs_transform_patch(work->call, &params->tiling, work->first_tile + i,
                           (hs_winograd_points){.data = (float *)work->call->scratch +
                                                        i / GROUP * params->group_floats + i % GROUP * lanes,
                                                .stride = GROUP * lanes,
                                                .vector_stride = HS_WINOGRAD_POINTS * GROUP * lanes});
}

static void filters_range(const void *context, size_t begin, size_t end, int thread)
{
    const block *work = context;
    const hs_call *call = work->call;
    const wide_params *params = call->params;
    const hs_panels *layout = &params->weights;
    const size_t lanes = layout->lanes, panel_floats = layout->depth * lanes;
    alignas(HS_CACHE_LINE) float products[HS_WINOGRAD_POINTS * GROUP * HS_MOST_LANES];

    (void)thread;
    for (size_t panel = begin; panel < end; panel++) {
        const float *filters = (const float *)call->in[HS_WEIGHTS_INPUT].data + panel * panel_floats;

        for (size_t group = 0; group < work->groups; group++) {
            const size_t first = work->first_tile + group * GROUP;
            const hs_winograd_group product = {
                .patches = (const float *)call->scratch + group * params->group_floats,
                .filters = filters,
                .products = products,
                .channels = params->tiling.window.in_channels,
                .prefetch =
                    (uintptr_t)(filters + panel_floats) + panel_floats * sizeof(float) * group / work->groups,
                .prefetch_parts = work->groups};

            call->isa->winograd->multiply_group(&product);
            for (size_t i = 0; i < GROUP && first + i < params->tiling.count; i++)
                hs_finish_tile(call, &params->tiling, first + i, panel * lanes,
                               HS_MIN(layout->columns - panel * lanes, lanes), products + i * lanes,
                               GROUP * lanes, filters);
        }
    }
}

static hs_status wide_run(const hs_call *call, hs_error *err)
{
    const wide_params *params = call->params;
    const size_t groups = hs_divide_up(params->tiling.count, GROUP);
    const double depth = (double)params->tiling.window.in_channels;

    (void)err;
    for (size_t done = 0; done < groups && !hs_team_cancelled(&call->team); done += params->block_groups) {
        const block work = {
            .call = call, .first_tile = done * GROUP, .groups = HS_MIN(groups - done, params->block_groups)};

        hs_parallel_for(&call->team, work.groups * GROUP, 4 * depth, patches_range, &work);
        hs_parallel_for(&call->team, params->weights.count, 50 * depth * (double)work.groups, filters_range,
                        &work);
    }
    return HS_OK;
}

static bool wide_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    wide_params *params = (wide_params *)plan->params;
    const hs_window *window = &params->tiling.window;
    const size_t lanes = call->isa->gemm->lanes;

    if (!hs_tiling_plan(call, constants, &params->tiling))
        return false;

    const size_t groups = hs_divide_up(params->tiling.count, GROUP);

    if (window->batch * window->out_pixels * 8 < groups * GROUP * HS_WINOGRAD_TILE * HS_WINOGRAD_TILE * 5)
        return false;
    params->group_floats = hs_round_up(window->in_channels, lanes) * HS_WINOGRAD_POINTS * GROUP;
    params->block_groups = HS_MIN(groups, HS_MAX(PATCHES_BYTES / sizeof(float) / params->group_floats, 1));
    params->weights = hs_filter_panels(&params->tiling, lanes);
    hs_plan_panels(plan, HS_WEIGHTS_INPUT, &params->weights);
    plan->scratch_bytes = params->block_groups * params->group_floats * sizeof(float);
    plan->may_overwrite = hs_overwritable_residual(call);
    return true;
}

const hs_kernel hs_kernel_winograd_wide = {
    .name = "winograd", .params_size = sizeof(wide_params), .prepare = wide_prepare, .run = wide_run};
