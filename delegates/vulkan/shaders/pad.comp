// Pad, in every mode.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_PAD_SIZES
#include "common.glsl"

INPUT(0, int, xs)
INPUT(1, int, filler)
OUTPUT(int, results)

// The coordinate that stands for `at` on an axis of `size`, or one outside it for the filler.
int source_of(int at, int size)
{
    if (mode == HS_VK_FILL)
        return at;

    const int period = max(mode == HS_VK_WRAP ? size : 2 * size - 2, 1), phase = remainder(abs(at), period);

    switch (mode) {
    case HS_VK_EDGE: return clamp(at, 0, size - 1);
    case HS_VK_REFLECT: return phase < size ? phase : period - phase;
    default: return at < 0 && phase > 0 ? size - phase : phase;
    }
}

void main()
{
    const int i = thread();
    int rest = i, place = offset;
    bool is_inside = true;

    if (i >= count)
        return;
    [[unroll]] for (int axis = 0; axis < HS_VK_PAD_AXES; axis++) {
        const int at = source_of(peel(rest, dims[axis]) - before[axis], kept[axis]);

        is_inside = is_inside && at >= 0 && at < kept[axis];
        place += at * strides[axis];
    }
    results[i] = is_inside ? xs[place] : has_filler != 0 ? filler[0] : 0;
}
