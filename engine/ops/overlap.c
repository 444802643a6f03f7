#include "engine/ops/overlap.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/axes.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"

enum {
    SIZES_INPUT = 1
};

static int64_t product(const hs_ints *list)
{
    int64_t result = 1;

    for (int i = 0; i < list->count; i++)
        result *= list->at[i];
    return result;
}

/* OverlapAdd */

hs_window hs_overlap_window(const hs_call *call)
{
    const hs_shape *y = &call->out[0].shape;
    hs_window window = hs_call_window(call);

    for (int back = 1; back <= y->rank - 2; back++)
        window.axes[HS_SPATIAL_AXES - back].out = y->dims[y->rank - 1 - back];
    window.out_pixels = hs_span(y, 1, y->rank - 1);
    window.out_channels = (size_t)y->dims[y->rank - 1];
    return window;
}

static hs_status overlap_add_infer(const hs_call *call, hs_error *err)
{
    hs_window_attrs attrs = *(const hs_window_attrs *)call->attrs;
    const hs_shape *x = &call->in[0].shape;
    hs_shape *y = &call->out[0].shape;
    hs_ints sizes;

    HS_TRY(hs_check_image(x, err));
    HS_TRY(hs_window_fill(&attrs, x->rank - 2, err));
    HS_TRY(hs_read_ints(&call->in[SIZES_INPUT], "the image's size", &sizes, err));

    const int64_t depth = x->dims[x->rank - 1], taps = product(&attrs.size);

    if (sizes.count != x->rank - 2 || attrs.groups < 1 || depth % taps != 0 ||
        depth / taps % attrs.groups != 0)
        return hs_fail(err, HS_INVALID, "blocks of shape %s do not fit the window or the image",
                       hs_shape_text(x).text);
    *y = *x;
    memcpy(y->dims + 1, sizes.at, (size_t)sizes.count * sizeof *sizes.at);
    y->dims[y->rank - 1] = depth / taps;
    return hs_epilogue_check(call, err);
}

/* Finds the block, counting through the whole batch, whose tap `tap` falls on `pixel`. */
static bool find_block(const hs_window *window, size_t pixel, size_t tap, size_t *out)
{
    size_t stride = 1;

    *out = 0;
    for (int i = HS_SPATIAL_AXES - 1; i >= 0; i--) {
        const hs_window_axis *axis = &window->axes[i];
        const int64_t block = hs_overlap_block(axis, (int64_t)pixel % axis->out, (int64_t)tap % axis->size);

        if (block < 0)
            return false;
        *out += (size_t)block * stride;
        stride *= (size_t)axis->in;
        pixel /= (size_t)axis->out;
        tap /= (size_t)axis->size;
    }
    *out += pixel * stride;
    return true;
}

static void overlap_add_range(const void *context, size_t begin, size_t end, int thread)
{
    const hs_call *call = context;
    const hs_tensor *x = &call->in[0];
    const hs_window window = hs_overlap_window(call);
    const size_t each = window.out_channels / (size_t)((const hs_window_attrs *)call->attrs)->groups;
    const size_t taps = window.in_pixels > 0 ? window.taps : 0;
    const bool is_float = hs_dtype_is_float(x->dtype);

    (void)thread;
    for (size_t i = begin; i < end; i++) {
        const size_t channel = i % window.out_channels, first = channel / each * taps * each + channel % each;
        double real = 0;
        uint64_t whole = 0;

        for (size_t tap = 0, block; tap < taps && hs_goes_on(call, tap); tap++) {
            if (!find_block(&window, i / window.out_channels, tap, &block))
                continue;

            const size_t at = block * window.in_channels + first + tap * each;

            if (is_float)
                real += hs_load_real(x->dtype, x->data, at);
            else
                whole += (uint64_t)hs_load_int(x->dtype, x->data, at);
        }
        if (is_float)
            hs_epilogue_store(call, i, real);
        else
            hs_store_int(x->dtype, call->out[0].data, i, (int64_t)whole);
    }
}

