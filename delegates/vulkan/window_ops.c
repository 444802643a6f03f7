/* window_ops.c - convolution, pooling and OverlapAdd, on channels-last images. */
#include "delegates/vulkan/copies.h"
#include "delegates/vulkan/product.h"

enum {
    SPATIAL_AXES = 3
};

typedef struct window_op {
    hs_vk_window window;
    int32_t after[SPATIAL_AXES];
    int64_t taps, groups, filters;
    hs_vk_epilogue epilogue;
} window_op;

/* Geometry */

/* Missing leading entries are `usual`. */
static void fill_spatial(int32_t *list, const int64_t *values, int count, int32_t usual)
{
    for (int i = 0; i < SPATIAL_AXES; i++)
        list[i] = i < SPATIAL_AXES - count ? usual : (int32_t)values[i - (SPATIAL_AXES - count)];
}

static void read_spatial(const hs_vk_lowering *l, const char *name, int32_t usual, int32_t *list)
{
    int64_t values[HS_MAX_RANK];

    fill_spatial(list, values, l->host->ints_attr(l->node, name, values), usual);
}

static hs_status describe(hs_vk_lowering *l, window_op *out)
{
    const int last = l->x->rank - 1;
    const int64_t groups = MAX(hs_vk_attr(l, "groups"), 1);
    hs_vk_window *window = &out->window;

    *out = (window_op){.window.depth = (int32_t)(l->x->dims[last] / groups),
                       .taps = 1,
                       .groups = groups,
                       .filters = l->y->dims[last] / groups};
    fill_spatial(window->in_sizes, l->x->dims + 1, last - 1, 1);
    fill_spatial(window->out_sizes, l->y->dims + 1, last - 1, 1);
    read_spatial(l, "size", 1, window->taps);
    read_spatial(l, "strides", 1, window->strides);
    read_spatial(l, "dilations", 1, window->dilations);
    read_spatial(l, "pads_before", 0, window->before);
    read_spatial(l, "pads_after", 0, out->after);
    for (int i = 0; i < SPATIAL_AXES; i++) {
        out->taps *= window->taps[i];
        if ((int64_t)window->taps[i] * window->dilations[i] > 1 << 29 || out->taps > 1 << 29)
            return hs_vk_decline(l, "the window is too wide");
    }
    return hs_vk_read_epilogue(l, l->node, &out->epilogue);
}

/* From [out, depth, tap] to so many matrices of [tap, depth, out]. */
static hs_status bind_weights(hs_vk_lowering *l, const window_op *op, int64_t matrices, int64_t padded_depth,
                              bool may_be_small, hs_vk_binding *out, hs_vk_encoding *out_encoding)
{
    const int64_t depth = op->window.depth, terms = op->taps * depth,
                  columns = op->groups * op->filters / matrices;
    const hs_value *weights = hs_vk_input(l, HS_VK_WEIGHTS_INPUT);
    const hs_vk_layout layout = {{matrices, op->taps, depth, columns},
                                 {columns * terms, 1, op->taps, terms},
                                 padded_depth,
                                 may_be_small};
    hs_vk_view view;

    if (l->host->is_constant(weights))
        return hs_vk_add_weights(l, &(hs_vk_stack){{weights}, 1, layout}, out, out_encoding);
    HS_TRY(hs_vk_view_of(l, weights, &view));
    HS_TRY(hs_vk_make_dense(l, &view));
    view.shape.rank = HS_COUNT_OF(layout.dims);
    memcpy(view.shape.dims, layout.dims, sizeof layout.dims);
    memcpy(view.strides.at, layout.strides, sizeof layout.strides);
    HS_TRY(hs_vk_pad_matrices(l, &view, padded_depth, hs_vk_round_up(columns, 4)));
    *out = hs_vk_bind(&view);
    *out_encoding =
        (hs_vk_encoding){.pitch = (int32_t)view.shape.dims[3], .matrix_words = (int32_t)view.strides.at[0]};
    return HS_OK;
}

/* One thread for each result */

