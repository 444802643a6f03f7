/* approximate.h - transcendental functions of a vector. Each lets NaN through. */
#ifndef HS_KERNELS_VECTOR_APPROXIMATE_H
#define HS_KERNELS_VECTOR_APPROXIMATE_H

#include <float.h>

#include "engine/kernels/vector/simd.h"

/* Coefficients from the constant term up. */
HS_INLINE hs_vf hs_polynomial(hs_vf x, const float *coefficients, int count)
{
    hs_vf sum = hs_splat(coefficients[count - 1]);

    HS_UNROLL
    for (int i = count - 2; i >= 0; i--)
        sum = hs_fma(sum, x, hs_splat(coefficients[i]));
    return sum;
}

/* Adding 1.5 * 2^23 rounds a small number to a whole one, and leaves that in the low bits of the sum. */
#define HS_ROUNDER 0x1.8p23f

/* 2^(whole + fraction), where `rounded` is whole + HS_ROUNDER, whole is from -127 (which gives 0) to 128
 * (which gives infinity), and |fraction| <= 1/2. */
HS_INLINE hs_vf hs_exp2_parts(hs_vf rounded, hs_vf fraction)
{
    /* A minimax fit of 2^f, with a relative error under 1e-7. */
    static const float fit[] = {1, 0.693146978f, 0.240222421f, 0.0555073375f, 0.00967151305f, 0.00132647273f};

    return hs_polynomial(fraction, fit, HS_COUNT_OF(fit)) * (hs_vf)(((hs_vu)rounded + 127) << 23);
}

/* For x from -127, which gives 0, to 128. */
HS_INLINE hs_vf hs_exp2(hs_vf x)
{
    const hs_vf rounded = x + HS_ROUNDER;

    return hs_exp2_parts(rounded, x - (rounded - HS_ROUNDER));
}

/* For x up to 88.3. Below -87.3 it gives 0 rather than a subnormal number, which is slow to compute with. */
HS_INLINE hs_vf hs_exp_bounded(hs_vf x)
{
    /* ln 2, split so that a whole number times the first part is exact. */
    const float ln2_high = 0x1.62e4p-1f, ln2_low = (float)(M_LN2 - 0x1.62e4p-1);

    x = hs_select(x < -87.3f, hs_splat(-88), x);

    const hs_vf rounded = hs_fma(x, hs_splat(M_LOG2E), hs_splat(HS_ROUNDER)), whole = rounded - HS_ROUNDER;
    const hs_vf rest = hs_fma(whole, hs_splat(-ln2_low), hs_fma(whole, hs_splat(-ln2_high), x));

    return hs_exp2_parts(rounded, rest * (float)M_LOG2E);
}

/* e^x for a weight in a sum whose largest weight is 1. It is less exact for very negative x, where few of the
 * weight's digits count. */
HS_INLINE hs_vf hs_exp_of_negative(hs_vf x)
{
    return hs_exp2(hs_max(hs_splat(-127), x * (float)M_LOG2E));
}

HS_INLINE hs_vf hs_exp(hs_vf x)
{
    const hs_vi is_high = x > 88;
    const hs_vf bounded = hs_exp_bounded(hs_select(is_high, hs_min(hs_splat(89), x) - 1, x));

    return hs_select(is_high, bounded * (float)M_E, bounded);
}

/* e^x - 1, for an x below 0.3. Near 0 the difference cancels, and Taylor's series takes over. */
HS_INLINE hs_vf hs_expm1_negative(hs_vf x)
{
    static const float series[] = {1, 1.0f / 2, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720};

    return hs_select(x > -0.3f, x * hs_polynomial(x, series, HS_COUNT_OF(series)), hs_exp_bounded(x) - 1);
}

HS_INLINE hs_vf hs_expm1(hs_vf x)
{
    return hs_select(x < 0.3f, hs_expm1_negative(hs_min(hs_splat(1), x)), hs_exp(x) - 1);
}

HS_INLINE hs_vf hs_natural_log(hs_vf x)
{
    /* ln m = 2 atanh((m - 1) / (m + 1)), which converges quickly for m from sqrt(1/2) to sqrt(2). */
    static const float series[] = {2, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9};
    const hs_vi is_subnormal = x < FLT_MIN;
    const hs_vu bits = (hs_vu)hs_select(is_subnormal, x * 0x1p23f, x);
    const hs_vi exponent = (hs_vi)(bits - (hs_vu)hs_splat(M_SQRT1_2)) >> 23;
    const hs_vf m = (hs_vf)(bits - ((hs_vu)exponent << 23)), ratio = (m - 1) / (m + 1);
    const hs_vf y = hs_fma(__builtin_convertvector(exponent - (is_subnormal & 23), hs_vf), hs_splat(M_LN2),
                           ratio * hs_polynomial(ratio * ratio, series, HS_COUNT_OF(series)));

    return hs_select(x > 0, hs_select(x < INFINITY, y, x),
                     hs_select(x == 0, hs_splat(-INFINITY), hs_splat(NAN)));
}

HS_INLINE hs_vf hs_log1p(hs_vf x)
{
    /* The factor makes up for what the sum has rounded away. */
    const hs_vf sum = 1 + x;

    return hs_select((sum == 1) | (x == INFINITY), x, hs_natural_log(sum) * (x / (sum - 1)));
}

