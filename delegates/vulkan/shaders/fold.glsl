// fold.glsl - combines the floats of a fiber, and gives the result to all of its team.
#include "fibers.glsl"
#include "lanes.glsl"

LANES_INPUT(0, x)

shared float partials[WIDTH];

// What elements add to a fold. Each shader has its own.
vec4 term(vec4 x, int phase, float given);

float combine(int kind, float a, float b)
{
    if (kind == HS_VK_MAX)
        return is_nan(a) || !is_nan(b) && ordinal(a) > ordinal(b) ? a : b;
    return kind == HS_VK_MUL ? a * b : a + b;
}

#ifdef SUBGROUPS
// For a team that is the whole workgroup, so it does not matter which threads form a subgroup.
float fold_subgroups(int kind, float total)
{
    if (kind == HS_VK_MAX) {
        const int key = subgroupMax(is_nan(total) ? 0x7fffffff : ordinal(total));

        total = intBitsToFloat(key < 0 ? -key | 1 << 31 : key);
    } else {
        total = kind == HS_VK_MUL ? subgroupMul(total) : subgroupAdd(total);
    }
    if (subgroupElect())
        partials[gl_SubgroupID] = total;
    barrier();
    total = partials[0];
    for (uint i = 1; i < gl_NumSubgroups; i++)
        total = combine(kind, total, partials[i]);
    barrier();
    return total;
}
#endif

float fold_team(int kind, float total)
{
#ifdef SUBGROUPS
    if (team == WIDTH)
        return fold_subgroups(kind, total);
#endif
    partials[teammate(0)] = total;
    barrier();
    for (int distance = team / 2; distance > 0; distance /= 2) {
        if (member < distance)
            partials[teammate(0)] = combine(kind, partials[teammate(0)], partials[teammate(distance)]);
        barrier();
    }
    total = partials[teammate(-member)];
    barrier();
    return total;
}

float fold(int kind, int phase, float given)
{
    const float neutral = kind == HS_VK_MAX ? -INFINITY : kind == HS_VK_MUL ? 1 : 0;
    float total = neutral, recent = neutral;

    // In two levels, so that a long sum does not swamp its terms.
    for (int i = member, turn = 1; i < length_here; i += team, turn++) {
        const vec4 t = term(x_at(place_of(i)), phase, given);
        const float all_four = combine(kind, combine(kind, t.x, t.y), combine(kind, t.z, t.w));

        recent = combine(kind, recent, lanes == 1 ? t.x : all_four);
        if ((turn & 127) == 0) {
            total = combine(kind, total, recent);
            recent = neutral;
        }
    }
    total = combine(kind, total, recent);
    return team == 1 ? total : fold_team(kind, total);
}
