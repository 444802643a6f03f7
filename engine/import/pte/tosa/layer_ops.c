/* layer_ops.c - TOSA's convolutions, products and pools. */
#include "engine/import/pte/tosa/node.h"
#include "engine/ops/assemble.h"
#include "engine/ops/fixed_point.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/overlap.h"

/* Products. The zero points are a node's last two inputs. */

enum {
    MOST_WIDE_TERMS = 1 << 15 /* so that a sum of products of bytes fits 32 bits */
};

/* The bytes of an operand, the lowest first. */
static int split_bytes(hs_builder *b, hs_value *x, hs_value *planes[2])
{
    planes[0] = x;
    if (x->dtype != HS_I16)
        return 1;
    planes[0] = hs_emit_cast(b, x, HS_U8);
    planes[1] = hs_emit_cast(b, hs_emit_with_number(b, HS_SHIFT_RIGHT, x, 8), HS_I8);
    return 2;
}

/* `op` is Conv or MatMul, and each result has `terms` terms. INT16 is multiplied a byte at a time, which the
 * fast kernels can do exactly. */
static hs_value *multiply(hs_tosa_node *n, const hs_op *op, const void *attrs, hs_value *const operands[2],
                          int64_t terms)
{
    hs_builder *b = n->b;
    hs_value *planes[2][2], *in[HS_INTEGER_INPUTS] = {0}, *sum = NULL;
    int counts[2];

    for (int i = 0; i < 2; i++) {
        const int64_t zero = hs_tosa_zero_point(n, n->input_count - 2 + i);

        in[HS_ZERO_INPUT + i] = zero ? hs_emit_scalar(b, HS_I8, (double)zero) : NULL;
        counts[i] = split_bytes(b, operands[i], planes[i]);
    }
    if (hs_dtype_is_float(operands[0]->dtype))
        return hs_emit_list(b, op, attrs, operands, 2);
    if (counts[0] * counts[1] > 1 && (terms < 0 || terms > MOST_WIDE_TERMS))
        return hs_builder_fail(b, HS_UNSUPPORTED,
                               "a sum of INT16 must have a fixed number of terms, at most %d",
                               MOST_WIDE_TERMS);
    for (int i = 0; i < counts[0] * counts[1]; i++) {
        in[0] = planes[0][i / counts[1]];
        in[1] = planes[1][i % counts[1]];

        hs_value *part = hs_emit_list(b, op == &hs_op_conv ? &hs_op_integer_conv : &hs_op_integer_matmul,
                                      attrs, in, HS_INTEGER_INPUTS);
        const int place = i / counts[1] + i % counts[1];

        part = hs_emit_cast(b, part, n->declared_out[0].dtype);
        sum = sum ? hs_emit_binary(b, HS_ADD, sum, hs_emit_with_number(b, HS_SHIFT_LEFT, part, 8 * place))
                  : part;
    }
    return sum;
}

static hs_value *matmul(hs_tosa_node *n)
{
    if (!hs_tosa_has_rank(n, 0, 3) || !hs_tosa_has_rank(n, 1, 3))
        return NULL;
    return multiply(n, &hs_op_matmul, &(hs_matmul_attrs){0}, n->in, n->declared_in[0].shape.dims[2]);
}

/* Windows */

/* Each axis has its two pads side by side. */
static void read_pads(hs_tosa_node *n, int slot, int axes, hs_window_attrs *window)
{
    const hs_ints pads = hs_tosa_ints(n, slot, 2 * axes);

    window->pads_before.count = window->pads_after.count = axes;
    for (int i = 0; i < 2 * axes; i++)
        (i % 2 ? &window->pads_after : &window->pads_before)->at[i / 2] = pads.at[i];
}

static bool has_pads(const hs_window_attrs *window)
{
    const hs_ints none = {.count = window->pads_before.count};

    return !hs_ints_equal(&window->pads_before, &none) || !hs_ints_equal(&window->pads_after, &none);
}

/* Convolutions. Their inputs are the image, the weights, the bias and the zero points. */

enum {
    PADS,
    STRIDES,
    DILATIONS
};

static const hs_shape *weights_shape(hs_tosa_node *n, int rank)
{
    const hs_shape *shape = &n->declared_in[1].shape;

    if (hs_tosa_has_rank(n, 0, rank) && hs_tosa_has_rank(n, 1, rank) &&
        (!hs_shape_is_known(shape) || hs_shape_count(shape) == 0))
        hs_builder_fail(n->b, HS_INVALID, "its weights have shape %s", hs_shape_text(shape).text);
    return n->b->failed ? NULL : shape;
}