/* sin(x + quarter_turns * pi / 2), for |x| up to HS_SINE_END. */
#define HS_SINE_END 0x1p24f

HS_INLINE hs_vf hs_sine(hs_vf x, uint32_t quarter_turns)
{
    typedef double doubles __attribute__((vector_size(HS_LANES * 8)));
    typedef uint64_t words __attribute__((vector_size(HS_LANES * 8)));
    static const float sine[] = {1, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880};
    static const float cosine[] = {1, -1.0f / 2, 1.0f / 24, -1.0f / 720, 1.0f / 40320, -1.0f / 3628800};
    /* Whole quarter turns are taken off in double, so that a phase that has grown large keeps its digits. */
    const doubles turns = __builtin_convertvector(x, doubles) * M_2_PI, rounded = turns + 0x1.8p52;
    const hs_vf rest = __builtin_convertvector((turns - (rounded - 0x1.8p52)) * M_PI_2, hs_vf);
    const hs_vu quadrant = __builtin_convertvector((words)rounded, hs_vu) + quarter_turns;
    const hs_vf y = hs_select((quadrant & 1) != 0, hs_polynomial(rest * rest, cosine, HS_COUNT_OF(cosine)),
                              rest * hs_polynomial(rest * rest, sine, HS_COUNT_OF(sine)));

    return (hs_vf)((hs_vu)y ^ (quadrant & 2) << 30);
}

HS_INLINE hs_vf hs_arc_tangent(hs_vf x)
{
    /* A quarter or an eighth of a turn is taken off, which leaves a tangent of at most tan(pi / 8). */
    static const float series[] = {1,        -1.0f / 3,  1.0f / 5,  -1.0f / 7,
                                   1.0f / 9, -1.0f / 11, 1.0f / 13, -1.0f / 15};
    const hs_vf size = hs_abs(x), one = hs_splat(1);
    const hs_vi is_steep = size > (float)(M_SQRT2 + 1), is_flat = size < (float)(M_SQRT2 - 1);
    const hs_vf rest = hs_select(is_flat, size, hs_select(is_steep, -one, size - 1)) /
                       hs_select(is_flat, one, hs_select(is_steep, size, size + 1));
    const hs_vf taken =
        hs_select(is_flat, hs_splat(0), hs_select(is_steep, hs_splat(M_PI_2), hs_splat(M_PI_4)));

    return hs_with_sign(hs_fma(rest, hs_polynomial(rest * rest, series, HS_COUNT_OF(series)), taken), x);
}

/* factor / (1 + e^-x) */
HS_INLINE hs_vf hs_times_sigmoid(hs_vf factor, hs_vf x)
{
    return factor / (1 + hs_exp2(hs_clamp(x * (float)-M_LOG2E, -64, 128)));
}

HS_INLINE hs_vf hs_tanh(hs_vf x)
{
    const hs_vf below = hs_expm1_negative(-2 * hs_abs(x));

    return hs_with_sign(hs_abs(below / (2 + below)), x);
}

HS_INLINE hs_vf hs_mish(hs_vf x)
{
    /* tanh(ln(1 + e)) is n / (n + 2). */
    const hs_vf e = hs_exp_bounded(hs_min(hs_splat(20), x)), n = e * (e + 2);

    return x * (n / (n + 2));
}

/* The chance that a standard normal variable is above t, for t from 0 to HS_TAIL_END, where it is 1e-9. */
#define HS_TAIL_END 6

HS_INLINE hs_vf hs_normal_tail(hs_vf t)
{
    /* A minimax fit of its log2, weighted so that the tail, and t times the tail, are within 7e-8. */
    static const float fit[] = {-1,
                                -1.15111166f,
                                -0.459136261f,
                                -0.0527529374f,
                                0.00747754835f,
                                -0.000479466594f,
                                -3.61837344e-05f,
                                6.4673252e-06f};

    return hs_exp2(hs_polynomial(t, fit, HS_COUNT_OF(fit)));
}

HS_INLINE hs_vf hs_erf(hs_vf x)
{
    static const float series[] = {1, -1.0f / 3, 1.0f / 10, -1.0f / 42, 1.0f / 216};
    const hs_vf size = hs_abs(x);
    const hs_vf near_zero =
        size * (float)M_2_SQRTPI * hs_polynomial(size * size, series, HS_COUNT_OF(series));
    const hs_vf tail = hs_normal_tail(hs_min(hs_splat(HS_TAIL_END), size * (float)M_SQRT2));

    return hs_with_sign(hs_select(size < 0.35f, near_zero, 1 - 2 * tail), x);
}

HS_INLINE hs_vf hs_gelu(hs_vf x)
{
    const hs_vf t = hs_min(hs_splat(HS_TAIL_END), hs_abs(x));

    return hs_fma(hs_select(t < HS_TAIL_END, -t, hs_splat(0)), hs_normal_tail(t), hs_max(hs_splat(0), x));
}

HS_INLINE hs_vf hs_gelu_tanh(hs_vf x)
{
    /* (1 + tanh u) / 2 is sigmoid(2u), and 2 * sqrt(2 / pi) is this factor. */
    const float factor = (float)(M_2_SQRTPI * M_SQRT2);

    return hs_times_sigmoid(x, x * hs_fma(x * x, hs_splat(0.044715f * factor), hs_splat(factor)));
}

#endif
