// weights.glsl - reads a right matrix of `terms` rows in any format. encoding.h has the layouts.

INPUT(1, vec4, w_quads)
INPUT(1, uvec2, w_pairs)
INPUT(1, uint, w_words)

// For finite numbers. unpackHalf2x16 may flush the subnormal ones, which small weights often are.
vec4 from_halves(uvec4 halves)
{
    const uvec4 size = halves & 0x7fffu;
    const vec4 magnitude = mix(uintBitsToFloat((size << 13) + (112u << 23)), vec4(size) / 16777216, lessThan(size, uvec4(1024)));

    return uintBitsToFloat(floatBitsToUint(magnitude) | (halves & 0x8000u) << 16);
}

vec4 without_bits(vec4 x, int dropped)
{
    const uvec4 bits = floatBitsToUint(x);

    return uintBitsToFloat(bits + ((1u << dropped - 1) - 1) + (bits >> dropped & 1u) >> dropped << dropped);
}

vec4 dequantize(int start, int term, int column, int quad)
{
    const int row = w_pitch >> 2, bits = format == HS_VK_BYTES ? 8 : 4;
    const uint word = format == HS_VK_BYTES ? w_words[start + quad] : w_words[start + (quad >> 1)] >> 16 * (quad & 1);
    const vec4 codes = vec4(uvec4(word) >> uvec4(0, 1, 2, 3) * bits & (1u << bits) - 1);
    // A group is a whole number of quads of terms, so these loads serve all four.
    const int scales = (start >> 2) + (terms * row + 32 / bits - 1) / (32 / bits) + quotient(term & ~3, group) * row + column;
    const vec4 zeros = HAS(HS_VK_HAS_ZEROS) ? w_quads[scales + quotient(terms + group - 1, group) * row] : vec4(1 << bits - 1);
    const vec4 weights = (codes - zeros) * w_quads[scales];

    if (HAS(HS_VK_ROUNDS_TO_FP16 | HS_VK_ROUNDS_TO_BF16))
        return without_bits(weights, HAS(HS_VK_ROUNDS_TO_FP16) ? 13 : 16);
    return weights;
}

// One term of a quad of columns, in the matrix that starts at this word.
vec4 weights_at(int start, int term, int column)
{
    const int quad = term * (w_pitch >> 2) + column;

    if (format == HS_VK_FP32)
        return w_quads[(start >> 2) + quad];
    if (format >= HS_VK_BYTES)
        return dequantize(start, term, column, quad);

    const uvec4 halves = w_pairs[(start >> 1) + quad].xxyy >> uvec4(0, 16, 0, 16);

    return format == HS_VK_BF16 ? uintBitsToFloat(halves << 16) : from_halves(halves);
}
