#include "engine/kernels/separable.h"

#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/gemm.h"

const hs_op hs_op_separable = {.name = "Conv", .attrs_size = sizeof(hs_separable)};

enum {
    MOST_LINES = 16, /* in a window */
    LINE = HS_CACHE_LINE / sizeof(float)
};

typedef struct separable_params {
    hs_window_axis height, width;
    size_t batch, channels;
    hs_depthwise_fn *loop;
    hs_panels depthwise, expansion, projection;
    /* A thread's scratch is its `ring`, the ring's rows, and then one row for the projection. */
    size_t ring_stride, result_at, thread_floats;
} separable_params;
HS_CHECK_PARAMS(separable_params);

/* Which expanded rows a thread holds. They count through the batch, and each has the place of its number
 * modulo the window's height. */
typedef struct ring {
    size_t holds[MOST_LINES];
} ring;

static float *scratch_of(const hs_call *call, int thread)
{
    return (float *)call->scratch + (size_t)thread * ((const separable_params *)call->params)->thread_floats;
}

static void multiply_pixels(const hs_call *call, int input, const hs_panels *layout,
                            const hs_activation *activation, size_t pixels, const float *x,
                            const float *addend, float *y)
{
    hs_finish finish = {.bias = hs_optional_data(call, input + 1), .addend = addend};
    hs_unary_fn *activate = hs_split_activation(call->isa, activation, &finish);

    for (size_t done = 0, count; done < pixels; done += count) {
        const hs_finish part = hs_finish_from(&finish, done * layout->columns, 0);
        float *to = y + done * layout->columns;

        count = HS_MIN(pixels - done, HS_MOST_BLOCK_ROWS);
        hs_multiply_packed(
            call->isa, count, (hs_matrix){.data = (float *)x + done * layout->depth, .stride = layout->depth},
            layout, call->in[input].data, (hs_matrix){.data = to, .stride = layout->columns}, &part);
        if (activate)
            activate(1, count * layout->columns, 0, to, to, &activation->attrs);
    }
}

static const float *input_row(const hs_call *call, size_t row, float *scratch)
{
    const separable_params *params = call->params;
    const size_t pixels = (size_t)params->width.in, place = row % (size_t)params->height.size;
    const float *x = call->in[0].data;

    if (!hs_has_input(call, HS_EXPANSION_INPUT))
        return x + row * pixels * params->channels;

    size_t *held = &((ring *)scratch)->holds[place];
    float *expanded = scratch + sizeof(ring) / sizeof(float) + place * params->ring_stride;

    if (*held != row)
        multiply_pixels(call, HS_EXPANSION_INPUT, &params->expansion,
                        &((const hs_separable *)call->attrs)->expansion, pixels,
                        x + row * pixels * params->expansion.depth, NULL, expanded);
    *held = row;
    return expanded;
}

static void convolve_row(const hs_call *call, size_t index, float *scratch, const float *addend, float *y)
{
    const separable_params *params = call->params;
    const hs_window_axis *height = &params->height, *width = &params->width;
    const hs_window_span span = hs_window_span_at(height, (int64_t)index % height->out);
    const int64_t top = (int64_t)index / height->out * height->in + span.origin;
    const hs_activation *activation = call->attrs;
    const float *lines[MOST_LINES];
    hs_depthwise_row row = {.x = lines,
                            .weights = call->in[HS_WEIGHTS_INPUT].data,
                            .in = (size_t)width->in,
                            .out = (size_t)width->out,
                            .before = (size_t)width->before,
                            .weights_step = params->depthwise.lanes,
                            .depth = params->depthwise.depth,
                            .channels = params->channels,
                            .y = y,
                            .finish = {.bias = hs_optional_data(call, HS_BIAS_INPUT), .addend = addend}};
    hs_unary_fn *activate = hs_split_activation(call->isa, activation, &row.finish);

    for (int64_t line = span.first; line < span.end; line++)
        lines[row.height++] = input_row(call, (size_t)(top + line), scratch);
    if (row.height > 0)
        row.weights += (size_t)(span.first * width->size) * row.depth * row.weights_step;
    params->loop(&row);
    if (activate)
        activate(1, row.out * row.channels, 0, y, y, &activation->attrs);
}

static void rows_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const separable_params *params = call->params;
    const hs_shape *shape = &call->out[0].shape;
    const size_t pixels = (size_t)params->width.out, length = pixels * (size_t)shape->dims[shape->rank - 1];
    const float *residual = hs_optional_data(call, HS_RESIDUAL_INPUT);
    float *scratch = scratch_of(call, thread);

    for (size_t row = begin; row < end; row++) {
        const float *addend = residual ? residual + row * length : NULL;
        float *y = (float *)call->out[0].data + row * length;

        if (!hs_has_input(call, HS_PROJECTION_INPUT)) {
            convolve_row(call, row, scratch, addend, y);
            continue;
        }
        convolve_row(call, row, scratch, NULL, scratch + params->result_at);
        multiply_pixels(call, HS_PROJECTION_INPUT, &params->projection,
                        &((const hs_separable *)call->attrs)->projection, pixels, scratch + params->result_at,
                        addend, y);
    }
}

