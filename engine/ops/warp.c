#include "engine/ops/warp.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

/* The taps of points in an image */

typedef struct points_attrs {
    hs_grid_attrs grid;
    hs_ints image;  /* its spatial sizes */
    bool in_pixels; /* the coordinates count pixels, and the first axis's comes first */
} points_attrs;

enum {
    MOST_TAPS = 4 /* along one axis */
};

static int taps_per_axis(const points_attrs *attrs)
{
    return attrs->grid.filter == HS_NEAREST ? 1 : attrs->grid.filter == HS_LINEAR ? 2 : MOST_TAPS;
}

static double to_pixels(const hs_grid_attrs *attrs, hs_dtype dtype, double at, int64_t size)
{
    /* In the grid's own precision, so that a tie between neighbours is a tie here too. */
    if (dtype == HS_F64)
        return attrs->align_corners ? (at + 1) / 2 * (double)(size - 1) : ((at + 1) * (double)size - 1) / 2;
    return attrs->align_corners ? ((float)at + 1) / 2 * (float)(size - 1)
                                : (((float)at + 1) * (float)size - 1) / 2;
}

/* The pixel that stands for `index`, or -1. */
static int64_t bring_inside(const hs_grid_attrs *attrs, int64_t index, int64_t size)
{
    if (index >= 0 && index < size)
        return index;
    if (attrs->beyond == HS_ZEROS_BEYOND || size == 0)
        return -1;
    if (attrs->beyond == HS_EDGE_BEYOND || size == 1)
        return index < 0 ? 0 : size - 1;

    const int64_t period = 2 * (size - attrs->align_corners), phase = (index % period + period) % period;

    return phase < size ? phase : period - phase - !attrs->align_corners;
}

static void find_neighbours(const points_attrs *attrs, double at, int64_t size, int64_t *indices,
                            double *weights)
{
    const double cubic_a = -0.75;
    const int taps = taps_per_axis(attrs), before = (taps - 1) / 2;
    const double whole = taps == 1 ? rint(at) : floor(at), fraction = isfinite(at) ? at - whole : 0;

    for (int tap = 0; tap < taps; tap++) {
        indices[tap] = bring_inside(&attrs->grid, hs_bounded_index(whole) + tap - before, size);
        weights[tap] = taps == 1 ? 1 : hs_filter_weight(attrs->grid.filter, cubic_a, fraction + before - tap);
    }
}

/* Starts from one tap, at the image itself, and splits every tap along each axis in turn. */
static size_t list_taps(const hs_call *call, size_t point, int64_t image, int64_t *indices, double *weights)
{
    const points_attrs *attrs = call->attrs;
    const hs_tensor *points = &call->in[0];
    const int axes = attrs->image.count;
    const size_t taps = (size_t)taps_per_axis(attrs);
    size_t count = 1;

    indices[0] = image;
    weights[0] = hs_has_input(call, 1) ? hs_load_real(points->dtype, call->in[1].data, point) : 1;
    for (int axis = 0; axis < axes; axis++, count *= taps) {
        const int64_t size = attrs->image.at[axis];
        const double given =
            hs_load_real(points->dtype, points->data,
                         point * (size_t)axes + (size_t)(attrs->in_pixels ? axis : axes - 1 - axis));
        int64_t neighbours[MOST_TAPS];
        double shares[MOST_TAPS];

        find_neighbours(attrs, attrs->in_pixels ? given : to_pixels(&attrs->grid, points->dtype, given, size),
                        size, neighbours, shares);
        for (size_t tap = taps; tap-- > 0;) {
            for (size_t i = 0; i < count; i++) {
                indices[tap * count + i] =
                    indices[i] < 0 || neighbours[tap] < 0 ? -1 : indices[i] * size + neighbours[tap];
                weights[tap * count + i] = weights[i] * shares[tap];
            }
        }
    }
    return count;
}

static void points_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const int64_t *dims = call->in[0].shape.dims, groups = dims[2];
    const size_t taps = (size_t)call->out[0].shape.dims[1];
    double weights[MOST_TAPS * MOST_TAPS * MOST_TAPS];

    (void)thread;
    for (size_t point = begin; point < end; point++) {
        int64_t *indices = (int64_t *)call->out[0].data + point * taps;
        const size_t count = list_taps(call, point, (int64_t)point / (dims[1] * groups), indices, weights);

        for (size_t tap = 0; tap < count; tap++) {
            if (groups > 1 && indices[tap] >= 0)
                indices[tap] = indices[tap] * groups + (int64_t)point % groups;
            hs_store_real(call->out[1].dtype, call->out[1].data, point * taps + tap, weights[tap]);
        }
    }
}

