/* prim_ops.c - the ops that ExecuTorch's runtime has built in: arithmetic on sizes, views and copies.
 *
 * A number is a tensor of rank 0. Those that come from sizes fold away when a variant is compiled. */
#include "engine/import/pte/lifter.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

/* Sizes */

static hs_value *emit_size(hs_builder *b, hs_value *x, hs_value *axis)
{
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, hs_emit_shape(b, x), axis);
}

/* Export writes a fixed size as a number, so one that is read varies. */
static void note_size(hs_pte_call *c, const hs_pte_tensor *x, const hs_value *axis)
{
    const hs_tensor given = hs_value_tensor(axis);

    if (c->b->failed || c->arg_count != 3 || x->is_static || !given.data || given.shape.rank != 0)
        return;

    const int64_t index = hs_load_int(given.dtype, given.data, 0);

    if (index >= -x->rank && index < x->rank)
        c->scope->note_size(c, hs_axis(index, x->rank));
}

static hs_value *size(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    hs_value *axis = hs_pte_scalar(c, 1), *found = emit_size(c->b, x.value, axis);

    note_size(c, &x, axis);
    return found;
}

static hs_value *element_count(hs_pte_call *c)
{
    hs_value *flat = hs_emit_flat(c->b, hs_pte_tensor_arg(c, 0).value);

    return emit_size(c->b, flat, hs_emit_scalar(c->b, HS_I64, 0));
}

static hs_value *item(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_dtype dtype = x.dtype == HS_BOOL ? HS_BOOL : hs_dtype_is_float(x.dtype) ? HS_F64 : HS_I64;

    return hs_emit_cast(c->b, hs_emit_reshape(c->b, x.value, &(hs_shape){0}), dtype);
}

/* Arithmetic, by Python's rules */

/* Two arguments, as floats if either is one, and otherwise as ints. */
static void read_pair(hs_pte_call *c, int first, hs_value *out[2])
{
    for (int i = 0; i < 2; i++)
        out[i] = hs_pte_scalar(c, first + i);

    const hs_dtype dtype = out[0]->dtype == HS_F64 || out[1]->dtype == HS_F64 ? HS_F64 : HS_I64;

    for (int i = 0; i < 2; i++)
        out[i] = hs_emit_cast(c->b, out[i], dtype);
}

static hs_value *binary(hs_pte_call *c)
{
    hs_value *pair[2];

    read_pair(c, 0, pair);
    return hs_emit_binary(c->b, (hs_binary)c->code, pair[0], pair[1]);
}

static hs_value *true_divide(hs_pte_call *c)
{
    hs_value *dividend = hs_emit_cast(c->b, hs_pte_scalar(c, 0), HS_F64);

    return hs_emit_binary(c->b, HS_DIV, dividend, hs_emit_cast(c->b, hs_pte_scalar(c, 1), HS_F64));
}

static hs_value *floor_divide(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *pair[2];

    read_pair(c, 0, pair);

    hs_value *multiple = hs_emit_binary(b, HS_SUB, pair[0], hs_emit_binary(b, HS_MOD, pair[0], pair[1]));
    hs_value *quotient = hs_emit_binary(b, HS_DIV, multiple, pair[1]);

    return quotient->dtype == HS_F64 ? hs_emit_unary(b, HS_ROUND, quotient) : quotient;
}

static hs_value *negate(hs_pte_call *c)
{
    hs_value *x = hs_pte_scalar(c, 0);

    return hs_emit_unary(c->b, HS_NEG, x->dtype == HS_BOOL ? hs_emit_cast(c->b, x, HS_I64) : x);
}

static hs_value *logical_not(hs_pte_call *c)
{
    return hs_emit_not(c->b, hs_emit_cast(c->b, hs_pte_scalar(c, 0), HS_BOOL));
}

static hs_value *convert(hs_pte_call *c)
{
    return hs_emit_cast(c->b, hs_pte_scalar(c, 0), (hs_dtype)c->code);
}

