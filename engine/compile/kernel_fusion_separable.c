/* kernel_fusion_separable.c - fuses a depthwise convolution and the pointwise ones around it into one
 * step. */
#include "engine/compile/kernel_fusion.h"
#include "engine/kernels/separable.h"

enum {
    /* A smaller tensor stays in the cache anyway, and whole products are faster than those of one row. */
    LEAST_BYTES = 512 << 10,
    LEAST_WIDTH = 3 * HS_TILE_ROWS,
    MOST_WEIGHT_BYTES = 128 << 10, /* they are read again for each row */
};

static bool is_plain_conv(const hs_node *node)
{
    if (!node || node->op != &hs_op_conv || node->inputs[0]->shape.rank != 4 ||
        !node->inputs[HS_WEIGHTS_INPUT]->constant)
        return false;

    const hs_unary activation = ((const hs_activation *)node->attrs)->kind;

    return activation == HS_NO_ACTIVATION || hs_isa_current()->unary->of[activation];
}

static bool is_pointwise(const hs_node *node)
{
    const hs_window_attrs *attrs = is_plain_conv(node) ? node->attrs : NULL;

    for (int i = 0; attrs && i < 2; i++)
        if (attrs->size.at[i] > 1 || attrs->strides.at[i] > 1 || attrs->pads_before.at[i] ||
            attrs->pads_after.at[i])
            return false;
    return attrs && attrs->groups == 1 && hs_value_bytes(node->inputs[HS_WEIGHTS_INPUT]) <= MOST_WEIGHT_BYTES;
}

static bool is_worth_sparing(const hs_value *image)
{
    return hs_value_bytes(image) >= LEAST_BYTES && image->shape.dims[2] >= LEAST_WIDTH;
}

const hs_node *hs_fuse_separable(hs_fusion_group *group)
{
    const hs_node *last = group->members[0], *projection = is_pointwise(last) ? last : NULL;
    const hs_node *depthwise = projection ? hs_fusion_group_take(group, projection->inputs[0]) : last;

    if (!is_plain_conv(depthwise) ||
        !hs_is_plain_depthwise(depthwise->attrs, &depthwise->inputs[HS_WEIGHTS_INPUT]->shape) ||
        (projection && (hs_input(depthwise, HS_RESIDUAL_INPUT) || !is_worth_sparing(projection->inputs[0]))))
        return NULL;

    const hs_node *expansion = hs_fusion_group_may_take(group, depthwise->inputs[0]);
    hs_separable attrs = {.depthwise = *(const hs_window_attrs *)depthwise->attrs};
    hs_value *inputs[HS_SEPARABLE_INPUTS] = {depthwise->inputs[0], depthwise->inputs[HS_WEIGHTS_INPUT],
                                             hs_input(depthwise, HS_BIAS_INPUT),
                                             hs_input(last, HS_RESIDUAL_INPUT)};

    if (is_pointwise(expansion) && !hs_input(expansion, HS_RESIDUAL_INPUT) && is_worth_sparing(inputs[0])) {
        hs_fusion_group_take(group, inputs[0]);
        attrs.expansion = *(const hs_activation *)expansion->attrs;
        inputs[0] = expansion->inputs[0];
        inputs[HS_EXPANSION_INPUT] = expansion->inputs[HS_WEIGHTS_INPUT];
        inputs[HS_EXPANSION_INPUT + 1] = hs_input(expansion, HS_BIAS_INPUT);
    }
    if (projection) {
        attrs.projection = *(const hs_activation *)projection->attrs;
        inputs[HS_PROJECTION_INPUT] = projection->inputs[HS_WEIGHTS_INPUT];
        inputs[HS_PROJECTION_INPUT + 1] = hs_input(projection, HS_BIAS_INPUT);
    }
    return group->count > 1
               ? hs_fusion_group_finish(group, &hs_op_separable, &attrs, inputs, HS_SEPARABLE_INPUTS)
               : NULL;
}
