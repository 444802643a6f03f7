/* tensor_ops.c - an ML Program's ops that make, reshape, join and cut tensors. */
#include "engine/import/pte/coreml/operation.h"
#include "engine/ops/assemble.h"
#include "engine/ops/gather.h"
#include "engine/ops/random.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/scatter.h"
#include "engine/ops/strided.h"

/* Making */

static hs_value *identity(hs_mil_operation *o)
{
    return hs_mil_stored(o, "x");
}

static hs_value *shape(hs_mil_operation *o)
{
    return hs_emit_shape(o->b, hs_mil_stored(o, "x"));
}

/* The row's code says whether another tensor gives the shape. */
static hs_value *fill(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *sizes = o->code ? hs_emit_shape(b, hs_mil_stored(o, "ref_tensor")) : hs_mil_tensor(o, "shape");
    hs_value *value = hs_mil_optional(o, "value");

    return hs_emit(b, &hs_op_expand, NULL, value ? value : hs_emit_scalar(b, HS_F32, 0), sizes);
}

static hs_value *range(hs_mil_operation *o)
{
    hs_value *start = hs_mil_tensor(o, "start"), *end = hs_mil_tensor(o, "end");

    return hs_emit(o->b, &hs_op_range, NULL, start, end, hs_mil_tensor(o, "step"));
}

static hs_value *draw(hs_mil_operation *o, const hs_op *op, double alpha, double beta)
{
    const int64_t seed = hs_mil_int(o, "seed", -1);
    const hs_random_attrs attrs = {
        .dtype = HS_F32, .has_seed = seed != -1, .seed = seed, .alpha = (float)alpha, .beta = (float)beta};

    return hs_emit(o->b, op, &attrs, hs_mil_tensor(o, "shape"));
}

static hs_value *random_uniform(hs_mil_operation *o)
{
    const double low = hs_mil_real(o, "low", 0);

    return draw(o, &hs_op_random_uniform, low, hs_mil_real(o, "high", 1));
}

static hs_value *random_normal(hs_mil_operation *o)
{
    const double mean = hs_mil_real(o, "mean", 0);

    return draw(o, &hs_op_random_normal, mean, hs_mil_real(o, "stddev", 1));
}

static hs_value *random_bernoulli(hs_mil_operation *o)
{
    hs_value *drawn = draw(o, &hs_op_random_uniform, 0, 1);

    return hs_emit_with_number(o->b, HS_LESS, drawn, hs_mil_real(o, "prob", 0.5));
}

static hs_value *random_categorical(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int64_t seed = hs_mil_int(o, "seed", -1);
    const hs_random_attrs attrs = {
        .dtype = HS_I64, .has_seed = seed != -1, .seed = seed, .samples = hs_mil_int(o, "size", 1)};
    hs_value *x = hs_mil_tensor(o, "x"), *batch = hs_aten_sizes(b, x, 0, -1);

    if (hs_mil_choice(o, "mode", (const char *[]){"logits", "probs", NULL}))
        x = hs_emit_unary(b, HS_LOG, x);
    x = hs_emit(b, &hs_op_multinomial, &attrs, hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){-1}, x));
    return hs_aten_reshape(b, x, hs_emit_concat(b, 0, batch, hs_aten_int(b, attrs.samples)));
}

/* Shapes */

/* A 0 copies a dim. From iOS 17 the ranks may then differ, and the dims are matched from the right. */
static hs_value *reshape(hs_mil_operation *o)
{
    const int first_with_any_ranks = 7, rank = o->outputs[0].type.shape.rank;
    hs_builder *b = o->b;
    hs_value *x = hs_mil_tensor(o, "x"), *sizes = hs_mil_as(o, "shape", HS_I64);
    const hs_reshape_attrs attrs = {.zero_copies = rank == hs_mil_rank(o, "x")};
    const hs_tensor known = hs_value_tensor(sizes);
    bool may_have_zero = !known.data;

    for (size_t i = 0; known.data && i < hs_shape_count(&known.shape); i++)
        may_have_zero |= hs_load_int(HS_I64, known.data, i) == 0;
    if (may_have_zero && rank > 0 && !attrs.zero_copies && o->scope->model->opset >= first_with_any_ranks) {
        hs_value *dims =
            hs_emit_concat(b, 0, hs_emit_filled(b, HS_I64, 1, hs_aten_int(b, rank)), hs_emit_shape(b, x));

        sizes = hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, sizes, 0),
                              hs_emit_span(b, dims, 0, -rank, INT64_MAX), sizes);
    }
    return hs_emit(b, &hs_op_reshape, &attrs, x, sizes);
}

