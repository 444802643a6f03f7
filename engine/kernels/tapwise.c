/* tapwise.c - convolution whose windows lie largely in the pads, as widely dilated ones do.
 *
 * A block of the output is summed one tap at a time, and only its pixels for which that tap is inside the
 * image are multiplied. */
#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/conv.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/pitch.h"

enum {
    BLOCK = HS_MOST_BLOCK_ROWS,
    TAP_COST = 24, /* of adding a tap's products to the sums, in terms of a product */
};

typedef struct tapwise_params {
    hs_window window;
    hs_panels weights;
    size_t blocks;
    size_t block_floats; /* a thread has this for its sums, and again for one tap's products */
} tapwise_params;
HS_CHECK_PARAMS(tapwise_params);

typedef struct block {
    size_t first, count;
    struct {
        size_t image;
        int64_t origin[HS_SPATIAL_AXES];
    } windows[BLOCK];
    /* For one tap: the input pixels that it reads, and which of them each window has, or -1. */
    const float *pixels[BLOCK];
    int64_t rows[BLOCK];
    float ones[BLOCK];
} block;

static void find_windows(const tapwise_params *params, size_t index, block *out)
{
    const hs_window *window = &params->window;
    const size_t all = window->batch * window->out_pixels;
    const size_t each = all / params->blocks, longer = all % params->blocks;

    out->first = index * each + HS_MIN(index, longer);
    out->count = each + (index < longer);
    for (size_t i = 0; i < out->count; i++) {
        int64_t rest = (int64_t)(out->first + i);

        for (int at = HS_SPATIAL_AXES - 1; at >= 0; rest /= window->axes[at--].out)
            out->windows[i].origin[at] =
                rest % window->axes[at].out * window->axes[at].stride - window->axes[at].before;
        out->windows[i].image = (size_t)rest;
        out->ones[i] = 1;
    }
}

/* Gives how many windows have this tap inside the image. */
static size_t find_pixels(const hs_call *call, size_t tap, block *b)
{
    const hs_window_axis *axes = ((const tapwise_params *)call->params)->window.axes;
    const size_t pitch = hs_input_pitch(call, 0);
    int64_t offsets[HS_SPATIAL_AXES], rest = (int64_t)tap;
    size_t found = 0;

    for (int at = HS_SPATIAL_AXES - 1; at >= 0; rest /= axes[at--].size)
        offsets[at] = rest % axes[at].size * axes[at].dilation;
    for (size_t i = 0; i < b->count; i++) {
        size_t pixel = b->windows[i].image;
        bool is_inside = true;

        for (int at = 0; at < HS_SPATIAL_AXES; at++) {
            const size_t place = (size_t)(b->windows[i].origin[at] + offsets[at]); /* it may wrap */

            is_inside &= place < (size_t)axes[at].in;
            pixel = pixel * (size_t)axes[at].in + place;
        }
        b->rows[i] = is_inside ? (int64_t)found : -1;
        if (is_inside)
            b->pixels[found++] = (const float *)call->in[0].data + pixel * pitch;
    }
    return found;
}

static void sum_taps(const hs_call *call, block *b, size_t group, size_t panel, float *sums)
{
    const tapwise_params *params = call->params;
    const hs_panels *layout = &params->weights;
    const hs_panel_bounds bounds = hs_panel_bounds_of(layout, group, panel);
    const size_t part = hs_divide_up(layout->depth, hs_divide_up(layout->depth, HS_SLICE_DEPTH));
    const float *weights =
        (const float *)call->in[HS_WEIGHTS_INPUT].data + hs_panel_offset(layout, group, panel);
    float *products = sums + params->block_floats;

    memset(sums, 0, b->count * bounds.columns * sizeof *sums);
    for (size_t tap = 0; tap < layout->taps && !hs_team_cancelled(&call->team); tap++) {
        const size_t rows = find_pixels(call, tap, b);

        for (size_t done = 0; rows > 0 && done < layout->depth; done += part)
            hs_multiply_rows(call->isa,
                             &(hs_gemm_tile){.columns = bounds.columns,
                                             .a = b->pixels,
                                             .offsets = &(size_t){group * layout->depth + done},
                                             .segments = 1,
                                             .length = HS_MIN(part, layout->depth - done),
                                             .b = weights + (tap * layout->depth + done) * bounds.width,
                                             .is_lone_column = layout->lanes == 1,
                                             .resumes = done > 0,
                                             .y = products,
                                             .y_stride = bounds.columns,
                                             .finish = HS_PLAIN_SUM},
                             rows, NULL, NULL);
        if (rows > 0)
            call->isa->stencil->blend(&(hs_blend){.x = products,
                                                  .indices = b->rows,
                                                  .weights = b->ones,
                                                  .taps = 1,
                                                  .rows = b->count,
                                                  .width = bounds.columns,
                                                  .y = sums,
                                                  .adds = true});
    }
}

