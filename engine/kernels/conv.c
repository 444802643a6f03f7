/* conv.c - convolution as a GEMM whose rows are the windows of a channels-last image.
 *
 * An image with pads is first copied with a border of zeros. That costs a few percent of a 3x3 convolution,
 * and makes every window alike. */
#include <string.h>

#include "engine/kernels/finish.h"
#include "engine/kernels/gemm.h"
#include "engine/ops/axes.h"
#include "engine/ops/window.h"

typedef struct conv_params {
    hs_gemm gemm;
    size_t padded_at; /* in the scratch, in bytes */
    bool has_pads;
} conv_params;
HS_CHECK_PARAMS(conv_params);

typedef struct padding {
    hs_window window;
    const void *x;
    void *padded;
} padding;

static size_t padded_size(const hs_window_axis *axis)
{
    return (size_t)(axis->before + axis->in + axis->after);
}

static void pad_rows(const void *context, size_t begin, size_t end, int thread)
{
    const padding *job = context;
    const hs_window_axis *depth = &job->window.axes[0], *height = depth + 1, *width = depth + 2;
    const size_t pixel = job->window.in_channels * sizeof(float);

    (void)thread;
    for (size_t row = begin; row < end; row++) {
        const size_t plane = row / padded_size(height);
        const int64_t y = (int64_t)(row % padded_size(height)) - height->before;
        const int64_t z = (int64_t)(plane % padded_size(depth)) - depth->before;
        const int64_t image = (int64_t)(plane / padded_size(depth));
        char *to = (char *)job->padded + row * padded_size(width) * pixel;

        if (y < 0 || y >= height->in || z < 0 || z >= depth->in) {
            memset(to, 0, padded_size(width) * pixel);
            continue;
        }
        memset(to, 0, (size_t)width->before * pixel);
        to = mempcpy(to + (size_t)width->before * pixel,
                     (const char *)job->x +
                         (size_t)(((image * depth->in + z) * height->in + y) * width->in) * pixel,
                     (size_t)width->in * pixel);
        memset(to, 0, (size_t)width->after * pixel);
    }
}

static hs_status conv_run(const hs_call *call, hs_error *err)
{
    const conv_params *params = call->params;
    const void *x = call->in[0].data;

    (void)err;
    if (params->has_pads) {
        const padding job = {
            .window = hs_call_window(call), .x = x, .padded = (char *)call->scratch + params->padded_at};
        const hs_window_axis *axes = job.window.axes;

        hs_parallel_for(&call->team, job.window.batch * padded_size(&axes[0]) * padded_size(&axes[1]),
                        20 + 0.15 * (double)(padded_size(&axes[2]) * job.window.in_channels), pad_rows, &job);
        x = job.padded;
    }
    hs_gemm_run(&params->gemm, call, x);
    return HS_OK;
}

static void describe_gemm(const hs_window *window, const hs_shape *padded, size_t groups, hs_gemm *gemm)
{
    const size_t depth = window->in_channels / groups, filters = window->out_channels / groups;
    const hs_strides image = hs_dense_strides(padded);
    const hs_strides group_strides[] = {
        {.at = {(ptrdiff_t)depth}}, {.at = {1}}, {.at = {(ptrdiff_t)filters}}};
    hs_shape pixels = {1 + HS_SPATIAL_AXES, {padded->dims[0]}};
    hs_strides pixel_strides = image;

    *gemm = (hs_gemm){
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
        .y_stride = window->out_channels,
    };
    for (int i = 0; i < HS_SPATIAL_AXES; i++) {
        const hs_window_axis *axis = &window->axes[i];

        /* A step that is never taken may be too long to compute. */
        pixels.dims[1 + i] = axis->out;
        pixel_strides.at[1 + i] *= axis->out > 1 ? axis->stride : 0;
        gemm->segments.dims[i] = axis->size;
        gemm->segment_strides.at[i] = image.at[1 + i] * (axis->size > 1 ? axis->dilation : 0);
    }
    gemm->rows = hs_walk_plan(&pixels, &pixel_strides, 1);
    /* Taps that lie side by side in memory are one longer segment. */
    if (gemm->segment_strides.at[HS_SPATIAL_AXES - 1] == (ptrdiff_t)depth)
        gemm->length *= (size_t)gemm->segments.dims[--gemm->segments.rank];
}

static bool conv_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (call->op != &hs_op_conv || call->in[0].dtype != HS_F32 || !hs_can_activate(call))
        return false;

    const hs_window window = hs_call_window(call);
    conv_params *params = (conv_params *)plan->params;
    hs_shape padded = {2 + HS_SPATIAL_AXES, {(int64_t)window.batch}};
    hs_error too_large;
    size_t padded_bytes;

    for (int i = 0; i < HS_SPATIAL_AXES; i++)
        padded.dims[1 + i] = (int64_t)padded_size(&window.axes[i]);
    padded.dims[1 + HS_SPATIAL_AXES] = (int64_t)window.in_channels;
    if (hs_shape_bytes(&padded, call->in[0].dtype, &padded_bytes, &too_large) != HS_OK)
        return false;
    describe_gemm(&window, &padded, (size_t)((const hs_window_attrs *)call->attrs)->groups, &params->gemm);
    hs_gemm_plan(&params->gemm, call, constants, plan);
    params->padded_at = plan->scratch_bytes;
    params->has_pads = padded_bytes != hs_tensor_bytes(&call->in[0]);
    plan->scratch_bytes += params->has_pads ? padded_bytes : 0;
    return true;
}

const hs_kernel hs_kernel_conv = {
    .name = "gemm", .params_size = sizeof(conv_params), .prepare = conv_prepare, .run = conv_run};
