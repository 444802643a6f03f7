// window.glsl - the geometry of a shader with HS_VK_WINDOW_SIZES.

#define SPATIAL(list) THREE_AT(list, 0)

// Takes three spatial coordinates off an index.
ivec3 peel_spatial(inout int index, ivec3 sizes)
{
    const int z = peel(index, sizes.z), y = peel(index, sizes.y);

    return ivec3(peel(index, sizes.x), y, z);
}

bool is_inside(ivec3 at)
{
    return all(lessThan(uvec3(at), uvec3(SPATIAL(in_sizes))));
}

// The first channel at `at`. It is linear, so the places of an origin and of a reach add up.
int place_of(int image, ivec3 at)
{
    return (((image * in_sizes[0] + at.x) * in_sizes[1] + at.y) * in_sizes[2] + at.z) * x_pitch;
}

ivec3 next_tap(ivec3 tap)
{
    if (++tap.z < taps[2])
        return tap;
    return ++tap.y < taps[1] ? ivec3(tap.xy, 0) : ivec3(tap.x + 1, 0, 0);
}
