#include "engine/import/pte/aten.h"

#include "engine/ops/assemble.h"
#include "engine/ops/reduce.h"
#include "engine/ops/strided.h"

/* Types */

hs_value *hs_aten_operand(hs_pte_call *c, int arg)
{
    return hs_pte_arg_kind(c, arg) == HS_PTE_TENSOR ? hs_pte_tensor_arg(c, arg).value : hs_pte_scalar(c, arg);
}

hs_value *hs_aten_optional_as(hs_pte_call *c, int arg, hs_dtype dtype)
{
    return hs_pte_is_none(c, arg) ? NULL : hs_aten_as(c, arg, dtype);
}

static int category_of(hs_dtype dtype)
{
    return hs_dtype_is_float(dtype) ? 2 : dtype != HS_BOOL;
}

/* The narrowest type that holds both, which are of one category. */
static hs_dtype widest(hs_dtype first, hs_dtype second)
{
    const hs_dtype wide = hs_dtype_size(first) > hs_dtype_size(second) ? first : second;
    const hs_dtype other = wide == first ? second : first;

    if (first == second)
        return first;
    if (hs_dtype_size(wide) > hs_dtype_size(other) && hs_dtype_is_signed(wide) >= hs_dtype_is_signed(other))
        return wide;
    return hs_dtype_is_float(wide) ? HS_F32 : hs_dtype_size(wide) == 1 ? HS_I16 : HS_I64;
}

/* Within a category, an operand of a higher standing decides the type alone. */
typedef struct operand {
    hs_dtype dtype;
    enum {
        SCALAR,
        RANK_0,
        WITH_AXES
    } standing;
} operand;

static operand operand_of(hs_pte_call *c, int arg)
{
    const hs_dtype dtype = hs_aten_operand(c, arg)->dtype;

    if (hs_pte_arg_kind(c, arg) != HS_PTE_TENSOR)
        return (operand){.dtype = dtype == HS_F64 ? HS_F32 : dtype, .standing = SCALAR};
    return (operand){.dtype = dtype, .standing = hs_pte_declaration(c, arg).rank == 0 ? RANK_0 : WITH_AXES};
}

hs_dtype hs_aten_common_dtype(hs_pte_call *c, int first, int second)
{
    const operand x = operand_of(c, first), y = operand_of(c, second);

    if (category_of(x.dtype) != category_of(y.dtype))
        return category_of(x.dtype) > category_of(y.dtype) ? x.dtype : y.dtype;
    if (x.standing != y.standing)
        return x.standing > y.standing ? x.dtype : y.dtype;
    return widest(x.dtype, y.dtype);
}

bool hs_aten_is(hs_pte_call *c, int arg, double number)
{
    return hs_pte_is_literal(c, arg) && hs_pte_real(c, arg) == number;
}

hs_value *hs_aten_scaled(hs_pte_call *c, hs_value *x, int arg)
{
    return hs_aten_is(c, arg, 1) ? x : hs_emit_binary(c->b, HS_MUL, x, hs_aten_as(c, arg, x->dtype));
}

hs_value *hs_aten_clamp(hs_pte_call *c, hs_value *x, int first_arg)
{
    for (int arg = first_arg; arg < first_arg + 2; arg++)
        if (!hs_pte_is_none(c, arg))
            x = hs_emit_binary(c->b, arg == first_arg ? HS_MAXIMUM : HS_MINIMUM, x,
                               hs_aten_as(c, arg, x->dtype));
    return x;
}

/* Dims */

int hs_aten_wrap_dim(hs_pte_call *c, int64_t dim, int rank)
{
    rank = HS_MAX(rank, 1);
    if (c->b->failed || !hs_builder_check(c->b, hs_check_axis(dim, rank, c->b->err)))
        return 0;
    return hs_axis(dim, rank);
}

hs_ints hs_aten_dims(hs_pte_call *c, int arg, int rank)
{
    hs_ints dims =
        hs_pte_arg_kind(c, arg) == HS_PTE_INT ? (hs_ints){1, {hs_pte_int(c, arg)}} : hs_pte_ints(c, arg);
    unsigned mask;

    if (c->b->failed || !hs_builder_check(c->b, hs_resolve_axes(&dims, HS_MAX(rank, 1), &mask, c->b->err)) ||
        rank == 0)
        return (hs_ints){0};
    return dims;
}

