/* ml_pipeline_ops.c - ONNX's ops that prepare a table's numbers, and ZipMap, which ends a classifier. */
#include <math.h>

#include "engine/import/onnx/ml.h"
#include "engine/import/onnx/scope.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/table.h"

static hs_value *array_feature_extractor(hs_onnx_node *n)
{
    hs_value *picked =
        hs_emit(n->b, &hs_op_gather, &(hs_axis_attrs){-1}, n->in[0], hs_emit_flat(n->b, n->in[1]));

    /* What is picked from a vector is a row. */
    return hs_emit(n->b, &hs_op_expand, NULL, picked, hs_emit_ints(n->b, (const int64_t[]){1, 1}, 2));
}

static hs_value *binarizer(hs_onnx_node *n)
{
    hs_value *x = hs_ml_floats(n->b, n->in[0]);
    hs_value *is_above = hs_emit_with_number(n->b, HS_GREATER, x, hs_onnx_float(n, "threshold", 0));
    /* A missing value stays missing. */
    hs_value *bits =
        hs_emit_where(n->b, hs_emit_binary(n->b, HS_EQUAL, x, x), hs_emit_cast(n->b, is_above, x->dtype), x);

    return hs_emit_cast(n->b, bits, n->in[0]->dtype);
}

/* Each input is flattened to rows, which are then cut or filled with zeros to its stated width. */
static hs_value *feature_vectorizer(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_ml_list widths = hs_ml_required(n, (size_t)n->input_count, "inputdimensions");

    for (size_t i = 0; i < widths.count; i++) {
        const int64_t width = hs_ml_int(&widths, i);
        hs_value *rows =
            hs_emit(b, &hs_op_expand, NULL, n->in[i], hs_emit_ints(b, (const int64_t[]){1, 1}, 2));

        if (width < 0)
            return hs_builder_fail(b, HS_INVALID, "entry %zu of \"inputdimensions\" is negative", i);
        rows = hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){1}, hs_emit_cast(b, rows, HS_F32));
        rows = hs_emit(b, &hs_op_pad, &(hs_pad_attrs){0}, rows,
                       hs_emit_ints(b, (const int64_t[]){0, 0, 0, width}, 4));
        n->in[i] = hs_emit(b, &hs_op_slice, NULL, rows, hs_emit_ints(b, &(int64_t){0}, 1),
                           hs_emit_ints(b, &width, 1), hs_emit_ints(b, &(int64_t){1}, 1));
    }
    return hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){1}, n->in, n->input_count);
}

/* `y` in the shape of `x`. This refuses a list of the wrong length, which broadcasting would let widen a
 * column. */
static hs_value *shaped_like(hs_builder *b, hs_value *y, hs_value *x)
{
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, y, hs_emit_shape(b, x));
}

static hs_value *imputer(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    hs_value *x = n->in[0], *is_kept;
    const bool is_float = hs_dtype_is_float(x->dtype);
    const hs_ml_list fillers = hs_ml_list_of(n, is_float ? "imputed_value_floats" : "imputed_value_int64s");
    const float mark = hs_onnx_float(n, "replaced_value_float", 0);

    if (fillers.count == 0 || fillers.is_text)
        return hs_builder_fail(b, HS_INVALID, "it lists no values for an input of %s",
                               hs_dtype_name(x->dtype));
    if (!is_float)
        is_kept = hs_emit_not(
            b, hs_emit_binary(b, HS_EQUAL, hs_emit_cast(b, x, HS_I64),
                              hs_emit_ints(b, &(int64_t){hs_onnx_int(n, "replaced_value_int64", 0)}, 1)));
    else if (isnan(mark))
        is_kept = hs_emit_binary(b, HS_EQUAL, x, x);
    else
        is_kept = hs_emit_not(b, hs_emit_with_number(b, HS_EQUAL, x, mark));
    return shaped_like(b, hs_emit_where(b, is_kept, x, hs_emit_cast(b, fillers.vector, x->dtype)), x);
}

static hs_value *normalizer(hs_onnx_node *n)
{
    enum {
        MAX,
        L1,
        L2
    };
    hs_builder *b = n->b;
    const int norm = hs_onnx_choice(n, "norm", HS_ONNX_NAMES("MAX", "L1", "L2"));
    const hs_reduce_listed_attrs along_rows = {
        .kind = norm == MAX ? HS_REDUCE_MAX : HS_REDUCE_SUM, .default_from = -1, .keep_dims = true};
    hs_value *x = hs_ml_floats(b, n->in[0]);
    hs_value *length = hs_emit(b, &hs_op_reduce_listed, &along_rows,
                               norm == L2 ? hs_emit_binary(b, HS_MUL, x, x) : hs_emit_unary(b, HS_ABS, x));

    if (norm == L2)
        length = hs_emit_unary(b, HS_SQRT, length);
    length =
        hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, length, 0), hs_emit_scalar(b, x->dtype, 1), length);
    n->out_meanings[0].classes = n->in_meanings[0].classes;
    return hs_emit_cast(b, hs_emit_binary(b, HS_DIV, x, length), HS_F32);
}

static hs_value *scaler(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_ml_list offsets = hs_ml_list_of(n, "offset"), scales = hs_ml_list_of(n, "scale");
    hs_value *x = hs_ml_floats(b, n->in[0]), *y = x;

    if (offsets.is_text || scales.is_text)
        return hs_builder_fail(b, HS_INVALID, "its offsets and scales must be numbers");
    if (offsets.count > 0)
        y = hs_emit_binary(b, HS_SUB, y, hs_emit_cast(b, offsets.vector, x->dtype));
    if (scales.count > 0)
        y = hs_emit_binary(b, HS_MUL, y, hs_emit_cast(b, scales.vector, x->dtype));
    return hs_emit_cast(b, shaped_like(b, y, x), HS_F32);
}

static hs_value *zip_map(hs_onnx_node *n)
{
    const hs_ml_list labels = hs_ml_read_labels(n);

    hs_ml_name_classes(n, 0, &labels);
    n->out_meanings[0].is_map = true;
    return hs_emit(n->b, &hs_op_refuse_nan, NULL, hs_ml_rows(n->b, n->in[0], labels.count));
}

static const hs_onnx_op ops[] = {
    {"ArrayFeatureExtractor", array_feature_extractor, 2, 2, 0},
    {"Binarizer", binarizer, 1, 1, 0, "NaN stays NaN"},
    {"FeatureVectorizer", feature_vectorizer, 1, HS_VARIADIC, 0},
    {"Imputer", imputer, 1, 1, 0},
    {"Normalizer", normalizer, 1, 1, 0, "`MAX` divides by the greatest magnitude, as scikit-learn does"},
    {"Scaler", scaler, 1, 1, 0},
    {"ZipMap", zip_map, 1, 1, 0, "Only as an output, which is a tensor of [rows, classes]; NaN is an error"},
    {0},
};

const hs_onnx_family hs_onnx_ml_pipeline_ops = {.title = "Pipelines", .domain = HS_ONNX_ML, .ops = ops};
