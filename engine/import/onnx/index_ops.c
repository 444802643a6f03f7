/* index_ops.c - ONNX's ops that pick, place and find elements by index. */
#include "engine/import/onnx/node.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/indicator.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/reshape.h"
#include "engine/ops/scatter.h"
#include "engine/ops/sort.h"

enum {
    BY_ELEMENT,
    BY_COORDINATES
};

static hs_value *gather(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_gather, &(hs_axis_attrs){hs_onnx_int(n, "axis", 0)}, n->in, 2);
}

static hs_value *gather_elements(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_gather_elements, &(hs_axis_attrs){hs_onnx_int(n, "axis", 0)}, n->in, 2);
}

static hs_value *gather_nd(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_gather_nd, &(hs_gather_nd_attrs){hs_onnx_int(n, "batch_dims", 0)}, n->in,
                        2);
}

/* `op` adds. Integers round down. */
static hs_value *scatter_mean(hs_onnx_node *n, const hs_op *op, const hs_scatter_attrs *attrs)
{
    hs_builder *b = n->b;
    hs_value *data = n->in[0], *indices = n->in[1], *updates = n->in[2];
    const hs_dtype wide = hs_dtype_is_float(data->dtype)    ? HS_F64
                          : hs_dtype_is_signed(data->dtype) ? HS_I64
                                                            : HS_U64;

    if (data->dtype == HS_BOOL)
        return hs_builder_fail(b, HS_INVALID, "the data is BOOL, which has no mean");

    hs_value *sum =
        hs_emit(b, op, attrs, hs_emit_cast(b, data, wide), indices, hs_emit_cast(b, updates, wide));
    hs_value *count = hs_emit(b, op, attrs, hs_emit_filled(b, wide, 1, hs_emit_shape(b, data)), indices,
                              hs_emit_filled(b, wide, 1, hs_emit_shape(b, updates)));
    hs_value *mean = hs_emit_binary(b, HS_DIV, sum, count);

    if (wide == HS_I64) {
        hs_value *rounded_up = hs_emit_with_number(b, HS_LESS, hs_emit_binary(b, HS_REM, sum, count), 0);

        mean = hs_emit_binary(b, HS_SUB, mean, hs_emit_cast(b, rounded_up, wide));
    }
    return hs_emit_cast(b, mean, data->dtype);
}

static hs_value *scatter(hs_onnx_node *n)
{
    enum {
        MEAN = 5
    };
    static const hs_binary combiners[] = {HS_ADD, HS_ADD, HS_MUL, HS_MAXIMUM, HS_MINIMUM, [MEAN] = HS_ADD};
    const int reduction =
        hs_onnx_choice(n, "reduction", (const char *[]){"none", "add", "mul", "max", "min", "mean", NULL});
    const hs_scatter_attrs attrs = {
        .axis = hs_onnx_int(n, "axis", 0), .combines = reduction > 0, .by = combiners[reduction]};
    const hs_op *op = n->code == BY_ELEMENT ? &hs_op_scatter_elements : &hs_op_scatter_nd;

    return reduction == MEAN ? scatter_mean(n, op, &attrs) : hs_emit_list(n->b, op, &attrs, n->in, 3);
}

static hs_value *tensor_scatter(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_write_cache_attrs attrs = {
        .axis = hs_onnx_int(n, "axis", -2),
        .wraps = hs_onnx_choice(n, "mode", (const char *[]){"linear", "circular", NULL})};
    hs_value *starts = n->in[2];

    if (!starts)
        starts =
            hs_emit_filled(b, HS_I64, 0, hs_emit(b, &hs_op_shape, &(hs_shape_attrs){.end = 1}, n->in[0]));
    return hs_emit(b, &hs_op_write_cache, &attrs, n->in[0], starts, n->in[1]);
}

static hs_value *take(hs_builder *b, hs_value *x, int64_t axis, hs_value *indices)
{
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){axis}, x, indices);
}