hs_ints hs_aten_per_axis(hs_pte_call *c, int arg, int count)
{
    hs_ints list = hs_pte_ints(c, arg);

    if (list.count == 1)
        while (list.count < count)
            list.at[list.count++] = list.at[0];
    return list;
}

/* Sizes */

hs_value *hs_aten_size(hs_pte_call *c, int arg)
{
    return hs_emit_flat(c->b, hs_pte_scalar(c, arg));
}

hs_value *hs_aten_sizes(hs_builder *b, hs_value *x, int start, int end)
{
    return hs_emit(b, &hs_op_shape, &((hs_shape_attrs){start, end}), x);
}

hs_value *hs_aten_product(hs_builder *b, hs_value *sizes)
{
    return hs_emit_reduce(b, HS_REDUCE_PROD, sizes, HS_BIT(0));
}

hs_value *hs_aten_count_to(hs_builder *b, hs_value *end)
{
    return hs_emit(b, &hs_op_range, NULL, hs_aten_int(b, 0), end, hs_aten_int(b, 1));
}

/* Shapes */

hs_value *hs_aten_reshape(hs_builder *b, hs_value *x, hs_value *sizes)
{
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, sizes);
}

hs_value *hs_aten_add_axes(hs_builder *b, hs_value *x, int axis, int count)
{
    hs_ints axes = {0};

    if (b->failed || !hs_builder_check(b, hs_check_rank(count, b->err)))
        return x;
    for (; axes.count < count; axes.count++)
        axes.at[axes.count] = axis < 0 ? axis - axes.count : axis + axes.count;
    return count > 0 ? hs_emit(b, &hs_op_unsqueeze, NULL, x, hs_aten_list(b, &axes)) : x;
}

hs_value *hs_aten_drop_axis(hs_builder *b, hs_value *x, int axis)
{
    return hs_emit(b, &hs_op_squeeze, NULL, x, hs_aten_int(b, axis));
}

hs_value *hs_aten_permute(hs_builder *b, hs_value *x, const hs_ints *perm)
{
    const hs_ints identity = hs_first_axes(perm->count);

    return hs_ints_equal(perm, &identity) ? x : hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){*perm}, x);
}

hs_value *hs_aten_merge_last_two(hs_builder *b, hs_value *x)
{
    hs_value *merged = hs_aten_product(b, hs_aten_sizes(b, x, -2, HS_MAX_RANK));

    return hs_aten_reshape(b, x, hs_emit_concat(b, 0, hs_aten_sizes(b, x, 0, -2), merged));
}

hs_value *hs_aten_slice(hs_pte_call *c, hs_value *x, int axis, int first_arg)
{
    hs_builder *b = c->b;
    hs_value *end_of_all = hs_aten_int(b, INT64_MAX);
    hs_value *start = hs_pte_is_none(c, first_arg) ? hs_aten_int(b, 0) : hs_aten_size(c, first_arg);
    hs_value *end = hs_pte_is_none(c, first_arg + 1) ? end_of_all : hs_aten_size(c, first_arg + 1);
    hs_value *step =
        hs_emit(b, &hs_op_within, NULL, hs_aten_size(c, first_arg + 2), hs_aten_int(b, 1), end_of_all);

    return hs_emit(b, &hs_op_slice, NULL, x, start, end, hs_aten_int(b, axis), step);
}

hs_value *hs_aten_corner(hs_builder *b, hs_value *x, hs_value *like, int rank)
{
    return hs_emit(b, &hs_op_slice, NULL, x, hs_aten_list(b, &(hs_ints){.count = rank}),
                   hs_emit_shape(b, like));
}

hs_value *hs_aten_spread(hs_pte_call *c, int arg, hs_value *like, int rank)
{
    hs_builder *b = c->b;
    const hs_pte_tensor source = hs_pte_tensor_arg(c, arg);
    hs_value *x = hs_emit_cast(b, source.value, like->dtype), *sizes = hs_emit_shape(b, like);

    for (int extra = source.rank - rank; extra > 0; extra--)
        x = hs_aten_drop_axis(b, x, 0);
    /* Expand would let the source be the larger. */
    return hs_aten_reshape(b, hs_emit(b, &hs_op_expand, NULL, x, sizes), sizes);
}
