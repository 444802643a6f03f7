#include "engine/import/onnx/ml.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/tensor.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/table.h"

/* Lists */

static hs_ml_list read_attr(hs_onnx_node *n, hs_pb attr)
{
    hs_strings *table = n->scope->model->strings;
    hs_pb_field field;

    for (hs_pb rest = attr; hs_pb_next(&rest, &field);) {
        if (field.number == ONNX_ATTRIBUTE_FLOATS || field.number == ONNX_ATTRIBUTE_INTS)
            return (hs_ml_list){
                .vector = hs_onnx_vector(n->b, field.number == ONNX_ATTRIBUTE_INTS ? HS_I64 : HS_F32, attr,
                                         field.number)};
        if (field.number == ONNX_ATTRIBUTE_STRINGS)
            return (hs_ml_list){.vector = hs_onnx_string_vector(n->b, attr, field.number, table),
                                .is_text = true};
        if (field.number == ONNX_ATTRIBUTE_TENSOR && hs_onnx_holds_strings(field.bytes))
            return (hs_ml_list){.vector = hs_onnx_string_tensor(n->b, field.bytes, table), .is_text = true};
        if (field.number == ONNX_ATTRIBUTE_TENSOR)
            return (hs_ml_list){.vector = hs_onnx_tensor(n->b, field.bytes, n->onnx)};
    }
    return (hs_ml_list){0};
}

hs_ml_list hs_ml_read_list(hs_onnx_node *n, const char *const *names)
{
    hs_ml_list list = {0};

    for (; *names && !list.vector; names++)
        list = read_attr(n, hs_onnx_attr(n, *names));
    if (!list.vector || n->b->failed)
        return (hs_ml_list){0};
    list.count = hs_shape_count(&list.vector->shape);
    list.vector = hs_emit_reshape(n->b, list.vector, &(hs_shape){1, {(int64_t)list.count}});
    if (n->b->failed ||
        !hs_builder_check(n->b, hs_constant_read(list.vector->constant, &list.data, n->b->err)))
        return (hs_ml_list){0};
    return list;
}

hs_ml_list hs_ml_read_numbers(hs_onnx_node *n, size_t count, bool may_be_empty, const char *const *names)
{
    const hs_ml_list list = hs_ml_read_list(n, names);

    if (list.is_text || (list.count != count && (list.count > 0 || !may_be_empty)))
        hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" has %zu %s, but must have %zu numbers", *names,
                        list.count, list.is_text ? "strings" : "entries", count);
    return n->b->failed ? (hs_ml_list){0} : list;
}

hs_value *hs_ml_floats(hs_builder *b, hs_value *x)
{
    return x->dtype == HS_F64 ? x : hs_emit_cast(b, x, HS_F32);
}

hs_value *hs_ml_rows(hs_builder *b, hs_value *x, size_t columns)
{
    return hs_emit(b, &hs_op_rows, &(hs_rows_attrs){.columns = (int64_t)columns}, x);
}

hs_value *hs_ml_matrix(hs_builder *b, const hs_ml_list *list, size_t rows, hs_dtype dtype, const char *name)
{
    if (list->count == 0 || list->is_text || rows == 0 || list->count % rows != 0)
        return hs_builder_fail(b, HS_INVALID,
                               "attribute \"%s\" has %zu entries, which do not make %zu rows of numbers",
                               name, list->count, rows);
    return hs_emit_reshape(b, hs_emit_cast(b, list->vector, dtype),
                           &(hs_shape){2, {(int64_t)rows, (int64_t)(list->count / rows)}});
}

/* Transforms */

hs_ml_transform hs_ml_read_transform(hs_onnx_node *n)
{
    return hs_onnx_choice(n, "post_transform",
                          HS_ONNX_NAMES("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"));
}

static hs_value *softmax_of_nonzeros(hs_builder *b, hs_value *x)
{
    hs_value *is_zero = hs_emit_with_number(b, HS_LESS_OR_EQUAL, hs_emit_unary(b, HS_ABS, x), 1e-7);
    hs_value *rest = hs_emit_where(b, is_zero, hs_emit_scalar(b, x->dtype, -INFINITY), x);

    return hs_emit_where(b, is_zero, hs_emit_scalar(b, x->dtype, 0),
                         hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){-1}, rest));
}

