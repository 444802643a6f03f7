/* integer_conv.c - IntegerConv as a GEMM whose rows are the windows of a channels-last image.
 *
 * The image is read in place if it can be. It is copied if it needs a border of zero points, has the other
 * sign than the loops take, or would be read past its end to fill a word. */
#include <string.h>

#include "engine/kernels/finish.h"
#include "engine/kernels/integer_epilogue.h"
#include "engine/kernels/integer_gemm.h"
#include "engine/ops/axes.h"
#include "engine/ops/integer.h"
#include "engine/ops/window.h"

typedef struct conv_params {
    hs_integer_gemm gemm;
    size_t copy_at; /* in the scratch; 0 if there is no copy */
} conv_params;
HS_CHECK_PARAMS(conv_params);

typedef struct copying {
    hs_window window;
    const hs_call *call;
    uint8_t *copy;
} copying;

static size_t with_pads(const hs_window_axis *axis)
{
    return (size_t)(axis->before + axis->in + axis->after);
}

static void copy_lines(const void *context, size_t begin, size_t end, int thread)
{
    const copying *job = context;
    const hs_window_axis *axes = job->window.axes;
    const size_t pixel = job->window.in_channels, bytes = with_pads(&axes[2]) * pixel;
    const size_t before = (size_t)axes[2].before * pixel, inside = (size_t)axes[2].in * pixel;
    const uint8_t *x = job->call->in[0].data;

    (void)thread;
    for (size_t line = begin; line < end; line++) {
        const size_t plane = line / with_pads(&axes[1]), image = plane / with_pads(&axes[0]);
        const size_t y = line % with_pads(&axes[1]) - (size_t)axes[1].before;
        const size_t z = plane % with_pads(&axes[0]) - (size_t)axes[0].before;
        const int zero = hs_flipped_zero(job->call, image);
        uint8_t *to = job->copy + line * bytes;

        if (y >= (size_t)axes[1].in || z >= (size_t)axes[0].in) {
            memset(to, zero, bytes);
            continue;
        }
        memset(to, zero, before);
        job->call->isa->integer->flip(
            inside, x + ((image * (size_t)axes[0].in + z) * (size_t)axes[1].in + y) * inside,
            hs_input_flip(job->call), to + before);
        memset(to + before + inside, zero, bytes - before - inside);
    }
}

static hs_status conv_run(const hs_call *call, hs_error *err)
{
    const conv_params *params = call->params;
    const copying job = {
        .window = hs_call_window(call), .call = call, .copy = (uint8_t *)call->scratch + params->copy_at};
    const hs_window_axis *axes = job.window.axes;

    (void)err;
    if (params->copy_at)
        hs_parallel_for(&call->team, job.window.batch * with_pads(&axes[0]) * with_pads(&axes[1]),
                        20 + 0.03 * (double)(with_pads(&axes[2]) * job.window.in_channels), copy_lines, &job);
    hs_integer_gemm_run(&params->gemm, call, params->copy_at ? job.copy : call->in[0].data);
    return HS_OK;
}

static void describe_gemm(const hs_window *window, const hs_shape *padded, size_t groups,
                          hs_integer_gemm *gemm)
{
    const size_t depth = window->in_channels / groups, filters = window->out_channels / groups;
    const hs_window_axis *across = &window->axes[HS_SPATIAL_AXES - 1];
    /* Taps that lie side by side in memory are one longer segment. */
    const size_t adjacent = groups == 1 && across->dilation == 1 ? (size_t)across->size : 1;
    const hs_strides image = hs_dense_strides(padded);
    const hs_strides by_group[] = {{.at = {(ptrdiff_t)depth}}, {.at = {1}}, {.at = {(ptrdiff_t)filters}}};
    hs_shape pixels = {1 + HS_SPATIAL_AXES, {padded->dims[0]}};
    hs_strides by_pixel = image;

    *gemm = (hs_integer_gemm){
        .products = hs_walk_plan(&(hs_shape){1, {(int64_t)groups}}, by_group, 3),
        .segments.rank = HS_SPATIAL_AXES - (adjacent > 1),
        .b = {.matrices = groups,
              .columns = filters,
              .segments = window->taps / adjacent,
              .length = depth * adjacent,
              .depth = depth,
              .tap_stride = 1,
              .depth_stride = window->taps,
              .column_stride = depth * window->taps},
        .y_stride = window->out_channels,
    };
    for (int i = 0; i < HS_SPATIAL_AXES; i++) {
        const hs_window_axis *axis = &window->axes[i];

        /* A step that is never taken may be too long to compute. */
        pixels.dims[1 + i] = axis->out;
        by_pixel.at[1 + i] *= axis->out > 1 ? axis->stride : 0;
        gemm->segments.dims[i] = axis->size;
        gemm->segment_strides.at[i] = image.at[1 + i] * (axis->size > 1 ? axis->dilation : 0);
    }
    gemm->rows = hs_walk_plan(&pixels, &by_pixel, 1);
}

static bool conv_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (call->op != &hs_op_integer_conv || !hs_can_activate(call))
        return false;

    const hs_window window = hs_call_window(call);
    const hs_shape padded = {2 + HS_SPATIAL_AXES,
                             {(int64_t)window.batch, (int64_t)with_pads(&window.axes[0]),
                              (int64_t)with_pads(&window.axes[1]), (int64_t)with_pads(&window.axes[2]),
                              (int64_t)window.in_channels}};
    conv_params *params = (conv_params *)plan->params;
    hs_error too_large;
    size_t bytes;

    if (hs_shape_bytes(&padded, HS_U8, &bytes, &too_large) != HS_OK)
        return false;
    describe_gemm(&window, &padded, (size_t)((const hs_window_attrs *)call->attrs)->groups, &params->gemm);
    hs_integer_gemm_plan(&params->gemm, call, constants, plan);
    if (bytes != hs_tensor_bytes(&call->in[0]) || hs_input_flip(call) ||
        params->gemm.b.length % HS_WORD_BYTES != 0) {
        params->copy_at = plan->scratch_bytes;
        plan->scratch_bytes += bytes + HS_WORD_BYTES;
    }
    return true;
}

const hs_kernel hs_kernel_integer_conv = {
    .name = "gemm", .params_size = sizeof(conv_params), .prepare = conv_prepare, .run = conv_run};
