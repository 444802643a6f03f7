// common.glsl - what every shader starts with, once it has defined SIZES.
//
// Every element is a 32-bit word, and every tensor is a whole number of quads. Bindings 0 to 3 are the
// inputs, and 4 is the output. 5 is a record that starts zeroed, and 6 is scratch.
#extension GL_EXT_control_flow_attributes : require

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

#include "parameters.h"

#define CONSTANT(id, name) layout(constant_id = id) const int name = 1;
HS_VK_CONSTANTS

#define INT(name) int name;
#define REAL(name) float name;
#define LIST(name, length) int name[length];
layout(push_constant) uniform sizes_block {
    int first_workgroup;
    SIZES
};

#define THREE_AT(list, at) ivec3(list[at], list[at + 1], list[at + 2])
#define FOUR_AT(list, at) ivec4(list[at], list[at + 1], list[at + 2], list[at + 3])
#define HAS(flag) ((flags & (flag)) != 0)

#define INPUT(at, type, name) layout(binding = at) readonly buffer name##_block { type name[]; };
#define OUTPUT(type, name) layout(binding = 4) writeonly buffer name##_block { type name[]; };

// Loops that are written out. Not every driver unrolls them, which keeps arrays out of memory.
#define FOUR_FROM(first, i, body) \
    { const int i = first; body } { const int i = first + 1; body } \
    { const int i = first + 2; body } { const int i = first + 3; body }
#define TWO(i, body) { const int i = 0; body } { const int i = 1; body }
#define FOUR(i, body) FOUR_FROM(0, i, body)
#define EIGHT(i, body) FOUR_FROM(0, i, body) FOUR_FROM(4, i, body)

layout(local_size_x_id = 0) in;

const int WIDTH = int(gl_WorkGroupSize.x);

int local()
{
    return int(gl_LocalInvocationID.x);
}

int workgroup()
{
    return first_workgroup + int(gl_WorkGroupID.x);
}

int thread()
{
    return workgroup() * WIDTH + local();
}

// This thread's column and row, among rows of `across`, which is a multiple of 8. Each four threads form a
// square, because NVIDIA's shared memory is twice as fast where neighbours read the same quad.
ivec2 place_in_workgroup()
{
    const int lane = local() & 31, block = local() >> 5, blocks = across >> 3;

    return ivec2(block % blocks * 8 + (lane >> 1 & 6 | lane & 1),
                 block / blocks * 4 + (lane >> 3 & 2 | lane >> 1 & 1));
}

// For operands that are not negative: unsigned division is the cheaper.
int quotient(int value, int divisor)
{
    return int(uint(value) / uint(divisor));
}

int remainder(int value, int divisor)
{
    return int(uint(value) % uint(divisor));
}

// Takes the innermost coordinate off an index. Division is slow, and the outer axes need none.
int peel(inout int index, int size)
{
    const int whole = index;

    index = 0;
    if (whole >= size)
        index = quotient(whole, size);
    return whole - index * size;
}

ivec4 unravel(inout int index, ivec4 dims)
{
    ivec4 at;

    FOUR(axis, at[axis] = peel(index, dims[axis]);)
    return at;
}

int inner_product(ivec4 at, ivec4 strides)
{
    return at.x * strides.x + at.y * strides.y + at.z * strides.z + at.w * strides.w;
}

int locate(int index, ivec4 dims, ivec4 strides)
{
    return inner_product(unravel(index, dims), strides);
}

// A load inside a branch is waited for there. So shaders load from a safe place, and drop the result later.
vec4 or_zeros(bool is_kept, vec4 x)
{
    return mix(vec4(0), x, bvec4(is_kept));
}

// A driver may assume that no float is NaN or infinite, so these look at the bits.

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

uint magnitude_bits(float x)
{
    return floatBitsToUint(x) & 0x7fffffffu;
}

bool is_nan(float x)
{
    return magnitude_bits(x) > 0x7f800000u;
}

bool is_infinite(float x)
{
    return magnitude_bits(x) == 0x7f800000u;
}

bool has_sign(float x)
{
    return floatBitsToInt(x) < 0;
}

float with_sign_of(float x, float model)
{
    return uintBitsToFloat(magnitude_bits(x) | floatBitsToUint(model) & 0x80000000u);
}

// An integer that compares as x does, for an x that is not NaN.
int ordinal(float x)
{
    return has_sign(x) ? -int(magnitude_bits(x)) : int(magnitude_bits(x));
}
