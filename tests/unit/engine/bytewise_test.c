/* bytewise_test.c - the fast kernels for the ops between integer products, against their references. */
#include <math.h>

#include "engine/ops/bytewise.h"
#include "engine/ops/fixed_point.h"
#include "tests/unit/engine/kernel_check.h"

static hs_dtype any_byte(void)
{
    return PICK(HS_U8, HS_I8);
}

static int64_t any_zero(hs_dtype dtype)
{
    return (int64_t)hs_random_below(HS_BYTE_VALUES) + (dtype == HS_I8 ? INT8_MIN : 0);
}

/* Every byte occurs, whatever range noise has. */
static hs_tensor bytes(hs_dtype dtype, hs_shape shape)
{
    const hs_tensor tensor = noise(dtype, shape);

    for (size_t i = 0; i < hs_tensor_bytes(&tensor); i++)
        ((uint8_t *)tensor.data)[i] = (uint8_t)hs_random_below(HS_BYTE_VALUES);
    return tensor;
}

START_TEST(tables)
{
    for (int round = 0; round < 100; round++) {
        const hs_tensor in[] = {
            bytes(any_byte(), round < 2 ? SHAPE(300, 1001) : random_shape((int)PICK(0, 1, 2))),
            bytes(any_byte(), SHAPE(HS_BYTE_VALUES))};

        check(&hs_kernel_table_lookup, &hs_op_table_lookup, NULL, in, 2, 0, 0);
    }
}

/* Eighths, so that the arithmetic is exact and has ties; and what has no byte. */
static hs_tensor eighths(hs_shape shape)
{
    static const float specials[] = {NAN, INFINITY, -INFINITY, 3e9f};
    const hs_tensor tensor = noise(HS_F32, shape);

    for (size_t i = 0; i < hs_shape_count(&shape); i++)
        ((float *)tensor.data)[i] = hs_random_below(20) ? (float)hs_random_below(800) / 8 - 50
                                                        : specials[hs_random_below(HS_COUNT_OF(specials))];
    return tensor;
}

START_TEST(sums_and_products_with_any_broadcasting)
{
    for (int round = 0; round < 400; round++) {
        const hs_shape shape = round < 4 ? SHAPE(3, 150, 131) : random_shape((int)PICK(1, 2, 3));
        const bool multiplies = round % 2, is_float = round % 5 == 4;
        hs_shape other = shape;

        for (int axis = 0; axis < shape.rank && round % 3 == 2; axis++)
            other.dims[axis] = PICK(1, shape.dims[axis]);

        const hs_tensor in[] = {bytes(any_byte(), shape),
                                is_float ? eighths(other) : bytes(any_byte(), other)};
        hs_quantized_binary_attrs attrs = {.a_scale = (float)PICK(1, 3, -5) / (multiplies ? 64 : 4),
                                           .b_scale = (float)PICK(1, 3, -7) / 8,
                                           .a_zero = any_zero(in[0].dtype),
                                           .b_zero = is_float ? 0 : any_zero(in[1].dtype),
                                           .to = any_byte()};

        attrs.zero = any_zero(attrs.to);
        attrs.high = (float)((int64_t)hs_dtype_most(attrs.to) - attrs.zero);
        attrs.low = round % 7 ? attrs.high - UINT8_MAX : 0;
        check(&hs_kernel_byte_arithmetic, multiplies ? &hs_op_quantized_mul : &hs_op_quantized_add, &attrs,
              in, 2, 0, 0);
    }
}

START_TEST(pools)
{
    for (int round = 0; round < 240; round++) {
        hs_quantized_pool_attrs attrs = {
            .window = {.ceil_mode = round % 3 == 0, .count_pads = round % 4 == 1}, .scale = 0.03f};
        const hs_tensor x = bytes(any_byte(), random_window(&attrs.window, round % 8 < 2 ? 150 : AWKWARD));

        attrs.zero = any_zero(x.dtype);
        if (round % 2)
            check(&hs_kernel_byte_pool, &hs_op_quantized_average_pool, &attrs, &x, 1, 0, 1e-5);
        else
            check(&hs_kernel_byte_pool, &hs_op_max_pool, &attrs.window, &x, 1, 0, 0);
    }
}

START_TEST(fixed_point_scaling_with_any_broadcasting)
{
    for (int round = 0; round < 200; round++) {
        const hs_shape shape = round < 4 ? SHAPE(3, 50, 301) : random_shape((int)PICK(1, 2, 3));
        hs_shape other = shape;

        for (int axis = 0; axis < shape.rank; axis++)
            other.dims[axis] = PICK(1, shape.dims[axis]);

        const hs_tensor in[] = {bytes(PICK(HS_U8, HS_I8, HS_U16, HS_I16, HS_I32), shape),
                                bytes(HS_I32, other), bytes(HS_I32, other)};
        const hs_fixed_point_attrs attrs = {.input_zero = in[0].dtype == HS_I32 ? 0 : any_zero(HS_I8),
                                            .zero = any_zero(HS_I8),
                                            .to = PICK(HS_U8, HS_I8, HS_U16, HS_I16, HS_I32, HS_U32),
                                            .rounds_twice = round % 2};

        for (size_t i = 0; i < hs_shape_count(&other); i++)
            ((int32_t *)in[2].data)[i] = (int32_t)hs_random_below(70) - 3;
        check(&hs_kernel_fixed_point, &hs_op_fixed_point_scale, &attrs, in, 3, 0, 0);
    }
}

Suite *hs_bytewise_suite(void)
{
    return HS_SUITE("bytewise", tables, sums_and_products_with_any_broadcasting, pools,
                    fixed_point_scaling_with_any_broadcasting);
}
