/* resize.c - computes scales and coordinates as floats, as ONNX Runtime and PyTorch do. Their rounding
 * decides the size of the output, and which neighbour is the nearest. */
#include "engine/ops/resize.h"

#include <inttypes.h>
#include <math.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reshape.h"

enum {
    REGION_INPUT = 1,
    SCALES_INPUT,
    SIZES_INPUT
};

/* The taps of one axis */

typedef struct axis_attrs {
    hs_resize_attrs resize;
    int64_t in, out;
    float scale;
} axis_attrs;

enum {
    INDICES,
    WEIGHTS,
    IS_INSIDE,
    TABLE_COUNT
};

static float source_of(const axis_attrs *axis, size_t position, float start, float end)
{
    const float i = (float)position, in = (float)axis->in, out = (float)axis->out;
    const float centre = (i + 0.5f) / axis->scale;

    switch (axis->resize.mapping) {
    case HS_HALF_PIXEL_CENTRED:
        return (float)(in / 2 * (1 - out / (axis->scale * in)) + (i + 0.5) / axis->scale - 0.5);
    case HS_HALF_PIXEL_OR_FIRST:
        return out > 1 ? centre - 0.5f : 0;
    case HS_HALF_PIXEL_UNSHIFTED:
        return centre;
    case HS_ALIGN_CORNERS:
        return out > 1 ? i * (in - 1) / (out - 1) : 0;
    case HS_ASYMMETRIC:
        return i / axis->scale;
    case HS_CROP:
        return out > 1 ? start * (in - 1) + i * (end - start) * (in - 1) / (out - 1)
                       : (start + end) / 2 * (in - 1);
    default:
        return centre - 0.5f;
    }
}

static double round_source(const axis_attrs *axis, double source)
{
    const double tie = 1e-6; /* as near to halfway as ONNX Runtime takes for halfway */

    switch (axis->resize.rounding) {
    case HS_HALF_DOWN:
        return ceil(source - 0.5 - tie);
    case HS_HALF_UP:
        return floor(source + 0.5 + tie);
    case HS_ALWAYS_DOWN:
        return floor(source);
    case HS_ALWAYS_UP:
        return ceil(source);
    default:
        return axis->scale < 1 ? ceil(source) : floor(source);
    }
}

/* What distances are multiplied by before the filter sees them. */
static double narrowing(const axis_attrs *axis)
{
    return axis->resize.antialias ? HS_MIN(axis->scale, 1) : 1;
}

static int64_t count_taps(const axis_attrs *axis)
{
    const double radius = axis->resize.filter == HS_CUBIC ? 2 : 1;

    return axis->resize.filter == HS_NEAREST ? 1 : 2 * hs_bounded_index(ceil(radius / narrowing(axis)));
}

static int64_t clamp_to_axis(const axis_attrs *axis, int64_t index)
{
    return HS_MIN(HS_MAX(index, 0), axis->in - 1);
}

static double weight_of(const axis_attrs *axis, int64_t index, double source)
{
    if (axis->resize.exclude_outside && index != clamp_to_axis(axis, index))
        return 0;
    return hs_filter_weight(axis->resize.filter, axis->resize.cubic_a,
                            ((double)index - source) * narrowing(axis));
}

static void fill_row(const hs_call *call, size_t row, double source)
{
    const axis_attrs *axis = call->attrs;
    const hs_tensor *weights = &call->out[WEIGHTS];
    const int64_t taps = weights->shape.dims[1], first = hs_bounded_index(floor(source)) - taps / 2 + 1;
    int64_t *indices = call->out[INDICES].data;
    double total = 0;

    if (axis->resize.filter == HS_NEAREST) {
        indices[row] = clamp_to_axis(axis, hs_bounded_index(round_source(axis, source)));
        hs_store_real(weights->dtype, weights->data, row, 1);
        return;
    }
    for (int64_t tap = 0; tap < taps; tap++)
        total += weight_of(axis, first + tap, source);
    for (int64_t tap = 0; tap < taps; tap++) {
        const double weight = total != 0 ? weight_of(axis, first + tap, source) / total : 0;
        const size_t at = row * (size_t)taps + (size_t)tap;

        indices[at] = weight != 0 ? clamp_to_axis(axis, first + tap) : -1;
        hs_store_real(weights->dtype, weights->data, at, weight);
    }
}

