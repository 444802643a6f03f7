/* quantized_kernel_test.c - the fast kernels for quantised tensors against their references. */
#include <math.h>

#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "tests/unit/engine/kernel_check.h"

static hs_dtype any_byte(void)
{
    return PICK(HS_U8, HS_I8);
}

static hs_tensor filled(hs_tensor tensor, double value)
{
    for (size_t i = 0; i < hs_shape_count(&tensor.shape); i++)
        hs_store_real(tensor.dtype, tensor.data, i, value);
    return tensor;
}

/* Powers of two scale without rounding, so that a fused multiply-add gives what the reference does. */
static hs_tensor scales(hs_shape shape, int exponent)
{
    const hs_tensor tensor = noise(HS_F32, shape);

    for (size_t i = 0; i < hs_shape_count(&shape); i++)
        ((float *)tensor.data)[i] = ldexpf(1, exponent - (int)hs_random_below(4));
    return tensor;
}

/* Ties, and what cannot be quantised. */
static hs_tensor hard_floats(hs_shape shape)
{
    static const float specials[] = {NAN, INFINITY, -INFINITY, 0.5f, -1.5f, 2.5f, 3e9f, -3e9f, 0x1p-7f};
    const hs_tensor tensor = noise(HS_F32, shape);

    for (size_t i = 0; i < HS_COUNT_OF(specials); i++)
        ((float *)tensor.data)[hs_random_below(hs_shape_count(&shape))] = specials[i];
    return tensor;
}

START_TEST(conversions_at_every_granularity)
{
    for (int round = 0; round < 600; round++) {
        const hs_shape shape = round < 6 ? SHAPE(3, 150, 131) : random_shape((int)PICK(1, 2, 3));
        const hs_quantize_attrs attrs = {.axis = (int64_t)hs_random_below((size_t)shape.rank),
                                         .block = PICK(0, 0, 1, 2, 16, INT64_MAX)};
        const bool quantizes = round % 2, is_along = round % 3;
        const hs_dtype dtype = PICK(HS_U8, HS_I8, HS_U16, HS_I16, quantizes ? HS_U8 : HS_I32);
        hs_shape each = !is_along ? (hs_shape){0} : attrs.block ? shape : SHAPE(shape.dims[attrs.axis]);

        if (is_along && attrs.block)
            each.dims[attrs.axis] = (shape.dims[attrs.axis] - 1) / attrs.block + 1;

        const hs_tensor in[] = {quantizes ? hard_floats(shape) : noise(dtype, shape),
                                round % 5 ? scales(each, (int)PICK(0, -4, -13)) : noise(HS_F32, each),
                                noise(dtype, each)};
        const hs_op *ops[2][2] = {{&hs_op_dequantize, &hs_op_dequantize_along},
                                  {&hs_op_quantize, &hs_op_quantize_along}};

        check(&hs_kernel_quantize, ops[quantizes][is_along], &attrs, in, 3, 0, 0);
    }
}

/* With no `isa`, by the reference. */
static void quantize_rows(const hs_isa *isa, const hs_axis_attrs *attrs, const hs_tensor *x, hs_tensor *out)
{
    const hs_call call = {.op = &hs_op_quantize_rows,
                          .attrs = attrs,
                          .input_count = 1,
                          .output_count = 3,
                          .in = x,
                          .out = out,
                          .team = {.threads = 2},
                          .isa = isa};
    hs_error err;

    ASSERT_OK(hs_check_types(&call, &err));
    ASSERT_OK(call.op->infer(&call, &err));
    for (int i = 0; i < call.output_count; i++)
        out[i].data = guarded(hs_tensor_bytes(&out[i]));
    ASSERT_OK(isa ? hs_evaluate(&call, &err) : call.op->run(&call, &err));
}

