/* reduce_ops.c - ATen's reductions, running totals and distances. */
#include <math.h>

#include "engine/import/pte/aten.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/reduce.h"
#include "engine/ops/sort.h"

/* No axes stand for all. */
static hs_value *reduced(hs_builder *b, hs_reduction kind, hs_value *x, const hs_ints *axes, bool keep_dims)
{
    const hs_reduce_listed_attrs attrs = {.kind = kind, .keep_dims = keep_dims};

    return hs_emit(b, &hs_op_reduce_listed, &attrs, x, hs_aten_list(b, axes));
}

static hs_ints listed_axes(hs_pte_call *c)
{
    return hs_aten_dims(c, 1, hs_pte_declaration(c, 0).rank);
}

/* It is cast before it is reduced. Truths are counted, since the engine does no arithmetic on them. */
static hs_value *terms(hs_pte_call *c, hs_reduction kind)
{
    hs_value *x = hs_aten_as_result(c, 0);

    return x->dtype == HS_BOOL && kind != HS_REDUCE_MAX && kind != HS_REDUCE_MIN
               ? hs_emit_cast(c->b, x, HS_I64)
               : x;
}

static hs_value *reduce_all(hs_pte_call *c)
{
    return reduced(c->b, c->code, terms(c, c->code), &(hs_ints){0}, false);
}

static hs_value *reduce(hs_pte_call *c)
{
    const hs_ints axes = listed_axes(c);
    const bool keep_dims = hs_pte_bool(c, 2);

    return reduced(c->b, c->code, terms(c, c->code), &axes, keep_dims);
}

/* The row's code says whether it takes dims. Here alone, an empty list means none of them. */
static hs_value *any(hs_pte_call *c)
{
    const hs_ints axes = c->code ? listed_axes(c) : (hs_ints){0};
    hs_value *x = hs_aten_as(c, 0, HS_BOOL);

    if (c->code && axes.count == 0 && !hs_pte_is_none(c, 1))
        return x;
    return reduced(c->b, HS_REDUCE_MAX, x, &axes, c->code && hs_pte_bool(c, 2));
}

/* Places */

static hs_value *arg_extreme(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_ints axes = listed_axes(c);
    const bool keep_dims = hs_pte_bool(c, 2), is_flat = axes.count == 0;
    const hs_arg_attrs attrs = {.axis = axes.at[0], .keep_dims = keep_dims && !is_flat, .nan_wins = true};
    hs_value *y = x.dtype == HS_BOOL ? hs_emit_cast(b, x.value, HS_U8) : x.value;

    y = hs_emit(b, c->code == HS_REDUCE_MAX ? &hs_op_arg_max : &hs_op_arg_min, &attrs,
                is_flat ? hs_emit_flat(b, y) : y);
    return is_flat && keep_dims ? hs_aten_add_axes(b, y, 0, x.rank) : y;
}

static hs_value *extreme_and_place(hs_pte_call *c)
{
    hs_pte_set_output(c, 1, arg_extreme(c));
    return reduce(c);
}

static hs_value *top_k(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_top_k_attrs attrs = {.axis = hs_aten_dim(c, 2, x.rank), .largest = hs_pte_bool(c, 3)};
    hs_value *inputs[] = {hs_aten_with_axis(b, &x), hs_aten_size(c, 1)}, *found[2];

    hs_emit_node(
        b,
        &(hs_node){
            .op = &hs_op_top_k, .attrs = &attrs, .input_count = 2, .output_count = 2, .inputs = inputs},
        found);
    hs_pte_set_output(c, 1, hs_aten_without_axis(b, &x, found[1]));
    return hs_aten_without_axis(b, &x, found[0]);
}

/* Running totals */

static hs_value *cumsum(hs_pte_call *c)
{
    hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    hs_value *axis = hs_aten_int(c->b, hs_aten_dim(c, 1, x.rank));

    x.value = terms(c, HS_REDUCE_SUM);
    return hs_aten_without_axis(
        c->b, &x, hs_emit(c->b, &hs_op_cumsum, &(hs_cumsum_attrs){0}, hs_aten_with_axis(c->b, &x), axis));
}

static hs_value *cummin(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_axis_attrs along = {hs_aten_dim(c, 1, x.rank)};
    hs_value *fibers = hs_aten_with_axis(b, &x), *places = hs_emit(b, &hs_op_running_arg_min, &along, fibers);

    hs_pte_set_output(c, 1, hs_aten_without_axis(b, &x, places));
    return hs_aten_without_axis(b, &x, hs_emit(b, &hs_op_gather_elements, &along, fibers, places));
}

/* Spread */

