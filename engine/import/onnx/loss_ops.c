/* loss_ops.c - ONNX's losses. Scores are [batch, classes, ...], and targets lack the axis of classes. */
#include "engine/import/onnx/node.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"

static hs_value *total(hs_builder *b, hs_value *x)
{
    return hs_emit(b, &hs_op_reduce_listed, &(hs_reduce_listed_attrs){.kind = HS_REDUCE_SUM}, x);
}

static hs_value *counted_targets(hs_onnx_node *n, hs_value *targets)
{
    int64_t ignored = hs_onnx_int(n, "ignore_index", 0);

    if (!hs_onnx_attr(n, "ignore_index").data)
        return hs_emit_filled(n->b, HS_BOOL, true, hs_emit_shape(n->b, targets));
    return hs_emit_not(n->b,
                       hs_emit_binary(n->b, HS_EQUAL, targets,
                                      hs_emit_tensor(n->b, &(hs_tensor){.dtype = HS_I64, .data = &ignored})));
}

static hs_value *emit_loss(hs_onnx_node *n, hs_value *log_chances)
{
    enum {
        MEAN,
        SUM,
        NONE
    };
    hs_builder *b = n->b;
    const int reduction = hs_onnx_choice(n, "reduction", (const char *[]){"mean", "sum", "none", NULL});
    hs_value *class_axis = hs_emit_ints(b, &(int64_t){1}, 1), *targets = hs_emit_cast(b, n->in[1], HS_I64);
    hs_value *counts = counted_targets(n, targets), *classes = hs_emit_masked(b, counts, targets);
    hs_value *weights = n->in[2] ? hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, n->in[2], classes)
                                 : hs_emit_scalar(b, log_chances->dtype, 1);
    hs_value *loss = hs_emit(b, &hs_op_gather_elements, &(hs_axis_attrs){1}, log_chances,
                             hs_emit(b, &hs_op_unsqueeze, NULL, classes, class_axis));

    loss = hs_emit_unary(b, HS_NEG, hs_emit(b, &hs_op_squeeze, NULL, loss, class_axis));
    loss = hs_emit_masked(b, counts, hs_emit_binary(b, HS_MUL, loss, weights));
    if (reduction != MEAN)
        return reduction == SUM ? total(b, loss) : loss;
    return hs_emit_binary(b, HS_DIV, total(b, loss), total(b, hs_emit_masked(b, counts, weights)));
}

static hs_value *likelihood_loss(hs_onnx_node *n)
{
    return emit_loss(n, n->in[0]);
}

static hs_value *cross_entropy_loss(hs_onnx_node *n)
{
    hs_value *log_chances = hs_emit(n->b, &hs_op_log_softmax, &(hs_axis_attrs){1}, n->in[0]);

    if (n->output_count > 1)
        n->out[1] = log_chances;
    return emit_loss(n, log_chances);
}

static const hs_onnx_op ops[] = {
    {"NegativeLogLikelihoodLoss", likelihood_loss, 2, 3, 0},
    {"SoftmaxCrossEntropyLoss", cross_entropy_loss, 2, 3, 0},
    {0},
};

const hs_onnx_family hs_onnx_loss_ops = {.title = "Losses", .domain = "", .ops = ops};
