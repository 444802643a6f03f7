/* index_ops.c - an ML Program's ops that pick, place, find and order elements. Indices are always checked,
 * whatever "validate_indices" says. */
#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/gather.h"
#include "engine/ops/indicator.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/scatter.h"
#include "engine/ops/sort.h"

static hs_value *indices_of(hs_mil_operation *o)
{
    hs_mil_has(o, "validate_indices");
    return hs_mil_as(o, "indices", HS_I64);
}

/* Moves `count` axes from `from` forward to `to`. */
static hs_value *move_axes(hs_builder *b, hs_value *x, int rank, int from, int count, int to)
{
    hs_ints perm = hs_first_axes(HS_MIN(rank, HS_MAX_RANK));

    if (from == to || b->failed || !hs_builder_check(b, hs_check_rank(rank, b->err)))
        return x;
    for (int i = 0; i < from + count - to; i++)
        perm.at[to + i] = i < count ? from + i : to + i - count;
    return hs_aten_permute(b, x, &perm);
}

/* A table stays in its own type, and only the rows that are picked are widened. */
static hs_value *gather(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int rank = hs_mil_rank(o, "x"), axis = hs_mil_axis(o, "axis", 0, rank);
    const int batch = (int)hs_mil_int(o, "batch_dims", 0);
    hs_value *x = hs_mil_stored(o, "x"), *indices = indices_of(o);

    if (batch == 0)
        return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, x, indices);
    if (batch < 0 || batch > axis || batch > hs_mil_rank(o, "indices"))
        return hs_builder_fail(b, HS_INVALID, "it cannot have %d batch dims", batch);

    const int picked = hs_mil_rank(o, "indices") - batch;

    x = move_axes(b, x, rank, axis, 1, batch);
    x = hs_emit(b, &hs_op_gather_nd, &(hs_gather_nd_attrs){batch}, x, hs_aten_add_axes(b, indices, -1, 1));
    return move_axes(b, x, rank - 1 + picked, batch + picked, axis - batch, batch);
}

static hs_value *gather_along_axis(hs_mil_operation *o)
{
    const hs_axis_attrs attrs = {hs_mil_int(o, "axis", 0)};
    hs_value *x = hs_mil_stored(o, "x");

    return hs_emit(o->b, &hs_op_gather_elements, &attrs, x, indices_of(o));
}

static hs_value *gather_nd(hs_mil_operation *o)
{
    const hs_gather_nd_attrs attrs = {hs_mil_int(o, "batch_dims", 0)};
    hs_value *x = hs_mil_stored(o, "x");

    return hs_emit(o->b, &hs_op_gather_nd, &attrs, x, indices_of(o));
}

/* Gives the updates, changed to suit `attrs`. */
static hs_value *read_updates(hs_mil_operation *o, hs_scatter_attrs *attrs)
{
    enum {
        UPDATE = 4,
        SUBTRACT,
        DIVIDE
    };
    static const char *const modes[] = {"add", "mul", "max", "min", "update", "sub", "div", NULL};
    static const hs_binary combiners[] = {HS_ADD, HS_MUL, HS_MAXIMUM, HS_MINIMUM, HS_ADD, HS_ADD, HS_MUL};
    const int mode = hs_mil_choice(o, "mode", modes);
    hs_builder *b = o->b;
    hs_value *updates = hs_mil_tensor(o, "updates");

    attrs->combines = mode != UPDATE;
    attrs->by = combiners[mode];
    if (mode == DIVIDE && updates->dtype != HS_F32)
        return hs_builder_fail(b, HS_UNSUPPORTED, "it can divide only floats");
    if (mode == DIVIDE)
        return hs_emit_binary(b, HS_DIV, hs_emit_scalar(b, HS_F32, 1), updates);
    return mode == SUBTRACT ? hs_emit_unary(b, HS_NEG, updates) : updates;
}

/* The row's code says whether the indices are coordinates. */
static hs_value *scatter_elements(hs_mil_operation *o)
{
    hs_scatter_attrs attrs = {.axis = o->code ? 0 : hs_mil_int(o, "axis", 0)};
    hs_value *updates = read_updates(o, &attrs), *data = hs_mil_tensor(o, "data");

    return hs_emit(o->b, o->code ? &hs_op_scatter_nd : &hs_op_scatter_elements, &attrs, data, indices_of(o),
                   updates);
}

