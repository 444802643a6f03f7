// fibers.glsl - how the threads of a shader with HS_VK_FIBERS_SIZES share fibers out.
//
// Threads that are neighbours read neighbours: they are of one team, or of interleaved fibers.

// A team with no fiber has a `length_here` of 0, but must still come to the barriers.
int fiber, member, length_here, fiber_start, team_spacing;

void join_team()
{
    const int teams = WIDTH >> findLSB(team);
    const bool is_interleaved = HAS(HS_VK_INTERLEAVED);

    member = is_interleaved ? local() >> findLSB(teams) : local() & team - 1;
    fiber = workgroup() * teams + (is_interleaved ? local() & teams - 1 : local() >> findLSB(team));
    length_here = fiber < fibers ? fiber_length : 0;
    fiber_start = locate(fiber, FOUR_AT(dims, 0), FOUR_AT(strides, 0));
    team_spacing = is_interleaved ? teams : 1;
}

// The thread that is so many members further on in this team.
int teammate(int distance)
{
    return local() + distance * team_spacing;
}

int place_of(int position)
{
    if (lanes == 4 || fiber_dims[1] == 1)
        return fiber_start + position * fiber_strides[0];
    return fiber_start + locate(position, FOUR_AT(fiber_dims, 0), FOUR_AT(fiber_strides, 0));
}
