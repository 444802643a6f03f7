/* pass_test.c - what each pattern compiles to, and that the answer is still the unoptimised graph's. */
#include <math.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"
#include "tests/unit/engine/support.h"

static void assert_compiles_to(hs_test_model recipe, const char *steps)
{
    const hs_model_options options = hs_test_options(2);
    hs_model *model = hs_make_model(&recipe, &options);
    hs_test_run test_run;

    hs_test_run_start(&test_run, model, recipe.input);
    ck_assert_str_eq(hs_placement_text(test_run.variant), steps);
    hs_test_run_execute(&test_run);
    hs_test_run_check(&test_run, &recipe);
    hs_test_run_end(&test_run);
    hs_model_free(model);
}

static hs_value *conv(hs_builder *b, hs_value *x, int64_t from, int64_t to)
{
    const hs_window_attrs attrs = {.groups = 1, .auto_pad = HS_SAME_EXTRA_AFTER};

    return hs_emit(b, &hs_op_conv_channels_first, &attrs, x, hs_random_weights(b, SHAPE(to, from, 3, 3)));
}

static hs_value *linear(hs_builder *b, hs_value *x, int64_t from, int64_t to)
{
    return hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, hs_random_weights(b, SHAPE(from, to)));
}

static hs_value *batch_norm(hs_builder *b, hs_value *x, int64_t channels)
{
    hs_value *scale = hs_random_weights(b, SHAPE(channels));

    return hs_emit(b, &hs_op_channel_affine, NULL, x, scale, hs_random_weights(b, SHAPE(channels)));
}

static hs_value *mean_over(hs_builder *b, hs_value *x, int64_t axis)
{
    const hs_reduce_listed_attrs attrs = {.kind = HS_REDUCE_MEAN, .keep_dims = true};

    return hs_emit(b, &hs_op_reduce_listed, &attrs, x, hs_emit_ints(b, &axis, 1));
}

static void residual_block(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *y = hs_emit_unary(b, HS_RELU, batch_norm(b, conv(b, x, 6, 6), 6));

    y = hs_emit_binary(b, HS_ADD, x, batch_norm(b, conv(b, y, 6, 6), 6));
    outputs[0] = hs_emit_with_number(b, HS_MINIMUM, hs_emit_with_number(b, HS_MAXIMUM, y, 0), 1);
}

START_TEST(a_residual_block_is_two_convolutions)
{
    assert_compiles_to(
        (hs_test_model){.input = SHAPE(2, 6, 5, 7), .output_count = 1, .build = residual_block},
        "Transpose Conv+bias+Relu Conv+bias+residual+Clip Transpose");
}

static void branching_block(hs_builder *b, hs_value *x, hs_value **outputs)
{
    x = conv(b, x, 3, 4);

    hs_value *gate = hs_emit_unary(b, HS_SIGMOID, mean_over(b, mean_over(b, x, 2), 3));
    hs_value *half = hs_emit(b, &hs_op_slice, NULL, x, hs_emit_ints(b, (int64_t[]){0, 1}, 2),
                             hs_emit_ints(b, (int64_t[]){9, 3}, 2));

    x = hs_emit(b, &hs_op_concat, &(hs_axis_attrs){1}, hs_emit_binary(b, HS_MUL, x, gate), half);
    x = hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_REFLECT}, batch_norm(b, x, 6),
                hs_emit_ints(b, (int64_t[]){0, 0, 1, 2, 0, 0, 0, 1}, 8));
    outputs[0] = hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){1}, conv(b, x, 6, 5));
}

START_TEST(images_stay_channels_last_between_convolutions)
{
    assert_compiles_to(
        (hs_test_model){.input = SHAPE(2, 3, 5, 7), .output_count = 1, .build = branching_block},
        "Transpose Conv ReduceMean ReduceMean Sigmoid Slice Mul Concat Mul Add Pad Conv Softmax Transpose");
}

static void shared_result(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[1] = linear(b, x, 9, 9);
    outputs[0] = hs_emit_unary(b, HS_RELU, hs_emit_with_number(b, HS_MUL, outputs[1], 3));
}

START_TEST(a_result_that_is_needed_elsewhere_is_not_fused)
{
    assert_compiles_to((hs_test_model){.input = SHAPE(4, 9), .output_count = 2, .build = shared_result},
                       "MatMul Mul Relu");
}

static void linear_and_norm(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = batch_norm(b, linear(b, x, 9, 9), 9);
}

START_TEST(batch_norm_folds_into_a_product_only_when_its_channels_are_the_columns)
{
    assert_compiles_to((hs_test_model){.input = SHAPE(9, 9), .output_count = 1, .build = linear_and_norm},
                       "MatMul+bias");
    assert_compiles_to((hs_test_model){.input = SHAPE(2, 9, 9), .output_count = 1, .build = linear_and_norm},
                       "MatMul Mul Add");
}

static double erf_divisor;

static void feed_forward(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *y = hs_emit_binary(b, HS_ADD, hs_random_weights(b, SHAPE(20)), linear(b, x, 9, 20));
    hs_value *gate = hs_emit_unary(b, HS_ERF, hs_emit_with_number(b, HS_DIV, y, erf_divisor));

    y = hs_emit_with_number(b, HS_MUL, hs_emit_binary(b, HS_MUL, y, hs_emit_with_number(b, HS_ADD, gate, 1)),
                            0.5);
    outputs[0] = hs_emit_binary(b, HS_ADD, linear(b, y, 20, 9), x);
}

