/* integer_winograd.c - a 3x3 IntegerConv by Winograd's F(4x4, 3x3), which gives exactly the same sums.
 *
 * It needs a quarter of the products, but they are of 16 bits. The filters stay as bytes, and are transformed
 * again for each block of tiles. A unit of work is one block by one panel of filters. */
#include <string.h>

#include "engine/kernels/byte_panels.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/integer_epilogue.h"
#include "engine/ops/integer.h"
#include "engine/ops/window.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    MOST_CHANNELS = 4096,
    BLOCK_BYTES = 400 << 10, /* its patches and products stay in the second level cache */
    LEAST_BLOCK_TILES = 16,
    MOST_BLOCK_TILES = 64,
};

typedef struct winograd_params {
    hs_window window;
    hs_byte_panels b;
    size_t down, across, tiles, blocks, point_words;
    size_t patches_at, loop_at, thread_bytes; /* a thread's scratch starts with a `block` */
} winograd_params;
HS_CHECK_PARAMS(winograd_params);

/* The one whose patches a thread has transformed. */
typedef struct block {
    size_t index, count;
    hs_byte_tile tiles[MOST_BLOCK_TILES];
    uint8_t pad[]; /* a pixel of zero points */
} block;

typedef struct job {
    const hs_call *call;
    hs_integer_epilogue epilogue;
} job;

static char *scratch_of(const hs_call *call, int thread)
{
    return (char *)call->scratch + (size_t)thread * ((const winograd_params *)call->params)->thread_bytes;
}

/* Describes a tile, and finds the pixels of its patch. */
static hs_byte_tile find_tile(const hs_call *call, size_t index, uint8_t *pad, hs_byte_patch *patch)
{
    const winograd_params *params = call->params;
    const hs_window *window = &params->window;
    const hs_window_axis *height = &window->axes[1], *width = &window->axes[2];
    const size_t row = index / params->across, image = row / params->down;
    const int64_t top = (int64_t)(row % params->down) * TILE, left = (int64_t)(index % params->across) * TILE;
    const uint8_t *data = (const uint8_t *)call->in[0].data + image * window->in_pixels * patch->depth;
    const uint8_t zero = (uint8_t)hs_flipped_zero(call, image) ^ hs_input_flip(call), **pixel = patch->pixels;

    if (*pad != zero)
        memset(pad, zero, patch->depth);
    for (int64_t y = top - height->before; y < top - height->before + PATCH; y++)
        for (int64_t x = left - width->before; x < left - width->before + PATCH; x++)
            *pixel++ = y < 0 || y >= height->in || x < 0 || x >= width->in
                           ? pad
                           : data + (size_t)(y * width->in + x) * patch->depth;
    return (hs_byte_tile){.y_at = (image * window->out_pixels + (size_t)(top * width->out + left)) *
                                  window->out_channels,
                          .rows = (uint32_t)HS_MIN(height->out - top, TILE),
                          .columns = (uint32_t)HS_MIN(width->out - left, TILE),
                          .zero = zero ^ patch->flip,
                          .scale = hs_has_input(call, HS_ROW_SCALE_INPUT)
                                       ? (float)hs_integer_parameter(call, HS_ROW_SCALE_INPUT, image)
                                       : 1};
}

static void load_block(const hs_call *call, size_t index, block *out, uint32_t *patches)
{
    const winograd_params *params = call->params;
    const size_t first = index * params->tiles / params->blocks;
    hs_byte_patch patch = {.depth = params->b.depth,
                           .flip = call->in[0].dtype == HS_I8 ? 0x80 : 0,
                           .point_words = params->point_words};

    out->index = index;
    out->count = (index + 1) * params->tiles / params->blocks - first;
    memset(out->pad, 0, patch.depth);
    for (size_t i = 0; i < out->count; i++) {
        out->tiles[i] = find_tile(call, first + i, out->pad, &patch);
        patch.out = patches + i * HS_CHUNK_CHANNELS / 2;
        params->b.loops->transform_patch(&patch);
    }
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_call *call = work->call;
    const winograd_params *params = call->params;
    char *own = scratch_of(call, thread);
    block *held = (block *)own;
    uint32_t *patches = (uint32_t *)(own + params->patches_at);
    hs_panel_part part = {.epilogue = &work->epilogue};
    hs_byte_tiles tiles = {.list = held->tiles,
                           .patches = patches,
                           .depth = params->b.depth,
                           .point_words = params->point_words,
                           .y_step = (size_t)params->window.axes[2].out * params->b.columns,
                           .scratch = own + params->loop_at};

    for (size_t unit = begin; unit < end; unit++) {
        if (held->index != unit / params->b.count)
            load_block(call, unit / params->b.count, held, patches);
        hs_find_byte_panel(&params->b, call->in[HS_WEIGHTS_INPUT].data, 0, unit % params->b.count, NULL,
                           &part);
        part.y_at = part.column;
        tiles.count = held->count;
        params->b.loops->convolve_tiles(&part, &tiles);
    }
}