static hs_value *reshape_like(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_mil_tensors others = hs_mil_tensor_list(o, "ref_tensors"),
                         begins = hs_mil_tensor_list(o, "begins"), ends = hs_mil_tensor_list(o, "ends"),
                         to_end = hs_mil_tensor_list(o, "end_masks");

    if (b->failed || begins.count != others.count || ends.count != others.count ||
        to_end.count != others.count)
        return hs_builder_fail(b, HS_INVALID, "its lists differ in length");
    for (int i = 0; i < others.count; i++)
        others.values[i] =
            hs_emit(b, &hs_op_slice, NULL, hs_emit_shape(b, others.values[i]), begins.values[i],
                    hs_emit_where(b, to_end.values[i], hs_aten_int(b, INT64_MAX), ends.values[i]));

    hs_value *sizes = hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){0}, others.values, others.count);

    return hs_aten_reshape(b, hs_mil_tensor(o, "x"), sizes);
}

static hs_value *flatten(hs_mil_operation *o)
{
    const hs_axis_attrs attrs = {hs_mil_int(o, "axis", 1)};

    return hs_emit(o->b, &hs_op_flatten, &attrs, hs_mil_tensor(o, "x"));
}

static hs_value *expand_dims(hs_mil_operation *o)
{
    hs_value *x = hs_mil_tensor(o, "x");

    return hs_emit(o->b, &hs_op_unsqueeze, NULL, x, hs_mil_tensor(o, "axes"));
}

/* As in PyTorch, a listed axis stays unless its size is 1. */
static hs_value *squeeze(hs_mil_operation *o)
{
    const hs_shape from = hs_mil_shape(o, "x");
    const bool has_axes = hs_mil_has(o, "axes");
    hs_ints listed = has_axes ? hs_mil_ints(o, "axes") : hs_first_axes(from.rank), axes = {0};
    hs_value *x = hs_mil_tensor(o, "x");
    unsigned mask;

    if (o->b->failed || !hs_builder_check(o->b, hs_resolve_axes(&listed, from.rank, &mask, o->b->err)))
        return x;
    for (int i = 0; i < listed.count; i++)
        if (from.dims[listed.at[i]] == 1 || (from.dims[listed.at[i]] == HS_UNKNOWN && has_axes))
            axes.at[axes.count++] = listed.at[i];
    if (from.rank - axes.count != o->outputs[0].type.shape.rank)
        return hs_builder_fail(o->b, HS_UNSUPPORTED, "which axes it drops depends on a dynamic size");
    return axes.count > 0 ? hs_emit(o->b, &hs_op_squeeze, NULL, x, hs_aten_list(o->b, &axes)) : x;
}

static hs_value *transpose(hs_mil_operation *o)
{
    hs_ints perm = hs_mil_ints(o, "perm");

    for (int i = 0; i < perm.count; i++)
        perm.at[i] += perm.at[i] < 0 ? perm.count : 0;
    return hs_emit(o->b, &hs_op_transpose, &(hs_transpose_attrs){perm}, hs_mil_tensor(o, "x"));
}

/* Joining and repeating */

static hs_value *stacked(hs_builder *b, hs_mil_tensors list, int axis)
{
    for (int i = 0; i < list.count; i++)
        list.values[i] = hs_aten_add_axes(b, list.values[i], axis, 1);
    return hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){axis}, list.values, list.count);
}

static hs_value *stack(hs_mil_operation *o)
{
    const hs_mil_tensors list = hs_mil_tensor_list(o, "values");

    return stacked(o->b, list, hs_mil_axis(o, "axis", 0, list.first_shape.rank + 1));
}

