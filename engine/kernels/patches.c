#include "engine/kernels/patches.h"

#include "engine/base/block.h"
#include "engine/kernels/conv.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/pitch.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    LEAST_CHANNELS = 32, /* with fewer, the transforms cost more than the products save */
    MOST_CHANNELS = 4096,
};

static bool is_plain_3x3(const hs_window_axis *axis)
{
    return axis->size == 3 && axis->stride == 1;
}

size_t hs_count_tiles(const hs_window_axis *axis)
{
    const int64_t round = TILE * axis->dilation;

    return (size_t)(axis->out / round * axis->dilation + HS_MIN(axis->out % round, axis->dilation));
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
    out->down = hs_count_tiles(&window->axes[1]);
    out->across = hs_count_tiles(&window->axes[2]);
    out->count = window->batch * out->down * out->across;
    return is_plain_3x3(&window->axes[1]) && is_plain_3x3(&window->axes[2]) &&
           1.6 * (double)(out->down * out->across * HS_WINOGRAD_POINTS) <=
               9 * (double)window->out_pixels * hs_share_inside(window) &&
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

static int64_t tile_start(const hs_window_axis *axis, size_t tile)
{
    const int64_t index = (int64_t)tile;

    return axis->dilation == 1 ? index * TILE : index * TILE - index % axis->dilation * (TILE - 1);
}

/* How many of a tile's pixels along the axis exist. */
static size_t tile_size(const hs_window_axis *axis, int64_t start)
{
    const int64_t left = axis->out - start;

    return left >= TILE * axis->dilation ? TILE : hs_divide_up((size_t)left, (size_t)axis->dilation);
}

static corner corner_of(const hs_tiling *tiling, size_t tile)
{
    const size_t row = tile / tiling->across;

    return (corner){.image = row / tiling->down,
                    .y = tile_start(&tiling->window.axes[1], row % tiling->down),
                    .x = tile_start(&tiling->window.axes[2], tile % tiling->across)};
}

static void find_patch(const hs_call *call, const hs_tiling *tiling, size_t tile, const float **pixel)
{
    static float zeros[MOST_CHANNELS]; /* never written; as a constant it would take room in the file */
    const hs_window *window = &tiling->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const corner at = corner_of(tiling, tile);
    const size_t pitch = hs_input_pitch(call, 0);

    for (int64_t row = 0, y = at.y - height->before; row < PATCH; row++, y += height->dilation) {
        const bool has_row = tile < tiling->count && y >= 0 && y < height->in;
        const size_t first = at.image * window->in_pixels + (has_row ? (size_t)(y * width->in) : 0);

        for (int64_t column = 0, x = at.x - width->before; column < PATCH; column++, x += width->dilation)
            *pixel++ = has_row && x >= 0 && x < width->in
                           ? (const float *)call->in[0].data + (first + (size_t)x) * pitch
                           : zeros;
    }
}

void hs_transform_patch(const hs_call *call, const hs_tiling *tiling, size_t tile, hs_winograd_points out)
{
    const float *pixels[HS_WINOGRAD_POINTS];

    find_patch(call, tiling, tile, pixels);
    call->isa->winograd->transform_input(pixels, tiling->window.in_channels, out);
}

void hs_finish_tile(const hs_call *call, const hs_tiling *tiling, size_t tile, size_t first, size_t channels,
                    const float *products, size_t stride, hs_filters filters)
{
    const hs_window *window = &tiling->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const corner at = corner_of(tiling, tile);
    const size_t pitch = hs_output_pitch(call);
    const size_t start = (at.image * window->out_pixels + (size_t)(at.y * width->out + at.x)) * pitch + first;
    hs_finish whole;
    hs_unary_fn *activate = hs_split_epilogue(call, &whole);
    const hs_winograd_output part = {.products = products,
                                     .stride = stride,
                                     .rows = tile_size(height, at.y),
                                     .columns = tile_size(width, at.x),
                                     .channels = channels,
                                     .y = (float *)call->out[0].data + start,
                                     .y_step = (size_t)width->dilation * pitch,
                                     .y_stride = (size_t)(height->dilation * width->out) * pitch,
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
