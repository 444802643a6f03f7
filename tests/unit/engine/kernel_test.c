/* kernel_test.c - every fast kernel against its op's reference, on awkward sizes, at each instruction set
 * that this CPU has. */
#include <math.h>

#include "engine/kernels/separable.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/ragged.h"
#include "engine/ops/strided.h"
#include "engine/ops/suppress.h"
#include "engine/ops/window.h"
#include "tests/unit/engine/kernel_check.h"

static hs_tensor with_specials(hs_tensor tensor)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0};

    for (size_t i = 0; hs_dtype_is_float(tensor.dtype) && i < HS_COUNT_OF(specials); i++)
        if (hs_random_below(2))
            hs_store_real(tensor.dtype, tensor.data, hs_random_below(hs_shape_count(&tensor.shape)),
                          specials[i]);
    return tensor;
}

static hs_tensor ints(const int64_t *values, int count)
{
    const size_t bytes = (size_t)count * sizeof *values;

    return (hs_tensor){.dtype = HS_I64, .shape = {1, {count}}, .data = memcpy(guarded(bytes), values, bytes)};
}

/* Adds a bias and a residual, or not, to the two inputs in `in`. */
static void check_with_epilogue(const hs_kernel *kernel, const hs_op *op, const void *attrs, hs_tensor *in,
                                unsigned constants)
{
    const hs_shape shape = result_of(op, attrs, in, 2).shape;

    if (in[1].shape.rank > 1 && hs_random_below(2))
        in[HS_BIAS_INPUT] = noise(HS_F32, SHAPE(shape.dims[shape.rank - 1]));
    if (hs_random_below(2))
        in[HS_RESIDUAL_INPUT] = noise(HS_F32, shape);
    check(kernel, op, attrs, in, HS_EPILOGUE_INPUTS, constants, 2e-5);
}

START_TEST(unary_ops)
{
    static const double scales[] = {1e-6, 0.01, 0.2, 1, 4, 44.35, 1e6};

    for (hs_unary kind = 0; kind < HS_UNARY_COUNT; kind++) {
        for (size_t round = 0; hs_isas[0].unary->of[kind] && round < 4 * HS_COUNT_OF(scales); round++) {
            const hs_tensor x = noise(HS_F32, SHAPE(round % 2 ? AWKWARD + 16 : 20011));
            const double scale = scales[round / 4];

            for (size_t i = 0; i < hs_shape_count(&x.shape); i++)
                ((float *)x.data)[i] *= (float)scale;
            with_specials(x);
            check(&hs_kernel_unary, &hs_unary_ops[kind], &(hs_unary_attrs){.alpha = -0.3f, .beta = 0.6f}, &x,
                  1, 0, 2e-6);
        }
    }
}

START_TEST(unary_ops_of_other_types)
{
    for (hs_unary kind = 0; kind < HS_UNARY_COUNT; kind++) {
        for (hs_dtype dtype = 0; dtype < HS_DTYPE_COUNT; dtype++) {
            if (!hs_isas[0].map->unary[kind][dtype])
                continue;

            const hs_tensor x = with_specials(noise(dtype, SHAPE(1003)));

            if (dtype != HS_F64)
                hs_store_int(dtype, x.data, 7, -(int64_t)hs_dtype_most(dtype) - 1);
            check(&hs_kernel_map, &hs_unary_ops[kind], &(hs_unary_attrs){0}, &x, 1, 0, 0);
        }
    }
}

/* Drops leading axes, and shrinks others to 1. */
static hs_shape broadcast_from(hs_shape shape)
{
    const int dropped = hs_random_below(2) ? 0 : (int)hs_random_below((size_t)shape.rank + 1);
    const size_t one_in = (size_t)PICK(1, 2, 100);
    hs_shape smaller = {.rank = shape.rank - dropped};

    for (int axis = 0; axis < smaller.rank; axis++)
        smaller.dims[axis] = hs_random_below(one_in) ? shape.dims[dropped + axis] : 1;
    return smaller;
}

/* The C library's FP32 power may be one step off the reference's, which is rounded from double. */
static double map_tolerance(const hs_op *op, hs_dtype dtype)
{
    static const double steps[HS_DTYPE_COUNT] = {[HS_F16] = 0x1p-10, [HS_BF16] = 0x1p-7, [HS_F32] = 0x1p-23};

    return op == &hs_binary_ops[HS_POW] ? steps[dtype] : 0;
}

