/* adaptive.c - average pooling to a given size. */
#include <inttypes.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/reshape.h"
#include "engine/ops/resize.h"
#include "engine/ops/window.h"

static hs_value *count_to(hs_builder *b, int64_t end)
{
    return hs_emit(b, &hs_op_range, NULL, hs_emit_scalar(b, HS_I64, 0), hs_emit_ints(b, &end, 1),
                   hs_emit_scalar(b, HS_I64, 1));
}

static hs_value *average_along(hs_builder *b, hs_value *x, int axis, double in, double out)
{
    const hs_dtype dtype = hs_blend_dtype(x->dtype);
    hs_value *reach = hs_emit_reshape(b, hs_emit_with_number(b, HS_MUL, count_to(b, (int64_t)out), in),
                                      &(hs_shape){2, {(int64_t)out, 1}});
    hs_value *start = hs_emit_with_number(b, HS_DIV, reach, out);
    hs_value *end = hs_emit_with_number(b, HS_DIV, hs_emit_with_number(b, HS_ADD, reach, in + out - 1), out);
    hs_value *taps = hs_emit_binary(b, HS_ADD, start, count_to(b, (int64_t)(in / out) + 2));
    hs_value *is_inside = hs_emit_binary(b, HS_LESS, taps, end);
    hs_value *weights = hs_emit_binary(b, HS_DIV, hs_emit_cast(b, is_inside, dtype),
                                       hs_emit_cast(b, hs_emit_binary(b, HS_SUB, end, start), dtype));

    return hs_emit(b, &hs_op_blend, &(hs_axis_attrs){axis}, hs_emit_cast(b, x, dtype),
                   hs_emit_where(b, is_inside, taps, hs_emit_scalar(b, HS_I64, -1)), weights);
}

static hs_value *adaptive_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_tensor listed = hs_value_tensor(node->inputs[1]);
    hs_value *x = node->inputs[0];
    const int64_t *in = x->shape.dims + 2;
    hs_window_attrs window = {0};
    hs_ints out;
    bool is_even = true;

    (void)output;
    if (!hs_builder_check(b, hs_check_image(&x->shape, b->err)) ||
        !hs_builder_check(b, hs_read_ints(&listed, "the output's size", &out, b->err)))
        return NULL;
    if (out.count != x->shape.rank - 2)
        return hs_builder_fail(b, HS_INVALID, "there are %d sizes for an input of shape %s", out.count,
                               hs_shape_text(&x->shape).text);
    for (int i = 0; i < out.count; i++) {
        /* So that their product, which Blend's indices come from, cannot wrap. */
        if (HS_MIN(in[i], out.at[i]) < 1 || HS_MAX(in[i], out.at[i]) > INT32_MAX)
            return hs_builder_fail(b, HS_INVALID, "an axis of size %" PRId64 " cannot be pooled to %" PRId64,
                                   in[i], out.at[i]);
        is_even &= in[i] % out.at[i] == 0;
        window.size.at[window.size.count++] = in[i] / out.at[i];
    }
    window.strides = window.size;
    if (is_even)
        return hs_emit(b, &hs_op_average_pool_channels_first, &window, x);
    for (int i = 0; i < out.count; i++)
        x = average_along(b, x, 2 + i, (double)in[i], (double)out.at[i]);
    return hs_emit_cast(b, x, node->inputs[0]->dtype);
}

const hs_op hs_op_adaptive_average_pool = {
    .name = "AdaptiveAveragePool",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    .dtypes = HS_FLOATS,
    .expand = adaptive_expand,
};
