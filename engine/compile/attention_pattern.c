#include "engine/compile/attention_pattern.h"

#include "engine/compile/rewrite.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"

/* The node that made `value`, if it is `op` and nothing else needs its result. */
static const hs_node *private_result(const hs_value *value, const hs_op *op)
{
    return value && hs_has_one_user(value) ? hs_made_by(value, op) : NULL;
}

static bool is_product(const hs_node *node)
{
    return node && node->op == &hs_op_matmul && node->inputs[0]->shape.rank >= 2 &&
           node->inputs[1]->shape.rank >= 2 &&
           ((const hs_matmul_attrs *)node->attrs)->activation.kind == HS_NO_ACTIVATION;
}

/* `bias` may be NULL. */
static bool add_bias(hs_attention_pattern *found, hs_value *bias)
{
    for (int i = 0; i < HS_MOST_ATTENTION_BIASES && bias; i++) {
        if (!found->biases[i]) {
            found->biases[i] = bias;
            return true;
        }
    }
    return !bias;
}

/* Whether `scores` is a product, or that times a number. */
static bool find_product(const hs_value *scores, hs_attention_pattern *found)
{
    double scale = 1;
    const hs_value *unscaled = hs_has_one_user(scores) ? hs_less_number_factor(scores, &scale) : NULL;
    const hs_node *product = private_result(unscaled ? unscaled : scores, &hs_op_matmul);

    if (!is_product(product) || (unscaled && product->input_count > 2))
        return false;
    found->product = product;
    found->attrs.scale = (float)scale;
    if (unscaled)
        found->between[found->between_count++] = unscaled;
    /* The fuse pass may have given it biases already. */
    return add_bias(found, hs_input(product, HS_BIAS_INPUT)) &&
           add_bias(found, hs_input(product, HS_RESIDUAL_INPUT));
}

/* Whether `scores` is such a product, followed by at most `most_sums` additions. */
static bool find_scores(const hs_value *scores, int most_sums, hs_attention_pattern *found)
{
    const hs_node *sum = most_sums > 0 ? private_result(scores, &hs_binary_ops[HS_ADD]) : NULL;

    found->between[found->between_count++] = scores;
    if (!sum)
        return find_product(scores, found);
    for (int i = 0; i < 2; i++) {
        hs_attention_pattern tried = *found;

        if (find_scores(sum->inputs[i], most_sums - 1, &tried) && add_bias(&tried, sum->inputs[1 - i])) {
            *found = tried;
            return true;
        }
    }
    return false;
}

/* What `value` was before a reshape that only gave it leading axes of size 1. */
static const hs_value *before_unsqueeze(const hs_value *value)
{
    const hs_node *reshape = private_result(value, &hs_op_reshape);
    const int added = reshape ? value->shape.rank - reshape->inputs[0]->shape.rank : 0;

    if (added <= 0)
        return value;

    const hs_shape rest = hs_shape_without(&value->shape, HS_BIT(added) - 1);

    return hs_shape_equal(&rest, &reshape->inputs[0]->shape) ? reshape->inputs[0] : value;
}

bool hs_find_attention(const hs_node *weighting, hs_attention_pattern *out)
{
    if (!is_product(weighting) || weighting->input_count > 2)
        return false;

    const hs_value *weights = before_unsqueeze(weighting->inputs[0]);
    const hs_node *softmax = private_result(weights, &hs_op_softmax);

    softmax = softmax ? softmax : private_result(weights, &hs_op_safe_softmax);
    if (!softmax)
        return false;

    const hs_value *scores = softmax->inputs[0];
    const int rank = scores->shape.rank;

    *out = (hs_attention_pattern){.attrs.guard = hs_softmax_guard_of(softmax->op, softmax->attrs),
                                  .between = {weighting->inputs[0], weights},
                                  .between_count = weights == weighting->inputs[0] ? 1 : 2};
    return find_scores(scores, HS_MOST_ATTENTION_BIASES, out) &&
           hs_shape_equal(&out->product->outputs[0]->shape, &scores->shape) &&
           hs_axis(((const hs_axis_attrs *)softmax->attrs)->axis, rank) == rank - 1;
}
