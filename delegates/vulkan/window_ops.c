/* window_ops.c - convolution, MatMul, pooling and OverlapAdd. */
#include "delegates/vulkan/lower.h"

enum {
    SPATIAL_AXES = 3,
    BIAS_INPUT = 2,
    RESIDUAL_INPUT
};

/* Geometry */

/* Three entries, of which missing leading ones are `usual`. */
static hs_vk_list spatial_list(const int64_t *values, int count, int32_t usual)
{
    hs_vk_list list = {{usual, usual, usual}};

    for (int i = 0; i < count; i++)
        list.at[SPATIAL_AXES - count + i] = (int32_t)values[i];
    return list;
}

static hs_vk_list spatial_attr(const hs_vk_lowering *l, const char *name, int32_t usual)
{
    int64_t values[HS_MAX_RANK];

    return spatial_list(values, l->host->ints_attr(l->node, name, values), usual);
}

static int64_t count_taps(const hs_vk_window *window)
{
    return (int64_t)window->taps.at[0] * window->taps.at[1] * window->taps.at[2];
}

/* For channels-last images. An op without a window has one of a single tap. */
static hs_status describe(hs_vk_lowering *l, const hs_shape *x, const hs_shape *y, int function,
                          hs_vk_window *out)
{
    const int32_t groups = (int32_t)MAX(hs_vk_attr(l, "groups"), 1);
    const int last = x->rank - 1;

    *out = (hs_vk_window){.pixels = (int32_t)hs_vk_span(y, 0, last),
                          .in_channels = (int32_t)x->dims[last],
                          .out_channels = (int32_t)y->dims[last],
                          .depth = (int32_t)x->dims[last] / groups,
                          .filters = (int32_t)y->dims[last] / groups,
                          .function = function,
                          .has_bias = hs_vk_input(l, BIAS_INPUT) != NULL,
                          .has_residual = hs_vk_input(l, RESIDUAL_INPUT) != NULL,
                          .alpha = l->host->float_attr(l->node, "alpha"),
                          .beta = l->host->float_attr(l->node, "beta"),
                          .in_sizes = spatial_list(x->dims + 1, last - 1, 1),
                          .out_sizes = spatial_list(y->dims + 1, last - 1, 1),
                          .taps = spatial_attr(l, "size", 1),
                          .strides = spatial_attr(l, "strides", 1),
                          .dilations = spatial_attr(l, "dilations", 1),
                          .before = spatial_attr(l, "pads_before", 0),
                          .after = spatial_attr(l, "pads_after", 0)};
    for (int i = 0; i < SPATIAL_AXES; i++)
        if ((int64_t)out->taps.at[i] * out->dilations.at[i] > 1 << 29)
            return hs_vk_decline(l, "the window is too wide");
    return hs_vk_activation(l, &out->activation);
}

static hs_vk_job job_of(const hs_vk_lowering *l, const hs_vk_window *window, const hs_vk_walk *weights_order)
{
    return (hs_vk_job){.constants = window,
                       .inputs = {hs_vk_input(l, 0), weights_order ? hs_vk_input(l, 1) : NULL,
                                  hs_vk_input(l, BIAS_INPUT), hs_vk_input(l, RESIDUAL_INPUT)},
                       .order = weights_order};
}

/* One thread for each result */

static hs_status emit_stencil(hs_vk_lowering *l, const hs_vk_window *window, const hs_vk_walk *weights_order)
{
    hs_vk_job job = job_of(l, window, weights_order);

    job.shader = &hs_vk_stencil_shader;
    job.threads = hs_vk_count(l->y);
    job.trips = count_taps(window) * (weights_order ? window->depth : 1) + 1;
    return hs_vk_emit(l, &job);
}

static hs_status lower_stencil(hs_vk_lowering *l, int function)
{
    hs_vk_window window;

    HS_TRY(describe(l, l->x, l->y,
                    function == HS_VK_MEAN && hs_vk_attr(l, "count_pads") ? HS_VK_PADDED_MEAN : function,
                    &window));
    return emit_stencil(l, &window, NULL);
}

/* Tiles */

static int64_t tile_rows(const hs_vk_window *product)
{
    return HS_VK_WIDTH / product->across * product->rows;
}

static int64_t count_tiles(const hs_vk_window *product)
{
    return product->batch * (int64_t)(hs_vk_divide_up((size_t)product->pixels, (size_t)tile_rows(product)) *
                                      hs_vk_divide_up((size_t)product->filters, 4 * (size_t)product->across));
}

static size_t shared_bytes(const hs_vk_window *product)
{
    return (size_t)(tile_rows(product) * (HS_VK_TILE_DEPTH + 4) + HS_VK_TILE_DEPTH * 4 * product->across) *
           HS_VK_WORD;
}

/* Up to 64 by 64. A taller tile reads less memory for each result, but must leave enough tiles to fill the
 * device. The smallest fits the shared memory that Vulkan guarantees. */
static void choose_tile(const hs_delegate_device *device, hs_vk_window *product)
{
    const int64_t enough_tiles = device->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 1 : 128;

    product->across = 1;
    while (product->across < 16 && 4 * product->across < product->filters)
        product->across *= 2;
    /* Where half of the last tile would be empty, and there are few. */
    if (product->across == 16 && product->filters < 256 && (product->filters - 1) % 64 < 32)
        product->across = 8;
    product->rows = 8;
    while (product->rows > 1 &&
           (tile_rows(product) >= 2 * (int64_t)product->pixels || count_tiles(product) < enough_tiles ||
            shared_bytes(product) > MIN(device->properties.limits.maxComputeSharedMemorySize, 16384)))
        product->rows /= 2;
}

