/* random_ops.c - ONNX's ops that draw random numbers. */
#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/random.h"
#include "engine/ops/reshape.h"

enum {
    UNIFORM,
    NORMAL
};

static hs_random_attrs random_attrs(const hs_onnx_node *n, hs_dtype dtype)
{
    const double seed = hs_onnx_float(n, "seed", 0);
    hs_random_attrs attrs = {.dtype = dtype, .has_seed = hs_onnx_attr(n, "seed").data, .beta = 1};

    memcpy(&attrs.seed, &seed, sizeof attrs.seed);
    return attrs;
}

static hs_value *noise(hs_onnx_node *n)
{
    hs_value *like = n->in[0];
    hs_random_attrs attrs = random_attrs(n, hs_onnx_dtype_attr(n, "dtype", like ? like->dtype : HS_F32));

    attrs.alpha = hs_onnx_float(n, n->code == NORMAL ? "mean" : "low", 0);
    attrs.beta = hs_onnx_float(n, n->code == NORMAL ? "scale" : "high", 1);
    return hs_emit(n->b, n->code == NORMAL ? &hs_op_random_normal : &hs_op_random_uniform, &attrs,
                   like ? hs_emit_shape(n->b, like) : hs_onnx_ints_operand(n, "shape", 0));
}

static hs_value *bernoulli(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    const hs_random_attrs attrs = random_attrs(n, HS_F64);
    hs_value *drawn = hs_emit(b, &hs_op_random_uniform, &attrs, hs_emit_shape(b, n->in[0]));

    return hs_emit_cast(b, hs_emit_binary(b, HS_LESS, drawn, hs_emit_cast(b, n->in[0], HS_F64)),
                        hs_onnx_dtype_attr(n, "dtype", n->in[0]->dtype));
}

static hs_value *multinomial(hs_onnx_node *n)
{
    hs_random_attrs attrs = random_attrs(n, hs_onnx_dtype_attr(n, "dtype", HS_I32));

    attrs.samples = hs_onnx_int(n, "sample_size", 1);
    return hs_emit(n->b, &hs_op_multinomial, &attrs, n->in[0]);
}

static bool is_off(const hs_value *flag)
{
    const hs_tensor known = hs_value_tensor(flag);

    return !flag ||
           (known.data && hs_shape_count(&known.shape) == 1 && !hs_load_int(known.dtype, known.data, 0));
}

static hs_value *dropout(hs_onnx_node *n)
{
    hs_builder *b = n->b;
    hs_value *x = n->in[0];

    if (is_off(n->in[2])) {
        if (n->output_count > 1)
            n->out[1] = hs_emit_filled(b, n->opset < 10 ? x->dtype : HS_BOOL, 1, hs_emit_shape(b, x));
        return x;
    }

    const hs_dtype wide = x->dtype == HS_F64 ? HS_F64 : HS_F32;
    hs_random_attrs attrs = random_attrs(n, wide);
    hs_value *ratio = n->in[1] ? hs_emit_cast(b, n->in[1], wide) : hs_emit_scalar(b, wide, 0.5);

    attrs.seed = hs_onnx_int(n, "seed", 0);
    /* A ratio of 0 keeps everything as it is. */
    ratio = hs_emit_masked(b, n->in[2], ratio);
    ratio = hs_emit_reshape(b, ratio, &(hs_shape){0});

    hs_value *drawn = hs_emit(b, &hs_op_random_uniform, &attrs, hs_emit_shape(b, x));
    hs_value *kept = hs_emit_binary(b, HS_GREATER_OR_EQUAL, drawn, ratio);
    hs_value *y = hs_emit_binary(b, HS_DIV, hs_emit_cast(b, x, wide),
                                 hs_emit_binary(b, HS_SUB, hs_emit_scalar(b, wide, 1), ratio));

    if (n->output_count > 1)
        n->out[1] = kept;
    return hs_emit_cast(b, hs_emit_masked(b, kept, y), x->dtype);
}

static const char own_numbers[] = "A seed gives the same numbers on every request, and not ONNX Runtime's";

static const hs_onnx_op ops[] = {
    {"Bernoulli", bernoulli, 1, 1, 0, own_numbers},
    {"Dropout", dropout, 1, 3, 0, own_numbers},
    {"Multinomial", multinomial, 1, 1, 0, own_numbers},
    {"RandomNormal", noise, 0, 0, NORMAL, own_numbers},
    {"RandomNormalLike", noise, 1, 1, NORMAL, own_numbers},
    {"RandomUniform", noise, 0, 0, UNIFORM, own_numbers},
    {"RandomUniformLike", noise, 1, 1, UNIFORM, own_numbers},
    {0},
};

const hs_onnx_family hs_onnx_random_ops = {.title = "Random numbers", .domain = "", .ops = ops};
