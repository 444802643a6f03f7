/* blend.c - kernels that interpolate: each output row is a weighted sum of input rows. */
#include "engine/ops/blend.h"
#include "engine/kernels/kernel.h"
#include "engine/ops/axes.h"
#include "engine/ops/regions.h"

static void blend_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_fibers *fibers = call->params;
    const size_t count = (size_t)call->in[1].shape.dims[0];
    hs_blend run = {.taps = (size_t)call->in[1].shape.dims[1], .width = fibers->inner};

    (void)thread;
    for (; begin < end; begin += run.rows) {
        const size_t row = begin % count;

        run.rows = HS_MIN(count - row, end - begin);
        run.x = (const float *)call->in[0].data + begin / count * fibers->length * fibers->inner;
        run.indices = (const int64_t *)call->in[1].data + row * run.taps;
        run.weights = (const float *)call->in[2].data + row * run.taps;
        run.y = (float *)call->out[0].data + begin * fibers->inner;
        call->isa->stencil->blend(&run);
    }
}

static hs_status blend_run(const hs_call *call, hs_error *err)
{
    const hs_fibers *fibers = call->params;
    const int64_t *table = call->in[1].shape.dims;

    (void)err;
    hs_parallel_for(&call->team, fibers->outer * (size_t)table[0],
                    (double)table[1] * (1 + 0.1 * (double)fibers->inner), blend_range, call);
    return HS_OK;
}

static bool blend_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    if (call->op != &hs_op_blend || call->in[0].dtype != HS_F32)
        return false;
    *(hs_fibers *)plan->params = hs_fibers_along(&call->in[0].shape, hs_call_axis(call));
    return true;
}

const hs_kernel hs_kernel_blend = {
    .name = "blend", .params_size = sizeof(hs_fibers), .prepare = blend_prepare, .run = blend_run};

enum {
    MOST_TAPS = 16 * HS_CORNERS
};

/* Adds the taps of one sample, or of one pixel, to those of the run. Gives false if it is off the image. */
static bool add_taps(const hs_bin *bin, hs_region_pooling pooling, int64_t row, int64_t column,
                     int64_t *pixels, float *weights, size_t *count)
{
    const double share =
        pooling == HS_MEAN_OF_SAMPLES ? 1 / HS_MAX(bin->rows.count * bin->columns.count, 1) : 1;
    double corners[HS_CORNERS];

    if (pooling == HS_MAX_OF_PIXELS) {
        pixels[*count] = (bin->image * bin->rows.size + row) * bin->columns.size + column;
        weights[(*count)++] = 1;
        return true;
    }
    if (!hs_bin_sample(bin, row, column, pixels + *count, corners))
        return false;
    for (int i = 0; i < HS_CORNERS; i++)
        weights[(*count)++] = (float)(corners[i] * share);
    return true;
}

/* A bin may have any number of samples, so they are taken a few at a time. */
static void pool_bin(const hs_call *call, size_t index)
{
    const hs_region_pooling pooling = (hs_region_pooling)((const hs_region_attrs *)call->attrs)->pooling;
    void (*const loop)(const hs_blend *) =
        pooling == HS_MEAN_OF_SAMPLES ? call->isa->stencil->blend : call->isa->stencil->greatest;
    const hs_bin bin = hs_region_bin(call, index);
    const size_t channels = (size_t)call->in[0].shape.dims[3];
    double on_image = 0;
    int64_t pixels[MOST_TAPS];
    float weights[MOST_TAPS];
    hs_blend run = {.x = call->in[0].data,
                    .indices = pixels,
                    .weights = weights,
                    .rows = 1,
                    .width = channels,
                    .y = (float *)call->out[0].data + index * channels};

    for (int64_t row = bin.rows.first; row < bin.rows.end && !hs_team_cancelled(&call->team); row++) {
        for (int64_t column = bin.columns.first; column < bin.columns.end && hs_goes_on(call, (size_t)column);
             column++) {
            if (run.taps == MOST_TAPS) {
                loop(&run);
                run.adds = true;
                run.taps = 0;
            }
            on_image += add_taps(&bin, pooling, row, column, pixels, weights, &run.taps);
        }
    }
    loop(&run);
    /* What is off the image is 0. */
    if (pooling != HS_MEAN_OF_SAMPLES && on_image < HS_MAX(bin.rows.count * bin.columns.count, 1))
        call->isa->unary->of[HS_RELU](1, channels, 0, run.y, run.y, &(hs_unary_attrs){0});
}

static void region_range(const void *context, size_t begin, size_t end, int thread)
{
    (void)thread;
    for (size_t i = begin; i < end; i++)
        pool_bin(context, i);
}

static hs_status region_run(const hs_call *call, hs_error *err)
{
    const hs_shape *y = &call->out[0].shape;

    HS_TRY(hs_region_check_images(call, err));
    hs_parallel_for(&call->team, hs_span(y, 0, 3), 100 + (double)y->dims[3], region_range, call);
    return HS_OK;
}

static bool region_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    (void)constants;
    (void)plan;
    return call->op == &hs_op_region_pool && call->in[0].dtype == HS_F32;
}

const hs_kernel hs_kernel_region_pool = {
    .name = "blend", .params_size = 0, .prepare = region_prepare, .run = region_run};
