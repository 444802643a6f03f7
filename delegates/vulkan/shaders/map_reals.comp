// An elementwise op on floats, or a Where, and then up to three sums, differences or products.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_MAP_SIZES
#include "common.glsl"
#include "exact.glsl"
#include "functions.glsl"
#include "map.glsl"

const int LINK_MASK = (1 << HS_VK_LINK_BITS) - 1, FIRST = function & LINK_MASK;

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
    switch (FIRST) {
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
    case HS_VK_DIV: return divide(x, y);
    case HS_VK_POW: return power(x, y);
    case HS_VK_MAX: return is_nan(x) || !is_nan(y) && ordinal(x) > ordinal(y) ? x : y;
    case HS_VK_MIN: return is_nan(x) || !is_nan(y) && ordinal(x) < ordinal(y) ? x : y;
    default: return activate(FIRST, x, alpha, beta);
    }
}

int word_for(float x, float y)
{
    const bool is_ordered = !is_nan(x) && !is_nan(y);

    switch (FIRST) {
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

// A chain must round as its ops would one by one, so the driver may not fuse these.
ivec4 follow(int link, ivec4 so_far, ivec4 operand)
{
    const vec4 x = intBitsToFloat(so_far), y = intBitsToFloat(operand);
    precise const vec4 result =
        link == HS_VK_ADD ? x + y : link == HS_VK_MUL ? x * y : link == HS_VK_SUB ? x - y : y - x;

    return floatBitsToInt(result);
}

void main()
{
    const int first_inputs = FIRST == HS_VK_WHERE ? 3 : FIRST >= HS_VK_ADD ? 2 : 1;
    const int inputs = first_inputs + findMSB(function) / HS_VK_LINK_BITS;

    if (!find_elements())
        return;

    const ivec4 x = read0();
    const ivec4 operands[4] = {x, inputs > 1 ? read1() : x, inputs > 2 ? read2() : x,
                               inputs > 3 ? read3() : x};
    ivec4 result;

    if (FIRST == HS_VK_WHERE) {
        result = mix(operands[2], operands[1], notEqual(operands[0], ivec4(0)));
    } else if (FIRST == HS_VK_TO_REAL) {
        result = floatBitsToInt(vec4(operands[0]));
    } else if (FIRST >= HS_VK_ADD && FIRST <= HS_VK_MUL) {
        result = follow(FIRST, operands[0], operands[1]);
    } else {
        const ivec4 y = operands[first_inputs - 1];

        [[unroll]] for (int k = 0; k < 4; k++)
            result[k] = word_for(intBitsToFloat(x[k]), intBitsToFloat(y[k]));
    }
    FOUR(i, if (i >= first_inputs && i < inputs) {
        const int link = function >> (i - first_inputs + 1) * HS_VK_LINK_BITS & LINK_MASK;

        result = follow(link, result, operands[i]);
    })
    results[thread()] = result;
}
