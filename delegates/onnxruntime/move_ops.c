/* move_ops.c - ops that move, concatenate and pick elements. */
#include <stdlib.h>
#include <string.h>

#include "delegates/onnxruntime/translate.h"

static int spell_reshape(hs_ort_translator *t, const char *op)
{
    (void)op;
    return hs_ort_reshape(t->w, hs_ort_operand(t, 0), hs_ort_result_shape(t));
}

static int spell_expand(hs_ort_translator *t, const char *op)
{
    const hs_shape *shape = hs_ort_result_shape(t);

    return hs_ort_emit(t->w, op, hs_ort_operand(t, 0), hs_ort_vector(t->w, shape->dims, shape->rank));
}

static int spell_transpose(hs_ort_translator *t, const char *op)
{
    const int rank = hs_ort_result_shape(t)->rank;
    int64_t perm[HS_MAX_RANK];
    const bool reverses = t->host->ints_attr(t->node, "perm", perm) == 0;

    (void)op;
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = reverses ? rank - 1 - axis : (perm[axis] + rank) % rank;
    return hs_ort_transpose(t->w, hs_ort_operand(t, 0), perm, rank);
}

/* From its strides, which leaves no clamping to the provider. */
static int spell_slice(hs_ort_translator *t, const char *op)
{
    static const int64_t axes[HS_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const hs_shape *from = hs_ort_operand_shape(t, 0), *to = hs_ort_result_shape(t);
    int64_t offset, starts[HS_MAX_RANK], ends[HS_MAX_RANK], steps[HS_MAX_RANK];
    hs_ort_writer *w = t->w;
    const int rank = from->rank;

    t->host->source_strides(t->node, &offset, steps);
    for (int axis = 0; axis < rank; axis++) {
        const int64_t dense = hs_ort_span(from, axis + 1, rank);

        starts[axis] = offset / dense % from->dims[axis];
        steps[axis] = to->dims[axis] > 1 ? steps[axis] / dense : 1;
        ends[axis] = starts[axis] + steps[axis] * (to->dims[axis] - 1) + (steps[axis] > 0 ? 1 : -1);
        if (ends[axis] < 0) /* which would count from the end */
            ends[axis] = -from->dims[axis] - 1;
    }
    return hs_ort_emit(w, op, hs_ort_operand(t, 0), hs_ort_vector(w, starts, rank),
                       hs_ort_vector(w, ends, rank), hs_ort_vector(w, axes, rank),
                       hs_ort_vector(w, steps, rank));
}

static int spell_depth_to_space(hs_ort_translator *t, const char *op)
{
    const char *mode = t->host->int_attr(t->node, "channels_first") ? "CRD" : "DCR";

    return hs_ort_emit_with(
        t->w, op, HS_ORT_ATTRS({"blocksize", t->host->int_attr(t->node, "block")}, {"mode", .text = mode}),
        hs_ort_operand(t, 0));
}

static int spell_concat(hs_ort_translator *t, const char *op)
{
    int count = 0;

    while (t->host->input(t->node, count))
        count++;

    int *pieces = calloc((size_t)count + 1, sizeof *pieces);

    if (!pieces)
        return hs_ort_fail(t->w, HS_NO_MEMORY, "out of memory");
    for (int i = 0; i < count; i++)
        pieces[i] = hs_ort_operand(t, i);

    const int concatenated = hs_ort_node(t->w, op, HS_ORT_ATTRS({"axis", hs_ort_axis(t)}), pieces);

    free(pieces);
    return concatenated;
}

/* For a constant of at most 2 * HS_MAX_RANK integers. Returns how many there are. */
static int read_ints(hs_ort_translator *t, const hs_value *value, int64_t *out)
{
    const bool is_wide = t->host->dtype(value) == HS_I64;
    const int count = (int)(t->host->bytes(value) / (is_wide ? sizeof(int64_t) : sizeof(int32_t)));
    const void *data;

    if (t->w->status != HS_OK || (t->w->status = t->host->read_data(value, &data, t->w->err)) != HS_OK)
        return 0;
    for (int i = 0; i < count; i++)
        out[i] = is_wide ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
    return count;
}

static int spell_pad(hs_ort_translator *t, const char *op)
{
    const hs_shape *shape = hs_ort_operand_shape(t, 0);
    const char *mode = t->host->text_attr(t->node, "mode");
    int64_t given[2 * HS_MAX_RANK], pads[2 * HS_MAX_RANK] = {0}, axes[HS_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const int count = read_ints(t, t->host->input(t->node, 1), given) / 2, filler = hs_ort_operand(t, 2);

    if (strcmp(mode, "wrap") == 0)
        return hs_ort_fail(t->w, HS_UNSUPPORTED, "it does not wrap pads round");
    if (t->host->input(t->node, 3))
        read_ints(t, t->host->input(t->node, 3), axes);
    for (int i = 0; i < 2 * count; i++) {
        const int64_t axis = (axes[i % count] + shape->rank) % shape->rank;

        if (given[i] < 0 || (strcmp(mode, "reflect") == 0 && given[i] >= shape->dims[axis]))
            return hs_ort_fail(t->w, HS_UNSUPPORTED, "it takes no pad that crops, or that reflects twice");
        pads[axis + (i < count ? 0 : shape->rank)] = given[i];
    }
    return hs_ort_emit_with(t->w, op, HS_ORT_ATTRS({"mode", .text = mode}), hs_ort_operand(t, 0),
                            hs_ort_vector(t->w, pads, 2 * shape->rank),
                            filler ? hs_ort_reshape(t->w, filler, &(hs_shape){0}) : 0);
}

static int spell_trilu(hs_ort_translator *t, const char *op)
{
    const int diagonal = hs_ort_operand(t, 1);

    return hs_ort_emit_with(
        t->w, op, HS_ORT_ATTRS({"upper", t->host->int_attr(t->node, "upper")}), hs_ort_operand(t, 0),
        diagonal ? hs_ort_reshape(t->w, hs_ort_cast(t->w, diagonal, HS_I64), &(hs_shape){0}) : 0);
}

/* Given an index out of range, one provider fails, another gives zeros, and a third reads what lies there. So
 * the model clamps its indices, and tells whether that changed any. */
static int guard(hs_ort_translator *t, int indices, int least, int most)
{
    hs_ort_writer *w = t->w;
    const int clamped = hs_ort_emit(w, "Max", hs_ort_emit(w, "Min", indices, most), least);
    const int changed =
        hs_ort_cast(w, hs_ort_emit(w, "Not", hs_ort_emit(w, "Equal", indices, clamped)), HS_F32);
    const int any = hs_ort_emit_with(w, "ReduceMax", HS_ORT_ATTRS({"keepdims", 0}), changed);

    t->bad_index = t->bad_index ? hs_ort_emit(w, "Max", t->bad_index, any) : any;
    return clamped;
}

static int spell_within(hs_ort_translator *t, const char *op)
{
    const hs_shape scalar = {0};

    (void)op;
    return guard(t, hs_ort_operand(t, 0), hs_ort_reshape(t->w, hs_ort_operand(t, 1), &scalar),
                 hs_ort_reshape(t->w, hs_ort_operand(t, 2), &scalar));
}

/* `sizes` runs along their last axis. */
static int guarded_indices(hs_ort_translator *t, const int64_t *sizes, int count)
{
    const hs_shape shape = {count > 1, {count}};
    const size_t bytes = (size_t)count * sizeof *sizes;
    int64_t least[HS_MAX_RANK], most[HS_MAX_RANK];

    for (int i = 0; i < count; i++) {
        least[i] = -sizes[i];
        most[i] = sizes[i] - 1;
    }
    return guard(t, hs_ort_cast(t->w, hs_ort_operand(t, 1), HS_I64),
                 hs_ort_constant(t->w, HS_I64, &shape, least, bytes),
                 hs_ort_constant(t->w, HS_I64, &shape, most, bytes));
}

static int spell_gather(hs_ort_translator *t, const char *op)
{
    const int axis = hs_ort_axis(t);

    return hs_ort_emit_with(t->w, op, HS_ORT_ATTRS({"axis", axis}), hs_ort_operand(t, 0),
                            guarded_indices(t, &hs_ort_operand_shape(t, 0)->dims[axis], 1));
}

static int spell_gather_nd(hs_ort_translator *t, const char *op)
{
    const int64_t batch_dims = t->host->int_attr(t->node, "batch_dims");
    const hs_shape *indices = hs_ort_operand_shape(t, 1);

    return hs_ort_emit_with(t->w, op, HS_ORT_ATTRS({"batch_dims", batch_dims}), hs_ort_operand(t, 0),
                            guarded_indices(t, &hs_ort_operand_shape(t, 0)->dims[batch_dims],
                                            (int)indices->dims[indices->rank - 1]));
}

/* An index of -1 picks the last slice, which is then left out of the sum. */
static int spell_blend(hs_ort_translator *t, const char *op)
{
    hs_ort_writer *w = t->w;
    const hs_shape *from = hs_ort_operand_shape(t, 0), *table = hs_ort_operand_shape(t, 1);
    const int axis = hs_ort_axis(t), indices = hs_ort_operand(t, 1);
    const hs_shape fibers = {
        3, {hs_ort_span(from, 0, axis), from->dims[axis], hs_ort_span(from, axis + 1, from->rank)}};
    const hs_shape column = {3, {table->dims[0], table->dims[1], 1}};
    const int taps = hs_ort_emit_with(w, "Gather", HS_ORT_ATTRS({"axis", 1}),
                                      hs_ort_reshape(w, hs_ort_operand(t, 0), &fibers), indices);
    const int terms = hs_ort_emit(w, "Mul", taps, hs_ort_reshape(w, hs_ort_operand(t, 2), &column));
    const int is_skipped =
        hs_ort_emit(w, "Less", hs_ort_reshape(w, indices, &column), hs_ort_vector(w, &(int64_t){0}, 1));
    const int kept = hs_ort_emit(w, "Where", is_skipped, hs_ort_number(w, 0), terms);

    (void)op;
    return hs_ort_reshape(w, hs_ort_emit(w, "ReduceSum", kept, hs_ort_vector(w, &(int64_t){2}, 1)),
                          hs_ort_result_shape(t));
}

const hs_ort_op hs_ort_move_ops[] = {
    {" Copy Reshape ", HS_ORT_ANY, spell_reshape},
    {" Expand ", HS_ORT_ANY, spell_expand},
    {" Transpose ", HS_ORT_ANY, spell_transpose},
    {" Slice ", HS_ORT_ANY, spell_slice},
    {" DepthToSpace ", HS_ORT_FLOAT, spell_depth_to_space},
    {" Concat ", HS_ORT_ANY, spell_concat},
    {" Pad ", HS_ORT_NUMBERS, spell_pad},
    {" Trilu ", HS_ORT_FLOAT | 1 << HS_I64, spell_trilu},
    {" Gather GatherElements ", HS_ORT_ANY, spell_gather},
    {" GatherND ", HS_ORT_ANY, spell_gather_nd},
    {" Within ", 1 << HS_I64, spell_within},
    {" Blend ", HS_ORT_FLOAT, spell_blend},
    {0},
};