static hs_value *one_hot(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    hs_value *values = hs_emit_reshape(b, n->in[2], &(hs_shape){1, {2}});
    hs_value *is_on = hs_emit(b, &hs_op_one_hot, &(hs_axis_attrs){hs_onnx_int(n, "axis", -1)},
                              hs_emit_cast(b, n->in[0], HS_I64), hs_emit_cast(b, n->in[1], HS_I64));
    hs_value *off = take(b, values, 0, hs_emit_scalar(b, HS_I64, 0));

    return hs_emit_where(b, is_on, take(b, values, 0, hs_emit_scalar(b, HS_I64, 1)), off);
}

static hs_value *top_k(hs_onnx_node *n)
{
    hs_value *k = n->opset < 10 ? hs_emit_ints(n->b, &(int64_t){hs_onnx_required_int(n, "k")}, 1) : n->in[1];
    const hs_node draft = {.op = &hs_op_top_k,
                           .attrs = &(hs_top_k_attrs){.axis = hs_onnx_int(n, "axis", -1),
                                                      .largest = hs_onnx_int(n, "largest", 1)},
                           .inputs = (hs_value *[]){n->in[0], k},
                           .input_count = 2,
                           .output_count = 2};
    hs_value *results[2];

    hs_emit_node(n->b, &draft, results);
    if (n->output_count > 1)
        n->out[1] = results[1];
    return results[0];
}

static hs_value *nonzero(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_nonzero, NULL, hs_emit_cast(n->b, n->in[0], HS_BOOL));
}

/* The places in a vector that are not zero. */
static hs_value *marked_places(hs_builder *b, hs_value *marks)
{
    return hs_emit_flat(b, hs_emit(b, &hs_op_nonzero, NULL, hs_emit_cast(b, marks, HS_BOOL)));
}

/* Without an axis, these two work on the flattened input. */
static hs_value *input_with_axis(hs_onnx_node *n)
{
    return hs_onnx_attr(n, "axis").data ? n->in[0] : hs_emit_flat(n->b, n->in[0]);
}

static hs_value *compress(hs_onnx_node *n)
{
    hs_value *x = input_with_axis(n);

    return take(n->b, x, hs_onnx_int(n, "axis", 0), marked_places(n->b, hs_emit_flat(n->b, n->in[1])));
}

static hs_value *unique(hs_onnx_node *n)
{
    enum {
        FIRSTS,
        NUMBERS,
        COUNTS,
        RESULTS
    };
    hs_builder *b = n->b;
    const hs_distinct_attrs attrs = {.axis = hs_onnx_int(n, "axis", 0),
                                     .sorted = hs_onnx_int(n, "sorted", 1)};
    hs_value *x = input_with_axis(n), *results[RESULTS];
    const hs_node draft = {
        .op = &hs_op_distinct, .attrs = &attrs, .inputs = &x, .input_count = 1, .output_count = RESULTS};

    hs_emit_node(b, &draft, results);

    hs_value *found = marked_places(b, results[COUNTS]);

    results[FIRSTS] = take(b, results[FIRSTS], 0, found);
    results[COUNTS] = take(b, results[COUNTS], 0, found);
    for (int i = 0; i < RESULTS && 1 + i < n->output_count; i++)
        n->out[1 + i] = results[i];
    return take(b, x, attrs.axis, results[FIRSTS]);
}

static const char wrapping_mean[] = "For the mean of 64-bit integers, their sum wraps";

static const hs_onnx_op ops[] = {
    {"Compress", compress, 2, 2, 0, "A true condition past the end of the axis is an error"},
    {"Gather", gather, 2, 2, 0},
    {"GatherElements", gather_elements, 2, 2, 0},
    {"GatherND", gather_nd, 2, 2, 0},
    {"NonZero", nonzero, 1, 1, 0},
    {"OneHot", one_hot, 3, 3, 0},
    {"Scatter", scatter, 3, 3, BY_ELEMENT},
    {"ScatterElements", scatter, 3, 3, BY_ELEMENT, wrapping_mean},
    {"ScatterND", scatter, 3, 3, BY_COORDINATES, wrapping_mean},
    {"TensorScatter", tensor_scatter, 2, 3, 0},
    {"TopK", top_k, 1, 2, 0, "Always sorted; NaN counts as the largest value"},
    {"Unique", unique, 1, 1, 0, "All NaNs count as one value, the largest"},
    {0},
};

const hs_onnx_family hs_onnx_index_ops = {.title = "Indexing", .domain = "", .ops = ops};
