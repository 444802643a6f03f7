// Gather of rows from a table that is held in a small format.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_TABLE_SIZES
#include "common.glsl"
#include "faults.glsl"
#include "weights.glsl"

INPUT(0, int, indices)
OUTPUT(int, results)

int integer_at(int place)
{
    const int each = 32 / CODE_BITS, shift = remainder(place, each) * CODE_BITS;
    const uint word = w_words[quotient(place, each)];

    return HAS(HS_VK_IS_SIGNED) ? bitfieldExtract(int(word), shift, CODE_BITS)
                                : int(bitfieldExtract(word, shift, CODE_BITS));
}

void main()
{
    int pick = thread();

    if (pick >= count)
        return;

    const int term = peel(pick, terms), row = position_of(indices[pick], filters);

    if (HAS(HS_VK_ON_REALS))
        results[thread()] = floatBitsToInt(decode(fetch_weights(0, term, row >> 2))[row & 3]);
    else
        results[thread()] = integer_at(term * w_pitch + row);
}
