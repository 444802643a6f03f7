// fibers.glsl - how the threads of a shader with HS_VK_FIBERS_FIELDS share fibers out.
//
// Threads that are neighbours read neighbours: they are of one team, or of interleaved fibers.

const int TEAMS = int(gl_WorkGroupSize.x) / team;

int member()
{
    const int local = int(gl_LocalInvocationID.x);

    return is_interleaved != 0 ? quotient(local, TEAMS) : remainder(local, team);
}

int fiber()
{
    const int local = int(gl_LocalInvocationID.x);

    return workgroup() * TEAMS + (is_interleaved != 0 ? remainder(local, TEAMS) : quotient(local, team));
}

// The thread that is so many members further on in this team.
int teammate(int distance)
{
    return int(gl_LocalInvocationID.x) + distance * (is_interleaved != 0 ? TEAMS : 1);
}

// A team with no fiber has nothing to read, but must still come to the barriers.
int length_here()
{
    return fiber() < fibers ? fiber_length : 0;
}

int place_of(int position)
{
    return locate(fiber(), dims, strides) + locate(position, fiber_dims, fiber_strides);
}

bool has(int flag)
{
    return (flags & flag) != 0;
}
