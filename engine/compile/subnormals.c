/* subnormals.c - makes zeros of a layer's subnormal weights. Training leaves them in channels that have died,
 * and an Intel CPU takes about a hundred times as long to multiply by one. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "engine/compile/passes.h"
#include "engine/ops/magnitudes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/overlap.h"
#include "engine/ops/ragged.h"
#include "engine/ops/recurrent.h"

static bool is_subnormal(const float *x)
{
    uint32_t bits;

    memcpy(&bits, x, sizeof bits);
    return (bits << 1) - 1 < 0xffffff;
}

/* Weights that a file has in fewer bits are left in that form, and are not read. */
static bool has_subnormals(hs_builder *b, const hs_value *value)
{
    enum {
        RUN = 64 /* a fixed count lets the compiler use vectors */
    };
    const void *data;
    size_t at = 0;
    int found = 0;

    if (!value || !value->constant || value->dtype != HS_F32 ||
        hs_constant_recipe_depth(value->constant) > 0 ||
        !hs_builder_check(b, hs_constant_read(value->constant, &data, b->err)))
        return false;

    const size_t count = hs_shape_count(&value->shape);

    for (; at + RUN <= count && !found; at += RUN)
        for (size_t i = 0; i < RUN; i++)
            found |= is_subnormal((const float *)data + at + i);
    for (; at < count && !found; at++)
        found = is_subnormal((const float *)data + at);
    return found;
}

static bool is_layer(const hs_node *node)
{
    return node->op == &hs_op_matmul || node->op == &hs_op_ragged_matmul || node->op == &hs_op_conv ||
           node->op == &hs_op_conv_channels_first || node->op == &hs_op_conv_transpose ||
           hs_is_recurrent(node->op);
}

/* If all the weights are tiny, the subnormal ones count. An infinity would show them too. */
static bool are_ordinary(hs_builder *b, const hs_value *weights)
{
    const double largest = hs_largest_magnitude(b, weights);

    return largest >= 0x1p-30 && isfinite(largest);
}

hs_value *hs_flush_subnormals_rule(hs_builder *b, const hs_node *node, int output)
{
    hs_value *inputs[HS_RECURRENT_INPUTS], *outputs[HS_CELL_OUTPUT + 1];
    hs_node draft = *node;
    bool has_changed = false;

    if (!is_layer(node) || node->input_count > HS_RECURRENT_INPUTS)
        return NULL;
    for (int i = 0; i < node->input_count; i++) {
        hs_value *x = inputs[i] = node->inputs[i];

        if ((i == HS_WEIGHTS_INPUT || i == HS_BIAS_INPUT) && has_subnormals(b, x) &&
            are_ordinary(b, node->inputs[HS_WEIGHTS_INPUT])) {
            hs_value *is_tiny = hs_emit_with_number(b, HS_LESS, hs_emit_unary(b, HS_ABS, x), FLT_MIN);
            hs_value *flushed = hs_emit_where(b, is_tiny, hs_emit_scalar(b, HS_F32, 0), x);

            inputs[i] = flushed->constant ? flushed : x;
            has_changed |= inputs[i] != x;
        }
    }
    if (!has_changed)
        return NULL;
    draft.inputs = inputs;
    b->name = node->name;
    hs_emit_node(b, &draft, outputs);
    return outputs[output];
}