/* The correction is a Scalar, 1 if it is None, or `unbiased`, which amounts to the same. */
static hs_value *variance(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_ints axes = listed_axes(c);
    const bool keep_dims = hs_pte_bool(c, 3);
    hs_value *x = hs_emit_widened(b, hs_aten_as_result(c, 0)), *sizes = hs_emit_shape(b, x);
    hs_value *correction = hs_aten_optional_as(c, 2, x->dtype);
    hs_value *y = hs_emit_binary(b, HS_SUB, x, reduced(b, HS_REDUCE_MEAN, x, &axes, true));

    if (axes.count > 0)
        sizes = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, sizes, hs_aten_list(b, &axes));

    hs_value *count = hs_emit_cast(b, reduced(b, HS_REDUCE_PROD, sizes, &(hs_ints){0}, false), x->dtype);

    count = hs_emit_binary(b, HS_SUB, count, correction ? correction : hs_emit_scalar(b, x->dtype, 1));
    hs_pte_set_output(c, 1, reduced(b, HS_REDUCE_MEAN, x, &axes, keep_dims));
    y = reduced(b, HS_REDUCE_SUM, hs_emit_binary(b, HS_MUL, y, y), &axes, keep_dims);
    return hs_emit_binary(b, HS_DIV, y, hs_emit_with_number(b, HS_MAXIMUM, count, 0));
}

/* From each row of x to each row of y, in the p-norm. */
static hs_value *distances(hs_builder *b, hs_value *x, hs_value *y, double p)
{
    const hs_ints last = {1, {-1}};
    hs_value *gaps = hs_emit_binary(b, HS_SUB, hs_aten_add_axes(b, hs_emit_widened(b, x), -2, 1),
                                    hs_aten_add_axes(b, hs_emit_widened(b, y), -3, 1));

    if (!(p >= 0))
        return hs_builder_fail(b, HS_INVALID, "p is %g; it must be 0 or more", p);
    gaps = hs_emit_unary(b, HS_ABS, gaps);
    if (p == 0)
        return reduced(b, HS_REDUCE_SUM, hs_emit_unary(b, HS_SIGN, gaps), &last, false);
    if (isinf(p))
        return reduced(b, HS_REDUCE_MAX, gaps, &last, false);
    return hs_emit_with_number(
        b, HS_POW, reduced(b, HS_REDUCE_SUM, hs_emit_with_number(b, HS_POW, gaps, p), &last, false), 1 / p);
}

static hs_value *cross_distances(hs_pte_call *c)
{
    hs_value *x = hs_aten_as_result(c, 0), *y = hs_aten_as_result(c, 1);

    return distances(c->b, x, y, hs_pte_real(c, 2));
}

/* Those above the diagonal, row by row. */
static hs_value *pair_distances(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_aten_as_result(c, 0), *all = distances(b, x, x, hs_pte_real(c, 1));
    hs_value *above = hs_emit(b, &hs_op_trilu, &(hs_trilu_attrs){.upper = true},
                              hs_emit_filled(b, HS_BOOL, true, hs_emit_shape(b, all)), hs_aten_int(b, 1));

    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, hs_emit_flat(b, all),
                   hs_emit_flat(b, hs_emit(b, &hs_op_nonzero, NULL, hs_emit_flat(b, above))));
}

static const hs_pte_op ops[] = {
    {"aten::_cdist_forward.out", cross_distances, 0},
    {"aten::_pdist_forward.out", pair_distances, 0},
    {"aten::amax.out", reduce, HS_REDUCE_MAX},
    {"aten::amin.out", reduce, HS_REDUCE_MIN},
    {"aten::any.all_out", any, false},
    {"aten::any.dims_out", any, true},
    {"aten::any.out", any, true},
    {"aten::argmax.out", arg_extreme, HS_REDUCE_MAX},
    {"aten::argmin.out", arg_extreme, HS_REDUCE_MIN},
    {"aten::cummin.out", cummin, 0},
    {"aten::cumsum.out", cumsum, 0},
    {"aten::max.dim_max", extreme_and_place, HS_REDUCE_MAX},
    {"aten::max.unary_out", reduce_all, HS_REDUCE_MAX},
    {"aten::mean.dtype_out", reduce_all, HS_REDUCE_MEAN},
    {"aten::mean.out", reduce, HS_REDUCE_MEAN},
    {"aten::min.dim_min", extreme_and_place, HS_REDUCE_MIN},
    {"aten::min.unary_out", reduce_all, HS_REDUCE_MIN},
    {"aten::prod.int_out", reduce, HS_REDUCE_PROD},
    {"aten::prod.out", reduce_all, HS_REDUCE_PROD},
    {"aten::sum.IntList_out", reduce, HS_REDUCE_SUM},
    {"aten::topk.values", top_k, 0, "Always sorted; of equal values, the lower index comes first"},
    {"aten::var.correction_out", variance, 0},
    {"aten::var.out", variance, 0},
    {"aten::var_mean.correction_out", variance, 0},
    {0},
};

const hs_pte_family hs_pte_reduce_ops = {.title = "Reductions", .ops = ops};
