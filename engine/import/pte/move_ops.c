/* move_ops.c - ATen's ops that reshape tensors and move their elements. */
#include "engine/import/pte/aten.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/strided.h"

/* Reshaping */

static hs_value *view(hs_pte_call *c)
{
    hs_value *x = hs_pte_tensor_arg(c, 0).value;

    return hs_aten_reshape(c->b, x, hs_pte_int_vector(c, 1));
}

static hs_value *unsqueeze(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);

    return hs_aten_add_axes(c->b, x.value, hs_aten_dim(c, 1, x.rank + 1), 1);
}

/* Export takes a dim that varies never to be 1, so the bounds decide, and the rank stays as declared. */
static hs_value *squeeze(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_ints asked = hs_aten_dims(c, 1, x.rank);
    hs_ints axes = {0};

    for (int i = 0; i < asked.count; i++)
        if (x.sizes.dims[asked.at[i]] == 1)
            axes.at[axes.count++] = asked.at[i];
    return axes.count > 0 ? hs_emit(c->b, &hs_op_squeeze, NULL, x.value, hs_aten_list(c->b, &axes)) : x.value;
}

static hs_value *expand(hs_pte_call *c)
{
    hs_builder *b = c->b;
    hs_value *x = hs_pte_tensor_arg(c, 0).value, *sizes = hs_pte_int_vector(c, 1);

    sizes = hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, sizes, -1), hs_aten_int(b, 1), sizes);
    return hs_emit(b, &hs_op_expand, NULL, x, sizes);
}

static hs_value *repeat(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    hs_value *y = hs_aten_add_axes(c->b, x.value, 0, hs_pte_list_length(c, 1) - x.rank);

    return hs_emit(c->b, &hs_op_tile, NULL, y, hs_pte_int_vector(c, 1));
}

/* Transposing */

/* A constant matrix is not folded yet. It is most likely a layer's weights, and the product will read the
 * original, which methods share. If not, the next pass folds it. */
static hs_value *permuted(hs_builder *b, hs_value *x, const hs_ints *perm)
{
    b->defers_folding = perm->count == 2;
    x = hs_aten_permute(b, x, perm);
    b->defers_folding = false;
    return x;
}

static hs_value *permute(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_ints perm = hs_aten_dims(c, 1, x.rank);

    if (perm.count != x.rank)
        return hs_builder_fail(c->b, HS_INVALID, "there are %d dims for rank %d", perm.count, x.rank);
    return permuted(c->b, x.value, &perm);
}

/* The row's code says whether it is told which two. */
static hs_value *transpose(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int first = c->code ? hs_aten_dim(c, 1, x.rank) : 0;
    const int second = c->code ? hs_aten_dim(c, 2, x.rank) : x.rank > 1;
    hs_ints perm = hs_first_axes(x.rank);

    perm.at[first] = second;
    perm.at[second] = first;
    return permuted(c->b, x.value, &perm);
}

/* Cutting */

static hs_value *cut(hs_builder *b, hs_value *x, int axis, hs_value *start, hs_value *end)
{
    return hs_emit(b, &hs_op_slice, NULL, x, start, end, hs_aten_int(b, axis));
}

static hs_value *slice(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);

    return hs_aten_slice(c, x.value, hs_aten_dim(c, 1, x.rank), 2);
}

static hs_value *narrow(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int axis = hs_aten_dim(c, 1, x.rank);
    hs_value *length = hs_emit_length(b, x.value, axis), *start = hs_aten_size(c, 2);

    start = hs_emit(b, &hs_op_within, NULL, start, hs_emit_unary(b, HS_NEG, length), length);
    start = hs_emit_binary(b, HS_ADD, start,
                           hs_emit_masked(b, hs_emit_with_number(b, HS_LESS, start, 0), length));

    hs_value *end = hs_emit_binary(b, HS_ADD, start, hs_aten_size(c, 3));

    return cut(b, x.value, axis, start, hs_emit(b, &hs_op_within, NULL, end, start, length));
}

