/* index_ops.c - ATen's ops that read or write where indices or masks say. Only `index` and `index_put` let an
 * index count from the end. */
#include "engine/import/pte/aten.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/reduce.h"
#include "engine/ops/scatter.h"
#include "engine/ops/sort.h"
#include "engine/ops/strided.h"

/* Along one axis */

static hs_value *embedding(hs_pte_call *c)
{
    hs_value *table = hs_pte_tensor_arg(c, 0).value;

    return hs_emit_lookup(c->b, table, hs_pte_tensor_arg(c, 1).value);
}

static hs_value *index_select(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int axis = hs_aten_dim(c, 1, x.rank);
    hs_value *table = hs_aten_with_axis(b, &x);
    hs_value *indices = hs_emit_index_into(b, hs_emit_flat(b, hs_pte_tensor_arg(c, 2).value), table, axis);

    return hs_aten_without_axis(b, &x, hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, table, indices));
}

static hs_value *gather(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0), index = hs_pte_tensor_arg(c, 2);
    const int axis = hs_aten_dim(c, 1, x.rank);
    hs_value *table = hs_aten_with_axis(b, &x);
    hs_value *indices = hs_emit_index_into(b, hs_aten_with_axis(b, &index), table, axis);

    return hs_aten_without_axis(b, &index,
                                hs_emit(b, &hs_op_gather_elements, &(hs_axis_attrs){axis}, table, indices));
}

/* The row's code says whether it adds. */
static hs_value *scatter(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0), index = hs_pte_tensor_arg(c, 2);
    const int axis = hs_aten_dim(c, 1, x.rank);
    const hs_scatter_attrs attrs = {.axis = axis, .combines = c->code, .by = HS_ADD};
    hs_value *table = hs_aten_with_axis(b, &x), *updates = hs_aten_as(c, 3, x.dtype);
    hs_value *indices = hs_emit_index_into(b, hs_aten_with_axis(b, &index), table, axis);

    if (hs_pte_arg_kind(c, 3) == HS_PTE_TENSOR && hs_pte_declaration(c, 3).rank > 0)
        updates = hs_aten_corner(b, updates, indices, HS_MAX(index.rank, 1));
    else
        updates = hs_emit(b, &hs_op_expand, NULL, updates, hs_emit_shape(b, indices));
    return hs_aten_without_axis(b, &x, hs_emit(b, &hs_op_scatter_elements, &attrs, table, indices, updates));
}

/* NumPy's advanced indexing. The indices broadcast together, and their axes take the place of those that they
 * index if those are neighbours, and otherwise come first. */

typedef struct selection {
    hs_value *at[HS_MAX_RANK]; /* by axis; NULL for one that is taken whole */
    int depth;                 /* the axes up to the last that has indices */
    int rank;                  /* of the indices together */
} selection;

static int count_whole_axes(const selection *s, int end)
{
    int count = 0;

    for (int axis = 0; axis < end; axis++)
        count += !s->at[axis];
    return count;
}

static void select_by(selection *s, int axis, hs_value *indices, int rank)
{
    s->at[axis] = indices;
    s->depth = axis + 1;
    s->rank = HS_MAX(s->rank, rank);
}

/* A mask stands for the coordinates of what it marks, and must be as long as each axis that it covers. */
static void select_by_mask(hs_builder *b, selection *s, hs_value *x, int first, const hs_pte_tensor *mask)
{
    hs_value *marks = hs_aten_reshape(b, hs_emit_cast(b, mask->value, HS_BOOL),
                                      hs_aten_sizes(b, x, first, first + mask->rank));
    hs_value *found = hs_emit(b, &hs_op_nonzero, NULL, marks);

    for (int i = 0; i < mask->rank; i++)
        select_by(s, first + i,
                  hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, found, hs_emit_scalar(b, HS_I64, i)), 1);
}

