/* rescale.c - puts quantised tensors on the fast kernels' path. */
#include "engine/compile/passes.h"
#include "engine/ops/integer.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

/* The integer product whose sums only `value` reads, to make floats of them; or NULL. */
static const hs_node *unscaled_product(const hs_value *value)
{
    const hs_node *cast = hs_made_by(value, &hs_op_cast);

    if (!cast || value->dtype != HS_F32 || !hs_has_one_user(value))
        return NULL;

    const hs_value *sums = cast->inputs[0];
    const bool is_product = hs_made_by(sums, &hs_op_integer_matmul) || hs_made_by(sums, &hs_op_integer_conv);

    return is_product && sums->dtype == HS_I32 && hs_has_one_user(sums) ? sums->producer : NULL;
}

/* A dynamically quantised model casts the sums and multiplies them. With the scale inside the product, the
 * fuse pass can add the rest of the epilogue. */
static hs_value *absorb_scale(hs_builder *b, const hs_node *product, hs_value *scale)
{
    const hs_shape vector = {1, {(int64_t)hs_shape_count(&scale->shape)}};
    const hs_shape *shape = &product->outputs[0]->shape;
    const bool is_per_column = product->inputs[HS_WEIGHTS_INPUT]->shape.rank > 1 && scale->shape.rank > 0 &&
                               scale->shape.dims[scale->shape.rank - 1] == vector.dims[0] &&
                               shape->dims[shape->rank - 1] == vector.dims[0];

    if (vector.dims[0] != 1 && !is_per_column)
        return NULL;
    return hs_emit_changed(b, product, product->attrs, HS_SCALE_INPUT, hs_emit_reshape(b, scale, &vector));
}

/* Only floats have a fast pool, and they hold bytes exactly. */
static hs_value *pool_as_floats(hs_builder *b, const hs_node *pool)
{
    hs_value *x = pool->inputs[0];
    hs_value *pooled = hs_emit(b, pool->op, pool->attrs, hs_emit_cast(b, x, HS_F32));

    return hs_emit_quantize(b, NULL, pooled, hs_emit_scalar(b, HS_F32, 1), hs_emit_scalar(b, x->dtype, 0));
}

/* The layout pass leaves an image's first transpose after its Quantize, but floats transpose much faster. */
static hs_value *transpose_first(hs_builder *b, const hs_node *transpose, const hs_node *quantize)
{
    return hs_emit_changed(b, quantize, quantize->attrs, 0,
                           hs_emit(b, transpose->op, transpose->attrs, quantize->inputs[0]));
}

hs_value *hs_rescale_rule(hs_builder *b, const hs_node *node)
{
    if (node->op == &hs_op_max_pool && !hs_dtype_is_float(node->inputs[0]->dtype))
        return pool_as_floats(b, node);
    if (node->op == &hs_op_transpose && hs_made_by(node->inputs[0], &hs_op_quantize) &&
        hs_has_one_user(node->inputs[0]))
        return transpose_first(b, node, node->inputs[0]->producer);
    for (int i = 0; i < 2 && node->op == &hs_binary_ops[HS_MUL]; i++) {
        const hs_node *product = unscaled_product(node->inputs[i]);

        if (product && hs_shape_equal(&node->inputs[i]->shape, &node->outputs[0]->shape))
            return absorb_scale(b, product, node->inputs[1 - i]);
    }
    return NULL;
}
