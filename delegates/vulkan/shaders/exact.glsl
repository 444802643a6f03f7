// exact.glsl - quotients, roots, powers and logarithms that are exact wherever a float holds the result.
//
// Vulkan lets a driver be a few units out in the last place, and GPUs divide by way of a reciprocal, so that
// 41 / 41 falls short of 1. Only sums, products and integers are trusted here.

bool is_special(float x)
{
    return magnitude_bits(x) == 0 || magnitude_bits(x) >= 0x7f800000u;
}

// |x| is the result times 2^exponent, and the result has 24 bits. For an x that is not special.
uint significand_of(float x, out int exponent)
{
    const uint bits = magnitude_bits(x);
    const int shift = max(23 - findMSB(bits), 0);

    exponent = max(int(bits >> 23), 1) - 150 - shift;
    return bits << shift & 0x7fffffu | 0x800000u;
}

// The float nearest to digits * 2^exponent. Of the 26 digits, the last is set if any after it would be.
float round_to_float(uint digits, int exponent)
{
    const int biased = exponent + 152, dropped = min(2 + max(1 - biased, 0), 28);
    const uint kept = (digits + (1u << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;

    return biased > 254 ? INFINITY : uintBitsToFloat((uint(max(biased - 1, 0)) << 23) + kept);
}

float divide(float x, float y)
{
    const float signs = uintBitsToFloat(floatBitsToUint(x) ^ floatBitsToUint(y));

    if (is_nan(x) || is_nan(y) || is_special(x) && magnitude_bits(x) == magnitude_bits(y))
        return NAN;
    if (is_special(x) || is_special(y))
        return with_sign_of(is_infinite(x) || magnitude_bits(y) == 0 ? INFINITY : 0, signs);

    int x_exponent, y_exponent;
    const uint a = significand_of(x, x_exponent), b = significand_of(y, y_exponent);
    const int shift = a < b ? 26 : 25;
    // The guess is low by less than 256, so what it leaves of the dividend fits 32 bits.
    const uint guess = uint(float(a) * (1 / float(b)) * float(1 << shift)) - 128;
    const uint rest = (a << shift) - guess * b;
    const uint digits = guess + rest / b | uint(rest % b != 0);

    return with_sign_of(round_to_float(digits, x_exponent - y_exponent - shift), signs);
}

float square_root(float x)
{
    if (ordinal(x) < 0 || is_special(x))
        return ordinal(x) < 0 ? NAN : x;

    int exponent;
    const uint a = significand_of(x, exponent);
    const int shift = 24 - (exponent & 1);
    uint root = uint(float(a) * inversesqrt(float(a) * float(1 << shift)) * float(1 << shift));

    // A step of Newton's comes within one of the nearest whole root, whose rest is from 1 - root to root.
    root += int((a << shift) - root * root) / int(2 * root);

    const int rest = int((a << shift) - root * root);

    root += int(rest > int(root)) - int(rest <= -int(root));
    return uintBitsToFloat(uint((exponent - shift) / 2 + 149 << 23) + root);
}

// A pair stands for the sum of its floats, which has about 44 good bits. The first is that sum, rounded.

vec2 pair_of(float a, float b)
{
    precise const float sum = a + b, part = sum - a, lost = (a - (sum - part)) + (b - part);

    return vec2(sum, lost);
}

vec2 add_pairs(vec2 a, vec2 b)
{
    const vec2 sum = pair_of(a.x, b.x);
    precise const float rest = sum.y + (a.y + b.y);

    return pair_of(sum.x, rest);
}

// Products of halves, which have 12 bits each, are exact.
vec2 halves_of(float x)
{
    precise const float high = uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u), low = x - high;

    return vec2(high, low);
}

vec2 multiply_pairs(vec2 a, vec2 b)
{
    const vec2 p = halves_of(a.x), q = halves_of(b.x);
    precise const float product = a.x * b.x;
    precise const float lost = p.x * q.x - product + p.x * q.y + p.y * q.x + p.y * q.y;
    precise const float rest = lost + (a.x * b.y + a.y * b.x);

    return pair_of(product, rest);
}

// constant + x * rest: a step of Horner's rule.
vec2 horner(vec2 constant, vec2 x, vec2 rest)
{
    return add_pairs(constant, multiply_pairs(x, rest));
}

const vec2 ONE = vec2(1, 0), THIRD = vec2(0.333333343, -9.93410776e-09);

// Of |x|, which is not special.
vec2 log2_pair(float x)
{
    int exponent;
    const uint a = significand_of(x, exponent);
    const int scale = a > 11863283 ? 24 : 23; // so that m is within a factor of sqrt(2) of 1
    const float m = uintBitsToFloat(floatBitsToUint(float(a)) - uint(scale << 23));
    // ln m = 2 atanh s, where s = (m - 1) / (m + 1).
    const vec2 above = vec2(m - 1, 0), below = pair_of(m, 1);
    const float guess = above.x / below.x;
    const vec2 s = pair_of(guess, horner(above, vec2(-guess, 0), below).x / below.x);
    const vec2 q = multiply_pairs(s, s);
    const float far = 1. / 11 + q.x * (1. / 13 + q.x / 15);
    const float tail = 1. / 5 + q.x * (1. / 7 + q.x * (1. / 9 + q.x * far));
    const vec2 series = multiply_pairs(s, horner(ONE, q, horner(THIRD, q, vec2(tail, 0))));

    return horner(vec2(exponent + scale, 0), series, vec2(2.88539004, 3.85192607e-08));
}

// For an x within 160 of zero.
float exp2_pair(vec2 x)
{
    const float whole = roundEven(x.x);
    const vec2 r = multiply_pairs(add_pairs(x, vec2(-whole, 0)), vec2(0.693147182, -1.90465421e-09));
    const float far = 1. / 5040 + r.x * (1. / 40320 + r.x * (1. / 362880 + r.x / 3628800));
    const float tail = 1. / 24 + r.x * (1. / 120 + r.x * (1. / 720 + r.x * far));
    const vec2 near = horner(vec2(0.5, 0), r, horner(THIRD * 0.5, r, vec2(tail, 0)));
    const vec2 y = horner(ONE, r, horner(ONE, r, near));
    int exponent;
    const uint digits = significand_of(y.x, exponent) << 2;

    return round_to_float(digits, exponent - 2 + int(whole));
}

// |x|^y, for a y that is not zero. Neither is NaN.
float power_of_magnitude(float x, float y)
{
    const int side = int(magnitude_bits(x)) - floatBitsToInt(1.0);
    const float limit = side > 0 != has_sign(y) ? INFINITY : 0;

    if (side == 0 || is_special(x) || is_infinite(y))
        return side == 0 ? 1 : limit;

    const vec2 exponent = log2_pair(x);

    return abs(exponent.x * y) < 160 ? exp2_pair(multiply_pairs(exponent, vec2(y, 0))) : limit;
}
