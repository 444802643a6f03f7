// Elementwise ops that give integers or BOOL. A result that does not fit is reported.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_MAP_SIZES
#include "common.glsl"
#include "faults.glsl"
#include "map.glsl"

const int LEAST = -0x7fffffff - 1;

int checked(int result, bool overflows)
{
    if (overflows)
        report(HS_VK_OVERFLOW);
    return result;
}

int multiply(int x, int y)
{
    int high, low;

    imulExtended(x, y, high, low);
    return checked(low, high != low >> 31);
}

// On magnitudes, since Vulkan leaves the remainder of a negative number undefined.
int divide(int x, int y)
{
    if (y == 0) {
        report(HS_VK_ZERO_DIVISOR);
        return 0;
    }

    const int size = quotient(abs(x), abs(y)), whole = (x ^ y) < 0 ? -size : size, rest = x - whole * y;

    if (function == HS_VK_DIV)
        return checked(whole, x == LEAST && y == -1);
    return function == HS_VK_MOD && rest != 0 && (rest ^ y) < 0 ? rest + y : rest;
}

int truncate(float x)
{
    const bool fits = magnitude_bits(x) < floatBitsToUint(2147483648.0);

    return checked(fits ? int(x) : 0, !fits && !is_nan(x));
}

int apply(int x, int y, int z)
{
    switch (function) {
    case HS_VK_ABS: return checked(abs(x), x == LEAST);
    case HS_VK_NEG: return checked(-x, x == LEAST);
    case HS_VK_SIGN: return sign(x);
    case HS_VK_RELU: return max(x, 0);
    case HS_VK_TO_BOOL: return int(x != 0);
    case HS_VK_TO_INT32: return truncate(intBitsToFloat(x));
    case HS_VK_ADD: return checked(x + y, sum_overflows(x, y));
    case HS_VK_SUB: return checked(x - y, ((x ^ y) & (x ^ (x - y))) < 0);
    case HS_VK_MUL: return multiply(x, y);
    case HS_VK_MAX: return max(x, y);
    case HS_VK_MIN: return min(x, y);
    case HS_VK_AND: return x & y;
    case HS_VK_OR: return x | y;
    case HS_VK_XOR: return x ^ y;
    case HS_VK_EQUAL: return int(x == y);
    case HS_VK_LESS: return int(x < y);
    case HS_VK_LESS_OR_EQUAL: return int(x <= y);
    case HS_VK_GREATER: return int(x > y);
    case HS_VK_GREATER_OR_EQUAL: return int(x >= y);
    case HS_VK_WITHIN: return checked_index(x, y, z);
    default: return divide(x, y);
    }
}

void main()
{
    if (!find_elements())
        return;

    const ivec4 x = read0(), y = function >= HS_VK_ADD ? read1() : x;
    const ivec4 z = function == HS_VK_WITHIN ? read2() : x;
    ivec4 result;

    [[unroll]] for (int k = 0; k < 4; k++)
        result[k] = apply(x[k], y[k], z[k]);
    results[thread()] = result;
}
