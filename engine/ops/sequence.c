#include "engine/ops/sequence.h"

#include <inttypes.h>
#include <string.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

typedef struct row {
    int64_t rank, dims[HS_MAX_RANK];
} row;

enum {
    ROW_LENGTH = 1 + HS_MAX_RANK,
    /* A few members are split and concatenated one by one, so that a split and a concatenation cancel. */
    FEW = 16
};

static const hs_axis_attrs first_axis = {0};

static hs_value *one_int(hs_builder *b, int64_t value)
{
    return hs_emit_ints(b, &value, 1);
}

static hs_value *as_position(hs_builder *b, hs_value *position)
{
    return hs_emit_reshape(b, hs_emit_cast(b, position, HS_I64), &(hs_shape){1, {1}});
}

static hs_value *between(hs_builder *b, hs_value *x, hs_value *start, hs_value *end)
{
    return hs_emit(b, &hs_op_slice, NULL, x, start, end);
}

static hs_value *dims_of(hs_builder *b, hs_value *x, int64_t end)
{
    return hs_emit(b, &hs_op_shape, &((hs_shape_attrs){0, end}), x);
}

/* How many elements each member has. */
static hs_value *sizes_of(hs_builder *b, hs_value *table)
{
    hs_value *dims =
        hs_emit(b, &hs_op_slice, NULL, table, one_int(b, 1), one_int(b, ROW_LENGTH), one_int(b, 1));

    return hs_emit(b, &hs_op_reduce_listed, &((hs_reduce_listed_attrs){HS_REDUCE_PROD, 1}), dims);
}

static hs_value *offset_at(hs_builder *b, hs_value *sizes, hs_value *position, bool at_start)
{
    hs_value *offsets =
        hs_emit(b, &hs_op_cumsum, &(hs_cumsum_attrs){at_start}, sizes, hs_emit_scalar(b, HS_I64, 0));

    return hs_emit(b, &hs_op_gather, &first_axis, offsets, position);
}

static hs_value *from_the_start(hs_builder *b, hs_value *table, hs_value *position)
{
    return hs_emit(b, &hs_op_where, NULL, hs_emit_with_number(b, HS_LESS, position, 0),
                   hs_emit_binary(b, HS_ADD, position, dims_of(b, table, 1)), position);
}

/* `x` with `middle`, which may be NULL, in the place of [start, end). */
static hs_value *splice(hs_builder *b, hs_value *x, hs_value *start, hs_value *end, hs_value *middle)
{
    hs_value *before = between(b, x, one_int(b, 0), start),
             *after = between(b, x, end, one_int(b, INT64_MAX));

    return hs_emit(b, &hs_op_concat, &first_axis, before, middle ? middle : after, middle ? after : NULL);
}

hs_sequence hs_sequence_empty(hs_builder *b, hs_dtype dtype)
{
    return (hs_sequence){.elements = hs_emit_tensor(b, &(hs_tensor){.dtype = dtype, .shape = {1, {0}}}),
                         .table =
                             hs_emit_tensor(b, &(hs_tensor){.dtype = HS_I64, .shape = {2, {0, ROW_LENGTH}}})};
}

hs_value *hs_sequence_length(hs_builder *b, hs_sequence sequence)
{
    return hs_emit_reshape(b, dims_of(b, sequence.table, 1), &(hs_shape){0});
}

hs_value *hs_sequence_at(hs_builder *b, hs_sequence sequence, hs_value *position)
{
    hs_value *at = as_position(b, position), *sizes = sizes_of(b, sequence.table);
    hs_value *entry = hs_emit_flat(b, hs_emit(b, &hs_op_gather, &first_axis, sequence.table, at));
    hs_value *rank = between(b, entry, one_int(b, 0), one_int(b, 1));
    hs_value *shape = between(b, entry, one_int(b, 1), hs_emit_with_number(b, HS_ADD, rank, 1));
    hs_value *member =
        between(b, sequence.elements, offset_at(b, sizes, at, true), offset_at(b, sizes, at, false));

    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, member, shape);
}

/* A table of one row. */
static hs_value *entry_for(hs_builder *b, hs_value *tensor)
{
    hs_value *shape = hs_emit_shape(b, tensor);
    hs_value *ones = hs_emit(b, &hs_op_expand, NULL, one_int(b, 1), one_int(b, HS_MAX_RANK));
    hs_value *entry = hs_emit(b, &hs_op_concat, &first_axis, dims_of(b, shape, 1), shape, ones);

    return hs_emit_reshape(b, between(b, entry, one_int(b, 0), one_int(b, ROW_LENGTH)),
                           &(hs_shape){2, {1, ROW_LENGTH}});
}

hs_sequence hs_sequence_of(hs_builder *b, hs_value *const *members, int count)
{
    hs_value **parts = b->failed ? NULL : hs_zone_new(&b->graph->zone, hs_value *, 2 * (size_t)count);

    if (!parts)
        return (hs_sequence){.elements = hs_builder_out_of_memory(b), .table = &b->placeholder};
    for (int i = 0; i < count; i++) {
        parts[i] = hs_emit_flat(b, members[i]);
        parts[count + i] = entry_for(b, members[i]);
    }
    return (hs_sequence){.elements = hs_emit_list(b, &hs_op_concat, &first_axis, parts, count),
                         .table = hs_emit_list(b, &hs_op_concat, &first_axis, parts + count, count)};
}

