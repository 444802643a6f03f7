/* integer_depthwise.c - IntegerConv with one channel and one filter in each group.
 *
 * The loops interleave four lines of the image, so that a lane holds a column of one channel's window. The
 * pads are filled in on the way, and the image is not copied. A unit of work is a band of rows by a panel. */
#include "engine/kernels/byte_panels.h"
#include "engine/kernels/finish.h"
#include "engine/kernels/integer_epilogue.h"
#include "engine/ops/integer.h"
#include "engine/ops/window.h"

enum {
    BAND_ROWS = 14,
    /* Longer rows are cut, so that their interleaved lines stay in the first level cache. */
    PIECE_PIXELS = 64,
    MOST_DILATED_PIXELS = 1 << 16, /* across a window */
};

typedef struct depthwise_params {
    hs_window window;
    hs_byte_panels b;
    size_t rows_each, bands, piece;
    size_t lines_bytes, panel_bytes, thread_bytes; /* a thread's scratch also has the loop's, at the end */
} depthwise_params;
HS_CHECK_PARAMS(depthwise_params);

typedef struct job {
    const hs_call *call;
    hs_integer_epilogue epilogue;
} job;

/* `plane` counts through the output's planes in all images. */
static void list_lines(const hs_call *call, size_t plane, size_t first_row, hs_byte_lines *x,
                       const uint8_t **out)
{
    const hs_window *window = &((const depthwise_params *)call->params)->window;
    const hs_window_axis *deep = &window->axes[0], *down = &window->axes[1];
    const int64_t image = (int64_t)plane / deep->out;
    const int64_t front = (int64_t)plane % deep->out * deep->stride - deep->before;
    /* The second of two rows needs one more line. */
    const int64_t height = down->size + (int64_t)x->rows_each - 1;

    x->at = out;
    x->zero = (uint8_t)hs_flipped_zero(call, (size_t)image);
    if (hs_has_input(call, HS_ROW_SCALE_INPUT))
        x->scale = (float)hs_integer_parameter(call, HS_ROW_SCALE_INPUT, (size_t)image);
    for (size_t row = 0; row < x->rows; row += x->rows_each) {
        const int64_t top = (int64_t)(first_row + row) * down->stride - down->before;
        const uint8_t **end = out + x->planes * HS_WORD_BYTES;

        for (int64_t i = 0; i < deep->size; i++) {
            for (int64_t j = 0; j < height; j++) {
                const int64_t z = front + i * deep->dilation, y = top + j * down->dilation;

                *out++ = z < 0 || z >= deep->in || y < 0 || y >= down->in
                             ? NULL
                             : (const uint8_t *)call->in[0].data +
                                   (size_t)((image * deep->in + z) * down->in + y) * x->in * x->channels;
            }
        }
        while (out < end)
            *out++ = NULL;
    }
}

static void units_range(const void *context, size_t begin, size_t end, int thread)
{
    const job *work = context;
    const hs_call *call = work->call;
    const depthwise_params *params = call->params;
    const hs_window_axis *across = &params->window.axes[2];
    const size_t height = (size_t)params->window.axes[1].out, width = (size_t)across->out;
    char *own = (char *)call->scratch + (size_t)thread * params->thread_bytes;
    hs_panel_part part = {.epilogue = &work->epilogue};
    hs_byte_lines x = {.rows_each = params->rows_each,
                       .planes = hs_words_in(params->b.length),
                       .height = params->b.length,
                       .size = (size_t)across->size,
                       .stride = (size_t)across->stride,
                       .dilation = (size_t)across->dilation,
                       .in = (size_t)across->in,
                       .channels = params->b.columns,
                       .y_step = width * params->b.columns,
                       .flip = hs_input_flip(call),
                       .scale = 1,
                       .scratch = own + params->lines_bytes + params->panel_bytes};

    for (size_t unit = begin; unit < end; unit++) {
        const size_t band = unit / params->b.count, panel = unit % params->b.count;
        const size_t plane = band / params->bands, first_row = band % params->bands * BAND_ROWS;

        x.rows = HS_MIN(height - first_row, BAND_ROWS);
        if (panel == 0 || unit == begin)
            list_lines(call, plane, first_row, &x, (const uint8_t **)own);
        hs_find_byte_panel(&params->b, call->in[HS_WEIGHTS_INPUT].data, 0, panel,
                           params->panel_bytes ? own + params->lines_bytes : NULL, &part);
        for (size_t pixel = 0; pixel < width && !hs_team_cancelled(&call->team); pixel += params->piece) {
            x.origin = (ptrdiff_t)(pixel * x.stride) - across->before;
            x.pixels = HS_MIN(width - pixel, params->piece);
            part.y_at = (plane * height + first_row) * x.y_step + pixel * x.channels + part.column;
            params->b.loops->depthwise(&part, &x);
        }
    }
}

