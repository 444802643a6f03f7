/* raise.c - recognises linear layers, means, norms, softmax and the gated activations where an exporter has
 * written them as several simpler ops. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/compile/passes.h"
#include "engine/ops/axes.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

static const hs_node *binary(const hs_value *value, hs_binary kind)
{
    return hs_made_by(value, &hs_binary_ops[kind]);
}

static hs_value *argument_of(const hs_value *value, hs_unary kind)
{
    const hs_node *node = hs_made_by(value, &hs_unary_ops[kind]);

    return node ? node->inputs[0] : NULL;
}

/* Models write 1 / sqrt(2) and the like to five or six digits. */
static bool is_about(double value, double expected)
{
    return fabs(value - expected) <= 1e-5 * fabs(expected);
}

/* x, if `value` is x + addend. */
static hs_value *less_addend(const hs_value *value, double addend)
{
    double number;
    hs_value *x = hs_beside_number(binary(value, HS_ADD), &number);

    return x && is_about(number, addend) ? x : NULL;
}

/* x, if `value` is x * factor, or x / (1 / factor). */
static hs_value *less_factor(const hs_value *value, double factor)
{
    double number;
    hs_value *x = hs_less_number_factor(value, &number);

    return x && is_about(number, factor) ? x : NULL;
}

/* coefficient * x^x_power * gate^gate_power, however the products are nested. */
typedef struct monomial {
    const hs_value *x, *gate;
    double coefficient;
    int x_power, gate_power;
} monomial;

enum {
    DEEPEST_PRODUCT = 3
};

static bool multiply_in(monomial *m, const hs_value *value, int depth)
{
    const hs_node *product = binary(value, HS_MUL), *quotient = binary(value, HS_DIV);
    double number;

    if (value == m->x || value == m->gate) {
        (*(value == m->x ? &m->x_power : &m->gate_power))++;
        return true;
    }
    if (hs_value_number(value, &number)) {
        m->coefficient *= number;
        return true;
    }
    if (depth == DEEPEST_PRODUCT)
        return false;
    if (quotient && hs_value_number(quotient->inputs[1], &number)) {
        m->coefficient /= number;
        return multiply_in(m, quotient->inputs[0], depth + 1);
    }
    return product && multiply_in(m, product->inputs[0], depth + 1) &&
           multiply_in(m, product->inputs[1], depth + 1);
}

static bool is_monomial(const hs_value *value, const monomial *expected)
{
    monomial m = {.x = expected->x, .gate = expected->gate, .coefficient = 1, .x_power = 0, .gate_power = 0};

    return multiply_in(&m, value, 0) && m.x_power == expected->x_power &&
           m.gate_power == expected->gate_power && is_about(m.coefficient, expected->coefficient);
}

/* Each of these gives x if `gate` is the factor that turns x into its activation. */

static hs_value *gelu_gate(const hs_value *gate)
{
    return less_factor(argument_of(less_addend(gate, 1), HS_ERF), M_SQRT1_2);
}

static hs_value *gelu_tanh_gate(const hs_value *gate)
{
    const hs_node *sum =
        binary(less_factor(argument_of(less_addend(gate, 1), HS_TANH), sqrt(M_2_PI)), HS_ADD);

    for (int i = 0; sum && i < 2; i++)
        if (is_monomial(sum->inputs[1 - i], &(monomial){.x = sum->inputs[i],
                                                        .gate = NULL,
                                                        .coefficient = 0.044715,
                                                        .x_power = 3,
                                                        .gate_power = 0}))
            return sum->inputs[i];
    return NULL;
}

static hs_value *silu_gate(const hs_value *gate)
{
    return argument_of(gate, HS_SIGMOID);
}

static hs_value *argument_with(const hs_value *value, hs_unary kind, double alpha, double beta)
{
    const hs_unary_attrs *attrs = argument_of(value, kind) ? value->producer->attrs : NULL;

    return attrs && is_about(attrs->alpha, alpha) && is_about(attrs->beta, beta) ? argument_of(value, kind)
                                                                                 : NULL;
}

