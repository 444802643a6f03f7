#include "delegates/dnnl/problem.h"

#include <math.h>
#include <string.h>

static void make_dense(hs_dnnl_operand *operand)
{
    dnnl_dim_t stride = 1;

    for (int axis = operand->rank - 1; axis >= 0; axis--) {
        operand->strides[axis] = stride;
        stride *= operand->dims[axis];
    }
}

/* Moves an axis, and its stride with it. */
static void move_axis(hs_dnnl_operand *operand, int from, int to)
{
    const dnnl_dim_t dim = operand->dims[from], stride = operand->strides[from];

    for (int step = to > from ? 1 : -1; from != to; from += step) {
        operand->dims[from] = operand->dims[from + step];
        operand->strides[from] = operand->strides[from + step];
    }
    operand->dims[to] = dim;
    operand->strides[to] = stride;
}

/* For an operand that is still dense. */
static void insert_axis(hs_dnnl_operand *operand, int axis, dnnl_dim_t dim)
{
    operand->dims[operand->rank++] = dim;
    move_axis(operand, operand->rank - 1, axis);
    make_dense(operand);
}

static hs_status read_operands(const hs_host *host, const hs_node *node, hs_dnnl_problem *out,
                               hs_error *why_not)
{
    for (int i = 0; i < HS_DNNL_OPERANDS; i++) {
        hs_dnnl_operand *operand = &out->operands[i];
        int64_t count = 1;

        operand->value = i == HS_DNNL_RESULT ? host->output(node, 0) : host->input(node, i);
        if (!operand->value)
            continue;
        if (host->dtype(operand->value) != HS_F32)
            return host->report(why_not, HS_UNSUPPORTED, "it takes only FP32");
        operand->rank = host->shape(operand->value)->rank;
        for (int axis = 0; axis < operand->rank; axis++) {
            operand->dims[axis] = host->shape(operand->value)->dims[axis];
            count *= operand->dims[axis];
        }
        /* Its generated code keeps byte offsets in 32 bits. */
        if (count == 0 || count > INT32_MAX / (int64_t)sizeof(float))
            return host->report(why_not, HS_UNSUPPORTED, "a tensor is %s",
                                count == 0 ? "empty" : "over 2 GiB");
        make_dense(operand);
    }
    return HS_OK;
}

static hs_status read_activation(const hs_host *host, const hs_node *node, hs_dnnl_problem *out,
                                 hs_error *why_not)
{
    const char *name = host->text_attr(node, "activation");
    const float alpha = host->float_attr(node, "alpha"), beta = host->float_attr(node, "beta");
    const struct {
        const char *name;
        hs_dnnl_activation activation;
        hs_dnnl_clamp clamp;
    } known[] = {
        {"None"},
        {"Relu", .clamp = {.is_on = true, .low = 0, .high = INFINITY}},
        {"LeakyRelu", {.algorithm = dnnl_eltwise_relu, .alpha = alpha, .beta = 0}},
        {"Clip", .clamp = {.is_on = true, .low = alpha, .high = beta}},
        {"Elu", {.algorithm = dnnl_eltwise_elu, .alpha = alpha, .beta = 0}},
        {"Sigmoid", {.algorithm = dnnl_eltwise_logistic, .alpha = 0, .beta = 0}},
        {"Tanh", {.algorithm = dnnl_eltwise_tanh, .alpha = 0, .beta = 0}},
        {"Silu", {.algorithm = dnnl_eltwise_swish, .alpha = 1, .beta = 0}},
        {"Mish", {.algorithm = dnnl_eltwise_mish, .alpha = 0, .beta = 0}},
        {"Gelu", {.algorithm = dnnl_eltwise_gelu_erf, .alpha = 0, .beta = 0}},
        {"GeluTanh", {.algorithm = dnnl_eltwise_gelu_tanh, .alpha = 0, .beta = 0}},
        {"HardSwish", {.algorithm = dnnl_eltwise_hardswish, .alpha = 1.0f / 6, .beta = 0.5f}},
        {"HardSigmoid",
         {.algorithm = dnnl_eltwise_linear, .alpha = alpha, .beta = beta},
         {.is_on = true, .low = 0, .high = 1}},
    };

    /* oneDNN would run it as its Relu. */
    if (strcmp(name, "LeakyRelu") == 0 && alpha == 0)
        return host->report(why_not, HS_UNSUPPORTED, "it cannot fuse a LeakyRelu with no slope");
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(name, known[i].name) == 0) {
            out->activation = known[i].activation;
            out->clamp = known[i].clamp;
            return HS_OK;
        }
    }
    return host->report(why_not, HS_UNSUPPORTED, "it cannot fuse %s", name);
}