static void store_sums(const hs_call *call, const block *b, size_t group, size_t panel, const float *sums)
{
    const hs_panels *layout = &((const tapwise_params *)call->params)->weights;
    const hs_panel_bounds bounds = hs_panel_bounds_of(layout, group, panel);
    const size_t pitch = hs_output_pitch(call), column = group * layout->columns + bounds.start;
    const size_t at = b->first * pitch + column;
    float *y = (float *)call->out[0].data + at;
    hs_finish whole;
    hs_unary_fn *activate = hs_split_epilogue(call, &whole);

    call->isa->stencil->sum(&(hs_stencil){.x = sums,
                                          .taps = &(hs_tap){0},
                                          .tap_count = 1,
                                          .pixels = b->count,
                                          .channels = bounds.columns,
                                          .x_step = bounds.columns,
                                          .y_step = pitch,
                                          .y = y,
                                          .finish = hs_finish_from(&whole, at, column)});
    if (activate)
        activate(b->count, bounds.columns, pitch, y, y, &((const hs_activation *)call->attrs)->attrs);
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const tapwise_params *params = call->params;
    const size_t panels = params->weights.count, each_block = params->weights.matrices * panels;
    float *sums = (float *)call->scratch + (size_t)thread * 2 * params->block_floats;
    block b;

    find_windows(params, begin / each_block, &b);
    for (size_t unit = begin; unit < end; unit++) {
        if (unit % each_block == 0 && unit > begin)
            find_windows(params, unit / each_block, &b);
        sum_taps(call, &b, unit % each_block / panels, unit % panels, sums);
        store_sums(call, &b, unit % each_block / panels, unit % panels, sums);
    }
}

static hs_status tapwise_run(const hs_call *call, hs_error *err)
{
    const tapwise_params *params = call->params;
    const hs_panels *layout = &params->weights;

    (void)err;
    hs_parallel_for(&call->team, params->blocks * layout->matrices * layout->count,
                    0.005 * (double)(layout->taps * layout->depth) * (double)params->block_floats,
                    units_range, call);
    return HS_OK;
}

static bool tapwise_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    tapwise_params *params = (tapwise_params *)plan->params;
    const hs_window *window = &params->window;
    const double least_gain = 1.15;
    hs_gemm gemm;

    if (call->op != &hs_op_conv || !hs_is_float_conv(call) || !(constants & HS_BIT(HS_WEIGHTS_INPUT)))
        return false;
    params->window = hs_call_window(call);

    const double depth = (double)call->in[HS_WEIGHTS_INPUT].shape.dims[1];

    if (least_gain * hs_share_inside(window) * (depth + TAP_COST) >= depth)
        return false;
    /* As the GEMM would have them, so that variants share the weights. Larger pads could overflow it. */
    hs_window one = *window;

    for (hs_window_axis *axis = one.axes; axis < one.axes + HS_SPATIAL_AXES; axis++) {
        axis->dilation = HS_MIN(axis->dilation, 2);
        axis->in = axis->size * axis->dilation;
        axis->before = axis->after = 0;
        axis->out = 1;
    }
    hs_plan_band(call, &one, constants, 1, &gemm);
    params->weights = gemm.b;
    hs_plan_panels(plan, HS_WEIGHTS_INPUT, &params->weights);

    const size_t pixels = window->batch * window->out_pixels;
    const size_t widest = HS_MIN(call->isa->gemm->lanes * call->isa->gemm->panel_vectors, gemm.b.columns);

    params->blocks = hs_divide_up(pixels, BLOCK);
    params->block_floats = hs_round_up(hs_divide_up(pixels, params->blocks) * widest, HS_MOST_LANES);
    plan->scratch_bytes = (size_t)call->team.threads * 2 * params->block_floats * sizeof(float);
    plan->may_overwrite = hs_overwritable_residual(call);
    hs_plan_pitched_image(call, plan);
    return true;
}

const hs_kernel hs_kernel_tapwise = {
    .name = "tapwise", .params_size = sizeof(tapwise_params), .prepare = tapwise_prepare, .run = tapwise_run};