static hs_status separable_run(const hs_call *call, hs_error *err)
{
    const separable_params *params = call->params;
    const hs_window_axis *height = &params->height, *width = &params->width;
    const double terms = (double)(params->depthwise.taps * (params->depthwise.depth + 1)) +
                         (double)params->projection.columns +
                         (double)params->expansion.depth * (double)(height->stride * width->stride);

    (void)err;
    for (int thread = 0; hs_has_input(call, HS_EXPANSION_INPUT) && thread < call->team.threads; thread++)
        for (size_t place = 0; place < MOST_LINES; place++)
            ((ring *)scratch_of(call, thread))->holds[place] = SIZE_MAX;
    hs_parallel_for(&call->team, params->batch * (size_t)height->out,
                    0.015 * terms * (double)params->channels * (double)width->out, rows_range, call);
    return HS_OK;
}

bool hs_is_plain_depthwise(const hs_window_attrs *attrs, const hs_shape *weights)
{
    return weights->rank == 4 && weights->dims[0] / attrs->groups == weights->dims[1] && attrs->groups > 1 &&
           weights->dims[0] >= HS_MOST_LANES && attrs->dilations.at[0] == 1 && attrs->dilations.at[1] == 1 &&
           attrs->size.at[0] <= MOST_LINES &&
           hs_isa_current()->depthwise->choose((size_t)weights->dims[1], (size_t)attrs->size.at[1],
                                               (size_t)attrs->strides.at[1], 1);
}

/* As the GEMM would have them, so that variants which differ in what they fuse still share the weights. */
static void plan_pointwise(const hs_call *call, int input, hs_panels *layout, hs_plan *plan)
{
    if (!hs_has_input(call, input))
        return;

    const size_t depth = (size_t)call->in[input].shape.dims[1];

    *layout = (hs_panels){.matrices = 1,
                          .taps = 1,
                          .depth = depth,
                          .columns = (size_t)call->in[input].shape.dims[0],
                          .tap_stride = 1,
                          .depth_stride = 1,
                          .column_stride = depth};
    hs_panels_cut(layout, call->isa->gemm->lanes, call->isa->gemm->panel_vectors);
    hs_plan_panels(plan, input, layout);
}

static bool separable_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    separable_params *params = (separable_params *)plan->params;
    const hs_window_attrs *attrs = call->attrs;
    const hs_shape *x = &call->in[0].shape;

    if (call->op != &hs_op_separable &&
        !(call->op == &hs_op_conv && call->in[0].dtype == HS_F32 && constants & HS_BIT(HS_WEIGHTS_INPUT) &&
          hs_is_plain_depthwise(attrs, &call->in[HS_WEIGHTS_INPUT].shape) && hs_can_activate(call)))
        return false;

    const size_t depth = (size_t)call->in[HS_WEIGHTS_INPUT].shape.dims[1];

    params->batch = (size_t)x->dims[0];
    params->channels = (size_t)attrs->groups * depth;
    params->height = hs_window_axis_of(attrs, 0, x->dims[1]);
    params->width = hs_window_axis_of(attrs, 1, x->dims[2]);
    params->loop = call->isa->depthwise->choose(depth, (size_t)params->width.size,
                                                (size_t)params->width.stride, (size_t)params->width.out);
    params->depthwise =
        hs_depthwise_panels((size_t)(params->height.size * params->width.size), depth, params->channels);
    /* An odd number of lines to a tap, so that the taps fall in different sets of the cache. */
    hs_panels_cut(&params->depthwise, (hs_divide_up(params->channels, LINE) | 1) * LINE, 1);
    hs_plan_panels(plan, HS_WEIGHTS_INPUT, &params->depthwise);
    plan->may_overwrite = params->channels % call->isa->gemm->lanes == 0 ? hs_overwritable_residual(call) : 0;
    if (call->op != &hs_op_separable)
        return true;
    plan_pointwise(call, HS_EXPANSION_INPUT, &params->expansion, plan);
    plan_pointwise(call, HS_PROJECTION_INPUT, &params->projection, plan);
    if (params->projection.depth > HS_SLICE_DEPTH)
        plan->may_overwrite = 0;
    params->ring_stride = hs_round_up((size_t)params->width.in * params->expansion.columns, LINE);
    params->result_at = sizeof(ring) / sizeof(float) + (size_t)params->height.size * params->ring_stride;
    params->thread_floats =
        params->result_at + hs_round_up((size_t)params->width.out * params->projection.depth, LINE);
    plan->scratch_bytes = params->thread_floats * sizeof(float) * (size_t)call->team.threads;
    return true;
}

const hs_kernel hs_kernel_separable = {.name = "separable",
                                       .params_size = sizeof(separable_params),
                                       .prepare = separable_prepare,
                                       .run = separable_run};