static hs_status depthwise_run(const hs_call *call, hs_error *err)
{
    const depthwise_params *params = call->params;
    const hs_window *window = &params->window;
    const job work = {.call = call, .epilogue = hs_integer_epilogue_of(call, window->out_channels)};
    const size_t units = window->batch * (size_t)window->axes[0].out * params->bands * params->b.count;

    (void)err;
    hs_parallel_for(&call->team, units,
                    (double)hs_shape_count(&call->out[0].shape) / (double)units *
                        (0.05 + 0.01 * (double)window->taps),
                    units_range, &work);
    return HS_OK;
}

static bool depthwise_prepare(const hs_call *call, unsigned constants, hs_plan *plan)
{
    if (call->op != &hs_op_integer_conv || !hs_can_activate(call))
        return false;

    const hs_window window = hs_call_window(call);
    const hs_window_axis *down = &window.axes[1], *across = &window.axes[2];
    const size_t groups = (size_t)((const hs_window_attrs *)call->attrs)->groups;
    const size_t size = (size_t)across->size, height = window.taps / size;
    const size_t extent = (size - 1) * (size_t)across->dilation + 1;
    const hs_integer_loops *loops = call->isa->integer;
    depthwise_params *params = (depthwise_params *)plan->params;

    if (groups == 1 || groups != window.in_channels || groups != window.out_channels ||
        extent > MOST_DILATED_PIXELS)
        return false;

    const bool has_room = window.axes[0].size == 1 && height % HS_WORD_BYTES != 0;
    const size_t piece = HS_MAX(PIECE_PIXELS / (size_t)across->stride, 1), planes = hs_words_in(height);
    const size_t words = planes * ((piece - 1) * (size_t)across->stride + extent + 2 * size);

    *params = (depthwise_params){
        .window = window,
        .b = {.matrices = 1,
              .columns = groups,
              .segments = size,
              .length = height,
              .depth = height,
              .tap_stride = 1,
              .depth_stride = size,
              .column_stride = window.taps},
        .rows_each = has_room && down->stride == down->dilation ? 2 : 1,
        .bands = hs_divide_up((size_t)down->out, BAND_ROWS),
        .piece = piece,
        .lines_bytes = hs_round_up(planes * HS_WORD_BYTES * BAND_ROWS * sizeof(uint8_t *), HS_CACHE_LINE)};
    params->panel_bytes = hs_plan_byte_panels(&params->b, call, constants, false, plan);
    params->thread_bytes = params->lines_bytes + params->panel_bytes +
                           2 * words * loops->panel_vectors * loops->lanes * HS_WORD_BYTES;
    plan->scratch_bytes = params->thread_bytes * (size_t)call->team.threads;
    plan->may_overwrite = hs_overwritable_residual(call);
    return true;
}

const hs_kernel hs_kernel_integer_depthwise = {.name = "depthwise",
                                               .params_size = sizeof(depthwise_params),
                                               .prepare = depthwise_prepare,
                                               .run = depthwise_run};
