// A chain of elementwise ops on floats, which may start with a Where.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_MAP_SIZES
#include "common.glsl"
#include "exact.glsl"
#include "functions.glsl"
#include "map.glsl"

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

// A chain must round as its ops would one by one, so the driver may not fuse these.
float arithmetic(int kind, float x, float y)
{
    precise const float result = kind == HS_VK_ADD ? x + y : kind == HS_VK_SUB ? x - y : x * y;

    return result;
}

float apply(int kind, float x, float y)
{
    switch (kind) {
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
    case HS_VK_ADD:
    case HS_VK_SUB:
    case HS_VK_MUL: return arithmetic(kind, x, y);
    case HS_VK_DIV: return divide(x, y);
    case HS_VK_POW: return power(x, y);
    case HS_VK_MAX: return is_nan(x) || !is_nan(y) && ordinal(x) > ordinal(y) ? x : y;
    case HS_VK_MIN: return is_nan(x) || !is_nan(y) && ordinal(x) < ordinal(y) ? x : y;
    default: return activate(kind, x, alpha, beta);
    }
}

int word_for(int kind, float x, float y)
{
    const bool is_ordered = !is_nan(x) && !is_nan(y);

    switch (kind) {
    case HS_VK_TO_BOOL: return int(ordinal(x) != 0);
    case HS_VK_TO_SMALL: return is_nan(x) ? 0 : int(clamp(x, alpha, beta));
    case HS_VK_EQUAL: return int(is_ordered && ordinal(x) == ordinal(y));
    case HS_VK_LESS: return int(is_ordered && ordinal(x) < ordinal(y));
    case HS_VK_LESS_OR_EQUAL: return int(is_ordered && ordinal(x) <= ordinal(y));
    case HS_VK_GREATER: return int(is_ordered && ordinal(x) > ordinal(y));
    case HS_VK_GREATER_OR_EQUAL: return int(is_ordered && ordinal(x) >= ordinal(y));
    default: return floatBitsToInt(apply(kind, x, y));
    }
}

ivec4 result;
int next_input = 1;

void follow(int link)
{
    const int kind = link & HS_VK_REVERSED - 1;

    if (kind == HS_VK_WHERE) {
        result = mix(read(2), read(1), notEqual(result, ivec4(0)));
        next_input = 3;
    } else if (kind == HS_VK_TO_REAL) {
        result = floatBitsToInt(vec4(result));
    } else if (kind != HS_VK_IDENTITY) {
        const vec4 own = intBitsToFloat(result), other = kind >= HS_VK_ADD ? intBitsToFloat(read(next_input++)) : own;
        const vec4 x = kind == link ? own : other, y = kind == link ? other : own;

        [[unroll]] for (int k = 0; k < 4; k++)
            result[k] = word_for(kind, x[k], y[k]);
    }
}

void main()
{
    if (!find_elements())
        return;
    result = read(0);
    FOUR(i, follow(function >> i * HS_VK_LINK_BITS & (1 << HS_VK_LINK_BITS) - 1);)
    results[thread()] = result;
}
