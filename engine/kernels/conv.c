/* conv.c - convolution as a GEMM whose rows are the windows of a channels-last image.
 *
 * An image that has pads or a pre-activation is staged first. If it is large, each thread stages a band and
 * multiplies it while it is still in the cache. */
#include "engine/kernels/conv.h"

#include "engine/base/block.h"
#include "engine/kernels/pitch.h"

enum {
    BAND_BYTES = 96 << 10, /* of staged input */
    LEAST_BAND_ROWS = 96,  /* of the GEMM, which reads all the weights for each band */
};

typedef struct conv_params {
    hs_gemm gemm; /* of the whole batch */
    unsigned constants;
    bool is_staged;
    size_t bands;        /* in an image; or 0 if the batch is staged whole */
    size_t staged_at;    /* after the GEMM's scratch, in bytes */
    size_t thread_bytes; /* of both, for a band */
} conv_params;
HS_CHECK_PARAMS(conv_params);

typedef struct job {
    const hs_call *call;
    hs_window window;
} job;

static const hs_window_axis *outer_axis(const hs_window *window)
{
    return &window->axes[hs_outer_axis(window)];
}

static void bands_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_window *window = &work->window;
    const conv_params *params = work->call->params;
    const size_t out = (size_t)outer_axis(window)->out, stride = (size_t)outer_axis(window)->stride;
    const size_t each = out / params->bands, longer = out % params->bands;
    char *scratch = (char *)work->call->scratch + (size_t)thread * params->thread_bytes;
    float *staged = (float *)(scratch + params->staged_at);

    for (size_t item = begin; item < end; item++) {
        const size_t index = item % params->bands;
        const hs_band band = {.image = item / params->bands,
                              .first = index * each + HS_MIN(index, longer),
                              .count = each + (index < longer)};

        hs_stage_lines(work->call, window,
                       (hs_band){.image = band.image,
                                 .first = band.first * stride,
                                 .count = hs_lines_read(window, band.count)},
                       staged);
        hs_convolve_band(work->call, window, params->constants, band, staged, scratch);
    }
}

static float *staged_batch(const hs_call *call)
{
    return (float *)((char *)call->scratch + ((const conv_params *)call->params)->staged_at);
}

static void staging_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const size_t lines = hs_padded_size(outer_axis(&work->window));

    (void)thread;
    for (hs_band band; begin < end; begin += band.count) {
        band = (hs_band){.image = begin / lines, .first = begin % lines};
        band.count = HS_MIN(end - begin, lines - band.first);
        hs_stage_lines(work->call, &work->window, band,
                       staged_batch(work->call) + begin * hs_line_floats(&work->window));
    }
}

static void multiply_batch(const job *work, const float *x, size_t x_pitch)
{
    const conv_params *params = work->call->params;
    hs_gemm pitched;

    if (work->call->pitches) {
        hs_describe_conv(work->call, &work->window, x_pitch, &pitched);
        hs_gemm_plan(&pitched, work->call, params->constants, &(hs_plan){0});
    }
    hs_gemm_run(work->call->pitches ? &pitched : &params->gemm, work->call, x);
}

static hs_status conv_run(const hs_call *call, hs_error *err)
{
    const conv_params *params = call->params;
    const job work = {.call = call, .window = hs_call_window(call)};
    const hs_window *window = &work.window;

    (void)err;
    if (params->bands > 0) {
        const double weights = (double)hs_shape_count(&call->in[HS_WEIGHTS_INPUT].shape);

        hs_parallel_for(&call->team, window->batch * params->bands,
                        0.01 * weights * (double)window->out_pixels / (double)params->bands +
                            0.05 * BAND_BYTES,
                        bands_range, &work);
    } else if (params->is_staged) {
        hs_parallel_for(&call->team, window->batch * hs_padded_size(outer_axis(window)),
                        0.15 * (double)hs_line_floats(window), staging_range, &work);
        multiply_batch(&work, staged_batch(call), window->in_channels);
    } else {
        multiply_batch(&work, call->in[0].data, hs_input_pitch(call, 0));
    }
    return HS_OK;
}

/* Gives 0 if the threads would have too few bands to share evenly. */
static size_t count_bands(const hs_window *window, size_t threads)
{
    const hs_window_axis *axis = outer_axis(window);
    const size_t out = (size_t)axis->out, stride = (size_t)axis->stride;
    const size_t fitting = BAND_BYTES / sizeof(float) / hs_line_floats(window) / stride;
    /* Neighbouring bands both stage the lines that they share. */
    const size_t least = HS_MAX(hs_divide_up(LEAST_BAND_ROWS, window->out_pixels / out),
                                2 * (hs_lines_read(window, 1) - 1) / stride);
    const size_t bands = HS_MAX(out / HS_MAX(fitting, least), 1), all = window->batch * bands;

    if (all < 2 * threads || window->out_pixels < LEAST_BAND_ROWS)
        return 0;
    return all < 16 * threads && window->batch == 1 ? bands / threads * threads : bands;
}

static bool conv_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (!hs_is_float_conv(call))
        return false;

    const hs_window window = hs_call_window(call);
    const size_t threads = (size_t)call->team.threads;
    conv_params *params = (conv_params *)plan->params;
    hs_shape padded = {2 + HS_SPATIAL_AXES, {(int64_t)window.batch}};
    hs_error too_large;
    size_t padded_bytes;

    for (int i = 0; i < HS_SPATIAL_AXES; i++)
        padded.dims[1 + i] = (int64_t)hs_padded_size(&window.axes[i]);
    padded.dims[1 + HS_SPATIAL_AXES] = (int64_t)window.in_channels;
    if (hs_shape_bytes(&padded, HS_F32, &padded_bytes, &too_large) != HS_OK)
        return false;
    hs_describe_conv(call, &window, window.in_channels, &params->gemm);
    hs_gemm_plan(&params->gemm, call, constants, plan);
    params->constants = constants;
    params->is_staged = call->op == &hs_op_preactivated_conv || padded_bytes != hs_tensor_bytes(&call->in[0]);
    params->bands = params->is_staged ? count_bands(&window, threads) : 0;
    hs_plan_pitched_image(call, plan);
    /* Gaps would break up a segment that runs across pixels. */
    if (!params->is_staged && params->gemm.segments.rank < HS_SPATIAL_AXES)
        plan->pitched_inputs = 0;
    if (params->bands == 0) {
        params->staged_at = hs_round_up(plan->scratch_bytes, HS_CACHE_LINE);
        plan->scratch_bytes = params->staged_at + (params->is_staged ? padded_bytes : 0);
        return true;
    }

    const size_t longest = hs_divide_up((size_t)outer_axis(&window)->out, params->bands);
    const size_t staged_bytes = hs_lines_read(&window, longest) * hs_line_floats(&window) * sizeof(float);
    hs_gemm unused;

    params->staged_at = hs_round_up(hs_plan_band(call, &window, constants, longest, &unused), HS_CACHE_LINE);
    params->thread_bytes = params->staged_at + hs_round_up(staged_bytes, HS_CACHE_LINE);
    plan->scratch_bytes = threads * params->thread_bytes;
    return true;
}

const hs_kernel hs_kernel_conv = {
    .name = "gemm", .params_size = sizeof(conv_params), .prepare = conv_prepare, .run = conv_run};
