/* network_ops.c - ATen's layers: products, softmax and the normalisations. */
#include "engine/import/pte/aten.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/strided.h"

/* Products */

/* Export writes a linear layer as a product with the transpose of its weights. */
static hs_value *product_of_matrices(hs_pte_call *c, int first_arg)
{
    hs_builder *b = c->b;
    hs_value *left = hs_emit(b, &hs_op_matrix, NULL, hs_aten_as_result(c, first_arg));
    hs_value *right = hs_aten_as_result(c, first_arg + 1);
    const hs_node *transpose = hs_made_by(right, &hs_op_transpose);
    const hs_matmul_attrs attrs = {
        .transpose_b = transpose && hs_ints_equal(&((const hs_transpose_attrs *)transpose->attrs)->perm,
                                                  &(hs_ints){2, {1, 0}})};

    return hs_emit(b, &hs_op_matmul, &attrs, left, attrs.transpose_b ? transpose->inputs[0] : right);
}

static hs_value *mm(hs_pte_call *c)
{
    return product_of_matrices(c, 0);
}

static hs_value *addmm(hs_pte_call *c)
{
    hs_value *y = hs_aten_scaled(c, product_of_matrices(c, 1), 4);

    /* Then even a NaN in the addend is ignored. */
    if (hs_aten_is(c, 3, 0))
        return y;
    return hs_emit_binary(c->b, HS_ADD, y, hs_aten_scaled(c, hs_aten_as_result(c, 0), 3));
}

static hs_value *bmm(hs_pte_call *c)
{
    hs_value *left = hs_aten_as_result(c, 0);

    return hs_emit(c->b, &hs_op_matmul, &(hs_matmul_attrs){0}, left, hs_aten_as_result(c, 1));
}

static hs_value *linear(hs_pte_call *c)
{
    hs_value *x = hs_aten_as_result(c, 0), *weights = hs_aten_as_result(c, 1);
    hs_value *bias = hs_aten_optional_as(c, 2, x->dtype);
    hs_value *y = hs_emit(c->b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, x, weights);

    return bias ? hs_emit_binary(c->b, HS_ADD, y, bias) : y;
}

/* The row's code says whether it gives logarithms. */
static hs_value *softmax(hs_pte_call *c)
{
    hs_pte_tensor x = hs_pte_tensor_arg(c, 0);
    const hs_axis_attrs along = {hs_aten_dim(c, 1, x.rank)};

    x.value = hs_aten_as_result(c, 0);
    return hs_aten_without_axis(
        c->b, &x,
        hs_emit(c->b, c->code ? &hs_op_log_softmax : &hs_op_softmax, &along, hs_aten_with_axis(c->b, &x)));
}

/* Normalisations. Each also gives its mean and the reciprocal of its deviation, which few models read. */

static void set_statistics(hs_pte_call *c, hs_value *mean, hs_value *variance, double epsilon)
{
    hs_builder *b = c->b;
    hs_value *deviation = hs_emit_unary(b, HS_SQRT, hs_emit_with_number(b, HS_ADD, variance, epsilon));

    hs_pte_set_output(c, 1, mean);
    hs_pte_set_output(c, 2, hs_emit_binary(b, HS_DIV, hs_emit_scalar(b, deviation->dtype, 1), deviation));
}

static void set_statistics_from(hs_pte_call *c, hs_value *x, int axis, bool keep_dims, double epsilon)
{
    const hs_reduce_listed_attrs kept = {.kind = HS_REDUCE_MEAN, .default_from = axis, .keep_dims = true},
                                 given = {
                                     .kind = HS_REDUCE_MEAN, .default_from = axis, .keep_dims = keep_dims};
    hs_builder *b = c->b;
    hs_value *wide = hs_emit_widened(b, x);
    hs_value *gaps = hs_emit_binary(b, HS_SUB, wide, hs_emit(b, &hs_op_reduce_listed, &kept, wide));

    set_statistics(c, hs_emit(b, &hs_op_reduce_listed, &given, wide),
                   hs_emit(b, &hs_op_reduce_listed, &given, hs_emit_binary(b, HS_MUL, gaps, gaps)), epsilon);
}

