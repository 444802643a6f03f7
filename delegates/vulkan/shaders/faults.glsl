// faults.glsl - how a shader says that its data is wrong. The first thread to do so is heard.

layout(binding = 5) buffer fault_block {
    int kind, value, limit;
} fault;

void report(int kind, int value, int limit)
{
    if (atomicCompSwap(fault.kind, 0, kind) == 0) {
        fault.value = value;
        fault.limit = limit;
    }
}

bool sum_overflows(int a, int b)
{
    return ((a ^ (a + b)) & (b ^ (a + b))) < 0;
}
