// map.glsl - the operands of an elementwise shader. A thread computes one quad of the dense result.

INPUT(0, int, words0) INPUT(0, ivec4, quads0)
INPUT(1, int, words1) INPUT(1, ivec4, quads1)
INPUT(2, int, words2) INPUT(2, ivec4, quads2)
INPUT(3, int, words3) INPUT(3, ivec4, quads3)
OUTPUT(ivec4, results)

// The coordinates of this thread's elements. Past the end they repeat the last.
ivec4 elements[4];

ivec4 following(ivec4 at)
{
    at.x++;
    FOUR(axis, if (axis < 3 && at[axis] == dims[axis]) { at[axis] = 0; at[(axis + 1) % 4]++; })
    return at;
}

bool find_elements()
{
    const int first = 4 * thread();
    int rest = first;
    ivec4 at = unravel(rest, FOUR_AT(dims, 0));

    FOUR(k, elements[k] = at; if (first + k + 1 < count) at = following(at);)
    return first < count;
}

#define READER(at) \
    ivec4 read##at() \
    { \
        const ivec4 own = FOUR_AT(strides, 4 * at); \
        ivec4 quad; \
        if ((quad_inputs >> at & 1) != 0) { \
            quad = quads##at[offsets[at] + inner_product(elements[0], own) >> 2]; \
        } else { \
            FOUR(k, quad[k] = words##at[offsets[at] + inner_product(elements[k], own)];) \
        } \
        return quad; \
    }

READER(0) READER(1) READER(2) READER(3)