static hs_value *select_one(hs_pte_call *c)
{
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_axis_attrs along = {hs_aten_dim(c, 1, x.rank)};

    return hs_emit(c->b, &hs_op_gather, &along, x.value, hs_pte_scalar(c, 2));
}

enum {
    BY_SIZES,
    BY_ONE_SIZE,
    UNBOUND
};

/* The file fixes the number of parts, so a length that would make another number is refused. */
static hs_value *sizes_of_parts(hs_pte_call *c, hs_value *length)
{
    hs_builder *b = c->b;

    if (c->code == BY_SIZES)
        return hs_pte_int_vector(c, 1);
    if (c->code == UNBOUND)
        return hs_emit_filled(b, HS_I64, 1, hs_aten_int(b, c->output_count));

    hs_value *each = hs_aten_size(c, 1), *others = hs_aten_int(b, c->output_count - 1);
    hs_value *last = hs_emit_binary(b, HS_SUB, length, hs_emit_binary(b, HS_MUL, each, others));

    return hs_emit_concat(b, 0, hs_emit(b, &hs_op_expand, NULL, each, others),
                          hs_emit(b, &hs_op_within, NULL, last, hs_aten_int(b, c->output_count > 1), each));
}

static hs_value *split(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int axis = hs_aten_dim(c, c->code == UNBOUND ? 1 : 2, x.rank);

    if (c->output_count == 0)
        return x.value;
    hs_emit_parts(b, x.value, axis, sizes_of_parts(c, hs_emit_length(b, x.value, axis)), c->output_count,
                  c->out);
    for (int i = 0; i < c->output_count && c->code == UNBOUND; i++)
        c->out[i] = hs_aten_drop_axis(b, c->out[i], axis);
    return c->out[0];
}

/* Concatenating */

/* The row's code says whether it stacks them along a new axis. */
static hs_value *concatenate(hs_pte_call *c)
{
    const hs_pte_tensors pieces = hs_pte_tensor_list(c, 0);
    hs_value **kept = hs_zone_new(c->zone, hs_value *, (size_t)pieces.count + 1);
    int count = 0;

    if (!kept)
        return hs_builder_out_of_memory(c->b);
    /* An empty vector may stand among pieces of any rank, and does not limit the dim. */
    for (int i = 0; i < pieces.count; i++)
        if (c->code || pieces.at[i].rank != 1 || pieces.at[i].sizes.dims[0] != 0)
            kept[count++] = hs_emit_cast(c->b, pieces.at[i].value, c->declared->dtype);
    if (count == 0 && pieces.count > 0)
        return pieces.at[0].value;

    const int axis = hs_aten_dim(c, 1, c->declared->rank);

    for (int i = 0; i < count && c->code; i++)
        kept[i] = hs_aten_add_axes(c->b, kept[i], axis, 1);
    return hs_emit_list(c->b, &hs_op_concat, &(hs_axis_attrs){axis}, kept, count);
}

/* The list has two pads for each axis, the last axis's first. */
static hs_value *pad(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_pad_attrs attrs = {c->code};
    const int listed = hs_pte_list_length(c, 1);
    hs_ints axes = {0};

    if (listed % 2 != 0 || listed / 2 > x.rank)
        return hs_builder_fail(b, HS_INVALID, "there are %d pads for rank %d", listed, x.rank);
    for (; axes.count < listed / 2; axes.count++)
        axes.at[axes.count] = x.rank - 1 - axes.count;

    hs_value *pairs = hs_emit_reshape(b, hs_pte_int_vector(c, 1), &(hs_shape){2, {axes.count, 2}});
    hs_value *pads = hs_emit_flat(b, hs_aten_permute(b, pairs, &(hs_ints){2, {1, 0}}));
    hs_value *along = hs_aten_list(b, &axes);

    if (attrs.mode == HS_PAD_CONSTANT)
        return hs_emit(b, &hs_op_pad, &attrs, x.value, pads, hs_aten_as(c, 2, x.dtype), along);

    /* What one end repeats may be what the other crops, so cropping comes last. */
    hs_value *y =
        hs_emit(b, &hs_op_pad, &attrs, x.value, hs_emit_with_number(b, HS_MAXIMUM, pads, 0), NULL, along);

    return hs_emit(b, &hs_op_pad, &(hs_pad_attrs){HS_PAD_CONSTANT}, y,
                   hs_emit_with_number(b, HS_MINIMUM, pads, 0), NULL, along);
}