static hs_value *round_to_int(hs_pte_call *c)
{
    hs_value *x = hs_pte_scalar(c, 0);

    return hs_emit_cast(c->b, x->dtype == HS_F64 ? hs_emit_unary(c->b, (hs_unary)c->code, x) : x, HS_I64);
}

static hs_value *choose(hs_pte_call *c)
{
    hs_value *condition = hs_emit_cast(c->b, hs_pte_scalar(c, 0), HS_BOOL), *pair[2];
    const bool gives_bool = hs_pte_arg_kind(c, 1) == HS_PTE_BOOL && hs_pte_arg_kind(c, 2) == HS_PTE_BOOL;

    read_pair(c, 1, pair);

    hs_value *chosen = hs_emit_where(c->b, condition, pair[0], pair[1]);

    return gives_bool ? hs_emit_cast(c->b, chosen, HS_BOOL) : chosen;
}

/* Memory */

static hs_value *view(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);

    return hs_emit(c->b, &hs_op_reshape, &(hs_reshape_attrs){0}, x.value, hs_pte_int_vector(c, 1));
}

/* It does not read its target, which in a scan has yet to be written. */
static hs_value *copy_in_place(hs_pte_call *c)
{
    const hs_pte_tensor target = hs_pte_declaration(c, 0), source = hs_pte_tensor_arg(c, 1);
    hs_value *dims;

    if (target.is_static && !(source.is_static && hs_shape_equal(&source.sizes, &target.sizes)))
        dims = hs_emit_ints(c->b, target.sizes.dims, target.rank);
    else if (!target.is_static && hs_pte_is_bound(c->lifter, hs_fb_int_at(c->args, 0)))
        dims = hs_emit_shape(c->b, hs_pte_tensor_arg(c, 0).value);
    else
        return source.value;
    return hs_emit(c->b, &hs_op_expand, NULL, source.value, dims);
}

const hs_pte_family hs_pte_prim_ops = {
    .title = "Sizes and memory",
    .ops =
        (const hs_pte_op[]){
            {"aten::sym_size.int", size},
            {"aten::sym_numel", element_count},
            {"aten::_local_scalar_dense", item},
            {"aten::copy_", copy_in_place},
            {"executorch_prim::et_view.default", view},
            {"executorch_prim::et_copy_index.tensor", hs_pte_stack_row,
             .limits = "Only within a map or a scan"},
            {"executorch_prim::add.Scalar", binary, HS_ADD},
            {"executorch_prim::sub.Scalar", binary, HS_SUB},
            {"executorch_prim::mul.Scalar", binary, HS_MUL},
            {"executorch_prim::truediv.Scalar", true_divide},
            {"executorch_prim::floordiv.Scalar", floor_divide},
            {"executorch_prim::floordiv.int", binary, HS_DIV},
            {"executorch_prim::mod.Scalar", binary, HS_MOD},
            {"executorch_prim::mod.int", binary, HS_REM},
            {"executorch_prim::sym_max.Scalar", binary, HS_MAXIMUM},
            {"executorch_prim::sym_min.Scalar", binary, HS_MINIMUM},
            {"executorch_prim::eq.Scalar", binary, HS_EQUAL},
            {"executorch_prim::lt.Scalar", binary, HS_LESS},
            {"executorch_prim::le.Scalar", binary, HS_LESS_OR_EQUAL},
            {"executorch_prim::gt.Scalar", binary, HS_GREATER},
            {"executorch_prim::ge.Scalar", binary, HS_GREATER_OR_EQUAL},
            {"executorch_prim::neg.Scalar", negate},
            {"executorch_prim::sym_not.Scalar", logical_not},
            {"executorch_prim::sym_float.Scalar", convert, HS_F64},
            {"executorch_prim::sym_int.Scalar", convert, HS_I64},
            {"executorch_prim::trunc.Scalar", convert, HS_I64},
            {"executorch_prim::ceil.Scalar", round_to_int, HS_CEIL},
            {"executorch_prim::round.Scalar", round_to_int, HS_ROUND},
            {"executorch_prim::sym_ite.Scalar", choose},
            {0},
        },
};
