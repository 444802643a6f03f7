/* ml_linear_ops.c - ONNX's linear models and support vector machines. */
#include "engine/import/onnx/ml.h"
#include "engine/import/onnx/scope.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/table.h"

/* Each row of x with each row of `weights`. */
static hs_value *products(hs_builder *b, hs_value *x, hs_value *weights)
{
    return hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true},
                   hs_ml_rows(b, x, (size_t)weights->shape.dims[1]), weights);
}

static hs_value *plus_list(hs_builder *b, hs_value *x, const hs_ml_list *list)
{
    return list->count > 0 ? hs_emit_binary(b, HS_ADD, x, hs_emit_cast(b, list->vector, x->dtype)) : x;
}

static hs_value *linear_scores(hs_onnx_node *n, size_t count, const hs_ml_list *intercepts)
{
    const hs_ml_list coefficients = hs_ml_list_of(n, "coefficients");
    hs_value *x = hs_ml_floats(n->b, n->in[0]);

    return plus_list(n->b,
                     products(n->b, x, hs_ml_matrix(n->b, &coefficients, count, x->dtype, "coefficients")),
                     intercepts);
}

static hs_value *regress(hs_onnx_node *n, hs_value *scores)
{
    return hs_emit_cast(n->b, hs_ml_apply(n->b, hs_ml_read_transform(n), scores), HS_F32);
}

static hs_value *linear_regressor(hs_onnx_node *n)
{
    const size_t targets = (size_t)hs_onnx_int(n, "targets", 1);
    const hs_ml_list intercepts = hs_ml_optional(n, targets, "intercepts");

    return regress(n, linear_scores(n, targets, &intercepts));
}

static hs_value *linear_classifier(hs_onnx_node *n)
{
    const hs_ml_list labels = hs_ml_read_labels(n);
    const bool has_one_row = labels.count == 2 && hs_ml_list_of(n, "intercepts").count == 1;
    const size_t rows = has_one_row ? 1 : labels.count;
    const hs_ml_list intercepts = hs_ml_optional(n, rows, "intercepts");
    hs_value *scores = hs_emit(n->b, &hs_op_refuse_nan, NULL, linear_scores(n, rows, &intercepts));

    if (!has_one_row)
        return hs_ml_classify(n, &labels, scores);

    hs_value *label = hs_ml_classify(n, &labels, hs_ml_both_classes(n->b, scores, false));

    if (hs_ml_read_transform(n) == HS_ML_NONE)
        hs_onnx_set_output(n, 1, hs_emit_cast(n->b, hs_ml_both_classes(n->b, scores, true), HS_F32));
    return label;
}

/* Support vector machines. They run in FP64, as libsvm does: a score is what is left when large terms cancel.
 */

enum {
    LINEAR,
    POLYNOMIAL,
    RADIAL,
    SIGMOID
};

static hs_value *squared_lengths(hs_builder *b, hs_value *rows)
{
    const hs_reduce_listed_attrs along_rows = {.kind = HS_REDUCE_SUM, .default_from = 1, .keep_dims = true};

    return hs_emit(b, &hs_op_reduce_listed, &along_rows, hs_emit_binary(b, HS_MUL, rows, rows));
}

static hs_value *squared_distances(hs_builder *b, hs_value *x, hs_value *vectors)
{
    hs_value *rows = hs_ml_rows(b, x, (size_t)vectors->shape.dims[1]);
    /* Far from the origin, the three terms would cancel. */
    hs_value *centre = hs_emit_reduce(b, HS_REDUCE_MEAN, vectors, HS_BIT(0));

    rows = hs_emit_binary(b, HS_SUB, rows, centre);
    vectors = hs_emit_binary(b, HS_SUB, vectors, centre);

    hs_value *lengths =
        hs_emit_binary(b, HS_ADD, squared_lengths(b, rows), hs_emit_flat(b, squared_lengths(b, vectors)));

    return hs_emit_binary(b, HS_ADD, lengths, products(b, rows, hs_emit_with_number(b, HS_MUL, vectors, -2)));
}

