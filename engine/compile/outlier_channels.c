/* A transformer keeps a few huge channels in the stream between its layers, and its norms have large gains
 * for them. Inside a feed-forward block, the few units that write to those channels have large weights. */
#include "engine/compile/outlier_channels.h"

#include <stdlib.h>

#include "engine/compile/grid.h"
#include "engine/ops/ragged.h"

enum {
    SPLIT_CHANNELS = 4,
    LEAST_CHANNELS = 256, /* so that the copies add little work */
};

static bool is_vector_of(const hs_value *value, size_t count)
{
    return value && value->constant && value->dtype == HS_F32 && value->shape.rank > 0 &&
           hs_shape_count(&value->shape) == count &&
           (size_t)value->shape.dims[value->shape.rank - 1] == count;
}

/* The gains of a norm, which a file may have as a Mul of their own; or NULL. */
static const hs_value *gains_of(const hs_node *node, size_t count)
{
    const bool multiplies = node->op == &hs_binary_ops[HS_MUL];

    if (multiplies && is_vector_of(node->inputs[0], count))
        return node->inputs[0];
    if (!multiplies && node->op != &hs_op_layer_norm && node->op != &hs_op_rms_norm &&
        node->op != &hs_op_ragged_layer_norm)
        return NULL;
    return is_vector_of(hs_input(node, 1), count) ? node->inputs[1] : NULL;
}

static const hs_node *norm_before(const hs_value *x, size_t count)
{
    const int farthest = 6;

    for (int step = 0; step < farthest && x->producer; step++) {
        const hs_node *node = x->producer;
        const bool shifts =
            node->op == &hs_binary_ops[HS_ADD] && (node->inputs[0]->constant || node->inputs[1]->constant);

        if (gains_of(node, count))
            return node;
        if (!shifts && !hs_only_moves(node->op))
            break;
        x = node->inputs[shifts && node->inputs[0]->constant];
    }
    return NULL;
}

/* Adds the squares of the gains, with a mean of 1. */
static void add_gains(hs_builder *b, const hs_value *gains, size_t count, double *scores)
{
    const float *data;
    double total = 0;

    if (!hs_builder_check(b, hs_constant_read(gains->constant, (const void **)&data, b->err)))
        return;
    for (size_t i = 0; i < count; i++)
        total += (double)data[i] * data[i];
    for (size_t i = 0; i < count && total > 0; i++)
        scores[i] += (double)data[i] * data[i] * (double)count / total;
}

/* One norm's gains are too noisy to go by, so those before it count too. */
static void score_by_norms(hs_builder *b, const hs_node *norm, size_t count, double *scores)
{
    const int most_norms = 12, most_nodes = 2000;
    const hs_graph *graph = b->graph;
    int norms = 0;

    for (int i = graph->node_count - 1; i >= HS_MAX(graph->node_count - most_nodes, 0) && norms < most_norms;
         i--) {
        const hs_value *gains =
            norms > 0 || graph->nodes[i] == norm ? gains_of(graph->nodes[i], count) : NULL;

        if (gains)
            add_gains(b, gains, count, scores);
        norms += gains != NULL;
    }
}

static void score_by_weights(hs_builder *b, const hs_value *weights, int axis, double *scores)
{
    const float *weight;

    if (!hs_builder_check(b, hs_constant_read(weights->constant, (const void **)&weight, b->err)))
        return;
    for (int64_t row = 0; row < weights->shape.dims[0]; row++)
        for (int64_t column = 0; column < weights->shape.dims[1]; column++, weight++)
            scores[axis == 0 ? column : row] += (double)*weight * *weight;
}

/* The channels with the highest scores, if the very highest is `least` times the mean. */
static hs_ints highest(double *scores, size_t count, double least)
{
    hs_ints found = {0};
    double total = 0;

    for (size_t i = 0; i < count; i++)
        total += scores[i];
    for (int round = 0; round < SPLIT_CHANNELS; round++) {
        size_t best = 0;

        for (size_t i = 1; i < count; i++)
            best = scores[i] > scores[best] ? i : best;
        if (round == 0 && !(scores[best] * (double)count > least * total))
            return found;
        scores[best] = -1;
    }
    for (size_t i = 0; i < count; i++)
        if (scores[i] < 0)
            found.at[found.count++] = (int64_t)i;
    return found;
}

hs_split_attrs hs_find_outlier_channels(hs_builder *b, const hs_value *x, const hs_value *weights, int axis)
{
    const size_t count = (size_t)weights->shape.dims[1 - axis];
    hs_split_attrs attrs = {.axis = axis};

    if (count < LEAST_CHANNELS || count + (size_t)SPLIT_CHANNELS * HS_SPLIT_COPIES > HS_MOST_INTEGER_TERMS)
        return attrs;

    const hs_node *norm = norm_before(x, count);
    double *scores = calloc(count, sizeof *scores);

    if (!scores) {
        hs_builder_out_of_memory(b);
        return attrs;
    }
    if (norm)
        score_by_norms(b, norm, count, scores);
    else
        score_by_weights(b, weights, axis, scores);
    attrs.channels = highest(scores, count, norm ? 1.5 : 3);
    /* After a norm only the input is large. Otherwise it and the weights are, and each is halved. */
    attrs.divisor = norm ? HS_SPLIT_COPIES : 2;
    free(scores);
    return attrs;
}
