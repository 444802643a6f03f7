/* Products with block-quantised weights, beside the reference product of the weights that they stand for. */
#include "engine/base/block.h"
#include "engine/kernels/block_isa.h"
#include "engine/kernels/block_matmul.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "tests/unit/engine/kernel_check.h"

/* Sets `plain`, which is [columns, depth], to the weights or, for an integer product, to the codes. */
static hs_block_matrix random_matrix(hs_block_panels layout, hs_tensor *plain)
{
    const size_t groups = hs_divide_up(layout.depth, layout.group), range = (size_t)1 << layout.bits;
    hs_block_matrix matrix = {.layout = layout,
                              .codes = guarded(layout.columns * layout.depth),
                              .scales = guarded(layout.columns * groups * sizeof(float)),
                              .zeros = guarded(layout.columns * groups * sizeof(float))};

    *plain = noise(layout.scales_key ? HS_I8 : HS_F32, SHAPE((int64_t)layout.columns, (int64_t)layout.depth));
    for (size_t i = 0; i < layout.columns * groups; i++) {
        matrix.scales[i] = ((float)hs_random_below(200) - 80) / 64 / (float)range;
        matrix.zeros[i] = (float)(layout.zero_type ? hs_random_below(range) : range / 2) +
                          (layout.zero_type == HS_F32 ? 0.3f : 0);
    }
    for (size_t i = 0; i < layout.columns * layout.depth; i++) {
        const size_t at = i / layout.depth * groups + i % layout.depth / layout.group;

        matrix.codes[i] = (uint8_t)hs_random_below(range);
        hs_store_real(plain->dtype, plain->data, i,
                      ((float)matrix.codes[i] - matrix.zeros[at]) *
                          (layout.scales_key ? 1 : matrix.scales[at]));
    }
    return matrix;
}

static void check_on(hs_call call, hs_block_matrix matrix, const hs_tensor *expected, double tolerance)
{
    const size_t plain_bytes = hs_tensor_bytes(&call.in[HS_WEIGHTS_INPUT]);
    hs_tensor in[HS_INTEGER_INPUTS], actual = noise(HS_F32, expected->shape);
    hs_plan plan = {0};
    hs_error err;

    call.in = memcpy(in, call.in, (size_t)call.input_count * sizeof *in);
    call.out = &actual;
    matrix.layout.width = call.isa->blocks->width;
    hs_plan_block_matmul(&call, &matrix, &plan);
    ck_assert_ptr_eq(plan.kernel, &hs_kernel_block_matmul);

    const hs_form *form = plan.forms;
    void *packed = guarded(form->bytes), *restored = guarded(plain_bytes);

    ASSERT_OK(form->packer->pack(form->layout, form->source, packed, &err));
    ASSERT_OK(form->packer->unpack(form->layout, packed, restored, &err));
    ck_assert(memcmp(restored, in[HS_WEIGHTS_INPUT].data, plain_bytes) == 0);
    in[HS_WEIGHTS_INPUT].data = packed;
    if (plan.may_overwrite)
        in[HS_RESIDUAL_INPUT].data =
            memcpy(actual.data, in[HS_RESIDUAL_INPUT].data, hs_tensor_bytes(&actual));
    call.params = plan.params;
    call.scratch = guarded(hs_round_up(plan.scratch_bytes, HS_CACHE_LINE));
    ASSERT_OK(plan.kernel->run(&call, &err));
    hs_error_set(&err, HS_OK, "%s on %s: %s by %s, %zu bits in groups of %zu, rows as %s", call.op->name,
                 call.isa->name, hs_shape_text(&in[0].shape).text, hs_shape_text(&in[1].shape).text,
                 matrix.layout.bits, matrix.layout.group, hs_dtype_name((hs_dtype)matrix.layout.row_type));
    hs_assert_close(&actual, expected, tolerance, err.message);
}

/* Adds an epilogue to the inputs, and releases them. */
static void check_blocks(const hs_op *op, hs_tensor *in, int count, hs_block_matrix matrix, const hs_isa *isa,
                         double tolerance)
{
    const hs_matmul_attrs attrs = {.activation = random_activation(), .transpose_b = true};
    hs_tensor expected = noise(HS_F32, SHAPE(in[0].shape.dims[0], (int64_t)matrix.layout.columns));
    hs_call call = {.op = op,
                    .attrs = &attrs,
                    .input_count = count,
                    .output_count = 1,
                    .in = in,
                    .out = &expected,
                    .isa = isa,
                    .team = {.threads = 1}};
    hs_error err;

    if (hs_random_below(2))
        in[HS_BIAS_INPUT] = noise(HS_F32, SHAPE((int64_t)matrix.layout.columns));
    if (hs_random_below(2))
        in[HS_RESIDUAL_INPUT] = noise(HS_F32, expected.shape);
    ASSERT_OK(op->run(&call, &err));
    call.team.threads = (int)PICK(1, 2, 3);
    /* An activation may leave little of a sum, but not of its error. */
    if (isa->is_available())
        check_on(call, matrix, &expected, tolerance * (attrs.activation.kind ? 20 : 1));
    release_guarded();
}

