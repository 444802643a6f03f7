#include "engine/compile/attention_pattern.h"

#include "engine/compile/rewrite.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"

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

/* Whether `scores` is a product, or that times a number. */
static bool find_product(const hs_value *scores, hs_attention_pattern *found)
{
    double scale = 1;
    const hs_value *unscaled = hs_has_one_user(scores) ? hs_less_number_factor(scores, &scale) : NULL;
    const hs_node *product = private_result(unscaled ? unscaled : scores, &hs_op_matmul);

    /* The fuse pass may have given it the bias already. */
    if (!is_product(product) || product->input_count > (unscaled || found->bias ? 2 : HS_EPILOGUE_INPUTS) ||
        (hs_input(product, HS_BIAS_INPUT) && hs_input(product, HS_RESIDUAL_INPUT)))
        return false;
    if (product->input_count > 2)
        found->bias = hs_input(product, hs_input(product, HS_BIAS_INPUT) ? HS_BIAS_INPUT : HS_RESIDUAL_INPUT);
    found->product = product;
    found->attrs.scale = (float)scale;
    found->between[found->between_count++] = scores;
    if (unscaled)
        found->between[found->between_count++] = unscaled;
    return true;
}

bool hs_find_attention(const hs_node *weighting, hs_attention_pattern *out)
{
    if (!is_product(weighting) || weighting->input_count > 2 ||
        ((const hs_matmul_attrs *)weighting->attrs)->transpose_b)
        return false;

    const hs_node *softmax = private_result(weighting->inputs[0], &hs_op_softmax);

    softmax = softmax ? softmax : private_result(weighting->inputs[0], &hs_op_safe_softmax);
    if (!softmax)
        return false;

    const hs_value *scores = softmax->inputs[0];
    const hs_node *sum = private_result(scores, &hs_binary_ops[HS_ADD]);
    const int rank = scores->shape.rank;

    *out = (hs_attention_pattern){.attrs.guard = hs_softmax_guard_of(softmax->op, softmax->attrs),
                                  .between = {softmax->outputs[0], scores},
                                  .between_count = sum ? 2 : 1};
    for (int i = 0; i < (sum ? 2 : 1) && !out->product; i++) {
        out->bias = sum ? sum->inputs[1 - i] : NULL;
        find_product(sum ? sum->inputs[i] : scores, out);
    }
    return out->product && hs_shape_equal(&out->product->outputs[0]->shape, &scores->shape) &&
           hs_axis(((const hs_axis_attrs *)softmax->attrs)->axis, rank) == rank - 1;
}