static hs_status points_run(const hs_call *call, hs_error *err)
{
    const int64_t *dims = call->out[0].shape.dims;

    (void)err;
    return hs_run_items(call, (size_t)dims[0], (double)dims[1], points_range);
}

static hs_status points_infer(const hs_call *call, hs_error *err)
{
    const points_attrs *attrs = call->attrs;
    hs_shape table = {2, {(int64_t)hs_span(&call->in[0].shape, 0, 3), 1}};

    (void)err;
    for (int axis = 0; axis < attrs->image.count; axis++)
        table.dims[1] *= taps_per_axis(attrs);
    call->out[0].shape = call->out[1].shape = table;
    return HS_OK;
}

#define GRID_ATTRS                                                                                           \
    HS_ATTR(FLAG, hs_grid_attrs, align_corners), HS_ATTR(INT, hs_grid_attrs, filter),                        \
        HS_ATTR(INT, hs_grid_attrs, beyond)

const hs_op hs_op_point_taps = {
    .name = "PointTaps",
    .inputs = {.min = 1, .max = 2},
    .dtypes = HS_FLOATS,
    .result_dtypes = hs_gives_taps,
    HS_ATTRS(points_attrs, GRID_ATTRS, HS_ATTR(INTS, points_attrs, image),
             HS_ATTR(FLAG, points_attrs, in_pixels)),
    .infer = points_infer,
    .run = points_run,
};

/* Gives a row for each point of each group, with that group's channels. `x` is channels-first. */
static hs_value *read_points(hs_builder *b, points_attrs attrs, hs_value *x, hs_value *points,
                             hs_value *scales)
{
    const hs_shape *image = &x->shape;
    hs_value *tables[2];

    if (b->failed)
        return &b->placeholder;

    const int64_t groups = points->shape.dims[2];
    const hs_shape rows = {
        2, {image->dims[0] * (int64_t)hs_span(image, 2, image->rank) * groups, image->dims[1] / groups}};

    for (int axis = 2; axis < image->rank; axis++)
        attrs.image.at[attrs.image.count++] = image->dims[axis];
    hs_emit_node(b,
                 &(hs_node){.op = &hs_op_point_taps,
                            .attrs = &attrs,
                            .input_count = 2,
                            .output_count = 2,
                            .inputs = (hs_value *[]){points, scales}},
                 tables);
    x = hs_emit_reshape(b, hs_emit_channels_last(b, x), &rows);
    return hs_emit(b, &hs_op_blend, &(hs_axis_attrs){0}, x, tables[0], tables[1]);
}

/* GridSample */

static hs_value *grid_sample_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0], *grid = node->inputs[1];
    const hs_dtype dtype = x->dtype, wide = hs_blend_dtype(dtype);
    const int last = x->shape.rank - 1;
    hs_shape result = grid->shape;

    (void)output;
    if (!hs_builder_check(b, hs_check_image(&x->shape, b->err)))
        return NULL;
    if (result.rank != x->shape.rank || result.dims[0] != x->shape.dims[0] || result.dims[last] != last - 1)
        return hs_builder_fail(b, HS_INVALID, "a grid of shape %s does not fit an image of shape %s",
                               hs_shape_text(&result).text, hs_shape_text(&x->shape).text);
    grid = hs_emit_reshape(b, hs_emit_cast(b, grid, wide),
                           &(hs_shape){4, {result.dims[0], (int64_t)hs_span(&result, 1, last), 1, last - 1}});
    result.dims[last] = x->shape.dims[1];
    x = read_points(b, (points_attrs){.grid = *(const hs_grid_attrs *)node->attrs}, hs_emit_cast(b, x, wide),
                    grid, NULL);
    return hs_emit_channels_first(b, hs_emit_cast(b, hs_emit_reshape(b, x, &result), dtype));
}

const hs_op hs_op_grid_sample = {
    .name = "GridSample",
    .inputs = {.min = 2, .max = 2, .untyped = HS_BIT(1)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_grid_attrs, GRID_ATTRS),
    .expand = grid_sample_expand,
};

/* AffineGrid */

/* start, start + step, ..., along an axis that has `axes_after` more after it. */
static hs_value *emit_ramp(hs_builder *b, hs_dtype dtype, int64_t count, double start, double step,
                           int axes_after)
{
    hs_value *ramp = hs_emit(b, &hs_op_range, NULL, hs_emit_scalar(b, HS_F64, 0),
                             hs_emit_scalar(b, HS_F64, (double)count), hs_emit_scalar(b, HS_F64, 1));

    ramp = hs_emit_with_number(b, HS_ADD, hs_emit_with_number(b, HS_MUL, ramp, step), start);
    return hs_emit_reshape(b, hs_emit_cast(b, ramp, dtype),
                           &(hs_shape){1 + axes_after, {count, 1, 1, 1, 1, 1, 1, 1}});
}