static void check_map(const hs_op *op, const void *attrs, const hs_tensor *in, int count)
{
    if (hs_divides_integers(&(hs_call){.op = op, .in = in}))
        for (size_t i = 0; i < hs_shape_count(&in[1].shape); i++)
            if (hs_load_int(in[1].dtype, in[1].data, i) == 0)
                hs_store_int(in[1].dtype, in[1].data, i, 3);
    check(&hs_kernel_map, op, attrs, in, count, 0, map_tolerance(op, in[0].dtype));
}

static void check_broadcasting(const hs_op *op, const void *attrs, const hs_dtype *dtypes, int count)
{
    for (int round = 0; round < 12; round++) {
        const hs_shape shape = round == 0 ? SHAPE(61, 601) : random_shape((int)hs_random_below(5));
        hs_tensor in[3] = {0};

        for (int i = 0; i < count; i++)
            in[i] = with_specials(noise(dtypes[i], broadcast_from(shape)));
        check_map(op, attrs, in, count);
    }
}

START_TEST(binary_ops_casts_and_where_broadcast_in_every_type)
{
    for (hs_dtype dtype = HS_BOOL; dtype < HS_DTYPE_COUNT; dtype++) {
        for (hs_binary kind = 0; kind < HS_BINARY_COUNT; kind++)
            if (hs_binary_ops[kind].dtypes & HS_BIT(dtype))
                check_broadcasting(&hs_binary_ops[kind], NULL, (hs_dtype[]){dtype, dtype}, 2);
        for (hs_dtype to = HS_BOOL; to < HS_DTYPE_COUNT; to++)
            check_broadcasting(&hs_op_cast, &(hs_cast_attrs){.to = to}, &dtype, 1);
        check_broadcasting(&hs_op_where, NULL, (hs_dtype[]){HS_BOOL, dtype, dtype}, 3);
    }
}

START_TEST(one_element_may_be_on_either_side_at_any_rank)
{
    const hs_shape lone[] = {{0}, SHAPE(1), SHAPE(1, 1), SHAPE(1, 1, 1, 1, 1, 1, 1, 1)};

    for (hs_dtype dtype = HS_BOOL; dtype < HS_DTYPE_COUNT; dtype++) {
        for (const hs_op *op = hs_binary_ops; op < hs_binary_ops + HS_BINARY_COUNT; op++) {
            for (size_t round = 0; op->dtypes & HS_BIT(dtype) && round < 3 * HS_COUNT_OF(lone); round++) {
                const hs_shape one = lone[round / 3], row = SHAPE(AWKWARD);
                const hs_tensor in[] = {with_specials(noise(dtype, round % 3 == 0 ? row : one)),
                                        with_specials(noise(dtype, round % 3 == 1 ? row : one))};

                check_map(op, NULL, in, 2);
            }
        }
    }
}

/* Values at and beside the limits of each type, and the points where narrow floats round the other way. */
static hs_tensor edges(hs_dtype dtype, bool as_column)
{
    static const double points[] = {0,         0x1p-149, 0x1p-134, 0x1p-25,    0x1p-14,  1,
                                    0x1.002p0, 0x1.01p0, 7,        15,         31,       63,
                                    0x1p7,     0x1p8,    0x1p15,   65520,      0x1p16,   0x1p31,
                                    0x1p32,    0x1p63,   0x1p64,   0x1.ffp127, INFINITY, NAN};
    const int64_t count = 6 * HS_COUNT_OF(points);
    const hs_tensor x = noise(dtype, as_column ? SHAPE(count, 1) : SHAPE(count));

    for (size_t i = 0; i < (size_t)count; i++) {
        const double point = i % 2 ? points[i / 6] : -points[i / 6], side = (double)(i % 3) - 1;

        hs_store_real(dtype, x.data, i,
                      hs_dtype_is_float(dtype) ? point * (1 + side * (dtype == HS_F64 ? 0x1p-52 : 0x1p-23))
                                               : point + side);
    }
    return x;
}