static double overlap_add_terms(const hs_call *call)
{
    return (double)product(&((const hs_window_attrs *)call->attrs)->size);
}

static hs_status overlap_add_run(const hs_call *call, hs_error *err)
{
    (void)err;
    return hs_run_items(call, hs_shape_count(&call->out[0].shape), overlap_add_terms(call),
                        overlap_add_range);
}

const hs_op hs_op_overlap_add = {
    .name = "OverlapAdd",
    .traits = HS_OP_EPILOGUE,
    .inputs = {.min = 2,
               .max = HS_EPILOGUE_INPUTS,
               .indexes = HS_BIT(SIZES_INPUT),
               .shape_tensors = HS_BIT(SIZES_INPUT)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_window_attrs, HS_WINDOW_ATTRS, HS_ATTR(INT, hs_window_attrs, groups), HS_ACTIVATION_ATTRS),
    .infer = overlap_add_infer,
    .run = overlap_add_run,
    .terms_per_element = overlap_add_terms,
};

/* ConvTranspose: each input pixel is projected to a block, and the blocks are added up. */

/* Gives [groups, spatial..., out / groups, in / groups]. With one input to a group, the projection is an
 * elementwise product, which is best with all the channels side by side: [1, spatial..., out, 1]. */
static hs_value *block_weights_expand(hs_builder *b, const hs_node *node, int output)
{
    const int64_t groups = ((const hs_window_attrs *)node->attrs)->groups;
    const hs_shape *given = &node->inputs[0]->shape;

    (void)output;
    if (given->rank < 3 || given->rank > 2 + HS_SPATIAL_AXES || groups < 1 || groups > given->dims[0] ||
        given->dims[0] % groups != 0)
        return hs_builder_fail(b, HS_INVALID,
                               "weights of shape %s do not fit %" PRId64 " group(s) and 1 to 3 spatial axes",
                               hs_shape_text(given).text, groups);

    const int64_t depth = given->dims[0] / groups, kept = depth == 1 ? 1 : groups,
                  filters = given->dims[1] * (groups / kept);
    hs_value *weights = hs_emit_reshape(
        b, node->inputs[0], &(hs_shape){4, {kept, depth, filters, (int64_t)hs_span(given, 2, given->rank)}});
    hs_shape shape = {1, {kept}};

    for (int axis = 2; axis < given->rank; axis++)
        shape.dims[shape.rank++] = given->dims[axis];
    shape.dims[shape.rank++] = filters;
    shape.dims[shape.rank++] = depth;
    return hs_emit_reshape(b, hs_emit_transpose(b, weights, &(hs_ints){4, {0, 3, 2, 1}}), &shape);
}

/* An op apart, so that constant weights are rearranged once for the model, before any other shape is known.
 */
static const hs_op block_weights = {
    .name = "BlockWeights",
    .inputs = {.min = 1, .max = 1},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_window_attrs, HS_ATTR(INT, hs_window_attrs, groups)),
    .expand = block_weights_expand,
};

static hs_status read_block_size(hs_window_attrs *window, const hs_shape *x, const hs_shape *weights,
                                 hs_error *err)
{
    hs_ints size = {.count = weights->rank - 3};
    const int64_t depth = weights->dims[weights->rank - 1] * window->groups;

    HS_TRY(hs_check_image(x, err));
    memcpy(size.at, weights->dims + 1, (size_t)size.count * sizeof *size.at);
    if (x->rank - 2 != size.count || x->dims[1] != depth)
        return hs_fail(err, HS_INVALID,
                       "the input has shape %s, but the weights are for %" PRId64
                       " channels and %d spatial axes",
                       hs_shape_text(x).text, depth, size.count);
    if (window->size.count > 0 && !hs_ints_equal(&window->size, &size))
        return hs_fail(err, HS_INVALID, "the weights do not have the window's size");
    window->size = size;
    return hs_window_fill(window, size.count, err);
}