static hs_value *layer_norm(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const int count = hs_pte_list_length(c, 1), rank = hs_pte_declaration(c, 0).rank;
    const double epsilon = hs_pte_real(c, 4);
    hs_value *x = hs_aten_as_result(c, 0);
    hs_value *scale = hs_aten_optional_as(c, 2, x->dtype), *bias = hs_aten_optional_as(c, 3, x->dtype);

    if (count < 1 || count > rank)
        return hs_builder_fail(b, HS_INVALID, "it cannot normalise %d of %d axes", count, rank);
    set_statistics_from(c, x, -count, true, epsilon);
    /* Fusion puts these two back, once the passes before it have seen them. */
    x = hs_emit(b, &hs_op_layer_norm, &((hs_norm_attrs){-count, (float)epsilon}), x);
    x = scale ? hs_emit_binary(b, HS_MUL, x, scale) : x;
    return bias ? hs_emit_binary(b, HS_ADD, x, bias) : x;
}

/* An optional parameter with one element for each of `count` channels. */
static hs_value *per_channel(hs_pte_call *c, int arg, hs_dtype dtype, double if_none, hs_value *count)
{
    return hs_pte_is_none(c, arg) ? hs_emit_filled(c->b, dtype, if_none, count) : hs_aten_as(c, arg, dtype);
}

static hs_value *group_norm(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const double epsilon = hs_pte_real(c, 7);
    const hs_group_norm_attrs attrs = {.groups = hs_pte_int(c, 6), .epsilon = (float)epsilon};
    hs_value *x = hs_aten_as_result(c, 0), *channels = hs_emit_length(b, x, 1);
    hs_value *scale = per_channel(c, 1, x->dtype, 1, channels),
             *bias = per_channel(c, 2, x->dtype, 0, channels);
    hs_value *groups = hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){.zero_copies = true}, x,
                               hs_aten_list(b, &(hs_ints){3, {0, attrs.groups, -1}}));

    if (attrs.groups < 1)
        return hs_builder_fail(b, HS_INVALID, "the number of groups must be positive");
    set_statistics_from(c, groups, 2, false, epsilon);
    return hs_emit(b, &hs_op_group_norm, &attrs, x, scale, bias);
}

/* The rows' codes are where each overload has its epsilon. */
enum {
    BY_OWN_STATISTICS = 5,
    AT_INFERENCE,
    AS_TOLD
};

static hs_value *batch_norm(hs_pte_call *c)
{
    hs_builder *b = c->b;
    const double epsilon = hs_pte_real(c, c->code);
    hs_value *x = hs_aten_as_result(c, 0), *wide = hs_emit_widened(b, x), *p[HS_NORM_PARAMETERS];

    if (c->code == AS_TOLD && hs_pte_bool(c, 5))
        return hs_builder_fail(b, HS_UNSUPPORTED, "training is not supported: call eval() before exporting");
    if (c->code == BY_OWN_STATISTICS) {
        hs_emit_node(
            b, &(hs_node){.op = &hs_op_channel_moments, .input_count = 1, .output_count = 2, .inputs = &wide},
            &p[HS_NORM_MEAN]);
        set_statistics(c, p[HS_NORM_MEAN], p[HS_NORM_VARIANCE], epsilon);
    } else {
        hs_value *nothing = hs_emit_zeros(b, wide->dtype, &(hs_shape){1, {0}});

        p[HS_NORM_MEAN] = hs_aten_as(c, 3, wide->dtype);
        p[HS_NORM_VARIANCE] = hs_aten_as(c, 4, wide->dtype);
        set_statistics(c, nothing, nothing, epsilon);
    }
    p[HS_NORM_SCALE] = per_channel(c, 1, wide->dtype, 1, hs_emit_shape(b, p[HS_NORM_MEAN]));
    p[HS_NORM_BIAS] = per_channel(c, 2, wide->dtype, 0, hs_emit_shape(b, p[HS_NORM_MEAN]));
    return hs_emit_batch_norm(b, x, p, epsilon);
}

static const hs_pte_op ops[] = {
    {"aten::_log_softmax.out", softmax, true},
    {"aten::_native_batch_norm_legit.no_stats_out", batch_norm, BY_OWN_STATISTICS},
    {"aten::_native_batch_norm_legit.out", batch_norm, AS_TOLD, "Not in training"},
    {"aten::_native_batch_norm_legit_no_training.out", batch_norm, AT_INFERENCE},
    {"aten::_softmax.out", softmax, false},
    {"aten::addmm.out", addmm, 0},
    {"aten::bmm.out", bmm, 0},
    {"aten::linear.out", linear, 0},
    {"aten::mm.out", mm, 0},
    {"aten::native_group_norm.out", group_norm, 0},
    {"aten::native_layer_norm.out", layer_norm, 0},
    {0},
};

const hs_pte_family hs_pte_network_ops = {.title = "Layers", .ops = ops};