START_TEST(binary_ops_and_casts_agree_at_the_edges_of_each_type)
{
    for (hs_dtype dtype = HS_BOOL; dtype < HS_DTYPE_COUNT; dtype++) {
        for (const hs_op *op = hs_binary_ops; op < hs_binary_ops + HS_BINARY_COUNT; op++)
            if (op->dtypes & HS_BIT(dtype))
                check_map(op, NULL, (hs_tensor[]){edges(dtype, true), edges(dtype, false)}, 2);
        for (hs_dtype to = HS_BOOL; to < HS_DTYPE_COUNT; to++)
            check_map(&hs_op_cast, &(hs_cast_attrs){.to = to}, (hs_tensor[]){edges(dtype, false)}, 1);
    }
}

START_TEST(every_narrow_float_survives_a_cast)
{
    for (int round = 0; round < 6; round++) {
        const hs_tensor x = noise(round % 2 ? HS_F16 : HS_BF16, SHAPE(1 << 16));

        for (size_t bits = 0; bits < 1 << 16; bits++)
            ((uint16_t *)x.data)[bits] = (uint16_t)bits;
        check_map(&hs_op_cast, &(hs_cast_attrs){.to = HS_F16 + round / 2}, &x, 1);
    }
}

/* One element at a time, so that the tolerance is relative to each result, however small. */
START_TEST(logarithms_and_sines_keep_their_digits_at_any_size)
{
    static const hs_unary kinds[] = {HS_LOG,  HS_LOG1P, HS_EXPM1, HS_SIN,   HS_COS,  HS_ASIN, HS_ACOS,
                                     HS_ATAN, HS_ACOSH, HS_ROUND, HS_FLOOR, HS_CEIL, HS_SIGN};

    for (size_t k = 0; k < HS_COUNT_OF(kinds); k++) {
        for (int exponent = -150; exponent < 128; exponent++) {
            const hs_tensor x = noise(HS_F32, SHAPE(1));

            *(float *)x.data = ldexpf(*(float *)x.data, exponent);
            check(&hs_kernel_unary, &hs_unary_ops[kinds[k]], &(hs_unary_attrs){0}, &x, 1, 0, 1e-6);
        }
    }
}

START_TEST(remainders_are_exact_at_any_quotient)
{
    for (int exponent = -30; exponent < 40; exponent++) {
        const hs_tensor in[] = {noise(HS_F32, SHAPE(300)), noise(HS_F32, SHAPE(300))};
        float *a = in[0].data;

        /* Half are next to a whole multiple of their divisor. */
        for (size_t i = 0; i < 300; i++)
            a[i] = i % 2 ? ldexpf(a[i], exponent) : rintf(ldexpf(a[i], exponent)) * ((float *)in[1].data)[i];
        check(&hs_kernel_map, &hs_binary_ops[exponent % 2 ? HS_MOD : HS_REM], NULL, in, 2, 0, 0);
    }
}

START_TEST(a_comparison_with_one_element_is_vectorised)
{
    const hs_tensor in[] = {noise(HS_I64, SHAPE(2048)), noise(HS_I64, SHAPE(1, 1))};
    const hs_tensor result = result_of(&hs_binary_ops[HS_LESS_OR_EQUAL], NULL, in, 2);

    ck_assert(result.dtype == HS_BOOL && hs_shape_equal(&result.shape, &SHAPE(1, 2048)));
    check(&hs_kernel_map, &hs_binary_ops[HS_LESS_OR_EQUAL], NULL, in, 2, 0, 0);
}

static hs_dtype any_width(void)
{
    return PICK(HS_U8, HS_I16, HS_F32, HS_F32, HS_I32, HS_I64);
}

START_TEST(transposes)
{
    for (int round = 0; round < 300; round++) {
        const hs_tensor x =
            noise(any_width(), round < 20 ? SHAPE(3, 150, 131) : random_shape((int)hs_random_below(6)));
        hs_transpose_attrs attrs = {hs_first_axes(x.shape.rank)};

        for (int i = 1; i < x.shape.rank; i++) {
            const size_t other = hs_random_below((size_t)i + 1);

            attrs.perm.at[i] = attrs.perm.at[other];
            attrs.perm.at[other] = i;
        }
        check(&hs_kernel_strided, &hs_op_transpose, &attrs, &x, 1, 0, 0);
    }
}