/* Sets the pad before one axis, and the size of the output along it. */
static hs_status place_blocks(hs_conv_transpose_attrs *attrs, int axis, int64_t blocks, int64_t *out_size,
                              hs_error *err)
{
    const int64_t longest = INT64_C(1) << 48;
    hs_window_attrs *window = &attrs->window;
    const int64_t extra = attrs->extra_after.count > 0 ? attrs->extra_after.at[axis] : 0,
                  stride = window->strides.at[axis];
    const bool has_size = attrs->out_size.count > 0;

    if (extra < 0 || extra >= HS_MAX(stride, window->dilations.at[axis]))
        return hs_fail(err, HS_INVALID,
                       "the output padding is %" PRId64
                       "; it must be from 0 to below the stride or the dilation",
                       extra);
    if (blocks > longest / stride)
        return hs_fail(err, HS_INVALID, "the output is too large along spatial axis %d", axis);

    const int64_t whole = (blocks - 1) * stride + hs_window_extent(window, axis) + extra;

    *out_size = has_size ? attrs->out_size.at[axis]
                : window->auto_pad != HS_PADS_AS_GIVEN
                    ? HS_MIN(whole, blocks * stride)
                    : whole - window->pads_before.at[axis] - window->pads_after.at[axis];
    if (*out_size < 0)
        return hs_fail(err, HS_INVALID, "the output would have size %" PRId64 " along spatial axis %d",
                       *out_size, axis);
    if (has_size || window->auto_pad != HS_PADS_AS_GIVEN)
        window->pads_before.at[axis] =
            (HS_MAX(whole - *out_size, 0) + (window->auto_pad != HS_SAME_EXTRA_AFTER)) / 2;
    return HS_OK;
}

static hs_status place_all_blocks(hs_conv_transpose_attrs *attrs, const hs_shape *x, int64_t *out_sizes,
                                  hs_error *err)
{
    const int count = x->rank - 2;
    hs_ints *asked = &attrs->out_size;

    if (asked->count == x->rank) { /* it has the batch and the channels too */
        memmove(asked->at, asked->at + 2, (size_t)count * sizeof *asked->at);
        asked->count = count;
    }
    if ((asked->count > 0 && asked->count != count) ||
        (attrs->extra_after.count > 0 && attrs->extra_after.count != count))
        return hs_fail(err, HS_INVALID,
                       "the output's size and padding must have %d entries, one for each spatial axis",
                       count);
    for (int axis = 0; axis < count; axis++)
        HS_TRY(place_blocks(attrs, axis, x->dims[2 + axis], &out_sizes[axis], err));
    attrs->window.auto_pad = HS_PADS_AS_GIVEN;
    return HS_OK;
}

/* `x` is channels-last. */
static hs_value *project(hs_builder *b, hs_value *x, hs_value *weights)
{
    const int last = x->shape.rank - 1;
    const int64_t depth = weights->shape.dims[last + 1], filters = weights->shape.dims[last],
                  channels = x->shape.dims[last];
    hs_shape blocks = x->shape;

    blocks.dims[last] = (int64_t)hs_span(&weights->shape, 0, last + 1);
    if (depth == 1) {
        x = hs_emit_reshape(b, x, &(hs_shape){4, {(int64_t)hs_span(&x->shape, 0, last), 1, channels, 1}});
        weights = hs_emit_reshape(
            b, weights,
            &(hs_shape){3, {(int64_t)hs_span(&weights->shape, 0, last), channels, filters / channels}});
        return hs_emit_reshape(b, hs_emit_binary(b, HS_MUL, x, weights), &blocks);
    }

    hs_window_attrs pointwise = {.groups = weights->shape.dims[0], .size = {last - 1, {1, 1, 1}}};

    hs_builder_check(b, hs_window_fill(&pointwise, last - 1, b->err));
    weights = hs_emit_reshape(b, weights, &(hs_shape){last + 1, {blocks.dims[last], depth, 1, 1, 1}});
    return hs_emit(b, &hs_op_conv, &pointwise, x, weights);
}

