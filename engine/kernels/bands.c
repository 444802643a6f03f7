/* bands.c - stages a band of a convolution's input, and multiplies it. */
#include <string.h>

#include "engine/kernels/conv.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/pitch.h"
#include "engine/ops/axes.h"

const hs_op hs_op_preactivated_conv = {.name = "Conv", .attrs_size = sizeof(hs_preactivated_conv)};

enum {
    LAST_AXIS = HS_SPATIAL_AXES - 1
};

bool hs_is_float_conv(const hs_call *call)
{
    return (call->op == &hs_op_conv || call->op == &hs_op_preactivated_conv) && call->in[0].dtype == HS_F32 &&
           hs_can_activate(call);
}

int hs_outer_axis(const hs_window *window)
{
    int axis = 0;

    while (axis < LAST_AXIS && hs_padded_size(&window->axes[axis]) == 1)
        axis++;
    return axis;
}

static size_t floats_after(const hs_window *window, int axis)
{
    size_t floats = window->in_channels;

    while (++axis < HS_SPATIAL_AXES)
        floats *= hs_padded_size(&window->axes[axis]);
    return floats;
}

size_t hs_line_floats(const hs_window *window)
{
    return floats_after(window, hs_outer_axis(window));
}

size_t hs_lines_read(const hs_window *window, size_t count)
{
    const hs_window_axis *axis = &window->axes[hs_outer_axis(window)];

    return (count - 1) * (size_t)axis->stride + (size_t)((axis->size - 1) * axis->dilation) + 1;
}

double hs_share_inside(const hs_window *window)
{
    double share = 1;

    for (const hs_window_axis *axis = window->axes; axis < window->axes + HS_SPATIAL_AXES; axis++) {
        const double stride = (double)axis->stride, out = (double)axis->out;
        double inside = 0;

        for (int64_t tap = 0; tap < axis->size; tap++) {
            const double origin = (double)(tap * axis->dilation - axis->before);

            inside += fmax(
                fmin(ceil(((double)axis->in - origin) / stride), out) - fmax(ceil(-origin / stride), 0), 0);
        }
        share *= inside / ((double)axis->size * out);
    }
    return share;
}

/* Staging */

typedef struct stager {
    const hs_call *call;
    const hs_window *window;
    hs_affine affine;
    hs_unary_fn *activate; /* or NULL */
    bool only_copies;
} stager;

static void stage_pixels(const stager *s, const float *x, size_t pixels, float *out)
{
    hs_affine run = s->affine;

    if (s->only_copies) {
        memcpy(out, x, pixels * run.channels * sizeof *out);
        return;
    }
    run.x = x;
    run.pixels = pixels;
    run.y = out;
    s->call->isa->stencil->affine(&run);
    if (s->activate)
        s->activate(1, pixels * run.channels, 0, out, out,
                    &((const hs_preactivated_conv *)s->call->attrs)->before.attrs);
}

/* `index` counts through the earlier axes and the batch. `first` and `end` may lie in the pads. */
static void stage_axis(const stager *s, int at, size_t index, int64_t first, int64_t end, float *out)
{
    const hs_window_axis *axis = &s->window->axes[at];
    const size_t floats = floats_after(s->window, at);
    const int64_t low = HS_MIN(HS_MAX(first, 0), end), high = HS_MAX(HS_MIN(end, axis->in), low);
    float *inside = out + (size_t)(low - first) * floats;
    const size_t count = (size_t)(high - low), start = index * (size_t)axis->in + (size_t)low;

    memset(out, 0, (size_t)(inside - out) * sizeof *out);
    if (at == LAST_AXIS && count > 0)
        stage_pixels(s, (const float *)s->call->in[0].data + start * s->affine.x_step, count, inside);
    for (size_t i = 0; at < LAST_AXIS && i < count; i++)
        stage_axis(s, at + 1, start + i, -axis[1].before, axis[1].in + axis[1].after, inside + i * floats);
    memset(inside + count * floats, 0, (size_t)(end - high) * floats * sizeof *out);
}

static void add_preactivation(stager *s, size_t image)
{
    const hs_call *call = s->call;
    const hs_activation *before = &((const hs_preactivated_conv *)call->attrs)->before;
    hs_affine *affine = &s->affine;
    hs_finish bounds = HS_PLAIN_SUM;

    affine->scale = hs_optional_data(call, HS_CHANNEL_SCALE_INPUT);
    affine->shift = hs_optional_data(call, HS_CHANNEL_SHIFT_INPUT);
    if (affine->scale && hs_shape_count(&call->in[HS_CHANNEL_SCALE_INPUT].shape) > affine->channels)
        affine->scale += image * affine->channels;
    if (before->kind == HS_LEAKY_RELU)
        affine->slope = before->attrs.alpha;
    else
        s->activate = hs_split_activation(call->isa, before, &bounds);
    affine->low = bounds.low;
    affine->high = bounds.high;
}

