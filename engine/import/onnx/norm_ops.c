/* norm_ops.c - ONNX's normalisations. */
#include "engine/import/onnx/node.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"

static float epsilon_of(const hs_onnx_node *n)
{
    return hs_onnx_float(n, "epsilon", 1e-5f);
}

static hs_value *shaped_like(hs_builder *b, hs_value *x, hs_value *like)
{
    return hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){0}, x, hs_emit_shape(b, like));
}

/* Gives the batch's own mean and variance, and the updated running ones as outputs 1 and 2. Before
 * opset 14, outputs 3 and 4 are its own mean and, as ONNX Runtime has it, the inverse of its deviation. */
static void emit_training(hs_onnx_node *n, hs_value *x, hs_value **moments)
{
    hs_builder *b = n->b;
    const float momentum = hs_onnx_float(n, "momentum", 0.9f);

    x = hs_emit_widened(b, x);
    hs_emit_node(b,
                 &(hs_node){.op = &hs_op_channel_moments, .inputs = &x, .input_count = 1, .output_count = 2},
                 moments);
    for (int i = 0; i < 2 && 1 + i < n->output_count; i++) {
        hs_value *running = n->in[3 + i];
        hs_value *old = hs_emit_with_number(b, HS_MUL, hs_emit_cast(b, running, x->dtype), momentum);
        hs_value *new = hs_emit_with_number(b, HS_MUL, shaped_like(b, moments[i], running), 1.0 - momentum);

        n->out[1 + i] = hs_emit_cast(b, hs_emit_binary(b, HS_ADD, old, new), running->dtype);
    }
    if (n->opset < 14 && n->output_count > 3) {
        hs_value *saved[] = {moments[0], hs_emit_inverse_deviation(b, moments[1], epsilon_of(n))};

        for (int i = 0; i < 2; i++)
            hs_onnx_set_output(n, 3 + i,
                               hs_emit_cast(b, shaped_like(b, saved[i], n->in[3]), n->in[3]->dtype));
    }
}

static hs_value *batch_norm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_dtype wide = n->in[0]->dtype == HS_F64 ? HS_F64 : HS_F32;
    /* Then every position after the batch's axis counts as a channel. */
    const bool flattens = n->opset < 9 && !hs_onnx_int(n, "spatial", 1);
    hs_value *x = flattens ? hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){1}, n->in[0]) : n->in[0];
    hs_value *p[HS_NORM_PARAMETERS];

    for (int i = 0; i < HS_NORM_PARAMETERS; i++)
        p[i] = hs_emit_cast(b, flattens ? hs_emit_flat(b, n->in[1 + i]) : n->in[1 + i], wide);
    if (n->opset < 14 ? n->output_count > 1 : hs_onnx_int(n, "training_mode", 0))
        emit_training(n, x, &p[HS_NORM_MEAN]);
    x = hs_emit_batch_norm(b, x, p, epsilon_of(n));
    return flattens ? shaped_like(b, x, n->in[0]) : x;
}

static hs_value *layer_norm(hs_onnx_node *n)
{
    const hs_norm_attrs attrs = {.axis = hs_onnx_int(n, "axis", -1), .epsilon = epsilon_of(n)};
    /* The scale and bias may broadcast in any way. In the usual case, fusion puts them back. */
    hs_value *y = hs_emit_binary(n->b, HS_MUL, hs_emit(n->b, &hs_op_layer_norm, &attrs, n->in[0]), n->in[1]);

    if (n->output_count > 1) {
        const hs_norm_statistics statistics =
            hs_emit_norm_statistics(n->b, &hs_op_layer_norm, &attrs, n->in[0]);

        hs_onnx_set_output(n, 1, statistics.mean);
        hs_onnx_set_output(n, 2, statistics.inverse_deviation);
    }
    return n->in[2] ? hs_emit_binary(n->b, HS_ADD, y, n->in[2]) : y;
}

static hs_value *rms_norm(hs_onnx_node *n)
{
    const hs_norm_attrs attrs = {.axis = hs_onnx_int(n, "axis", -1), .epsilon = epsilon_of(n)};
    hs_value *y = hs_emit(n->b, &hs_op_rms_norm, &attrs, n->in[0]);

    /* Only SimplifiedLayerNormalization has it. */
    if (n->output_count > 1)
        n->out[1] = hs_emit_norm_statistics(n->b, &hs_op_rms_norm, &attrs, n->in[0]).inverse_deviation;
    return hs_emit_binary(n->b, HS_MUL, hs_emit_cast(n->b, y, n->in[1]->dtype), n->in[1]);
}