START_TEST(rows_choose_their_own_scales)
{
    for (int round = 0; round < 200; round++) {
        const hs_shape shape = round < 2 ? SHAPE(3, 150, 131) : random_shape((int)PICK(1, 2, 3));
        const hs_axis_attrs attrs = {(int64_t)hs_random_below((size_t)shape.rank)};
        const hs_tensor x = round % 4 ? noise(HS_F32, shape) : hard_floats(shape);
        hs_tensor expected[3], actual[3];

        if (round % 10 == 9)
            filled(x, (double)PICK(0, 3, -3));
        quantize_rows(NULL, &attrs, &x, expected);
        for (const hs_isa *isa = hs_isas; isa < hs_isas + hs_isa_count; isa++) {
            if (!isa->is_available())
                continue;
            quantize_rows(isa, &attrs, &x, actual);
            for (int i = 0; i < 3; i++)
                hs_assert_close(&actual[i], &expected[i], 0, isa->name);
        }
        release_guarded();
    }
}

static void scale_rows(const hs_op *op, hs_tensor *in)
{
    const hs_shape *x = &in[0].shape;
    const hs_shape rows = SHAPE((int64_t)hs_span(x, 0, op == &hs_op_integer_conv ? 1 : x->rank - 1));

    in[HS_ZERO_INPUT] = noise(in[0].dtype, rows);
    in[HS_ROW_SCALE_INPUT] = scales(rows, 0);
}

static void add_residual_bytes(hs_shape shape, hs_tensor *in)
{
    in[HS_RESIDUAL_INPUT] = noise(any_byte(), shape);
    in[HS_RESIDUAL_ZERO_INPUT] = noise(in[HS_RESIDUAL_INPUT].dtype, (hs_shape){0});
    in[HS_RESIDUAL_SCALE_INPUT] = scales((hs_shape){0}, 0);
    in[HS_PRODUCT_ZERO_INPUT] = noise(any_byte(), (hs_shape){0});
    in[HS_PRODUCT_SCALE_INPUT] = scales((hs_shape){0}, 1);
}

/* Few weights of a trained layer are large, and the panels treat those few differently. */
static void thin_out(const hs_tensor *weights)
{
    const int divisor = (int)PICK(1, 2, 3, 8);
    const size_t one_in = (size_t)PICK(10, 40, 300);
    const uint8_t flip = weights->dtype == HS_U8 ? 0x80 : 0;
    uint8_t *bytes = weights->data;

    for (size_t i = 0; i < hs_shape_count(&weights->shape); i++)
        if (hs_random_below(one_in))
            bytes[i] = (uint8_t)((int8_t)(bytes[i] ^ flip) / divisor) ^ flip;
}

/* Gives the two operands in `in` any zero points, and any of the three kinds of result. */
static void check_product(const hs_kernel *kernel, const hs_op *op, void *attrs, hs_tensor *in)
{
    const hs_shape shape = result_of(op, attrs, in, 2).shape, columns = SHAPE(shape.dims[shape.rank - 1]);
    const hs_dtype result = PICK(HS_I32, HS_F32, HS_U8, HS_I8);

    thin_out(&in[HS_WEIGHTS_INPUT]);
    if (result == HS_F32 && (op == &hs_op_integer_conv || in[1].shape.rank == 2) && hs_random_below(3))
        scale_rows(op, in);
    else if (hs_random_below(4))
        in[HS_ZERO_INPUT] = noise(in[0].dtype, (hs_shape){0});
    if (hs_random_below(4))
        in[HS_WEIGHTS_ZERO_INPUT] = noise(in[1].dtype, hs_random_below(2) ? columns : SHAPE(1));
    if (in[HS_WEIGHTS_ZERO_INPUT].dtype && hs_random_below(3) == 0)
        filled(in[HS_WEIGHTS_ZERO_INPUT], in[1].dtype == HS_U8 ? 128 : 0);
    if (result != HS_I32)
        in[HS_SCALE_INPUT] = scales(hs_random_below(2) ? columns : SHAPE(1), -8);
    if (result != HS_I32 && hs_random_below(2))
        in[HS_BIAS_INPUT] = noise(HS_F32, columns);
    if (result == HS_F32 && hs_random_below(2))
        in[HS_RESIDUAL_INPUT] = noise(HS_F32, shape);
    if (result == HS_F32)
        *(hs_activation *)attrs = random_activation();
    if (result == HS_U8 || result == HS_I8)
        in[HS_RESULT_ZERO_INPUT] = noise(result, (hs_shape){0});
    if (in[HS_RESULT_ZERO_INPUT].dtype && hs_random_below(2))
        add_residual_bytes(shape, in);
    if (in[HS_RESULT_ZERO_INPUT].dtype && hs_random_below(2))
        *(hs_activation *)attrs = (hs_activation){
            .kind = HS_CLIP, .attrs = {.alpha = (float)PICK(-300, 0, 7), .beta = (float)PICK(20, 300)}};
    check(kernel, op, attrs, in, HS_INTEGER_INPUTS, hs_random_below(3) ? HS_BIT(HS_WEIGHTS_INPUT) : 0, 2e-6);
}