static hs_value *scatter_slices(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int rank = hs_mil_rank(o, "data"), axis = hs_mil_axis(o, "axis", 0, rank);
    const int picked = hs_mil_rank(o, "indices");
    hs_scatter_attrs attrs = {0};
    hs_value *updates = move_axes(b, read_updates(o, &attrs), rank - 1 + picked, axis, picked, 0);
    hs_value *data = move_axes(b, hs_mil_tensor(o, "data"), rank, axis, 1, 0);

    data = hs_emit(b, &hs_op_scatter_nd, &attrs, data, hs_aten_add_axes(b, indices_of(o), -1, 1), updates);
    return move_axes(b, data, rank, 1, axis, 0);
}

static hs_value *one_hot(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_axis_attrs attrs = {hs_mil_int(o, "axis", -1)};
    hs_value *depth = hs_mil_tensor(o, "one_hot_vector_size");
    hs_value *indices = indices_of(o);
    /* A negative index marks nothing, where OneHot would count it from the end. */
    hs_value *is_on =
        hs_emit(b, &hs_op_one_hot, &attrs,
                hs_emit_where(b, hs_emit_with_number(b, HS_LESS, indices, 0), depth, indices), depth);
    const hs_dtype dtype = hs_mil_has(o, "on_value") ? hs_mil_tensor(o, "on_value")->dtype : HS_I64;
    hs_value *on = hs_emit_scalar(b, dtype, hs_mil_real(o, "on_value", 1));

    return hs_emit_where(b, is_on, on, hs_emit_scalar(b, dtype, hs_mil_real(o, "off_value", 0)));
}

static hs_value *non_zero(hs_mil_operation *o)
{
    hs_value *places = hs_emit(o->b, &hs_op_nonzero, NULL, hs_mil_as(o, "x", HS_BOOL));

    return hs_aten_permute(o->b, places, &(hs_ints){2, {1, 0}});
}

/* Gives the values and their indices. A NULL `count` asks for them all. */
static void emit_best(hs_mil_operation *o, hs_value *count, hs_value *results[2])
{
    const int axis = hs_mil_axis(o, "axis", -1, hs_mil_rank(o, "x"));
    const hs_top_k_attrs attrs = {.axis = axis, .largest = !hs_mil_int(o, "ascending", false)};
    hs_value *x = hs_mil_tensor(o, "x");
    hs_value *inputs[] = {x, count ? count : hs_emit_length(o->b, x, axis)};

    hs_emit_node(
        o->b,
        &(hs_node){
            .op = &hs_op_top_k, .attrs = &attrs, .inputs = inputs, .input_count = 2, .output_count = 2},
        results);
}

static hs_value *argsort(hs_mil_operation *o)
{
    hs_value *results[2];

    emit_best(o, NULL, results);
    return results[1];
}

static hs_value *topk(hs_mil_operation *o)
{
    hs_value *count = hs_mil_optional(o, "k"), *results[2];

    hs_mil_has(o, "sort");
    hs_mil_has(o, "return_indices");
    hs_mil_has(o, "output_indices_dtype");
    emit_best(o, count ? hs_emit_flat(o->b, count) : hs_aten_int(o->b, 1), results);
    hs_mil_set_output(o, 1, results[1]);
    return results[0];
}

static const hs_mil_op ops[] = {
    {"argsort", argsort, 0},
    {"gather", gather, 0},
    {"gather_along_axis", gather_along_axis, 0},
    {"gather_nd", gather_nd, 0},
    {"non_zero", non_zero, 0},
    {"one_hot", one_hot, 0},
    {"scatter", scatter_slices, 0},
    {"scatter_along_axis", scatter_elements, false},
    {"scatter_nd", scatter_elements, true},
    {"topk", topk, 0, "Always sorted"},
    {0},
};

const hs_mil_family hs_mil_index_ops = {.title = "Indexing", .ops = ops};
