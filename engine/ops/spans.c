#include "engine/ops/spans.h"

#include <inttypes.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

static hs_status within_infer(const hs_call *call, hs_error *err)
{
    if (hs_shape_count(&call->in[1].shape) != 1 || hs_shape_count(&call->in[2].shape) != 1)
        return hs_fail(err, HS_INVALID, "each bound must be one number");
    return hs_infer_like_input(call, err);
}

static hs_status within_run(const hs_call *call, hs_error *err)
{
    const int64_t *x = call->in[0].data, *least = call->in[1].data, *most = call->in[2].data;
    int64_t *y = call->out[0].data;

    for (size_t i = 0, count = hs_shape_count(&call->in[0].shape); i < count && hs_goes_on(call, i); i++) {
        if (x[i] < *least || x[i] > *most)
            return hs_fail(err, HS_INVALID,
                           "the index or length %" PRId64 " is out of range: it must be from %" PRId64
                           " to %" PRId64,
                           x[i], *least, *most);
        y[i] = x[i];
    }
    return HS_OK;
}

const hs_op hs_op_within = {
    .name = "Within",
    .inputs = {.min = 3, .max = 3},
    .dtypes = HS_BIT(HS_I64),
    .infer = within_infer,
    .run = within_run,
};

static hs_value *one_int(hs_builder *b, int64_t value)
{
    return hs_emit_ints(b, &value, 1);
}

hs_value *hs_emit_length(hs_builder *b, hs_value *x, int axis)
{
    return hs_emit(b, &hs_op_shape, &((hs_shape_attrs){axis, axis == -1 ? HS_MAX_RANK : axis + 1}), x);
}

hs_value *hs_emit_positions(hs_builder *b, hs_value *x, int axis)
{
    return hs_emit(b, &hs_op_range, NULL, one_int(b, 0), hs_emit_length(b, x, axis), one_int(b, 1));
}

hs_value *hs_emit_index_into(hs_builder *b, hs_value *x, hs_value *table, int axis)
{
    hs_value *last = hs_emit_with_number(b, HS_SUB, hs_emit_length(b, table, axis), 1);

    /* Any other type is left for the op to refuse. */
    return hs_emit(b, &hs_op_within, NULL, x->dtype == HS_I32 ? hs_emit_cast(b, x, HS_I64) : x, one_int(b, 0),
                   last);
}

hs_value *hs_emit_lookup(hs_builder *b, hs_value *table, hs_value *indices)
{
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, table, hs_emit_index_into(b, indices, table, 0));
}

hs_value *hs_emit_span(hs_builder *b, hs_value *x, int axis, int64_t start, int64_t end)
{
    return hs_emit(b, &hs_op_slice, NULL, x, one_int(b, start), one_int(b, end), one_int(b, axis));
}

hs_value *hs_emit_concat(hs_builder *b, int axis, hs_value *first, hs_value *second)
{
    return first ? hs_emit(b, &hs_op_concat, &(hs_axis_attrs){axis}, first, second) : second;
}

void hs_emit_parts(hs_builder *b, hs_value *x, int axis, hs_value *sizes, int count, hs_value **parts)
{
    const hs_node split = {.op = &hs_op_split,
                           .attrs = &(hs_axis_attrs){axis},
                           .inputs = (hs_value *[]){x, sizes},
                           .input_count = 2,
                           .output_count = count};

    hs_emit_node(b, &split, parts);
}

hs_value *hs_emit_zeros(hs_builder *b, hs_dtype dtype, const hs_shape *shape)
{
    return hs_emit_filled(b, dtype, 0, hs_emit_ints(b, shape->dims, shape->rank));
}

bool hs_expect_shape(hs_builder *b, const char *what, const hs_value *x, const hs_shape *wanted)
{
    if (!hs_shape_equal(&x->shape, wanted))
        hs_builder_fail(b, HS_INVALID, "%s has shape %s; it must be %s", what, hs_shape_text(&x->shape).text,
                        hs_shape_text(wanted).text);
    return !b->failed;
}

bool hs_expect_rank(hs_builder *b, const char *what, const hs_value *x, int rank)
{
    if (x->shape.rank != rank)
        hs_builder_fail(b, HS_INVALID, "%s has shape %s; it must have %d axes", what,
                        hs_shape_text(&x->shape).text, rank);
    return !b->failed;
}