static hs_value *hard_sigmoid_gate(const hs_value *gate)
{
    return argument_with(gate, HS_HARD_SIGMOID, 1.0 / 6, 0.5);
}

static hs_value *relu6_gate(const hs_value *gate)
{
    return less_addend(argument_with(gate, HS_CLIP, 0, 6), 3);
}

/* activation(x) = coefficient * x * gate */
static const struct gated_form {
    hs_value *(*argument)(const hs_value *gate);
    double coefficient;
    hs_unary activation;
} gated_forms[] = {
    {gelu_gate, 0.5, HS_GELU},
    {gelu_tanh_gate, 0.5, HS_GELU_TANH},
    {silu_gate, 1, HS_SILU},
    {hard_sigmoid_gate, 1, HS_HARD_SWISH},
    {relu6_gate, 1.0 / 6, HS_HARD_SWISH},
};

/* Looks for the gate among the factors of `result`, from `factor` down. */
static hs_value *raise_activation(hs_builder *b, const hs_value *result, const hs_value *factor, int depth)
{
    for (const struct gated_form *form = gated_forms; form < gated_forms + HS_COUNT_OF(gated_forms); form++) {
        hs_value *x = form->argument(factor);

        if (x && hs_shape_equal(&x->shape, &result->shape) &&
            is_monomial(
                result,
                &(monomial){
                    .x = x, .gate = factor, .coefficient = form->coefficient, .x_power = 1, .gate_power = 1}))
            return hs_emit_unary(b, form->activation, x);
    }
    if (depth == DEEPEST_PRODUCT || (!binary(factor, HS_MUL) && !binary(factor, HS_DIV)))
        return NULL;

    hs_value *raised = raise_activation(b, result, factor->producer->inputs[0], depth + 1);

    return raised ? raised : raise_activation(b, result, factor->producer->inputs[1], depth + 1);
}

/* x, if `value` is its mean over some last axes, the first of which goes in *out_axis. */
static hs_value *trailing_mean_of(const hs_value *value, int64_t *out_axis)
{
    const hs_node *mean = hs_made_by(value, &hs_reduce_ops[HS_REDUCE_MEAN]);

    if (!mean)
        return NULL;

    const hs_ints *axes = &((const hs_reduce_attrs *)mean->attrs)->axes;

    *out_axis = axes->at[0];
    return axes->at[0] + axes->count == value->shape.rank ? mean->inputs[0] : NULL;
}

/* x, if `value` is x * x. */
static hs_value *root_of(const hs_value *value)
{
    const hs_node *product = binary(value, HS_MUL);

    return product && product->inputs[0] == product->inputs[1] ? product->inputs[0] : NULL;
}

/* x / deviation, where deviation = sqrt(mean(x * x) + epsilon), is RMS norm. It is layer norm if x is some
 * other value less its mean. */
static hs_value *raise_norm(hs_builder *b, hs_value *x, const hs_value *deviation)
{
    const hs_node *difference = binary(x, HS_SUB);
    int64_t axis = 0, mean_axis = 0;
    double epsilon;
    const hs_value *variance = hs_beside_number(binary(argument_of(deviation, HS_SQRT), HS_ADD), &epsilon);

    if (root_of(trailing_mean_of(variance, &axis)) != x || deviation->shape.rank != x->shape.rank)
        return NULL;

    const hs_norm_attrs attrs = {.axis = axis, .epsilon = (float)epsilon};

    if (difference && trailing_mean_of(difference->inputs[1], &mean_axis) == difference->inputs[0] &&
        mean_axis == axis)
        return hs_emit(b, &hs_op_layer_norm, &attrs, difference->inputs[0]);
    return hs_emit(b, &hs_op_rms_norm, &attrs, x);
}