static hs_window_attrs read_convolution(hs_tosa_node *n, const int64_t *sizes, int axes)
{
    hs_window_attrs window = {.groups = 1, .size.count = axes};

    for (int i = 0; i < axes; i++)
        window.size.at[i] = sizes[i];
    read_pads(n, PADS, axes, &window);
    window.strides = hs_tosa_ints(n, STRIDES, axes);
    window.dilations = hs_tosa_ints(n, DILATIONS, axes);
    return window;
}

static hs_value *with_bias(hs_tosa_node *n, hs_value *y)
{
    return hs_emit_binary(n->b, HS_ADD, y, n->in[2]);
}

/* A linear layer is written as a pointwise convolution of an image that is one pixel high. */
static bool is_linear(const hs_tosa_node *n, const hs_window_attrs *window)
{
    const hs_ints ones = {2, {1, 1}};

    return n->declared_in[0].shape.dims[1] == 1 && hs_ints_equal(&window->size, &ones) &&
           hs_ints_equal(&window->strides, &ones) && !has_pads(window);
}

/* With the bias inside it, the raise pass can undo the reshapes around the product. */
static hs_value *linear(hs_tosa_node *n, const hs_shape *weights)
{
    const hs_matmul_attrs attrs = {.transpose_b = true};
    const hs_shape matrix = {2, {weights->dims[0], weights->dims[3]}}, bias = {1, {weights->dims[0]}};
    hs_value *operands[] = {n->in[0], hs_emit_reshape(n->b, n->in[1], &matrix), n->in[2]};

    if (n->in[0]->dtype == HS_F32 && hs_shape_equal(&n->declared_in[2].shape, &bias))
        return hs_emit_list(n->b, &hs_op_matmul, &attrs, operands, 3);
    return with_bias(n, multiply(n, &hs_op_matmul, &attrs, operands, weights->dims[3]));
}

/* The row's code is the number of spatial axes. The weights are [filters, spatial..., depth]. */
static hs_value *convolve(hs_tosa_node *n)
{
    const hs_shape *weights = weights_shape(n, n->code + 2);

    if (!weights)
        return NULL;

    const hs_window_attrs window = read_convolution(n, weights->dims + 1, n->code);
    const hs_ints perm = hs_channels_first_perm(weights->rank);
    const int64_t terms = (int64_t)hs_span(weights, 1, weights->rank);
    hs_value *operands[2] = {n->in[0]};

    if (is_linear(n, &window))
        return linear(n, weights);
    operands[1] = hs_aten_permute(n->b, n->in[1], &perm);
    return with_bias(n, multiply(n, &hs_op_conv, &window, operands, terms));
}

/* The weights are [height, width, channels, filters of each]. */
static hs_value *convolve_depthwise(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const hs_shape *weights = weights_shape(n, 4);

    if (!weights)
        return NULL;

    const int64_t *dims = weights->dims;
    hs_window_attrs window = read_convolution(n, dims, 2);
    hs_value *operands[2] = {n->in[0]};

    window.groups = dims[2];
    operands[1] = hs_emit_reshape(b, hs_aten_permute(b, n->in[1], &(hs_ints){4, {2, 3, 0, 1}}),
                                  &(hs_shape){4, {-1, 1, dims[0], dims[1]}});
    return with_bias(n, multiply(n, &hs_op_conv, &window, operands, dims[0] * dims[1]));
}

/* Each pixel is projected to a block, and the blocks are added up. Its pads add to the result. */
static hs_value *convolve_transposed(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const hs_shape *weights = weights_shape(n, 4);

    if (!weights)
        return NULL;

    const int64_t *dims = weights->dims;
    hs_window_attrs window = {
        .groups = 1, .size = {2, {dims[1], dims[2]}}, .strides = hs_tosa_ints(n, STRIDES, 2)};
    hs_window_attrs pointwise = {.groups = 1, .size = {2, {1, 1}}};
    hs_ints rest = {.count = 2}, margins = {.count = 8};

    read_pads(n, PADS, 2, &window);
    for (int i = 0; i < 2; i++) {
        margins.at[1 + i] = HS_MAX(window.pads_before.at[i], 0);
        window.pads_before.at[i] = margins.at[1 + i] - window.pads_before.at[i];
        rest.at[i] = dims[1 + i] - window.strides.at[i] - window.pads_before.at[i] + window.pads_after.at[i];
        window.pads_after.at[i] = 0;
    }
    if (b->failed || !hs_builder_check(b, hs_window_fill(&window, 2, b->err)) ||
        !hs_builder_check(b, hs_window_fill(&pointwise, 2, b->err)))
        return NULL;

    hs_value *by_tap = hs_aten_permute(b, n->in[1], &(hs_ints){4, {1, 2, 0, 3}});
    hs_value *operands[] = {n->in[0], hs_emit_reshape(b, by_tap, &(hs_shape){4, {-1, dims[3], 1, 1}})};
    hs_value *sizes =
        hs_emit_binary(b, HS_MUL, hs_aten_sizes(b, n->in[0], 1, 3), hs_aten_list(b, &window.strides));
    hs_value *y = multiply(n, &hs_op_conv, &pointwise, operands, dims[3]);

    y = hs_emit(b, &hs_op_overlap_add, &window, y, hs_emit_binary(b, HS_ADD, sizes, hs_aten_list(b, &rest)));
    if (margins.at[1] > 0 || margins.at[2] > 0)
        y = hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, y, hs_aten_list(b, &margins));
    return with_bias(n, y);
}

