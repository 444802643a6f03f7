/* rescale.c - rewrites ops on quantised tensors into the forms that the fast kernels take. */
#include <math.h>
#include <string.h>

#include "engine/compile/passes.h"
#include "engine/ops/integer.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

static bool is_product(const hs_value *value)
{
    return hs_made_by(value, &hs_op_integer_matmul) || hs_made_by(value, &hs_op_integer_conv);
}

/* The integer product whose sums only `value` reads, to make floats of them; or NULL. */
static const hs_node *unscaled_product(const hs_value *value)
{
    const hs_node *cast = hs_made_by(value, &hs_op_cast);

    if (!cast || value->dtype != HS_F32 || !hs_has_one_user(value))
        return NULL;

    const hs_value *sums = cast->inputs[0];

    return is_product(sums) && sums->dtype == HS_I32 && hs_has_one_user(sums) ? sums->producer : NULL;
}

/* A dynamically quantised model casts the sums and multiplies them. With the scale inside the product, the
 * fuse pass can add the rest of the epilogue. */
static hs_value *fold_scale(hs_builder *b, const hs_node *product, hs_value *scale)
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

/* A product can clamp its 8 bits as it makes them. `bound` is a Max or a Min. */
static hs_value *fold_bound(hs_builder *b, const hs_node *bound)
{
    double number, zero;
    const hs_value *x = hs_beside_number(bound, &number);
    const hs_node *product = x ? x->producer : NULL;
    union {
        hs_activation clip;
        hs_matmul_attrs matmul;
        hs_window_attrs window;
    } attrs;

    if (!is_product(x) || !hs_has_one_user(x) || !hs_shape_equal(&x->shape, &bound->outputs[0]->shape) ||
        !hs_input(product, HS_RESULT_ZERO_INPUT) ||
        !hs_value_number(product->inputs[HS_RESULT_ZERO_INPUT], &zero))
        return NULL;
    memcpy(&attrs, product->attrs, product->op->attrs_size);
    if (attrs.clip.kind != HS_CLIP)
        attrs.clip = (hs_activation){.kind = HS_CLIP, .attrs = {.alpha = -INFINITY, .beta = INFINITY}};

    float (*limit)(float, float) = bound->op->code == HS_MAXIMUM ? fmaxf : fminf;

    attrs.clip.attrs.alpha = limit(attrs.clip.attrs.alpha, (float)(number - zero));
    attrs.clip.attrs.beta = limit(attrs.clip.attrs.beta, (float)(number - zero));
    return hs_emit_changed(b, product, &attrs, 0, product->inputs[0]);
}

/* Delegates pool only floats, which hold bytes exactly. */
hs_value *hs_pool_as_floats_rule(hs_builder *b, const hs_node *pool)
{
    if (pool->op != &hs_op_max_pool || hs_dtype_is_float(pool->inputs[0]->dtype))
        return NULL;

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
    if (node->op == &hs_op_transpose && hs_made_by(node->inputs[0], &hs_op_quantize) &&
        hs_has_one_user(node->inputs[0]))
        return transpose_first(b, node, node->inputs[0]->producer);
    if (node->op == &hs_binary_ops[HS_MAXIMUM] || node->op == &hs_binary_ops[HS_MINIMUM])
        return fold_bound(b, node);
    for (int i = 0; i < 2 && node->op == &hs_binary_ops[HS_MUL]; i++) {
        const hs_node *product = unscaled_product(node->inputs[i]);

        if (product && hs_shape_equal(&node->inputs[i]->shape, &node->outputs[0]->shape))
            return fold_scale(b, product, node->inputs[1 - i]);
    }
    return NULL;
}
