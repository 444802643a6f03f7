/* product_test.c - matrix products that are large enough to be paired, and those in other types. */
#include <math.h>

#include "engine/ops/matmul.h"
#include "tests/unit/engine/kernel_check.h"

static void check_product(const hs_tensor *in, int count, hs_activation activation, double tolerance)
{
    check(&hs_kernel_matmul, &hs_op_matmul, &(hs_matmul_attrs){.activation = activation}, in, count,
          HS_BIT(HS_WEIGHTS_INPUT), tolerance);
}

START_TEST(awkward_sizes)
{
    for (int round = 0; round < 24; round++) {
        const int64_t depth = PICK(96, 97, 98, 200, 571, 575, 576, 577, 1145);
        const int64_t rows = depth > 500 ? PICK(7, 11, 23) : PICK(6, 7, 8, 9, 10, 12, 13, 21, 83, 230);
        const int64_t columns = rows > 50 || depth > 500 ? PICK(96, 100) : PICK(97, 128, 130, 161, 1540);
        const hs_tensor in[] = {noise(HS_F32, SHAPE(rows, depth)), noise(HS_F32, SHAPE(depth, columns)),
                                round % 3 ? noise(HS_F32, SHAPE(columns)) : (hs_tensor){0},
                                round % 2 ? noise(HS_F32, SHAPE(rows, columns)) : (hs_tensor){0}};
        float *a = in[0].data, *b = in[1].data;

        /* Rows and a panel that cannot be paired, among those that can. */
        for (int i = 0; i < 3 && round % 4 > 0; i++) {
            float *row = a + hs_random_below((size_t)rows) * (size_t)depth;

            if (i == 1)
                memset(row, 0, (size_t)depth * sizeof *row);
            else
                row[hs_random_below((size_t)depth)] = i ? NAN : INFINITY;
        }
        if (round % 5 == 0)
            b[hs_random_below((size_t)(depth * columns))] = round % 2 ? NAN : INFINITY;
        check_product(in, HS_COUNT_OF(in), random_activation(), 1e-5);
    }
}

START_TEST(windows_as_rows)
{
    for (int round = 0; round < 4; round++) {
        const int64_t channels = PICK(17, 24, 70), dilation = 1 + round % 2;
        const hs_window_attrs attrs = {.activation = random_activation(),
                                       .groups = 1,
                                       .size = {2, {3, 3}},
                                       .strides = {2, {2, 2}},
                                       .dilations = {2, {dilation, dilation}},
                                       .pads_before = {2, {0, 0}},
                                       .pads_after = {2, {0, 0}}};
        const hs_tensor in[] = {noise(HS_F32, SHAPE(2, 8, 11, channels)),
                                noise(HS_F32, SHAPE(99, channels, 3, 3))};

        check(NULL, &hs_op_conv, &attrs, in, 2, HS_BIT(HS_WEIGHTS_INPUT), 1e-5);
    }
}

enum {
    ROWS = 20,
    DEPTH = 192,
    COLUMNS = 256
};

/* Each sum fits a float exactly, but the products of pairs would not. */
START_TEST(whole_numbers_stay_whole)
{
    const hs_tensor in[] = {noise(HS_F32, SHAPE(ROWS, DEPTH)), noise(HS_F32, SHAPE(DEPTH, COLUMNS))};
    float *a = in[0].data, *b = in[1].data;

    for (int i = 0; i < ROWS * DEPTH; i++)
        a[i] = roundf(a[i] * 10000);
    for (int i = 0; i < DEPTH * COLUMNS; i++)
        b[i] = roundf(b[i]);
    check_product(in, 2, (hs_activation){0}, 0);
}

/* Only the one column's results are positive. Relu hides the rest, and so the error is measured against them.
 */
START_TEST(a_small_result_keeps_its_digits)
{
    for (int kind = 0; kind < 3; kind++) {
        const hs_tensor in[] = {noise(HS_F32, SHAPE(ROWS, DEPTH)), noise(HS_F32, SHAPE(DEPTH, COLUMNS)),
                                noise(HS_F32, SHAPE(COLUMNS))};
        float *a = in[0].data, *b = in[1].data, *bias = in[2].data;
        const int own = 70;

        for (int column = 0; column < COLUMNS; column++)
            bias[column] = column == own ? 0 : -1e4f;
        for (int k = 0; k < DEPTH; k++) {
            /* Zeros; tiny weights; a band, as in a filter bank, where the rows are quiet. */
            const float factors[] = {0, 1e-5f, k < 8};

            b[k * COLUMNS + own] *= factors[kind];
            for (int row = 0; row < ROWS && kind == 2 && k < 8; row++)
                a[row * DEPTH + k] *= 1e-5f;
        }
        check_product(in, 3, (hs_activation){.kind = HS_RELU}, 1e-5);
    }
}