START_TEST(integer_matrix_products)
{
    for (int round = 0; round < 400; round++) {
        /* Every tile's size, then several blocks of rows, several panels, and long rows. */
        const int64_t m = round < 36 ? round % 6 + 1 : round % 10 == 0 ? PICK(193, 410) : AWKWARD;
        const int64_t n = round < 36 ? round / 6 * 12 + 3 : round % 10 == 1 ? PICK(129, 144, 200) : AWKWARD;
        const int64_t k = round % 10 == 2 ? PICK(128, 129, 513) : AWKWARD;
        const int64_t batch = round % 10 == 3 ? 3 : 1, b_batch = hs_random_below(2) ? batch : 1;
        hs_matmul_attrs attrs = {.transpose_b = hs_random_below(2)};
        hs_tensor in[HS_INTEGER_INPUTS] = {
            noise(any_byte(), round % 20 == 19 ? SHAPE(k) : SHAPE(batch, m, k)),
            noise(any_byte(), attrs.transpose_b ? SHAPE(b_batch, n, k) : SHAPE(b_batch, k, n)),
        };

        if (b_batch == 1 && round % 3)
            in[1].shape = hs_shape_without(&in[1].shape, HS_BIT(0));
        check_product(&hs_kernel_integer_matmul, &hs_op_integer_matmul, &attrs, in);
    }
}

START_TEST(weights_scaled_in_groups)
{
    for (int round = 0; round < 150; round++) {
        const int64_t m = round < 36 ? round % 6 + 1 : round % 20 == 0 ? 200 : AWKWARD;
        const int64_t n = round < 36 ? round / 6 * 12 + 3 : round % 10 == 1 ? 144 : AWKWARD;
        const int64_t groups = PICK(1, 2, 5), k = groups * PICK(4, 32);
        const hs_matmul_attrs attrs = {.activation = random_activation(), .transpose_b = hs_random_below(2)};
        hs_tensor in[HS_INTEGER_INPUTS] = {
            noise(any_byte(), SHAPE(m, k)),
            noise(HS_I8, attrs.transpose_b ? SHAPE(n, k) : SHAPE(k, n)),
            [HS_SCALE_INPUT] = scales(SHAPE(groups, n), -14),
        };

        scale_rows(&hs_op_integer_matmul, in);
        if (hs_random_below(2))
            in[HS_BIAS_INPUT] = noise(HS_F32, SHAPE(n));
        if (hs_random_below(2))
            in[HS_RESIDUAL_INPUT] = noise(HS_F32, SHAPE(m, n));
        check(&hs_kernel_integer_matmul, &hs_op_integer_matmul, &attrs, in, HS_INTEGER_INPUTS,
              round % 3 ? HS_BIT(HS_WEIGHTS_INPUT) : 0, 2e-6);
    }
}

/* Two such products overflow 16 bits, and this many overflow 32. */
START_TEST(extreme_products_do_not_saturate_and_long_sums_wrap)
{
    for (int round = 0; round < 8; round++) {
        const int64_t k = round < 4 ? 8 : 70000;
        const hs_tensor in[] = {
            filled(noise(round % 2 ? HS_U8 : HS_I8, SHAPE(2, k)), round % 2 ? 255 : -128),
            filled(noise(round / 2 % 2 ? HS_U8 : HS_I8, SHAPE(k, 3)), round / 2 % 2 ? 255 : -128),
        };

        check(&hs_kernel_integer_matmul, &hs_op_integer_matmul, &(hs_matmul_attrs){0}, in, 2,
              HS_BIT(HS_WEIGHTS_INPUT), 0);
    }
}