hs_sequence hs_sequence_insert(hs_builder *b, hs_sequence sequence, hs_value *tensor, hs_value *position)
{
    hs_value *entry = entry_for(b, tensor);

    if (!position)
        return (hs_sequence){
            .elements = hs_emit(b, &hs_op_concat, &first_axis, sequence.elements, hs_emit_flat(b, tensor)),
            .table = hs_emit(b, &hs_op_concat, &first_axis, sequence.table, entry)};

    /* One more size stands for the end. A position before the start is kept out of the longer range too. */
    hs_value *sizes = hs_emit(b, &hs_op_concat, &first_axis, sizes_of(b, sequence.table), one_int(b, 0));
    hs_value *given = as_position(b, position), *at = from_the_start(b, sequence.table, given);
    hs_value *checked = hs_emit(b, &hs_op_where, NULL, hs_emit_with_number(b, HS_LESS, at, 0),
                                hs_emit_with_number(b, HS_SUB, given, 1), at);
    hs_value *offset = offset_at(b, sizes, checked, true);

    return (hs_sequence){.elements = splice(b, sequence.elements, offset, offset, hs_emit_flat(b, tensor)),
                         .table = splice(b, sequence.table, at, at, entry)};
}

hs_sequence hs_sequence_erase(hs_builder *b, hs_sequence sequence, hs_value *position)
{
    hs_value *given = position ? as_position(b, position) : one_int(b, -1);
    hs_value *sizes = sizes_of(b, sequence.table), *at = from_the_start(b, sequence.table, given);

    return (hs_sequence){.elements = splice(b, sequence.elements, offset_at(b, sizes, given, true),
                                            offset_at(b, sizes, given, false), NULL),
                         .table = splice(b, sequence.table, at, hs_emit_with_number(b, HS_ADD, at, 1), NULL)};
}

/* Splitting and concatenating */

static row row_of(const hs_shape *shape)
{
    row entry = {.rank = shape->rank};

    for (int axis = 0; axis < HS_MAX_RANK; axis++)
        entry.dims[axis] = axis < shape->rank ? shape->dims[axis] : 1;
    return entry;
}

static hs_shape shape_of(const row *entry)
{
    hs_shape shape = {(int)entry->rank};

    memcpy(shape.dims, entry->dims, sizeof shape.dims);
    return shape;
}

static hs_value *cut_along(hs_builder *b, hs_value *x, int axis, int64_t start, int64_t length)
{
    return hs_emit(b, &hs_op_slice, NULL, x, one_int(b, start), one_int(b, start + length), one_int(b, axis));
}

/* [first, second, rest] to [second, first, rest], as a vector. */
static hs_value *interleave(hs_builder *b, hs_value *x, size_t first, size_t second)
{
    const size_t count = hs_shape_count(&x->shape);

    if (count > 0 && first > 0 && second > 0)
        x = hs_emit_transpose(
            b,
            hs_emit_reshape(
                b, x, &(hs_shape){3, {(int64_t)first, (int64_t)second, (int64_t)(count / first / second)}}),
            &(hs_ints){3, {1, 0, 2}});
    return hs_emit_reshape(b, x, &(hs_shape){1, {(int64_t)count}});
}

static hs_status count_pieces(const hs_tensor *sizes, int64_t length, int64_t *out, hs_error *err)
{
    const int64_t each =
        sizes->dtype && sizes->shape.rank == 0 ? hs_load_int(sizes->dtype, sizes->data, 0) : 1;
    int64_t left = length;

    if (each < 1 || sizes->shape.rank > 1)
        return hs_fail(err, HS_INVALID, "the sizes must be a vector, or a scalar above 0");
    *out = sizes->shape.rank == 1 ? sizes->shape.dims[0] : length / each + (length % each > 0);
    if (*out > HS_VARIADIC)
        return hs_fail(err, HS_TOO_LARGE, "it makes %" PRId64 " pieces, and the limit is %d", *out,
                       HS_VARIADIC);
    for (int64_t i = 0; sizes->shape.rank == 1 && i < *out && left >= 0; i++) {
        const int64_t size = hs_load_int(sizes->dtype, sizes->data, (size_t)i);

        left = size < 0 ? -1 : left - size;
    }
    if (sizes->shape.rank == 1 && left != 0)
        return hs_fail(err, HS_INVALID, "the sizes do not add up to the axis's %" PRId64, length);
    return HS_OK;
}

