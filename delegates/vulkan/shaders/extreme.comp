// ReduceMax, ReduceMin, ArgMax and ArgMin, of any type.
#version 450
#extension GL_GOOGLE_include_directive : require
#define SIZES HS_VK_FIBERS_SIZES
#include "common.glsl"
#include "fibers.glsl"

INPUT(0, int, xs)
OUTPUT(int, results)

const int MOST = 0x7fffffff;

// A score, and the turn at which it was met. The greater score wins, and then the earlier turn.
shared ivec2 candidates[gl_WorkGroupSize.x];

ivec2 better(ivec2 a, ivec2 b)
{
    return a.x > b.x || a.x == b.x && a.y < b.y ? a : b;
}

int position_at(int turn)
{
    return HAS(HS_VK_BACKWARDS) ? fiber_length - 1 - turn : turn;
}

int score_at(int turn)
{
    const int word = xs[place_of(position_at(turn))];
    const int key = HAS(HS_VK_ON_REALS) ? ordinal(intBitsToFloat(word)) : word;

    if (HAS(HS_VK_ON_REALS) && is_nan(intBitsToFloat(word)))
        return HAS(HS_VK_NAN_WINS) || turn == 0 ? MOST : ~MOST;
    return function == HS_VK_MAX ? key : ~key;
}

void main()
{
    ivec2 best = ivec2(~MOST, MOST);

    join_team();
    for (int turn = member; turn < length_here; turn += team)
        best = better(best, ivec2(score_at(turn), turn));
    for (int distance = team / 2; distance > 0; distance /= 2) {
        candidates[teammate(0)] = best;
        barrier();
        if (member < distance)
            best = better(best, candidates[teammate(distance)]);
        barrier();
    }
    if (member == 0 && fiber < fibers)
        results[fiber] = HAS(HS_VK_GIVES_INDEX) ? position_at(best.y) : xs[place_of(position_at(best.y))];
}
