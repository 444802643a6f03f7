/* direct.c - finds the convolutions that must not use Winograd's algorithm.
 *
 * Winograd's transforms spread a little of each pixel's rounding error to its neighbours. A sum of zeros is
 * then not zero, a count is not a whole number, and equal windows give unequal results. That matters where
 * the weights were written to count or to compare, and where a later op is discontinuous or has a pole at
 * such a value. This pass walks back from those ops until it meets a learned bias, after which no exact value
 * is special. It runs before the graph is cut into stages. */
#include <math.h>
#include <stdlib.h>

#include "engine/compile/passes.h"
#include "engine/ops/axes.h"
#include "engine/ops/control.h"
#include "engine/ops/indicator.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/sort.h"
#include "engine/ops/window.h"

/* What the readers of a value rely on. Each includes those before it. */
typedef enum need {
    NOTHING,
    ZEROS, /* and signs, and whole numbers */
    TIES,  /* with other tensors */
} need;

/* NULL for anything but an FP32 constant. */
static hs_status read_floats(const hs_value *value, const float **out, hs_error *err)
{
    const void *data = NULL;

    if (value && value->constant && value->dtype == HS_F32)
        HS_TRY(hs_constant_read(value->constant, &data, err));
    *out = data;
    return HS_OK;
}

/* Weights */

/* A filter of zeros gives zeros either way, and one that training has let decay has only a few weights left.
 */
static bool is_written_filter(const float *filter, size_t count)
{
    const float decayed = 1e-30f;
    bool has_positive = false, has_negative = false;

    for (size_t i = 0; i < count && !(has_positive && has_negative); i++) {
        has_positive |= filter[i] > decayed;
        has_negative |= filter[i] < -decayed;
    }
    return has_positive != has_negative || (has_positive && hs_are_round(filter, count));
}

/* Weights that only a variant will know may be anything. */
static hs_status has_written_filter(const hs_value *weights, bool *out, hs_error *err)
{
    const float *data;

    HS_TRY(read_floats(weights, &data, err));
    *out = weights->dtype == HS_F32 && !data;
    if (!data || weights->shape.rank == 0)
        return HS_OK;

    const size_t each = hs_span(&weights->shape, 1, weights->shape.rank);

    for (size_t at = 0; at < hs_shape_count(&weights->shape) && !*out; at += each)
        *out = is_written_filter(data + at, each);
    return HS_OK;
}

static bool is_conv(const hs_node *node)
{
    return node->op == &hs_op_conv || node->op == &hs_op_conv_channels_first;
}

static bool is_product(const hs_node *node)
{
    return is_conv(node) || node->op == &hs_op_matmul;
}

static const hs_value *bias_of(const hs_node *node)
{
    if (node->op == &hs_binary_ops[HS_ADD])
        return node->inputs[node->inputs[1]->constant != NULL];
    if (node->op == &hs_op_channel_affine || node->op == &hs_op_group_norm)
        return node->inputs[2];
    return is_product(node) ? hs_input(node, HS_BIAS_INPUT) : NULL;
}

/* An epsilon is none: it is there to be compared with a zero. */
static hs_status has_learned_bias(const hs_node *node, bool *out, hs_error *err)
{
    const hs_value *bias = bias_of(node);
    const float *data;
    bool has_zero = false, is_epsilon = true;

    HS_TRY(read_floats(bias, &data, err));

    const size_t count = data ? hs_shape_count(&bias->shape) : 0;

    for (size_t i = 0; i < count; i++) {
        has_zero |= data[i] == 0;
        is_epsilon &= fabsf(data[i]) < 1e-3f;
    }
    *out = !has_zero && !is_epsilon && !hs_are_round(data, count);
    return HS_OK;
}

/* Readers */

static need need_of_unary(hs_unary kind)
{
    static const bool minds[HS_UNARY_COUNT] = {
        [HS_SIGN] = true, [HS_FLOOR] = true, [HS_CEIL] = true,  [HS_ROUND] = true, [HS_SQRT] = true,
        [HS_LOG] = true,  [HS_LOG1P] = true, [HS_LOG2] = true,  [HS_LOG10] = true, [HS_ASIN] = true,
        [HS_ACOS] = true, [HS_ACOSH] = true, [HS_ATANH] = true,
    };

    return minds[kind] ? ZEROS : NOTHING;
}

