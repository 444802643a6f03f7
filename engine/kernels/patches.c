#include "engine/kernels/patches.h"

#include "engine/base/block.h"
#include "engine/kernels/finish.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    LEAST_CHANNELS = 32, /* with fewer, the transforms cost more than the products save */
    MOST_CHANNELS = 4096,
};

static bool is_plain_3x3(const hs_window_axis *axis)
{
    return axis->size == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool hs_tiling_plan(const hs_call *call, unsigned constants, hs_tiling *out)
{
    const hs_window_attrs *attrs = call->attrs;
    const hs_window *window = &out->window;

    if (call->op != &hs_op_conv || call->in[0].dtype != HS_F32 || call->in[0].shape.rank != 4 ||
        attrs->groups != 1 || attrs->is_direct || !(constants & HS_BIT(HS_WEIGHTS_INPUT)) ||
        !hs_can_activate(call))
        return false;
    out->window = hs_call_window(call);
    out->down = hs_divide_up((size_t)window->axes[1].out, TILE);
    out->across = hs_divide_up((size_t)window->axes[2].out, TILE);
    out->count = window->batch * out->down * out->across;
    return is_plain_3x3(&window->axes[1]) && is_plain_3x3(&window->axes[2]) &&
           window->out_pixels * 2 >= out->down * out->across * TILE * TILE &&
           HS_MIN(window->in_channels, window->out_channels) >= LEAST_CHANNELS &&
           window->in_channels <= MOST_CHANNELS;
}

hs_panels hs_filter_panels(const hs_tiling *tiling, size_t lanes)
{
    const size_t depth = tiling->window.in_channels * 3 * 3;
    hs_panels layout = {.matrices = 1,
                        .taps = 1,
                        .depth = depth,
                        .columns = tiling->window.out_channels,
                        .depth_stride = 1,
                        .column_stride = depth};

    hs_panels_cut(&layout, lanes, 1);
    return layout;
}

typedef struct corner {
    size_t image;
    int64_t y, x; /* in the output */
} corner;

static corner corner_of(const hs_tiling *tiling, size_t tile)
{
    const size_t row = tile / tiling->across;

    return (corner){.image = row / tiling->down,
                    .y = (int64_t)(row % tiling->down) * TILE,
                    .x = (int64_t)(tile % tiling->across) * TILE};
}

static void find_patch(const hs_call *call, const hs_tiling *tiling, size_t tile, const float **pixel)
{
    static float zeros[MOST_CHANNELS]; /* never written; as a constant it would take room in the file */
    const hs_window *window = &tiling->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const corner at = corner_of(tiling, tile);

    for (int64_t y = at.y - height->before; y < at.y - height->before + PATCH; y++)
        for (int64_t x = at.x - width->before; x < at.x - width->before + PATCH; x++)
            *pixel++ =
                tile >= tiling->count || y < 0 || y >= height->in || x < 0 || x >= width->in
                    ? zeros
                    : (const float *)call->in[0].data +
                          (at.image * window->in_pixels + (size_t)(y * width->in + x)) * window->in_channels;
}

void hs_transform_patch(const hs_call *call, const hs_tiling *tiling, size_t tile, hs_winograd_points out)
{
    const float *pixels[HS_WINOGRAD_POINTS];

    find_patch(call, tiling, tile, pixels);
    call->isa->winograd->transform_input(pixels, tiling->window.in_channels, out);
}

void hs_finish_tile(const hs_call *call, const hs_tiling *tiling, size_t tile, size_t first, size_t channels,
                    const float *products, size_t stride, const float *filters)
{
    const hs_window *window = &tiling->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const corner at = corner_of(tiling, tile);
    const size_t start =
        (at.image * window->out_pixels + (size_t)(at.y * width->out + at.x)) * window->out_channels + first;
    hs_finish whole;
    hs_unary_fn *activate = hs_split_epilogue(call, &whole);
    const hs_winograd_output part = {.products = products,
                                     .stride = stride,
                                     .rows = (size_t)HS_MIN(height->out - at.y, TILE),
                                     .columns = (size_t)HS_MIN(width->out - at.x, TILE),
                                     .channels = channels,
                                     .y = (float *)call->out[0].data + start,
                                     .y_step = window->out_channels,
                                     .y_stride = (size_t)width->out * window->out_channels,
                                     .finish = hs_finish_from(&whole, start, first)};

    const size_t done = call->isa->winograd->transform_output(&part);

    if (done < channels) {
        const float *pixels[HS_WINOGRAD_POINTS];

        find_patch(call, tiling, tile, pixels);
        call->isa->winograd->convolve(&part, done, pixels, window->in_channels, filters);
    }
    for (size_t row = 0; activate && row < part.rows; row++)
        activate(part.columns, channels, part.y_step, part.y + row * part.y_stride,
                 part.y + row * part.y_stride, &((const hs_activation *)call->attrs)->attrs);
}