START_TEST(slices_and_expansions)
{
    for (int round = 0; round < 200; round++) {
        const hs_shape shape = random_shape((int)hs_random_below(4) + 1);
        int64_t starts[4], ends[4], steps[4];

        for (int axis = 0; axis < shape.rank; axis++) {
            steps[axis] = PICK(1, 1, 1, 2, -1, -3, INT64_MAX, INT64_MIN);
            starts[axis] = (int64_t)hs_random_below((size_t)shape.dims[axis]);
            ends[axis] = steps[axis] > 0 ? PICK(INT64_MAX, starts[axis] + 3) : INT64_MIN;
        }

        const hs_tensor in[] = {noise(any_width(), shape),
                                ints(starts, shape.rank),
                                ints(ends, shape.rank),
                                {0},
                                ints(steps, shape.rank)};

        check(&hs_kernel_strided, &hs_op_slice, NULL, in, 5, 0, 0);
        check(&hs_kernel_strided, &hs_op_expand, NULL,
              (hs_tensor[]){noise(any_width(), broadcast_from(shape)), ints(shape.dims, shape.rank)}, 2, 0,
              0);
    }
}

static hs_tensor shifted(hs_tensor tensor, float scale, float shift)
{
    for (size_t i = 0; i < hs_shape_count(&tensor.shape); i++)
        ((float *)tensor.data)[i] = ((float *)tensor.data)[i] * scale + shift;
    return tensor;
}

/* Now and then one axis is long enough to be summed in pieces. */
static hs_shape axis_test_shape(int round)
{
    return round % 20 == 0   ? SHAPE(3, 9001)
           : round % 20 == 1 ? SHAPE(2, 700, 19)
                             : random_shape((int)hs_random_below(4) + 1);
}

START_TEST(reductions)
{
    for (int round = 0; round < 500; round++) {
        const hs_reduction kind = hs_random_below(HS_REDUCTION_COUNT);
        hs_tensor x = shifted(noise(HS_F32, axis_test_shape(round)), kind == HS_REDUCE_PROD ? 0.01f : 1, 1);
        hs_reduce_attrs attrs = {0};

        for (int axis = (int)hs_random_below((size_t)x.shape.rank); axis < x.shape.rank; axis++) {
            attrs.axes.at[attrs.axes.count++] = axis;
            axis += (int)hs_random_below(3);
        }
        x = round % 3 == 0 ? with_specials(x) : x;
        check(&hs_kernel_reduce, &hs_reduce_ops[kind], &attrs, &x, 1, 0, 2e-5);
    }
}

START_TEST(reductions_of_other_types)
{
    for (int round = 0; round < 300; round++) {
        const hs_dtype dtype = PICK(HS_BOOL, HS_U8, HS_I8, HS_U16, HS_I32, HS_I64, HS_U64, HS_F64);
        const hs_reduction kind =
            PICK(HS_REDUCE_MAX, HS_REDUCE_MIN,
                 dtype == HS_BOOL ? HS_REDUCE_MAX : PICK(HS_REDUCE_SUM, HS_REDUCE_PROD));
        const hs_tensor x =
            with_specials(noise(dtype, round % 20 == 2 ? SHAPE(2, 900, 3) : axis_test_shape(round)));
        hs_reduce_attrs attrs = {0};

        for (int axis = 0; axis < x.shape.rank; axis++)
            if (hs_random_below(2))
                attrs.axes.at[attrs.axes.count++] = axis;
        check(&hs_kernel_reduce, &hs_reduce_ops[kind], &attrs, &x, 1, 0, 1e-12);
    }
}

static hs_tensor with_ties(hs_tensor tensor, float steps)
{
    for (size_t i = 0; i < hs_shape_count(&tensor.shape); i++)
        ((float *)tensor.data)[i] = roundf(((float *)tensor.data)[i] * steps);
    return tensor;
}

START_TEST(arg_extremes)
{
    for (int round = 0; round < 600; round++) {
        const hs_tensor x = with_ties(noise(HS_F32, axis_test_shape(round)), (float)PICK(0, 2, 30, 5000));
        const hs_arg_attrs attrs = {.axis = (int64_t)hs_random_below((size_t)x.shape.rank),
                                    .last_of_ties = hs_random_below(2),
                                    .nan_wins = hs_random_below(2)};

        check(&hs_kernel_arg, hs_random_below(2) ? &hs_op_arg_max : &hs_op_arg_min, &attrs,
              (hs_tensor[]){round % 3 == 0 ? with_specials(x) : x}, 1, 0, 0);
    }
}