/* sqrt(2) erfinv(2p - 1): Winitzki's estimate, which is good to three digits, and then Newton's steps. */
static hs_value *probit(hs_builder *b, hs_value *p)
{
    const double a = 0.147;
    hs_value *y =
        hs_emit_with_number(b, HS_SUB, hs_emit_with_number(b, HS_MUL, hs_emit_cast(b, p, HS_F64), 2), 1);
    hs_value *log = hs_emit_unary(b, HS_LOG1P, hs_emit_unary(b, HS_NEG, hs_emit_binary(b, HS_MUL, y, y)));
    hs_value *middle = hs_emit_with_number(b, HS_ADD, hs_emit_with_number(b, HS_DIV, log, 2), 2 / (M_PI * a));
    hs_value *root = hs_emit_unary(b, HS_SQRT,
                                   hs_emit_binary(b, HS_SUB, hs_emit_binary(b, HS_MUL, middle, middle),
                                                  hs_emit_with_number(b, HS_DIV, log, a)));
    hs_value *estimate = hs_emit_binary(b, HS_MUL, hs_emit_unary(b, HS_SIGN, y),
                                        hs_emit_unary(b, HS_SQRT, hs_emit_binary(b, HS_SUB, root, middle)));
    hs_value *x = estimate;

    for (int i = 0; i < 3; i++) {
        hs_value *miss = hs_emit_binary(b, HS_SUB, hs_emit_unary(b, HS_ERF, x), y);
        hs_value *run = hs_emit_with_number(
            b, HS_DIV, hs_emit_unary(b, HS_EXP, hs_emit_binary(b, HS_MUL, x, x)), M_2_SQRTPI);

        x = hs_emit_binary(b, HS_SUB, x, hs_emit_binary(b, HS_MUL, miss, run));
    }
    /* A step from infinity gives NaN. */
    x = hs_emit_where(b, hs_emit_binary(b, HS_EQUAL, x, x), x, estimate);
    return hs_emit_cast(b, hs_emit_with_number(b, HS_MUL, x, M_SQRT2), p->dtype);
}

hs_value *hs_ml_apply(hs_builder *b, hs_ml_transform transform, hs_value *scores)
{
    switch (transform) {
    case HS_ML_SOFTMAX:
        return hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){-1}, scores);
    case HS_ML_LOGISTIC:
        return hs_emit_unary(b, HS_SIGMOID, scores);
    case HS_ML_SOFTMAX_ZERO:
        return softmax_of_nonzeros(b, scores);
    case HS_ML_PROBIT:
        return probit(b, scores);
    default:
        return scores;
    }
}

/* Classes */

hs_ml_list hs_ml_read_labels(hs_onnx_node *n)
{
    const hs_ml_list labels =
        hs_ml_list_of(n, "classlabels_strings", "classlabels_int64s", "classlabels_ints");

    if (labels.count == 0 || labels.vector->dtype != HS_I64)
        hs_builder_fail(n->b, HS_INVALID, "it needs class labels, which are integers or strings");
    return n->b->failed ? (hs_ml_list){0} : labels;
}

void hs_ml_name_classes(hs_onnx_node *n, int output, const hs_ml_list *labels)
{
    const hs_onnx_model *model = n->scope->model;
    hs_onnx_classes *classes = hs_zone_new(model->names, hs_onnx_classes, 1);
    const char **names = hs_zone_new(model->names, const char *, labels->count);

    if (!classes || !names) {
        hs_builder_out_of_memory(n->b);
        return;
    }
    for (size_t i = 0; i < labels->count; i++) {
        const hs_string text = hs_strings_at(model->strings, hs_ml_int(labels, i));

        names[i] =
            labels->is_text ? text.bytes : hs_zone_printf(model->names, "%" PRId64, hs_ml_int(labels, i));
        if (!names[i])
            hs_builder_out_of_memory(n->b);
        else if (labels->is_text && strlen(names[i]) != text.length)
            hs_builder_fail(n->b, HS_UNSUPPORTED, "the label of class %zu holds a zero byte", i);
    }
    *classes = (hs_onnx_classes){.names = names, .count = labels->count, .are_integers = !labels->is_text};
    if (output < n->output_count)
        n->out_meanings[output].classes = classes;
}

hs_value *hs_ml_both_classes(hs_builder *b, hs_value *score, bool is_share)
{
    hs_value *other = is_share ? hs_emit_binary(b, HS_SUB, hs_emit_scalar(b, score->dtype, 1), score)
                               : hs_emit_unary(b, HS_NEG, score);

    return hs_emit(b, &hs_op_concat, &(hs_axis_attrs){1}, other, score);
}

hs_value *hs_ml_choose_label(hs_onnx_node *n, const hs_ml_list *labels, hs_value *merits)
{
    if (n->b->failed)
        return merits;
    n->out_meanings[0].is_text = labels->is_text;
    return hs_emit(n->b, &hs_op_gather, &(hs_axis_attrs){0}, labels->vector,
                   hs_emit(n->b, &hs_op_arg_max, &(hs_arg_attrs){.axis = 1}, merits));
}

hs_value *hs_ml_classify(hs_onnx_node *n, const hs_ml_list *labels, hs_value *scores)
{
    const hs_ml_transform transform = hs_ml_read_transform(n);
    hs_value *final = hs_ml_apply(n->b, transform, scores);

    hs_onnx_set_output(n, 1, hs_emit_cast(n->b, final, HS_F32));
    hs_ml_name_classes(n, 1, labels);
    /* The other transforms keep the order, but may round different scores to the same. */
    return hs_ml_choose_label(n, labels, transform == HS_ML_SOFTMAX_ZERO ? final : scores);
}