static hs_value *split_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_sequence_attrs *attrs = node->attrs;
    const hs_tensor sizes = hs_value_tensor(hs_input(node, 1));
    hs_value *x = node->inputs[0];
    int64_t count = 0;

    (void)output;
    if (!hs_builder_check(b, hs_check_axis(attrs->axis, x->shape.rank, b->err)))
        return NULL;

    const int axis = hs_axis(attrs->axis, x->shape.rank);
    const int64_t length = x->shape.dims[axis];

    if (!hs_builder_check(b, count_pieces(&sizes, length, &count, b->err)))
        return NULL;

    row *rows = hs_zone_new(&b->graph->zone, row, (size_t)count);
    hs_value **pieces = hs_zone_new(&b->graph->zone, hs_value *, (size_t)count);
    const bool is_table = node->op == &hs_op_split_table;

    if (!rows || !pieces)
        return hs_builder_out_of_memory(b);
    if (!is_table && (count == 0 || (count > FEW && !sizes.dtype)))
        return interleave(b, x, hs_span(&x->shape, 0, axis), (size_t)count);
    for (int64_t i = 0, start = 0; i < count; i++) {
        const int64_t size =
            sizes.dtype ? hs_load_int(sizes.dtype, sizes.data, sizes.shape.rank ? (size_t)i : 0) : 1;
        hs_shape shape = x->shape;

        shape.dims[axis] = HS_MIN(size, length - start);
        pieces[i] = is_table ? NULL : hs_emit_flat(b, cut_along(b, x, axis, start, shape.dims[axis]));
        start += shape.dims[axis];
        shape = hs_shape_without(&shape, attrs->drops_axis && !sizes.dtype ? HS_BIT(axis) : 0);
        rows[i] = row_of(&shape);
    }
    return is_table ? hs_emit_tensor(
                          b, &(hs_tensor){.dtype = HS_I64, .shape = {2, {count, ROW_LENGTH}}, .data = rows})
                    : hs_emit_list(b, &hs_op_concat, &first_axis, pieces, (int)count);
}

/* A member's shape, with the axis along which it is concatenated. */
static hs_shape concatenated_shape(const row *entry, const hs_sequence_attrs *attrs, int axis)
{
    hs_shape shape = shape_of(entry);

    if (attrs->drops_axis) {
        for (int at = shape.rank++; at > axis; at--)
            shape.dims[at] = shape.dims[at - 1];
        shape.dims[axis] = 1;
    }
    return shape;
}

static hs_value *concat_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_sequence_attrs *attrs = node->attrs;
    const row *rows = hs_value_tensor(node->inputs[1]).data;
    const size_t count = (size_t)node->inputs[1]->shape.dims[0];
    const int rank = count > 0 ? (int)rows->rank + attrs->drops_axis : 0;
    bool are_alike = true;

    (void)output;
    if (count == 0)
        return hs_builder_fail(b, HS_INVALID, "the sequence is empty");
    if (!hs_builder_check(b, hs_check_rank(rank, b->err)) ||
        !hs_builder_check(b, hs_check_axis(attrs->axis, rank, b->err)))
        return NULL;
    for (size_t i = 1; i < count; i++) {
        if (rows[i].rank != rows->rank)
            return hs_builder_fail(b, HS_INVALID,
                                   "member %zu has rank %" PRId64 ", but the first has %" PRId64, i,
                                   rows[i].rank, rows->rank);
        are_alike &= memcmp(&rows[i], rows, sizeof *rows) == 0;
    }

    const int axis = hs_axis(attrs->axis, rank);
    hs_shape shape = concatenated_shape(rows, attrs, axis);

    if (are_alike && count > FEW && !__builtin_mul_overflow(shape.dims[axis], count, &shape.dims[axis]))
        return hs_emit_reshape(b, interleave(b, node->inputs[0], count, hs_span(&shape, 0, axis)), &shape);

    hs_value **members = hs_zone_new(&b->graph->zone, hs_value *, count);
    int64_t start = 0;

    for (size_t i = 0; members && i < count; i++, start += (int64_t)hs_shape_count(&shape)) {
        shape = concatenated_shape(&rows[i], attrs, axis);
        members[i] = hs_emit_reshape(
            b, cut_along(b, node->inputs[0], 0, start, (int64_t)hs_shape_count(&shape)), &shape);
    }
    return members ? hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){axis}, members, (int)count)
                   : hs_builder_out_of_memory(b);
}

#define SEQUENCE                                                                                             \
    .dtypes = HS_ANY_DTYPE, HS_ATTRS(hs_sequence_attrs, HS_ATTR(INT, hs_sequence_attrs, axis),               \
                                     HS_ATTR(FLAG, hs_sequence_attrs, drops_axis))

#define SPLIT                                                                                                \
    .name = "SplitToSequence",                                                                               \
    .inputs = {.min = 1, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)}, SEQUENCE,              \
    .expand = split_expand

const hs_op hs_op_split_elements = {SPLIT};
const hs_op hs_op_split_table = {SPLIT, .traits = HS_OP_READS_NO_DATA, .result_dtypes = hs_gives_int64};

const hs_op hs_op_concat_sequence = {
    .name = "ConcatFromSequence",
    .inputs = {.min = 2, .max = 2, .indexes = HS_BIT(1), .shape_tensors = HS_BIT(1)},
    SEQUENCE,
    .expand = concat_expand,
};
