// Elementwise ops on floats, and Where.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "exact.glsl"
#include "functions.glsl"

HS_VK_MAP_FIELDS
INPUT(0, int, xs)
INPUT(1, int, ys)
INPUT(2, int, zs)
OUTPUT(int, results)

float power(float x, float y)
{
    const bool is_whole = floor(y) == y, is_odd = is_whole && abs(y) < 16777216 && (int(y) & 1) != 0;

    if (ordinal(y) == 0 || ordinal(x) == ordinal(1))
        return 1;
    if (is_nan(x) || is_nan(y) || ordinal(x) < 0 && !is_whole && !is_infinite(x))
        return NAN;
    return with_sign_of(power_of_magnitude(x, y), is_odd ? x : 1);
}

// `of_two` is a pair: the logarithm of 2 in the base that is wanted.
float logarithm_by(float x, vec2 of_two)
{
    return has_sign(x) || is_special(x) ? logarithm(x) : multiply_pairs(log2_pair(x), of_two).x;
}

float apply(float x, float y)
{
    switch (function) {
    case HS_VK_ABS: return abs(x);
    case HS_VK_NEG: return -x;
    case HS_VK_SIGN: return is_nan(x) ? x : float(sign(ordinal(x)));
    case HS_VK_FLOOR: return floor(x);
    case HS_VK_CEIL: return ceil(x);
    case HS_VK_ROUND: return roundEven(x);
    case HS_VK_SQRT: return square_root(x);
    case HS_VK_EXP: return exponential(x);
    case HS_VK_EXPM1: return exp_minus_one(x);
    case HS_VK_LOG: return logarithm(x);
    case HS_VK_LOG1P: return log_one_plus(x);
    case HS_VK_LOG2: return logarithm_by(x, ONE);
    case HS_VK_LOG10: return logarithm_by(x, vec2(0.30103001, -1.43209888e-08));
    case HS_VK_SIN: return has_sign(x) ? -sine(x, 0) : sine(x, 0);
    case HS_VK_COS: return sine(x, 1);
    case HS_VK_ERF: return error_function(x);
    case HS_VK_SOFTPLUS: return softplus(x);
    case HS_VK_ADD: return x + y;
    case HS_VK_SUB: return x - y;
    case HS_VK_MUL: return x * y;
    case HS_VK_DIV: return divide(x, y);
    case HS_VK_POW: return power(x, y);
    case HS_VK_MAX: return is_nan(x) || !is_nan(y) && ordinal(x) > ordinal(y) ? x : y;
    case HS_VK_MIN: return is_nan(x) || !is_nan(y) && ordinal(x) < ordinal(y) ? x : y;
    default: return activate(function, x, alpha, beta);
    }
}

int word_for(float x, float y)
{
    const bool is_ordered = !is_nan(x) && !is_nan(y);

    switch (function) {
    case HS_VK_TO_BOOL: return int(ordinal(x) != 0);
    case HS_VK_TO_SMALL: return is_nan(x) ? 0 : int(clamp(x, alpha, beta));
    case HS_VK_EQUAL: return int(is_ordered && ordinal(x) == ordinal(y));
    case HS_VK_LESS: return int(is_ordered && ordinal(x) < ordinal(y));
    case HS_VK_LESS_OR_EQUAL: return int(is_ordered && ordinal(x) <= ordinal(y));
    case HS_VK_GREATER: return int(is_ordered && ordinal(x) > ordinal(y));
    case HS_VK_GREATER_OR_EQUAL: return int(is_ordered && ordinal(x) >= ordinal(y));
    default: return floatBitsToInt(apply(x, y));
    }
}

void main()
{
    const int i = thread();

    if (i >= count)
        return;

    const int x = xs[locate(i, dims, x_strides)];
    const int y = function >= HS_VK_ADD ? ys[locate(i, dims, y_strides)] : 0;

    if (function == HS_VK_WHERE)
        results[i] = x != 0 ? y : zs[locate(i, dims, z_strides)];
    else if (function == HS_VK_TO_REAL)
        results[i] = floatBitsToInt(float(x));
    else
        results[i] = word_for(intBitsToFloat(x), intBitsToFloat(y));
}