static void taps_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const axis_attrs *axis = call->attrs;
    const hs_tensor *bounds = &call->in[0];

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const float source = source_of(axis, i, (float)hs_load_real(bounds->dtype, bounds->data, 0),
                                       (float)hs_load_real(bounds->dtype, bounds->data, 1));

        fill_row(call, i, source);
        ((uint8_t *)call->out[IS_INSIDE].data)[i] = source >= 0 && source <= (float)(axis->in - 1);
    }
}

static hs_status taps_run(const hs_call *call, hs_error *err)
{
    const axis_attrs *axis = call->attrs;

    (void)err;
    return hs_run_items(call, (size_t)axis->out, (double)count_taps(axis), taps_range);
}

static hs_status taps_dtypes(const hs_call *call, hs_error *err)
{
    call->out[IS_INSIDE].dtype = HS_BOOL;
    return hs_gives_taps(call, err);
}

static hs_status taps_infer(const hs_call *call, hs_error *err)
{
    const axis_attrs *axis = call->attrs;

    (void)err;
    call->out[INDICES].shape = call->out[WEIGHTS].shape = (hs_shape){2, {axis->out, count_taps(axis)}};
    call->out[IS_INSIDE].shape = (hs_shape){1, {axis->out}};
    return HS_OK;
}

#define RESIZE_ATTRS                                                                                         \
    HS_ATTR(INT, hs_resize_attrs, filter), HS_ATTR(INT, hs_resize_attrs, mapping),                           \
        HS_ATTR(INT, hs_resize_attrs, rounding), HS_ATTR(FLOAT, hs_resize_attrs, cubic_a),                   \
        HS_ATTR(FLAG, hs_resize_attrs, antialias), HS_ATTR(FLAG, hs_resize_attrs, exclude_outside)

/* Takes the start and the end of the region, in the weights' type. Neither size is 0. */
static const hs_op resize_taps = {
    .name = "ResizeTaps",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_FLOATS,
    .result_dtypes = taps_dtypes,
    HS_ATTRS(axis_attrs, RESIZE_ATTRS, HS_ATTR(INT, axis_attrs, in), HS_ATTR(INT, axis_attrs, out),
             HS_ATTR(FLOAT, axis_attrs, scale)),
    .infer = taps_infer,
    .run = taps_run,
};

/* The decomposition */

typedef struct resize_plan {
    hs_ints axes;
    float scales[HS_MAX_RANK]; /* one for each of `axes` */
    hs_shape result;
} resize_plan;

static size_t entries(const hs_value *operand)
{
    return operand ? hs_shape_count(&operand->shape) : 0;
}

static hs_status apply_scales(const hs_tensor *scales, resize_plan *plan, hs_error *err)
{
    for (int i = 0; i < plan->axes.count; i++) {
        const float scale = (float)hs_load_real(scales->dtype, scales->data, (size_t)i);
        int64_t *size = &plan->result.dims[plan->axes.at[i]];

        if (!(scale > 0 && isfinite(scale)))
            return hs_fail(err, HS_INVALID, "scale %d is %g; it must be finite and above 0", i, scale);
        plan->scales[i] = scale;
        *size = scale == 1 ? *size : hs_bounded_index(floorf(scale * (float)*size));
    }
    return HS_OK;
}

