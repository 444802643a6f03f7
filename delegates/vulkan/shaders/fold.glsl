// fold.glsl - combines the floats of a fiber, and gives the result to all of its team.
#include "fibers.glsl"

INPUT(0, float, xs)
OUTPUT(float, results)

shared float partials[gl_WorkGroupSize.x];

// What an element adds to a fold. Each shader has its own.
float term(float x, int phase, float given);

float combine(int kind, float a, float b)
{
    if (kind == HS_VK_MAX)
        return is_nan(a) || !is_nan(b) && ordinal(a) > ordinal(b) ? a : b;
    return kind == HS_VK_MUL ? a * b : a + b;
}

float fold(int kind, int phase, float given)
{
    const float neutral = kind == HS_VK_MAX ? -INFINITY : kind == HS_VK_MUL ? 1 : 0;
    float total = neutral, recent = neutral;

    // In two levels, so that a long sum does not swamp its terms.
    for (int i = member(); i < length_here(); i += team) {
        recent = combine(kind, recent, term(xs[place_of(i)], phase, given));
        if (fiber_length > 128 * team && remainder(quotient(i, team), 128) == 127) {
            total = combine(kind, total, recent);
            recent = neutral;
        }
    }
    total = combine(kind, total, recent);
    if (team == 1)
        return total;
    partials[teammate(0)] = total;
    barrier();
    for (int distance = team / 2; distance > 0; distance /= 2) {
        if (member() < distance)
            partials[teammate(0)] = combine(kind, partials[teammate(0)], partials[teammate(distance)]);
        barrier();
    }
    total = partials[teammate(-member())];
    barrier();
    return total;
}