static void read_window(const hs_host *host, const hs_node *node, hs_dnnl_problem *out)
{
    const int count = host->ints_attr(node, "size", out->size);

    host->ints_attr(node, "strides", out->strides);
    host->ints_attr(node, "dilations", out->gaps);
    host->ints_attr(node, "pads_before", out->pads_before);
    host->ints_attr(node, "pads_after", out->pads_after);
    for (int i = 0; i < count; i++)
        out->gaps[i]--;
    for (int i = 0; i < HS_DNNL_OPERANDS; i++)
        if (out->operands[i].value && i != HS_DNNL_WEIGHTS && i != HS_DNNL_BIAS)
            move_axis(&out->operands[i], count + 1, 1);
}

static hs_status describe_conv(const hs_host *host, const hs_node *node, hs_dnnl_problem *out,
                               hs_error *why_not)
{
    hs_dnnl_operand *weights = &out->operands[HS_DNNL_WEIGHTS];
    const int64_t groups = host->int_attr(node, "groups");

    if (!host->is_constant(weights->value))
        return host->report(why_not, HS_UNSUPPORTED, "the weights are not constant");
    out->kind = dnnl_convolution;
    out->algorithm = dnnl_convolution_direct;
    read_window(host, node, out);
    if (groups > 1) {
        weights->dims[0] /= groups;
        insert_axis(weights, 0, groups);
    }
    return read_activation(host, node, out, why_not);
}

static hs_status describe_pool(const hs_host *host, const hs_node *node, hs_dnnl_problem *out,
                               hs_error *why_not)
{
    const hs_dnnl_operand *source = &out->operands[HS_DNNL_SOURCE], *result = &out->operands[HS_DNNL_RESULT];

    out->kind = dnnl_pooling;
    out->algorithm = strcmp(host->op(node), "MaxPool") == 0 ? dnnl_pooling_max
                     : host->int_attr(node, "count_pads")   ? dnnl_pooling_avg_include_padding
                                                            : dnnl_pooling_avg_exclude_padding;
    read_window(host, node, out);
    for (int i = 0; i < source->rank - 2; i++) {
        const dnnl_dim_t reach = (result->dims[2 + i] - 1) * out->strides[i] + out->size[i];
        const dnnl_dim_t overhang = reach - out->pads_before[i] - source->dims[2 + i];

        if (out->gaps[i] > 0 || out->pads_before[i] >= out->size[i] || out->pads_after[i] >= out->size[i])
            return host->report(why_not, HS_UNSUPPORTED, "the window is dilated, or no larger than its pads");
        /* oneDNN has no ceil mode, but a longer pad gives the same windows. */
        if (overhang > out->pads_after[i] && out->algorithm == dnnl_pooling_avg_include_padding)
            return host->report(why_not, HS_UNSUPPORTED, "it would count the last window's overhang as pads");
        if (overhang > out->pads_after[i])
            out->pads_after[i] = overhang;
    }
    return HS_OK;
}

static void merge_leading_axes(hs_dnnl_operand *operand)
{
    for (int axis = 1; axis < operand->rank - 1; axis++)
        operand->dims[0] *= operand->dims[axis];
    operand->dims[1] = operand->dims[operand->rank - 1];
    operand->rank = 2;
    make_dense(operand);
}

static hs_status describe_matmul(const hs_host *host, const hs_node *node, hs_dnnl_problem *out,
                                 hs_error *why_not)
{
    hs_dnnl_operand *operands = out->operands, *weights = &operands[HS_DNNL_WEIGHTS];
    const int rank = operands[HS_DNNL_RESULT].rank;

    if (operands[HS_DNNL_SOURCE].rank == 1 || weights->rank == 1)
        return host->report(why_not, HS_UNSUPPORTED, "an operand is a vector");
    out->kind = dnnl_matmul;

    /* With one matrix on the right, the batch is just more rows. Otherwise all ranks must be equal. */
    const bool is_one_product = weights->rank == 2;

    for (hs_dnnl_operand *operand = operands; operand < operands + HS_DNNL_OPERANDS; operand++) {
        while (operand->value && operand->rank < rank)
            insert_axis(operand, 0, 1);
        if (operand->value && is_one_product)
            merge_leading_axes(operand);
    }
    if (host->int_attr(node, "transpose_b"))
        move_axis(weights, weights->rank - 1, weights->rank - 2);
    return read_activation(host, node, out, why_not);
}

hs_status hs_dnnl_describe(const hs_host *host, const hs_node *node, hs_dnnl_problem *out, hs_error *why_not)
{
    static const struct {
        const char *op;
        hs_status (*describe)(const hs_host *, const hs_node *, hs_dnnl_problem *, hs_error *);
    } known[] = {
        {"Conv", describe_conv},
        {"MatMul", describe_matmul},
        {"MaxPool", describe_pool},
        {"AveragePool", describe_pool},
    };

    *out = (hs_dnnl_problem){0};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strcmp(host->op(node), known[i].op) == 0)
            return read_operands(host, node, out, why_not) == HS_OK
                       ? known[i].describe(host, node, out, why_not)
                       : why_not->status;
    return host->report(why_not, HS_UNSUPPORTED, "it takes only Conv, MatMul, MaxPool and AveragePool");
}