/* Reordering */

static hs_value *flip(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_ints axes = hs_aten_dims(c, 1, x.rank);
    hs_value *count = hs_aten_int(b, axes.count), *back = hs_emit_filled(b, HS_I64, -1, count);

    return hs_emit(b, &hs_op_slice, NULL, x.value, back, hs_emit_filled(b, HS_I64, -0x1p62, count),
                   hs_aten_list(b, &axes), back);
}

static hs_value *rolled(hs_builder *b, hs_value *x, int axis, hs_value *shift)
{
    hs_value *length = hs_emit_length(b, x, axis);
    hs_value *moved = hs_emit_binary(b, HS_MOD, shift, hs_emit_with_number(b, HS_MAXIMUM, length, 1));
    hs_value *seam = hs_emit_binary(b, HS_SUB, length, moved);

    return hs_emit_concat(b, axis, cut(b, x, axis, seam, length), cut(b, x, axis, hs_aten_int(b, 0), seam));
}

static hs_value *roll(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_ints dims = hs_pte_ints(c, 2);
    const int shifts = hs_pte_list_length(c, 1);
    hs_value *y = dims.count > 0 ? hs_aten_with_axis(b, &x) : hs_emit_flat(b, x.value);

    if (shifts != HS_MAX(dims.count, 1))
        return hs_builder_fail(b, HS_INVALID, "there are %d shifts for %d dims", shifts, dims.count);
    for (int i = 0; i < shifts; i++)
        y = rolled(b, y, dims.count > 0 ? hs_aten_wrap_dim(c, dims.at[i], x.rank) : 0,
                   hs_pte_int_item(c, 1, i));
    return hs_aten_reshape(b, y, hs_emit_shape(b, x.value));
}

static hs_value *lower_triangle(hs_pte_call *c)
{
    hs_value *x = hs_pte_tensor_arg(c, 0).value;

    return hs_emit(c->b, &hs_op_trilu, &(hs_trilu_attrs){.upper = false}, x, hs_pte_scalar(c, 1));
}

/* Strided views */

/* The other axes in their order, then these. */
static hs_ints moved_last(int rank, const hs_ints *axes)
{
    hs_ints perm = {0};

    for (int axis = 0; axis < rank; axis++)
        if (axis != axes->at[0] && axis != axes->at[axes->count - 1])
            perm.at[perm.count++] = axis;
    for (int i = 0; i < axes->count; i++)
        perm.at[perm.count++] = axes->at[i];
    return perm;
}

static hs_value *diagonal(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int64_t offset = hs_pte_int(c, 1);
    const hs_ints axes = {2, {hs_aten_dim(c, 2, x.rank), hs_aten_dim(c, 3, x.rank)}};

    if (axes.at[0] == axes.at[1])
        return hs_builder_fail(b, HS_INVALID, "the two dims are the same");

    const hs_ints perm = moved_last(x.rank, &axes);
    hs_value *y = hs_emit_span(b, hs_aten_permute(b, x.value, &perm), offset < 0 ? -2 : -1,
                               offset < 0 ? -HS_MAX(offset, -INT64_MAX) : offset, INT64_MAX);
    hs_value *columns = hs_emit_length(b, y, -1), *step = hs_emit_with_number(b, HS_ADD, columns, 1);
    hs_value *count = hs_emit_binary(b, HS_MINIMUM, hs_emit_length(b, y, -2), columns);

    return hs_emit(b, &hs_op_slice, NULL, hs_aten_merge_last_two(b, y), hs_aten_int(b, 0),
                   hs_emit_binary(b, HS_MUL, count, step), hs_aten_int(b, -1), step);
}