/* As [batch, 1..., axes]. */
static hs_value *matrix_column(hs_builder *b, hs_value *matrices, int column)
{
    const int axes = (int)matrices->shape.dims[1];
    hs_shape shape = {axes + 2, {matrices->shape.dims[0], 1, 1, 1}};

    shape.dims[axes + 1] = axes;
    return hs_emit_reshape(
        b, hs_emit(b, &hs_op_gather, &(hs_axis_attrs){2}, matrices, hs_emit_scalar(b, HS_I64, column)),
        &shape);
}

static hs_status read_grid_image(const hs_node *node, hs_shape *image, hs_error *err)
{
    const hs_tensor listed = hs_value_tensor(node->inputs[1]);
    const hs_shape *matrices = &node->inputs[0]->shape;
    hs_ints sizes;
    size_t bytes;

    HS_TRY(hs_read_ints(&listed, "the size", &sizes, err));
    image->rank = sizes.count;
    memcpy(image->dims, sizes.at, sizeof image->dims);
    HS_TRY(hs_check_image(image, err));
    HS_TRY(hs_shape_bytes(image, HS_U8, &bytes, err));
    if (!hs_shape_equal(matrices, &(hs_shape){3, {image->dims[0], image->rank - 2, image->rank - 1}}))
        return hs_fail(err, HS_INVALID, "matrices of shape %s do not fit an image of shape %s",
                       hs_shape_text(matrices).text, hs_shape_text(image).text);
    return HS_OK;
}

static hs_value *affine_grid_expand(hs_builder *b, const hs_node *node, int output)
{
    const bool align_corners = ((const hs_grid_attrs *)node->attrs)->align_corners;
    hs_value *matrices = node->inputs[0];
    hs_shape image = {0};

    (void)output;
    if (!hs_builder_check(b, read_grid_image(node, &image, b->err)))
        return NULL;

    hs_value *grid = matrix_column(b, matrices, image.rank - 2);

    for (int column = 0; column < image.rank - 2; column++) {
        const int64_t size = image.dims[image.rank - 1 - column];
        const double step = size > 1 ? 2 / (double)(size - align_corners) : 0;
        hs_value *ramp =
            emit_ramp(b, matrices->dtype, size, -step * (double)(size - 1) / 2, step, column + 1);

        grid = hs_emit_binary(b, HS_ADD, grid,
                              hs_emit_binary(b, HS_MUL, matrix_column(b, matrices, column), ramp));
    }
    return grid;
}

const hs_op hs_op_affine_grid = {
    .name = "AffineGrid",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_grid_attrs, GRID_ATTRS),
    .expand = affine_grid_expand,
};

/* DeformConv: the taps of each window are read into a row, and a plain convolution spans each row. */

enum {
    OFFSETS_INPUT = 2,
    DEFORM_BIAS_INPUT,
    SCALES_INPUT
};

static hs_status check_per_tap(const hs_value *operand, const char *name, const hs_shape *wanted,
                               hs_error *err)
{
    if (operand && !hs_shape_equal(&operand->shape, wanted))
        return hs_fail(err, HS_INVALID, "the %s have shape %s; it must be %s", name,
                       hs_shape_text(&operand->shape).text, hs_shape_text(wanted).text);
    return HS_OK;
}

static hs_status check_deform(const hs_node *node, hs_deform_attrs *attrs, hs_error *err)
{
    const hs_shape *x = &node->inputs[0]->shape, *weights = &node->inputs[HS_WEIGHTS_INPUT]->shape;
    const int64_t groups = attrs->offset_groups;
    hs_shape per_tap = *x;
    bool fits = weights->rank == x->rank && groups > 0;

    HS_TRY(hs_window_complete(&attrs->window, x, weights, err));
    for (int i = 0; fits && i < x->rank - 2; i++) {
        per_tap.dims[2 + i] = hs_window_axis_of(&attrs->window, i, x->dims[2 + i]).out;
        fits = weights->dims[2 + i] == attrs->window.size.at[i];
    }
    if (!fits || groups > x->dims[1] || x->dims[1] % groups != 0 ||
        (double)groups * (double)hs_span(weights, 2, weights->rank) > 0x1p48)
        return hs_fail(err, HS_INVALID,
                       "an input of shape %s does not fit weights of shape %s and %" PRId64
                       " offset group(s)",
                       hs_shape_text(x).text, hs_shape_text(weights).text, groups);
    per_tap.dims[1] = groups * (int64_t)hs_span(weights, 2, weights->rank);
    HS_TRY(check_per_tap(hs_input(node, SCALES_INPUT), "scales", &per_tap, err));
    per_tap.dims[1] *= x->rank - 2;
    return check_per_tap(node->inputs[OFFSETS_INPUT], "offsets", &per_tap, err);
}