START_TEST(gelu_is_raised_and_a_near_miss_is_not)
{
    erf_divisor = M_SQRT2;
    assert_compiles_to((hs_test_model){.input = SHAPE(2, 5, 9), .output_count = 1, .build = feed_forward},
                       "MatMul+bias+Gelu MatMul+residual");
    erf_divisor = 1.41;
    assert_compiles_to((hs_test_model){.input = SHAPE(2, 5, 9), .output_count = 1, .build = feed_forward},
                       "MatMul+bias Div Erf Add Mul Mul MatMul+residual");
}

static void gated_activations(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *cubic = hs_emit_with_number(b, HS_MUL, hs_emit_with_number(b, HS_POW, x, 3), 0.044715);
    hs_value *inner = hs_emit_with_number(b, HS_MUL, hs_emit_binary(b, HS_ADD, x, cubic), sqrt(M_2_PI));
    hs_value *relu6 = hs_emit_with_number(b, HS_MINIMUM,
                                          hs_emit_unary(b, HS_RELU, hs_emit_with_number(b, HS_ADD, x, 3)), 6);
    hs_value *half = hs_emit_with_number(b, HS_MUL, x, 0.5);

    outputs[0] =
        hs_emit_binary(b, HS_MUL, half, hs_emit_with_number(b, HS_ADD, hs_emit_unary(b, HS_TANH, inner), 1));
    outputs[1] = hs_emit_binary(b, HS_MUL, hs_emit_unary(b, HS_SIGMOID, x), x);
    outputs[2] = hs_emit_binary(b, HS_MUL, x, hs_emit_with_number(b, HS_DIV, relu6, 6));
}

START_TEST(other_gated_activations_are_raised)
{
    assert_compiles_to((hs_test_model){.input = SHAPE(3, 50), .output_count = 3, .build = gated_activations},
                       "GeluTanh Silu HardSwish");
}

static int64_t variance_axis;

static void spelled_out_norm(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *centred = hs_emit_binary(b, HS_SUB, x, mean_over(b, x, -1));
    hs_value *variance = mean_over(b, hs_emit_with_number(b, HS_POW, centred, 2), variance_axis);

    x = hs_emit_binary(b, HS_DIV, centred,
                       hs_emit_unary(b, HS_SQRT, hs_emit_with_number(b, HS_ADD, variance, 0.01)));
    x = hs_emit_binary(b, HS_MUL, x, hs_random_weights(b, SHAPE(9)));
    outputs[0] = hs_emit_binary(b, HS_ADD, x, hs_random_weights(b, SHAPE(1, 9)));
}

START_TEST(layer_norm_is_raised_and_a_near_miss_is_not)
{
    variance_axis = 2;
    assert_compiles_to((hs_test_model){.input = SHAPE(2, 9, 9), .output_count = 1, .build = spelled_out_norm},
                       "LayerNormalization");
    variance_axis = 1;
    assert_compiles_to((hs_test_model){.input = SHAPE(2, 9, 9), .output_count = 1, .build = spelled_out_norm},
                       "ReduceMean Sub Mul ReduceMean Add Sqrt Div Mul Add");
}

static void half_precision(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *weights = hs_emit_cast(b, hs_random_weights(b, SHAPE(9, 5)), HS_F16);

    x = hs_emit_cast(b, x, HS_F16);
    outputs[0] = hs_emit_unary(b, HS_RELU, hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, weights));
    outputs[1] = hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, x);
}

START_TEST(half_precision_is_computed_wide_and_rounded_where_the_model_says)
{
    assert_compiles_to((hs_test_model){.input = SHAPE(4, 9), .output_count = 2, .build = half_precision},
                       "Cast Cast MatMul+Relu Cast Transpose");
}

static void awkward_outputs(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *y = hs_emit_unary(b, HS_EXP, x);

    outputs[0] = hs_emit_unary(b, HS_SIGMOID, y);
    outputs[1] = outputs[2] = y;
    outputs[3] = hs_emit_scalar(b, HS_I64, 7);
    outputs[4] = x;
    outputs[5] = hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){0}, y);
    outputs[6] = hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){0}, hs_emit_unary(b, HS_NEG, y));
    outputs[7] = hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = 2}, y);
}

START_TEST(outputs_keep_their_positions)
{
    assert_compiles_to((hs_test_model){.input = SHAPE(2, 9), .output_count = 8, .build = awkward_outputs},
                       "Exp Sigmoid Neg Copy Copy Copy Copy Copy");
    assert_compiles_to((hs_test_model){.input = SHAPE(0, 9), .output_count = 8, .build = awkward_outputs},
                       "Copy Copy");
}

Suite *hs_pass_suite(void)
{
    return HS_SUITE(
        "passes", a_residual_block_is_two_convolutions, images_stay_channels_last_between_convolutions,
        a_result_that_is_needed_elsewhere_is_not_fused,
        batch_norm_folds_into_a_product_only_when_its_channels_are_the_columns,
        gelu_is_raised_and_a_near_miss_is_not, other_gated_activations_are_raised,
        layer_norm_is_raised_and_a_near_miss_is_not,
        half_precision_is_computed_wide_and_rounded_where_the_model_says, outputs_keep_their_positions);
}