static need need_of_binary(const hs_node *node, int input)
{
    const hs_value *other = node->inputs[1 - input];
    double number;
    const bool is_number = hs_value_number(other, &number);

    switch (node->op->code) {
    case HS_DIV:
        return input == 1 ? ZEROS : NOTHING;
    case HS_POW:
        return input == 0 && is_number && number >= 1 && number == trunc(number) ? NOTHING : ZEROS;
    case HS_MOD:
    case HS_REM:
    case HS_ATAN2:
        return ZEROS;
    default:
        /* With itself, a value is only tested for NaN. */
        if (node->op->code < HS_EQUAL || other == node->inputs[input])
            return NOTHING;
        return is_number ? ZEROS : TIES;
    }
}

static bool has_subgraphs(const hs_node *node)
{
    return node->op == &hs_op_if || node->op == &hs_op_loop;
}

/* What the op itself relies on, whatever reads its result. */
static need need_of(const hs_node *node, int input)
{
    static const hs_op *const minding[] = {
        &hs_op_nonzero, &hs_op_arg_max,         &hs_op_arg_min,      &hs_op_hardmax,
        &hs_op_top_k,   &hs_op_running_arg_min, &hs_op_arg_max_pool, &hs_op_arg_max_pool_channels_first,
        &hs_op_search,  &hs_op_layer_norm,      &hs_op_rms_norm,     &hs_op_one_hot,
    };

    if (hs_is_unary(node->op))
        return need_of_unary(node->op->code);
    if (hs_is_binary(node->op))
        return need_of_binary(node, input);
    if (node->op == &hs_op_cast)
        return hs_dtype_is_float(node->outputs[0]->dtype) ? NOTHING : ZEROS;
    if (has_subgraphs(node) || node->op == &hs_op_distinct || node->op == &hs_op_bit_cast)
        return TIES;
    for (size_t i = 0; i < HS_COUNT_OF(minding); i++)
        if (node->op == minding[i])
            return ZEROS;
    return NOTHING;
}

/* The walk */

static hs_status make_direct(hs_graph *graph, hs_node *conv, hs_error *err)
{
    hs_window_attrs *attrs = hs_zone_copy(&graph->zone, conv->attrs, sizeof *attrs);

    if (!attrs)
        return hs_out_of_memory(err);
    attrs->is_direct = true;
    conv->attrs = attrs;
    return HS_OK;
}

static hs_status visit(hs_graph *graph, hs_node *node, need *needs, hs_error *err)
{
    need wanted = NOTHING;
    bool is_offset = false, is_written = false;

    for (int i = 0; i < node->output_count; i++)
        wanted = HS_MAX(wanted, needs[node->outputs[i]->id]);
    if (wanted != NOTHING)
        HS_TRY(has_learned_bias(node, &is_offset, err));
    if (is_conv(node)) {
        HS_TRY(has_written_filter(node->inputs[HS_WEIGHTS_INPUT], &is_written, err));
        if (is_written || wanted == TIES || (wanted == ZEROS && !is_offset))
            HS_TRY(make_direct(graph, node, err));
    }
    /* Ties are followed through one product only, or a search for peaks would slow a whole network. */
    if (wanted == ZEROS || (wanted == TIES && is_product(node)))
        wanted = is_offset ? NOTHING : ZEROS;
    for (int i = 0; i < node->input_count && !(node->op->traits & HS_OP_READS_NO_DATA); i++) {
        const hs_value *input = node->inputs[i];

        if (input && hs_dtype_is_float(input->dtype))
            needs[input->id] = HS_MAX(HS_MAX(needs[input->id], wanted), need_of(node, i));
    }
    return HS_OK;
}

static hs_status walk(hs_graph *graph, need of_outputs, hs_error *err)
{
    need *needs = calloc((size_t)graph->value_count + 1, sizeof *needs);
    hs_status status = HS_OK;

    if (!needs)
        return hs_out_of_memory(err);
    for (int i = 0; i < graph->output_count; i++)
        needs[graph->outputs[i]->id] = of_outputs;
    for (int i = graph->node_count - 1; i >= 0 && status == HS_OK; i--) {
        hs_node *node = graph->nodes[i];

        status = visit(graph, node, needs, err);
        /* Nothing is followed into a body or out of one, so each side assumes the most of the other. */
        if (status == HS_OK && has_subgraphs(node))
            status = walk(hs_control_attrs_of(node)->body->graph, TIES, err);
        if (status == HS_OK && node->op == &hs_op_if)
            status = walk(hs_control_attrs_of(node)->otherwise->graph, TIES, err);
    }
    free(needs);
    return status;
}

hs_status hs_mark_direct_convolutions(hs_graph *graph, hs_error *err)
{
    return walk(graph, NOTHING, err);
}
