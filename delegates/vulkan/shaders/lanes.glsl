// lanes.glsl - how the threads of a shader with HS_VK_LANES_FIELDS share lanes out.
//
// Threads that are neighbours read neighbours: they are of one team, or of interleaved lanes.

const int TEAMS = int(gl_WorkGroupSize.x) / team;

int member()
{
    const int local = int(gl_LocalInvocationID.x);

    return is_interleaved != 0 ? quotient(local, TEAMS) : remainder(local, team);
}

int lane()
{
    const int local = int(gl_LocalInvocationID.x);

    return workgroup() * TEAMS + (is_interleaved != 0 ? remainder(local, TEAMS) : quotient(local, team));
}

// The thread that is so many members further on in this team.
int teammate(int distance)
{
    return int(gl_LocalInvocationID.x) + distance * (is_interleaved != 0 ? TEAMS : 1);
}

// A team with no lane has nothing to read, but must still come to the barriers.
int length_here()
{
    return lane() < lanes ? lane_length : 0;
}

int place_of(int position)
{
    return locate(lane(), dims, strides) + locate(position, lane_dims, lane_strides);
}

bool has(int flag)
{
    return (flags & flag) != 0;
}
