/* stencil.c - drives depthwise convolution and pooling, one row of output pixels at a time. */
#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/panels.h"
#include "engine/kernels/pitch.h"
#include "engine/ops/window.h"

typedef struct stencil_params {
    hs_window window;
    hs_stencil_fn *loop;
    size_t scratch_each; /* bytes for one thread's list of taps */
    hs_panels weights;
} stencil_params;
HS_CHECK_PARAMS(stencil_params);

static size_t list_taps(const hs_window *window, const hs_window_span *spans, size_t pitch, hs_tap *taps)
{
    const hs_window_axis *axes = window->axes;
    size_t count = 0;

    for (int64_t z = spans[0].first; z < spans[0].end; z++) {
        for (int64_t y = spans[1].first; y < spans[1].end; y++) {
            const int64_t row = (spans[0].origin + z * axes[0].dilation) * axes[1].in + spans[1].origin +
                                y * axes[1].dilation;

            for (int64_t x = spans[2].first; x < spans[2].end; x++) {
                const int64_t pixel = row * axes[2].in + spans[2].origin + x * axes[2].dilation;
                const int64_t tap = (z * axes[1].size + y) * axes[2].size + x;

                taps[count++] =
                    (hs_tap){.x = (size_t)pixel * pitch, .weights = (size_t)tap * window->in_channels};
            }
        }
    }
    return count;
}

/* How many windows from this one lie wholly inside the row; at least 1, since each of the others is a run. */
static size_t run_length(const hs_window_axis *axis, const hs_window_span *span, int64_t first)
{
    const int64_t slack = axis->in - span->origin - ((axis->size - 1) * axis->dilation + 1);

    return span->origin < 0 || slack < 0 ? 1 : (size_t)HS_MIN(slack / axis->stride + 1, axis->out - first);
}

static void stencil_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const stencil_params *params = call->params;
    const hs_window_attrs *attrs = call->attrs;
    const hs_window *window = &params->window;
    const hs_window_axis *axes = window->axes;
    const size_t channels = window->in_channels, width = (size_t)axes[2].out;
    const size_t x_pitch = hs_input_pitch(call, 0), y_pitch = hs_output_pitch(call);
    hs_tap *taps = (hs_tap *)((char *)call->scratch + (size_t)thread * params->scratch_each);
    hs_finish finish;
    hs_unary_fn *activate = hs_split_epilogue(call, &finish);
    hs_stencil run = {.weights = hs_optional_data(call, HS_WEIGHTS_INPUT),
                      .taps = taps,
                      .channels = channels,
                      .x_step = (size_t)axes[2].stride * x_pitch,
                      .y_step = y_pitch};

    for (size_t pixel = begin; pixel < end; pixel += run.pixels) {
        const size_t row = pixel / width, plane = row / (size_t)axes[1].out;
        const hs_window_span spans[] = {hs_window_span_at(&axes[0], (int64_t)(plane % (size_t)axes[0].out)),
                                        hs_window_span_at(&axes[1], (int64_t)(row % (size_t)axes[1].out)),
                                        hs_window_span_at(&axes[2], (int64_t)(pixel % width))};

        run.pixels = HS_MIN(run_length(&axes[2], &spans[2], (int64_t)(pixel % width)), end - pixel);
        run.x = (const float *)call->in[0].data + plane / (size_t)axes[0].out * window->in_pixels * x_pitch;
        run.y = (float *)call->out[0].data + pixel * y_pitch;
        run.tap_count = list_taps(window, spans, x_pitch, taps);
        run.divisor = (float)HS_MAX(attrs->count_pads ? spans[0].padded * spans[1].padded * spans[2].padded
                                                      : (int64_t)run.tap_count,
                                    1);
        run.finish = hs_finish_from(&finish, pixel * y_pitch, 0);
        params->loop(&run);
        if (activate)
            activate(run.pixels, channels, y_pitch, run.y, run.y, &attrs->activation.attrs);
    }
}

static hs_status stencil_run(const hs_call *call, hs_error *err)
{
    const hs_window *window = &((const stencil_params *)call->params)->window;

    (void)err;
    hs_parallel_for(&call->team, window->batch * window->out_pixels,
                    (double)window->taps * (1 + 0.03 * (double)window->in_channels), stencil_range, call);
    return HS_OK;
}

static hs_stencil_fn *choose_loop(const hs_call *call, unsigned constants)
{
    const hs_stencil_loops *loops = call->isa->stencil;

    if (call->op != &hs_op_conv)
        return call->op == &hs_op_max_pool       ? loops->maximum
               : call->op == &hs_op_average_pool ? loops->average
               : call->op == &hs_op_sum_pool     ? loops->sum
                                                 : NULL;

    const hs_shape *weights = &call->in[HS_WEIGHTS_INPUT].shape;
    const bool is_depthwise =
        weights->dims[1] == 1 && weights->dims[0] == ((const hs_window_attrs *)call->attrs)->groups;

    return is_depthwise && constants & HS_BIT(HS_WEIGHTS_INPUT) && hs_can_activate(call) ? loops->weighted_sum
                                                                                         : NULL;
}

static bool stencil_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    stencil_params *params = (stencil_params *)plan->params;
    const hs_window *window = &params->window;

    params->loop = choose_loop(call, constants);
    if (!params->loop || call->in[0].dtype != HS_F32)
        return false;
    params->window = hs_call_window(call);
    params->scratch_each =
        hs_round_up(HS_MIN(window->taps, window->in_pixels) * sizeof(hs_tap), HS_CACHE_LINE);
    plan->scratch_bytes = params->scratch_each * (size_t)call->team.threads;
    hs_plan_pitched_image(call, plan);
    if (call->op == &hs_op_conv) {
        params->weights = hs_depthwise_panels(window->taps, 1, window->in_channels);
        hs_plan_panels(plan, HS_WEIGHTS_INPUT, &params->weights);
        plan->may_overwrite = hs_overwritable_residual(call);
    }
    return true;
}

const hs_kernel hs_kernel_stencil = {
    .name = "stencil", .params_size = sizeof(stencil_params), .prepare = stencil_prepare, .run = stencil_run};