/* x, if `value` is this reduction of it along one axis, which goes in *out_axis. */
static hs_value *reduced_from(const hs_value *value, hs_reduction kind, int64_t *out_axis)
{
    const hs_node *node = hs_made_by(value, &hs_reduce_ops[kind]);
    const hs_reduce_attrs *attrs = node ? node->attrs : NULL;

    if (!attrs || attrs->axes.count != 1)
        return NULL;
    *out_axis = attrs->axes.at[0];
    return node->inputs[0];
}

/* `op` of x, if `shifted` is x - max(x), and `total` is sum(exp(shifted)) along the same axis. */
static hs_value *softmax_of(hs_builder *b, const hs_op *op, const hs_value *shifted, const hs_value *total)
{
    const hs_node *difference = binary(shifted, HS_SUB);
    int64_t axis = 0, total_axis = 0;

    if (!difference || argument_of(reduced_from(total, HS_REDUCE_SUM, &total_axis), HS_EXP) != shifted ||
        reduced_from(difference->inputs[1], HS_REDUCE_MAX, &axis) != difference->inputs[0] ||
        axis != total_axis)
        return NULL;
    return hs_emit(b, op, &(hs_axis_attrs){axis}, difference->inputs[0]);
}

static hs_value *raise_quotient(hs_builder *b, hs_value *dividend, const hs_value *divisor)
{
    hs_value *softmax = softmax_of(b, &hs_op_softmax, argument_of(dividend, HS_EXP), divisor);

    return softmax ? softmax : raise_norm(b, dividend, divisor);
}

/* A sum, which may have been made an axis at a time, times the reciprocal of its number of terms. */
static hs_value *raise_mean(hs_builder *b, const hs_value *result)
{
    double factor;
    hs_value *x = hs_less_number_factor(result, &factor);
    const hs_node *sum = hs_made_by(x, &hs_reduce_ops[HS_REDUCE_SUM]);
    unsigned axes = 0;

    if (!sum || !hs_shape_equal(&x->shape, &result->shape))
        return NULL;
    for (; sum; sum = hs_made_by(x, sum->op)) {
        const hs_ints *own = &((const hs_reduce_attrs *)sum->attrs)->axes;

        for (int i = 0; i < own->count; i++)
            axes |= HS_BIT(own->at[i]);
        x = sum->inputs[0];
        if (fabs(factor * (double)hs_shape_count(&x->shape) / (double)hs_shape_count(&result->shape) - 1) <=
            FLT_EPSILON)
            return hs_emit_reduce(b, HS_REDUCE_MEAN, x, axes);
    }
    return NULL;
}

static bool is_number(const hs_value *value, double expected)
{
    double number;

    return hs_value_number(value, &number) && number == expected;
}

static bool is_all_zero(hs_builder *b, const hs_value *value)
{
    const char *bytes = NULL;

    if (hs_made_by(value, &hs_op_expand))
        value = value->producer->inputs[0];
    return value->constant &&
           hs_builder_check(b, hs_constant_read(value->constant, (const void **)&bytes, b->err)) &&
           bytes[0] == 0 && memcmp(bytes, bytes + 1, hs_value_bytes(value) - 1) == 0;
}

/* What `keeps` tells of the rows of a softmax: that they are not NaN, or that any score is not minus
 * infinity. */
static hs_softmax_guard guard_of(const hs_value *keeps, const hs_node *softmax)
{
    const hs_node *equal = binary(keeps, HS_EQUAL), *any = hs_made_by(keeps, &hs_reduce_ops[HS_REDUCE_MAX]);
    const hs_ints last_axis = {1, {softmax->inputs[0]->shape.rank - 1}};

    if (equal && equal->inputs[0] == softmax->outputs[0] && equal->inputs[1] == softmax->outputs[0])
        return HS_ZERO_IF_NAN;

    const hs_node *negation = any ? binary(any->inputs[0], HS_XOR) : NULL;

    equal = negation && is_number(negation->inputs[1], true) ? binary(negation->inputs[0], HS_EQUAL) : NULL;
    if (equal && equal->inputs[0] == softmax->inputs[0] && is_number(equal->inputs[1], -INFINITY) &&
        hs_ints_equal(&((const hs_reduce_attrs *)any->attrs)->axes, &last_axis))
        return HS_ZERO_IF_MASKED;
    return HS_UNGUARDED;
}