/* Corners on a coarse grid make many overlaps exactly equal to the limit. */
START_TEST(suppressions)
{
    for (int round = 0; round < 100; round++) {
        const int64_t count = 3 * AWKWARD;
        const hs_tensor in[] = {
            with_specials(with_ties(noise(HS_F32, SHAPE(2, count, 4)), (float)PICK(2, 50))),
            with_specials(noise(HS_F32, SHAPE(2, 2, count))), ints(&(int64_t){AWKWARD}, 1),
            shifted(noise(HS_F32, SHAPE(1)), 0, (float)PICK(0, 1, 2, 3, 6) / 6)};

        check(&hs_kernel_suppress, &hs_op_suppress, &(hs_suppress_attrs){hs_random_below(2)}, in, 4, 0, 0);
    }
}

START_TEST(softmaxes)
{
    for (int round = 0; round < 600; round++) {
        hs_tensor x =
            shifted(noise(HS_F32, axis_test_shape(round)), (float)PICK(1, 10, 1000), (float)PICK(0, -10000));

        x = round % 3 == 0 ? with_specials(x) : x;
        check(&hs_kernel_softmax, hs_random_below(2) ? &hs_op_softmax : &hs_op_log_softmax,
              &(hs_axis_attrs){-1 - (int64_t)hs_random_below((size_t)x.shape.rank)}, &x, 1, 0, 2e-6);
    }
}

START_TEST(safe_softmaxes)
{
    for (int round = 0; round < 200; round++) {
        hs_tensor x = noise(HS_F32, axis_test_shape(round));
        const size_t masked = hs_random_below(hs_shape_count(&x.shape) + 1);

        for (size_t i = 0; i < masked; i++)
            ((float *)x.data)[i] = -INFINITY;
        x = round % 3 == 0 ? with_specials(x) : x;
        check(&hs_kernel_softmax, &hs_op_safe_softmax,
              &(hs_safe_softmax_attrs){.axis = -1, .guard = PICK(HS_ZERO_IF_MASKED, HS_ZERO_IF_NAN)}, &x, 1,
              0, 2e-6);
    }
}

START_TEST(layer_norms)
{
    for (int round = 0; round < 200; round++) {
        hs_tensor in[3] = {shifted(noise(HS_F32, axis_test_shape(round)), 1, (float)PICK(0, 10))};
        const hs_norm_attrs attrs = {.axis = (int64_t)hs_random_below((size_t)in[0].shape.rank),
                                     .epsilon = 1e-2f};

        for (int i = 1; i <= 2; i++)
            if (hs_random_below(3))
                in[i] =
                    noise(HS_F32, SHAPE((int64_t)hs_span(&in[0].shape, (int)attrs.axis, in[0].shape.rank)));
        check(&hs_kernel_layer_norm, round % 3 ? &hs_op_layer_norm : &hs_op_rms_norm, &attrs, in, 3, 0, 2e-5);
    }
}

static hs_shape matrices(const hs_shape *batch, int64_t rows, int64_t columns)
{
    hs_shape shape = broadcast_from(*batch);

    shape.dims[shape.rank++] = rows;
    shape.dims[shape.rank++] = columns;
    return shape;
}

START_TEST(matrix_products)
{
    for (int round = 0; round < 400; round++) {
        /* Every tile's size, then several blocks of rows, then several slices of the depth. */
        const int64_t m = round < 36 ? round % 6 + 1 : round % 10 == 0 ? PICK(193, 410) : AWKWARD;
        const int64_t n = round < 36 ? round / 6 * 12 + 3 : round % 10 == 1 ? PICK(129, 144, 200) : AWKWARD;
        const int64_t k = round % 10 == 2 ? PICK(513, 1100) : AWKWARD;
        const hs_shape batch = round < 36 || round % 10 < 3 ? (hs_shape){0} : SHAPE(PICK(1, 2), PICK(1, 3));
        const hs_matmul_attrs attrs = {.activation = random_activation(), .transpose_b = hs_random_below(2)};
        hs_tensor in[HS_EPILOGUE_INPUTS] = {
            noise(HS_F32, round % 20 == 19 ? SHAPE(k) : matrices(&batch, m, k)),
            noise(HS_F32, round % 20 == 18    ? SHAPE(k)
                          : attrs.transpose_b ? matrices(&batch, n, k)
                                              : matrices(&batch, k, n)),
        };

        check_with_epilogue(&hs_kernel_matmul, &hs_op_matmul, &attrs, in,
                            (unsigned)PICK(0, HS_BIT(HS_WEIGHTS_INPUT)));
    }
}

