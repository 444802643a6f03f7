/* window_ops.c - ONNX's convolutions and pools. */
#include "engine/import/onnx/window_ops.h"

#include <inttypes.h>

#include "engine/ops/overlap.h"
#include "engine/ops/reduce.h"

hs_window_attrs hs_onnx_window_attrs(hs_onnx_node *n)
{
    enum {
        VALID = HS_SAME_EXTRA_BEFORE + 1
    };
    const int auto_pad =
        hs_onnx_choice(n, "auto_pad", (const char *[]){"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL});
    const hs_ints pads = auto_pad == HS_PADS_AS_GIVEN ? hs_onnx_ints(n, "pads") : (hs_ints){0};
    hs_window_attrs attrs = {.groups = hs_onnx_int(n, "group", 1),
                             .size = hs_onnx_ints(n, "kernel_shape"),
                             .strides = hs_onnx_ints(n, "strides"),
                             .dilations = hs_onnx_ints(n, "dilations"),
                             .auto_pad = auto_pad == VALID ? HS_PADS_AS_GIVEN : auto_pad};

    for (int i = 0; i < pads.count; i++) {
        hs_ints *side = i < pads.count / 2 ? &attrs.pads_before : &attrs.pads_after;

        side->at[side->count++] = pads.at[i];
    }
    return attrs;
}

static hs_value *conv(hs_onnx_node *n)
{
    const hs_window_attrs attrs = hs_onnx_window_attrs(n);

    return hs_emit_list(n->b, &hs_op_conv_channels_first, &attrs, n->in, 3);
}

static hs_value *conv_transpose(hs_onnx_node *n)
{
    const hs_conv_transpose_attrs attrs = {.window = hs_onnx_window_attrs(n),
                                           .extra_after = hs_onnx_ints(n, "output_padding"),
                                           .out_size = hs_onnx_ints(n, "output_shape")};

    return hs_emit_conv_transpose(n->b, &attrs, n->in[0], n->in[1], n->in[2]);
}

static hs_value *col2im(hs_onnx_node *n)
{
    const hs_window_attrs attrs = hs_onnx_window_attrs(n);

    return hs_emit_list(n->b, &hs_op_columns_to_image, &attrs, n->in, 3);
}

static hs_value *max_unpool(hs_onnx_node *n)
{
    const hs_window_attrs attrs = hs_onnx_window_attrs(n);

    return hs_emit_list(n->b, &hs_op_max_unpool, &attrs, n->in, 3);
}

static hs_value *emit_pool(hs_onnx_node *n, const hs_op *op, hs_value *x)
{
    hs_window_attrs attrs = hs_onnx_window_attrs(n);

    attrs.ceil_mode = hs_onnx_int(n, "ceil_mode", 0);
    attrs.count_pads = hs_onnx_int(n, "count_include_pad", 0);
    attrs.overhang = attrs.count_pads && n->opset < 19 ? HS_OVERHANG_PADDED : HS_OVERHANG_DROPPED;
    attrs.column_major = hs_onnx_int(n, "storage_order", 0);
    return hs_emit(n->b, op, &attrs, x);
}

static hs_value *emit_global_pool(hs_builder *b, hs_reduction kind, hs_value *x)
{
    const hs_reduce_listed_attrs attrs = {.kind = kind, .default_from = 2, .keep_dims = true};

    return hs_emit(b, &hs_op_reduce_listed, &attrs, x);
}

static hs_value *average_pool(hs_onnx_node *n)
{
    return emit_pool(n, &hs_op_average_pool_channels_first, n->in[0]);
}

static hs_value *max_pool(hs_onnx_node *n)
{
    if (n->output_count > 1)
        n->out[1] = emit_pool(n, &hs_op_arg_max_pool_channels_first, n->in[0]);
    return emit_pool(n, &hs_op_max_pool_channels_first, n->in[0]);
}

static hs_value *global_pool(hs_onnx_node *n)
{
    return emit_global_pool(n->b, n->code, n->in[0]);
}

/* The row's code says whether it is global. */
static hs_value *lp_pool(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const int64_t p = hs_onnx_int(n, "p", 2);
    /* The root's exponent would be too coarse in a narrow type. */
    hs_value *x = hs_emit_widened(b, n->in[0]);

    if (p < 1)
        return hs_builder_fail(b, HS_INVALID, "p is %" PRId64 "; it must be at least 1", p);
    x = hs_emit_with_number(b, HS_POW, p % 2 ? hs_emit_unary(b, HS_ABS, x) : x, (double)p);
    x = n->code ? emit_global_pool(b, HS_REDUCE_SUM, x) : emit_pool(n, &hs_op_sum_pool_channels_first, x);
    return hs_emit_cast(b, hs_emit_with_number(b, HS_POW, x, 1 / (double)p), n->in[0]->dtype);
}

static const char spatial_axes[] = "1 to 3 spatial axes";

static const hs_onnx_op ops[] = {
    {"AveragePool", average_pool, 1, 1, 0, spatial_axes},
    {"Col2Im", col2im, 3, 3, 0, spatial_axes},
    {"Conv", conv, 2, 3, 0, spatial_axes},
    {"ConvTranspose", conv_transpose, 2, 3, 0, spatial_axes},
    {"GlobalAveragePool", global_pool, 1, 1, HS_REDUCE_MEAN},
    {"GlobalLpPool", lp_pool, 1, 1, true},
    {"GlobalMaxPool", global_pool, 1, 1, HS_REDUCE_MAX},
    {"LpPool", lp_pool, 1, 1, false, spatial_axes},
    {"MaxPool", max_pool, 1, 1, 0, spatial_axes},
    {"MaxUnpool", max_unpool, 2, 3, 0, "a negative index counts from the end"},
    {0},
};

const hs_onnx_family hs_onnx_window_ops = {.title = "Convolution and pooling", .domain = "", .ops = ops};