static hs_value *instance_norm(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_group_norm, &(hs_group_norm_attrs){.epsilon = epsilon_of(n)}, n->in, 3);
}

static hs_value *group_norm(hs_onnx_node *n)
{
    const hs_group_norm_attrs attrs = {.groups = hs_onnx_required_int(n, "num_groups"),
                                       .epsilon = epsilon_of(n),
                                       .affine_by_group = n->opset < 21};

    if (attrs.groups < 1)
        return hs_builder_fail(n->b, HS_INVALID, "num_groups must be positive");
    return hs_emit_list(n->b, &hs_op_group_norm, &attrs, n->in, 3);
}

static hs_value *local_norm(hs_onnx_node *n)
{
    const hs_local_norm_attrs attrs = {.size = hs_onnx_required_int(n, "size"),
                                       .alpha = hs_onnx_float(n, "alpha", 1e-4f),
                                       .beta = hs_onnx_float(n, "beta", 0.75f),
                                       .bias = hs_onnx_float(n, "bias", 1)};

    return hs_emit(n->b, &hs_op_local_norm, &attrs, n->in[0]);
}

/* With no axes listed, over all. */
static hs_value *reduced(hs_builder *b, hs_reduction kind, hs_value *x, const hs_ints *axes)
{
    const hs_reduce_listed_attrs attrs = {.kind = kind, .keep_dims = true};

    return hs_emit(b, &hs_op_reduce_listed, &attrs, x, hs_emit_ints(b, axes->at, axes->count));
}

static hs_value *lp_norm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const int64_t p = hs_onnx_int(n, "p", 2);
    const hs_ints axis = {1, {hs_onnx_int(n, "axis", -1)}};
    hs_value *x = hs_emit_widened(b, n->in[0]);

    if (p != 1 && p != 2)
        return hs_builder_fail(b, HS_INVALID, "attribute \"p\" must be 1 or 2");

    hs_value *norm =
        p == 1 ? reduced(b, HS_REDUCE_SUM, hs_emit_unary(b, HS_ABS, x), &axis)
               : hs_emit_unary(b, HS_SQRT, reduced(b, HS_REDUCE_SUM, hs_emit_binary(b, HS_MUL, x, x), &axis));

    /* Zeros stay zeros. */
    norm = hs_emit_where(b, hs_emit_with_number(b, HS_EQUAL, norm, 0), hs_emit_scalar(b, x->dtype, 1), norm);
    return hs_emit_cast(b, hs_emit_binary(b, HS_DIV, x, norm), n->in[0]->dtype);
}

static hs_value *mean_variance_norm(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_ints axes = hs_onnx_attr(n, "axes").data ? hs_onnx_ints(n, "axes") : (hs_ints){3, {0, 2, 3}};
    hs_value *x = hs_emit_widened(b, n->in[0]);

    /* The second round takes off what the first mean lost to rounding. */
    for (int round = 0; round < 2; round++)
        x = hs_emit_binary(b, HS_SUB, x, reduced(b, HS_REDUCE_MEAN, x, &axes));

    hs_value *deviation =
        hs_emit_unary(b, HS_SQRT, reduced(b, HS_REDUCE_MEAN, hs_emit_binary(b, HS_MUL, x, x), &axes));

    deviation = hs_emit_with_number(b, HS_ADD, deviation, hs_onnx_float(n, "epsilon", 1e-9f));
    return hs_emit_cast(b, hs_emit_binary(b, HS_DIV, x, deviation), n->in[0]->dtype);
}

static const hs_onnx_op ops[] = {
    {"BatchNormalization", batch_norm, 5, 5, 0},
    {"GroupNormalization", group_norm, 3, 3, 0},
    {"InstanceNormalization", instance_norm, 3, 3, 0},
    {"LRN", local_norm, 1, 1, 0},
    {"LayerNormalization", layer_norm, 2, 3, 0},
    {"LpNormalization", lp_norm, 1, 1, 0},
    {"MeanVarianceNormalization", mean_variance_norm, 1, 1, 0},
    {"RMSNormalization", rms_norm, 2, 2, 0},
    {0},
};

const hs_onnx_family hs_onnx_norm_ops = {.title = "Normalisation", .domain = "", .ops = ops};