static void check_conv(const hs_kernel *kernel, int64_t groups, int64_t depth, int64_t filters,
                       unsigned constants)
{
    hs_window_attrs attrs = {.activation = random_activation(), .groups = groups};
    const hs_shape x = random_window(&attrs, groups * depth);
    hs_shape weights = {x.rank, {groups * filters, depth}};

    memcpy(weights.dims + 2, attrs.size.at, (size_t)attrs.size.count * sizeof *weights.dims);
    if (kernel == &hs_kernel_stencil && hs_is_plain_depthwise(&attrs, &weights))
        kernel = &hs_kernel_separable;
    /* Where the pads are much of the window, another kernel may leave them out. */
    if (kernel == &hs_kernel_conv && constants)
        kernel = NULL;
    check_with_epilogue(kernel, &hs_op_conv, &attrs,
                        (hs_tensor[HS_EPILOGUE_INPUTS]){noise(HS_F32, x), noise(HS_F32, weights)}, constants);
}

START_TEST(convolutions)
{
    const unsigned packed = HS_BIT(HS_WEIGHTS_INPUT);

    for (int round = 0; round < 150; round++) {
        check_conv(&hs_kernel_conv, PICK(1, 1, 2, 3), PICK(1, 3, 4, 17), PICK(2, 5, 16, 33, 70),
                   round % 3 ? packed : 0);
        check_conv(&hs_kernel_stencil, AWKWARD, 1, 1, packed);
    }
    for (int round = 0; round < 15; round++) {
        check_conv(&hs_kernel_conv, 1, PICK(190, 530), 5, packed);
        check_conv(&hs_kernel_conv, 9, 1, 1, 0);
        check_conv(&hs_kernel_conv, PICK(1, 2), PICK(32, 45, 530), PICK(1, 2, 4), round % 2 ? packed : 0);
    }
}

START_TEST(winograd_convolutions)
{
    for (int round = 0; round < 16; round++) {
        const hs_window_attrs attrs = {.activation = random_activation(),
                                       .groups = 1,
                                       .size = {2, {3, 3}},
                                       .strides = {2, {1, 1}},
                                       .dilations = {2, {1, 1}},
                                       .pads_before = {2, {PICK(0, 1, 2), PICK(0, 1)}},
                                       .pads_after = {2, {PICK(0, 1), PICK(0, 1, 3)}}};
        const int64_t depth = PICK(32, 33, 47), filters = PICK(32, 35, 70);
        hs_tensor in[HS_EPILOGUE_INPUTS] = {
            noise(HS_F32, round % 2 ? SHAPE(1, 23 + round % 4, 24 + round / 4, depth)
                                    : SHAPE(4, 11 + round / 4, 13, depth)),
            noise(HS_F32, SHAPE(filters, depth, 3, 3)),
        };

        check_with_epilogue(&hs_kernel_winograd, &hs_op_conv, &attrs, in, HS_BIT(HS_WEIGHTS_INPUT));
    }
}

/* Small images, then layers with many filters; the last has several blocks of tiles. The sums are of one size
 * at any depth, or Clip would hide how large they were. */
START_TEST(wide_winograd_convolutions)
{
    static const int64_t sizes[][5] = {{1, 7, 7, 32, 35},   {1, 8, 8, 47, 32},  {2, 7, 11, 33, 70},
                                       {1, 14, 13, 64, 48}, {3, 4, 16, 49, 33}, {1, 7, 8, 520, 37},
                                       {1, 15, 16, 530, 32}};

    for (size_t round = 0; round < 2 * HS_COUNT_OF(sizes); round++) {
        const int64_t *size = sizes[round / 2], top = PICK(0, 1, 2), left = PICK(0, 1, 2);
        const hs_window_attrs attrs = {.activation = random_activation(),
                                       .groups = 1,
                                       .size = {2, {3, 3}},
                                       .strides = {2, {1, 1}},
                                       .dilations = {2, {1, 1}},
                                       .pads_before = {2, {top, left}},
                                       .pads_after = {2, {2 - top, 2 - left}}};
        hs_tensor in[HS_EPILOGUE_INPUTS] = {
            noise(HS_F32, SHAPE(size[0], size[1], size[2], size[3])),
            shifted(noise(HS_F32, SHAPE(size[4], size[3], 3, 3)), sqrtf(32 / (float)size[3]), 0)};

        check_with_epilogue(&hs_kernel_winograd_wide, &hs_op_conv, &attrs, in, HS_BIT(HS_WEIGHTS_INPUT));
    }
}