/* [rows, count]: each row against each support vector. */
static hs_value *kernels(hs_onnx_node *n, size_t count)
{
    hs_builder *b = n->b;
    const int kind = hs_onnx_choice(n, "kernel_type", HS_ONNX_NAMES("LINEAR", "POLY", "RBF", "SIGMOID"));
    const hs_ml_list listed = hs_ml_list_of(n, "support_vectors"),
                     parameters = hs_ml_optional(n, 3, "kernel_params");
    hs_value *x = hs_emit_cast(b, n->in[0], HS_F64);
    hs_value *vectors = hs_ml_matrix(b, &listed, count, HS_F64, "support_vectors");
    double gamma = 0, offset = 0, degree = 0;

    if (b->failed)
        return vectors;
    if (parameters.count > 0) {
        gamma = hs_ml_real(&parameters, 0);
        offset = hs_ml_real(&parameters, 1);
        degree = hs_ml_real(&parameters, 2);
    }
    if (kind == RADIAL)
        return hs_emit_unary(b, HS_EXP,
                             hs_emit_with_number(b, HS_MUL, squared_distances(b, x, vectors), -gamma));
    x = products(b, x, vectors);
    if (kind == LINEAR)
        return x;
    x = hs_emit_with_number(b, HS_ADD, hs_emit_with_number(b, HS_MUL, x, gamma), offset);
    return kind == SIGMOID ? hs_emit_unary(b, HS_TANH, x) : hs_emit_with_number(b, HS_POW, x, degree);
}

static hs_value *svm_regressor(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const size_t count = (size_t)hs_onnx_int(n, "n_supports", 0);
    const hs_ml_list rho = hs_ml_required(n, 1, "rho");
    hs_value *score;

    if (count > 0) {
        const hs_ml_list weights = hs_ml_required(n, count, "coefficients");

        score = products(b, kernels(n, count), hs_ml_matrix(b, &weights, 1, HS_F64, "coefficients"));
        score = plus_list(b, score, &rho);
    } else {
        score = linear_scores(n, 1, &rho);
    }
    if (hs_onnx_int(n, "one_class", 0))
        score = hs_emit_where(
            b, hs_emit_with_number(b, HS_GREATER, hs_emit(b, &hs_op_refuse_nan, NULL, score), 0),
            hs_emit_scalar(b, HS_F32, 1), hs_emit_scalar(b, HS_F32, -1));
    return regress(n, score);
}

/* Each pair of classes has a machine. Its two sides are the entries (i, j) and (j, i) of a table that has a
 * row for each class and a column for each of its rivals. */
typedef struct duels {
    size_t classes, pairs;
    hs_value *firsts, *seconds; /* for each pair, its entries in that table */
    hs_value *sides;            /* for each entry, its pair, plus `pairs` if it is the second */
} duels;

static hs_value *emit_indices(hs_builder *b, int64_t *data, size_t count)
{
    return hs_emit_tensor(b, &(hs_tensor){.dtype = HS_I64, .shape = {1, {(int64_t)count}}, .data = data});
}

static void list_duels(hs_onnx_node *n, duels *d)
{
    int64_t *firsts = hs_zone_new(&n->scope->zone, int64_t, 4 * d->pairs);

    if (!firsts) {
        d->firsts = d->seconds = d->sides = hs_builder_out_of_memory(n->b);
        return;
    }

    int64_t *seconds = firsts + d->pairs, *sides = seconds + d->pairs;

    for (size_t i = 0, pair = 0; i < d->classes; i++) {
        for (size_t j = i + 1; j < d->classes; j++, pair++) {
            firsts[pair] = (int64_t)(i * (d->classes - 1) + j - 1);
            seconds[pair] = (int64_t)(j * (d->classes - 1) + i);
            sides[firsts[pair]] = (int64_t)pair;
            sides[seconds[pair]] = (int64_t)(d->pairs + pair);
        }
    }
    d->firsts = emit_indices(n->b, firsts, d->pairs);
    d->seconds = emit_indices(n->b, seconds, d->pairs);
    d->sides = emit_indices(n->b, sides, 2 * d->pairs);
}

static hs_value *pick_columns(hs_builder *b, hs_value *x, hs_value *indices)
{
    return hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, x, indices);
}

static hs_value *slice_columns(hs_builder *b, hs_value *x, int64_t start, int64_t end)
{
    return hs_emit(b, &hs_op_slice, NULL, x, hs_emit_ints(b, &start, 1), hs_emit_ints(b, &end, 1),
                   hs_emit_ints(b, &(int64_t){1}, 1));
}

static size_t count_vectors(hs_builder *b, const hs_ml_list *sizes)
{
    size_t count = 0;

    for (size_t i = 0; i < sizes->count; i++) {
        if ((uint64_t)hs_ml_int(sizes, i) > INT32_MAX)
            hs_builder_fail(b, HS_INVALID, "entry %zu of \"vectors_per_class\" is out of range", i);
        count += (size_t)hs_ml_int(sizes, i);
    }
    return count;
}

