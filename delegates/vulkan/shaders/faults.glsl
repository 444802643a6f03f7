// faults.glsl - how a shader says that its data is wrong. The first thread to do so is heard.

layout(binding = 5) buffer fault_block {
    int kind, value, least, most;
} fault;

void report(int kind)
{
    atomicCompSwap(fault.kind, 0, kind);
}

// The index if it is within the bounds. Otherwise it is reported, and the least is used in its place.
int checked_index(int index, int least, int most)
{
    if (index >= least && index <= most)
        return index;
    if (atomicCompSwap(fault.kind, 0, HS_VK_BAD_INDEX) == 0) {
        fault.value = index;
        fault.least = least;
        fault.most = most;
    }
    return least;
}

// For an index that may count from the end.
int position_of(int index, int size)
{
    index = checked_index(index, -size, size - 1);
    return index < 0 ? index + size : index;
}

bool sum_overflows(int a, int b)
{
    return ((a ^ (a + b)) & (b ^ (a + b))) < 0;
}