static hs_value *conv_transpose_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_conv_transpose_attrs attrs = *(const hs_conv_transpose_attrs *)node->attrs;
    hs_value *x = node->inputs[0], *weights = node->inputs[HS_WEIGHTS_INPUT];
    int64_t sizes[HS_SPATIAL_AXES] = {0};

    (void)output;
    if (!hs_builder_check(b, read_block_size(&attrs.window, &x->shape, &weights->shape, b->err)) ||
        !hs_builder_check(b, place_all_blocks(&attrs, &x->shape, sizes, b->err)))
        return NULL;
    attrs.window.groups = weights->shape.dims[0];
    x = hs_emit_channels_last(b, x);
    if (b->failed)
        return NULL;
    x = hs_emit(b, &hs_op_overlap_add, &attrs.window, project(b, x, weights),
                hs_emit_ints(b, sizes, attrs.window.size.count), hs_input(node, HS_BIAS_INPUT));
    return hs_emit_channels_first(b, x);
}

const hs_op hs_op_conv_transpose = {
    .name = "ConvTranspose",
    .inputs = {.min = 2, .max = 3},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_conv_transpose_attrs, HS_WINDOW_ATTRS, HS_ATTR(INT, hs_window_attrs, groups),
             HS_ATTR(INTS, hs_conv_transpose_attrs, extra_after),
             HS_ATTR(INTS, hs_conv_transpose_attrs, out_size)),
    .expand = conv_transpose_expand,
};

hs_value *hs_emit_conv_transpose(hs_builder *b, const hs_conv_transpose_attrs *attrs, hs_value *x,
                                 hs_value *weights, hs_value *bias)
{
    return hs_emit(b, &hs_op_conv_transpose, attrs, x, hs_emit(b, &block_weights, &attrs->window, weights),
                   bias);
}

/* Col2Im */

/* Gives the shape of the columns as OverlapAdd takes them. */
static hs_status arrange_columns(const hs_node *node, hs_window_attrs *attrs, hs_shape *out, hs_error *err)
{
    const hs_shape *x = &node->inputs[0]->shape;
    const hs_tensor image = hs_value_tensor(node->inputs[1]), block = hs_value_tensor(node->inputs[2]);
    hs_ints sizes;
    size_t bytes;

    HS_TRY(hs_read_ints(&image, "the image's size", &sizes, err));
    HS_TRY(hs_read_ints(&block, "the block's size", &attrs->size, err));
    if (x->rank != 3 || sizes.count < 1 || sizes.count > HS_SPATIAL_AXES)
        return hs_fail(err, HS_INVALID,
                       "columns of shape %s and %d spatial axes were given; it takes rank 3, and 1 to 3 axes",
                       hs_shape_text(x).text, sizes.count);
    HS_TRY(hs_window_fill(attrs, sizes.count, err));
    *out = (hs_shape){sizes.count + 2, {1, 1, 1, 1, 1}};
    memcpy(out->dims + 1, sizes.at, (size_t)sizes.count * sizeof *sizes.at);
    HS_TRY(hs_shape_bytes(out, HS_U8, &bytes, err));
    for (int i = 0; i < sizes.count; i++)
        out->dims[1 + i] = hs_window_axis_of(attrs, i, sizes.at[i]).out;
    HS_TRY(hs_shape_bytes(out, HS_U8, &bytes, err));
    if ((int64_t)bytes != x->dims[2] || x->dims[1] % product(&attrs->size) != 0)
        return hs_fail(err, HS_INVALID, "columns of shape %s do not fit %zu blocks of %" PRId64 " elements",
                       hs_shape_text(x).text, bytes, product(&attrs->size));
    out->dims[0] = x->dims[0];
    out->dims[out->rank - 1] = x->dims[1];
    return HS_OK;
}

