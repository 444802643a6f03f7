/* unary.c - functions of one float. */
#include "engine/kernels/vector/approximate.h"

#define UNARY(name, formula)                                                                                 \
    static void name(size_t rows, size_t columns, size_t stride, const float *from, float *to,               \
                     const hs_unary_attrs *given)                                                            \
    {                                                                                                        \
        const hs_unary_attrs attrs __attribute__((unused)) = *given;                                         \
                                                                                                             \
        for (size_t start = 0; rows > 0; rows--, start += stride)                                            \
            HS_EACH_VECTOR(columns, const hs_vf x = hs_load_first(from + start + at, n);                     \
                           hs_store_first(to + start + at, n, formula));                                     \
    }

UNARY(absolute, hs_abs(x))
UNARY(negate, -x)
UNARY(square_root, hs_sqrt(x))
UNARY(exponential, hs_exp(x))
UNARY(error_function, hs_erf(x))
UNARY(hyperbolic_tangent, hs_tanh(x))
UNARY(sigmoid, hs_times_sigmoid(hs_splat(1), x))
UNARY(relu, hs_max(hs_splat(0), x))
UNARY(clip, hs_clamp(x, attrs.alpha, attrs.beta))
UNARY(leaky_relu, hs_select(x < 0, (attrs.alpha * x), x))
UNARY(elu, hs_select(x < 0, hs_expm1_negative(-hs_abs(x)) * attrs.alpha, x))
UNARY(hard_sigmoid, hs_clamp(hs_fma(x, hs_splat(attrs.alpha), hs_splat(attrs.beta)), 0, 1))
UNARY(hard_swish, (x * hs_clamp(hs_fma(x, hs_splat(1.0f / 6), hs_splat(0.5f)), 0, 1)))
UNARY(silu, hs_times_sigmoid(x, x))
UNARY(gelu, hs_gelu(x))
UNARY(gelu_tanh, hs_gelu_tanh(x))

const hs_unary_loops HS_LOOPS(unary) = {{
    [HS_ABS] = absolute,
    [HS_NEG] = negate,
    [HS_SQRT] = square_root,
    [HS_EXP] = exponential,
    [HS_ERF] = error_function,
    [HS_TANH] = hyperbolic_tangent,
    [HS_SIGMOID] = sigmoid,
    [HS_RELU] = relu,
    [HS_CLIP] = clip,
    [HS_LEAKY_RELU] = leaky_relu,
    [HS_ELU] = elu,
    [HS_HARD_SIGMOID] = hard_sigmoid,
    [HS_HARD_SWISH] = hard_swish,
    [HS_SILU] = silu,
    [HS_GELU] = gelu,
    [HS_GELU_TANH] = gelu_tanh,
}};