/* Pools */

static hs_window_attrs read_pool(hs_tosa_node *n)
{
    hs_window_attrs window = {.size = hs_tosa_ints(n, 0, 2), .dilations = {2, {1, 1}}};

    window.strides = hs_tosa_ints(n, 1, 2);
    read_pads(n, 2, 2, &window);
    return window;
}

static hs_value *max_pool(hs_tosa_node *n)
{
    const hs_window_attrs window = read_pool(n);
    hs_value *x = n->in[0];

    if (hs_tosa_ignores_nan(n, 3))
        x = hs_tosa_without_nan(n->b, x, -1);
    return hs_emit(n->b, &hs_op_max_pool, &window, x->dtype == HS_I16 ? hs_emit_cast(n->b, x, HS_F32) : x);
}

/* Divides each sum by its count as the specification does, with a multiplier of 30 bits and a shift. */
static hs_value *divide_sums(hs_builder *b, hs_value *sums, hs_value *counts,
                             const hs_fixed_point_attrs *attrs)
{
    const int precision = 30;
    /* Half a step keeps the logarithm off the whole numbers, where its rounding would decide. */
    hs_value *bits = hs_emit_unary(b, HS_LOG2, hs_emit_with_number(b, HS_SUB, counts, 0.25));

    bits = hs_emit_cast(b, hs_emit_unary(b, HS_CEIL, bits), HS_I64);

    hs_value *dividend =
        hs_emit_binary(b, HS_SHIFT_LEFT, hs_emit_scalar(b, HS_I64, (1 << precision) + 1), bits);
    hs_value *multiplier = hs_emit_binary(b, HS_DIV, dividend, hs_emit_cast(b, counts, HS_I64));

    return hs_emit(b, &hs_op_fixed_point_scale, attrs, sums, hs_emit_cast(b, multiplier, HS_I32),
                   hs_emit_cast(b, hs_emit_with_number(b, HS_ADD, bits, precision), HS_I32));
}

/* Pads do not count. */
static hs_value *average_pool(hs_tosa_node *n)
{
    hs_builder *b = n->b;
    const hs_window_attrs window = read_pool(n);
    hs_value *x = n->in[0];
    const int64_t input_zero = hs_tosa_zero_point(n, 1);
    const hs_fixed_point_attrs attrs = {.to = x->dtype, .zero = hs_tosa_zero_point(n, 2)};

    if (b->failed || hs_dtype_is_float(x->dtype))
        return hs_emit(b, &hs_op_average_pool, &window, x);

    /* FP32 holds sums exactly up to 24 bits. */
    const double taps = (double)window.size.at[0] * (double)window.size.at[1];
    const hs_dtype exact = taps <= (x->dtype == HS_I8 ? 1 << 16 : 1 << 9) ? HS_F32 : HS_F64;
    hs_value *counts = hs_emit_scalar(b, HS_F64, taps);

    if (has_pads(&window)) {
        hs_value *plane = hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, hs_aten_int(b, 1),
                                  hs_aten_sizes(b, x, 1, 3), hs_aten_int(b, 1));

        counts = hs_emit(b, &hs_op_sum_pool, &window, hs_emit_filled(b, HS_F64, 1, plane));
    }
    x = hs_emit_with_number(b, HS_SUB, hs_emit_cast(b, x, exact), (double)input_zero);
    return divide_sums(b, hs_emit_cast(b, hs_emit(b, &hs_op_sum_pool, &window, x), HS_I32), counts, &attrs);
}

static const char product[] = "The zero points must be constants. A sum of INT16 has at most 32,768 terms";

static const hs_tosa_op ops[] = {
    {"AVG_POOL2D", average_pool, 3, 0, "The zero points must be constants"},
    {"CONV2D", convolve, 5, 2, product},
    {"CONV3D", convolve, 5, 3, product},
    {"DEPTHWISE_CONV2D", convolve_depthwise, 5, 0, product},
    {"MATMUL", matmul, 4, 0, product},
    {"MAX_POOL2D", max_pool, 1, 0, "A NaN may be passed over in either mode"},
    {"TRANSPOSE_CONV2D", convolve_transposed, 5, 0, product},
    {0},
};

const hs_tosa_family hs_tosa_layer_ops = {.title = "Convolution, products and pooling", .ops = ops};