static hs_value *columns_to_image_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_window_attrs attrs = *(const hs_window_attrs *)node->attrs;
    hs_value *x = node->inputs[0];
    const int64_t *dims = x->shape.dims;
    hs_shape blocks;

    (void)output;
    if (!hs_builder_check(b, arrange_columns(node, &attrs, &blocks, b->err)))
        return NULL;

    const int64_t taps = product(&attrs.size);

    attrs.groups = 1;
    x = hs_emit_reshape(b, x, &(hs_shape){4, {dims[0], dims[1] / taps, taps, dims[2]}});
    x = hs_emit_reshape(b, hs_emit_transpose(b, x, &(hs_ints){4, {0, 3, 2, 1}}), &blocks);
    return hs_emit_channels_first(b, hs_emit(b, &hs_op_overlap_add, &attrs, x, node->inputs[1]));
}

const hs_op hs_op_columns_to_image = {
    .name = "Col2Im",
    .inputs = {.min = 3, .max = 3, .indexes = ~HS_BIT(0), .shape_tensors = ~HS_BIT(0)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_window_attrs, HS_WINDOW_ATTRS),
    .expand = columns_to_image_expand,
};

/* MaxUnpool */

static hs_status unpooled_shape(const hs_node *node, hs_shape *out, hs_error *err)
{
    const hs_shape *x = &node->inputs[0]->shape;
    const hs_tensor listed = hs_value_tensor(hs_input(node, 2));
    hs_conv_transpose_attrs attrs = {.window = *(const hs_window_attrs *)node->attrs};
    hs_ints sizes;
    size_t bytes;

    if (x->rank < 3)
        return hs_fail(err, HS_INVALID,
                       "the input has shape %s; it must have a batch, channels and spatial axes",
                       hs_shape_text(x).text);
    HS_TRY(hs_window_fill(&attrs.window, x->rank - 2, err));
    HS_TRY(hs_read_ints(&listed, "the output's shape", &sizes, err));
    if (!hs_shape_equal(x, &node->inputs[1]->shape) || (listed.dtype && sizes.count != x->rank))
        return hs_fail(err, HS_INVALID, "the indices or the output's shape do not fit an input of shape %s",
                       hs_shape_text(x).text);
    *out = *x;
    if (listed.dtype)
        memcpy(out->dims, sizes.at, sizeof out->dims);
    else
        HS_TRY(place_all_blocks(&attrs, x, out->dims + 2, err));
    return hs_shape_bytes(out, node->inputs[0]->dtype, &bytes, err);
}

static hs_value *max_unpool_expand(hs_builder *b, const hs_node *node, int output)
{
    hs_value *x = node->inputs[0];
    const hs_shape list = {1, {(int64_t)hs_shape_count(&x->shape)}};
    hs_shape result;

    (void)output;
    if (!hs_builder_check(b, unpooled_shape(node, &result, b->err)))
        return NULL;

    const int64_t count = (int64_t)hs_shape_count(&result);
    hs_value *zeros =
        hs_emit(b, &hs_op_expand, NULL, hs_emit_scalar(b, x->dtype, 0), hs_emit_ints(b, &count, 1));

    x = hs_emit(b, &hs_op_scatter_elements, &(hs_scatter_attrs){0}, zeros,
                hs_emit_reshape(b, node->inputs[1], &list), hs_emit_reshape(b, x, &list));
    return hs_emit_reshape(b, x, &result);
}

const hs_op hs_op_max_unpool = {
    .name = "MaxUnpool",
    .inputs = {.min = 2, .max = 3, .indexes = ~HS_BIT(0), .shape_tensors = HS_BIT(2)},
    .dtypes = HS_ANY_DTYPE,
    HS_ATTRS(hs_window_attrs, HS_WINDOW_ATTRS),
    .expand = max_unpool_expand,
};