static hs_status emit_stencil(hs_vk_lowering *l, const window_op *op, int function)
{
    const int32_t *taps = op->window.taps, channels = (int32_t)(op->groups * op->filters);
    const bool is_conv = function == HS_VK_CONVOLVE;
    const bool has_quads =
        is_conv ? op->window.depth == 1 && op->filters == 1 && channels % 4 == 0 : op->filters % 4 == 0;
    hs_vk_job job = {
        .shader = &hs_vk_stencil_shader,
        .constants = {.function = function,
                      .activation = op->epilogue.activation,
                      .lanes = has_quads ? 4 : 1,
                      .side = has_quads && op->taps == 9 && taps[1] == 3 && taps[2] == 3 ? 3 : 0},
        .workgroups = hs_vk_workgroups_for(hs_vk_count(l->y) / (has_quads ? 4 : 1)),
        .trips = op->taps * (is_conv ? op->window.depth + 2 : 1) + 16};
    hs_vk_encoding weights = {0};

    HS_TRY(hs_vk_dense_input(l, 0, &job.inputs[0]));
    if (is_conv)
        HS_TRY(bind_weights(l, op, 1, op->window.depth, false, &job.inputs[1], &weights));
    HS_TRY(hs_vk_bind_epilogue(l, &job));
    job.sizes.stencil = (hs_vk_stencil){.count = (int32_t)hs_vk_count(l->y),
                                        .x_pitch = (int32_t)l->x->dims[l->x->rank - 1],
                                        .w_pitch = weights.pitch,
                                        .y_pitch = channels,
                                        .filters = (int32_t)op->filters,
                                        .flags = op->epilogue.flags,
                                        .alpha = op->epilogue.alpha,
                                        .beta = op->epilogue.beta,
                                        .window = op->window};
    HS_VK_FILL_LIST(job.sizes.stencil.after, op->after);
    return hs_vk_emit(l, &job);
}

static hs_status lower_stencil(hs_vk_lowering *l, int function)
{
    window_op op;

    HS_TRY(describe(l, &op));
    return emit_stencil(l, &op,
                        function == HS_VK_MEAN && hs_vk_attr(l, "count_pads") ? HS_VK_PADDED_MEAN : function);
}

/* Tiles */

static bool is_pointwise(const window_op *op)
{
    bool is_so = op->taps == 1 && op->groups == 1;

    for (int i = 0; i < SPATIAL_AXES; i++)
        is_so &= op->window.strides[i] == 1 && op->window.before[i] == 0 && op->after[i] == 0;
    return is_so;
}

/* Each group's channels become whole quads. */
static hs_status bind_image(hs_vk_lowering *l, const window_op *op, hs_vk_binding *out)
{
    hs_shape grouped = *l->x;
    hs_vk_view view;

    if (op->window.depth % 4 == 0)
        return hs_vk_dense_input(l, 0, out);
    grouped.dims[grouped.rank - 1] = op->groups;
    grouped.dims[grouped.rank++] = op->window.depth;
    HS_TRY(hs_vk_view_of(l, hs_vk_input(l, 0), &view));
    HS_TRY(hs_vk_reshape(l, &view, &grouped));
    HS_TRY(hs_vk_make_quads(l, &view));
    *out = hs_vk_bind(&view);
    return HS_OK;
}

static hs_status lower_conv(hs_vk_lowering *l, int function)
{
    window_op op;

    HS_TRY(describe(l, &op));
    if (op.groups > 1 && (op.filters < 4 || op.window.depth == 1))
        return emit_stencil(l, &op, function);

    const int64_t depth = hs_vk_round_up(op.window.depth, 4);
    hs_vk_products conv = {.batch = op.groups, .is_windowed = !is_pointwise(&op), .epilogue = op.epilogue};
    hs_vk_product *sizes = &conv.job.sizes.product;

    if (op.taps * depth >= l->device->most_trips)
        return hs_vk_decline(l, "one thread would loop through too many terms");
    HS_TRY(bind_image(l, &op, &conv.job.inputs[0]));
    HS_TRY(bind_weights(l, &op, op.groups, depth, true, &conv.job.inputs[1], &conv.encoding));
    HS_TRY(hs_vk_bind_epilogue(l, &conv.job));
    *sizes = (hs_vk_product){.pixels = (int32_t)hs_vk_span(l->y, 0, l->y->rank - 1),
                             .filters = (int32_t)op.filters,
                             .terms = (int32_t)(op.taps * depth),
                             .x_pitch = (int32_t)(op.groups * depth),
                             .y_pitch = (int32_t)(op.groups * op.filters),
                             .batch.batch_dims = {1, 1, 1, 1}};
    op.window.depth = (int32_t)depth;
    if (conv.is_windowed)
        sizes->window = op.window;
    return hs_vk_emit_products(l, &conv);
}

const hs_vk_op hs_vk_window_ops[] = {
    {"Conv", lower_conv, HS_VK_CONVOLVE, HS_VK_ONLY_FP32},
    {"OverlapAdd", lower_stencil, HS_VK_OVERLAP, HS_VK_ONLY_FP32},
    {"MaxPool", lower_stencil, HS_VK_MAX, HS_VK_ONLY_FP32},
    {"AveragePool", lower_stencil, HS_VK_MEAN, HS_VK_ONLY_FP32},
    {"SumPool", lower_stencil, HS_VK_ADD, HS_VK_ONLY_FP32},
    {0},
};
