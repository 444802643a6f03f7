/* kernel_fusion_preactivation.c - fuses a scale, a shift and an activation into the convolution after them.
 * They are a batch norm and ReLU in DenseNet, the gate of a squeeze-and-excite block, or a vocoder's leaky
 * ReLU. */
#include "engine/compile/kernel_fusion.h"
#include "engine/kernels/conv.h"

/* Other convolutions have kernels of their own, which do not stage their input. */
static bool stages_its_input(const hs_node *conv)
{
    const hs_window_attrs *attrs = conv->attrs;
    const hs_shape *x = &conv->inputs[0]->shape;
    const hs_unary activation = attrs->activation.kind;

    for (int i = 0; i < attrs->size.count; i++)
        if (attrs->strides.at[i] > attrs->size.at[i] || (x->rank > 3 && attrs->size.at[i] > 1) ||
            attrs->pads_before.at[i] + attrs->pads_after.at[i] > x->dims[1 + i] / 2)
            return false;
    return attrs->groups == 1 && (activation == HS_NO_ACTIVATION || hs_isa_current()->unary->of[activation]);
}

static bool is_per_channel(const hs_value *operand, const hs_shape *image, bool may_vary_by_image)
{
    const hs_shape *shape = &operand->shape;
    const size_t channels = (size_t)image->dims[image->rank - 1], count = hs_shape_count(shape);

    if (shape->rank == 0 || (size_t)shape->dims[shape->rank - 1] != channels)
        return false;
    return count == channels ||
           (may_vary_by_image && shape->rank == image->rank && count == (size_t)shape->dims[0] * channels);
}

/* If *x is some image times, or plus, a number for each channel, steps back to the image and gives those. */
static hs_value *take_operand(hs_fusion_group *group, hs_binary kind, hs_value **x)
{
    const hs_node *node = hs_fusion_group_may_take(group, *x);

    for (int i = 0; node && node->op == &hs_binary_ops[kind] && i < 2; i++) {
        if (hs_shape_equal(&node->inputs[i]->shape, &(*x)->shape) &&
            is_per_channel(node->inputs[1 - i], &(*x)->shape, kind == HS_MUL)) {
            hs_fusion_group_take(group, *x);
            *x = node->inputs[i];
            return node->inputs[1 - i];
        }
    }
    return NULL;
}

const hs_node *hs_fuse_preactivation(hs_fusion_group *group)
{
    const hs_node *conv = group->members[0];

    if (conv->op != &hs_op_conv || !stages_its_input(conv))
        return NULL;

    const hs_node *unary = hs_fusion_group_may_take(group, conv->inputs[0]);
    hs_preactivated_conv attrs = {.conv = *(const hs_window_attrs *)conv->attrs};
    hs_value *inputs[HS_PREACTIVATED_INPUTS];

    for (int i = 0; i < HS_EPILOGUE_INPUTS; i++)
        inputs[i] = hs_input(conv, i);
    if (unary && hs_is_unary(unary->op) && hs_isa_current()->unary->of[unary->op->code]) {
        hs_fusion_group_take(group, inputs[0]);
        attrs.before =
            (hs_activation){.kind = unary->op->code, .attrs = *(const hs_unary_attrs *)unary->attrs};
        inputs[0] = unary->inputs[0];
    }
    inputs[HS_CHANNEL_SHIFT_INPUT] = take_operand(group, HS_ADD, &inputs[0]);
    inputs[HS_CHANNEL_SCALE_INPUT] = take_operand(group, HS_MUL, &inputs[0]);
    return group->count > 1 ? hs_fusion_group_finish(group, &hs_op_preactivated_conv, &attrs, inputs,
                                                     HS_PREACTIVATED_INPUTS)
                            : NULL;
}
