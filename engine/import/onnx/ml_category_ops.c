/* ml_category_ops.c - ONNX's ops that look categories up. */
#include <math.h>
#include <stdlib.h>

#include "engine/import/onnx/ml.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/indicator.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/table.h"

/* Finding the input that a column came from */

static bool is_column(const hs_onnx_model *model, const hs_value *value)
{
    return hs_made_by(value, &hs_op_where) ||
           (!value->producer && !value->constant && value->id < model->root->graph->input_count &&
            hs_is_column(&model->inputs[value->id].shape));
}

/* One step back along what converters put between an input and its encoder; or NULL. */
static const hs_value *source_of(const hs_onnx_model *model, const hs_node *node, int64_t *column)
{
    const hs_tensor indices = hs_value_tensor(hs_input(node, 1));

    if (node->op == &hs_op_gather && indices.data && hs_shape_count(&indices.shape) == 1 && *column <= 0) {
        *column = hs_index_at(&indices, 0);
        return node->inputs[0];
    }
    if (node->op == &hs_op_concat && node->input_count > 1) {
        const int64_t piece = *column;

        for (int i = 0; i < piece && i < node->input_count; i++)
            if (!is_column(model, node->inputs[i]))
                return NULL;
        *column = -1;
        return piece >= 0 && piece < node->input_count ? node->inputs[piece] : NULL;
    }
    if (node->op == &hs_op_where)
        return node->inputs[2];
    return node->op == &hs_op_concat || node->op == &hs_op_cast || node->op == &hs_op_reshape ||
                   node->op == &hs_op_expand
               ? node->inputs[0]
               : NULL;
}

/* NULL unless the node's first input is plainly one of the model's, which has a single column. */
static hs_port *input_behind(const hs_onnx_node *n)
{
    const int most_steps = 32;
    const hs_onnx_model *model = n->scope->model;
    const hs_value *value = n->b == model->root ? n->in[0] : NULL;
    int64_t column = -1;

    for (int i = 0; i < most_steps && value && value->producer; i++)
        value = source_of(model, value->producer, &column);
    return value && !value->producer && is_column(model, value) ? &model->inputs[value->id] : NULL;
}

/* An input may also be looked up for its one mark of a missing value, so the longest list is kept. */
static void describe_input(hs_onnx_node *n, const hs_ml_list *keys)
{
    hs_zone *names = n->scope->model->names;
    hs_port *input = input_behind(n);

    if (!input)
        return;

    const char *name = hs_zone_printf(names, "%s of %s", n->b->name, input->name);

    if (name && keys->count > input->category_count && keys->vector->dtype == HS_I64 &&
        keys->is_text == input->is_text) {
        input->categories = hs_zone_copy(names, keys->data, keys->count * sizeof(int64_t));
        input->category_count = keys->count;
    }
    if (!name || (input->category_count > 0 && !input->categories))
        hs_builder_out_of_memory(n->b);
    else
        n->b->name = name;
}

/* Looking up */

static int compare_entries(const void *a, const void *b)
{
    const hs_lookup_entry *x = a, *y = b;

    return x->key != y->key ? (x->key > y->key) - (x->key < y->key)
                            : (x->position > y->position) - (x->position < y->position);
}

/* A cast turns NaN into 0, which would make a missing value that category. */
static hs_value *without_nan(hs_builder *b, hs_value *integers)
{
    const hs_node *cast = hs_made_by(integers, &hs_op_cast);

    if (!cast || !hs_dtype_is_float(cast->inputs[0]->dtype) || integers->dtype == HS_BOOL)
        return integers;
    return hs_emit_where(b, hs_emit_binary(b, HS_EQUAL, cast->inputs[0], cast->inputs[0]),
                         hs_emit_cast(b, integers, HS_I64), hs_emit_scalar(b, HS_I64, -INFINITY));
}

/* The position of each element of x among the keys, or their count. */
static hs_value *look_up(hs_onnx_node *n, hs_value *x, const hs_ml_list *keys, bool refuses_others)
{
    hs_builder *b = n->b;
    const bool is_float = hs_dtype_is_float(x->dtype);
    hs_lookup_entry *entries = hs_zone_new(&n->scope->zone, hs_lookup_entry, keys->count);

    if (!entries)
        return hs_builder_out_of_memory(b);
    if (keys->count == 0 || keys->is_text != n->in_meanings[0].is_text ||
        is_float != hs_dtype_is_float(keys->vector->dtype))
        return hs_builder_fail(b, HS_INVALID, "it lists no categories or keys of its input's type, %s",
                               n->in_meanings[0].is_text ? "strings" : hs_dtype_name(x->dtype));
    for (size_t i = 0; i < keys->count; i++)
        entries[i] =
            (hs_lookup_entry){.key = is_float ? hs_key_of_real(hs_ml_real(keys, i)) : hs_ml_int(keys, i),
                              .position = (int64_t)i};
    qsort(entries, keys->count, sizeof *entries, compare_entries);
    describe_input(n, keys);
    return hs_emit(
        b, &hs_op_lookup, &(hs_lookup_attrs){refuses_others}, is_float ? x : without_nan(b, x),
        hs_emit_tensor(
            b, &(hs_tensor){.dtype = HS_I64, .shape = {2, {(int64_t)keys->count, 2}}, .data = entries}));
}