static void choose_shader(const hs_vk_lowering *l, const hs_vk_window *product, hs_vk_job *job)
{
    const int32_t rows[HS_VK_TEXEL_INPUTS] = {product->depth, product->filters};
    bool uses_texels = l->device->prefers_texels;

    for (int i = 0; i < HS_VK_TEXEL_INPUTS; i++)
        uses_texels &= hs_vk_count(l->host->shape(job->inputs[i])) / (rows[i] % 4 ? 1 : 4) <=
                       l->device->properties.limits.maxTexelBufferElements;
    for (int i = 0; uses_texels && i < HS_VK_TEXEL_INPUTS; i++)
        job->texels[i] = rows[i] % 4 ? VK_FORMAT_R32_SFLOAT : VK_FORMAT_R32G32B32A32_SFLOAT;
    job->shader = uses_texels ? &hs_vk_product_texels_shader : &hs_vk_product_shared_shader;
}

/* `steps` are between the left matrices of `batch`, and between the right ones. */
static hs_status emit_product(hs_vk_lowering *l, hs_vk_window *product, const hs_shape *batch,
                              const hs_vk_strides steps[2], const hs_vk_walk *weights_order)
{
    const hs_vk_walk walk = hs_vk_walk_of(batch, steps, 2);
    const size_t rounds = hs_vk_divide_up((size_t)(count_taps(product) * product->depth), HS_VK_TILE_DEPTH);
    hs_vk_job job = job_of(l, product, weights_order);

    product->batch = (int32_t)hs_vk_count(batch);
    product->batch_dims = walk.dims;
    product->x_steps = walk.strides[0];
    product->w_steps = walk.strides[1];
    choose_tile(l->device, product);
    choose_shader(l, product, &job);
    job.threads = count_tiles(product) * HS_VK_WIDTH;
    job.trips = (int64_t)rounds * 16;
    return hs_vk_emit(l, &job);
}

static hs_status lower_conv(hs_vk_lowering *l, int function)
{
    hs_vk_window conv;

    HS_TRY(describe(l, l->x, l->y, function, &conv));

    const int64_t taps = count_taps(&conv), terms = taps * conv.depth,
                  groups = conv.out_channels / conv.filters;
    const bool is_thin = groups > 1 && (conv.filters < 4 || conv.depth == 1);
    const int64_t matrices = is_thin ? 1 : groups, columns = conv.out_channels / matrices;
    /* From [out, depth, tap]. */
    const hs_vk_walk order = hs_vk_walk_of(&(hs_shape){4, {matrices, taps, conv.depth, columns}},
                                           &(hs_vk_strides){{columns * terms, 1, taps, terms}}, 1);

    if (is_thin)
        return emit_stencil(l, &conv, &order);
    conv.y_step = conv.filters;
    return emit_product(l, &conv, &(hs_shape){1, {groups}},
                        (hs_vk_strides[]){{{conv.depth}}, {{terms * columns}}}, &order);
}

/* From one of an operand's matrices to the next, over a batch of this rank. */
static hs_vk_strides matrix_steps(const hs_shape *operand, int batch_rank)
{
    return operand->rank > 2 ? hs_vk_broadcast(operand, batch_rank + 2) : (hs_vk_strides){0};
}

static hs_status lower_matmul(hs_vk_lowering *l, int function)
{
    const hs_shape *a = l->x, *b = l->host->shape(hs_vk_input(l, 1));
    const bool is_transposed = hs_vk_attr(l, "transpose_b");
    const int64_t k = a->dims[a->rank - 1], n = b->rank > 1 ? l->y->dims[l->y->rank - 1] : 1;
    const int64_t matrices = hs_vk_count(b) / (k * n);
    const hs_vk_walk order =
        hs_vk_walk_of(&(hs_shape){3, {matrices, k, n}},
                      &(hs_vk_strides){{k * n, is_transposed ? 1 : n, is_transposed ? k : 1}}, 1);
    /* With one right matrix, the left ones are just its rows. */
    const int64_t m = matrices == 1 ? hs_vk_count(a) / k : a->rank > 1 ? a->dims[a->rank - 2] : 1;
    hs_shape batch = *l->y;
    hs_vk_window product;

    batch.rank = MAX(MAX(a->rank, b->rank) - 2, 0);

    const hs_vk_strides steps[2] = {matrix_steps(a, batch.rank), matrix_steps(b, batch.rank)};

    if (matrices == 1)
        batch.rank = 0;
    HS_TRY(describe(l, &(hs_shape){2, {m, k}}, &(hs_shape){2, {m, n}}, function, &product));
    product.y_step = (int32_t)(m * n);
    return emit_product(l, &product, &batch, steps, &order);
}

const hs_vk_op hs_vk_window_ops[] = {
    {"Conv", lower_conv, HS_VK_CONVOLVE, HS_VK_ONLY_FP32},
    {"MatMul", lower_matmul, HS_VK_CONVOLVE, HS_VK_ONLY_FP32},
    {"OverlapAdd", lower_stencil, HS_VK_OVERLAP, HS_VK_ONLY_FP32},
    {"MaxPool", lower_stencil, HS_VK_MAX, HS_VK_ONLY_FP32},
    {"AveragePool", lower_stencil, HS_VK_MEAN, HS_VK_ONLY_FP32},
    {"SumPool", lower_stencil, HS_VK_ADD, HS_VK_ONLY_FP32},
    {0},
};