/* [rows, pairs], positive where the first of the pair wins. */
static hs_value *decisions(hs_onnx_node *n, const duels *d, const hs_ml_list *sizes, const hs_ml_list *rho)
{
    hs_builder *b = n->b;
    const size_t count = count_vectors(b, sizes);
    const hs_ml_list listed = hs_ml_required(n, (d->classes - 1) * count, "coefficients");
    hs_value *weights = hs_ml_matrix(b, &listed, d->classes - 1, HS_F64, "coefficients"),
             *all = kernels(n, count);
    hs_value **parts = hs_zone_new(&n->scope->zone, hs_value *, d->classes);
    int64_t start = 0;

    if (!parts)
        return hs_builder_out_of_memory(b);
    for (size_t i = 0; i < d->classes && !b->failed; start += hs_ml_int(sizes, i++)) {
        const int64_t end = start + hs_ml_int(sizes, i);

        parts[i] = products(b, slice_columns(b, all, start, end), slice_columns(b, weights, start, end));
    }
    if (b->failed)
        return &b->placeholder;

    hs_value *table = hs_emit_list(b, &hs_op_concat, &(hs_axis_attrs){1}, parts, (int)d->classes);

    return plus_list(
        b, hs_emit_binary(b, HS_ADD, pick_columns(b, table, d->firsts), pick_columns(b, table, d->seconds)),
        rho);
}

static hs_value *count_wins(hs_builder *b, const duels *d, hs_value *margins)
{
    const hs_reduce_listed_attrs over_rivals = {.kind = HS_REDUCE_SUM, .default_from = 2};
    hs_value *first_wins = hs_emit_with_number(b, HS_GREATER, margins, 0);
    hs_value *wins = hs_emit(b, &hs_op_concat, &(hs_axis_attrs){1}, first_wins, hs_emit_not(b, first_wins));
    hs_value *sides =
        hs_emit_reshape(b, d->sides, &(hs_shape){2, {(int64_t)d->classes, (int64_t)d->classes - 1}});

    return hs_emit(b, &hs_op_reduce_listed, &over_rivals,
                   pick_columns(b, hs_emit_cast(b, wins, HS_F32), sides));
}

/* Platt's scaling for each pair, and then their coupling. */
static hs_value *probabilities(hs_onnx_node *n, const duels *d, hs_value *margins, const hs_ml_list *slopes)
{
    const double least = 1e-7; /* libsvm's */
    hs_builder *b = n->b;
    const hs_ml_list offsets = hs_ml_required(n, d->pairs, "prob_b");
    hs_value *odds =
        plus_list(b, hs_emit_binary(b, HS_MUL, margins, hs_emit_cast(b, slopes->vector, HS_F64)), &offsets);
    hs_value *chances = hs_emit_unary(b, HS_SIGMOID, hs_emit_unary(b, HS_NEG, odds));

    chances =
        hs_emit_with_number(b, HS_MINIMUM, hs_emit_with_number(b, HS_MAXIMUM, chances, least), 1 - least);
    return hs_emit(b, &hs_op_couple, &(hs_couple_attrs){(int64_t)d->classes}, chances);
}

static hs_value *svm_classifier(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_ml_list labels = hs_ml_read_labels(n),
                     sizes = hs_ml_optional(n, labels.count, "vectors_per_class");

    if (sizes.count == 0) {
        const hs_ml_list rho = hs_ml_required(n, 1, "rho");

        return hs_ml_classify(n, &labels,
                              hs_emit(b, &hs_op_refuse_nan, NULL, linear_scores(n, labels.count, &rho)));
    }

    duels d = {.classes = labels.count, .pairs = labels.count * (labels.count - 1) / 2};
    const hs_ml_list rho = hs_ml_required(n, d.pairs, "rho"), slopes = hs_ml_optional(n, d.pairs, "prob_a");

    if (b->failed || d.pairs == 0)
        return hs_builder_fail(b, HS_INVALID, "it needs two classes or more");
    list_duels(n, &d);

    hs_value *margins = hs_emit(b, &hs_op_refuse_nan, NULL, decisions(n, &d, &sizes, &rho)),
             *scores = margins;

    if (slopes.count > 0)
        scores = probabilities(n, &d, margins, &slopes);
    else if (d.classes == 2)
        scores = hs_ml_both_classes(b, margins, false);
    hs_onnx_set_output(n, 1, regress(n, scores));
    if (slopes.count > 0)
        hs_ml_name_classes(n, 1, &labels);
    return hs_ml_choose_label(n, &labels, count_wins(b, &d, margins));
}

static const hs_onnx_op ops[] = {
    {"LinearClassifier", linear_classifier, 1, 1, 0, "A score of NaN is an error"},
    {"LinearRegressor", linear_regressor, 1, 1, 0},
    {"SVMClassifier", svm_classifier, 1, 1, 0, "A score of NaN is an error"},
    {"SVMRegressor", svm_regressor, 1, 1, 0},
    {0},
};

const hs_onnx_family hs_onnx_ml_linear_ops = {
    .title = "Linear models and SVMs", .domain = HS_ONNX_ML, .ops = ops};