static hs_value *raise_safe_softmax(hs_builder *b, const hs_node *where)
{
    const hs_node *softmax = hs_made_by(where->inputs[1], &hs_op_softmax);
    const hs_shape *shape = &where->outputs[0]->shape;

    if (!softmax || !hs_shape_equal(&softmax->inputs[0]->shape, shape) ||
        hs_axis(((const hs_axis_attrs *)softmax->attrs)->axis, shape->rank) != shape->rank - 1)
        return NULL;

    const hs_safe_softmax_attrs attrs = {.axis = -1, .guard = guard_of(where->inputs[0], softmax)};

    return attrs.guard && is_all_zero(b, where->inputs[2])
               ? hs_emit(b, &hs_op_safe_softmax, &attrs, softmax->inputs[0])
               : NULL;
}

/* `operand` with the leading axes of `result`, but for the last `own_axes`. */
static hs_value *regroup(hs_builder *b, hs_value *operand, hs_shape result, int own_axes)
{
    for (int back = 1; back <= own_axes; back++)
        result.dims[result.rank - back] = operand->shape.dims[operand->shape.rank - back];
    return hs_emit_reshape(b, operand, &result);
}

/* PyTorch flattens the leading axes around a product. With them back, what follows it can be fused. */
static hs_value *raise_product(hs_builder *b, const hs_node *reshape)
{
    const hs_node *integers = hs_made_by(reshape->inputs[0], &hs_op_integer_matmul);
    const hs_node *product = integers && integers->inputs[1]->shape.rank == 2
                                 ? integers
                                 : hs_made_by(reshape->inputs[0], &hs_op_matmul);
    const hs_shape *from = &reshape->inputs[0]->shape, *to = &reshape->outputs[0]->shape;

    if (!product || !hs_has_one_user(reshape->inputs[0]) || hs_input(product, HS_RESIDUAL_INPUT) ||
        to->rank < 2 || product->inputs[0]->shape.rank != from->rank || product->inputs[1]->shape.rank < 2 ||
        from->rank < 2 || to->dims[to->rank - 1] != from->dims[from->rank - 1])
        return NULL;

    hs_value *left = product->inputs[0], *right = product->inputs[1];
    const size_t batch = hs_span(from, 0, from->rank - 2);

    if (right->shape.rank == 2)
        return hs_emit_changed(b, product, product->attrs, 0, regroup(b, left, *to, 1));
    if (to->dims[to->rank - 2] != from->dims[from->rank - 2] ||
        hs_span(&left->shape, 0, from->rank - 2) != batch ||
        hs_span(&right->shape, 0, right->shape.rank - 2) != batch)
        return NULL;
    b->name = product->name;
    return hs_emit(b, product->op, product->attrs, regroup(b, left, *to, 2), regroup(b, right, *to, 2),
                   hs_input(product, HS_BIAS_INPUT));
}

/* Before opset 13, ONNX flattens the leading axes around a softmax. */
static hs_value *raise_softmax(hs_builder *b, const hs_node *reshape)
{
    const hs_node *softmax = reshape->inputs[0]->producer;
    const hs_shape *from = &reshape->inputs[0]->shape, *to = &reshape->outputs[0]->shape;

    if (!hs_has_one_user(reshape->inputs[0]) || !hs_made_by(softmax->inputs[0], &hs_op_reshape) ||
        to->rank == 0 ||
        hs_axis(((const hs_axis_attrs *)softmax->attrs)->axis, from->rank) != from->rank - 1 ||
        to->dims[to->rank - 1] != from->dims[from->rank - 1])
        return NULL;
    return hs_emit_changed(b, softmax, &(hs_axis_attrs){to->rank - 1}, 0,
                           hs_emit_reshape(b, softmax->inputs[0], to));
}

