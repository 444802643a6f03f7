// functions.glsl - functions of one float.
//
// Vulkan promises little of its own: sin is good to 2^-11, log only to an absolute error, and most are
// undefined outside their domains. Only exp is taken as it comes.

const float LN_2 = 0.693147181, SQRT_HALF = 0.707106781;

float clip(float x, float low, float high)
{
    return is_nan(x) ? x : min(max(x, low), high);
}

float exponential(float x)
{
    return is_nan(x) ? x : x < -104 ? 0 : x > 88.7228 ? INFINITY : exp(x);
}

float exp_minus_one(float x)
{
    const float series = x + x * x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x / 720))));

    return abs(x) < 0.25 ? series : exponential(x) - 1;
}

// log((1 + s) / (1 - s)), for s within 0.18 of zero.
float log_of_ratio(float s)
{
    const float q = s * s;

    return 2 * s * (1 + q * (1. / 3 + q * (1. / 5 + q * (1. / 7 + q / 9))));
}

float logarithm(float x)
{
    const uint bits = floatBitsToUint(x);
    // A subnormal's bits are an integer, which converts exactly.
    const bool is_tiny = bits < 0x00800000u;
    const int normal = floatBitsToInt(is_tiny ? float(bits) : x);
    const int exponent = (normal - floatBitsToInt(SQRT_HALF)) >> 23;
    const float m = intBitsToFloat(normal - (exponent << 23));

    if (magnitude_bits(x) == 0)
        return -INFINITY;
    if (bits >= 0x7f800000u)
        return bits == 0x7f800000u ? x : NAN;
    return float(exponent - (is_tiny ? 149 : 0)) * LN_2 + log_of_ratio((m - 1) / (m + 1));
}

float log_one_plus(float x)
{
    return abs(x) < 0.25 ? log_of_ratio(x / (2 + x)) : logarithm(1 + x);
}

// |x| / 2 pi, less its whole part, in units of 2^-32. Only these bits of 1 / 2 pi have a say in that.
uint turns_of(float x)
{
    const uint inverse[7] = {0, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u, 0x7d4d3770u, 0x36d8a566u, 0x4f10e410u};
    const uint mantissa = magnitude_bits(x) & 0x7fffffu | 0x800000u;
    const int first = max(int(magnitude_bits(x) >> 23) - 150 + 32, 0), word = first >> 5, shift = first & 31;
    const uint high = inverse[word] << shift | inverse[word + 1] >> 1 >> (31 - shift);
    const uint low = inverse[word + 1] << shift | inverse[word + 2] >> 1 >> (31 - shift);
    uint carry, unused;

    umulExtended(mantissa, low, carry, unused);
    return mantissa * high + carry;
}

// sin(|x| + quarters * pi / 2)
float sine(float x, uint quarters)
{
    const bool is_small = abs(x) < 0.78;
    const uint turns = is_small ? 0 : turns_of(x), nearest = (turns + (1u << 29)) >> 30;
    const float r = is_small ? abs(x) : float(int(turns - (nearest << 30))) * 1.46291808e-9, q = r * r;
    const float odd = r - r * q * (1. / 6 - q * (1. / 120 - q * (1. / 5040 - q / 362880)));
    const float even = 1 - q * (1. / 2 - q * (1. / 24 - q * (1. / 720 - q / 40320)));
    const uint quadrant = nearest + quarters;
    const float y = (quadrant & 1) == 0 ? odd : even;

    return is_nan(x) || is_infinite(x) ? NAN : (quadrant & 2) == 0 ? y : -y;
}

// erfc(|x|). The polynomial is a least-squares fit of erfc(x) exp(x^2) / t, with a relative error of 2e-7.
float error_tail(float x)
{
    const float t = 1 / (1 + min(abs(x), 11) / 2);
    const float high = 0.308104678 + t * (-0.516148719 + t * (0.299871954 - t * 0.0624753536));
    const float middle = 0.24153341 + t * (0.209711308 + t * (-0.0452392811 + t * high));

    return exponential(-x * x) * t * (0.282076981 + t * (0.282564838 + t * middle));
}

float error_function(float x)
{
    const float q = x * x;
    const float series = 1 - q * (1. / 3 - q * (1. / 10 - q * (1. / 42 - q * (1. / 216 - q / 1320))));

    return abs(x) < 0.5 ? 1.12837917 * x * series : with_sign_of(1 - error_tail(x), x);
}

float sigmoid(float x)
{
    const float e = exponential(-abs(x));

    return (has_sign(x) ? e : 1) / (1 + e);
}

float hyperbolic_tangent(float x)
{
    const float e = exp_minus_one(-2 * abs(x));

    return with_sign_of(e / (2 + e), x);
}

float softplus(float x)
{
    return clip(x, 0, INFINITY) + log_one_plus(exponential(-abs(x)));
}

float gelu(float x)
{
    const float tail = error_tail(x * SQRT_HALF) / 2;

    return has_sign(x) ? (is_infinite(x) ? 0 : x * tail) : x * (1 - tail);
}

// Those that an epilogue may have.
float activate(int kind, float x, float alpha, float beta)
{
    switch (kind) {
    case HS_VK_TANH: return hyperbolic_tangent(x);
    case HS_VK_SIGMOID: return sigmoid(x);
    case HS_VK_RELU: return is_nan(x) ? x : max(x, 0);
    case HS_VK_CLIP: return clip(x, alpha, beta);
    case HS_VK_LEAKY_RELU: return ordinal(x) < 0 ? alpha * x : x;
    case HS_VK_ELU: return ordinal(x) < 0 ? alpha * exp_minus_one(x) : x;
    case HS_VK_HARD_SIGMOID: return clip(alpha * x + beta, 0, 1);
    case HS_VK_HARD_SWISH: return x * clip(x / 6 + 0.5, 0, 1);
    case HS_VK_SILU: return x * sigmoid(x);
    case HS_VK_MISH: return x * hyperbolic_tangent(softplus(x));
    case HS_VK_GELU: return gelu(x);
    case HS_VK_GELU_TANH: return x * sigmoid(1.59576912 * (x + 0.044715 * x * x * x));
    default: return x;
    }
}