START_TEST(depthwise_convolutions_by_rows)
{
    for (int round = 0; round < 150; round++) {
        const int64_t depth = round < 90 ? 1 : PICK(4, 8, 16),
                      groups = depth == 1 ? PICK(16, 17, 24, 32, 47) : PICK(4, 5, 7);
        const int64_t channels = groups * depth, height = PICK(1, 3, 5),
                      width = depth == 1 ? round % 3 * 2 + 3 : 3;
        const hs_window_attrs attrs = {.activation = random_activation(),
                                       .groups = groups,
                                       .size = {2, {height, width}},
                                       .strides = {2, {PICK(1, 2, 3), round / 3 % 2 + 1}},
                                       .dilations = {2, {1, 1}},
                                       .pads_before = {2, {PICK(0, 1, 6), PICK(0, width / 2, 9)}},
                                       .pads_after = {2, {PICK(0, 1, 6), PICK(0, width / 2, 9)}}};
        hs_tensor in[HS_EPILOGUE_INPUTS] = {
            noise(HS_F32,
                  SHAPE(PICK(1, 2), height + PICK(0, 4), width + (int64_t)hs_random_below(20), channels)),
            noise(HS_F32, SHAPE(channels, depth, height, width))};

        check_with_epilogue(&hs_kernel_separable, &hs_op_conv, &attrs, in, HS_BIT(HS_WEIGHTS_INPUT));
    }
}

START_TEST(pools)
{
    for (int round = 0; round < 300; round++) {
        hs_window_attrs attrs = {.ceil_mode = hs_random_below(2), .count_pads = hs_random_below(2)};
        const hs_tensor x = with_specials(noise(HS_F32, random_window(&attrs, AWKWARD)));

        check(&hs_kernel_stencil, round % 2 ? &hs_op_max_pool : &hs_op_average_pool, &attrs, &x, 1, 0,
              round % 2 ? 0 : 2e-6);
    }
}

START_TEST(ragged_attentions)
{
    for (int round = 0; round < 60; round++) {
        const int64_t sequences = PICK(1, 2, 4), size = PICK(1, 5, 16, 32, 33, 64);
        const hs_tensor offsets = noise(HS_I32, SHAPE(sequences + 1));
        hs_ragged_attention_attrs attrs = {
            .heads = PICK(1, 3), .longest = 1, .scale = 0.3f, .has_first_queries_only = round % 4 == 0};
        int32_t *at = offsets.data;

        at[0] = 0;
        for (int i = 0; i < sequences; i++) {
            const int64_t length = hs_random_below(8) == 0 ? 0 : AWKWARD;

            attrs.longest = HS_MAX(attrs.longest, length);
            at[i + 1] = at[i] + (int32_t)length;
        }

        const int64_t rows = HS_MAX(at[sequences], 1), width = attrs.heads * size;
        const hs_tensor in[] = {noise(HS_F32, SHAPE(attrs.has_first_queries_only ? sequences : rows, width)),
                                noise(HS_F32, SHAPE(rows, width)), noise(HS_F32, SHAPE(rows, width)), offsets,
                                noise(HS_F32, SHAPE(attrs.heads, 2 * attrs.longest - 1))};

        check(&hs_kernel_ragged_attention, &hs_op_ragged_attention, &attrs, in, round % 3 ? 4 : 5, 0, 2e-5);
    }
}

static hs_tensor row_count(int64_t rows)
{
    const hs_tensor count = noise(HS_I32, (hs_shape){0});

    *(int32_t *)count.data = (int32_t)rows;
    return count;
}