static hs_status apply_sizes(const hs_tensor *sizes, hs_resize_fit fit, resize_plan *plan, hs_error *err)
{
    float shared = NAN;

    for (int i = 0; i < plan->axes.count; i++) {
        const int64_t asked = hs_load_int(sizes->dtype, sizes->data, (size_t)i);
        int64_t *size = &plan->result.dims[plan->axes.at[i]];

        if (asked < 0 || (*size == 0 && asked > 0))
            return hs_fail(err, HS_INVALID, "an axis of size %" PRId64 " cannot be resized to %" PRId64,
                           *size, asked);
        plan->scales[i] = *size > 0 ? (float)asked / (float)*size : 1;
        shared = fit == HS_COVER ? fmaxf(shared, plan->scales[i]) : fminf(shared, plan->scales[i]);
        *size = fit == HS_STRETCH ? asked : *size;
    }
    for (int i = 0; i < plan->axes.count && fit != HS_STRETCH; i++) {
        int64_t *size = &plan->result.dims[plan->axes.at[i]];

        plan->scales[i] = shared;
        *size = hs_bounded_index(roundf(shared * (float)*size));
    }
    return HS_OK;
}

static hs_status apply_both(const hs_node *node, resize_plan *plan, hs_error *err)
{
    const hs_tensor scales = hs_value_tensor(hs_input(node, SCALES_INPUT)),
                    sizes = hs_value_tensor(hs_input(node, SIZES_INPUT));
    const size_t count = (size_t)plan->axes.count;
    size_t bytes;

    if (entries(hs_input(node, SCALES_INPUT)) != count || entries(hs_input(node, SIZES_INPUT)) != count)
        return hs_fail(err, HS_INVALID, "each of %zu axes needs a scale and a size", count);
    HS_TRY(apply_sizes(&sizes, HS_STRETCH, plan, err));
    for (size_t i = 0; i < count; i++) {
        const int64_t axis = plan->axes.at[i];

        if (plan->result.dims[axis] != node->inputs[0]->shape.dims[axis])
            plan->scales[i] = (float)hs_load_real(scales.dtype, scales.data, i);
        if (!(plan->scales[i] > 0))
            return hs_fail(err, HS_INVALID, "scale %zu is %g; it must be above 0", i, plan->scales[i]);
    }
    return hs_shape_bytes(&plan->result, node->inputs[0]->dtype, &bytes, err);
}

static hs_status plan_resize(const hs_node *node, resize_plan *plan, hs_error *err)
{
    const hs_resize_attrs *attrs = node->attrs;
    const hs_value *x = node->inputs[0], *scales = hs_input(node, SCALES_INPUT),
                   *sizes = hs_input(node, SIZES_INPUT);
    const size_t given = entries(scales) + entries(sizes), bounds = entries(hs_input(node, REGION_INPUT));
    const hs_tensor values = hs_value_tensor(entries(scales) > 0 ? scales : sizes);
    unsigned mask;
    size_t bytes;

    *plan = (resize_plan){.axes = attrs->axes.count > 0 ? attrs->axes : hs_first_axes(x->shape.rank),
                          .result = x->shape};
    HS_TRY(hs_resolve_axes(&plan->axes, x->shape.rank, &mask, err));
    if (attrs->fit == HS_AS_SCALED)
        return apply_both(node, plan, err);
    if ((entries(scales) > 0) == (entries(sizes) > 0))
        return hs_fail(err, HS_INVALID, "it takes either scales or sizes, and not both");
    if (given != (size_t)plan->axes.count)
        return hs_fail(err, HS_INVALID, "there are %zu scales or sizes for %d axes", given, plan->axes.count);
    if (attrs->mapping == HS_CROP && bounds != 0 && bounds != 2 * given)
        return hs_fail(err, HS_INVALID, "the region has %zu bounds for %zu axes; each axis needs 2", bounds,
                       given);
    HS_TRY(entries(scales) > 0 ? apply_scales(&values, plan, err)
                               : apply_sizes(&values, attrs->fit, plan, err));
    return hs_shape_bytes(&plan->result, x->dtype, &bytes, err);
}

/* The start and the end of the region along the index-th listed axis. */
static hs_value *emit_bounds(hs_builder *b, hs_value *region, int64_t index)
{
    const int64_t count = (int64_t)entries(region);

    if (count == 0)
        return hs_emit_tensor(b, &(hs_tensor){.dtype = HS_F32, .shape = {1, {2}}, .data = (float[]){0, 1}});
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, hs_emit_reshape(b, region, &(hs_shape){1, {count}}),
                   hs_emit_ints(b, (int64_t[]){index, count / 2 + index}, 2));
}

