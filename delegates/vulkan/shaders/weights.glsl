// weights.glsl - reads a right matrix of `terms` rows in any format. encoding.h has the layouts.

INPUT(1, vec4, w_quads)
INPUT(1, uvec2, w_pairs)
INPUT(1, uint, w_words)

// For finite numbers. unpackHalf2x16 may flush the subnormal ones, which small weights often are.
vec4 from_halves(uvec4 halves)
{
    const uvec4 size = halves & 0x7fffu;
    const vec4 normal = uintBitsToFloat((size << 13) + (112u << 23));
    const vec4 magnitude = mix(normal, vec4(size) / 16777216, lessThan(size, uvec4(1024)));

    return uintBitsToFloat(floatBitsToUint(magnitude) | (halves & 0x8000u) << 16);
}

vec4 without_bits(vec4 x, int dropped)
{
    const uvec4 bits = floatBitsToUint(x);

    return uintBitsToFloat(bits + ((1u << dropped - 1) - 1) + (bits >> dropped & 1u) >> dropped << dropped);
}

// A quad as it was loaded. Decoding it waits for the load, so that is left for later.
struct Weights {
    uvec4 bits;
    vec4 scales, zeros;
    int shift;
};

const int CODE_BITS = format == HS_VK_BYTES ? 8 : 4;

// One term of a quad of columns, in the matrix that starts at this word.
Weights fetch_weights(int start, int term, int column)
{
    const int row = w_pitch >> 2, quad = term * row + column;
    Weights w = Weights(uvec4(0), vec4(0), vec4(0), 0);

    if (format == HS_VK_FP32) {
        w.bits = floatBitsToUint(w_quads[(start >> 2) + quad]);
    } else if (format < HS_VK_BYTES) {
        w.bits.xy = w_pairs[(start >> 1) + quad];
    } else {
        // A group is a whole number of quads of terms, so one load can serve all four.
        const int scales = (start >> 2) + quotient(terms * row + 32 / CODE_BITS - 1, 32 / CODE_BITS) +
                           quotient(term & ~3, group) * row + column;

        w.bits.x = w_words[start + (format == HS_VK_BYTES ? quad : quad >> 1)];
        w.shift = format == HS_VK_BYTES ? 0 : 16 * (quad & 1);
        w.scales = w_quads[scales];
        w.zeros = w_quads[scales + int(HAS(HS_VK_HAS_ZEROS)) * quotient(terms + group - 1, group) * row];
    }
    return w;
}

vec4 decode(Weights w)
{
    const uvec4 halves = w.bits.xxyy >> uvec4(0, 16, 0, 16);

    if (format == HS_VK_FP32)
        return uintBitsToFloat(w.bits);
    if (format < HS_VK_BYTES)
        return format == HS_VK_FP16 ? from_halves(halves) : uintBitsToFloat(halves << 16);

    vec4 codes;

    FOUR(k, codes[k] = float(bitfieldExtract(w.bits.x, w.shift + k * CODE_BITS, CODE_BITS));)

    const vec4 zeros = mix(vec4(1 << CODE_BITS - 1), w.zeros, bvec4(HAS(HS_VK_HAS_ZEROS)));
    const vec4 weights = (codes - zeros) * w.scales;

    return mix(weights, without_bits(weights, HAS(HS_VK_ROUNDS_TO_FP16) ? 13 : 16),
               bvec4(HAS(HS_VK_ROUNDS_TO_FP16 | HS_VK_ROUNDS_TO_BF16)));
}