/* Each instruction set has its own choice of kernel for these. */
START_TEST(ragged_products)
{
    for (int round = 0; round < 24; round++) {
        const int64_t rows = PICK(1, 31, 32, 33, 47, 81, 136), depth = PICK(7, 96, 97, 98, 512, 515);
        const int64_t columns = depth > 100 ? 96 : PICK(3, 64, 192);
        const hs_tensor in[] = {noise(HS_F32, SHAPE(rows, depth)), noise(HS_F32, SHAPE(columns, depth)),
                                round % 3 ? noise(HS_F32, SHAPE(columns)) : (hs_tensor){0},
                                round % 2 ? noise(HS_F32, SHAPE(rows, columns)) : (hs_tensor){0},
                                row_count(rows)};
        float *a = in[0].data;

        /* Rows that cannot be paired, among those that can. */
        for (int i = 0; i < 4 && rows > 1; i++) {
            float *row = a + hs_random_below((size_t)rows) * (size_t)depth;

            if (i % 2)
                memset(row, 0, (size_t)depth * sizeof *row);
            else
                row[hs_random_below((size_t)depth)] = i ? NAN : INFINITY;
        }
        check(NULL, &hs_op_ragged_matmul,
              &(hs_matmul_attrs){.activation = random_activation(), .transpose_b = true}, in, HS_COUNT_OF(in),
              HS_BIT(HS_WEIGHTS_INPUT), 1e-5);
    }
}

/* Winograd's inner product would lose most of its digits on these, if it were applied as it is. */
START_TEST(ragged_products_of_unlike_sizes)
{
    enum {
        ROWS = 40,
        DEPTH = 96,
        COLUMNS = 128
    };
    const struct {
        float a, b;
        size_t period; /* of the positions in the depth that are scaled */
    } scales[] = {{1e6f, 1, 1},
                  {1e-6f, 1, 1},
                  {1e25f, 1, 1},
                  {1e-25f, 1, 1},
                  {1, 1e20f, 1},
                  {1, 1e-20f, 1},
                  {1e4f, 1e-4f, DEPTH / 3},
                  {1e-4f, 1e4f, DEPTH / 3},
                  {1e6f, 1e-6f, DEPTH},
                  {1e-6f, 1e6f, DEPTH}};

    for (size_t i = 0; i < HS_COUNT_OF(scales); i++) {
        const hs_tensor in[] = {noise(HS_F32, SHAPE(ROWS, DEPTH)),
                                noise(HS_F32, SHAPE(COLUMNS, DEPTH)),
                                {0},
                                {0},
                                row_count(ROWS)};

        for (size_t at = 0; at < (size_t)ROWS * DEPTH; at += scales[i].period)
            ((float *)in[0].data)[at] *= scales[i].a;
        for (size_t at = 0; at < (size_t)COLUMNS * DEPTH; at += scales[i].period)
            ((float *)in[1].data)[at] *= scales[i].b;
        check(NULL, &hs_op_ragged_matmul, &(hs_matmul_attrs){.transpose_b = true}, in, HS_COUNT_OF(in),
              HS_BIT(HS_WEIGHTS_INPUT), 3e-6);
    }
}

START_TEST(what_no_fast_kernel_takes_goes_to_the_reference)
{
    check(&hs_kernel_reference, &hs_unary_ops[HS_GELU], &(hs_unary_attrs){0},
          (hs_tensor[]){noise(HS_F16, SHAPE(9))}, 1, 0, 0);
    check(&hs_kernel_reference, &hs_reduce_ops[HS_REDUCE_SUM], &(hs_reduce_attrs){{2, {0, 2}}},
          (hs_tensor[]){noise(HS_F16, SHAPE(2, 3, 4))}, 1, 0, 0);
    check(&hs_kernel_reference, &hs_op_matmul, &(hs_matmul_attrs){0},
          (hs_tensor[]){noise(HS_F32, SHAPE(2, 0)), noise(HS_F32, SHAPE(0, 3))}, 2, 0, 0);
}

Suite *hs_kernel_suite(void)
{
    return HS_SUITE(
        "kernels", unary_ops, unary_ops_of_other_types, remainders_are_exact_at_any_quotient,
        binary_ops_casts_and_where_broadcast_in_every_type, one_element_may_be_on_either_side_at_any_rank,
        binary_ops_and_casts_agree_at_the_edges_of_each_type, every_narrow_float_survives_a_cast,
        logarithms_and_sines_keep_their_digits_at_any_size, a_comparison_with_one_element_is_vectorised,
        transposes, slices_and_expansions, reductions, reductions_of_other_types, arg_extremes, suppressions,
        softmaxes, safe_softmaxes, layer_norms, matrix_products, convolutions, winograd_convolutions,
        wide_winograd_convolutions, depthwise_convolutions_by_rows, pools, ragged_attentions, ragged_products,
        ragged_products_of_unlike_sizes, what_no_fast_kernel_takes_goes_to_the_reference);
}