void hs_stage_lines(const hs_call *call, const hs_window *window, hs_band lines, float *out)
{
    const int outer = hs_outer_axis(window);
    const int64_t first = (int64_t)lines.first - window->axes[outer].before;
    stager s = {.call = call,
                .window = window,
                .affine = {.channels = window->in_channels,
                           .x_step = hs_input_pitch(call, 0),
                           .low = -INFINITY,
                           .high = INFINITY,
                           .slope = 1}};

    if (call->op == &hs_op_preactivated_conv)
        add_preactivation(&s, lines.image);
    else
        s.only_copies = s.affine.x_step == window->in_channels;
    stage_axis(&s, outer, lines.image, first, first + (int64_t)lines.count, out);
}

/* Multiplying */

void hs_describe_conv(const hs_call *call, const hs_window *window, size_t x_pitch, hs_gemm *out)
{
    const size_t groups = (size_t)((const hs_window_attrs *)call->attrs)->groups;
    const size_t depth = window->in_channels / groups, filters = window->out_channels / groups;
    const hs_strides group_strides[] = {
        {.at = {(ptrdiff_t)depth}}, {.at = {1}}, {.at = {(ptrdiff_t)filters}}};
    hs_shape pixels = {1 + HS_SPATIAL_AXES, {(int64_t)window->batch}};
    hs_strides pixel_strides = {0};
    ptrdiff_t step = (ptrdiff_t)x_pitch;

    *out = (hs_gemm){
        .products = hs_walk_plan(&(hs_shape){1, {(int64_t)groups}}, group_strides, 3),
        .segments.rank = HS_SPATIAL_AXES,
        .length = depth,
        .b = {.matrices = groups,
              .taps = window->taps,
              .depth = depth,
              .columns = filters,
              .tap_stride = 1,
              .depth_stride = window->taps,
              .column_stride = depth * window->taps},
        .y_stride = hs_output_pitch(call),
    };
    for (int i = LAST_AXIS; i >= 0; i--) {
        const hs_window_axis *axis = &window->axes[i];

        /* A step that is never taken may be too long to compute. */
        pixels.dims[1 + i] = axis->out;
        pixel_strides.at[1 + i] = step * (axis->out > 1 ? axis->stride : 0);
        out->segments.dims[i] = axis->size;
        out->segment_strides.at[i] = step * (axis->size > 1 ? axis->dilation : 0);
        step *= (ptrdiff_t)hs_padded_size(axis);
    }
    pixel_strides.at[0] = step;
    out->rows = hs_walk_plan(&pixels, &pixel_strides, 1);
    /* Taps that lie side by side in memory are one longer segment. */
    if (out->segment_strides.at[LAST_AXIS] == (ptrdiff_t)depth)
        out->length *= (size_t)out->segments.dims[--out->segments.rank];
}

static hs_call on_one_thread(const hs_call *call)
{
    hs_call alone = *call;

    alone.team = (hs_team){.threads = 1, .cancel = call->team.cancel};
    return alone;
}

size_t hs_plan_band(const hs_call *call, const hs_window *window, unsigned constants, size_t count,
                    hs_gemm *out)
{
    const hs_call alone = on_one_thread(call);
    hs_window part = *window;
    hs_plan plan = {0};

    part.batch = 1;
    part.axes[hs_outer_axis(window)].out = (int64_t)count;
    hs_describe_conv(call, &part, window->in_channels, out);
    hs_gemm_plan(out, &alone, constants, &plan);
    return plan.scratch_bytes;
}

void hs_convolve_band(const hs_call *call, const hs_window *window, unsigned constants, hs_band band,
                      const float *staged, void *scratch)
{
    const size_t line_pixels = window->out_pixels / (size_t)window->axes[hs_outer_axis(window)].out;
    const size_t at = (band.image * window->out_pixels + band.first * line_pixels) * hs_output_pitch(call);
    hs_tensor in[HS_PREACTIVATED_INPUTS], y = call->out[0];
    hs_call part = on_one_thread(call);
    hs_gemm gemm;

    part.in = memcpy(in, call->in, (size_t)call->input_count * sizeof *in);
    part.out = &y;
    part.scratch = scratch;
    y.data = (float *)y.data + at;
    if (hs_has_input(call, HS_RESIDUAL_INPUT))
        in[HS_RESIDUAL_INPUT].data = (float *)in[HS_RESIDUAL_INPUT].data + at;
    hs_plan_band(call, window, constants, band.count, &gemm);
    hs_gemm_run(&gemm, &part, staged);
}
