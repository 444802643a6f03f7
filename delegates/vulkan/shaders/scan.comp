// CumSum, and ReduceSum of integers, with one thread to a fiber. A total that does not fit is reported.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_FIBERS_SIZES
#include "common.glsl"
#include "faults.glsl"
#include "fibers.glsl"

INPUT(0, int, xs)
OUTPUT(int, results)

int add(int a, int b)
{
    if (HAS(HS_VK_ON_REALS))
        return floatBitsToInt(intBitsToFloat(a) + intBitsToFloat(b));
    if (sum_overflows(a, b))
        report(HS_VK_OVERFLOW);
    return a + b;
}

void main()
{
    int total = 0, earlier = 0, recent = 0;

    join_team();
    for (int turn = 0; turn < length_here; turn++) {
        const int place = place_of(HAS(HS_VK_BACKWARDS) ? fiber_length - 1 - turn : turn), before = total;

        // In two levels, so that a long sum does not swamp its terms.
        if (remainder(turn, 128) == 0) {
            earlier = total;
            recent = 0;
        }
        recent = add(recent, xs[place]);
        total = add(earlier, recent);
        if (HAS(HS_VK_GIVES_ALL))
            results[place] = HAS(HS_VK_EXCLUSIVE) ? before : total;
    }
    if (!HAS(HS_VK_GIVES_ALL) && fiber < fibers)
        results[fiber] = total;
}