/* Where the taps would be without their offsets, as [pixels, taps, 1, axes]. */
static hs_value *regular_taps(hs_builder *b, const hs_window_attrs *window, const hs_value *offsets,
                              const hs_shape *shape)
{
    const int axes = window->size.count;
    hs_value *sum = hs_emit_scalar(b, offsets->dtype, 0);

    /* Built as [spatial..., window..., axes]. */
    for (int i = 0; i < axes; i++) {
        hs_value *origins =
            emit_ramp(b, offsets->dtype, offsets->shape.dims[2 + i], (double)-window->pads_before.at[i],
                      (double)window->strides.at[i], 2 * axes - i);
        hs_value *steps =
            emit_ramp(b, offsets->dtype, window->size.at[i], 0, (double)window->dilations.at[i], axes - i);
        hs_value *unit =
            hs_emit_cast(b, hs_emit_ints(b, (int64_t[]){i == 0, i == 1, i == 2}, axes), offsets->dtype);

        sum = hs_emit_binary(b, HS_ADD, sum,
                             hs_emit_binary(b, HS_MUL, hs_emit_binary(b, HS_ADD, origins, steps), unit));
    }
    return hs_emit_reshape(b, sum, shape);
}

/* From [batch, groups * taps * each, spatial...] to [batch, pixels, taps, groups, each]. */
static hs_value *by_point(hs_builder *b, hs_value *per_tap, int64_t groups, int64_t taps)
{
    const hs_shape *given = &per_tap->shape;
    const hs_shape apart = {5,
                            {given->dims[0], groups, taps, given->dims[1] / groups / taps,
                             (int64_t)hs_span(given, 2, given->rank)}};

    return hs_emit_transpose(b, hs_emit_reshape(b, per_tap, &apart), &(hs_ints){5, {0, 4, 2, 1, 3}});
}

static hs_value *deform_conv_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_deform_attrs attrs = *(const hs_deform_attrs *)node->attrs;
    hs_value *x = node->inputs[0], *weights = node->inputs[HS_WEIGHTS_INPUT];
    hs_value *offsets = node->inputs[OFFSETS_INPUT], *scales = hs_input(node, SCALES_INPUT);

    (void)output;
    if (!hs_builder_check(b, check_deform(node, &attrs, b->err)))
        return NULL;

    const int rank = x->shape.rank;
    const int64_t batch = x->shape.dims[0], channels = x->shape.dims[1], groups = attrs.offset_groups;
    const int64_t taps = (int64_t)hs_span(&weights->shape, 2, rank),
                  pixels = (int64_t)hs_span(&offsets->shape, 2, rank);
    hs_value *points =
        hs_emit_binary(b, HS_ADD, by_point(b, offsets, groups, taps),
                       regular_taps(b, &attrs.window, offsets, &(hs_shape){4, {pixels, taps, 1, rank - 2}}));
    hs_window_attrs across = {.groups = attrs.window.groups, .size = {1, {taps}}};
    hs_shape result = {rank, {batch}};

    memcpy(result.dims + 1, offsets->shape.dims + 2, (size_t)(rank - 2) * sizeof *result.dims);
    result.dims[rank - 1] = weights->shape.dims[0];
    points = hs_emit_reshape(b, points, &(hs_shape){4, {batch, pixels * taps, groups, rank - 2}});
    x = read_points(b, (points_attrs){.grid.filter = HS_LINEAR, .in_pixels = true}, x, points,
                    scales ? by_point(b, scales, groups, taps) : NULL);
    if (b->failed || !hs_builder_check(b, hs_window_fill(&across, 1, b->err)))
        return NULL;
    x = hs_emit_reshape(b, x, &(hs_shape){3, {batch * pixels, taps, channels}});
    weights =
        hs_emit_reshape(b, weights, &(hs_shape){3, {weights->shape.dims[0], weights->shape.dims[1], taps}});
    x = hs_emit(b, &hs_op_conv, &across, x, weights, hs_input(node, DEFORM_BIAS_INPUT));
    return hs_emit_channels_first(b, hs_emit_reshape(b, x, &result));
}

const hs_op hs_op_deform_conv = {
    .name = "DeformConv",
    .inputs = {.min = 3, .max = 5},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_deform_attrs, HS_WINDOW_ATTRS, HS_ATTR(INT, hs_window_attrs, groups),
             HS_ATTR(INT, hs_deform_attrs, offset_groups)),
    .expand = deform_conv_expand,
};