static hs_value *concat(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_mil_tensors list = hs_mil_tensor_list(o, "values");
    const int rank = list.first_shape.rank, axis = hs_mil_axis(o, "axis", 0, HS_MAX(rank, 1));

    /* Scalars count as vectors of one. */
    for (int i = 0; rank <= 1 && i < list.count; i++)
        list.values[i] = hs_emit_flat(b, list.values[i]);
    if (!hs_mil_int(o, "interleave", false) || b->failed)
        return hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){axis}, list.values, list.count);

    hs_value *sizes =
        hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, hs_aten_sizes(b, list.values[0], 0, axis),
                hs_aten_int(b, -1), hs_aten_sizes(b, list.values[0], axis + 1, HS_MAX_RANK));

    return hs_aten_reshape(b, stacked(b, list, axis + 1), sizes);
}

static hs_value *split(hs_mil_operation *o)
{
    hs_value **parts = hs_zone_new(o->scope->model->folder.zone, hs_value *, (size_t)o->output_count);
    hs_value *x = hs_mil_tensor(o, "x"), *sizes = hs_mil_optional(o, "split_sizes");

    if (!parts)
        return hs_builder_out_of_memory(o->b);
    hs_mil_has(o, "num_splits");
    hs_emit_parts(o->b, x, hs_mil_axis(o, "axis", 0, hs_mil_rank(o, "x")), sizes, o->output_count, parts);
    for (int i = 0; i < o->output_count; i++)
        o->outputs[i].value = parts[i];
    return NULL;
}

/* The converter spells broadcasting as this. An Expand does the same, and can be left to the op that reads
 * it. */
static hs_value *tile(hs_mil_operation *o)
{
    const hs_shape from = hs_mil_shape(o, "x"), to = o->outputs[0].type.shape;
    hs_value *x = hs_mil_tensor(o, "x"), *repeats = hs_mil_tensor(o, "reps");
    bool broadcasts = from.rank == to.rank && hs_shape_is_known(&to);

    for (int axis = 0; broadcasts && axis < from.rank; axis++)
        broadcasts = from.dims[axis] == 1 || from.dims[axis] == to.dims[axis];
    return hs_emit(o->b, broadcasts ? &hs_op_expand : &hs_op_tile, NULL, x, repeats);
}

static hs_value *pad(hs_mil_operation *o)
{
    static const hs_pad_mode modes[] = {HS_PAD_CONSTANT, HS_PAD_REFLECT, HS_PAD_EDGE};
    hs_builder *b = o->b;
    const hs_pad_attrs attrs = {
        modes[hs_mil_choice(o, "mode", (const char *[]){"constant", "reflect", "replicate", NULL})]};
    hs_value *x = hs_mil_tensor(o, "x");
    hs_value *pairs = hs_aten_reshape(b, hs_mil_tensor(o, "pad"), hs_aten_list(b, &(hs_ints){2, {-1, 2}}));
    hs_value *last_axes =
        hs_emit_binary(b, HS_SUB, hs_emit_positions(b, pairs, 0), hs_emit_length(b, pairs, 0));
    hs_value *filler = hs_emit_scalar(b, x->dtype, hs_mil_real(o, "constant_val", 0));

    return hs_emit(b, &hs_op_pad, &attrs, x,
                   hs_emit_flat(b, hs_aten_permute(b, pairs, &(hs_ints){2, {1, 0}})), filler, last_axes);
}

static hs_value *band_part(hs_mil_operation *o)
{
    const int64_t lower = hs_mil_int(o, "lower", -1), upper = hs_mil_int(o, "upper", -1);
    hs_builder *b = o->b;
    hs_value *x = hs_mil_tensor(o, "x");

    if (lower >= 0)
        x = hs_emit(b, &hs_op_trilu, &(hs_trilu_attrs){.upper = true}, x, hs_aten_int(b, -lower));
    return upper >= 0 ? hs_emit(b, &hs_op_trilu, &(hs_trilu_attrs){0}, x, hs_aten_int(b, upper)) : x;
}

/* Slices */