static hs_block_panels random_layout(void)
{
    return (hs_block_panels){.depth = (size_t)PICK(16, 17, 32, 63, 64, 100, 128, 150, 288),
                             .columns = (size_t)PICK(16, 17, 31, 32, 33, 70),
                             .is_depth_last = true,
                             .group = (size_t)PICK(16, 32, 32, 48, 128),
                             .bits = (size_t)PICK(4, 8),
                             .scale_type = (size_t)PICK(HS_F32, HS_F16, HS_BF16),
                             .zero_type = (size_t)PICK(HS_NO_DTYPE, HS_U8, HS_F32),
                             .row_type = (size_t)PICK(HS_I8, HS_I16, HS_F32)};
}

#define ROWS PICK(1, 1, 2, 3, 4, 5, 7, 9, 12, 13, 14, 25)

/* Whole numbers up to 127, times a power of two, lose nothing in any form. */
static void make_round(hs_tensor *a, size_t group)
{
    const size_t depth = (size_t)a->shape.dims[1];

    for (size_t i = 0; i < hs_shape_count(&a->shape); i++)
        ((float *)a->data)[i] = (i % depth % group == 0 ? -127 : (float)hs_random_below(255) - 127) /
                                (float)(64 << i % depth / group % 3);
}

START_TEST(rows_of_floats)
{
    for (int round = 0; round < 100 * hs_isa_count; round++) {
        const hs_block_panels layout = random_layout();
        hs_tensor in[HS_EPILOGUE_INPUTS] = {noise(HS_F32, SHAPE(ROWS, (int64_t)layout.depth))};
        const hs_block_matrix matrix = random_matrix(layout, &in[HS_WEIGHTS_INPUT]);

        if (layout.row_type == HS_I8)
            make_round(in, layout.group);
        check_blocks(&hs_op_matmul, in, HS_EPILOGUE_INPUTS, matrix, &hs_isas[round % hs_isa_count],
                     layout.row_type == HS_I16 ? 1e-4 : 1e-5);
    }
}

START_TEST(a_row_that_is_not_finite_spoils_only_itself)
{
    const float strange[] = {INFINITY, -INFINITY, NAN};

    for (int round = 0; round < 20 * hs_isa_count; round++) {
        const hs_block_panels layout = random_layout();
        hs_tensor in[HS_EPILOGUE_INPUTS] = {noise(HS_F32, SHAPE(ROWS + 4, (int64_t)layout.depth))};
        const hs_block_matrix matrix = random_matrix(layout, &in[HS_WEIGHTS_INPUT]);

        make_round(in, layout.group);
        for (int i = 0; i < 2; i++)
            ((float *)in[0].data)[hs_random_below(hs_shape_count(&in[0].shape))] =
                strange[hs_random_below(3)];
        check_blocks(&hs_op_matmul, in, HS_EPILOGUE_INPUTS, matrix, &hs_isas[round % hs_isa_count], 1e-5);
    }
}

START_TEST(rows_of_integers)
{
    for (int round = 0; round < 25 * hs_isa_count; round++) {
        const int64_t groups = PICK(1, 2, 5), group = PICK(16, 32, 128), columns = PICK(16, 33, 70),
                      rows = ROWS;
        const hs_block_panels layout = {.depth = (size_t)(groups * group),
                                        .columns = (size_t)columns,
                                        .is_depth_last = true,
                                        .group = (size_t)group,
                                        .bits = 4,
                                        .scale_type = HS_BF16,
                                        .row_type = HS_I8,
                                        .scales_key = 1};
        const hs_dtype dtype = (hs_dtype)PICK(HS_I8, HS_U8);
        const hs_tensor x = noise(dtype, SHAPE(rows, groups * group));
        hs_tensor in[HS_INTEGER_INPUTS] = {x, [HS_ZERO_INPUT] = noise(dtype, SHAPE(rows, 1)),
                                           [HS_SCALE_INPUT] = noise(HS_F32, SHAPE(groups, columns)),
                                           [HS_ROW_SCALE_INPUT] = noise(HS_F32, SHAPE(rows, 1))};
        const hs_block_matrix matrix = random_matrix(layout, &in[HS_WEIGHTS_INPUT]);

        for (int64_t i = 0; i < groups * columns; i++)
            ((float *)in[HS_SCALE_INPUT].data)[i] = matrix.scales[i % columns * groups + i / columns];
        for (int64_t row = 0; row < rows; row++)
            ((float *)in[HS_ROW_SCALE_INPUT].data)[row] /= 128;
        if (round % 4 == 0)
            memset(x.data, *(uint8_t *)in[HS_ZERO_INPUT].data, layout.depth);
        check_blocks(&hs_op_integer_matmul, in, HS_ROW_SCALE_INPUT + 1, matrix,
                     &hs_isas[round % hs_isa_count], 1e-5);
    }
}

Suite *hs_block_suite(void)
{
    return HS_SUITE("blocks", rows_of_floats, a_row_that_is_not_finite_spoils_only_itself, rows_of_integers);
}
