/* tensor_ops.c - ATen's ops that make, fill and copy tensors. */
#include "engine/import/pte/aten.h"
#include "engine/ops/assemble.h"
#include "engine/ops/random.h"
#include "engine/ops/strided.h"

/* A layout in memory means nothing here, so at most the type changes. */
static hs_value *same_values(hs_pte_call *c)
{
    return hs_aten_as_result(c, 0);
}

static hs_value *copy(hs_pte_call *c)
{
    const hs_pte_tensor target = hs_pte_tensor_arg(c, 0);

    return hs_aten_spread(c, 1, target.value, target.rank);
}

static hs_value *uniform(hs_pte_call *c)
{
    return hs_emit_filled(c->b, c->declared->dtype, c->code, hs_pte_int_vector(c, 0));
}

static hs_value *full(hs_pte_call *c)
{
    hs_value *sizes = hs_pte_int_vector(c, 0);

    return hs_emit(c->b, &hs_op_expand, NULL, hs_aten_as_result(c, 1), sizes);
}

static hs_value *full_like(hs_pte_call *c)
{
    hs_value *sizes = hs_emit_shape(c->b, hs_pte_tensor_arg(c, 0).value);

    return hs_emit(c->b, &hs_op_expand, NULL, hs_emit_reshape(c->b, hs_aten_as_result(c, 1), &(hs_shape){0}),
                   sizes);
}

/* The row's code says whether it has a start and a step. */
static hs_value *arange(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *bounds[] = {hs_aten_int(b, 0), hs_pte_scalar(c, 0), hs_aten_int(b, 1)};
    hs_dtype dtype = HS_I64;

    for (int i = 0; i < 3; i++) {
        bounds[i] = c->code ? hs_pte_scalar(c, i) : bounds[i];
        dtype = bounds[i]->dtype == HS_F64 ? HS_F64 : dtype;
    }
    for (int i = 0; i < 3; i++)
        bounds[i] = hs_emit_cast(b, bounds[i], dtype);
    return hs_emit_list(b, &hs_op_range, NULL, bounds, 3);
}

enum {
    UNIFORM,
    NORMAL
};

static hs_value *noise(hs_pte_call *c)
{
    const hs_random_attrs attrs = {.dtype = c->declared->dtype, .beta = 1};

    return hs_emit(c->b, c->code == NORMAL ? &hs_op_random_normal : &hs_op_random_uniform, &attrs,
                   hs_pte_int_vector(c, 0));
}

static hs_value *dropout(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const double share = hs_pte_real(c, 1);
    hs_value *x = hs_aten_as_result(c, 0), *sizes = hs_emit_shape(b, x);

    if (!(share >= 0 && share <= 1))
        return hs_builder_fail(b, HS_INVALID, "the probability is %g; it must be from 0 to 1", share);
    if (!hs_pte_int_or(c, 2, true) || share == 0) {
        hs_pte_set_output(c, 1, hs_emit_filled(b, HS_BOOL, true, sizes));
        return x;
    }

    hs_value *drawn = hs_emit(b, &hs_op_random_uniform, &((hs_random_attrs){HS_F32, .beta = 1}), sizes);
    hs_value *kept = hs_emit_with_number(b, HS_GREATER_OR_EQUAL, drawn, share);

    hs_pte_set_output(c, 1, kept);
    x = hs_emit_widened(b, x);
    x = hs_emit_binary(b, HS_MUL, x, hs_emit_cast(b, kept, x->dtype));
    return hs_emit_with_number(b, HS_MUL, x, share < 1 ? 1 / (1 - share) : 0);
}

static const char own_numbers[] = "The numbers are not those of PyTorch's generator";
static const char zeros[] = "Gives zeros";

static const hs_pte_op ops[] = {
    {"aten::_conj_physical.out", same_values, 0, "Real tensors only"},
    {"aten::_to_copy.out", same_values, 0},
    {"aten::alias_copy.out", same_values, 0},
    {"aten::arange.out", arange, false},
    {"aten::arange.start_out", arange, true},
    {"aten::clone.out", same_values, 0},
    {"aten::copy.out", copy, 0},
    {"aten::detach_copy.out", same_values, 0},
    {"aten::empty.out", uniform, 0, zeros},
    {"aten::fill.Scalar_out", full_like, 0},
    {"aten::fill.Tensor_out", full_like, 0},
    {"aten::full.out", full, 0},
    {"aten::full_like.out", full_like, 0},
    {"aten::lift_fresh_copy.out", same_values, 0},
    {"aten::native_dropout.out", dropout, 0, own_numbers},
    {"aten::ones.out", uniform, 1},
    {"aten::rand.out", noise, UNIFORM, own_numbers},
    {"aten::randn.out", noise, NORMAL, own_numbers},
    {"aten::scalar_tensor.out", same_values, 0},
    {"aten::zeros.out", uniform, 0},
    {"dim_order_ops::_clone_dim_order.out", same_values, 0},
    {"dim_order_ops::_empty_dim_order.out", uniform, 0, zeros},
    {"dim_order_ops::_to_dim_order_copy.out", same_values, 0},
    {0},
};

const hs_pte_family hs_pte_tensor_ops = {.title = "Making and copying", .ops = ops};