static void check_conv(int64_t groups, int64_t depth, int64_t filters)
{
    hs_window_attrs attrs = {.groups = groups};
    const hs_shape x = random_window(&attrs, groups * depth);
    hs_shape weights = {x.rank, {groups * filters, depth}};

    memcpy(weights.dims + 2, attrs.size.at, (size_t)attrs.size.count * sizeof *weights.dims);
    check_product(groups > 1 && depth == 1 && filters == 1 ? &hs_kernel_integer_depthwise : NULL,
                  &hs_op_integer_conv, &attrs,
                  (hs_tensor[HS_INTEGER_INPUTS]){noise(any_byte(), x), noise(any_byte(), weights)});
}

START_TEST(integer_convolutions)
{
    for (int round = 0; round < 120; round++) {
        check_conv(PICK(1, 1, 2, 3), PICK(1, 3, 4, 17), PICK(1, 2, 5, 16, 33, 70));
        check_conv(AWKWARD, 1, 1);
    }
}

static hs_window_attrs plain_3x3(int64_t before, int64_t after)
{
    return (hs_window_attrs){.groups = 1,
                             .size = {2, {3, 3}},
                             .strides = {2, {1, 1}},
                             .dilations = {2, {1, 1}},
                             .pads_before = {2, {before, 1}},
                             .pads_after = {2, {1, after}}};
}

/* Each instruction set weighs Winograd against the direct product for itself. */
START_TEST(winograd_is_exact)
{
    for (int round = 0; round < 24; round++) {
        const bool is_deep = round % 4 == 0, is_large = round % 8 == 1;
        const int64_t depth = is_deep ? PICK(130, 200) : is_large ? 32 : PICK(30, 47, 64, 65);
        const int64_t filters = is_deep || is_large ? PICK(31, 32) : PICK(28, 32, 64, 77);
        const hs_shape x = is_large ? SHAPE(2, 23, 28, depth) : SHAPE(1, PICK(12, 15), PICK(11, 16), depth);
        hs_window_attrs attrs = plain_3x3(PICK(0, 1, 2), PICK(1, 1, 2));

        check_product(NULL, &hs_op_integer_conv, &attrs,
                      (hs_tensor[HS_INTEGER_INPUTS]){noise(any_byte(), x),
                                                     noise(any_byte(), SHAPE(filters, depth, 3, 3))});
    }
}

/* Its own sums hold only 26 bits. */
START_TEST(winograd_sums_extremes_in_slices)
{
    for (int round = 0; round < 4; round++) {
        const hs_window_attrs attrs = plain_3x3(1, 1);
        const hs_tensor in[HS_INTEGER_INPUTS] = {
            filled(noise(HS_U8, SHAPE(1, 12, 12, 260)), round % 2 ? 255 : 0),
            filled(noise(HS_I8, SHAPE(32, 260, 3, 3)), -128),
            [HS_ZERO_INPUT] = filled(noise(HS_U8, (hs_shape){0}), round % 2 ? 0 : 255),
            [HS_WEIGHTS_ZERO_INPUT] = filled(noise(HS_I8, (hs_shape){0}), round / 2 ? 127 : 0),
        };
        hs_tensor out = result_of(&hs_op_integer_conv, &attrs, in, HS_INTEGER_INPUTS);
        hs_plan plan;

        hs_plan_call(&(hs_call){.op = &hs_op_integer_conv,
                                .attrs = &attrs,
                                .input_count = HS_INTEGER_INPUTS,
                                .output_count = 1,
                                .in = in,
                                .out = &out,
                                .team = {.threads = 1},
                                .isa = hs_isas},
                     HS_BIT(HS_WEIGHTS_INPUT), &plan);
        ck_assert_ptr_eq(plan.kernel, &hs_kernel_integer_winograd);
        check(NULL, &hs_op_integer_conv, &attrs, in, HS_INTEGER_INPUTS, HS_BIT(HS_WEIGHTS_INPUT), 0);
    }
}

Suite *hs_quantized_kernel_suite(void)
{
    return HS_SUITE("quantized kernels", conversions_at_every_granularity, rows_choose_their_own_scales,
                    integer_matrix_products, weights_scaled_in_groups,
                    extreme_products_do_not_saturate_and_long_sums_wrap, integer_convolutions,
                    winograd_is_exact, winograd_sums_extremes_in_slices);
}