static hs_value *unfold(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int axis = hs_aten_dim(c, 1, x.rank);
    hs_value *y = hs_aten_with_axis(b, &x), *length = hs_emit_length(b, y, axis), *zero = hs_aten_int(b, 0);
    hs_value *size = hs_emit(b, &hs_op_within, NULL, hs_aten_size(c, 2), zero, length);
    hs_value *end = hs_emit_with_number(b, HS_ADD, hs_emit_binary(b, HS_SUB, length, size), 1);
    hs_value *starts = hs_emit(b, &hs_op_range, NULL, zero, end, hs_aten_size(c, 3));

    if (b->failed || !hs_builder_check(b, hs_check_rank(x.rank + 1, b->err)))
        return y;
    y = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, y,
                hs_emit_binary(b, HS_ADD, hs_aten_add_axes(b, starts, 1, 1), hs_aten_count_to(b, size)));
    if (x.rank == 0)
        return hs_aten_reshape(b, y, size);

    const hs_ints perm = moved_last(x.rank + 1, &(hs_ints){1, {axis + 1}});

    return hs_aten_permute(b, y, &perm);
}

/* The strides count through the source as ExecuTorch would store it. */
static hs_value *as_strided(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const int rank = hs_pte_list_length(c, 1);
    hs_value *places = hs_pte_is_none(c, 3) ? hs_emit_scalar(b, HS_I64, 0) : hs_pte_scalar(c, 3);

    if (rank != hs_pte_list_length(c, 2) || rank > HS_MAX_RANK)
        return hs_builder_fail(b, HS_INVALID, "there are %d sizes and %d strides", rank,
                               hs_pte_list_length(c, 2));
    for (int axis = 0; axis < rank; axis++) {
        hs_value *steps = hs_aten_count_to(b, hs_pte_int_item(c, 1, axis));

        places = hs_emit_binary(b, HS_ADD, hs_aten_add_axes(b, places, -1, 1),
                                hs_emit_binary(b, HS_MUL, steps, hs_pte_int_item(c, 2, axis)));
    }
    return hs_emit_lookup(b, hs_emit_flat(b, hs_aten_permute(b, x.value, &x.dim_order)), places);
}

static const hs_pte_op ops[] = {
    {"aten::as_strided_copy.out", as_strided, 0},
    {"aten::cat.out", concatenate, false},
    {"aten::constant_pad_nd.out", pad, HS_PAD_CONSTANT},
    {"aten::diagonal_copy.out", diagonal, 0},
    {"aten::expand_copy.out", expand, 0},
    {"aten::flip.out", flip, 0},
    {"aten::narrow_copy.out", narrow, 0},
    {"aten::permute_copy.out", permute, 0},
    {"aten::reflection_pad1d.out", pad, HS_PAD_REFLECT},
    {"aten::reflection_pad2d.out", pad, HS_PAD_REFLECT},
    {"aten::reflection_pad3d.out", pad, HS_PAD_REFLECT},
    {"aten::repeat.out", repeat, 0},
    {"aten::replication_pad1d.out", pad, HS_PAD_EDGE},
    {"aten::replication_pad2d.out", pad, HS_PAD_EDGE},
    {"aten::replication_pad3d.out", pad, HS_PAD_EDGE},
    {"aten::roll.out", roll, 0},
    {"aten::select_copy.int_out", select_one, 0},
    {"aten::slice_copy.Tensor_out", slice, 0},
    {"aten::split_copy.Tensor_out", split, BY_ONE_SIZE},
    {"aten::split_with_sizes_copy.out", split, BY_SIZES},
    {"aten::squeeze_copy.dim_out", squeeze, 0},
    {"aten::squeeze_copy.dims_out", squeeze, 0},
    {"aten::stack.out", concatenate, true},
    {"aten::t_copy.out", transpose, false},
    {"aten::transpose_copy.int_out", transpose, true},
    {"aten::tril.out", lower_triangle, 0},
    {"aten::unbind_copy.int_out", split, UNBOUND},
    {"aten::unfold_copy.out", unfold, 0},
    {"aten::unsqueeze_copy.out", unsqueeze, 0},
    {"aten::view_copy.out", view, 0},
    {0},
};

const hs_pte_family hs_pte_move_ops = {.title = "Shapes and movement", .ops = ops};