typedef struct slicing {
    hs_value *starts, *ends, *steps; /* with an entry for each axis */
    hs_ints dropped;
    int rank;
} slicing;

static hs_value *where_marked(hs_builder *b, const hs_ints *marks, hs_value *marked, hs_value *others)
{
    return hs_emit_where(b, hs_emit_cast(b, hs_aten_list(b, marks), HS_BOOL), marked, others);
}

/* A bound that is masked holds junk. An axis that is dropped is read at its start. */
static slicing read_slicing(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int rank = hs_mil_rank(o, "x");
    hs_ints steps = hs_mil_ints(o, "stride"), no_start = hs_mil_ints(o, "begin_mask"),
            no_end = hs_mil_ints(o, "end_mask"), drops = hs_mil_ints(o, "squeeze_mask");
    hs_ints first = {.count = rank}, last = {.count = rank};
    slicing s = {.rank = rank};

    for (int axis = 0; axis < rank; axis++) {
        if (axis >= steps.count || drops.at[axis])
            steps.at[axis] = 1;
        if (drops.at[axis])
            s.dropped.at[s.dropped.count++] = axis;
        first.at[axis] = steps.at[axis] > 0 ? 0 : INT64_MAX;
        last.at[axis] = steps.at[axis] > 0 ? INT64_MAX : INT64_MIN;
    }
    steps.count = no_start.count = no_end.count = drops.count = rank;
    s.steps = hs_aten_list(b, &steps);
    s.starts = where_marked(b, &no_start, hs_aten_list(b, &first), hs_mil_as(o, "begin", HS_I64));
    s.ends = where_marked(b, &no_end, hs_aten_list(b, &last), hs_mil_as(o, "end", HS_I64));
    if (s.dropped.count > 0) {
        hs_value *is_last = hs_emit_with_number(b, HS_EQUAL, s.starts, -1);
        hs_value *next = hs_emit_with_number(b, HS_ADD, s.starts, 1);

        s.ends = where_marked(b, &drops, hs_emit_where(b, is_last, hs_aten_int(b, INT64_MAX), next), s.ends);
    }
    return s;
}

static hs_value *slice_by_index(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const slicing s = read_slicing(o);
    hs_value *y = hs_emit(b, &hs_op_slice, NULL, hs_mil_tensor(o, "x"), s.starts, s.ends, NULL, s.steps);

    return s.dropped.count > 0 ? hs_emit(b, &hs_op_squeeze, NULL, y, hs_aten_list(b, &s.dropped)) : y;
}

static hs_value *slice_update(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const slicing s = read_slicing(o);
    hs_value *x = hs_mil_tensor(o, "x"), *places = hs_emit_scalar(b, HS_I64, 0);

    for (int axis = 0; axis < s.rank; axis++) {
        hs_value *chosen =
            hs_emit(b, &hs_op_slice, NULL, hs_emit_positions(b, x, axis),
                    hs_emit_span(b, s.starts, 0, axis, axis + 1), hs_emit_span(b, s.ends, 0, axis, axis + 1),
                    NULL, hs_emit_span(b, s.steps, 0, axis, axis + 1));

        places = hs_emit_binary(b, HS_MUL, hs_aten_add_axes(b, places, -1, 1), hs_emit_length(b, x, axis));
        places = hs_emit_binary(b, HS_ADD, places, chosen);
    }

    hs_value *update = hs_mil_tensor(o, "update");
    hs_value *y = hs_emit(b, &hs_op_scatter_elements, &(hs_scatter_attrs){0}, hs_emit_flat(b, x),
                          hs_emit_flat(b, places),
                          hs_aten_reshape(b, update, hs_aten_product(b, hs_emit_shape(b, places))));

    return hs_aten_reshape(b, y, hs_emit_shape(b, x));
}

/* A size of -1 reaches the end. */
static hs_value *slice_by_size(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    hs_value *x = hs_mil_tensor(o, "x"), *starts = hs_mil_as(o, "begin", HS_I64),
             *sizes = hs_mil_as(o, "size", HS_I64);

    starts = hs_emit_where(b, hs_emit_with_number(b, HS_LESS, starts, 0),
                           hs_emit_binary(b, HS_ADD, starts, hs_emit_shape(b, x)), starts);

    hs_value *ends = hs_emit_where(b, hs_emit_with_number(b, HS_LESS, sizes, 0), hs_aten_int(b, INT64_MAX),
                                   hs_emit_binary(b, HS_ADD, starts, sizes));

    return hs_emit(b, &hs_op_slice, NULL, x, starts, ends);
}