static selection read_selection(hs_pte_call *c, const hs_pte_tensor *x)
{
    const hs_pte_tensors list = hs_pte_optional_tensor_list(c, 1);
    selection s = {0};

    for (int i = 0, axis = 0; i < list.count && !c->b->failed; i++) {
        const hs_pte_tensor *index = &list.at[i];
        const bool is_mask = index->value && (index->dtype == HS_BOOL || index->dtype == HS_U8);
        const int covered = is_mask ? index->rank : 1;

        if (covered == 0)
            hs_builder_fail(c->b, HS_UNSUPPORTED, "a mask of rank 0 is not supported as an index");
        else if (axis + covered > x->rank)
            hs_builder_fail(c->b, HS_INVALID, "there are too many indices for rank %d", x->rank);
        else if (is_mask)
            select_by_mask(c->b, &s, x->value, axis, index);
        else if (index->value)
            select_by(&s, axis, hs_emit_cast(c->b, index->value, HS_I64), index->rank);
        axis += covered;
    }
    if (s.depth == 0)
        hs_builder_fail(c->b, HS_INVALID, "it has no index");
    return s;
}

/* As GatherND and ScatterND take them. Counting through the whole axes spares x two transposes. */
static hs_value *emit_coordinates(hs_builder *b, const selection *s, hs_value *x)
{
    const int whole = count_whole_axes(s, s->depth);
    const bool are_neighbours = count_whole_axes(s, whole) == whole;
    hs_value *parts[HS_MAX_RANK], *together = NULL;

    for (int axis = 0; axis < s->depth; axis++) {
        const int later_whole = whole - count_whole_axes(s, axis + 1);
        const int after =
            s->at[axis] ? (are_neighbours ? 0 : whole) : later_whole + (are_neighbours ? s->rank : 0);

        parts[axis] =
            hs_aten_add_axes(b, s->at[axis] ? s->at[axis] : hs_emit_positions(b, x, axis), -1, after + 1);
        /* Only its shape is read. */
        together = together ? hs_emit_binary(b, HS_ADD, together, parts[axis]) : parts[axis];
    }
    for (int axis = 0; axis < s->depth; axis++)
        parts[axis] = hs_emit(b, &hs_op_expand, NULL, parts[axis], hs_emit_shape(b, together));
    return hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){-1}, parts, s->depth);
}

static hs_value *index_get(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const selection s = read_selection(c, &x);

    if (count_whole_axes(&s, s.depth) == s.depth - 1)
        return hs_emit(c->b, &hs_op_gather, &(hs_axis_attrs){s.depth - 1}, x.value, s.at[s.depth - 1]);
    return hs_emit(c->b, &hs_op_gather_nd, &(hs_gather_nd_attrs){0}, x.value,
                   emit_coordinates(c->b, &s, x.value));
}

static hs_value *put(hs_pte_call *c, const hs_pte_tensor *x, const selection *s, int source_arg, bool adds)
{
    hs_builder *b = c->b;
    const int rank = s->rank + count_whole_axes(s, s->depth) + x->rank - s->depth;
    hs_value *coordinates = emit_coordinates(b, s, x->value);
    hs_value *replaced = hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){0}, x->value, coordinates);

    return hs_emit(b, &hs_op_scatter_nd, &((hs_scatter_attrs){.combines = adds, .by = HS_ADD}), x->value,
                   coordinates, hs_aten_spread(c, source_arg, replaced, rank));
}

static hs_value *index_put(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const selection s = read_selection(c, &x);

    return put(c, &x, &s, 2, hs_pte_bool(c, 3));
}

/* The row's code says whether it is given a slice, or one index. */
static hs_value *put_along(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int axis = hs_aten_dim(c, 2, x.rank);
    selection s = {0};

    if (c->code)
        select_by(&s, axis, hs_aten_slice(c, hs_emit_positions(c->b, x.value, axis), 0, 3), 1);
    else
        select_by(&s, axis, hs_pte_scalar(c, 3), 0);
    return put(c, &x, &s, 1, false);
}

/* Masks */

static hs_value *nonzero(hs_pte_call *c)
{
    hs_value *found = hs_emit(c->b, &hs_op_nonzero, NULL, hs_aten_as(c, 0, HS_BOOL));

    found = hs_aten_permute(c->b, found, &(hs_ints){2, {1, 0}});
    return hs_pte_declaration(c, 0).rank > 0 ? found : hs_emit_span(c->b, found, 1, 0, 0);
}