/* Clears *inside where the output falls outside the input. */
static hs_value *resize_axis(hs_builder *b, const hs_node *node, const resize_plan *plan, int index,
                             hs_value *x, hs_value **inside)
{
    const hs_axis_attrs along = {plan->axes.at[index]};
    const axis_attrs axis = {.resize = *(const hs_resize_attrs *)node->attrs,
                             .in = node->inputs[0]->shape.dims[along.axis],
                             .out = plan->result.dims[along.axis],
                             .scale = plan->scales[index]};
    const bool crops = axis.resize.mapping == HS_CROP;
    hs_value *bounds = emit_bounds(b, crops ? hs_input(node, REGION_INPUT) : NULL, index),
             *tables[TABLE_COUNT];

    /* The builder gives equal small constants the same value. */
    if (axis.scale == 1 && axis.in == axis.out && bounds == emit_bounds(b, NULL, 0))
        return x;
    bounds = hs_emit_cast(b, bounds, hs_blend_dtype(x->dtype));
    hs_emit_node(b,
                 &(hs_node){.op = &resize_taps,
                            .attrs = &axis,
                            .input_count = 1,
                            .output_count = TABLE_COUNT,
                            .inputs = &bounds},
                 tables);
    if (crops) {
        const hs_shape column = {plan->result.rank - (int)along.axis, {axis.out, 1, 1, 1, 1, 1, 1, 1}};
        hs_value *mask = hs_emit_reshape(b, tables[IS_INSIDE], &column);

        *inside = *inside ? hs_emit_binary(b, HS_AND, *inside, mask) : mask;
    }
    if (axis.resize.filter == HS_NEAREST)
        return hs_emit(b, &hs_op_gather, &along, x,
                       hs_emit_reshape(b, tables[INDICES], &(hs_shape){1, {axis.out}}));
    return hs_emit(b, &hs_op_blend, &along, hs_emit_cast(b, x, hs_blend_dtype(x->dtype)), tables[INDICES],
                   tables[WEIGHTS]);
}

static hs_value *resize_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_resize_attrs *attrs = node->attrs;
    hs_value *x = node->inputs[0], *inside = NULL;
    const hs_dtype dtype = x->dtype;
    resize_plan plan;

    (void)output;
    if (!hs_builder_check(b, plan_resize(node, &plan, b->err)))
        return NULL;
    if (hs_shape_count(&plan.result) == 0)
        return hs_emit_tensor(b, &(hs_tensor){.dtype = dtype, .shape = plan.result, .data = NULL});
    if (hs_shape_equal(&plan.result, &x->shape) && attrs->mapping != HS_CROP)
        return x;
    /* Shrinking comes first, and the late axes, whose slices are short, are done when the tensor is smallest.
     */
    for (int i = 0; i < plan.axes.count; i++)
        if (plan.scales[i] < 1)
            x = resize_axis(b, node, &plan, i, x, &inside);
    for (int i = plan.axes.count - 1; i >= 0; i--)
        if (plan.scales[i] >= 1)
            x = resize_axis(b, node, &plan, i, x, &inside);
    if (x->dtype != dtype)
        x = hs_emit_cast(b, hs_dtype_is_float(dtype) ? x : hs_emit_unary(b, HS_ROUND, x), dtype);
    return inside ? hs_emit(b, &hs_op_where, NULL, inside, x, hs_emit_scalar(b, dtype, attrs->filler)) : x;
}

const hs_op hs_op_resize = {
    .name = "Resize",
    .inputs = {.min = 1,
               .max = 4,
               .indexes = HS_BIT(SIZES_INPUT),
               .untyped = HS_BIT(REGION_INPUT) | HS_BIT(SCALES_INPUT),
               .shape_tensors = HS_BIT(SCALES_INPUT) | HS_BIT(SIZES_INPUT)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_resize_attrs, RESIZE_ATTRS, HS_ATTR(INT, hs_resize_attrs, fit),
             HS_ATTR(INTS, hs_resize_attrs, axes), HS_ATTR(FLOAT, hs_resize_attrs, filler)),
    .expand = resize_expand,
};