static hs_value *reverse(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const hs_ints axes = hs_mil_has(o, "axes") ? hs_mil_ints(o, "axes") : hs_first_axes(hs_mil_rank(o, "x"));
    hs_value *count = hs_aten_int(b, axes.count), *back = hs_emit_filled(b, HS_I64, -1, count);
    hs_value *x = hs_mil_tensor(o, "x");

    return hs_emit(b, &hs_op_slice, NULL, x, back, hs_emit_filled(b, HS_I64, (double)INT64_MIN, count),
                   hs_aten_list(b, &axes), back);
}

static hs_value *reverse_sequence(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int rank = hs_mil_rank(o, "x"), time = hs_mil_axis(o, "seq_axis", 0, rank),
              batch = hs_mil_axis(o, "batch_axis", 0, rank);
    hs_ints perm = {2, {time, batch}};

    if (time == batch)
        return hs_builder_fail(b, HS_INVALID, "the sequence and the batch must be on different axes");
    for (int axis = 0; axis < rank; axis++)
        if (axis != time && axis != batch)
            perm.at[perm.count++] = axis;

    const hs_ints back = hs_invert_perm(&perm);
    hs_value *x = hs_aten_permute(b, hs_mil_tensor(o, "x"), &perm);

    x = hs_emit(b, &hs_op_reverse_sequence, &(hs_axis_attrs){0}, x, hs_mil_tensor(o, "lengths"));
    return hs_aten_permute(b, x, &back);
}

static hs_value *sliding_windows(hs_mil_operation *o)
{
    hs_builder *b = o->b;
    const int axis = hs_mil_axis(o, "axis", 0, hs_mil_rank(o, "x"));
    const int64_t size = hs_mil_int(o, "size", 1), stride = hs_mil_int(o, "stride", 1);
    hs_value *x = hs_mil_tensor(o, "x");
    hs_value *end = hs_emit_with_number(b, HS_SUB, hs_emit_length(b, x, axis), (double)size - 1);
    hs_value *starts = hs_emit(b, &hs_op_range, NULL, hs_aten_int(b, 0), end, hs_aten_int(b, stride));
    hs_value *within = hs_aten_count_to(b, hs_aten_int(b, size));

    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, x,
                   hs_emit_binary(b, HS_ADD, hs_aten_add_axes(b, starts, -1, 1), within));
}

static const char own_numbers[] = "The numbers are not those that Core ML would draw";

static const hs_mil_op ops[] = {
    {"band_part", band_part, 0},
    {"concat", concat, 0},
    {"expand_dims", expand_dims, 0},
    {"fill", fill, false},
    {"fill_like", fill, true},
    {"flatten2d", flatten, 0},
    {"identity", identity, 0},
    {"pad", pad, 0},
    {"random_bernoulli", random_bernoulli, 0, own_numbers},
    {"random_categorical", random_categorical, 0, own_numbers},
    {"random_normal", random_normal, 0, own_numbers},
    {"random_uniform", random_uniform, 0, own_numbers},
    {"range_1d", range, 0},
    {"reshape", reshape, 0},
    {"reshape_like", reshape_like, 0},
    {"reverse", reverse, 0},
    {"reverse_sequence", reverse_sequence, 0},
    {"shape", shape, 0},
    {"slice_by_index", slice_by_index, 0},
    {"slice_by_size", slice_by_size, 0},
    {"slice_update", slice_update, 0},
    {"sliding_windows", sliding_windows, 0},
    {"split", split, 0},
    {"squeeze", squeeze, 0},
    {"stack", stack, 0},
    {"tile", tile, 0},
    {"transpose", transpose, 0},
    {0},
};

const hs_mil_family hs_mil_tensor_ops = {.title = "Tensors", .ops = ops};