static hs_value *grown_to(hs_builder *b, hs_value *x, hs_value *other)
{
    return hs_emit(b, &hs_op_expand, NULL, x, hs_emit_shape(b, other));
}

static hs_value *masked_select(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_pte_tensor_arg(c, 0).value, *mask = hs_aten_as(c, 1, HS_BOOL);
    hs_value *found = hs_emit(b, &hs_op_nonzero, NULL, hs_emit_flat(b, grown_to(b, mask, x)));

    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, hs_emit_flat(b, grown_to(b, x, mask)),
                   hs_emit_flat(b, found));
}

static hs_value *running_total(hs_builder *b, hs_value *vector)
{
    return hs_emit(b, &hs_op_cumsum, &(hs_cumsum_attrs){0}, hs_emit_cast(b, vector, HS_I64),
                   hs_aten_int(b, 0));
}

/* The n-th mark takes the source's n-th element. They are counted from 1, after one that nothing takes. */
static hs_value *masked_scatter(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_aten_as_result(c, 0), *mask = grown_to(b, hs_aten_as(c, 1, HS_BOOL), x);
    hs_value *counts = hs_aten_reshape(b, running_total(b, hs_emit_flat(b, mask)), hs_emit_shape(b, mask));
    hs_value *source = hs_emit_concat(b, 0, hs_emit_zeros(b, x->dtype, &(hs_shape){1, {1}}),
                                      hs_emit_flat(b, hs_aten_as_result(c, 2)));

    return hs_emit_where(b, mask, hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, source, counts), x);
}

/* Searching */

static hs_value *bucketize(hs_pte_call *c)
{
    const hs_dtype dtype = hs_aten_common_dtype(c, 0, 1);
    hs_value *x = hs_aten_as(c, 0, dtype), *boundaries = hs_aten_as(c, 1, dtype);

    return hs_emit(c->b, &hs_op_search, &(hs_search_attrs){hs_pte_bool(c, 3)}, x, boundaries);
}

static hs_value *repeat_interleave(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *repeats = hs_emit(b, &hs_op_within, NULL, hs_aten_as(c, 0, HS_I64), hs_aten_int(b, 0),
                                hs_aten_int(b, INT32_MAX));
    hs_value *total = hs_emit_reduce(b, HS_REDUCE_SUM, repeats, HS_BIT(0)), *ends = running_total(b, repeats);

    if (!hs_pte_is_none(c, 1)) {
        /* The size that is given keeps the shape from depending on data, which must agree with it. */
        hs_value *size = hs_aten_size(c, 1);

        ends = hs_emit_binary(b, HS_MINIMUM, ends, hs_emit(b, &hs_op_within, NULL, total, size, size));
        total = size;
    }
    return hs_emit(b, &hs_op_search, &(hs_search_attrs){true}, hs_aten_count_to(b, total), ends);
}

static const char no_lone_mask[] = "Not a mask of rank 0";

static const hs_pte_op ops[] = {
    {"aten::bucketize.Scalar_out", bucketize, 0},
    {"aten::bucketize.Tensor_out", bucketize, 0},
    {"aten::embedding.out", embedding, 0},
    {"aten::gather.out", gather, 0},
    {"aten::index.Tensor_out", index_get, 0, no_lone_mask},
    {"aten::index_put.out", index_put, 0, no_lone_mask},
    {"aten::index_put_", index_put, 0, no_lone_mask},
    {"aten::index_select.out", index_select, 0},
    {"aten::masked_scatter.out", masked_scatter, 0},
    {"aten::masked_select.out", masked_select, 0},
    {"aten::nonzero.out", nonzero, 0},
    {"aten::repeat_interleave.Tensor_out", repeat_interleave, 0},
    {"aten::scatter.src_out", scatter, false},
    {"aten::scatter.value_out", scatter, false},
    {"aten::scatter_add.out", scatter, true},
    {"aten::select_scatter.out", put_along, false},
    {"aten::slice_scatter.out", put_along, true},
    {0},
};

const hs_pte_family hs_pte_index_ops = {.title = "Indices and masks", .ops = ops};
