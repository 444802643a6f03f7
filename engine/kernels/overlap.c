/* overlap.c - OverlapAdd as a stencil. Along a row of the image, pixels that are one stride apart take the
 * same taps of consecutive blocks, so the stencil loop can do them as one run. */
#include "engine/ops/overlap.h"
#include "engine/base/block.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/pitch.h"

typedef struct overlap_params {
    hs_window window;
    size_t group_channels;
    size_t scratch_each; /* bytes for one thread's list of taps */
} overlap_params;
HS_CHECK_PARAMS(overlap_params);

/* `row` counts through the whole batch. */
static size_t list_taps(const overlap_params *params, int64_t row, int64_t column, hs_tap *taps)
{
    const hs_window_axis *axes = params->window.axes;
    const int64_t plane = row / axes[1].out, image = plane / axes[0].out;
    size_t count = 0;

    for (int64_t z = 0; z < axes[0].size; z++) {
        const int64_t depth = hs_overlap_block(&axes[0], plane % axes[0].out, z);

        for (int64_t y = 0; y < axes[1].size && depth >= 0; y++) {
            const int64_t down = hs_overlap_block(&axes[1], row % axes[1].out, y);

            for (int64_t x = 0; x < axes[2].size && down >= 0; x++) {
                const int64_t across = hs_overlap_block(&axes[2], column, x);
                const int64_t block =
                    ((image * axes[0].in + depth) * axes[1].in + down) * axes[2].in + across;
                const int64_t tap = (z * axes[1].size + y) * axes[2].size + x;

                if (across >= 0)
                    taps[count++].x =
                        (size_t)block * params->window.in_channels + (size_t)tap * params->group_channels;
            }
        }
    }
    return count;
}

/* How many pixels from this one, a stride apart and before `end`, have no tap beyond the blocks; at least 1.
 */
static int64_t run_length(const hs_window_axis *axis, int64_t column, int64_t end)
{
    const int64_t at = column + axis->before, blocks_left = axis->in - at / axis->stride;

    if (at < (axis->size - 1) * axis->dilation || blocks_left < 1)
        return 1;
    return HS_MIN(blocks_left, (end - column - 1) / axis->stride + 1);
}

static void add_part_of_row(const hs_call *call, const hs_finish *finish, hs_tap *taps, int64_t row,
                            int64_t first, int64_t end)
{
    const overlap_params *params = call->params;
    const hs_window *window = &params->window;
    const hs_window_axis *axis = &window->axes[2];
    const size_t pitch = hs_output_pitch(call);
    hs_stencil run = {.taps = taps,
                      .channels = params->group_channels,
                      .x_step = window->in_channels,
                      .y_step = (size_t)HS_MIN(axis->stride, axis->out) * pitch};

    for (int64_t phase = first; phase < HS_MIN(first + axis->stride, end); phase++) {
        for (int64_t column = phase; column < end; column += (int64_t)run.pixels * axis->stride) {
            run.pixels = (size_t)run_length(axis, column, end);
            run.tap_count = list_taps(params, row, column, taps);
            for (size_t channel = 0; channel < window->out_channels; channel += run.channels) {
                const size_t at = (size_t)(row * axis->out + column) * pitch + channel;

                run.x = (const float *)call->in[0].data + channel * window->taps;
                run.y = (float *)call->out[0].data + at;
                run.finish = hs_finish_from(finish, at, channel);
                call->isa->stencil->sum(&run);
            }
        }
    }
}

static void overlap_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const overlap_params *params = call->params;
    const hs_window_axis *axis = &params->window.axes[2];
    const size_t channels = params->window.out_channels, width = (size_t)axis->out;
    const size_t pitch = hs_output_pitch(call);
    /* Few enough blocks to stay in the cache from one phase to the next. */
    const size_t most = 64 * (size_t)axis->stride;
    hs_tap *taps = (hs_tap *)((char *)call->scratch + (size_t)thread * params->scratch_each);
    hs_finish finish;
    hs_unary_fn *activate = hs_split_epilogue(call, &finish);

    for (size_t count; begin < end; begin += count) {
        const size_t column = begin % width;
        float *y = (float *)call->out[0].data + begin * pitch;

        count = HS_MIN(HS_MIN(end - begin, width - column), most);
        add_part_of_row(call, &finish, taps, (int64_t)(begin / width), (int64_t)column,
                        (int64_t)(column + count));
        if (activate)
            activate(count, channels, pitch, y, y, &((const hs_activation *)call->attrs)->attrs);
    }
}

static hs_status overlap_run(const hs_call *call, hs_error *err)
{
    const hs_window *window = &((const overlap_params *)call->params)->window;

    (void)err;
    hs_parallel_for(&call->team, window->batch * window->out_pixels,
                    (double)window->taps * (0.5 + 0.03 * (double)window->out_channels), overlap_range, call);
    return HS_OK;
}

static bool overlap_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    overlap_params *params = (overlap_params *)plan->params;

    (void)constants;
    if (call->op != &hs_op_overlap_add || call->in[0].dtype != HS_F32 || !hs_can_activate(call))
        return false;
    params->window = hs_overlap_window(call);
    params->group_channels =
        params->window.out_channels / (size_t)((const hs_window_attrs *)call->attrs)->groups;
    params->scratch_each = hs_round_up(params->window.taps * sizeof(hs_tap), HS_CACHE_LINE);
    plan->scratch_bytes = params->scratch_each * (size_t)call->team.threads;
    plan->may_overwrite = hs_overwritable_residual(call);
    plan->pitched_output = !hs_has_input(call, HS_RESIDUAL_INPUT);
    return true;
}

const hs_kernel hs_kernel_overlap_add = {
    .name = "stencil", .params_size = sizeof(overlap_params), .prepare = overlap_prepare, .run = overlap_run};