static hs_value *one_hot_encoder(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_ml_list categories =
        hs_ml_list_of(n, n->in_meanings[0].is_text ? "cats_strings" : "cats_int64s");
    hs_value *positions =
        look_up(n, hs_emit_cast(b, n->in[0], HS_I64), &categories, !hs_onnx_int(n, "zeros", 1));
    hs_value *depth = hs_emit_ints(b, &(int64_t){(int64_t)categories.count}, 1);

    return hs_emit_cast(b, hs_emit(b, &hs_op_one_hot, &(hs_axis_attrs){-1}, positions, depth), HS_F32);
}

/* A vector of one. */
static hs_value *default_among(hs_onnx_node *n, const hs_ml_list *values)
{
    const hs_ml_list tensor = hs_ml_list_of(n, "default_tensor");
    const hs_pb attr = hs_onnx_attr(n, "default_string"), given = hs_pb_bytes(attr, ONNX_ATTRIBUTE_STRING);
    const hs_string text =
        attr.data ? (hs_string){(const char *)given.data, given.size} : (hs_string){"_Unused", 7};
    const hs_dtype dtype = values->vector->dtype;
    int64_t number = hs_onnx_int(n, "default_int64", -1);

    if (tensor.vector)
        return tensor.count == 1 && tensor.is_text == values->is_text
                   ? hs_emit_cast(n->b, tensor.vector, dtype)
                   : hs_builder_fail(n->b, HS_INVALID,
                                     "\"default_tensor\" must hold one element like the values");
    if (hs_dtype_is_float(dtype))
        return hs_emit_flat(n->b, hs_emit_scalar(n->b, dtype, hs_onnx_float(n, "default_float", -0.0F)));
    if (values->is_text && !n->b->failed)
        hs_builder_check(n->b, hs_strings_add(n->scope->model->strings, text, &number, n->b->err));
    return hs_emit_cast(n->b, hs_emit_ints(n->b, &number, 1), dtype);
}

static hs_value *translate_by(hs_onnx_node *n, const hs_ml_list *keys, const hs_ml_list *values)
{
    hs_builder *b = n->b;

    if (keys->count != values->count || values->count == 0)
        return hs_builder_fail(b, HS_INVALID, "it has %zu keys and %zu values", keys->count, values->count);

    hs_value *answers =
        hs_emit(b, &hs_op_concat, &(hs_axis_attrs){0}, values->vector, default_among(n, values));

    n->out_meanings[0].is_text = values->is_text;
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, answers, look_up(n, n->in[0], keys, false));
}

/* Strings become integers, and integers strings. */
static hs_value *translate_either_way(hs_onnx_node *n, const hs_ml_list *strings, const hs_ml_list *integers)
{
    return n->in_meanings[0].is_text ? translate_by(n, strings, integers)
                                     : translate_by(n, integers, strings);
}

static hs_value *category_mapper(hs_onnx_node *n)
{
    const hs_ml_list strings = hs_ml_list_of(n, "cats_strings"), integers = hs_ml_list_of(n, "cats_int64s");

    return translate_either_way(n, &strings, &integers);
}

/* In version 1, a class's number is its position. */
static hs_value *number_classes(hs_onnx_node *n, const hs_ml_list *classes)
{
    int64_t *numbers = hs_zone_new(&n->scope->zone, int64_t, classes->count);

    if (!numbers)
        return hs_builder_out_of_memory(n->b);
    for (size_t i = 0; i < classes->count; i++)
        numbers[i] = (int64_t)i;

    const hs_tensor tensor = {.dtype = HS_I64, .shape = {1, {(int64_t)classes->count}}, .data = numbers};
    const hs_ml_list positions = {
        .vector = hs_emit_tensor(n->b, &tensor), .data = numbers, .count = classes->count};

    return n->b->failed ? positions.vector : translate_either_way(n, classes, &positions);
}

static hs_value *label_encoder(hs_onnx_node *n)
{
    const hs_ml_list classes = hs_ml_list_of(n, "classes_strings"),
                     keys = hs_ml_list_of(n, "keys_strings", "keys_int64s", "keys_floats", "keys_tensor"),
                     values = hs_ml_list_of(n, "values_strings", "values_int64s", "values_floats",
                                            "values_tensor");

    return classes.count > 0 ? number_classes(n, &classes) : translate_by(n, &keys, &values);
}

static const hs_onnx_op ops[] = {
    {"CategoryMapper", category_mapper, 1, 1, 0},
    {"LabelEncoder", label_encoder, 1, 1, 0},
    {"OneHotEncoder", one_hot_encoder, 1, 1, 0},
    {0},
};

const hs_onnx_family hs_onnx_ml_category_ops = {.title = "Categories", .domain = HS_ONNX_ML, .ops = ops};