static hs_status winograd_run(const hs_call *call, hs_error *err)
{
    const winograd_params *params = call->params;
    const job work = {.call = call, .epilogue = hs_integer_epilogue_of(call, params->b.columns)};

    (void)err;
    for (int thread = 0; thread < call->team.threads; thread++)
        ((block *)scratch_of(call, thread))->index = SIZE_MAX;
    hs_parallel_for(&call->team, params->blocks * params->b.count,
                    8 * (double)params->tiles / (double)params->blocks * (double)params->b.depth, units_range,
                    &work);
    return HS_OK;
}

static bool is_plain_3x3(const hs_window_axis *axis)
{
    return axis->size == 3 && axis->stride == 1 && axis->dilation == 1;
}

/* Times are in products of two vectors of halves, for each pair of channels and vector of filters. */
static bool is_faster(const hs_call *call, const winograd_params *params)
{
    const hs_window *window = &params->window;
    const double pairs = (double)window->in_channels / 2, lanes = (double)call->isa->integer->lanes;
    const double vectors = ceil((double)window->out_channels / lanes);
    const double padded = HS_PATCH_PANEL_VECTORS * ceil(vectors / HS_PATCH_PANEL_VECTORS);
    const double direct = (double)(window->batch * window->out_pixels) * 9 * 2 / call->isa->byte_products;
    const double patch = 300 * ceil(pairs / 2 / lanes) / pairs / vectors;
    const double tile = (HS_WINOGRAD_POINTS * 1.1 + 200 / pairs) * padded / vectors + patch;

    return (double)params->tiles * tile + (double)params->blocks * 150 < 0.95 * direct;
}

static bool winograd_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (call->op != &hs_op_integer_conv || call->in[0].shape.rank != 4 || !hs_can_activate(call) ||
        ((const hs_window_attrs *)call->attrs)->groups != 1 || !(constants & HS_BIT(HS_WEIGHTS_INPUT)) ||
        !call->isa->integer->convolve_tiles)
        return false;

    const hs_window window = hs_call_window(call);
    const size_t depth = window.in_channels, chunks = hs_divide_up(depth, HS_CHUNK_CHANNELS);
    const size_t row_bytes = HS_PATCH_PANEL_VECTORS * call->isa->integer->lanes * sizeof(uint32_t);
    const size_t patch_bytes = chunks * HS_CHUNK_CHANNELS * HS_WINOGRAD_POINTS * sizeof(int16_t);
    const size_t fitting = BLOCK_BYTES / (patch_bytes + HS_WINOGRAD_POINTS * row_bytes);
    const size_t threads = (size_t)call->team.threads;
    winograd_params *params = (winograd_params *)plan->params;

    if (!is_plain_3x3(&window.axes[1]) || !is_plain_3x3(&window.axes[2]) || depth > MOST_CHANNELS)
        return false;
    *params = (winograd_params){.window = window,
                                .b = {.matrices = 1,
                                      .columns = window.out_channels,
                                      .segments = window.taps,
                                      .length = depth,
                                      .depth = depth,
                                      .tap_stride = 1,
                                      .depth_stride = window.taps,
                                      .column_stride = depth * window.taps,
                                      .most_vectors = HS_PATCH_PANEL_VECTORS},
                                .down = hs_divide_up((size_t)window.axes[1].out, TILE),
                                .across = hs_divide_up((size_t)window.axes[2].out, TILE)};
    params->tiles = window.batch * params->down * params->across;
    params->blocks =
        hs_divide_up(params->tiles, HS_MIN(HS_MAX(fitting, LEAST_BLOCK_TILES), MOST_BLOCK_TILES));
    if (!is_faster(call, params))
        return false;
    /* Threads that share a block each transform its patches. */
    if (params->tiles / hs_round_up(params->blocks, threads) >= LEAST_BLOCK_TILES)
        params->blocks = hs_round_up(params->blocks, threads);

    /* An odd number spreads a patch's points over the cache's sets. */
    const size_t room = hs_divide_up(params->tiles, params->blocks) | 1;

    hs_plan_byte_panels(&params->b, call, constants, false, plan);
    params->point_words = room * HS_CHUNK_CHANNELS / 2;
    params->patches_at = hs_round_up(sizeof(block) + depth, HS_CACHE_LINE);
    params->loop_at = params->patches_at + room * patch_bytes;
    params->thread_bytes = params->loop_at + hs_byte_tiles_rows(room) * row_bytes;
    plan->scratch_bytes = params->thread_bytes * threads;
    plan->may_overwrite = hs_overwritable_residual(call);
    return true;
}

const hs_kernel hs_kernel_integer_winograd = {.name = "winograd",
                                              .params_size = sizeof(winograd_params),
                                              .prepare = winograd_prepare,
                                              .run = winograd_run};