static void round_to(hs_dtype type, const hs_tensor *x)
{
    float *values = x->data;
    uint16_t half;

    for (size_t i = 0; i < hs_shape_count(&x->shape); i++) {
        hs_store_real(type, &half, 0, values[i] * (i % 7 ? 1 : 1e-5)); /* some are subnormal as FP16 */
        values[i] = (float)hs_load_real(type, &half, 0);
    }
}

START_TEST(weights_in_two_bytes)
{
    for (int round = 0; round < 40; round++) {
        const int64_t depth = PICK(3, 33, 97, 600), columns = PICK(5, 16, 33, 100);
        const int64_t rows = round < 24 ? 1 + round / 2 : PICK(13, 30);
        const hs_tensor in[] = {noise(HS_F32, SHAPE(rows, depth)), noise(HS_F32, SHAPE(depth, columns)),
                                noise(HS_F32, SHAPE(columns))};

        round_to(round % 2 ? HS_F16 : HS_BF16, &in[1]);
        check_product(in, HS_COUNT_OF(in), random_activation(), 1e-5);
    }
}

START_TEST(filters_in_two_bytes)
{
    const hs_window_attrs attrs = {.groups = 1,
                                   .size = {2, {3, 3}},
                                   .strides = {2, {1, 1}},
                                   .dilations = {2, {1, 1}},
                                   .pads_before = {2, {1, 1}},
                                   .pads_after = {2, {1, 1}}};

    for (int round = 0; round < 4; round++) {
        const hs_tensor in[] = {noise(HS_F32, SHAPE(1, 8, 11, 47)),
                                noise(HS_F32, SHAPE(PICK(35, 48), 47, 3, 3))};

        ((float *)in[0].data)[100] = round < 2 ? 1 : INFINITY;
        round_to(round % 2 ? HS_F16 : HS_BF16, &in[1]);
        check(&hs_kernel_winograd_wide, &hs_op_conv, &attrs, in, 2, HS_BIT(HS_WEIGHTS_INPUT), 2e-5);
    }
}

START_TEST(doubles_and_wide_integers)
{
    for (int round = 0; round < 60; round++) {
        const hs_dtype dtype = PICK(HS_F64, HS_F64, HS_I32, HS_U32, HS_I64, HS_U64);
        const int64_t rows = PICK(1, 3, 4, 9), depth = AWKWARD, columns = AWKWARD;
        const hs_matmul_attrs attrs = {.transpose_b = round % 2};
        const hs_tensor in[] = {
            noise(dtype, SHAPE(2, 1, rows, depth)),
            noise(dtype, attrs.transpose_b ? SHAPE(3, columns, depth) : SHAPE(3, depth, columns)),
            noise(dtype, SHAPE(columns))};

        check(&hs_kernel_wide_matmul, &hs_op_matmul, &attrs, in, dtype == HS_F64 && round % 3 ? 3 : 2, 0,
              dtype == HS_F64 ? 1e-14 : 0);
    }
}

START_TEST(a_number_fits_two_bytes_only_if_every_bit_does)
{
    const struct {
        float number;
        bool as_bf16, as_f16;
    } cases[] = {{-0.0f, true, true},         {1 + 0x1p-7f, true, true},    {1 + 0x1p-8f, false, true},
                 {1 + 0x1p-10f, false, true}, {1 + 0x1p-11f, false, false}, {65504, false, true},
                 {65536, true, false},        {-0x3p-24f, true, true},      {0x3ffp-24f, false, true},
                 {0x1p-25f, true, false},     {0x3p-25f, true, false},      {INFINITY, true, false},
                 {NAN, true, false},          {0x1p-149f, false, false}};

    for (const hs_isa *isa = hs_isas; isa < hs_isas + hs_isa_count; isa++) {
        for (size_t i = 0; i < HS_COUNT_OF(cases) && isa->is_available(); i++) {
            float x[1100] = {0};

            x[HS_COUNT_OF(x) - 1 - i] = cases[i].number;
            ck_assert_int_eq(isa->gemm->fits_halves(HS_BF16, HS_COUNT_OF(x), x), cases[i].as_bf16);
            ck_assert_int_eq(isa->gemm->fits_halves(HS_F16, HS_COUNT_OF(x), x), cases[i].as_f16);
        }
    }
}

Suite *hs_product_suite(void)
{
    return HS_SUITE("products", awkward_sizes, windows_as_rows, whole_numbers_stay_whole,
                    a_small_result_keeps_its_digits, weights_in_two_bytes, filters_in_two_bytes,
                    doubles_and_wide_integers, a_number_fits_two_bytes_only_if_every_bit_does);
}
