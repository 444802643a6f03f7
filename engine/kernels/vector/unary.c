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

/* From 2^23 up, every float is whole. */
HS_INLINE hs_vf nearest(hs_vf x)
{
    return hs_select(hs_abs(x) < 0x1p23f, hs_with_sign(hs_abs(x) + 0x1p23f - 0x1p23f, x), x);
}

HS_INLINE hs_vf rounded_down(hs_vf x)
{
    return hs_select(nearest(x) > x, nearest(x) - 1, nearest(x));
}

HS_INLINE hs_vf any_sine(hs_vf x, bool is_cosine)
{
    hs_vf y = hs_sine(x, is_cosine);

    if (hs_sum_lanes(hs_select(hs_abs(x) > HS_SINE_END, hs_splat(1), hs_splat(0))) > 0)
        for (int lane = 0; lane < HS_LANES; lane++)
            if (fabsf(x[lane]) > HS_SINE_END)
                y[lane] = is_cosine ? cosf(x[lane]) : sinf(x[lane]);
    return y;
}

HS_INLINE hs_vf inverse_cosh(hs_vf x)
{
    /* ln(x + sqrt(x^2 - 1)), which for a large x is ln(x) + ln(2). */
    const hs_vi is_large = x > 0x1p20f;
    const hs_vf excess = x - 1 + hs_select(is_large, hs_splat(0), hs_sqrt(x - 1) * hs_sqrt(x + 1));

    return hs_log1p(excess) + hs_select(is_large, hs_splat(M_LN2), hs_splat(0));
}

UNARY(absolute, hs_abs(x))
UNARY(negate, -x)
UNARY(sign, hs_select(hs_abs(x) > 0, hs_with_sign(hs_splat(1), x), hs_abs(x)))
UNARY(round_down, rounded_down(x))
UNARY(round_up, -rounded_down(-x))
UNARY(round_to_even, nearest(x))
UNARY(square_root, hs_sqrt(x))
UNARY(exponential, hs_exp(x))
UNARY(exponential_less_one, hs_expm1(x))
UNARY(logarithm, hs_natural_log(x))
UNARY(logarithm_of_one_plus, hs_log1p(x))
UNARY(sine, any_sine(x, false))
UNARY(cosine, any_sine(x, true))
UNARY(arc_sine, hs_arc_tangent(x / hs_sqrt((1 - x) * (1 + x))))
UNARY(arc_cosine, 2 * hs_arc_tangent(hs_sqrt((1 - x) / (1 + x))))
UNARY(arc_tangent, hs_arc_tangent(x))
UNARY(inverse_hyperbolic_cosine, inverse_cosh(x))
UNARY(error_function, hs_erf(x))
UNARY(hyperbolic_tangent, hs_tanh(x))
UNARY(sigmoid, hs_times_sigmoid(hs_splat(1), x))
UNARY(softplus, hs_max(hs_splat(0), x) + hs_log1p(hs_exp_bounded(-hs_abs(x))))
UNARY(relu, hs_max(hs_splat(0), x))
UNARY(clip, hs_clamp(x, attrs.alpha, attrs.beta))
UNARY(leaky_relu, hs_select(x < 0, (attrs.alpha * x), x))
UNARY(elu, hs_select(x < 0, hs_expm1_negative(-hs_abs(x)) * attrs.alpha, x))
UNARY(hard_sigmoid, hs_clamp(hs_fma(x, hs_splat(attrs.alpha), hs_splat(attrs.beta)), 0, 1))
UNARY(hard_swish, (x * hs_clamp(hs_fma(x, hs_splat(1.0f / 6), hs_splat(0.5f)), 0, 1)))
UNARY(silu, hs_times_sigmoid(x, x))
UNARY(mish, hs_mish(x))
UNARY(gelu, hs_gelu(x))
UNARY(gelu_tanh, hs_gelu_tanh(x))

const hs_unary_loops HS_LOOPS(unary) = {{
    [HS_ABS] = absolute,
    [HS_NEG] = negate,
    [HS_SIGN] = sign,
    [HS_FLOOR] = round_down,
    [HS_CEIL] = round_up,
    [HS_ROUND] = round_to_even,
    [HS_SQRT] = square_root,
    [HS_EXP] = exponential,
    [HS_EXPM1] = exponential_less_one,
    [HS_LOG] = logarithm,
    [HS_LOG1P] = logarithm_of_one_plus,
    [HS_SIN] = sine,
    [HS_COS] = cosine,
    [HS_ASIN] = arc_sine,
    [HS_ACOS] = arc_cosine,
    [HS_ATAN] = arc_tangent,
    [HS_ACOSH] = inverse_hyperbolic_cosine,
    [HS_ERF] = error_function,
    [HS_TANH] = hyperbolic_tangent,
    [HS_SIGMOID] = sigmoid,
    [HS_SOFTPLUS] = softplus,
    [HS_RELU] = relu,
    [HS_CLIP] = clip,
    [HS_LEAKY_RELU] = leaky_relu,
    [HS_ELU] = elu,
    [HS_HARD_SIGMOID] = hard_sigmoid,
    [HS_HARD_SWISH] = hard_swish,
    [HS_SILU] = silu,
    [HS_MISH] = mish,
    [HS_GELU] = gelu,
    [HS_GELU_TANH] = gelu_tanh,
}};