/* `value` less its leading axes, which have size 1, down to `rank`. The ops that made it do without them too.
 */
static hs_value *squeezed(hs_builder *b, hs_value *value, int rank, int depth)
{
    const hs_node *node = value->producer;

    if (value->shape.rank <= rank)
        return value;
    /* The scores' other users are the ops that a softmax has just been raised from. */
    if (node && hs_is_binary(node->op) && (depth == 0 || hs_has_one_user(value)) && depth < DEEPEST_PRODUCT)
        return hs_emit(b, node->op, NULL, squeezed(b, node->inputs[0], rank, depth + 1),
                       squeezed(b, node->inputs[1], rank, depth + 1));

    const hs_shape shape = hs_shape_without(&value->shape, HS_BIT(value->shape.rank - rank) - 1);
    hs_value *view = hs_emit_reshape(b, value, &shape);
    hs_value *product = hs_made_by(view, &hs_op_reshape) ? raise_product(b, view->producer) : NULL;

    return product ? product : view;
}

/* Attention for TOSA drops a batch of one between its softmax and its last product. The whole of it then does
 * without that axis, so that it can be fused. */
static hs_value *squeeze_scores(hs_builder *b, const hs_node *reshape)
{
    const hs_node *softmax = reshape->inputs[0]->producer;
    const hs_shape *from = &reshape->inputs[0]->shape, *to = &reshape->outputs[0]->shape;
    const int dropped = from->rank - to->rank;

    if (dropped < 1 || to->rank < 2 || !hs_has_one_user(reshape->inputs[0]) ||
        hs_span(from, 0, dropped) != 1 ||
        memcmp(from->dims + dropped, to->dims, (size_t)to->rank * sizeof *to->dims) != 0 ||
        hs_axis(((const hs_axis_attrs *)softmax->attrs)->axis, from->rank) != from->rank - 1)
        return NULL;

    const hs_safe_softmax_attrs attrs = {.axis = -1,
                                         .guard = hs_softmax_guard_of(softmax->op, softmax->attrs)};

    return hs_emit_changed(b, softmax, &attrs, 0, squeezed(b, softmax->inputs[0], to->rank, 0));
}

static hs_value *raise_reshape(hs_builder *b, const hs_node *reshape)
{
    const bool is_plain = hs_made_by(reshape->inputs[0], &hs_op_softmax);

    if (!is_plain && !hs_made_by(reshape->inputs[0], &hs_op_safe_softmax))
        return raise_product(b, reshape);

    hs_value *raised = is_plain ? raise_softmax(b, reshape) : NULL;

    return raised ? raised : squeeze_scores(b, reshape);
}

hs_value *hs_raise_rule(hs_builder *b, const hs_node *node)
{
    const hs_value *result = node->outputs[0];
    hs_value *raised = NULL;

    if (result->dtype != HS_F32)
        return NULL;
    if (node->op == &hs_op_where)
        return raise_safe_softmax(b, node);
    if (node->op == &hs_op_reshape)
        return raise_reshape(b, node);
    if (binary(result, HS_DIV))
        raised = raise_quotient(b, node->inputs[0], node->inputs[1]);
    if (binary(result, HS_SUB))
        raised = softmax_of(b, &hs_op_log_softmax, node->inputs[0], argument_of(node->inputs[1], HS_LOG));
    for (int i = 0; i < 2 && !raised && binary(result, HS_MUL); i++) {
        const hs_node *inverse = binary(node->inputs[i], HS_DIV);
        double one;

        if (inverse && hs_value_number(inverse->inputs[0], &one) && one == 1 &&
            node->inputs[i]->shape.rank == inverse->inputs[1]->shape.rank)
            raised = raise_quotient(b, node->inputs[1 - i], inverse->inputs[1]);
    }
    raised = raised ? raised : raise_mean(b, result);
    return raised ? raised : raise_activation(b, result, result, 0);
}
